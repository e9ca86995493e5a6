package analytics

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/internal/sharedheap"
	"github.com/gpudyno/gpudyno/schemas"
)

// loadedTimeline is the scope's timeline in Go's memory. The index of a call or op is its number in calls or ops, less 1.
type loadedTimeline struct {
	sim.Timeline
	// gpus and usage are by gpu, as in gpus.sql.
	gpus  map[int64]gpuRow
	usage map[int64]gputime.Usage
	// sources has the rows of gpu_sources.sql.
	sources []gpuSource
	// names and nameTimes are indexed by name_id.
	names     []opName
	nameTimes []gputime.NameTime
	// streams is set by streamsWithoutMemsets.
	streams [][]int32
	// steps are by GPU, and then in order.
	steps []gpuStep
	// hostSteps has the steps of each process, including those that steps leaves out.
	hostSteps map[hostProcess][]hostStep
	// threadNumbers gives each of Threads its thread_number in launching_threads.sql, or 0. processNumbers and threadGPUs
	// have that table's process_number and target_gpus, by thread_number.
	threadNumbers, processNumbers []int32
	threadGPUs                    [][]int64
	// resumed has the ends of the pauses in tracing, of the source with the most, in order.
	resumed []int64
	// traits has the same indexes as Ops. clippedNS has the full duration of each op that the time window cuts.
	traits    []opTraits
	clippedNS map[int32]int64
	// These count the ops without a recorded launch, those that the program timed on the host, and the launches without an op.
	opsWithoutLaunch, opsTimedOnHost, launchesWithoutOp int
}

// gpuRow is a row of gpus.sql.
type gpuRow struct {
	GPU               int64
	Run               string
	Label             string `json:"gpu_label"`
	Rank              schemas.Opt[int32]
	Model             string
	ComputeCapability schemas.Opt[int32]   `json:"compute_capability"`
	SMs               schemas.Opt[int32]   `json:"sms"`
	ThreadsPerSM      schemas.Opt[int32]   `json:"threads_per_sm"`
	MemoryGBPerS      schemas.Opt[float64] `json:"memory_gb_per_s"`
	FP16TFLOPS        schemas.Opt[float64] `json:"fp16_tflops"`
}

// gpuSource is a row of gpu_sources.sql.
type gpuSource struct {
	GPU        int64
	Source     int64  `json:"source_number"`
	Recording  int64  `json:"recording_number"`
	RecordedBy string `json:"recorded_by"`
	LastNS     int64  `json:"last_ns"`
}

// opName is a row of replay_names.sql.
type opName struct {
	name, role      string
	work            gputime.Cause
	library, memset bool
}

// timelineLoader turns the rows of sql/timeline/replay into a loadedTimeline.
type timelineLoader struct {
	*loadedTimeline
	*snapshot
	rows  []replayThread
	marks []hostMark
	// processes maps a process_number and the number of earlier pauses to an index.
	processes map[[2]int32]int32
	// correlations and syncRecords are left by loadCalls for loadOps.
	correlations
	syncRecords []syncRecord
	// otherLaunches has the launches whose times are not those of the op's Call.
	otherLaunches []opLaunch
	// overheads has the ranges that the profiler reported as its own work.
	overheads map[hostProcess][]sim.Range
	measured  map[int64]*gputime.GPU
}

// loadTimeline reads the scope's calls and ops, and measures where each GPU's time went. It does so only once.
func (s *snapshot) loadTimeline(ctx context.Context) (*loadedTimeline, error) {
	if s.timeline != nil {
		return s.timeline, nil
	}
	l := timelineLoader{
		loadedTimeline: &loadedTimeline{gpus: map[int64]gpuRow{}, usage: map[int64]gputime.Usage{}, clippedNS: map[int32]int64{}}, snapshot: s,
		processes: map[[2]int32]int32{}, overheads: map[hostProcess][]sim.Range{}, measured: map[int64]*gputime.GPU{},
	}
	if err := s.materialize(ctx, "gpu_sources"); err != nil || s.amounts["gpu_sources"] == 0 {
		return l.loadedTimeline, err
	}
	for _, load := range []func(context.Context) error{
		l.loadGPUs, l.loadNames, l.loadMarks, l.loadThreads, l.loadCalls, l.loadOps, l.loadCollectives,
	} {
		if err := load(ctx); err != nil {
			return nil, err
		}
	}
	s.collectGarbage()
	var search sync.WaitGroup
	search.Go(l.findHostSteps)
	err := l.loadRanges(ctx)
	if err == nil {
		err = l.loadNextOps(ctx)
	}
	if search.Wait(); err != nil {
		return nil, err
	}
	s.collectGarbage()
	l.splitByGPU()
	l.findSteps()
	l.describeProcesses()
	limits := gputime.Limits{
		LaunchLatencyNS: int64(s.thresholds[launchLatencyNS]), ClockSkewNS: int64(s.thresholds[clockSkewNS]),
		SyncCostNS: int64(s.thresholds[syncCostNS]), StallNS: int64(s.thresholds["stall_ns"]),
	}
	l.nameTimes = make([]gputime.NameTime, len(l.names))
	for number, gpu := range l.measured {
		l.usage[number] = gputime.Measure(*gpu, limits, l.nameTimes)
	}
	s.timeline, l = l.loadedTimeline, timelineLoader{}
	if s.large {
		debug.FreeOSMemory() // DuckDB needs the memory next, and cannot reuse what Go has freed
	}
	return s.timeline, nil
}

// collectGarbage lets the next phase of a large report reuse the memory of the last one. The lists hold no pointers, so
// this takes only milliseconds, whereas Go would wait until its heap has doubled.
func (s *snapshot) collectGarbage() {
	if s.large {
		runtime.GC()
		sharedheap.Release()
	}
}

// scanRows runs the file NAME.sql, and calls use after it has scanned each row into cells. It is for results that
// are too large to go through JSON.
func (s *snapshot) scanRows(ctx context.Context, name string, use func(), cells ...any) error {
	f := loadSQL(name)
	if err := s.materialize(ctx, f.reads...); err != nil {
		return err
	}
	if err := s.scan(ctx, f.body, func() error { use(); return nil }, cells...); err != nil {
		return fmt.Errorf("%s.sql: %w", name, err)
	}
	return nil
}

func (l *timelineLoader) gpu(number int64) *gputime.GPU {
	if l.measured[number] == nil {
		l.measured[number] = &gputime.GPU{}
	}
	return l.measured[number]
}

var (
	kindsOfWork = map[string]gputime.Cause{"compute": gputime.Compute, "communication": gputime.Communication, "copy": gputime.Copy}
	hostCauses  = map[string]gputime.Cause{
		"profiler": gputime.Profiler, "alloc": gputime.Allocation, "free": gputime.Allocation, "staging": gputime.Staging,
		"driver": gputime.Driver, "stall": gputime.Stall, "sync": gputime.Sync,
	}
)

func (l *timelineLoader) loadGPUs(ctx context.Context) error {
	var gpus []gpuRow
	err := l.materialize(ctx, "gpus")
	queryInto(ctx, l.snapshot, "gpus", &gpus, &err)
	queryInto(ctx, l.snapshot, "gpu_sources", &l.sources, &err)
	for _, gpu := range gpus {
		l.gpus[gpu.GPU] = gpu
	}
	return err
}

func (l *timelineLoader) loadNames(ctx context.Context) error {
	var name opName
	var work string
	l.names = []opName{{}} // the ids start at 1
	return l.scanRows(ctx, "replay_names", func() {
		name.work = kindsOfWork[work]
		l.names = append(l.names, name)
	}, &name.name, &work, &name.role, &name.library, &name.memset)
}

func (l *timelineLoader) loadCollectives(ctx context.Context) error {
	if l.amounts["gpu_sources"] < 2 || !slices.ContainsFunc(l.names, func(name opName) bool { return name.work == gputime.Communication }) {
		return nil
	}
	if err := l.materialize(ctx, "collective_matches"); err != nil {
		return err
	}
	var op, collective int64
	return l.scan(ctx, "SELECT op, collective FROM collective_matches", func() error {
		l.Ops[op-1].Collective = int32(collective)
		return nil
	}, &op, &collective)
}

func (l *timelineLoader) loadRanges(ctx context.Context) error {
	var number int64
	var kind string
	var times gputime.Range
	return l.scanRows(ctx, "replay_ranges", func() {
		gpu, piece := l.gpu(number), gputime.Piece{Range: times, Cause: hostCauses[kind]}
		if kind == "sync" || kind == "free" {
			gpu.Blocking = append(gpu.Blocking, gputime.BlockingCall(piece))
		}
		switch kind {
		case "window":
			gpu.Window = new(times)
		case "pause":
			gpu.Resumed = append(gpu.Resumed, times.EndNS)
		case "sync":
		default:
			gpu.Host = append(gpu.Host, piece)
		}
	}, &number, &kind, &times.StartNS, &times.EndNS)
}

package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/analytics/internal/slowdown"
	"github.com/gpudyno/gpudyno/schemas"
)

// pause is a row of pauses.sql.
type pause struct {
	Source    string `json:"source_id"`
	Rank      schemas.Opt[int32]
	StartNS   int64 `json:"start_ns"`
	EndNS     int64 `json:"end_ns"`
	ArrivedNS int64 `json:"arrived_ns"`
}

const (
	// A window's rows reach the hub within arrivalSlack of the pauses around it, and usually within settleTime.
	arrivalSlack, settleTime = time.Minute, 15 * time.Second
	// maxGPULag is how long into a pause the GPU may still work on what the host launched before.
	maxGPULag = 10 * time.Second
)

// windowedJob is a run that is traced in windows, and what is known of it so far.
type windowedJob struct {
	db         *sql.DB
	runID      string
	scope      schemas.Scope // only its Host and Device count
	thresholds map[string]float64
	// pauses has each source's, in order. The latest arrived at arrivedNS.
	pauses    map[string][]pause
	arrivedNS int64
	// measured has the windows that the last comparison used, by their start.
	measured map[int64]measuredWindow
	slowdown *slowdown.Slowdown
}

type measuredWindow struct {
	*slowdown.Window
	// settled is false if more of the window's rows might still have been on their way.
	settled bool
}

func newWindowedJob(db *sql.DB, runID string, scope schemas.Scope, thresholds map[string]float64) *windowedJob {
	return &windowedJob{db: db, runID: runID, scope: scope, thresholds: thresholds, pauses: map[string][]pause{}, measured: map[int64]measuredWindow{}}
}

// inSnapshot calls use with a new snapshot that has selected the job.
func (j *windowedJob) inSnapshot(ctx context.Context, use func(*snapshot) error) error {
	s, err := takeSnapshot(ctx, j.db)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.setThresholds(nil, j.thresholds); err != nil {
		return err
	}
	s.params.setText("run_ids", "["+j.runID+"]")
	if s.params.setTextOrNull("host", j.scope.Host); j.scope.Device.Valid {
		s.params.setInteger("device", int64(j.scope.Device.V))
	}
	return use(s)
}

// loadPauses adds the pauses that have arrived since it was last called.
func (j *windowedJob) loadPauses(ctx context.Context) error {
	return j.inSnapshot(ctx, func(s *snapshot) error {
		s.params.setInteger("arrived_from_ns", max(0, j.arrivedNS-int64(arrivalSlack)))
		rows, err := queryRows[pause](ctx, s, "pauses")
		for _, row := range rows {
			if known := j.pauses[row.Source]; len(known) == 0 || row.StartNS > known[len(known)-1].StartNS {
				j.pauses[row.Source], j.arrivedNS = append(known, row), max(j.arrivedNS, row.ArrivedNS)
			}
		}
		return err
	})
}

// sources returns the sources to compare, by rank. The first one's pauses divide the job into windows.
func (j *windowedJob) sources() []string {
	most := 0
	for _, pauses := range j.pauses {
		most = max(most, len(pauses))
	}
	// A process that has died, or that only launched the others, has few windows.
	rare := func(source string) int { return min(1, most/(2*len(j.pauses[source]))) }
	rank := func(source string) int32 {
		return cmp.Or(j.pauses[source][0].Rank, schemas.Some[int32](math.MaxInt32)).V
	}
	sources := slices.SortedFunc(maps.Keys(j.pauses), func(a, b string) int {
		return cmp.Or(rare(a)-rare(b), cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
	return sources[:min(len(sources), max(1, int(j.thresholds[windowRanks])))]
}

// windowBefore returns the window that ends with one of some pauses. An index after the last gives the window that follows them.
func windowBefore(pauses []pause, index int) tracingWindow {
	w := tracingWindow{times: gputime.Range{EndNS: math.MaxInt64 / 2}, arrival: gputime.Range{EndNS: math.MaxInt64 / 2}}
	if index > 0 {
		w.times.StartNS, w.arrival.StartNS = pauses[index-1].EndNS, pauses[index-1].ArrivedNS-int64(arrivalSlack)
	}
	if index < len(pauses) {
		w.times.EndNS = pauses[index].StartNS + min(int64(maxGPULag), (pauses[index].EndNS-pauses[index].StartNS)/2)
	}
	if index+1 < len(pauses) {
		w.arrival.EndNS = pauses[index+1].ArrivedNS + int64(arrivalSlack)
	}
	return w
}

// errOverBudget says that a comparison needs more windows than it may measure now. The next one goes on from there.
var errOverBudget = errors.New("too many windows to measure")

// compare updates j.slowdown from the windows that ended by a time. With withLast, the time after the last pause counts as a
// window too. Each window that it measures takes one from the budget.
func (j *windowedJob) compare(ctx context.Context, untilNS int64, withLast bool, budget *int) (err error) {
	sources := j.sources()
	if len(sources) == 0 {
		return nil
	}
	pauses, used := j.pauses[sources[0]], map[int64]measuredWindow{}
	job := slowdown.Job{Measure: func(index int) (*slowdown.Window, error) {
		window := windowBefore(pauses, index)
		m, known := used[window.times.StartNS]
		if !known {
			m = j.measured[window.times.StartNS]
		}
		if !known && !m.settled {
			if *budget--; *budget < 0 {
				return nil, errOverBudget
			}
			m.settled = index < len(pauses) && (index+1 < len(pauses) || time.Since(time.Unix(0, pauses[index].ArrivedNS)) > settleTime)
			err := j.inSnapshot(ctx, func(s *snapshot) (err error) { m.Window, err = s.measureWindow(ctx, sources, window); return err })
			if err != nil {
				return nil, err
			}
		}
		used[window.times.StartNS], j.measured[window.times.StartNS] = m, m
		return m.Window, nil
	}}
	for job.Windows < len(pauses) && pauses[job.Windows].StartNS <= untilNS {
		job.Windows++
	}
	if withLast && job.Windows == len(pauses) && pauses[len(pauses)-1].EndNS < untilNS {
		job.Windows++
	}
	limits := slowdown.Limits{
		SlowerPct: j.thresholds[slowedPct], SlowWindows: int(min(j.thresholds[slowedWindows], 1e6)), EarlyWindows: int(min(j.thresholds[earlyWindows], 1e6)),
	}
	if j.slowdown, err = slowdown.Find(job, limits, j.slowdown); err == nil {
		j.measured = used
	}
	return err
}

// settled reports whether comparing again would change nothing, until the job has a new window.
func (j *windowedJob) settled() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(j.measured)), func(m measuredWindow) bool { return !m.settled })
}

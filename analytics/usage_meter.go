package analytics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gpudyno/gpudyno/analytics/internal/usage"
)

// usageBatchMinutes is about how many minutes of GPUs a batch has, at 10 bytes each. Three are in memory at most.
const usageBatchMinutes = 8_000_000

// usageSource is a row of usage_sources.sql.
type usageSource struct {
	Source     int    `json:"source"`
	Log        string `json:"log"`
	Numbering  string `json:"numbering"`
	Host       string `json:"host"`
	Numbered   bool   `json:"numbered"`
	IntervalMS int32  `json:"interval_ms"`
}

// usageGPU is a row of usage_gpus.sql.
type usageGPU struct {
	GPU     string `json:"gpu"`
	Host    string `json:"host"`
	Device  *int64 `json:"device"`
	Model   string `json:"model"`
	FirstMS int64  `json:"first_ms"`
	LastMS  int64  `json:"last_ms"`
}

// usageFleet names the host, model and UUID of a GPU where its samples or job lack them.
type usageFleet struct {
	sources []usageSource
	// byID has the host on which each GPU was last, and byHost lists each host's GPUs.
	byID   map[string]usageGPU
	byHost map[string][]usageGPU
}

// usageHour is a row of usage_samples.sql.
type usageHour struct {
	source, device, hourMS int64
	isInstance             bool
	gpu, times, readings   []byte
}

// usageReader reads the rows of the files in sql/usage for a window: from a hub's snapshot, or from a site in the lake.
// The methods are called in this order.
type usageReader interface {
	usageInventory(ctx context.Context) ([]usageSource, []usageGPU, error)
	// scanAllocations and scanHours fill the cells or the row, and call use, for each row.
	scanAllocations(ctx context.Context, use func() error, cells ...any) error
	scanHours(ctx context.Context, fromMS, toMS int64, use func() error, row *usageHour) error
}

func (s *snapshot) usageInventory(ctx context.Context) (sources []usageSource, gpus []usageGPU, err error) {
	var unpacked []timeRange
	err = s.materialize(ctx, "usage_sources")
	queryInto(ctx, s, "usage_sources", &sources, &err)
	queryInto(ctx, s, "usage_gpus", &gpus, &err)
	if queryInto(ctx, s, "usage_unpacked", &unpacked, &err); err != nil {
		return nil, nil, err
	}
	if s.params.setNull("unpacked_to_ns"); unpacked[0].LastNS.Valid {
		s.params.setInteger("unpacked_to_ns", unpacked[0].LastNS.V)
	}
	s.large = true
	return sources, gpus, nil
}

func (s *snapshot) scanAllocations(ctx context.Context, use func() error, cells ...any) error {
	return s.scanFile(ctx, "usage_allocations", use, cells...)
}

func (s *snapshot) scanHours(ctx context.Context, fromMS, toMS int64, use func() error, row *usageHour) error {
	s.params.setInteger("read_from_ms", fromMS)
	s.params.setInteger("read_to_ms", toMS)
	return s.scanFile(ctx, "usage_samples", use, &row.source, &row.gpu, &row.device, &row.isInstance, &row.hourMS, &row.times, &row.readings)
}

// measureUsage reads the jobs and samples of the reader's window, which periods divide.
func measureUsage(ctx context.Context, reader usageReader, periods []time.Time) (*usage.Meter, error) {
	bounds := make([]int64, len(periods))
	for i, period := range periods {
		bounds[i] = period.UnixMilli()
	}
	sources, gpus, err := reader.usageInventory(ctx)
	if err != nil {
		return nil, err
	}
	fleet := newUsageFleet(sources, gpus)
	allocations, err := fleet.readAllocations(ctx, reader)
	if err != nil {
		return nil, err
	}
	from, to := bounds[0], bounds[len(bounds)-1]
	// A GPU that a log without a host also has is on the host that the other sources name.
	gpus = slices.DeleteFunc(gpus, func(g usageGPU) bool {
		return g.FirstMS >= to || g.LastMS <= from || g.Host == "" && fleet.byID[g.GPU].Host != ""
	})

	// The meter works on one batch while the next is read.
	batches, metered := make(chan *usage.Batch, 1), make(chan *usage.Meter)
	go func() {
		meter := usage.NewMeter(bounds, allocations)
		for _, g := range gpus {
			meter.AddGPU(g.Host, g.GPU, g.Model, g.FirstMS, g.LastMS)
		}
		for batch := range batches {
			meter.Add(batch)
		}
		metered <- meter
	}()
	batchMS := min(max(usageBatchMinutes/int64(len(gpus)+1)*time.Minute.Milliseconds(), usage.MarginMS), usage.MaxBatchMS)
	for ; from < to && err == nil; from += batchMS {
		batch := &usage.Batch{FromMS: from, ToMS: min(to, from+batchMS)}
		if err = fleet.readBatch(ctx, reader, batch); err == nil {
			batches <- batch
		}
	}
	close(batches)
	return <-metered, err
}

func newUsageFleet(sources []usageSource, gpus []usageGPU) usageFleet {
	f := usageFleet{make([]usageSource, len(sources)), map[string]usageGPU{}, map[string][]usageGPU{}}
	for _, source := range sources {
		f.sources[source.Source] = source
	}
	for _, g := range gpus {
		if known := f.byID[g.GPU]; known.Host == "" || g.Host != "" && g.LastMS > known.LastMS {
			f.byID[g.GPU] = g
		}
		f.byHost[g.Host] = append(f.byHost[g.Host], g)
	}
	return f
}

// identify returns the id of a GPU whose samples have no UUID. That is the UUID of the host's GPU of that number, if
// another source sampled it nearest to that time.
func (f usageFleet) identify(source usageSource, device, atMS int64) string {
	id, nearest := source.Numbering+":"+strconv.FormatInt(device, 10), int64(-1)
	for _, g := range f.byHost[source.Host] {
		if distance := max(0, g.FirstMS-atMS, atMS-g.LastMS); source.Numbered && g.Device != nil && *g.Device == device && (nearest < 0 || distance < nearest) {
			id, nearest = g.GPU, distance
		}
	}
	return id
}

func (f usageFleet) readAllocations(ctx context.Context, reader usageReader) (allocations []usage.Allocation, err error) {
	var key string
	var job usage.Job
	var a usage.Allocation
	jobs := map[string]*usage.Job{}
	err = reader.scanAllocations(ctx, func() error {
		if a.Job = jobs[key]; a.Job == nil {
			a.Job = new(job)
			jobs[key] = a.Job
		}
		allocations = append(allocations, a)
		if a.Host == "" && a.GPU != "" {
			allocations[len(allocations)-1].Host = f.byID[a.GPU].Host
		}
		return nil
	}, &key, &job.User, &job.Account, &job.Partition, &job.Running, &a.Host, &a.GPU, &a.Instance, &a.Model, &a.GPUs, &a.IsPart, &a.Spread, &a.Reserved, &a.StartMS, &a.EndMS)
	return allocations, err
}

// readBatch reads the samples of a batch's window and margins.
func (f usageFleet) readBatch(ctx context.Context, reader usageReader, batch *usage.Batch) error {
	// The sources of one log share their map.
	byLog, bySource := map[string]map[string]*usage.Series{}, make([]map[string]*usage.Series, len(f.sources))
	var row usageHour
	return reader.scanHours(ctx, time.UnixMilli(batch.FromMS-usage.MarginMS).Truncate(time.Hour).UnixMilli(), batch.ToMS+usage.MarginMS, func() error {
		source, id := &f.sources[row.source], row.gpu
		if bySource[row.source] == nil {
			if byLog[source.Log] == nil {
				byLog[source.Log] = map[string]*usage.Series{}
			}
			bySource[row.source] = byLog[source.Log]
		}
		if len(id) == 0 {
			id = []byte(f.identify(*source, row.device, row.hourMS))
		}
		series := bySource[row.source][string(id)]
		if series == nil {
			known := f.byID[string(id)]
			series = &usage.Series{
				GPU: string(id), Host: cmp.Or(source.Host, known.Host), Model: known.Model, IsInstance: row.isInstance, Source: source.Log, IntervalMS: source.IntervalMS,
			}
			bySource[row.source][series.GPU], batch.Series = series, append(batch.Series, series)
		}
		batch.AddHour(series, row.hourMS, row.times, row.readings)
		return nil
	}, &row)
}

// scanFile runs the file NAME.sql, after its dependencies, as scan does.
func (s *snapshot) scanFile(ctx context.Context, name string, use func() error, cells ...any) error {
	f := loadSQL(name)
	if err := s.materialize(ctx, f.reads...); err != nil {
		return err
	}
	if err := s.scan(ctx, f.body, use, cells...); err != nil {
		return fmt.Errorf("%s.sql: %w", name, err)
	}
	return nil
}

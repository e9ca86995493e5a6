// Package usage divides the time, use and energy of GPUs among the jobs that had them. It knows no SQL.
//
// A Meter cuts each host's time into segments, within which no job starts or ends. Meter.Add sums each GPU's samples
// over those segments, a batch at a time, so that a long window needs little memory. Settle then gives each
// segment to its jobs.
package usage

import (
	"cmp"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Job is one attempt of a job.
type Job struct {
	User, Account, Partition string
	// Running says that the job's allocations end when it was last known to run.
	Running bool
}

// Allocation says that a job had GPUs of one host for a time, in Unix milliseconds.
type Allocation struct {
	Job  *Job
	Host string
	// GPU is as in Series. It is empty if it is not known which of the host's GPUs the job had.
	GPU string
	// GPUs is 1 for a known GPU. A MIG instance is its share of a GPU.
	GPUs float64
	// IsPart says that the job had MIG instances, and Spread that GPUs is only an estimate of this host's share.
	IsPart, Spread bool
	// Reserved says that the scheduler gave the job the GPU to itself, so that the job has its hours whoever else ran on it.
	Reserved bool
	// Instance, if not empty, is the Series.GPU of the MIG instance of GPU that the job had.
	Instance string
	// Model is the model of GPU, or else the scheduler's name for the model, such as h100. It may be empty.
	Model          string
	StartMS, EndMS int64
}

// reading sums the samples of a time. sampledS is the time with a utilization, and meteredS the time with a power.
type reading struct{ sampledS, usedS, meteredS, joules float64 }

func (r *reading) add(other reading, factor float64) {
	r.sampledS += factor * other.sampledS
	r.usedS += factor * other.usedS
	r.meteredS += factor * other.meteredS
	r.joules += factor * other.joules
}

// gpu is a GPU or a MIG instance in one host.
type gpu struct {
	id, model  string
	isInstance bool
	// From firstMS to lastMS the GPU is known to have been there: from its first sample or job to its last.
	firstMS, lastMS int64
	// readings has one for each of the host's segments.
	readings []reading
}

func (g *gpu) seen(fromMS, toMS int64) {
	g.firstMS, g.lastMS = min(g.firstMS, fromMS), max(g.lastMS, toMS)
}

type host struct {
	name        string
	allocations []*Allocation
	// Segment i lasts from cuts[i] to cuts[i+1].
	cuts []int64
	gpus map[string]*gpu
}

// wholeGPUs lists the host's GPUs without the MIG instances.
func (h *host) wholeGPUs() []*gpu {
	return slices.DeleteFunc(sortedValues(h.gpus), func(g *gpu) bool { return g.isInstance })
}

// gpu returns a GPU of the host, and adds it if it is new.
func (h *host) gpu(id, model string, isInstance bool) *gpu {
	g := h.gpus[id]
	if g == nil {
		g = &gpu{id: id, isInstance: isInstance, firstMS: math.MaxInt64, lastMS: math.MinInt64, readings: make([]reading, len(h.cuts)-1)}
		h.gpus[id] = g
	}
	g.model = cmp.Or(g.model, model)
	return g
}

// Meter measures one window of time. It is not safe for concurrent use.
type Meter struct {
	// Site names the Meter's site, if it is settled together with those of others.
	Site string
	// periods has the bounds of the trend's periods. The first and the last are those of the window.
	periods []int64
	hosts   map[string]*host
	// sweepers has one for each core.
	sweepers []sweeper
}

// NewMeter returns a Meter for the window that periods divide. They are at least two rising times in Unix milliseconds.
// The Meter takes over the allocations.
func NewMeter(periods []int64, allocations []Allocation) *Meter {
	m := &Meter{periods: periods, hosts: map[string]*host{}, sweepers: make([]sweeper, runtime.GOMAXPROCS(0))}
	for i := range allocations {
		a := &allocations[i]
		if a.StartMS, a.EndMS = max(a.StartMS, periods[0]), min(a.EndMS, periods[len(periods)-1]); a.StartMS < a.EndMS && a.GPUs > 0 {
			h := m.host(a.Host)
			h.allocations, h.cuts = append(h.allocations, a), append(h.cuts, a.StartMS, a.EndMS)
		}
	}
	for _, h := range m.hosts {
		slices.Sort(h.cuts)
		h.cuts = slices.Clip(slices.Compact(h.cuts))
		slices.SortFunc(h.allocations, func(a, b *Allocation) int { return cmp.Compare(a.StartMS, b.StartMS) })
		for _, a := range h.allocations {
			if a.GPU != "" {
				h.gpu(a.GPU, a.Model, false).seen(a.StartMS, a.EndMS)
			}
		}
	}
	return m
}

func (m *Meter) host(name string) *host {
	h := m.hosts[name]
	if h == nil {
		h = &host{name: name, cuts: slices.Clone(m.periods), gpus: map[string]*gpu{}}
		m.hosts[name] = h
	}
	return h
}

// AddGPU says that a host had a GPU for a time, so that any of that time without samples counts too.
func (m *Meter) AddGPU(host, id, model string, fromMS, toMS int64) {
	m.host(host).gpu(id, model, false).seen(fromMS, toMS)
}

// Add counts the samples of a batch, whose window must lie within the Meter's, and overlap no other batch's.
func (m *Meter) Add(b *Batch) {
	all := b.Series
	slices.SortFunc(all, func(a, b *Series) int { return cmp.Or(cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.Source, b.Source)) })
	var tasks []task
	for i, s := range all {
		if i == 0 || s.GPU != all[i-1].GPU {
			tasks = append(tasks, task{})
		}
		t, h := &tasks[len(tasks)-1], m.host(s.Host)
		t.series, t.targets = append(t.series, s), append(t.targets, target{gpu: h.gpu(s.GPU, s.Model, s.IsInstance), cuts: h.cuts})
	}
	var workers sync.WaitGroup
	var taken atomic.Int64
	for i := range m.sweepers {
		workers.Go(func() {
			for next := taken.Add(1); next <= int64(len(tasks)); next = taken.Add(1) {
				t := tasks[next-1]
				t.add(m.sweepers[i].spans(t.series), b.FromMS, b.ToMS)
			}
		})
	}
	workers.Wait()
	for _, t := range tasks {
		for _, target := range t.targets {
			if target.firstMS < target.lastMS {
				target.gpu.seen(target.firstMS, target.lastMS)
			}
		}
	}
}

// task holds the series of one GPU, and for each where its samples go. Those differ if the GPU has moved to another host.
type task struct {
	series  []*Series
	targets []target
}

type target struct {
	gpu  *gpu
	cuts []int64
	// segment is that of the latest span, and firstMS and lastMS are the extent of all spans.
	segment         int
	firstMS, lastMS int64
}

// add takes spans in the order of time.
func (t task) add(spans []span, fromMS, toMS int64) {
	for i := range spans {
		s := &spans[i]
		start, end, to := fromMS+max(0, int64(s.startMS)), min(toMS, fromMS+int64(s.endMS)), &t.targets[s.series]
		if start >= end {
			continue
		}
		if to.firstMS == to.lastMS {
			to.firstMS = start
		}
		to.lastMS = end
		for start < end {
			for to.cuts[to.segment+1] <= start {
				to.segment++
			}
			until := min(end, to.cuts[to.segment+1])
			seconds, r := float64(until-start)*0.001*float64(s.covered), &to.gpu.readings[to.segment]
			if s.util != missing {
				r.sampledS += seconds
				r.usedS += seconds * float64(s.util) * 1e-4
			}
			if s.power != missing {
				r.meteredS += seconds
				r.joules += seconds * float64(s.power) * 0.1
			}
			start = until
		}
	}
}

// sortedValues returns a map's values in the order of their keys, so that sums round in the same way each time.
func sortedValues[V any](m map[string]V) (values []V) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

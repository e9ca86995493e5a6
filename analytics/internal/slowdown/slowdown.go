// Package slowdown decides whether a job has become slower, from the windows in which it was traced, and says where.
// It looks at a few early windows and the latest ones, however many there are. All times are in nanoseconds.
package slowdown

import (
	"cmp"
	"math"
	"slices"
)

// Window is the summary of one window of tracing.
type Window struct {
	// StartNS is when its first whole step began.
	StartNS int64
	// Steps counts its whole steps. StepNS is their mean duration, and Variance that of their durations.
	Steps            int
	StepNS, Variance float64
	// Products counts the matrix products, convolutions and attention kernels of a step, and Launches its ops by their family.
	// Both are for one GPU. Updates is set if an optimizer ran.
	Products float64
	Launches map[string]float64
	Updates  bool
	// GPUs has the details, by each GPU's label.
	GPUs map[string]*Times
}

const (
	// Two windows do the same work if their products differ by less than this factor. Evaluation has a third of training's.
	maxProductsFactor = 1.5
	// Without products, they must have this share of their ops in common.
	minSharedOps = 0.65
)

// alike reports whether two windows' steps do the same work, so that their times can be compared.
func alike(a, b *Window) bool {
	if a.Steps == 0 || b.Steps == 0 || a.Updates != b.Updates {
		return false
	}
	if a.Products+b.Products > 0 {
		return max(a.Products, b.Products) < maxProductsFactor*min(a.Products, b.Products)
	}
	var shared, ofA, ofB float64
	for family, n := range a.Launches {
		shared, ofA = shared+min(n, b.Launches[family]), ofA+n
	}
	for _, n := range b.Launches {
		ofB += n
	}
	return shared >= minSharedOps*max(ofA, ofB)
}

// Job is the windows of a job, in order. Measure may be asked for the same window several times.
type Job struct {
	Windows int
	Measure func(index int) (*Window, error)
}

// Limits are the thresholds of the same names in job_slowed.sql.
type Limits struct {
	SlowerPct                 float64
	SlowWindows, EarlyWindows int
}

// Slowdown compares a job's early windows with its latest.
type Slowdown struct {
	Then, Now []*Window
	// SinceNS is the start of the earliest window from which on the job was slow.
	SinceNS int64
}

// ThenNS is the time of a step in the early windows.
func (s *Slowdown) ThenNS() float64 { return median(s.Then, stepNS) }

// NowNS is the time of a step in the latest windows.
func (s *Slowdown) NowNS() float64 { return median(s.Now, stepNS) }

// Find returns the job's slowdown, or nil. known is the result from when the job had fewer windows. A known slowdown
// lasts until the job has clearly recovered, and also while the job does other work.
func Find(job Job, limits Limits, known *Slowdown) (*Slowdown, error) {
	limits.SlowWindows, limits.EarlyWindows = max(1, limits.SlowWindows), max(minEarlyWindows, limits.EarlyWindows)
	if job.Windows < limits.SlowWindows+minEarlyWindows {
		return known, nil
	}
	f := &finder{Job: job, Limits: limits}
	found := f.find(known)
	if f.err != nil {
		return known, f.err
	}
	return found, nil
}

const (
	// One window alone may have been fast by chance.
	minEarlyWindows = 2
	// lookBack is how many windows are searched for each latest window that is needed.
	lookBack = 4
	// A slowdown must be this many times the noise.
	noiseFactor = 3
)

// finder keeps the first error. After that, all windows seem to be empty.
type finder struct {
	Job
	Limits
	err error
}

func (f *finder) at(index int) *Window {
	if f.err == nil {
		var w *Window
		if w, f.err = f.Measure(index); f.err == nil {
			return w
		}
	}
	return &Window{}
}

func (f *finder) find(known *Slowdown) *Slowdown {
	var work *Window
	if known != nil {
		work = known.Then[0]
	} else if work = f.usualWork(); work == nil {
		return nil
	}
	now, first := f.latest(f.SlowWindows, func(w *Window) bool { return alike(w, work) })
	if len(now) < f.SlowWindows {
		return known
	}
	if known != nil {
		if median(now, stepNS) < known.ThenNS()*(1+f.SlowerPct/200) {
			return nil
		}
		return &Slowdown{known.Then, now, known.SinceNS}
	}
	then := f.early(work, first)
	if len(then) < minEarlyWindows {
		return nil
	}
	recent, _ := f.latest(2*f.SlowWindows-1, func(w *Window) bool { return alike(w, work) })
	jitterNS := jitter(then, recent)
	then = f.trim(then, jitterNS)
	thenNS := median(then, stepNS)
	slowNS := thenNS + max(thenNS*f.SlowerPct/100, noiseFactor*max(jitterNS, noise(then, now)))
	if slices.ContainsFunc(now, func(w *Window) bool { return w.StepNS <= slowNS }) {
		return nil
	}
	// A window with a checkpoint would hide where the time went.
	then = slices.DeleteFunc(then, func(w *Window) bool { return w.StepNS > thenNS*(1+f.SlowerPct/100) })
	return &Slowdown{then, now, f.since(work, first, slowNS)}
}

// latest returns up to n of the latest windows that match, the newest first, and the index of the oldest of them.
func (f *finder) latest(n int, matches func(*Window) bool) (found []*Window, first int) {
	for i := f.Windows - 1; i >= max(0, f.Windows-lookBack*f.SlowWindows) && len(found) < n; i-- {
		if w := f.at(i); matches(w) {
			found, first = append(found, w), i
		}
	}
	return found, first
}

// usualWork returns a recent window that does what most recent windows do, or nil if none has steps.
func (f *finder) usualWork() (usual *Window) {
	recent, _ := f.latest(2*f.SlowWindows-1, func(w *Window) bool { return w.Steps > 0 })
	most := 0
	for _, w := range recent {
		others := slices.DeleteFunc(slices.Clone(recent), func(other *Window) bool { return !alike(w, other) })
		if len(others) > most {
			usual, most = w, len(others)
		}
	}
	return usual
}

// early returns the first windows that do some work. The work may begin late, so it searches on in growing strides.
func (f *finder) early(work *Window, before int) (found []*Window) {
	for i := 0; i < before && len(found) < f.EarlyWindows; {
		if w := f.at(i); alike(w, work) {
			found, i = append(found, w), i+1
		} else {
			i += 1 + i/8
		}
	}
	return found
}

// trim leaves out the early windows of warm-up, and those that were slow already.
func (f *finder) trim(found []*Window, jitterNS float64) []*Window {
	fastNS := sorted(found, stepNS)[minEarlyWindows-1]
	slowNS := fastNS + max(fastNS*f.SlowerPct/100, noiseFactor*jitterNS)
	for found[0].StepNS > slowNS {
		found = found[1:]
	}
	for found[len(found)-1].StepNS > slowNS {
		found = found[:len(found)-1]
	}
	return found
}

// jitter is the median change from one window to the next, which is about the standard deviation of normal values. A lasting
// change of pace does not raise it.
func jitter(groups ...[]*Window) float64 {
	var changes []float64
	for _, windows := range groups {
		for i := 1; i < len(windows); i++ {
			changes = append(changes, math.Abs(windows[i].StepNS-windows[i-1].StepNS))
		}
	}
	slices.Sort(changes)
	// Few changes can all be small by chance.
	return changes[(len(changes)-1)/2] * (1 + 2/float64(len(changes)))
}

// noise estimates by how much the two groups' steps could differ by chance, if the job were still as it was. Both the
// steps of a window and the windows vary.
func noise(then, now []*Window) float64 {
	steps := func(windows []*Window) (n float64) {
		for _, w := range windows {
			n += float64(w.Steps)
		}
		return n
	}
	ofSteps := math.Sqrt(median(then, func(w *Window) float64 { return w.Variance }) * (1/steps(then) + 1/steps(now)))
	middle := median(then, stepNS)
	// Of normal values, half lie within 0.67 standard deviations of their median. One window is the median itself.
	deviations := sorted(then, func(w *Window) float64 { return math.Abs(w.StepNS - middle) })
	return max(ofSteps, deviations[len(deviations)/2]/0.67)
}

// since searches back from a slow window for the first of the slow ones, in growing and then in shrinking strides.
func (f *finder) since(work *Window, slow int, slowNS float64) int64 {
	sinceNS := f.at(slow).StartNS
	for stride, fast, growing := 1, -1, true; slow-fast > 1; stride *= 2 {
		probe := max(fast+1, slow-stride)
		if !growing {
			probe = (fast + slow) / 2
		}
		// A window of other work says nothing, so one just before it decides.
		i := probe
		for i > max(fast+1, probe-lookBack) && !alike(f.at(i), work) {
			i--
		}
		if w := f.at(i); alike(w, work) && w.StepNS > slowNS {
			slow, sinceNS = i, w.StartNS
		} else {
			fast, growing = probe, false
		}
	}
	return sinceNS
}

func stepNS(w *Window) float64 { return w.StepNS }

func sorted(windows []*Window, of func(*Window) float64) []float64 {
	values := make([]float64, len(windows))
	for i, w := range windows {
		values[i] = of(w)
	}
	slices.SortFunc(values, cmp.Compare)
	return values
}

// median takes the smaller of the middle two.
func median(windows []*Window, of func(*Window) float64) float64 {
	return sorted(windows, of)[(len(windows)-1)/2]
}

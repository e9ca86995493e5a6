package slowdown

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// Kind is what a GPU spent time on.
type Kind string

// The kinds add up to a step.
const (
	Idle       Kind = "idle"
	Work       Kind = "work"
	Collective Kind = "collective"
)

// Times divides the time of one GPU's steps in three ways. Each is a sum over the steps.
type Times struct {
	Steps  float64
	ByKind map[Kind]float64
	ByName map[Named]float64
	ByLine map[Line]float64
}

// NewTimes returns Times without any.
func NewTimes() *Times {
	return &Times{ByKind: map[Kind]float64{}, ByName: map[Named]float64{}, ByLine: map[Line]float64{}}
}

// Named is an op, or for idle time a cause.
type Named struct {
	Kind Kind
	Name string
}

// Line is the place that launched an op, or at which the host was while the GPU was idle.
type Line struct {
	Kind Kind
	schemas.Place
	Inside string
}

// Explanation says where a step's extra time is.
type Explanation struct {
	// GPU is the label of the GPU that the rest is about. It is empty if the job has only one.
	GPU string
	// Kind grew most, by KindNS for each step. Of that kind, Name grew most, by NameNS.
	Kind           Kind
	Name           string
	KindNS, NameNS float64
	// Where lists the places whose time of that kind grew most.
	Where []schemas.Cause
}

// A place must have minSharePct of the growth, because sampled times vary.
const maxPlaces, minSharePct = 3, 15

// Explain compares the windows of a slowdown.
func (s *Slowdown) Explain() (e Explanation) {
	growths := map[string]*Times{}
	for _, w := range s.Now {
		for gpu := range w.GPUs {
			if growth := NewTimes(); growths[gpu] == nil && growth.add(s.Now, gpu, 1) && growth.add(s.Then, gpu, -1) {
				growths[gpu] = growth
			}
		}
	}
	if len(growths) == 0 {
		return e
	}
	// Collectives make a step equally long on all GPUs, so look at the one that the others wait for.
	own := map[string]float64{}
	for gpu, growth := range growths {
		own[gpu] = growth.ByKind[Idle] + growth.ByKind[Work]
	}
	gpu := largest(own)[0]
	growth := growths[gpu]
	e.Kind = largest(growth.ByKind)[0]
	if e.KindNS = growth.ByKind[e.Kind]; len(growths) > 1 && e.Kind != Collective {
		e.GPU = gpu
	}
	maps.DeleteFunc(growth.ByName, func(n Named, _ float64) bool { return n.Kind != e.Kind })
	if names := largest(growth.ByName); len(names) > 0 {
		e.Name, e.NameNS = names[0].Name, growth.ByName[names[0]]
	}
	maps.DeleteFunc(growth.ByLine, func(l Line, _ float64) bool { return l.Kind != e.Kind })
	e.Where = places(growth.ByLine, e.KindNS)
	return e
}

// add adds a multiple of a GPU's mean step in some windows, and reports whether they have that GPU.
func (t *Times) add(windows []*Window, gpu string, factor float64) bool {
	windows = slices.DeleteFunc(slices.Clone(windows), func(w *Window) bool { return w.GPUs[gpu] == nil })
	for _, w := range windows {
		other := w.GPUs[gpu]
		weight := factor / other.Steps / float64(len(windows))
		addTo(t.ByKind, other.ByKind, weight)
		addTo(t.ByName, other.ByName, weight)
		addTo(t.ByLine, other.ByLine, weight)
	}
	return len(windows) > 0
}

func addTo[K comparable](sums, times map[K]float64, weight float64) {
	for key, ns := range times {
		sums[key] += weight * ns
	}
}

// largest sorts the keys by falling time.
func largest[K comparable](times map[K]float64) []K {
	return slices.SortedFunc(maps.Keys(times), func(a, b K) int {
		if order := cmp.Compare(times[b], times[a]); order != 0 {
			return order
		}
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
}

func places(growth map[Line]float64, allNS float64) (causes []schemas.Cause) {
	byPlace, inside := map[schemas.Place]float64{}, map[schemas.Place]string{}
	for _, line := range slices.Backward(largest(growth)) {
		byPlace[line.Place], inside[line.Place] = byPlace[line.Place]+growth[line], line.Inside
	}
	for _, place := range largest(byPlace) {
		if pct := min(100, 100*byPlace[place]/allNS); pct >= minSharePct && len(causes) < maxPlaces {
			causes = append(causes, schemas.Cause{Place: place, Inside: inside[place], SharePct: pct})
		}
	}
	return causes
}

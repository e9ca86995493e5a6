package fusion

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// vectorBytes is the most that a thread loads in one instruction.
const vectorBytes = 16

// loop is how one kernel walks its elements: with one index, i, or in a reduction with i over the
// results and j over the values of each.
type loop struct {
	dims []int64
	// kept and folded are the axes that i and j count, from the fastest.
	kept, folded []int
	// along is set if vectors run along j.
	along bool
	// run is how many neighbours along the vectors lie evenly in every tensor.
	run  int64
	wide bool // indices need 64 bits
}

// strides gives a tensor's step along each axis of dims, to which it is broadcast. Along one that it lacks, that is 0.
func strides(t Tensor, dims []int64) ([]int64, error) {
	own := t.Strides
	if t.Layout != Strided {
		own = make([]int64, len(t.Dims))
		for n, step := 0, int64(1); n < len(own); n++ {
			axis := len(own) - 1 - n
			if t.Layout == ColumnMajor {
				axis = n
			}
			own[axis], step = step, step*t.Dims[axis]
		}
	}
	all := make([]int64, len(dims))
	for axis, size := range t.Dims {
		switch at := axis + len(dims) - len(t.Dims); {
		case t.Layout == Blocked:
			return nil, fmt.Errorf("%s is blocked", t.Name)
		case size == 1:
		case at < 0 || size != dims[at]:
			return nil, fmt.Errorf("%s, of %v, does not broadcast to %v", t.Name, t.Dims, dims)
		default:
			all[at] = own[axis]
		}
	}
	return all, nil
}

// extent is how many elements a tensor's memory spans.
func extent(t Tensor) int64 {
	steps, _ := strides(t, t.Dims) // it has been given a place in a loop
	n := int64(1)
	for axis, step := range steps {
		n += (t.Dims[axis] - 1) * step
	}
	return n
}

// newLoop orders the axes as the largest of the tensors lies in memory.
func newLoop(dims []int64, reduced []int, tensors []Tensor) (loop, error) {
	l := loop{dims: dims}
	all := make([][]int64, len(tensors))
	for n, t := range tensors {
		var err error
		if all[n], err = strides(t, dims); err != nil {
			return l, err
		}
	}
	leader := 0
	var axes []int
	for n, t := range tensors {
		if l.wide = l.wide || extent(t) > math.MaxInt32; extent(t) > extent(tensors[leader]) {
			leader = n
		}
	}
	for axis := len(dims) - 1; axis >= 0; axis-- {
		if dims[axis] > 1 {
			axes = append(axes, axis)
		}
	}
	// Unsigned, the stride 0 of a broadcast comes last.
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(uint64(all[leader][a]-1), uint64(all[leader][b]-1)) })
	for _, axis := range axes {
		if slices.Contains(reduced, axis) {
			l.folded, l.along = append(l.folded, axis), l.along || axis == axes[0]
		} else {
			l.kept = append(l.kept, axis)
		}
	}
	l.wide, l.run = l.wide || l.count(axes) > math.MaxInt32, l.count(l.inner())
	for _, steps := range all {
		l.run = min(l.run, l.spans(l.inner(), steps)[0].size)
	}
	return l, nil
}

// inner is the axes of the index along which vectors run.
func (l loop) inner() []int {
	if l.along {
		return l.folded
	}
	return l.kept
}

func (l loop) count(axes []int) int64 {
	n := int64(1)
	for _, axis := range axes {
		n *= l.dims[axis]
	}
	return n
}

// span is axes that a tensor passes in even steps. An index is at index / below % size in it.
type span struct{ below, size, stride int64 }

func (l loop) spans(axes []int, steps []int64) []span {
	spans := []span{{1, 1, 0}}
	for _, axis := range axes {
		switch last := &spans[len(spans)-1]; {
		case last.size == 1:
			last.size, last.stride = l.dims[axis], steps[axis]
		case steps[axis] == last.stride*last.size:
			last.size *= l.dims[axis]
		default:
			spans = append(spans, span{last.below * last.size, l.dims[axis], steps[axis]})
		}
	}
	return spans
}

// place says where an index finds a tensor's element, and under which conditions it is the first to get there.
func (l loop) place(index string, axes []int, steps []int64) (terms, conditions []string) {
	for _, s := range l.spans(axes, steps) {
		at := index
		if s.below > 1 {
			at += fmt.Sprint(" / ", s.below)
		}
		if s.below*s.size < l.count(axes) {
			at += fmt.Sprint(" % ", s.size)
		}
		switch {
		case s.size == 1:
		case s.stride == 0:
			conditions = append(conditions, at+" == 0")
		case s.stride == 1:
			terms = append(terms, at)
		default:
			terms = append(terms, fmt.Sprint(at, " * ", s.stride))
		}
	}
	return terms, conditions
}

// access is how a kernel's body reaches a vector of a tensor.
type access struct {
	offset, condition string
	stride            int64
	// whole is set if one instruction can move it.
	whole bool
}

func (l loop) access(t Tensor, widest int64) access {
	steps, _ := strides(t, l.dims) // newLoop has checked it
	terms, conditions := l.place("i", l.kept, steps)
	moreTerms, moreConditions := l.place("j", l.folded, steps)
	first := l.spans(l.inner(), steps)[0]
	a := access{offset: offset(append(terms, moreTerms...)), condition: strings.Join(append(conditions, moreConditions...), " && "), stride: first.stride}
	outer := l.spans(l.inner(), steps)[1:]
	if l.along {
		outer = append(outer, l.spans(l.kept, steps)...)
	} else {
		outer = append(outer, l.spans(l.folded, steps)...)
	}
	a.whole = first.stride == 1 && !slices.ContainsFunc(outer, func(s span) bool { return s.stride%widest != 0 })
	return a
}

func offset(terms []string) string {
	switch len(terms) {
	case 0:
		return "0"
	case 1:
		return terms[0]
	}
	return "(" + strings.Join(terms, " + ") + ")"
}

// widest is the most elements in a vector. Where one run covers all, what is left over needs no vector.
func (l loop) widest(narrowestBytes int64, reduces bool) int64 {
	width := vectorBytes / narrowestBytes
	for width > l.run || l.run%width != 0 && (reduces || l.run < l.count(l.kept)) {
		width /= 2
	}
	return width
}

// Package sequences finds the sequences of fusable kernels that run on one stream again and again. They are the input
// of the fusion planner.
//
// A sequence is a chain of consecutive elementwise, reduction and normalization kernels, together with the op before it.
package sequences

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// Op is a kernel or a copy. Libraries clear their workspaces with memsets, which break no chain and must be left out.
type Op struct {
	StartNS, DurationNS int64
	ID, Name            int32
	// Size is the SizeClass of the op's grid.
	Size                         uint16
	Fusable, Matrix, HasOperator bool
}

// SizeClass rounds a number of blocks to steps of about 19%, a quarter of a doubling.
func SizeClass(blocks float64) uint16 {
	// This is 4*log2(blocks), rounded, from the exponent of its eighth power.
	fraction, doublings := math.Frexp(max(1, blocks))
	fraction *= fraction
	fraction *= fraction
	_, eighths := math.Frexp(fraction * fraction)
	return uint16((8*doublings + eighths) / 2)
}

// Sequence is a series of kernels that ran repeatedly on one model of GPU.
type Sequence struct {
	Model   string
	Repeats int
	// Kernels are in launch order. The op before the chain comes first, if it is the same op in most repetitions.
	Kernels []Kernel
	// chainNS is the total time of the fusable kernels.
	chainNS int64
}

// Kernel is one place in a Sequence.
type Kernel struct {
	Name int32
	// Ops has the ID of each op that ran in this place, and Sample the one that supplies the operator and shapes for all.
	Ops     []int32
	Sample  int32
	TotalNS int64
}

// Limits are the report's thresholds min_repeats, max_chain and max_sequences.
type Limits struct{ MinRepeats, MaxChain, MaxSequences float64 }

// Finder collects the sequences of any number of streams.
type Finder struct {
	limits Limits
	// splitLength is the length above which a chain is split where it repeats.
	splitLength float64
	patterns    []*pattern
	byKey       map[string]*pattern
	key         []byte
}

// pattern gathers the repetitions of one chain, and of each op that came before it.
type pattern struct {
	model         string
	chain, before []place
}

type place struct {
	Kernel
	// Sample is from the repetition with the most operators, and then the last, because the first kernels in a trace may
	// have been launched before the profiler recorded operators.
	best   rank
	matrix bool
}

type rank struct {
	operators int
	startNS   int64
}

func (p *place) add(op Op, r rank) {
	if len(p.Ops) == 0 || cmp.Or(cmp.Compare(r.operators, p.best.operators), cmp.Compare(r.startNS, p.best.startNS)) > 0 {
		p.Sample, p.best = op.ID, r
	}
	p.Name, p.Ops, p.TotalNS = op.Name, append(p.Ops, op.ID), p.TotalNS+op.DurationNS
}

// NewFinder returns a Finder for a timeline with so many ops.
func NewFinder(limits Limits, ops int) *Finder {
	return &Finder{limits: limits, splitLength: min(limits.MaxChain, float64(ops)/2), byKey: map[string]*pattern{}}
}

// AddStream takes the count ops of a stream, which opAt returns in the order in which they ran.
func (f *Finder) AddStream(model string, count int, opAt func(int) Op) {
	var chain []Op
	for i := 0; i <= count; i++ {
		var op Op
		if i < count {
			op = opAt(i)
		}
		if !op.Fusable {
			if float64(len(chain)) > f.splitLength {
				f.addLongChain(model, chain, func(n int) int32 {
					if at := i - len(chain) + n; at < count {
						return opAt(at).Name
					}
					return -1
				})
			} else {
				f.addChain(model, chain)
			}
			chain = chain[:0]
		}
		chain = append(chain, op)
	}
}

// addLongChain splits a chain that may contain a loop, such as an optimizer's loop over the parameters. The loop jumps
// back at three names that first appeared no later than the three before them did. nameAt also sees beyond the chain.
func (f *Finder) addLongChain(model string, chain []Op, nameAt func(int) int32) {
	firstSeen := map[[3]int32]int{}
	start, previous := 0, -1
	for i := range chain {
		names := [3]int32{chain[i].Name, nameAt(i + 1), nameAt(i + 2)}
		first, seen := firstSeen[names]
		if !seen {
			first, firstSeen[names] = i, i
		}
		if first <= previous {
			f.addChain(model, chain[start:i])
			start = i
		}
		previous = first
	}
	f.addChain(model, chain[start:])
}

// addChain counts one repetition. Only its first op may be one that cannot be fused.
func (f *Finder) addChain(model string, ops []Op) {
	chain := ops
	if len(ops) > 0 && !ops[0].Fusable {
		chain = ops[1:]
	}
	if len(chain) == 0 {
		return
	}
	f.key = append(append(f.key[:0], model...), 0)
	r := rank{startNS: ops[0].StartNS}
	for _, op := range ops {
		if op.Fusable {
			f.key = binary.LittleEndian.AppendUint64(f.key, uint64(op.Name)<<16|uint64(op.Size))
		}
		if op.HasOperator {
			r.operators++
		}
	}
	p := f.byKey[string(f.key)]
	if p == nil {
		p = &pattern{model: model, chain: make([]place, len(chain))}
		f.byKey[string(f.key)], f.patterns = p, append(f.patterns, p)
	}
	for i, op := range chain {
		p.chain[i].add(op, r)
	}
	if before := ops[0]; !before.Fusable {
		i := slices.IndexFunc(p.before, func(known place) bool { return known.Name == before.Name })
		if i < 0 {
			i, p.before = len(p.before), append(p.before, place{matrix: before.Matrix})
		}
		p.before[i].add(before, r)
	}
}

// sequence also returns how many of the kernels a fusion could include.
func (p *pattern) sequence() (s Sequence, fusable int) {
	s, fusable = Sequence{Model: p.model, Repeats: len(p.chain[0].Ops)}, len(p.chain)
	for _, before := range p.before {
		if 4*len(before.Ops) > 3*s.Repeats {
			if s.Kernels = append(s.Kernels, before.Kernel); before.matrix {
				fusable++
			}
		}
	}
	for _, kernel := range p.chain {
		s.Kernels, s.chainNS = append(s.Kernels, kernel.Kernel), s.chainNS+kernel.TotalNS
	}
	return s, fusable
}

// namesKey is the same for patterns with the same kernels at other sizes.
func (p *pattern) namesKey() string {
	names := make([]int32, len(p.chain))
	for i, kernel := range p.chain {
		names[i] = kernel.Name
	}
	slices.Sort(names)
	key := append([]byte(p.model), 0)
	for _, name := range names {
		key = binary.LittleEndian.AppendUint32(key, uint32(name))
	}
	return string(key)
}

// tooLongFactor is how many times as long as Limits.MaxChain a part of a chain can be before it is left out.
const tooLongFactor = 8

// Sequences returns those that repeat often enough, longest total time first. The same kernels at another size also
// count as a repetition.
func (f *Finder) Sequences() (found []Sequence) {
	var keys []string
	var all []Sequence
	repeats := map[string]int{}
	for _, p := range f.patterns {
		if s, fusable := p.sequence(); fusable >= 2 && float64(fusable) <= tooLongFactor*f.limits.MaxChain {
			key := p.namesKey()
			all, keys = append(all, s), append(keys, key)
			repeats[key] += s.Repeats
		}
	}
	for i, s := range all {
		if float64(repeats[keys[i]]) >= f.limits.MinRepeats {
			found = append(found, s)
		}
	}
	slices.SortStableFunc(found, func(a, b Sequence) int {
		return cmp.Or(cmp.Compare(b.chainNS, a.chainNS), cmp.Compare(a.Model, b.Model))
	})
	return found[:int(min(float64(len(found)), f.limits.MaxSequences))]
}

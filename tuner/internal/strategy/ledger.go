package strategy

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// Ledger is the state of a search. Each point is open, then taken, and then has a result.
type Ledger struct {
	space  *lattice.Lattice
	random *rand.Rand
	// costs has every point that is taken, with NaN until its result comes.
	costs   map[int]float64
	pending []int
	results []lattice.Result
	// ranked holds the results that worked, the cheapest first.
	ranked []lattice.Result
}

// NewLedger returns a ledger with every point open. Its strategy draws from random.
func NewLedger(space *lattice.Lattice, random *rand.Rand) *Ledger {
	return &Ledger{space: space, random: random, costs: map[int]float64{}}
}

// Open counts the open points.
func (l *Ledger) Open() int { return l.space.Len() - len(l.costs) }

// IsOpen reports whether a point can still be proposed.
func (l *Ledger) IsOpen(point int) bool {
	_, taken := l.costs[point]
	return !taken
}

// Take marks an open point as pending.
func (l *Ledger) Take(point int) {
	l.costs[point], l.pending = math.NaN(), append(l.pending, point)
}

// Record gives a pending point its cost.
func (l *Ledger) Record(point int, cost float64) {
	result := lattice.Result{Point: point, Cost: cost}
	l.costs[point], l.results = cost, append(l.results, result)
	l.pending = slices.DeleteFunc(l.pending, func(p int) bool { return p == point })
	if result.Worked() {
		place := sort.Search(len(l.ranked), func(i int) bool { return l.ranked[i].Cost > cost })
		l.ranked = slices.Insert(l.ranked, place, result)
	}
}

// Results are in the order recorded. The caller must not change them.
func (l *Ledger) Results() []lattice.Result { return l.results }

// Best lists up to n results that worked, the cheapest first. It holds until the next Record.
func (l *Ledger) Best(n int) []lattice.Result { return l.ranked[:min(n, len(l.ranked))] }

// draws is how often a random point is tried before a search for an open one turns systematic.
const draws = 32

// anyOpen draws an open point.
func (l *Ledger) anyOpen() int {
	point := l.random.IntN(l.space.Len())
	for tries := 1; !l.IsOpen(point); tries++ {
		if point = (point + 1) % l.space.Len(); tries < draws {
			point = l.random.IntN(l.space.Len())
		}
	}
	return point
}

// nearestOpen gives an open point at or near a combination of levels, which need not be valid.
// It takes the closest of a few that random steps reach, or failing those, of a random sample.
func (l *Ledger) nearestOpen(want []int) int {
	if point, ok := l.space.Find(want); ok && l.IsOpen(point) {
		return point
	}
	var found []int
	// Longer walks are needed once all that is close has been tried.
	const longestWalk = 4
	for steps := 1; steps <= longestWalk && len(found) == 0; steps++ {
		for range draws {
			levels := slices.Clone(want)
			for range steps {
				l.mutate(levels)
			}
			if point, ok := l.space.Find(levels); ok && l.IsOpen(point) {
				found = append(found, point)
			}
		}
	}
	if len(found) == 0 {
		for range draws {
			found = append(found, l.anyOpen())
		}
	}
	nearest, least := 0, math.Inf(1)
	for _, point := range found {
		if distance := l.space.Distance(want, l.space.Levels(point)); distance < least {
			nearest, least = point, distance
		}
	}
	return nearest
}

// mutate changes the level on one axis: half the time, where there is an order, to the next one.
// Longer jumps matter as much, since every fourth or eighth value is often the fast one.
func (l *Ledger) mutate(levels []int) {
	axis, choices := -1, 0
	for i, a := range l.space.Axes {
		if a.Levels > 1 {
			if choices++; l.random.IntN(choices) == 0 {
				axis = i
			}
		}
	}
	if axis < 0 {
		return
	}
	count := l.space.Axes[axis].Levels
	next := levels[axis] + 2*l.random.IntN(2) - 1
	if l.space.Axes[axis].Numbers == nil || next < 0 || next >= count || l.random.IntN(2) == 0 {
		next = (levels[axis] + 1 + l.random.IntN(count-1)) % count
	}
	levels[axis] = next
}

package tuner

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
)

// strategy proposes the indices of a space's configurations.
type strategy struct {
	propose func(size int, random *rand.Rand) iter.Seq[int]
	// exhaustive strategies go in an order in which a lull says nothing of what is left.
	exhaustive bool
}

var strategies = map[string]strategy{
	"grid":   {propose: inOrder, exhaustive: true},
	"random": {propose: shuffled},
}

const defaultStrategy = "random"

// Strategies lists the names that Options.Strategy takes.
func Strategies() []string { return slices.Sorted(maps.Keys(strategies)) }

func inOrder(size int, _ *rand.Rand) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range size {
			if !yield(i) {
				return
			}
		}
	}
}

// shuffled is a Fisher-Yates shuffle that stores only what has moved, as a search draws few of many.
func shuffled(size int, random *rand.Rand) iter.Seq[int] {
	return func(yield func(int) bool) {
		moved := map[int]int{}
		at := func(i int) int {
			if index, ok := moved[i]; ok {
				return index
			}
			return i
		}
		for i := range size {
			j := i + random.IntN(size-i)
			drawn := at(j)
			if moved[j] = at(i); !yield(drawn) {
				return
			}
		}
	}
}

// Package strategy chooses what to try next. A strategy reads results from a Ledger as they come,
// in any order and whoever proposed them, and can propose again while others are pending.
package strategy

import "github.com/gpudyno/gpudyno/tuner/internal/prior"

// Strategy is one way to search.
type Strategy struct {
	// Propose returns an open point, of which there must be one. The caller takes it.
	Propose func() int
	// Guided strategies learn from results.
	Guided bool
	// InOrder strategies go in an order in which a lull says nothing of what is left.
	InOrder bool
	// Suggestions is how many of history's favourites to try before the first proposal.
	Suggestions int
}

// warmStarts is how many favourites a strategy needs that has no model to use the donors in. More than
// one, as the fastest elsewhere is often only nearly the fastest here; few, as history can mislead.
const warmStarts = 5

// Names lists the strategies, the recommended one first.
func Names() []string {
	return []string{"bayesian", "grid", "random", "genetic", "annealing", "differential", "swarm", "beam"}
}

// New returns the strategy with a name from Names.
func New(name string, ledger *Ledger, expected *prior.Prior) Strategy {
	s := Strategy{Guided: true, Suggestions: warmStarts}
	switch name {
	case "bayesian":
		s.Propose, s.Suggestions = (&bayesian{Ledger: ledger, prior: expected, kernel: expected.Kernel}).propose, 1
	case "grid":
		s.Propose, s.Guided, s.InOrder = grid(ledger), false, true
	case "random":
		s.Propose, s.Guided = ledger.anyOpen, false
	case "genetic":
		s.Propose = genetic{ledger}.propose
	case "annealing":
		s.Propose = (&annealing{Ledger: ledger}).propose
	case "differential":
		s.Propose = (&differential{population: newPopulation(ledger, differentialSize)}).propose
	case "swarm":
		s.Propose = (&swarm{population: newPopulation(ledger, swarmSize)}).propose
	case "beam":
		s.Propose = (&beam{Ledger: ledger, closed: map[int]bool{}}).propose
	default:
		panic("no strategy is named " + name)
	}
	return s
}

// grid goes through the space in order, the last parameter fastest.
func grid(ledger *Ledger) func() int {
	next := 0
	return func() int {
		for !ledger.IsOpen(next) {
			next++
		}
		return next
	}
}

package strategy

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/gp"
	"github.com/gpudyno/gpudyno/tuner/internal/prior"
)

const (
	// bayesianStarts is how many space-filling points are tried before the model is used, if there are no
	// donors.
	bayesianStarts = 5
	// explorationFactor widens the model's uncertainty. Timings have cliffs and spikes, which a Gaussian
	// distribution underestimates.
	explorationFactor = 1.2

	// The model is refitted whenever the number of results has grown by a third, within these limits. Between
	// refits, points are added to it one at a time.
	minRefitInterval, maxRefitInterval = 3, 64

	// The model predicts only a limited set of candidates, so that a proposal takes the same time in a space
	// of any size. A refit keeps the keptCandidates most promising ones, adds the neighbours of the first
	// expandedCandidates of those, and adds a random sample. The neighbours of the expandedResults best
	// results are added as results arrive.
	keptCandidates, expandedCandidates, randomCandidates, expandedResults = 400, 5, 600, 3
)

// bayesian is Bayesian optimisation: it proposes the point with the greatest expected improvement under a
// Gaussian process. Pending points are part of the process, which moves later proposals away from them.
type bayesian struct {
	*State
	prior   *prior.Prior
	kernel  *gp.Kernel
	process *gp.Process
	// seen counts the results that have been processed. The next refit comes once there are refitAt results.
	seen, refitAt int
	candidates    []candidate
	// Since the last refit: the points added to the process, the points made candidates, and the points whose
	// neighbours were made candidates.
	modelled, isCandidate, expanded map[int]bool
}

type candidate struct {
	*gp.Candidate
	// improvement is the candidate's expected improvement at the last proposal.
	improvement float64
}

func (b *bayesian) propose() int {
	if b.prior.TopPoints == nil && (len(b.costs) < bayesianStarts || len(b.ranked) < 2) {
		return b.spaceFilling()
	}
	if n := len(b.costs); n > 0 && n <= b.prior.Probes {
		return b.spaceFilling()
	}
	scale := b.prior.Scale(b.ranked)
	if len(b.results) >= b.refitAt {
		b.refit(scale)
	}
	b.update()
	scores := make([]float64, b.process.Len())
	for i := range scores {
		scores[i] = scale.Score(b.costs[b.process.Point(i)])
	}
	posterior := b.process.Condition(scores)

	best, bestValue := -1, math.Inf(-1)
	for i := range b.candidates {
		c := &b.candidates[i]
		mean, deviation := posterior.Predict(c.Candidate)
		if c.improvement = expectedImprovement(mean-1, deviation*explorationFactor); c.improvement > bestValue {
			best, bestValue = c.Point, c.improvement
		}
	}
	if best < 0 {
		return b.randomUntried()
	}
	return best
}

// expectedImprovement returns the expected value of max(x, 0) for a normally distributed x.
func expectedImprovement(mean, deviation float64) float64 {
	z := mean / deviation
	return mean*math.Erfc(-z/math.Sqrt2)/2 + deviation*math.Exp(-z*z/2)/(math.Sqrt2*math.SqrtPi)
}

// spaceFilling draws a few random points, and returns one that is far from the latest proposals and whose
// values are mostly powers of two.
func (b *bayesian) spaceFilling() int {
	const choices, latest = 16, 32
	var taken [][]int
	for _, result := range b.results[max(len(b.results)-latest, 0):] {
		taken = append(taken, b.space.Levels(result.Point))
	}
	for _, point := range b.pending {
		taken = append(taken, b.space.Levels(point))
	}
	best, bestValue := 0, math.Inf(-1)
	for range choices {
		point := b.randomUntried()
		levels, minDistance := b.space.Levels(point), float64(len(b.space.Axes))
		for _, other := range taken {
			minDistance = min(minDistance, b.space.Distance(levels, other))
		}
		if score := minDistance - float64(b.space.NonPowersOfTwo(point)); score > bestValue {
			best, bestValue = point, score
		}
	}
	return best
}

// refit fits the kernel again, and rebuilds the process and the candidates.
func (b *bayesian) refit(scale prior.Scale) {
	b.seen = len(b.results)
	b.refitAt = b.seen + min(max(b.seen/3, minRefitInterval), maxRefitInterval)
	b.kernel = b.prior.Fit(b.kernel, b.results, scale)
	b.process = b.prior.Process(b.kernel, b.results)

	old := b.candidates
	b.candidates, b.modelled, b.isCandidate, b.expanded = nil, map[int]bool{}, map[int]bool{}, map[int]bool{}
	if old == nil {
		b.addCandidates(b.prior.TopPoints...)
	}
	slices.SortStableFunc(old, func(x, y candidate) int { return cmp.Compare(y.improvement, x.improvement) })
	for rank, c := range old[:min(len(old), keptCandidates)] {
		if b.addCandidates(c.Point); rank < expandedCandidates {
			b.addNeighbours(c.Point)
		}
	}
	for range min(randomCandidates, b.Remaining()) {
		b.addCandidates(b.randomUntried())
	}
}

// update adds the new results and pending points to the process, and updates the candidates to match.
func (b *bayesian) update() {
	model := func(point int) {
		if !b.modelled[point] {
			b.modelled[point] = true
			b.process.Add(b.prior.Input(point))
		}
	}
	for ; b.seen < len(b.results); b.seen++ {
		model(b.results[b.seen].Point)
	}
	for _, point := range b.pending {
		model(point)
	}
	for _, result := range b.Best(expandedResults) {
		b.addNeighbours(result.Point)
	}
	b.candidates = slices.DeleteFunc(b.candidates, func(c candidate) bool { return !b.IsUntried(c.Point) })
}

func (b *bayesian) addNeighbours(point int) {
	if !b.expanded[point] {
		b.expanded[point] = true
		b.addCandidates(b.space.Neighbours(point)...)
	}
}

func (b *bayesian) addCandidates(points ...int) {
	for _, point := range points {
		if !b.isCandidate[point] && b.IsUntried(point) {
			b.isCandidate[point] = true
			spare := b.refitAt - b.seen + len(b.pending)
			b.candidates = append(b.candidates, candidate{Candidate: b.process.Candidate(b.prior.Input(point), spare)})
		}
	}
}

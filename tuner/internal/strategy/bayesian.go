package strategy

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/gp"
	"github.com/gpudyno/gpudyno/tuner/internal/prior"
)

const (
	// bayesianStarts points are spread over the space before a model without donors is asked.
	bayesianStarts = 5
	// boldness widens the model's uncertainty. Timings have cliffs and spikes, which a Gaussian
	// finds less likely than they are.
	boldness = 1.2

	// The model is made afresh, with its kernel fitted again, whenever the results have grown by
	// a third, within these limits. In between it takes in one point at a time.
	minInterval, maxInterval = 3, 64

	// Only candidates are predicted, so that a proposal takes the same time in a space of any size.
	// A fresh model keeps the most promising of the old ones, and adds the neighbours of the very
	// first and a random sample. The neighbours of the best results are added as those come in.
	keptCandidates, climbedCandidates, randomCandidates, climbedResults = 400, 5, 600, 3
)

// bayesian proposes the point with the greatest expected improvement under a Gaussian process.
// Pending points are in the process too, which steers the next proposals away from them.
type bayesian struct {
	*Ledger
	prior   *prior.Prior
	kernel  *gp.Kernel
	process *gp.Process
	// seen counts the results that have been offered to the process, and at due it is made afresh.
	seen, due  int
	candidates []candidate
	// These hold the points added since then, those made candidates, and those whose neighbours were.
	modelled, listed, climbed map[int]bool
}

type candidate struct {
	*gp.Candidate
	// gain is its expected improvement at the last proposal.
	gain float64
}

func (b *bayesian) propose() int {
	if b.prior.Favourites == nil && (len(b.costs) < bayesianStarts || len(b.ranked) < 2) {
		return b.spreadOut()
	}
	scale := prior.ScaleOf(b.ranked)
	if len(b.results) >= b.due {
		b.renew(scale)
	}
	b.catchUp()
	scores := make([]float64, b.process.Len())
	for i := range scores {
		scores[i] = scale.Score(b.costs[b.process.Point(i)])
	}
	posterior := b.process.Given(scores)

	best, most := -1, math.Inf(-1)
	for i := range b.candidates {
		c := &b.candidates[i]
		mean, deviation := posterior.Predict(c.Candidate)
		if c.gain = expectedImprovement(mean-1, deviation*boldness); c.gain > most {
			best, most = c.Point, c.gain
		}
	}
	if best < 0 {
		return b.anyOpen()
	}
	return best
}

// expectedImprovement is the mean of max(x, 0) for a normal x.
func expectedImprovement(mean, deviation float64) float64 {
	z := mean / deviation
	return mean*math.Erfc(-z/math.Sqrt2)/2 + deviation*math.Exp(-z*z/2)/(math.Sqrt2*math.SqrtPi)
}

// spreadOut picks, of a few random points, one that is far from the latest proposals and has few
// uneven values.
func (b *bayesian) spreadOut() int {
	const choices, latest = 16, 32
	var taken [][]int
	for _, result := range b.results[max(len(b.results)-latest, 0):] {
		taken = append(taken, b.space.Levels(result.Point))
	}
	for _, point := range b.pending {
		taken = append(taken, b.space.Levels(point))
	}
	best, most := 0, math.Inf(-1)
	for range choices {
		point := b.anyOpen()
		levels, clearance := b.space.Levels(point), float64(len(b.space.Axes))
		for _, other := range taken {
			clearance = min(clearance, b.space.Distance(levels, other))
		}
		if merit := clearance - float64(b.space.Uneven(point)); merit > most {
			best, most = point, merit
		}
	}
	return best
}

// renew fits the kernel, and makes the process and the candidates afresh.
func (b *bayesian) renew(scale prior.Scale) {
	b.seen = len(b.results)
	b.due = b.seen + min(max(b.seen/3, minInterval), maxInterval)
	b.kernel = b.prior.Fit(b.kernel, b.results, scale)
	b.process = b.prior.Process(b.kernel, b.results)

	old := b.candidates
	b.candidates, b.modelled, b.listed, b.climbed = nil, map[int]bool{}, map[int]bool{}, map[int]bool{}
	if old == nil {
		b.list(b.prior.Favourites...)
	}
	slices.SortStableFunc(old, func(x, y candidate) int { return cmp.Compare(y.gain, x.gain) })
	for rank, c := range old[:min(len(old), keptCandidates)] {
		if b.list(c.Point); rank < climbedCandidates {
			b.climb(c.Point)
		}
	}
	for range min(randomCandidates, b.Open()) {
		b.list(b.anyOpen())
	}
}

// catchUp brings the process and the candidates up to date with the ledger.
func (b *bayesian) catchUp() {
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
	for _, result := range b.Best(climbedResults) {
		b.climb(result.Point)
	}
	b.candidates = slices.DeleteFunc(b.candidates, func(c candidate) bool { return !b.IsOpen(c.Point) })
}

func (b *bayesian) climb(point int) {
	if !b.climbed[point] {
		b.climbed[point] = true
		b.list(b.space.Neighbours(point)...)
	}
}

func (b *bayesian) list(points ...int) {
	for _, point := range points {
		if !b.listed[point] && b.IsOpen(point) {
			b.listed[point] = true
			room := b.due - b.seen + len(b.pending)
			b.candidates = append(b.candidates, candidate{Candidate: b.process.Candidate(b.prior.Input(point), room)})
		}
	}
}

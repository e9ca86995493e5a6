package prior

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/gp"
	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// Donor is an earlier search of the same space.
type Donor struct {
	// Distance is 0 for the same problem on the same device, and grows by 1 with each factor of e in size.
	Distance float64
	// SizeDistance is the part of Distance that is due to the problem size. VolumeDistance compares only the
	// products of the sizes' dimensions, in the same unit.
	SizeDistance, VolumeDistance float64
	// Results are of distinct points, and at least one of them succeeded.
	Results []lattice.Result
}

const (
	// A donor's share is proportional to (1 + distance) ^ -distanceExponent. A donor from another GPU model
	// thus gets a fifth of the share of one from the same model.
	distanceExponent = 3
	// A donor with halfShareResults results gets half the share of one with very many.
	halfShareResults = 10
	// topPointsPerDonor is how many of each donor's best points are considered before any others.
	topPointsPerDonor = 100
	// If one dimension of the size has grown and another has shrunk, the best configuration can be anywhere, and
	// growth says nothing about it. The search then starts with up to maxProbes points that ignore the donors.
	maxProbes = 2
)

type donor struct {
	// initialWeight and weightDeviation are the donor's parts of those in trust.
	initialWeight, weightDeviation float64
	// measured holds the scores of the points that the donor measured, and model predicts the others.
	measured map[int]float64
	model    *gp.Posterior
}

func (d donor) score(base gp.Input) float64 {
	if score, ok := d.measured[base.Point]; ok {
		return score
	}
	return d.model.Mean(base)
}

// New builds a model of each donor. The list of donors has the nearest first, and may be empty.
func New(space *lattice.Lattice, donors []Donor) *Prior {
	shares := sharesOf(donors)
	var sizeChange, volumeChange float64
	for i, d := range donors {
		sizeChange += shares[i] * change(d.SizeDistance)
		volumeChange += shares[i] * change(d.VolumeDistance)
	}
	base := &Prior{space: space, Kernel: gp.NewKernel(space), trust: trustAt(sizeChange)}
	p := &Prior{space: space, trust: base.trust, inputCache: map[int]gp.Input{}}
	kernels := []*gp.Kernel{base.Kernel}
	for i, given := range donors {
		ranked := rankSuccesses(given.Results)
		model, kernel := base.posterior(given.Results)
		d := donor{initialWeight: p.trust.weight * shares[i], weightDeviation: p.trust.weightDeviation * math.Sqrt(shares[i]), measured: map[int]float64{}, model: model}
		scale := p.Scale(ranked)
		for _, result := range given.Results {
			d.measured[result.Point] = scale.Score(result.Cost)
		}
		for _, result := range ranked[:min(len(ranked), topPointsPerDonor)] {
			p.TopPoints = append(p.TopPoints, result.Point)
		}
		p.donors, kernels = append(p.donors, d), append(kernels, kernel)
	}
	p.Kernel = gp.Blend(kernels).WithPriorDeviation(p.trust.deviation)
	if len(donors) > 0 {
		p.growth = newGrowth(space, p.Kernel, p.TopPoints[0], volumeChange)
		p.Probes = int(math.Round(maxProbes * (sizeChange - volumeChange)))
	}
	slices.Sort(p.TopPoints)
	p.TopPoints = slices.Compact(p.TopPoints)
	return p
}

// sharesOf returns each donor's fraction of the donors' weight. The fractions add up to 1.
func sharesOf(donors []Donor) []float64 {
	shares, total := make([]float64, len(donors)), 0.0
	for i, d := range donors {
		n := float64(len(d.Results))
		shares[i] = math.Pow(1+d.Distance, -distanceExponent) * n / (n + halfShareResults)
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

// Suggest returns up to n of the TopPoints that have no result yet, the most promising first.
func (p *Prior) Suggest(n int, results []lattice.Result) []int {
	if len(p.donors) == 0 {
		return nil
	}
	model, _ := p.posterior(results)
	means := map[int]float64{}
	for _, point := range p.TopPoints {
		means[point] = model.Mean(p.Input(point))
	}
	for _, result := range results {
		delete(means, result.Point)
	}
	points := slices.SortedFunc(maps.Keys(means), func(a, b int) int { return cmp.Or(cmp.Compare(means[b], means[a]), a-b) })
	return points[:min(n, len(points))]
}

// Weights estimates each donor's weight from the results. No weight is negative, and their sum is at most 1.
func (p *Prior) Weights(results []lattice.Result) []float64 {
	if len(p.donors) == 0 {
		return nil
	}
	model, _ := p.posterior(results)
	weights, total := make([]float64, len(p.donors)), 0.0
	for i, d := range p.donors {
		if len(results) < minFitted || p.correlates(i, results) {
			weights[i] = max(d.initialWeight+d.weightDeviation*model.Coefficient(i), 0)
			total += weights[i]
		}
	}
	for i := range weights {
		weights[i] /= max(total, 1)
	}
	return weights
}

// correlates reports whether the donor's scores correlate positively with the results. A donor that fails this
// test can still have a positive weight in the model, for details far from its best points, but it should not
// be reported as having helped.
func (p *Prior) correlates(donor int, results []lattice.Result) bool {
	scale := p.Scale(rankSuccesses(results))
	results = lattice.Sample(results, maxModelled)
	var predictedSum, scores, productSum float64
	for _, result := range results {
		predicted, score := p.Input(result.Point).Features[donor], scale.Score(result.Cost)
		predictedSum, scores, productSum = predictedSum+predicted, scores+score, productSum+predicted*score
	}
	return productSum*float64(len(results)) > predictedSum*scores
}

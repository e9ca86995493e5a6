package prior

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/gp"
	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// Donor is another search of the same space.
type Donor struct {
	// Distance is 0 for the same problem on the same device, and grows by 1 with each factor of e in size.
	Distance float64
	// Results are of distinct points, and at least one worked.
	Results []lattice.Result
}

const (
	// A donor's share falls with this power of one plus its distance: to a fifth for another GPU.
	nearness = 3
	// A donor with halfShare results has half the share of one with very many.
	halfShare = 10
	// favourites is how many of each donor's best points are worth a look before any others.
	favourites = 100
)

type donor struct {
	// share is its part of the trust. The shares add up to 1.
	share float64
	// measured has the scores of its results, and model fills in the other points.
	measured map[int]float64
	model    *gp.Posterior
}

func (d donor) firstWeight() float64 { return trust * d.share }
func (d donor) doubt() float64       { return donorDoubt * math.Sqrt(d.share) }

func (d donor) score(plain gp.Input) float64 {
	if score, ok := d.measured[plain.Point]; ok {
		return score
	}
	return d.model.Mean(plain)
}

// New models each of the donors, of which there may be none.
func New(space *lattice.Lattice, donors []Donor) *Prior {
	plain := &Prior{space: space, Kernel: gp.NewKernel(space)}
	p := &Prior{space: space, remembered: map[int]gp.Input{}}
	kernels, total := []*gp.Kernel{plain.Kernel}, 0.0
	for _, given := range donors {
		n, ranked := float64(len(given.Results)), worked(given.Results)
		model, kernel := plain.given(given.Results)
		d := donor{share: math.Pow(1+given.Distance, -nearness) * n / (n + halfShare), measured: map[int]float64{}, model: model}
		scale := ScaleOf(ranked)
		for _, result := range given.Results {
			d.measured[result.Point] = scale.Score(result.Cost)
		}
		for _, result := range ranked[:min(len(ranked), favourites)] {
			p.Favourites = append(p.Favourites, result.Point)
		}
		p.donors, kernels, total = append(p.donors, d), append(kernels, kernel), total+d.share
	}
	for i := range p.donors {
		p.donors[i].share /= total
	}
	slices.Sort(p.Favourites)
	p.Kernel, p.Favourites = gp.Blend(kernels), slices.Compact(p.Favourites)
	return p
}

// Suggest lists up to n favourites that are not among the results, the most promising first.
func (p *Prior) Suggest(n int, results []lattice.Result) []int {
	if len(p.donors) == 0 {
		return nil
	}
	model, _ := p.given(results)
	means := map[int]float64{}
	for _, point := range p.Favourites {
		means[point] = model.Mean(p.Input(point))
	}
	for _, result := range results {
		delete(means, result.Point)
	}
	points := slices.SortedFunc(maps.Keys(means), func(a, b int) int { return cmp.Or(cmp.Compare(means[b], means[a]), a-b) })
	return points[:min(n, len(points))]
}

// Weights gives each donor's weight in the light of the results: none under 0, and at most 1 in all.
func (p *Prior) Weights(results []lattice.Result) []float64 {
	if len(p.donors) == 0 {
		return nil
	}
	model, _ := p.given(results)
	weights, total := make([]float64, len(p.donors)), 0.0
	for i, d := range p.donors {
		if len(results) < minFitted || p.agrees(i, results) {
			weights[i] = max(d.firstWeight()+d.doubt()*model.Factor(i), 0)
			total += weights[i]
		}
	}
	for i := range weights {
		weights[i] /= max(total, 1)
	}
	return weights
}

// agrees reports whether what a donor rates higher did better, on the whole. One that does not can
// still have a weight in the model, for details far from its favourites, but deserves no credit.
func (p *Prior) agrees(donor int, results []lattice.Result) bool {
	scale := ScaleOf(worked(results))
	results = lattice.Sample(results, maxModelled)
	var ratings, scores, products float64
	for _, result := range results {
		rating, score := p.Input(result.Point).Features[donor], scale.Score(result.Cost)
		ratings, scores, products = ratings+rating, scores+score, products+rating*score
	}
	return products*float64(len(results)) > ratings*scores
}

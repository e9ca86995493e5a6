package tuner

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
	"github.com/gpudyno/gpudyno/tuner/internal/prior"
)

// Donor is the history of one GPU model at one problem size, with one fingerprint.
type Donor struct {
	DeviceName  string  `json:"device_name"`
	ProblemSize []int64 `json:"problem_size"`
	SourceHash  string  `json:"source_hash"`
	Fingerprint string  `json:"fingerprint"`
	Replayed    bool    `json:"replayed"`
	// Trials counts those whose configuration is in the space.
	Trials int `json:"trials"`
	// Weight is how much of its pattern of fast and slow showed in this search, and 0 if what it
	// favoured did no better than the rest. The weights add up to 1 at most.
	Weight float64 `json:"weight"`
}

// maxDonors bounds the time to start, as each donor needs a model. The most alike are kept.
const maxDonors = 8

// How unlike this search a donor is. A factor of e in one size counts 1.
const (
	// otherDevice is as far as a problem twice the size.
	otherDevice = math.Ln2
	// otherSource is as far again: most edits leave the best settings nearly where they were.
	otherSource = math.Ln2
	// otherObjective is for times that stand in for energies, which mostly follow them.
	otherObjective = math.Ln2
	// unknownSize is for sizes that cannot be compared, and is as far as a tenfold one.
	unknownSize = math.Ln10
)

type donor struct {
	Donor
	distance float64
	// costs are by point. Where the space lacks one of the donor's parameters, the best counts.
	costs map[int]float64
}

// readHistory records the trials that can be reused, and makes hints of the rest.
func (s *search) readHistory() {
	reused, costs, donors := map[int]schemas.PastTrial{}, map[int]float64{}, map[string]*donor{}
	for _, past := range s.options.History {
		point, ok := s.space.find(past.Config)
		if !ok {
			continue
		}
		objective := s.options.Objective
		if past.Status == schemas.StatusOK && !past.EnergyJ.Valid {
			objective = ObjectiveTime
		}
		cost := objective.cost(past.Status, past.TimeMS, past.EnergyJ)
		if past.Status == schemas.StatusOK && math.IsInf(cost, 1) {
			continue
		}
		if past.Fingerprint != "" && past.Fingerprint == s.options.Fingerprint && !past.Replayed &&
			objective == s.options.Objective && s.space.spells(past.Config) {
			reused[point], costs[point] = past, cost
			continue
		}
		key := fmt.Sprintf("%t %q %v %q %q %s", past.Replayed, past.DeviceName, past.ProblemSize, past.SourceHash, past.Fingerprint, objective)
		if donors[key] == nil {
			donors[key] = s.newDonor(past, objective)
		}
		d := donors[key]
		if d.Trials += past.Trials; cost <= cmp.Or(d.costs[point], cost) {
			d.costs[point] = cost
		}
	}
	// Sorted, so that the order of the history steers nothing.
	for _, result := range lattice.Ranked(resultsOf(costs)) {
		s.reuse(result.Point, reused[result.Point])
	}
	s.adopt(donors)
}

func resultsOf(costs map[int]float64) []lattice.Result {
	var results []lattice.Result
	for _, point := range slices.Sorted(maps.Keys(costs)) {
		results = append(results, lattice.Result{Point: point, Cost: costs[point]})
	}
	return results
}

func (s *search) reuse(point int, past schemas.PastTrial) {
	s.Reused++
	s.ledger.Take(point)
	s.record(point, schemas.Trial{ProposedBy: byHistory, Measurement: schemas.Measurement{
		DeviceName: past.DeviceName, ProblemSize: past.ProblemSize, Config: s.space.config(point), Status: past.Status,
		TimeMS: past.TimeMS, EnergyJ: past.EnergyJ, SourceHash: past.SourceHash, Fingerprint: past.Fingerprint,
	}})
}

func (s *search) newDonor(past schemas.PastTrial, objective Objective) *donor {
	o := s.options
	d := &donor{costs: map[int]float64{}, distance: sizeDistance(past.ProblemSize, o.ProblemSize), Donor: Donor{
		DeviceName: past.DeviceName, ProblemSize: past.ProblemSize, SourceHash: past.SourceHash, Fingerprint: past.Fingerprint, Replayed: past.Replayed,
	}}
	// Two devices without a name may be any two.
	if past.DeviceName != o.DeviceName || past.DeviceName == "" {
		d.distance += otherDevice
	}
	if past.SourceHash != o.SourceHash {
		d.distance += otherSource
	}
	if objective != o.Objective {
		d.distance += otherObjective
	}
	return d
}

func sizeDistance(a, b []int64) (distance float64) {
	if len(a) != len(b) {
		return unknownSize
	}
	for i := range a {
		distance += math.Abs(math.Log(float64(max(a[i], 1)) / float64(max(b[i], 1))))
	}
	return distance
}

// adopt makes hints of the most alike donors in which anything worked.
func (s *search) adopt(donors map[string]*donor) {
	keys := slices.Sorted(maps.Keys(donors))
	slices.SortStableFunc(keys, func(a, b string) int {
		return cmp.Or(cmp.Compare(donors[a].distance, donors[b].distance), len(donors[b].costs)-len(donors[a].costs))
	})
	var used []prior.Donor
	for _, key := range keys {
		d := donors[key]
		results := resultsOf(d.costs)
		if len(used) < maxDonors && slices.ContainsFunc(results, lattice.Result.Worked) {
			s.Donors = append(s.Donors, d.Donor)
			used = append(used, prior.Donor{Distance: d.distance, Results: results})
		}
	}
	s.prior = prior.New(&s.space.points, used)
}

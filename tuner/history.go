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

// Donor is a group of past trials that served as a hint: those of one GPU model, problem size and fingerprint.
type Donor struct {
	DeviceName  string  `json:"device_name"`
	ProblemSize []int64 `json:"problem_size"`
	SourceHash  string  `json:"source_hash"`
	Fingerprint string  `json:"fingerprint"`
	Replayed    bool    `json:"replayed"`
	// Trials counts the donor's trials whose configuration is in this search's space.
	Trials int `json:"trials"`
	// Weight says how well the donor predicted this search's results. It is 0 if the configurations that the
	// donor favoured did no better than the rest. The weights of all donors add up to at most 1.
	Weight float64 `json:"weight"`
}

// maxDonors limits the start-up time, because each donor needs its own model. The most similar donors are
// kept.
const maxDonors = 8

// These add to a donor's distance from this search. For comparison, a factor of e in one dimension of the
// problem size adds 1.
const (
	// Another GPU model counts like a problem of twice the size.
	otherDeviceDistance = math.Ln2
	// Another version of the source counts the same, because most edits barely move the best configuration.
	otherSourceDistance = math.Ln2
	// So do times that are used as a hint for energies, because energy mostly follows time.
	otherObjectiveDistance = math.Ln2
	// Sizes with different numbers of dimensions count like a problem of ten times the size.
	unknownSizeDistance = math.Ln10
)

type donor struct {
	Donor
	distance float64
	// costs maps points to costs. If the donor has a parameter that this space lacks, several of its trials
	// fall on one point, and the lowest cost is kept.
	costs map[int]float64
}

// readHistory records the past trials that can be reused as they are, and groups the others into donors.
func (s *search) readHistory() {
	reused, costs, donors := map[int]schemas.PastTrial{}, map[int]float64{}, map[string]*donor{}
	for _, past := range withoutPassingFailures(s.options.History) {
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
			objective == s.options.Objective && s.space.matchesExactly(past.Config) {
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
	// The results are sorted, so that the order of the history does not affect the search.
	for _, result := range lattice.Ranked(resultsOf(costs)) {
		s.reuse(result.Point, reused[result.Point])
	}
	s.selectDonors(donors)
}

// withoutPassingFailures drops the failures that need not be the configuration's fault. A timeout may come from a busy
// GPU. If nothing with a fingerprint has compiled, the cause may be a header that has since been installed.
func withoutPassingFailures(history []schemas.PastTrial) []schemas.PastTrial {
	compiled := map[string]bool{}
	for _, past := range history {
		if past.Status != schemas.StatusCompileFailed && past.Status != schemas.StatusInvalid {
			compiled[past.Fingerprint] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(history), func(past schemas.PastTrial) bool {
		return past.Status == schemas.StatusTimeout || past.Status == schemas.StatusCompileFailed && !compiled[past.Fingerprint]
	})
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
	s.state.MarkPending(point)
	s.record(point, schemas.Trial{ProposedBy: proposedByHistory, Measurement: schemas.Measurement{
		DeviceName: past.DeviceName, ProblemSize: past.ProblemSize, Config: s.space.config(point), Status: past.Status,
		TimeMS: past.TimeMS, EnergyJ: past.EnergyJ, SourceHash: past.SourceHash, Fingerprint: past.Fingerprint,
	}})
}

func (s *search) newDonor(past schemas.PastTrial, objective Objective) *donor {
	o := s.options
	distance, _ := sizeDistances(past.ProblemSize, o.ProblemSize)
	d := &donor{costs: map[int]float64{}, distance: distance, Donor: Donor{
		DeviceName: past.DeviceName, ProblemSize: past.ProblemSize, SourceHash: past.SourceHash, Fingerprint: past.Fingerprint, Replayed: past.Replayed,
	}}
	// Two unnamed devices are not assumed to be the same model.
	if past.DeviceName != o.DeviceName || past.DeviceName == "" {
		d.distance += otherDeviceDistance
	}
	if past.SourceHash != o.SourceHash {
		d.distance += otherSourceDistance
	}
	if objective != o.Objective {
		d.distance += otherObjectiveDistance
	}
	return d
}

// sizeDistances compares two sizes dimension by dimension, and by the products of their dimensions.
func sizeDistances(a, b []int64) (size, volume float64) {
	if len(a) != len(b) {
		return unknownSizeDistance, unknownSizeDistance
	}
	for i := range a {
		logRatio := math.Log(float64(max(a[i], 1)) / float64(max(b[i], 1)))
		size, volume = size+math.Abs(logRatio), volume+logRatio
	}
	return size, math.Abs(volume)
}

// selectDonors builds the prior from the most similar donors that have at least one successful trial.
func (s *search) selectDonors(donors map[string]*donor) {
	keys := slices.Sorted(maps.Keys(donors))
	slices.SortStableFunc(keys, func(a, b string) int {
		return cmp.Or(cmp.Compare(donors[a].distance, donors[b].distance), len(donors[b].costs)-len(donors[a].costs))
	})
	var used []prior.Donor
	for _, key := range keys {
		d := donors[key]
		results := resultsOf(d.costs)
		if len(used) < maxDonors && slices.ContainsFunc(results, lattice.Result.Succeeded) {
			s.Donors = append(s.Donors, d.Donor)
			size, volume := sizeDistances(d.ProblemSize, s.options.ProblemSize)
			used = append(used, prior.Donor{Distance: d.distance, SizeDistance: size, VolumeDistance: volume, Results: results})
		}
	}
	s.prior = prior.New(&s.space.points, used)
}

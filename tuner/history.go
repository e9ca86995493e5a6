package tuner

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// warmStarts is how many configurations history proposes. More than one, as the fastest on
// another GPU is often only nearly the fastest here; few, as history can mislead.
const warmStarts = 5

// Donor is the history of one GPU model at one problem size.
type Donor struct {
	DeviceName  string  `json:"device_name"`
	ProblemSize []int64 `json:"problem_size"`
	Replayed    bool    `json:"replayed"`
	// Trials counts those whose configuration is in the space.
	Trials int `json:"trials"`
}

type donor struct {
	Donor
	// distance is 0 for this GPU model at this size.
	distance float64
	tried    []int
	fastest  []timed
}

type timed struct {
	index int
	ms    float64
}

// otherDevice is the distance of another GPU model: as far as a problem twice the size.
const otherDevice = math.Ln2

func distance(past schemas.PastTrial, options Options) (d float64) {
	if past.DeviceName != options.DeviceName {
		d = otherDevice
	}
	if len(past.ProblemSize) != len(options.ProblemSize) {
		return math.Inf(1)
	}
	for i, size := range past.ProblemSize {
		d += math.Abs(math.Log(float64(max(size, 1)) / float64(max(options.ProblemSize[i], 1))))
	}
	return d
}

// donorsOf groups the history that applies to the space, the most alike first, and measurements
// before replays.
func donorsOf(space *Space, options Options) []*donor {
	var donors []*donor
	byKey := map[string]*donor{}
	for _, past := range options.History {
		index, ok := space.index(past.Config)
		if !ok {
			continue
		}
		key := fmt.Sprint(past.Replayed, past.DeviceName, past.ProblemSize)
		d := byKey[key]
		if d == nil {
			d = &donor{Donor: Donor{DeviceName: past.DeviceName, ProblemSize: past.ProblemSize, Replayed: past.Replayed}, distance: distance(past, options)}
			byKey[key], donors = d, append(donors, d)
		}
		d.Trials += past.Trials
		if d.tried = append(d.tried, index); past.TimeMS.Valid {
			d.fastest = append(d.fastest, timed{index, past.TimeMS.V})
		}
	}
	for _, d := range donors {
		slices.SortFunc(d.fastest, func(a, b timed) int { return cmp.Or(cmp.Compare(a.ms, b.ms), a.index-b.index) })
	}
	slices.SortFunc(donors, func(a, b *donor) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(fmt.Sprint(a.Replayed), fmt.Sprint(b.Replayed)),
			b.Trials-a.Trials, cmp.Compare(a.DeviceName, b.DeviceName), slices.Compare(a.ProblemSize, b.ProblemSize))
	})
	return donors
}

// suggestions takes each donor's best in turn, then each one's second best, and so on.
func suggestions(donors []*donor) []int {
	var indices []int
	for rank := range warmStarts {
		for _, d := range donors {
			if rank < len(d.fastest) && len(indices) < warmStarts && !slices.Contains(indices, d.fastest[rank].index) {
				indices = append(indices, d.fastest[rank].index)
			}
		}
	}
	return indices
}

// triedHere holds the configurations that history has for this GPU model and size.
func triedHere(donors []*donor) map[int]bool {
	tried := map[int]bool{}
	for _, d := range donors {
		if d.distance == 0 {
			for _, index := range d.tried {
				tried[index] = true
			}
		}
	}
	return tried
}

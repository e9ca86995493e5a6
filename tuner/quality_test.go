package tuner

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/gpudyno/gpudyno/schemas"
)

// family is a group of recordings to search, each with the recordings that serve as its history.
type family struct {
	name    string
	targets []*recording
	donors  map[*recording][]*recording
}

// families splits the recordings into two groups. If a kernel was recorded at one size, each GPU's donors are
// the other GPUs. If it was recorded at several sizes, the donors are the first GPU's other sizes.
func families(all []*recording) []*family {
	gpus := &family{name: "gpus", donors: map[*recording][]*recording{}}
	sizes := &family{name: "sizes", donors: map[*recording][]*recording{}}
	for _, r := range all {
		siblings := slices.DeleteFunc(slices.Clone(all), func(other *recording) bool { return other.kernel != r.kernel })
		sameSize := func(other *recording) bool { return slices.Equal(other.size, r.size) }
		switch first := siblings[0].device; {
		case !slices.ContainsFunc(siblings, func(other *recording) bool { return !sameSize(other) }):
			gpus.targets = append(gpus.targets, r)
			gpus.donors[r] = slices.DeleteFunc(siblings, func(other *recording) bool { return other == r })
		case r.device != first:
			sizes.targets = append(sizes.targets, r)
			sizes.donors[r] = slices.DeleteFunc(siblings, func(other *recording) bool { return other.device != first || sameSize(other) })
		}
	}
	return []*family{gpus, sizes}
}

func (r *recording) search(b *testing.B, options Options) []schemas.Trial {
	options.DeviceName, options.ProblemSize = r.device, r.size
	result, err := Tune(b.Context(), r.space, r, options)
	if err != nil {
		b.Fatal(err)
	}
	return result.Trials
}

// report reports the mean fraction of the optimum that was reached after each number of trials.
func (f *family) report(b *testing.B, seeds uint64, after []int, search func(r *recording, seed uint64) []schemas.Trial) {
	sums := make([]float64, len(after))
	for _, r := range f.targets {
		for seed := range seeds {
			trials := search(r, seed+1)
			for i, n := range after {
				sums[i] += slices.Min(r.timesMS) / fastest(trials[:min(n, len(trials))])
			}
		}
	}
	for i, n := range after {
		b.ReportMetric(sums[i]/float64(seeds)/float64(len(f.targets)), fmt.Sprintf("of-optimum@%03d", n))
	}
}

func fastest(trials []schemas.Trial) float64 {
	best := math.Inf(1)
	for _, trial := range trials {
		if trial.TimeMS.Valid {
			best = min(best, trial.TimeMS.V)
		}
	}
	return best
}

// readRecordings reads the Kernel Tuner caches in $GPUDYNO_SPACES/KERNEL/*.json.gz, and $GPUDYNO_SEEDS.
func readRecordings(b *testing.B) (all []*recording, seeds uint64) {
	folder := os.Getenv("GPUDYNO_SPACES")
	if folder == "" {
		b.Skip("GPUDYNO_SPACES names no folder of recordings")
	}
	paths, _ := filepath.Glob(filepath.Join(folder, "*", "*.json.gz"))
	seeds, err := strconv.ParseUint(cmp.Or(os.Getenv("GPUDYNO_SEEDS"), "20"), 10, 64)
	if err != nil || len(paths) == 0 {
		b.Fatalf("%d recordings in %s; seeds: %v", len(paths), folder, err)
	}
	for _, path := range paths {
		all = append(all, readRecording(b, path))
	}
	return all, seeds
}

// BenchmarkQuality measures how near the optimum the searches get, on the Kernel Tuner caches in
// $GPUDYNO_SPACES/KERNEL/*.json.gz, with seeds from 1 to $GPUDYNO_SEEDS. Run it with -benchtime 1x.
func BenchmarkQuality(b *testing.B) {
	all, seeds := readRecordings(b)
	cold := map[string][]schemas.Trial{}
	searchCold := func(b *testing.B, r *recording, strategy string, seed uint64) []schemas.Trial {
		key := fmt.Sprintln(r.kernel, r.name, strategy, seed)
		if cold[key] == nil {
			cold[key] = r.search(b, Options{Strategy: strategy, Seed: seed, MaxEvals: 200})
		}
		return cold[key]
	}
	for _, f := range families(all) {
		if len(f.targets) == 0 {
			continue
		}
		for _, strategy := range Strategies() {
			b.Run(f.name+"/"+strategy, func(b *testing.B) {
				f.report(b, seeds, []int{5, 10, 20, 50, 100, 200}, func(r *recording, seed uint64) []schemas.Trial {
					return searchCold(b, r, strategy, seed)
				})
			})
		}
		b.Run(f.name+"/history", func(b *testing.B) {
			f.report(b, seeds, []int{5, 10, 20, 50}, func(r *recording, seed uint64) []schemas.Trial {
				var history []schemas.PastTrial
				for _, d := range f.donors[r] {
					history = append(history, historyOf(searchCold(b, d, "bayesian", seed), schemas.PastTrial{DeviceName: cmp.Or(d.device, d.name), ProblemSize: d.size})...)
				}
				return r.search(b, Options{Seed: seed, MaxEvals: 50, History: history})
			})
		})
		b.Run(f.name+"/ahead", func(b *testing.B) {
			f.report(b, seeds, []int{5, 10, 20, 50, 100}, func(r *recording, seed uint64) []schemas.Trial {
				return r.search(b, Options{Seed: seed, MaxEvals: 100, Workers: 16, Prepare: readyAtOnce})
			})
		})
	}
}

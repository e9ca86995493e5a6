package tuner

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpudyno/gpudyno/schemas"
)

// seriesOf groups the recordings of one kernel on one GPU, in rising order of size. It leaves out a kernel that has
// only one size.
func seriesOf(all []*recording) map[string][]*recording {
	series := map[string][]*recording{}
	for _, r := range all {
		name := r.kernel + "@" + r.device
		series[name] = append(series[name], r)
	}
	maps.DeleteFunc(series, func(_ string, list []*recording) bool {
		slices.SortFunc(list, func(a, b *recording) int { return slices.Compare(a.size, b.size) })
		return slices.Equal(list[0].size, list[len(list)-1].size)
	})
	return series
}

// BenchmarkSizes tunes the sizes of a kernel one after another, each with the earlier searches as its history, and
// measures how near the optimum the searches get. The first size has no history and is not counted. "cold" gives the
// same sizes without history. The recordings and seeds are those of BenchmarkQuality.
func BenchmarkSizes(b *testing.B) {
	all, seeds := readRecordings(b)
	orders := map[string]func([]*recording, uint64){
		"rising":  func([]*recording, uint64) {},
		"falling": func(list []*recording, _ uint64) { slices.Reverse(list) },
		"shuffled": func(list []*recording, seed uint64) {
			rand.New(rand.NewPCG(seed, 1)).Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		},
	}
	series := seriesOf(all)
	for _, name := range slices.Sorted(maps.Keys(series)) {
		for _, order := range slices.Sorted(maps.Keys(orders)) {
			for _, start := range []string{"cold", "history"} {
				b.Run(name+"/"+order+"/"+start, func(b *testing.B) {
					after := []int{5, 10, 20, 40}
					shares := make([]float64, len(after))
					for seed := range seeds {
						list := slices.Clone(series[name])
						orders[order](list, seed)
						for i, trials := range searchInTurn(b, list, seed+1, start == "history")[1:] {
							for j, n := range after {
								shares[j] += slices.Min(list[i+1].timesMS) / fastest(trials[:min(n, len(trials))]) / float64(len(list)-1)
							}
						}
					}
					for j, n := range after {
						b.ReportMetric(shares[j]/float64(seeds), fmt.Sprintf("of-optimum@%02d", n))
					}
				})
			}
		}
	}
}

// searchInTurn returns the 40 trials of a search of each recording.
func searchInTurn(b *testing.B, list []*recording, seed uint64, withHistory bool) (searches [][]schemas.Trial) {
	var history []schemas.PastTrial
	for _, r := range list {
		trials := r.search(b, Options{Seed: seed, MaxEvals: 40, History: history})
		if searches = append(searches, trials); withHistory {
			history = append(history, historyOf(trials, schemas.PastTrial{DeviceName: r.device, ProblemSize: r.size})...)
		}
	}
	return searches
}

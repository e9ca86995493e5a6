package order_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpudyno/gpudyno/analytics/internal/order"
)

func TestResultsAreThoseOfAPlainSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, timeAt := range map[string]func(n int64) int64{
		"sorted":        func(n int64) int64 { return n },
		"reversed":      func(n int64) int64 { return -n },
		"nearly sorted": func(n int64) int64 { return n + random.Int64N(5) },
		"several runs":  func(n int64) int64 { return n % 70 },
		"mostly ties":   func(int64) int64 { return random.Int64N(3) },
		"random":        func(int64) int64 { return random.Int64() },
	} {
		for count := range int32(300) {
			var times []int64
			var got []int32
			for n := range count {
				times, got = append(times, timeAt(int64(n))), append(got, n)
			}
			want := slices.Clone(got)
			slices.SortStableFunc(want, func(i, j int32) int { return cmp.Compare(times[i], times[j]) })
			if count%2 == 0 {
				slices.Reverse(got)
			}
			if order.ByTime(got, func(i int32) int64 { return times[i] }); !slices.Equal(got, want) {
				t.Fatalf("%s: the order is %v, want %v", name, got, want)
			}
			for n, i := range want {
				if value := order.Nth(slices.Clone(times), n); value != times[i] {
					t.Fatalf("%s: value %d of %d is %d, want %d", name, n, count, value, times[i])
				}
			}
		}
	}
}

func TestGroupsKeepTheOrderAndLeaveOutNegativeGroups(t *testing.T) {
	of := []int32{3, -1, 0, 3, 1, 0}
	got, want := order.Groups(len(of), func(i int32) int32 { return of[i] }), [][]int32{{2, 5}, {4}, {}, {0, 3}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

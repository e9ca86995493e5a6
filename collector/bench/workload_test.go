package bench

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// workloadTaking returns a workload whose runs take these times in milliseconds, in a cycle.
func workloadTaking(ms ...float64) Workload {
	runs := 0
	return Workload{Start: func() error { return nil }, Wait: func() (time.Duration, error) {
		runs++
		return time.Duration(ms[(runs-1)%len(ms)] * 1e6), nil
	}}
}

func TestSamplingStopsForTheRightReason(t *testing.T) {
	for name, c := range map[string]struct {
		Sampling
		workload  Workload
		stoppedBy string
		samples   []float64
		timeMS    float64
	}{
		"five warm-ups are dropped":   {Sampling{Noise: 0.01}, workloadTaking(9, 9, 9, 9, 9, 1, 1, 1, 1, 1, 1), "noise", []float64{1, 1, 1, 1, 1, 1}, 1},
		"still noisy when time is up": {Sampling{Noise: 0.01}, workloadTaking(1, 2), "time", []float64{2, 1, 2, 1, 2, 1}, 1.5},
		"fixed counts":                {Sampling{WarmUps: 1, Samples: 3, Statistic: "mean"}, workloadTaking(9, 1, 2, 6), "count", []float64{1, 2, 6}, 3},
		"no warm-up":                  {Sampling{WarmUps: -1, Samples: 2, Statistic: "min"}, workloadTaking(9, 4), "count", []float64{9, 4}, 4},
		"over the threshold":          {Sampling{Threshold: time.Millisecond}, workloadTaking(3, 2), "threshold", []float64{3, 2}, 2.5},
		"one slow run is tolerated":   {Sampling{Threshold: time.Millisecond, Samples: 1}, workloadTaking(3, 1), "count", []float64{1}, 1},
	} {
		b, err := Measure(t.Context(), "w", c.Sampling, c.workload)
		if err != nil || b.StoppedBy != c.stoppedBy || !slices.Equal(b.SamplesMS, c.samples) || b.TimeMS.V != c.timeMS {
			t.Errorf("%s: %v of %v, stopped by %s, error %v", name, b.TimeMS.V, b.SamplesMS, b.StoppedBy, err)
		}
	}
}

func TestMembersAllStartBeforeAnyIsWaitedFor(t *testing.T) {
	var mu sync.Mutex
	var calls string
	logCall := func(call string) error {
		mu.Lock()
		defer mu.Unlock()
		calls += call
		return nil
	}
	withCallLog := func(w Workload) Workload {
		return Workload{
			Reset: func() error { return logCall("r") }, Start: func() error { return logCall("s") },
			Wait: func() (time.Duration, error) { _ = logCall("w"); return w.Wait() },
		}
	}
	b, err := Measure(t.Context(), "w", Sampling{WarmUps: -1, Samples: 3}, withCallLog(workloadTaking(1, 5, 1)), withCallLog(workloadTaking(2, 2, 4)))
	if err != nil || calls != strings.Repeat("rrssww", 3) || !slices.Equal(b.SamplesMS, []float64{2, 5, 4}) || !slices.Equal(b.MembersMS, []float64{1, 2}) || !b.WallMS.Valid {
		t.Errorf("calls %s give %+v, error %v", calls, b, err)
	}
	broken := errors.New("broken")
	if _, err := Measure(t.Context(), "w", Sampling{}, workloadTaking(1), Workload{Start: func() error { return broken }}); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

package inject

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type watchWindow struct{ startNS, endNS, ops int64 }

// watchedDay returns the windows that the library chooses in a day of a job.
func watchedDay(t *testing.T, start time.Time, step time.Duration, stepOps int64) (windows []watchWindow) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "job")
	if output, err := exec.Command("cc", "-O2", "-pthread", "-o", program, "testdata/watch_job.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	output, err := exec.Command(program, fmt.Sprint(start.UnixNano()), fmt.Sprint(int64(step)), fmt.Sprint(stepOps)).Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(output)) {
		var w watchWindow
		if _, err := fmt.Sscan(line, &w.startNS, &w.endNS, &w.ops); err != nil {
			t.Fatal(err)
		}
		windows = append(windows, w)
	}
	return windows
}

func TestWatchHoldsSeveralStepsOfAnyLengthAndRecordsLittle(t *testing.T) {
	start := time.Unix(1_800_000_123, 456)
	for _, job := range []struct {
		step time.Duration
		ops  int64
	}{{5 * time.Millisecond, 300}, {300 * time.Millisecond, 9000}, {10 * time.Second, 400}, {10 * time.Second, 100_000}} {
		windows := watchedDay(t, start, job.step, job.ops)
		var ops int64
		for _, w := range windows {
			ops += w.ops
		}
		// An op costs the host at most 6 µs.
		if share := float64(ops) * 6e-6 / (24 * time.Hour).Seconds(); share > 0.005 || len(windows) < 48 || len(windows) > 250 {
			t.Errorf("%+v: %d windows cost %.2f%% of the day", job, len(windows), 100*share)
		}
		if first := time.Duration(windows[1].startNS - start.UnixNano()); first > job.step+8*time.Second {
			t.Errorf("%+v: the first window after start-up starts after %s", job, first)
		}
		for _, w := range windows[len(windows)/2:] {
			if w.ops < 4*job.ops {
				t.Errorf("%+v: window %+v has too few steps", job, w)
			}
		}
	}
}

func TestRanksThatStartApartShareTheirWindows(t *testing.T) {
	start := time.Unix(1_800_000_123, 0)
	first, second := watchedDay(t, start, 30*time.Millisecond, 1100), watchedDay(t, start.Add(7*time.Second), 30*time.Millisecond, 1300)
	apart := slices.DeleteFunc(slices.Clone(second), func(w watchWindow) bool {
		return slices.ContainsFunc(first, func(other watchWindow) bool { return other.startNS == w.startNS })
	})
	// They may miss each other in the first window, and once at each of the seven doublings of the period.
	if len(apart) > 8 {
		t.Errorf("%d of %d windows are not shared: %+v", len(apart), len(second), apart)
	}
}

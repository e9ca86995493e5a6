package slowdown

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// windows reads a job such as "100 e30 - 120": the time of a step in each window. An e marks evaluation, and a dash a window without steps.
func windows(text string) (all []*Window) {
	for i, word := range strings.Fields(text) {
		number, evaluates := strings.CutPrefix(word, "e")
		w := &Window{StartNS: int64(i), Products: 30, Updates: !evaluates}
		if ns, err := strconv.ParseFloat(number, 64); err == nil {
			w.Steps, w.StepNS = 5, ns
		}
		all = append(all, w)
	}
	return all
}

var defaults = Limits{SlowerPct: 10, SlowWindows: 3, EarlyWindows: 8}

func find(t *testing.T, all []*Window, known *Slowdown) (found *Slowdown, measured int) {
	t.Helper()
	seen := map[int]bool{}
	found, err := Find(Job{len(all), func(i int) (*Window, error) { seen[i] = true; return all[i], nil }}, defaults, known)
	if err != nil {
		t.Fatal(err)
	}
	return found, len(seen)
}

func TestSlowdownsAndTheirNearMisses(t *testing.T) {
	const quiet = -1
	steady := strings.Repeat("100 ", 10)
	for name, test := range map[string]struct {
		job   string
		since int64
	}{
		"slower":                        {"100 100 111 111 111", 2},
		"not slower enough":             {"100 100 109 109 109", quiet},
		"slow for most of its life":     {"100 100" + strings.Repeat(" 130", 40), 2},
		"one early window":              {"100 130 130 130 130 130", quiet},
		"one slow window":               {steady + "100 100 300", quiet},
		"two slow windows":              {steady + "100 300 300", quiet},
		"recovered":                     {steady + "130 130 130 130 100", quiet},
		"faster":                        {steady + "70 70 70", quiet},
		"warm-up":                       {"900 300 120 100 100 100 100", quiet},
		"slower after warm-up":          {"900 300 120 100 100 115 115 115", 5},
		"an early checkpoint":           {"100 100 400 100 100 120 120 120", 5},
		"slow evaluation":               {steady + "e300 e300 e300 e300 e300 e300", quiet},
		"fast evaluation first":         {"e30 e30 e30 100 100 100 100", quiet},
		"slower around evaluation":      {steady + "120 e30 120 - 120 e30 120 120 e30", 10},
		"training begins late":          {strings.Repeat("- ", 30) + steady + "120 120 120", 40},
		"windows that vary":             {"100 108 92 107 93 100 106 94 114 115 114", quiet},
		"far slower than windows vary":  {"100 108 92 107 93 100 106 94 150 150 150", 8},
		"an earlier slow spell is over": {steady + "130 130 130 100 100 100 100 100 130 130 130 130", 18},
	} {
		since := int64(quiet)
		if found, _ := find(t, windows(test.job), nil); found != nil {
			since = found.SinceNS
		}
		if since != test.since {
			t.Errorf("%s: slow since window %d, want %d", name, since, test.since)
		}
	}
}

func TestStepsThatVaryNeedALargerDifference(t *testing.T) {
	all := windows("100 100 100 120 120 120")
	for _, w := range all {
		w.Variance = 30 * 30
	}
	if found, _ := find(t, all, nil); found != nil {
		t.Error("a difference of 20 counts, where 15 steps vary by 30")
	}
}

// follow returns, for each window in turn, whether the job is slow then.
func follow(t *testing.T, all []*Window) (states string) {
	var known *Slowdown
	for n := range all {
		known, _ = find(t, all[:n+1], known)
		states += map[bool]string{false: ".", true: "S"}[known != nil]
	}
	return states
}

func TestASlowdownLastsUntilTheJobRecovers(t *testing.T) {
	job := "100 100 100 112 112 112 100 112 108 108 " + strings.Repeat("e30 ", 14) + "112 100 100 100 130 130 130"
	if got, want := follow(t, windows(job)), "....."+strings.Repeat("S", 21)+"....S"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestNoiseRarelyRaisesAnAlarmAndDoesNotHideASlowdown(t *testing.T) {
	const jobs, length = 200, 100
	random := rand.New(rand.NewPCG(1, 2))
	for _, test := range []struct {
		sigma, slower float64
		least, most   int
	}{{2, 0, 0, 0}, {5, 0, 0, 4}, {15, 0, 0, 16}, {2, 20, jobs, jobs}, {5, 40, jobs - 4, jobs}} {
		alarms := 0
		for range jobs {
			all := windows(strings.Repeat("100 ", length))
			for i, w := range all {
				if w.StepNS += test.sigma * random.NormFloat64(); i >= length/2 {
					w.StepNS += test.slower
				}
			}
			if strings.Contains(follow(t, all), "S") {
				alarms++
			}
		}
		if t.Logf("%+v: %d", test, alarms); alarms < test.least || alarms > test.most {
			t.Errorf("%+v: %d of %d jobs had an alarm", test, alarms, jobs)
		}
	}
}

func TestFewWindowsOfALongJobAreMeasured(t *testing.T) {
	fast := strings.Repeat("100 ", 6000)
	if _, measured := find(t, windows(fast), nil); measured > 13 {
		t.Errorf("%d windows of a steady job", measured)
	}
	slowed := windows(fast + strings.Repeat("130 ", 4000))
	found, measured := find(t, slowed, nil)
	if found.SinceNS != 6000 || measured > 40 {
		t.Errorf("slow since %d, from %d windows", found.SinceNS, measured)
	}
	if _, measured := find(t, slowed, found); measured != 3 {
		t.Errorf("%d windows of a job that is known to be slow", measured)
	}
}

func TestAFailedMeasurementChangesNothing(t *testing.T) {
	all, failure := windows("100 100 130 130 130"), errors.New("failure")
	known, _ := find(t, all, nil)
	if found, err := Find(Job{6, func(int) (*Window, error) { return nil, failure }}, defaults, known); found != known || !errors.Is(err, failure) {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestStepsAreAlikeIfTheyDoTheSameWork(t *testing.T) {
	ops := func(a, b float64) *Window { return &Window{Steps: 1, Launches: map[string]float64{"a": a, "b": b}} }
	products := func(n float64) *Window { return &Window{Steps: 1, Products: n} }
	got := []bool{
		alike(products(30), products(40)), alike(products(30), products(10)), alike(products(30), products(120)),
		alike(ops(10, 10), ops(10, 15)), alike(ops(10, 10), ops(10, 0)), alike(ops(10, 10), ops(40, 40)),
	}
	if !slices.Equal(got, []bool{true, false, false, true, false, false}) {
		t.Error(got)
	}
}

package tuner

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gpudyno/gpudyno/schemas"
)

func TestASearchResumesWhereItStopped(t *testing.T) {
	space := lineSpace(t, 40)
	for _, name := range Strategies() {
		options := Options{Strategy: name, MaxEvals: 20, Default: configAt(8), Fingerprint: "same"}
		first := tune(t, space, linearCost, options)
		options.History = historyOf(first.Trials, schemas.PastTrial{Fingerprint: "same"})
		reported := 0
		options.OnTrial = func(schemas.Trial) error { reported++; return nil }
		second := tune(t, space, linearCost, options)
		if second.Reused != 20 || len(second.Trials) != 20 || reported != 20 || len(second.Donors) != 0 {
			t.Errorf("%s: %d reused, %d trials, %d reported, donors %v", name, second.Reused, len(second.Trials), reported, second.Donors)
		}
		// The space has 40 points, so the third search has nothing to do only if the first two did not
		// overlap.
		options.History = append(options.History, historyOf(second.Trials, schemas.PastTrial{Fingerprint: "same"})...)
		third := tune(t, space, linearCost, options)
		if got := fmt.Sprint(third.Reused, third.Trials, third.Best.Number, third.Best.Config, third.ImprovementFactor.V); got != "40 [] 0 x=1 8" || third.StopReason != StopExhausted {
			t.Errorf("%s: got %s, %s", name, got, third.StopReason)
		}
	}
}

func TestOnlyAnExactMatchIsReused(t *testing.T) {
	space := spaceOf(t, nil, rangeParameter("x", 3), rangeParameter("fixed", 1))
	for what, c := range map[string]struct {
		change func(*schemas.PastTrial, *Options)
		reused int
	}{
		"the same":                {func(*schemas.PastTrial, *Options) {}, 1},
		"a failure":               {func(p *schemas.PastTrial, _ *Options) { p.Status, p.TimeMS.Valid = schemas.StatusRuntimeFailed, false }, 1},
		"a timeout":               {func(p *schemas.PastTrial, _ *Options) { p.Status, p.TimeMS.Valid = schemas.StatusTimeout, false }, 0},
		"another fingerprint":     {func(p *schemas.PastTrial, _ *Options) { p.Fingerprint = "other" }, 0},
		"no fingerprint":          {func(p *schemas.PastTrial, o *Options) { p.Fingerprint, o.Fingerprint = "", "" }, 0},
		"replayed":                {func(p *schemas.PastTrial, _ *Options) { p.Replayed = true }, 0},
		"no time":                 {func(p *schemas.PastTrial, _ *Options) { p.TimeMS.Valid = false }, 0},
		"no energy":               {func(_ *schemas.PastTrial, o *Options) { o.Objective = ObjectiveEnergy }, 0},
		"an energy":               {func(p *schemas.PastTrial, o *Options) { p.EnergyJ, o.Objective = schemas.Some(1.0), ObjectiveEnergy }, 1},
		"outside the space":       {func(p *schemas.PastTrial, _ *Options) { p.Config["x"] = "7" }, 0},
		"another fixed value":     {func(p *schemas.PastTrial, _ *Options) { p.Config["fixed"] = "1" }, 0},
		"a parameter now removed": {func(p *schemas.PastTrial, _ *Options) { p.Config["gone"] = "1" }, 0},
	} {
		past := schemas.PastTrial{Config: schemas.Config{"x": "2", "fixed": "0"}, Fingerprint: "same", Status: schemas.StatusOK, TimeMS: schemas.Some(2.0)}
		options := Options{Fingerprint: "same"}
		c.change(&past, &options)
		options.History = []schemas.PastTrial{past}
		if result := tune(t, space, linearCost, options); result.Reused != c.reused || len(result.Trials) != 3-c.reused {
			t.Errorf("%s: %d reused and %d trials", what, result.Reused, len(result.Trials))
		}
	}
}

func TestACompileFailureIsReusedOnlyIfAnotherConfigurationHasCompiled(t *testing.T) {
	space := spaceOf(t, nil, rangeParameter("x", 3))
	for other, reused := range map[schemas.Status]int{schemas.StatusCompileFailed: 0, schemas.StatusWrongResult: 2} {
		history := []schemas.PastTrial{
			{Config: schemas.Config{"x": "1"}, Fingerprint: "same", Status: schemas.StatusCompileFailed},
			{Config: schemas.Config{"x": "2"}, Fingerprint: "same", Status: other},
		}
		if result := tune(t, space, linearCost, Options{Fingerprint: "same", History: history}); result.Reused != reused {
			t.Errorf("beside %s: %d reused, want %d", other, result.Reused, reused)
		}
	}
}

// donorHistory searches with the cost function f, and returns the trials as history of a device and size.
func donorHistory(t *testing.T, space *Space, f costFunc, device string, size int64) []schemas.PastTrial {
	return historyOf(tune(t, space, f, Options{MaxEvals: 80}).Trials, schemas.PastTrial{DeviceName: device, ProblemSize: []int64{size}})
}

func TestASearchStartsFromTheMostSimilarHistory(t *testing.T) {
	space := mixedSpace(t, 16)
	history := slices.Concat(donorHistory(t, space, bowlCost(12, 12), "here", 100_000), donorHistory(t, space, bowlCost(2, 3), "", 100))
	for _, name := range Strategies() {
		options := Options{Strategy: name, MaxEvals: 1, DeviceName: "here", ProblemSize: []int64{100}, History: history, Default: space.config(0)}
		if result := tune(t, space, bowlCost(2, 3), options); result.Trials[0].ProposedBy != "history" || result.Best.TimeMS.V != 1 {
			t.Errorf("%s began with %v", name, path(result.Trials))
		} else if d := result.Donors; len(d) != 2 || d[0].DeviceName != "" || d[0].Trials != 80 || d[0].Weight <= d[1].Weight {
			t.Errorf("%s: donors %+v", name, d)
		}
		options.MaxEvals = 2
		if result := tune(t, space, bowlCost(2, 3), options); result.Trials[1].ProposedBy != "default" {
			t.Errorf("%s went on with %v", name, path(result.Trials))
		}
	}
}

func TestHistoryOfASimilarProblemSavesTrials(t *testing.T) {
	space, f := mixedSpace(t, 40), bowlCost(11, 27)
	cold := meanBest(t, space, f, Options{MaxEvals: 10})
	if warm := meanBest(t, space, f, Options{MaxEvals: 10, History: donorHistory(t, space, bowlCost(9, 29), "there", 1)}); warm-1 > (cold-1)/2 {
		t.Errorf("%.3f with history, %.3f without", warm, cold)
	}
}

// tiledCost is the time of a made-up kernel, whose best tile is larger the larger the problem is.
func tiledCost(size float64) costFunc {
	return func(c schemas.Config) float64 {
		logTime := 0.0
		for i, name := range []string{"a", "b", "c", "d"} {
			logTime += math.Pow(number(c, name)-math.Log2(size)/2-float64(i%2), 2) / 16
		}
		return math.Exp(logTime)
	}
}

func TestHistoryOfOtherSizesFollowsAnOptimumThatMoves(t *testing.T) {
	space := spaceOf(t, nil, rangeParameter("a", 8), rangeParameter("b", 8), rangeParameter("c", 8), rangeParameter("d", 8))
	history := donorHistory(t, space, tiledCost(64), "here", 64)
	for _, size := range []int64{4, 1024} {
		f, options := tiledCost(float64(size)), Options{MaxEvals: 10, DeviceName: "here", ProblemSize: []int64{size}}
		cold := meanBest(t, space, f, options)
		options.History = history
		warm := meanBest(t, space, f, options)
		options.ProblemSize = []int64{64}
		if unaware := meanBest(t, space, f, options); warm >= cold || warm >= unaware {
			t.Errorf("size %d: %.3f with history, %.3f without, and %.3f if the history seems to be of this size", size, warm, cold, unaware)
		}
	}
}

func TestASearchLooksFarAwayIfTheShapeChangesAndNotTheVolume(t *testing.T) {
	space := spaceOf(t, nil, rangeParameter("a", 8), rangeParameter("b", 8), rangeParameter("c", 8), rangeParameter("d", 8))
	f := tiledCost(64)
	history := historyOf(tune(t, space, f, Options{MaxEvals: 80}).Trials, schemas.PastTrial{ProblemSize: []int64{64, 64}})
	trials := func(f costFunc) []string {
		return path(tune(t, space, f, Options{MaxEvals: 4, ProblemSize: []int64{512, 8}, History: history}).Trials)
	}
	// The first three trials do not depend on any result, and the fourth does.
	same, opposite := trials(f), trials(func(c schemas.Config) float64 { return 1 / f(c) })
	if !slices.Equal(same[:3], opposite[:3]) || same[3] == opposite[3] {
		t.Errorf("%v, and with the opposite times %v", same, opposite)
	}
}

func TestMisleadingHistoryLosesItsWeight(t *testing.T) {
	space, f := mixedSpace(t, 16), bowlCost(2, 3)
	opposite := func(c schemas.Config) float64 { return 1 / f(c) }
	misleading, helpful := donorHistory(t, space, opposite, "here", 100), donorHistory(t, space, bowlCost(3, 3), "there", 200)
	options := Options{MaxEvals: 50, DeviceName: "here", ProblemSize: []int64{100}, History: misleading}
	if result := tune(t, space, f, options); result.Best.TimeMS.V != 1 || result.Donors[0].Weight > 0.05 {
		t.Errorf("alone: best %v, donors %+v", result.Best.TimeMS.V, result.Donors)
	}
	options.History = slices.Concat(misleading, helpful)
	result := tune(t, space, f, options)
	if d := result.Donors; result.Best.TimeMS.V != 1 || d[0].Weight > 0.05 || d[1].Weight < 0.2 {
		t.Errorf("beside a helpful donor: best %v, donors %+v", result.Best.TimeMS.V, d)
	}
	slices.Reverse(options.History)
	if !slices.Equal(path(result.Trials), path(tune(t, space, f, options).Trials)) {
		t.Error("the order of the history changed the path")
	}
}

func TestReusedTrialsSteerTheSearchHoweverManyTheyAre(t *testing.T) {
	space, f := mixedSpace(t, 100), bowlCost(11, 27)
	earlier := tune(t, space, f, Options{Strategy: "random", MaxEvals: 2000})
	result := tune(t, space, f, Options{MaxEvals: 20, Fingerprint: "same", History: historyOf(earlier.Trials, schemas.PastTrial{Fingerprint: "same"})})
	if result.Reused != 2000 || earlier.Best.TimeMS.V == 1 || result.Best.TimeMS.V != 1 {
		t.Errorf("%d reused; from %v to %v", result.Reused, earlier.Best.TimeMS.V, result.Best.TimeMS.V)
	}
}

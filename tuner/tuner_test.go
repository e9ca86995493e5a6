package tuner

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/schemas"
)

func numbers(name string, n int) schemas.Parameter {
	p := schemas.Parameter{Name: name}
	for i := range n {
		p.Values = append(p.Values, schemas.JSON(strconv.Itoa(i)))
	}
	return p
}

func at(x int) schemas.Config { return schemas.Config{"x": schemas.JSON(strconv.Itoa(x))} }

// timeOf is an evaluator over the one parameter x. A time of 0 is a failure.
type timeOf func(x int) float64

func (f timeOf) Evaluate(ctx context.Context, config schemas.Config) (schemas.Measurement, error) {
	x, _ := strconv.Atoi(string(config["x"]))
	if ms := f(x); ms > 0 {
		return schemas.Measurement{Config: config, Status: schemas.StatusOK, TimeMS: schemas.Some(ms)}, ctx.Err()
	}
	return schemas.Measurement{Config: config, Status: schemas.StatusCompileFailed}, ctx.Err()
}

func tune(ctx context.Context, t *testing.T, size int, f timeOf, options Options) (Result, []string) {
	t.Helper()
	space, err := NewSpace([]schemas.Parameter{numbers("x", size)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := Tune(ctx, space, f, options)
	if err != nil {
		t.Fatal(err)
	}
	var path []string
	for _, trial := range result.Trials {
		path = append(path, fmt.Sprint(trial.ProposedBy, " ", trial.Config["x"]))
	}
	return result, path
}

func identity(x int) float64 { return float64(x) }

func TestEveryStrategyCoversTheSpaceOnceAndRepeatsItself(t *testing.T) {
	for _, name := range Strategies() {
		options := Options{Strategy: name, Seed: 3, MaxEvals: 99, Default: at(8)}
		result, path := tune(t.Context(), t, 30, identity, options)
		_, again := tune(t.Context(), t, 30, identity, options)
		if len(path) != 30 || path[0] != "default 8" || !slices.Equal(path, again) || result.StopReason != StopExhausted ||
			result.Best.Config["x"] != "1" || result.ImprovementFactor.V != 8 {
			t.Errorf("%s: %v, %+v", name, path, result.Best)
		}
	}
	_, one := tune(t.Context(), t, 30, identity, Options{Seed: 1})
	if _, other := tune(t.Context(), t, 30, identity, Options{Seed: 2}); slices.Equal(one, other) {
		t.Error("the seed changes nothing")
	}
}

func TestLimitsStopTheSearch(t *testing.T) {
	flat := func(int) float64 { return 1 }
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		f       timeOf
		options Options
		want    string
	}{
		{flat, Options{MaxEvals: 1}, "1 max_evals"},
		{flat, Options{MaxTime: 1}, "1 max_time"},
		{flat, Options{Converge: 0.01}, "51 converged"},
		{flat, Options{Converge: 0.01, Strategy: "grid"}, "80 exhausted"},
		{func(int) float64 { return 0 }, Options{Converge: 0.01}, "80 exhausted"},
		{func(x int) float64 {
			if x == 4 {
				cancel()
			}
			return 1
		}, Options{Strategy: "grid"}, "4 interrupted"},
	} {
		if result, path := tune(ctx, t, 80, c.f, c.options); fmt.Sprint(len(path), " ", result.StopReason) != c.want {
			t.Errorf("got %d %s, want %s", len(path), result.StopReason, c.want)
		}
	}
}

func TestSearchStartsFromTheMostAlikeHistory(t *testing.T) {
	past := func(device string, size int64, x schemas.JSON, ms float64) schemas.PastTrial {
		return schemas.PastTrial{DeviceName: device, ProblemSize: []int64{size}, Config: schemas.Config{"x": x, "gone": "1"}, Status: schemas.StatusOK, TimeMS: schemas.Opt[float64]{V: ms, Valid: ms > 0}, Trials: 1}
	}
	result, path := tune(t.Context(), t, 8, identity, Options{Strategy: "grid", DeviceName: "here", ProblemSize: []int64{100}, History: []schemas.PastTrial{
		past("here", 100_000, "7", 1), past("there", 100, "99", 0.1), past("there", 100, "5.0", 2), past("there", 100, "6", 3),
		past("here", 100, "4", 9), past("here", 100, "0", 0),
	}})
	// 99 is not in the space.
	want := []string{"history 4", "history 5", "history 7", "history 6", "grid 0", "grid 1", "grid 2", "grid 3"}
	if diff := cmp.Diff(want, path); diff != "" || len(result.Donors) != 3 || result.Donors[1].Trials != 2 {
		t.Error(diff, result.Donors)
	}
}

func TestRestrictionsPruneTheSpace(t *testing.T) {
	parameters := []schemas.Parameter{numbers("x", 4), numbers("y", 4)}
	restrictions := []schemas.Restriction{
		{Text: "x < y", Reads: []int{0, 1}, Holds: func(c []int) (bool, error) { return c[0] < c[1], nil }},
		{Text: "x > 0", Reads: []int{0}, Holds: func(c []int) (bool, error) { return c[0] > 0, nil }},
		{Text: "y < 2", Reads: []int{1}, Holds: func(c []int) (bool, error) { return c[1] < 2, nil }},
	}
	space, err := NewSpace(parameters, restrictions[:2])
	if err != nil || fmt.Sprint(space.Len(), space.config(0), space.config(2)) != "3 x=1 y=2 x=2 y=3" {
		t.Fatal(space, err)
	}
	if _, err := NewSpace(parameters, restrictions); err == nil || !strings.HasPrefix(err.Error(), "y < 2 leaves no configuration") {
		t.Errorf("got %v", err)
	}
	if _, err := NewSpace([]schemas.Parameter{numbers("x", 10_000), numbers("y", 10_000)}, nil); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

// Package tuner searches a space of configurations for the fastest. It is handed an evaluator
// and a history, and knows nothing of GPUs or storage.
package tuner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner/internal/strategy"
)

// Evaluator times a configuration. One that fails is a Measurement with that status; an error
// ends the search.
type Evaluator interface {
	Evaluate(ctx context.Context, config schemas.Config) (schemas.Measurement, error)
}

// Objective is the figure that a search makes small. A trial that lacks it cannot win.
type Objective string

// The values of Objective.
const (
	ObjectiveTime   Objective = "time"
	ObjectiveEnergy Objective = "energy"
)

// cost is the objective's figure, and infinite for a failure or if that is missing.
func (o Objective) cost(status schemas.Status, timeMS, energyJ schemas.Opt[float64]) float64 {
	figure := timeMS
	if o == ObjectiveEnergy {
		figure = energyJ
	}
	if status != schemas.StatusOK || !figure.Valid || math.IsNaN(figure.V) {
		return math.Inf(1)
	}
	// Costs are divided by each other, and a timer can read zero.
	const least = 1e-12
	return max(figure.V, least)
}

// Options configures a search. A limit of zero is no limit. Its functions are called one at a
// time, on the goroutine that called Tune.
type Options struct {
	// Strategy is one of Strategies. Empty is "bayesian".
	Strategy string
	// Objective is time if empty.
	Objective Objective
	Seed      uint64
	// MaxEvals limits the configurations evaluated, failed ones too.
	MaxEvals int
	// MaxTime is checked between trials, from the first on.
	MaxTime time.Duration
	// Converge stops the search once the last 50 trials have improved the best by less than
	// this fraction. Grid search ignores it.
	Converge float64
	// Default, if it is in the space, is evaluated as the baseline of the improvement factor:
	// first, or after history's first suggestion.
	Default schemas.Config

	// History is where the search starts. It is a hint that loses weight as it proves wrong.
	// DeviceName, ProblemSize and SourceHash say what is being tuned, so that the most alike
	// history starts with the most weight.
	History     []schemas.PastTrial
	DeviceName  string
	ProblemSize []int64
	SourceHash  string
	// Fingerprint, unless empty, picks the history that is reused: trials with the same one, not
	// replayed, that failed or have the objective's figure. They are not evaluated again, do not
	// count toward MaxEvals, and can be the best.
	Fingerprint string

	// Prepare, if set, starts to compile a configuration in the background, and returns at once a
	// channel that is closed when it is ready to evaluate. The search then proposes far enough
	// ahead to keep Workers compilers busy, and evaluates the oldest that is ready. It never
	// prepares more than MaxEvals, but another limit can leave some unevaluated.
	Prepare func(schemas.Config) <-chan struct{}
	Workers int

	// Confirm, if set, measures again the winner, up to three runners-up and the default, and
	// returns a result for each, in order. These decide the best and the improvement factor.
	// It is called once, after a search that was not interrupted and in which something worked.
	Confirm func(ctx context.Context, configs []schemas.Config) ([]schemas.Measurement, error)

	// OnTrial is called after each trial, and for each of the finals. An error ends the search.
	OnTrial func(schemas.Trial) error
}

// Strategies lists the names that Options.Strategy takes, the default first.
func Strategies() []string { return strategy.Names() }

// StopReason says why a search ended.
type StopReason string

// The values of StopReason.
const (
	StopMaxEvals    StopReason = "max_evals"
	StopMaxTime     StopReason = "max_time"
	StopConverged   StopReason = "converged"
	StopExhausted   StopReason = "exhausted"
	StopInterrupted StopReason = "interrupted"
)

// Result is what a search found.
type Result struct {
	// Trials are in the order measured, and of distinct configurations.
	Trials []schemas.Trial
	// Finals are what Options.Confirm measured, numbered on from Trials.
	Finals []schemas.Trial
	// Best is nil if no trial worked, or none of the finals. Its number is that of the trial that
	// found it, or 0 if it was reused. After finals, its measurement is the final one.
	Best *schemas.Trial
	// ImprovementFactor is the default's time or energy over the best, if the default worked.
	ImprovementFactor schemas.Opt[float64]
	StopReason        StopReason
	Elapsed           time.Duration
	// Reused counts the configurations whose results came from history.
	Reused int
	// Donors lists the history that was used as a hint, the most alike first.
	Donors []Donor
}

// Tune searches until a limit is reached. The end of ctx is such a limit, and no error. With the
// same seed, history and times, a search without Prepare takes the same path. After an error,
// the Result holds what came before it.
func Tune(ctx context.Context, space *Space, evaluator Evaluator, options Options) (Result, error) {
	options.Strategy = cmp.Or(options.Strategy, Strategies()[0])
	if !slices.Contains(Strategies(), options.Strategy) {
		return Result{}, fmt.Errorf("unknown strategy %q; there are %s", options.Strategy, strings.Join(Strategies(), ", "))
	}
	options.Objective = cmp.Or(options.Objective, ObjectiveTime)
	if options.Objective != ObjectiveTime && options.Objective != ObjectiveEnergy {
		return Result{}, fmt.Errorf("unknown objective %q; there are %s and %s", options.Objective, ObjectiveTime, ObjectiveEnergy)
	}
	s := newSearch(space, options)
	err := s.run(ctx, evaluator)
	if err == nil && options.Confirm != nil && s.Best != nil && s.StopReason != StopInterrupted {
		err = s.confirm(ctx)
	}
	for i, weight := range s.prior.Weights(s.ledger.Results()) {
		s.Donors[i].Weight = weight
	}
	s.Elapsed = time.Since(s.began)
	return s.Result, err
}

// Package tuner searches a space of configurations for the fastest one. The caller supplies an evaluator and
// the history; the package knows nothing of GPUs or storage.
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

// Evaluator measures a configuration. If the configuration fails, Evaluate returns a Measurement with the
// failure's status and no error. An error ends the search.
type Evaluator interface {
	Evaluate(ctx context.Context, config schemas.Config) (schemas.Measurement, error)
}

// Objective is the quantity that a search minimizes. A trial that did not measure it cannot win.
type Objective string

// The values of Objective.
const (
	ObjectiveTime   Objective = "time"
	ObjectiveEnergy Objective = "energy"
)

// cost returns the objective's value for a trial. It is infinite if the trial failed or lacks that value.
func (o Objective) cost(status schemas.Status, timeMS, energyJ schemas.Opt[float64]) float64 {
	value := timeMS
	if o == ObjectiveEnergy {
		value = energyJ
	}
	if status != schemas.StatusOK || !value.Valid || math.IsNaN(value.V) {
		return math.Inf(1)
	}
	// Costs are divided by each other, and a timer can read zero.
	const minCost = 1e-12
	return max(value.V, minCost)
}

// Options configures a search. A limit of zero means no limit. The functions in Options are called one at a
// time, on the goroutine that called Tune.
type Options struct {
	// Strategy is one of Strategies. The default is "bayesian".
	Strategy string
	// Objective defaults to ObjectiveTime.
	Objective Objective
	Seed      uint64
	// MaxEvals limits the number of configurations evaluated, including those that fail.
	MaxEvals int
	// MaxTime limits the duration. It is checked between trials, and at least one trial always runs.
	MaxTime time.Duration
	// Converge stops the search once the last 50 trials have improved the best by less than
	// this fraction. Grid search ignores it.
	Converge float64
	// Default, if it is in the space, is evaluated as the baseline for the improvement factor. It comes first,
	// or second if the history has a suggestion.
	Default schemas.Config

	// History holds past trials, which tell the search where to start. They are a hint, and lose weight if
	// they prove wrong. DeviceName, ProblemSize and SourceHash describe what is being tuned, so that the most
	// similar past trials start with the most weight.
	History     []schemas.PastTrial
	DeviceName  string
	ProblemSize []int64
	SourceHash  string
	// Fingerprint, if set, selects the past trials whose results are reused: those that have the same
	// fingerprint, were not replayed, and either failed or measured the objective. A timeout is
	// never reused, and a failed compilation only if another has worked. Reused trials are not
	// evaluated again and do not count toward MaxEvals, but one of them can be the best.
	Fingerprint string

	// Prepare, if set, starts to compile a configuration in the background. It returns at once, with a channel
	// that is closed when the configuration is ready to evaluate. The search then proposes far enough ahead to
	// keep Workers compilers busy, and evaluates the oldest proposal that is ready. It never prepares more
	// than MaxEvals configurations, but another limit can leave some unevaluated.
	Prepare func(schemas.Config) <-chan struct{}
	Workers int

	// Confirm, if set, measures the finalists again: the winner, up to three runners-up and the default. It
	// returns one result for each, in order, and these decide the best and the improvement factor. It is
	// called once at the end, unless the search was interrupted or no trial succeeded.
	Confirm func(ctx context.Context, configs []schemas.Config) ([]schemas.Measurement, error)

	// OnTrial, if set, is called after each trial, and for each of the Finals. An error ends the search.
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
	// Trials are in the order measured. No configuration appears twice.
	Trials []schemas.Trial
	// Finals are the measurements of Options.Confirm. Their numbers continue those of Trials.
	Finals []schemas.Trial
	// Best is nil if every trial failed, or if every final did. Its Number is that of the trial that found it,
	// or 0 if it was reused. If there are finals, its Measurement is the final one.
	Best *schemas.Trial
	// ImprovementFactor is the default's time or energy divided by the best's. It is missing if the default
	// failed or was not measured.
	ImprovementFactor schemas.Opt[float64]
	StopReason        StopReason
	Elapsed           time.Duration
	// Reused counts the configurations whose results came from history.
	Reused int
	// Donors lists the history that was used as a hint, the most similar first.
	Donors []Donor
}

// Tune searches until a limit is reached. Cancelling ctx also stops the search, and is not an error. Given the
// same seed, history and times, a search without Prepare tries the same configurations in the same order.
// After an error, the Result holds the trials that came before it.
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
	for i, weight := range s.prior.Weights(s.state.Results()) {
		s.Donors[i].Weight = weight
	}
	s.Elapsed = time.Since(s.began)
	return s.Result, err
}

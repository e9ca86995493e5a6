// Package tuner searches a space of configurations for the fastest. It is handed an evaluator
// and a history, and knows nothing of GPUs or storage.
package tuner

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// Evaluator times a configuration. One that fails is a Measurement with that status; an error
// ends the search.
type Evaluator interface {
	Evaluate(ctx context.Context, config schemas.Config) (schemas.Measurement, error)
}

// Options configures a search. A limit of zero is no limit.
type Options struct {
	// Strategy is one of Strategies. Empty is the one that we recommend.
	Strategy string
	Seed     uint64
	// MaxEvals limits the configurations evaluated, failed ones too.
	MaxEvals int
	// MaxTime is checked between trials.
	MaxTime time.Duration
	// Converge stops the search once the last 50 trials have improved the best by less than
	// this fraction. Grid search ignores it.
	Converge float64
	// Default, if it is in the space, is evaluated as the baseline of the improvement factor.
	Default schemas.Config

	// History is where the search starts. DeviceName and ProblemSize say what is being tuned,
	// so that the most alike history comes first.
	History     []schemas.PastTrial
	DeviceName  string
	ProblemSize []int64

	// OnTrial is called after each trial. An error ends the search.
	OnTrial func(schemas.Trial) error
}

// patience is how many trials without a gain count as convergence.
const patience = 50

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
	// Best is nil if no trial worked.
	Best *schemas.Trial
	// ImprovementFactor is the default's time over the best, if the default was timed.
	ImprovementFactor schemas.Opt[float64]
	StopReason        StopReason
	Elapsed           time.Duration
	// Donors lists the history that applied, the most alike first.
	Donors []Donor
}

// Tune searches until a limit is reached. The end of ctx is such a limit, and no error. With the
// same seed, history and times, a search takes the same path. After an error, the Result holds
// what came before it.
func Tune(ctx context.Context, space *Space, evaluator Evaluator, options Options) (Result, error) {
	options.Strategy = cmp.Or(options.Strategy, defaultStrategy)
	if _, ok := strategies[options.Strategy]; !ok {
		return Result{}, fmt.Errorf("unknown strategy %q; there are %s", options.Strategy, strings.Join(Strategies(), ", "))
	}
	s := search{space: space, options: options, donors: donorsOf(space, options), began: time.Now(), baseline: -1}
	if index, ok := space.index(options.Default); ok && options.Default != nil {
		s.baseline = index
	}
	for _, d := range s.donors {
		s.Donors = append(s.Donors, d.Donor)
	}
	err := s.run(ctx, evaluator)
	if s.Elapsed = time.Since(s.began); s.baselineMS.Valid && s.Best.TimeMS.V > 0 {
		s.ImprovementFactor = schemas.Some(s.baselineMS.V / s.Best.TimeMS.V)
	}
	return s.Result, err
}

type search struct {
	Result
	space   *Space
	options Options
	donors  []*donor
	began   time.Time
	// baseline is the default's index, or -1.
	baseline   int
	baselineMS schemas.Opt[float64]
	// bestMS is the best time after each trial, from the first that worked.
	bestMS []float64
}

func (s *search) run(ctx context.Context, evaluator Evaluator) error {
	evaluated := map[int]bool{}
	for index, proposer := range s.proposals() {
		if evaluated[index] {
			continue
		}
		if s.StopReason = s.limitReached(ctx); s.StopReason != "" {
			return nil
		}
		measurement, err := evaluator.Evaluate(ctx, s.space.config(index))
		if err != nil && ctx.Err() != nil {
			s.StopReason = StopInterrupted
			return nil
		}
		if err != nil {
			return err
		}
		evaluated[index] = true
		trial := schemas.Trial{Number: int32(len(s.Trials) + 1), Measurement: measurement, ProposedBy: proposer}
		s.record(index, trial)
		if s.options.OnTrial != nil {
			if err := s.options.OnTrial(trial); err != nil {
				return err
			}
		}
	}
	s.StopReason = StopExhausted
	return nil
}

// proposals yields history's suggestions, the default, and then the strategy's choices. What
// was tried before on this GPU model and size comes last, so that a second search adds to the first.
func (s *search) proposals() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for _, index := range suggestions(s.donors) {
			if !yield(index, "history") {
				return
			}
		}
		if s.baseline >= 0 && !yield(s.baseline, "default") {
			return
		}
		tried, name := triedHere(s.donors), s.options.Strategy
		var again []int
		for index := range strategies[name].propose(s.space.Len(), rand.New(rand.NewPCG(s.options.Seed, 0))) {
			if tried[index] {
				again = append(again, index)
			} else if !yield(index, name) {
				return
			}
		}
		for _, index := range again {
			if !yield(index, name) {
				return
			}
		}
	}
}

func (s *search) record(index int, trial schemas.Trial) {
	s.Trials = append(s.Trials, trial)
	if trial.Status == schemas.StatusOK {
		if index == s.baseline {
			s.baselineMS = trial.TimeMS
		}
		if s.Best == nil || trial.TimeMS.V < s.Best.TimeMS.V {
			s.Best = &trial
		}
	}
	if s.Best != nil {
		s.bestMS = append(s.bestMS, s.Best.TimeMS.V)
	}
}

func (s *search) limitReached(ctx context.Context) StopReason {
	o, last := s.options, len(s.bestMS)-1
	switch {
	case ctx.Err() != nil:
		return StopInterrupted
	case o.MaxEvals > 0 && len(s.Trials) >= o.MaxEvals:
		return StopMaxEvals
	case o.MaxTime > 0 && len(s.Trials) > 0 && time.Since(s.began) >= o.MaxTime:
		return StopMaxTime
	case o.Converge > 0 && !strategies[o.Strategy].exhaustive && last >= patience && s.bestMS[last] > s.bestMS[last-patience]*(1-o.Converge):
		return StopConverged
	}
	return ""
}

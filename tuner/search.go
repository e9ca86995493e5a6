package tuner

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner/internal/prior"
	"github.com/gpudyno/gpudyno/tuner/internal/strategy"
)

// patience is how many trials without a gain count as convergence.
const patience = 50

// The values of Trial.ProposedBy, beside the names of the strategies.
const (
	byHistory = "history"
	byDefault = "default"
	byFinal   = "final"
)

type search struct {
	Result
	space    *Space
	options  Options
	began    time.Time
	ledger   *strategy.Ledger
	prior    *prior.Prior
	strategy strategy.Strategy
	// opening is proposed before the strategy has its say.
	opening []proposal
	// baseline is the default's point, or -1.
	baseline int
	// worked holds the trials that could win, reused ones too, by point.
	worked map[int]schemas.Trial
	// bestCosts is the best cost after each trial, once there is one.
	bestCosts []float64
}

func newSearch(space *Space, options Options) *search {
	s := &search{space: space, options: options, began: time.Now(), baseline: -1, worked: map[int]schemas.Trial{}}
	s.ledger = strategy.NewLedger(&space.points, rand.New(rand.NewPCG(options.Seed, 0)))
	if point, ok := space.find(options.Default); ok && options.Default != nil {
		s.baseline = point
	}
	s.readHistory()
	s.strategy = strategy.New(options.Strategy, s.ledger, s.prior)

	for _, point := range s.prior.Suggest(s.strategy.Suggestions, s.ledger.Results()) {
		s.opening = append(s.opening, proposal{point: point, by: byHistory})
	}
	if s.baseline >= 0 {
		s.opening = slices.Insert(s.opening, min(1, len(s.opening)), proposal{point: s.baseline, by: byDefault})
	}
	return s
}

func (s *search) run(ctx context.Context, evaluator Evaluator) error {
	var pending queue
	for {
		if s.StopReason = s.limitReached(ctx); s.StopReason != "" {
			return nil
		}
		for len(pending) < s.lookahead() && s.ledger.Open() > 0 {
			pending = append(pending, s.propose())
		}
		next, ok := s.await(ctx, &pending)
		if !ok {
			continue
		}
		measurement, err := evaluator.Evaluate(ctx, next.config)
		if err != nil && ctx.Err() != nil {
			s.StopReason = StopInterrupted
			return nil
		}
		if err != nil {
			return err
		}
		trial := schemas.Trial{Number: int32(len(s.Trials) + 1), Measurement: measurement, ProposedBy: next.by}
		s.Trials = append(s.Trials, trial)
		if s.record(next.point, trial); s.Best != nil {
			s.bestCosts = append(s.bestCosts, s.cost(*s.Best))
		}
		if err := s.report(trial); err != nil {
			return err
		}
	}
}

// propose takes an open point, of which there must be one, and has it prepared.
func (s *search) propose() proposal {
	for len(s.opening) > 0 && !s.ledger.IsOpen(s.opening[0].point) {
		s.opening = s.opening[1:]
	}
	var next proposal
	if len(s.opening) > 0 {
		next = s.opening[0]
	} else {
		next = proposal{point: s.strategy.Propose(), by: s.options.Strategy}
	}
	s.ledger.Take(next.point)
	if next.config = s.space.config(next.point); s.options.Prepare != nil {
		next.ready = s.options.Prepare(next.config)
	}
	return next
}

func (s *search) cost(trial schemas.Trial) float64 {
	return s.options.Objective.cost(trial.Status, trial.TimeMS, trial.EnergyJ)
}

// record takes in a result, measured or reused.
func (s *search) record(point int, trial schemas.Trial) {
	cost := s.cost(trial)
	if s.ledger.Record(point, cost); math.IsInf(cost, 1) {
		return
	}
	if s.worked[point] = trial; s.Best == nil || cost < s.cost(*s.Best) {
		s.Best = &trial
	}
	if baseline, ok := s.worked[s.baseline]; ok {
		s.ImprovementFactor = schemas.Some(s.cost(baseline) / s.cost(*s.Best))
	}
}

func (s *search) report(trial schemas.Trial) error {
	if s.options.OnTrial == nil {
		return nil
	}
	return s.options.OnTrial(trial)
}

func (s *search) limitReached(ctx context.Context) StopReason {
	o, last := s.options, len(s.bestCosts)-1
	switch {
	case ctx.Err() != nil:
		return StopInterrupted
	case len(s.ledger.Results()) == s.space.Len():
		return StopExhausted
	case o.MaxEvals > 0 && len(s.Trials) >= o.MaxEvals:
		return StopMaxEvals
	case o.MaxTime > 0 && len(s.Trials) > 0 && time.Since(s.began) >= o.MaxTime:
		return StopMaxTime
	case o.Converge > 0 && !s.strategy.InOrder && last >= patience && s.bestCosts[last] > s.bestCosts[last-patience]*(1-o.Converge):
		return StopConverged
	}
	return ""
}

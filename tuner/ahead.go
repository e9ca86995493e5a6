package tuner

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// proposal is a configuration on its way to be evaluated.
type proposal struct {
	point  int
	by     string
	config schemas.Config
	// ready is closed once it is prepared, and nil if it needs no preparing.
	ready <-chan struct{}
}

func (p proposal) isReady() bool {
	select {
	case <-p.ready:
		return true
	default:
		return p.ready == nil
	}
}

// queue holds the proposals not yet evaluated, oldest first. lookahead limits it.
type queue []proposal

const (
	// workersPerSpare sizes the proposals beyond one a compiler, which stand for those that are
	// compiled and wait for the evaluator.
	workersPerSpare = 4
	// minRounds is how many times, at least, a guided strategy learns from one set of proposals
	// before its budget is gone. With a small budget, that leaves compilers idle.
	minRounds = 5
)

// lookahead is how many proposals should be pending now.
func (s *search) lookahead() int {
	o := s.options
	if o.Prepare == nil {
		return 1
	}
	workers := max(o.Workers, 1)
	ahead := workers + max(workers/workersPerSpare, 1)
	if o.MaxEvals <= 0 {
		return ahead
	}
	if s.strategy.Guided {
		ahead = min(ahead, max(o.MaxEvals/minRounds, 1))
	}
	return min(ahead, o.MaxEvals-len(s.Trials))
}

// await removes and returns the oldest proposal that is ready. If none is, it returns false once
// that may have changed or a limit may have been reached.
func (s *search) await(ctx context.Context, pending *queue) (proposal, bool) {
	eligible := *pending
	if len(s.Trials) == 0 && eligible[0].by == byHistory {
		// The likeliest winner sets the time against which slow trials are cut short.
		eligible = eligible[:1]
	}
	if i := slices.IndexFunc(eligible, proposal.isReady); i >= 0 {
		next := eligible[i]
		*pending = slices.Delete(*pending, i, i+1)
		return next, true
	}
	if s.options.MaxTime > 0 && len(s.Trials) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.options.MaxTime-time.Since(s.began))
		defer cancel()
	}
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, p := range eligible {
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(p.ready)})
	}
	reflect.Select(cases)
	return proposal{}, false
}

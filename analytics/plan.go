package analytics

import (
	"slices"
	"strings"
	"sync"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/schemas"
	"golang.org/x/sync/errgroup"
)

// fix is what a rule says to change.
type fix struct {
	rule string
	// edits are those of a built-in rule. A user's rule states its saving itself, as statedPct.
	edits     []sim.Edit
	statedPct float64
	// laborious marks a fix that takes more than changing a line or two.
	laborious bool
}

// laboriousFactor is how many times as much a laborious fix must gain to come before a simple one.
const laboriousFactor = 2

// planner prices combinations of fixes, and remembers the results.
type planner struct {
	model    *sim.Model
	baseline sim.Result
	// mutex guards results.
	mutex   sync.Mutex
	results map[string]sim.Result
	// concurrent is set if replays take long enough to pay for the memory of running two at a time.
	concurrent bool
	// edgeNS is the idle time at the edges of a time window, by the rule whose fix removes it. allEdgesNS is its sum.
	edgeNS     map[string]float64
	allEdgesNS float64
}

func newPlanner(model *sim.Model, edgeNS map[string]float64) *planner {
	p := &planner{model: model, baseline: model.Replay(nil), results: map[string]sim.Result{}}
	if p.baseline.StepNS == 0 { // a loop of steps has no edges
		p.edgeNS = edgeNS
	}
	for _, ns := range p.edgeNS {
		p.allEdgesNS += ns
	}
	p.baseline.TotalNS += p.allEdgesNS
	return p
}

// replay predicts the run with all the fixes made.
func (p *planner) replay(fixes ...fix) sim.Result {
	var rules []string
	var edits []sim.Edit
	var statedShare float64
	for _, f := range fixes {
		if statedShare += f.statedPct / 100; f.edits != nil {
			rules, edits = append(rules, f.rule), append(edits, f.edits...)
		}
	}
	slices.Sort(rules)
	key := strings.Join(rules, ",")
	p.mutex.Lock()
	result, known := p.results[key]
	p.mutex.Unlock()
	if edits == nil {
		result = p.baseline
	} else if !known {
		result = p.model.Replay(edits)
		result.TotalNS += p.allEdgesNS
		p.mutex.Lock()
		p.results[key] = result
		p.mutex.Unlock()
	}
	for _, rule := range rules {
		result.TotalNS -= p.edgeNS[rule]
	}
	result.TotalNS = max(0, result.TotalNS-statedShare*p.baseline.TotalNS)
	result.StepNS = max(0, result.StepNS-statedShare*p.baseline.StepNS)
	return result
}

// prepare replays the plan with each of the other fixes added, two at a time, so that the results are known when they are needed.
func (p *planner) prepare(plan, others []fix) {
	var replays errgroup.Group
	replays.SetLimit(2)
	for i := range others {
		replays.Go(func() error { p.replay(slices.Concat(plan, others[i:i+1])...); return nil })
	}
	_ = replays.Wait() // none returns an error
}

// savingPct returns the share of the run's time that the fixes remove together. It is 0 if they add time.
func (p *planner) savingPct(fixes ...fix) float64 {
	if p.baseline.TotalNS <= 0 {
		return 0
	}
	return roundPct(100 - 100*p.replay(fixes...).TotalNS/p.baseline.TotalNS)
}

// stepMS returns the time of a step with the fixes made, if the run has steps.
func (p *planner) stepMS(fixes ...fix) (ms schemas.Opt[float64]) {
	if p.baseline.StepNS > 0 {
		ms = schemas.Some(float64(int64(p.replay(fixes...).StepNS)) / 1e6)
	}
	return ms
}

// order chooses the fixes that are worth making, in the order in which to make them. The next is the one that gains
// most for its effort. If none gains minPct by itself but all that remain do together, as when each of two bottlenecks
// hides the other, the next is the one without which those would gain least.
func (p *planner) order(candidates []fix, minPct float64) (plan []fix) {
	minPct = max(minPct, 0.01)
	for rest := slices.Clone(candidates); len(rest) > 0; {
		if p.concurrent {
			p.prepare(plan, rest)
		}
		gain := func(more ...fix) float64 { return p.savingPct(slices.Concat(plan, more)...) - p.savingPct(plan...) }
		next := indexOfMax(rest, func(i int) float64 {
			pct := gain(rest[i])
			if rest[i].laborious { // a fix of low priority does not overtake it
				return min(pct, max(pct/laboriousFactor, mediumSavingPct, minPct))
			}
			return pct
		})
		if gain(rest[next]) < minPct {
			need := func(i int) float64 { return gain(rest...) - gain(slices.Concat(rest[:i], rest[i+1:])...) }
			if gain(rest...) < minPct {
				break
			}
			if next = indexOfMax(rest, need); need(next) < minPct {
				break
			}
		}
		plan, rest = append(plan, rest[next]), slices.Delete(rest, next, next+1)
	}
	// A later fix can make an earlier one needless, but the earlier one was the larger gain when it was chosen, so it stays.
	// A last fix that waited for another which never came does not.
	for len(plan) > 0 && p.savingPct(plan...)-p.savingPct(plan[:len(plan)-1]...) < minPct {
		plan = plan[:len(plan)-1]
	}
	return plan
}

// indexOfMax returns the first index of fixes with the largest value.
func indexOfMax(fixes []fix, value func(int) float64) (best int) {
	for i := range fixes {
		if value(i) > value(best) {
			best = i
		}
	}
	return best
}

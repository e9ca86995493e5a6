package analytics

import (
	"fmt"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// prediction holds what the simulator says of the fixes that the rules found.
type prediction struct {
	*planner
	fixes, plan []fix
	// trusted is false if the replay is too far from the trace for any saving to be shown.
	trusted bool
}

// predict replays the scope's timeline, which must be loaded, and plans the fixes.
func (s *snapshot) predict(fired []firedRule) (*prediction, error) {
	timeline := s.timeline
	p := &prediction{planner: newPlanner(sim.New(&timeline.Timeline), timeline.edgeTimes())}
	p.concurrent = s.large
	s.collectGarbage()
	for _, rule := range fired {
		if rule.fix == nil {
			continue
		}
		for _, edit := range rule.fix.edits {
			if err := timeline.Validate(edit); err != nil {
				return nil, fmt.Errorf("%s.sql: %w", rule.name, err)
			}
		}
		p.fixes = append(p.fixes, *rule.fix)
	}
	p.trusted = p.model.ReplayErrorPct <= s.thresholds[maxReplayErrorPct]
	p.plan = p.order(p.fixes, s.thresholds[minSavingPct])
	s.predicted = p
	return p, nil
}

// fixesOf returns the fixes of those of the rules that found something.
func (p *prediction) fixesOf(rules []string) []fix {
	return slices.DeleteFunc(slices.Clone(p.fixes), func(f fix) bool { return !slices.Contains(rules, f.rule) })
}

// gainInPlanPct returns what a rule's fix adds to the fixes before it in the plan, and whether it is in the plan.
func (p *prediction) gainInPlanPct(rule string) (pct float64, planned bool) {
	i := slices.Index(rulesOf(p.plan), rule)
	if i < 0 {
		return 0, false
	}
	return roundPct(p.savingPct(p.plan[:i+1]...) - p.savingPct(p.plan[:i]...)), true
}

// addPrediction gives a report its plan, score and what-if. labels has a few words on each rule's fix.
func (s *snapshot) addPrediction(p *prediction, labels map[string]string, report *schemas.Report) {
	report.Replay = &schemas.Replay{ErrorPct: roundPct(p.model.ReplayErrorPct), Trusted: p.trusted}
	if !p.trusted {
		report.Notes = slices.Insert(report.Notes, 0, schemas.Note{Text: fmt.Sprintf(
			"No savings or score are given, because a replay of the unchanged trace is %s%% off. The GPU waited for something that the trace does not show, such as another process, or records were lost.",
			units.Figure(p.model.ReplayErrorPct))})
		return
	}
	report.StepMS = p.stepMS()
	if text := p.basisOfSavings(report); text != "" && len(p.plan) > 0 {
		report.Notes = append(report.Notes, schemas.Note{Text: text})
	}
	for i, f := range p.plan {
		report.Plan = append(report.Plan, schemas.PlanStep{
			Rule: f.rule, Fix: labels[f.rule], TotalSavingPct: p.savingPct(p.plan[:i+1]...), StepMS: p.stepMS(p.plan[:i+1]...),
		})
	}
	if report.WhatIf != nil {
		asked := p.fixesOf(s.askedFixes)
		report.WhatIf.SavingPct, report.WhatIf.StepMS = schemas.Some(p.savingPct(asked...)), p.stepMS(asked...)
	}
	if pct := p.unpricedPct(report.Time); pct > s.thresholds[maxUnpricedPct] {
		report.Notes = slices.Insert(report.Notes, 0, schemas.Note{Text: fmt.Sprintf(
			"There is no score, because %.0f%% of the time goes to transfers or idling for which no fix can be priced.", pct)})
	} else {
		report.Score = schemas.Some(roundPct(100 - p.savingPct(p.plan...)))
	}
}

// basisOfSavings says what the savings are shares of, if the steps and the report's whole time differ so much that it matters.
func (p *prediction) basisOfSavings(report *schemas.Report) string {
	if p.model.MostWorkOutsideSteps() {
		return "Most of the GPU's work lies outside the steps, so savings are shares of the whole time, and not of a step."
	}
	var stepsNS, spanNS int64
	for _, step := range report.Steps {
		stepsNS += step.DurationNS
	}
	for _, device := range report.Devices {
		spanNS = max(spanNS, device.SpanNS)
	}
	if !report.StepMS.Valid || 2*stepsNS >= spanNS {
		return ""
	}
	return fmt.Sprintf("The savings and the score are those of a step, but the steps take only %s%% of the time that the other figures cover.",
		units.Figure(100*float64(stepsNS)/float64(spanNS)))
}

// unpricedPct returns the share of the run in which the GPUs would still not compute after every fix.
func (p *prediction) unpricedPct(shares []schemas.TimeShare) float64 {
	var pct, outsidePct, harnessPct float64
	// A fix that is too small for the plan has a price all the same.
	if planned, all := p.replay(p.plan...), p.replay(p.fixes...); p.baseline.TotalNS > 0 {
		pct = 100 * max(0, min(planned.TotalNS-planned.ComputeNS, all.TotalNS-all.ComputeNS)) / p.baseline.TotalNS
	}
	for _, share := range shares {
		switch share.Cause {
		case "outside": // the replay covers only the time from each process's first op to its last
			outsidePct = share.SharePct
		case "harness": // a benchmark is idle between its samples by design
			harnessPct = share.SharePct
		}
	}
	return pct*(1-outsidePct/100) + outsidePct - harnessPct
}

package analytics

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// addFindings prices the rules that fired, and gives the report its findings, plan, score and summary.
func (s *snapshot) addFindings(results ruleResults, report *schemas.Report) error {
	report.Plan = []schemas.PlanStep{}
	if s.askedFixes != nil {
		report.WhatIf = &schemas.WhatIf{Fixes: s.askedFixes}
	}
	list := newFindingList()
	if err := s.addTimelineFindings(results.fired, list, report); err != nil {
		return err
	}
	list.findings = append(list.findings, results.fleet.findings...)
	maps.Copy(list.summaries, results.fleet.summaries)
	for i := range list.findings {
		list.findings[i].Where = append([]schemas.Cause{}, list.findings[i].Where...)
	}
	sortFindings(list.findings)
	report.Findings = list.findings
	report.Summary = s.summarize(list, report)
	return nil
}

const nothingToFix = "There is nothing worth fixing."

// notableUnpricedPct is the share of unpriced time that keeps a run from being called sound. The gaps between the
// queued kernels of a sound run take less.
const notableUnpricedPct = 10

// summarize says in a sentence what matters most in a report, whose findings must be sorted.
func (s *snapshot) summarize(list *findingList, report *schemas.Report) string {
	unscored := report.Replay != nil && !report.Score.Valid
	switch {
	case len(list.findings) > 0 && unscored:
		// The savings explain little of this run, so a symptom can matter more than any of them.
		top := slices.MaxFunc(list.findings, func(a, b schemas.Finding) int { return a.Priority.Compare(b.Priority) })
		return asSentence(list.summaries[top.Rule])
	case len(report.Plan) > 0:
		return asSentence(list.summaries[report.Plan[0].Rule])
	case len(list.findings) > 0:
		return asSentence(list.summaries[list.findings[0].Rule])
	case unscored:
		return "No fix was found, but much of the time could not be judged."
	case list.unpricedPct >= notableUnpricedPct:
		return fmt.Sprintf("No fix was found, but %.0f%% of the time goes to transfers or idling that could not be judged.", list.unpricedPct)
	case s.amounts["unknown GPUs"] > 0:
		return "No fix was found, but the kernels could not be judged, because the GPU's limits are unknown."
	case len(report.Devices) > 0 || report.Sampled != nil:
		return nothingToFix
	}
	return "No GPU ops or samples to report on."
}

// addTimelineFindings has the simulator price the fixes of the timeline rules and the user's rules that fired.
func (s *snapshot) addTimelineFindings(fired []firedRule, list *findingList, report *schemas.Report) (err error) {
	hasTimeline := s.hasTimeline(report)
	var predicted *prediction
	if hasTimeline {
		if predicted, err = s.predict(fired); err != nil {
			return err
		}
	}
	for _, rule := range fired {
		if err := list.addTimelineFinding(rule, predicted, s.thresholds[minSavingPct]); err != nil && rule.folder == "" {
			return badRequestf("rule %s: %w", rule.name, err)
		} else if err != nil {
			return fmt.Errorf("%s.sql: %w", rule.name, err)
		}
	}
	if hasTimeline {
		s.addPrediction(predicted, list.fixLabels, report)
		list.unpricedPct = predicted.unpricedPct(report.Time)
	}
	return nil
}

// sortFindings puts the largest saving first. Findings without a saving come last, by priority.
func sortFindings(findings []schemas.Finding) {
	slices.SortStableFunc(findings, func(a, b schemas.Finding) int {
		saving := func(f schemas.Finding) float64 { return cmp.Or(f.SavingPct, schemas.Some(-1.0)).V }
		return cmp.Or(cmp.Compare(saving(b), saving(a)), b.Priority.Compare(a.Priority))
	})
}

// runRules runs rules. For each rule that returns rows, it calls add with the rows
// and with a standalone query that reproduces them.
func (s *snapshot) runRules(ctx context.Context, rules []sqlFile, add func(rule sqlFile, rows []untypedRow, query string) error) error {
	for _, rule := range rules {
		rows, err := rowsOf[untypedRow](ctx, s, rule)
		if err == nil && len(rows) > 0 {
			params := maps.Clone(s.params)
			maps.Copy(params, s.shownParams)
			err = add(rule, rows, rule.standalone(params))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findingList collects the findings of one report.
type findingList struct {
	findings []schemas.Finding
	// By rule: the finding's one-line summary, and a few words on its fix.
	summaries, fixLabels map[string]string
	// unpricedPct is the share of the timeline that goes to transfers or idling which no fix removes.
	unpricedPct float64
}

func newFindingList() *findingList {
	return &findingList{findings: []schemas.Finding{}, summaries: map[string]string{}, fixLabels: map[string]string{}}
}

// addTimelineFinding makes a finding of a timeline rule or a user's rule. A rule with a fix makes one only if the fix
// saves minPct by itself, or is in the plan. predicted is nil if there is no timeline.
func (l *findingList) addTimelineFinding(rule firedRule, predicted *prediction, minPct float64) error {
	finding := schemas.Finding{Rule: rule.name, Priority: rule.rows[0].priority(), SQL: rule.query, Where: rule.where}
	sectionOr := func(title, text string) []string {
		if lines := rule.section(title); lines != nil {
			return lines
		}
		return []string{text}
	}
	evidence, summary := rule.section("Evidence"), sectionOr("Summary", "the rule "+rule.name+" fired")
	if rule.fix != nil {
		if predicted == nil {
			return nil
		}
		alonePct := predicted.savingPct(*rule.fix)
		inPlanPct, planned := predicted.gainInPlanPct(rule.name)
		if !planned && (alonePct <= 0 || alonePct < minPct) {
			return nil
		}
		finding.Priority = priorityOfSaving(max(alonePct, inPlanPct))
		rule.rows[0]["saving_pct"] = schemas.JSON(fmt.Sprint(alonePct))
		summary = sectionOr("Summary", "{saving_pct} of this run is lost to "+rule.name)
		switch {
		case !predicted.trusted:
			finding.Priority, summary = schemas.PriorityMedium, []string{"the first thing to try is to", sectionOr("Fix", "fix "+rule.name)[0]}
		case alonePct < minPct:
			evidence = append(evidence, "The fix pays only together with others in the plan.")
			if inPlanPct >= minPct {
				evidence = append(evidence, "There it saves "+formatNumber("saving_pct", inPlanPct)+".")
			}
			summary = []string{"the fixes of the plan pay only together"}
			fallthrough
		default:
			finding.SavingPct = schemas.Some(alonePct)
			if !planned && len(predicted.plan) > 0 {
				evidence = append(evidence, "The fix is not in the plan, because it gains little after the plan's fixes.")
			}
		}
	}
	var errs [4]error
	finding.Evidence, errs[0] = renderTemplate(evidence, rule.rows)
	finding.Action, errs[1] = renderTemplate(rule.section("Action"), rule.rows)
	l.summaries[rule.name], errs[2] = renderTemplate(summary, rule.rows)
	l.fixLabels[rule.name], errs[3] = renderTemplate(sectionOr("Fix", "fix "+rule.name), rule.rows)
	l.findings = append(l.findings, finding)
	return cmp.Or(errs[:]...)
}

func (r untypedRow) priority() schemas.Priority {
	return schemas.Priority(strings.ToLower(r["priority"].String()))
}

// mediumSavingPct is the least saving whose priority is not low.
const mediumSavingPct = 5

func priorityOfSaving(pct float64) schemas.Priority {
	switch {
	case pct >= 50:
		return schemas.PriorityCritical
	case pct >= 20:
		return schemas.PriorityHigh
	case pct >= mediumSavingPct:
		return schemas.PriorityMedium
	}
	return schemas.PriorityLow
}

// roundPct rounds a percentage to two decimals. A negative one becomes 0.
func roundPct(x float64) float64 { return math.Round(100*max(0, x)) / 100 }

package analytics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// maxListedRuns limits how many runs a sentence names.
const maxListedRuns = 3

// tracedRuns lists the selected runs that have GPU ops. It returns nil, without a query, if fewer than two runs are selected.
func (s *snapshot) tracedRuns(ctx context.Context) ([]runLabel, error) {
	if s.amounts[amountRuns] < 2 {
		return nil, nil
	}
	return queryRows[runLabel](ctx, s, "traced_runs")
}

// analyzeEachRun analyzes each run's timeline separately, because a long healthy run would otherwise hide
// a short slow one. The fleet rules run once, on the whole scope.
func (s *snapshot) analyzeEachRun(ctx context.Context, runs []runLabel, scope schemas.Scope, userRules []sqlFile, report *schemas.Report) error {
	if err := s.dropTempTables(ctx); err != nil {
		return err
	}
	var reports []schemas.Report
	report.Devices, report.Steps, report.Notes = []schemas.DeviceTime{}, []schemas.StepTime{}, []schemas.Note{}
	for _, run := range runs {
		scope.Runs = []string{run.Run}
		ofRun := newSnapshot(s.conn, s.tx, s.thresholds)
		ofRun.askedFixes, ofRun.wantsCombinations, ofRun.large = s.askedFixes, s.wantsCombinations, s.large
		runReport, err := ofRun.analyzeTimeline(ctx, scope, userRules)
		if err != nil {
			return fmt.Errorf("run %s: %w", run.Run, err)
		}
		reports = append(reports, runReport)
		report.Devices, report.Steps = append(report.Devices, runReport.Devices...), append(report.Steps, runReport.Steps...)
		for _, note := range runReport.Notes {
			report.Notes = append(report.Notes, schemas.Note{Incomplete: note.Incomplete, Text: run.Run + ": " + note.Text})
		}
	}
	// The fleet rules read this table, and making it later would set its amount again.
	if err := s.materialize(ctx, "gpu_sources"); err != nil {
		return err
	}
	s.amounts["gpu_sources"] = 0 // skip the timeline rules, so that only the fleet rules run
	results, err := s.runAllRules(ctx, nil, report)
	if err != nil {
		return err
	}
	if err := s.addFindings(results, report); err != nil {
		return err
	}
	mergeReports(reports, report)
	return nil
}

// analyzeTimeline analyzes a scope without the fleet rules, and then drops its temporary tables.
func (s *snapshot) analyzeTimeline(ctx context.Context, scope schemas.Scope, userRules []sqlFile) (report schemas.Report, err error) {
	if report.Runs, err = s.setScope(ctx, scope); err != nil {
		return report, err
	}
	s.amounts[amountSampledRuns] = 0
	found, err := s.queryScope(ctx, scope, userRules, &report)
	if err != nil {
		return report, err
	}
	if err := s.completeReport(found, &report); err != nil {
		return report, err
	}
	return report, s.dropTempTables(ctx)
}

// mergeReports adds the reports of single runs to a report that has the fleet rules' findings.
// The score, the summary and the tables are taken from the run with the lowest score.
func mergeReports(reports []schemas.Report, report *schemas.Report) {
	// A run that could not be scored may be the worst, so it comes first. A run without ops in the window comes last.
	score := func(r schemas.Report) float64 {
		if len(r.Devices) == 0 {
			return 101
		}
		return cmp.Or(r.Score, schemas.Some(-1.0)).V
	}
	slices.SortStableFunc(reports, func(a, b schemas.Report) int {
		return cmp.Or(cmp.Compare(score(a), score(b)), len(b.Findings)-len(a.Findings))
	})
	worst := reports[0]
	report.Score, report.Phases, report.Time = worst.Score, worst.Phases, worst.Time
	report.StepMS, report.Plan, report.WhatIf, report.Replay = worst.StepMS, worst.Plan, worst.WhatIf, worst.Replay
	report.Combinations, report.Lines, report.Modules, report.StacksSampled = worst.Combinations, worst.Lines, worst.Modules, worst.StacksSampled
	report.Kernels, report.Copies, report.Operators = worst.Kernels, worst.Copies, worst.Operators
	report.Memory, report.Collectives = worst.Memory, worst.Collectives
	report.Work, report.MFU, report.SlowestStep, report.Balance, report.Serving = worst.Work, worst.MFU, worst.SlowestStep, worst.Balance, worst.Serving
	if i := slices.IndexFunc(reports, func(r schemas.Report) bool { return len(r.Devices) > 0 && r.Summary != nothingToFix }); i >= 0 {
		// The fleet's findings matter more than a scored run without any.
		if r := reports[i]; len(r.Findings) > 0 || !r.Score.Valid || len(report.Findings) == 0 {
			report.Summary = "Run " + r.Runs[0].Run + ": " + r.Summary
		}
	}
	report.Findings = append(worstFindingPerRule(reports), report.Findings...)
	sortFindings(report.Findings)

	report.Scores = map[string]float64{}
	var scores []string
	for _, r := range reports {
		if r.Score.Valid {
			report.Scores[r.Runs[0].Run] = r.Score.V
			scores = append(scores, fmt.Sprintf("%s %.0f", r.Runs[0].Run, r.Score.V))
		} else if len(r.Devices) > 0 {
			scores = append(scores, r.Runs[0].Run+" none")
		}
	}
	if len(scores) > 1 {
		report.Notes = slices.Insert(report.Notes, 0, schemas.Note{
			Text: "Each run is analyzed separately. The score, the plan, the shares of time and the kernels are those of the worst run. Scores: " + listRuns(scores) + ".",
		})
	}
}

// worstFindingPerRule keeps one finding for each rule, from the run where it matters most. Its evidence
// names the other runs in which the rule fired.
func worstFindingPerRule(reports []schemas.Report) []schemas.Finding {
	type runFinding struct {
		schemas.Finding
		run string
	}
	var all []runFinding
	for _, r := range reports {
		for _, f := range r.Findings {
			all = append(all, runFinding{f, r.Runs[0].Run})
		}
	}
	slices.SortStableFunc(all, func(a, b runFinding) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), b.Priority.Compare(a.Priority), cmp.Compare(b.SavingPct.V, a.SavingPct.V))
	})
	findings := []schemas.Finding{}
	for len(all) > 0 {
		worst, others := all[0], []string{}
		for all = all[1:]; len(all) > 0 && all[0].Rule == worst.Rule; all = all[1:] {
			others = append(others, all[0].run)
		}
		worst.Evidence = "Run " + worst.run + ": " + worst.Evidence
		if len(others) > 0 {
			worst.Evidence += " Also found in " + listRuns(others) + "."
		}
		findings = append(findings, worst.Finding)
	}
	return findings
}

func listRuns(runs []string) string {
	if len(runs) > maxListedRuns {
		return fmt.Sprintf("%s and %d more", strings.Join(runs[:maxListedRuns], ", "), len(runs)-maxListedRuns)
	}
	return strings.Join(runs, ", ")
}

package analytics

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// analyzedRun is one side of a comparison, with its report and the simulator's model of it.
type analyzedRun struct {
	schemas.Report
	// prediction is nil if the run has no timeline.
	*prediction
	// steady says that start-up is left out. perStep says that its times are those of a step, and not of the whole run.
	steady, perStep bool
	// inferred says that the program marked no steps, and some were inferred.
	inferred bool
}

// priceFixes finds and prices the fixes of the one run that the snapshot has selected. If a program that `gpudyno run`
// traced has steps, its start-up is left out, as in the report of that command.
func (s *snapshot) priceFixes(ctx context.Context, hasSteps bool) (run analyzedRun, err error) {
	selected, err := queryRows[selectedRun](ctx, s, "selected_runs")
	if err != nil {
		return run, err
	}
	if run.steady = hasSteps && strings.Contains(selected[0].Kinds, "cupti"); run.steady {
		if err := s.dropTempTables(ctx); err != nil {
			return run, err
		}
		if _, err := s.restrictToSteadyState(ctx); err != nil {
			return run, err
		}
	}
	if err := s.addTime(ctx, &run.Report); err != nil {
		return run, err
	}
	s.amounts[amountSampledRuns] = 0 // the fleet rules have no fixes
	results, err := s.runAllRules(ctx, nil, &run.Report)
	if err != nil {
		return run, err
	}
	err = s.addFindings(results, &run.Report)
	run.prediction = s.predicted
	return run, err
}

// addPredictionCheck sets the prediction for the fixes that were made beside what was measured, and warns if the runs'
// hardware differs.
func addPredictionCheck(before, after analyzedRun, result *schemas.Comparison) {
	if before.prediction == nil || after.prediction == nil {
		if result.Fixes != nil {
			result.Warnings = append(result.Warnings, "No prediction is given, because one of the runs is a benchmark or has no timeline.")
		}
		return
	}
	result.Warnings = append(result.Warnings, hardwareDifferences(before.Devices, after.Devices)...)
	if !before.trusted || !after.trusted {
		if result.Fixes != nil {
			result.Warnings = append(result.Warnings, "No prediction is given, because a replay of one of the runs is too far from its trace. `gpudyno analyze` says more.")
		}
		return
	}
	before.perStep = before.StepMS.Valid && after.StepMS.Valid
	after.perStep = before.perStep
	check := schemas.PredictionCheck{Fixes: result.Fixes, Detected: result.Fixes == nil}
	made := before.fixesOf(result.Fixes)
	if check.Detected {
		made = fixesMade(before, after)
		check.Fixes = rulesOf(made)
	}
	if len(check.Fixes) == 0 || before.timeNS() <= 0 {
		return
	}
	savingPct := func(ns float64) float64 { return math.Round(10_000*(1-ns/before.timeNS())) / 100 }
	check.Predicted.SavingPct = schemas.Some(savingPct(before.timeNS(made...)))
	if before.perStep {
		check.BeforeStepMS, check.Predicted.StepMS, check.Measured.StepMS = before.StepMS, before.stepMS(made...), after.StepMS
	}
	if before.perStep || !result.Uneven && !before.steady && !after.steady {
		check.Measured.SavingPct = schemas.Some(savingPct(after.timeNS()))
	}
	result.Prediction = &check
}

// timeNS predicts the time of a step, or of the run on one GPU, with the fixes made and without a profiler.
func (r analyzedRun) timeNS(fixes ...fix) float64 {
	if r.perStep {
		return r.replay(fixes...).StepNS
	}
	return r.replay(fixes...).TotalNS / float64(len(r.Devices))
}

// gainNS is the time that a fix saves after the earlier ones.
func (r analyzedRun) gainNS(f fix, earlier []fix) float64 {
	return r.timeNS(earlier...) - r.timeNS(append(slices.Clone(earlier), f)...)
}

// worthNS is the size of a rule's finding: what its fix saves by itself, or at its place in the plan if that is more.
func (r analyzedRun) worthNS(rule string) float64 {
	f, fired := findFix(r.fixes, rule)
	if !fired {
		return 0
	}
	return max(r.gainNS(f, nil), r.gainNS(f, r.plan[:max(0, slices.Index(rulesOf(r.plan), rule))]))
}

// maxShareLeft is how much of a finding can be left after its fix was made. A fix seldom removes all of its cause,
// while a finding that nobody touched varies far less than this from run to run.
const maxShareLeft = 1.0 / 3

// fixesMade lists the fixes of before whose findings are gone, or much smaller, in after.
func fixesMade(before, after analyzedRun) []fix {
	shareLeft := func(f fix) float64 { return after.worthNS(f.rule) / before.worthNS(f.rule) }
	made := slices.DeleteFunc(before.reportedFixes(before.Findings), func(f fix) bool { return !(shareLeft(f) < maxShareLeft) })
	// A finding also shrinks when another fix takes its time away or hides it. So a rule that still fires counts only if the
	// other fixes would have left much of its finding, and little of that is left. Those that shrank least are tested
	// first, and of equals the last in the plan.
	doubtful := slices.Clone(made)
	slices.Reverse(doubtful)
	slices.SortStableFunc(doubtful, func(a, b fix) int { return cmp.Compare(shareLeft(b), shareLeft(a)) })
	for _, f := range doubtful {
		others := slices.DeleteFunc(slices.Clone(made), func(other fix) bool { return other.rule == f.rule })
		expectedNS := before.gainNS(f, others)
		explained := expectedNS < maxShareLeft*before.worthNS(f.rule) || after.worthNS(f.rule) >= maxShareLeft*expectedNS
		if _, stillFires := findFix(after.fixes, f.rule); stillFires && explained && len(others) > 0 {
			made = others
		}
	}
	return made
}

// hardwareDifferences says how the GPUs of two runs differ, apart from which GPUs they were.
func hardwareDifferences(before, after []schemas.DeviceTime) (warnings []string) {
	const consequence = ", so a change in time need not come from the program."
	if from, to := modelsOf(before), modelsOf(after); from != to && from != "" && to != "" {
		warnings = append(warnings, "The GPU model differs ("+from+" before, "+to+" after)"+consequence)
	}
	if len(before) != len(after) {
		warnings = append(warnings, fmt.Sprintf("The number of ranks or GPUs differs (%d before, %d after)%s", len(before), len(after), consequence))
	}
	return warnings
}

// modelsOf names the known models of the devices.
func modelsOf(devices []schemas.DeviceTime) string {
	var names []string
	for _, device := range devices {
		if device.Name != nil {
			names = append(names, *device.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " and ")
}

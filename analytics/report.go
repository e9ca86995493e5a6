package analytics

import (
	"context"
	"database/sql"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/internal/sharedheap"
	"github.com/gpudyno/gpudyno/schemas"
)

// Analyze reports on the GPU timelines and telemetry in a scope. A scope with neither gives an empty report.
func Analyze(ctx context.Context, db *sql.DB, request schemas.ReportRequest) (schemas.Report, error) {
	return analyze(ctx, db, request, nil)
}

// analyze is given checked by the hub's periodic check. It then reads only the run's latest rows, and leaves job_slowed to a JobWatcher.
func analyze(ctx context.Context, db *sql.DB, request schemas.ReportRequest, checked *openRun) (report schemas.Report, err error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return report, err
	}
	defer s.close()
	if checked != nil {
		if err := s.hideRowsBefore(ctx, checked.ArrivedNS-int64(arrivalSlack)); err != nil {
			return report, err
		}
	}
	userRules, err := parseUserRules(request.Rules)
	if err != nil {
		return report, err
	}
	if err := s.setThresholds(userRules, request.Thresholds); err != nil {
		return report, err
	}
	if s.askedFixes, err = ResolveFixes(request.Fixes, request.Rules); err != nil {
		return report, err
	}
	s.wantsCombinations = request.Combinations
	if report.Runs, err = s.setScope(ctx, request.Scope); err != nil {
		return report, err
	}
	report.Later = s.later
	restoreThreads, err := s.chooseThreads(ctx, db, len(userRules) > 0)
	if err != nil {
		return report, err
	}
	defer restoreThreads()
	traced, err := s.tracedRuns(ctx)
	if err != nil {
		return report, err
	}
	if len(traced) > 1 {
		err = s.analyzeEachRun(ctx, traced, request.Scope, userRules, &report)
		return report, err
	}
	found, err := s.queryScope(ctx, request.Scope, userRules, &report)
	if err != nil {
		return report, err
	}
	// The simulator needs as much memory as the temporary tables take, and only the end of the transaction frees those.
	if s.close(); s.large {
		sharedheap.Release()
	}
	if checked == nil {
		if err := s.addSlowdown(ctx, db, request.Scope, &report, &found.ruleResults); err != nil {
			return report, err
		}
	}
	err = s.completeReport(found, &report)
	return report, err
}

// queried is what a report needs from queries, but cannot show before the fixes are priced.
type queried struct {
	ruleResults
	steps []stepRow
	model modelWork
}

// queryScope runs all queries of a report on what setScope selected, taken as one timeline. completeReport must follow.
func (s *snapshot) queryScope(ctx context.Context, scope schemas.Scope, userRules []sqlFile, report *schemas.Report) (found queried, err error) {
	if scope.Steady {
		if report.Phases, err = s.restrictToSteadyState(ctx); err != nil {
			return found, err
		}
	}
	if err := s.addTablesAndNotes(ctx, report); err != nil {
		return found, err
	}
	if found.steps, err = s.addSteps(ctx, report); err != nil {
		return found, err
	}
	if found.ruleResults, err = s.runAllRules(ctx, userRules, report); err != nil {
		return found, err
	}
	if report.Sampled != nil && len(report.Devices) == 0 && scope.SkipNS+scope.ForNS != 0 {
		report.Notes = append(report.Notes, schemas.Note{Text: "There are no GPU ops to measure the window from, so the report covers all samples. Give the window as a start and an end time."})
	}
	report.Serving = servingPhases(found.steps)
	if report.SlowestStep, err = s.slowestStep(ctx, found.steps); err != nil {
		return found, err
	}
	if report.Balance, err = s.balance(ctx, found.steps); err != nil {
		return found, err
	}
	if err := s.addLines(ctx, report); err != nil {
		return found, err
	}
	found.model, err = s.addWork(ctx, report)
	return found, err
}

// completeReport adds the parts that need the simulator. It runs no query.
func (s *snapshot) completeReport(found queried, report *schemas.Report) error {
	if err := s.addFindings(found.ruleResults, report); err != nil {
		return err
	}
	if s.wantsCombinations && s.predicted != nil && s.predicted.trusted {
		report.Combinations = s.predicted.combinations(report)
	}
	report.MFU = found.model.utilization(found.steps, *report)
	return nil
}

// addTablesAndNotes fills the parts of a report that describe the timeline. It calls addTime.
func (s *snapshot) addTablesAndNotes(ctx context.Context, report *schemas.Report) error {
	err := s.addTime(ctx, report)
	// The order of joins decides how calls with equal times are numbered, and that has been done now.
	if s.keepJoinOrder != nil {
		s.keepJoinOrder()
	}
	if err == nil && s.amounts["gpu_sources"] > 0 {
		err = s.materialize(ctx, "operator_shapes")
	}
	queryInto(ctx, s, "top_kernels", &report.Kernels, &err)
	queryInto(ctx, s, "copy_rates", &report.Copies, &err)
	queryInto(ctx, s, "operator_rates", &report.Operators, &err)
	if err == nil {
		report.Notes, err = s.notes(ctx)
	}
	if err == nil {
		err = s.addMemory(ctx, report)
	}
	if err == nil {
		err = s.addCollectives(ctx, report)
	}
	for i := range report.Kernels {
		report.Kernels[i].Name = kernelname.Readable(report.Kernels[i].FullName)
	}
	return err
}

package analytics

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/schemas"
)

// Analyze reports on the GPU timelines in a scope. A scope without ops gives an empty report.
func Analyze(ctx context.Context, db *sql.DB, scope schemas.Scope) (report schemas.Report, err error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return report, err
	}
	defer s.end()
	if report.Runs, err = s.choose(ctx, scope); err != nil {
		return report, err
	}
	if report.Findings, err = lowUtilization(ctx, s); err != nil {
		return report, err
	}
	if report.Devices, err = rowsOf[schemas.DeviceTime](ctx, s, load("device_time")); err != nil {
		return report, err
	}
	if report.Kernels, err = rowsOf[schemas.KernelTotal](ctx, s, load("top_kernels")); err != nil {
		return report, err
	}
	for i := range report.Kernels {
		report.Kernels[i].Name = kernelname.Readable(report.Kernels[i].FullName)
	}
	if len(report.Devices) > 0 {
		report.Score = schemas.Some(100.0)
		for _, finding := range report.Findings {
			report.Score.V -= finding.SavingPct.V
		}
	}
	return report, nil
}

// choose finds the scope's runs, and sets the parameters that confine relations to the scope.
func (s *snapshot) choose(ctx context.Context, scope schemas.Scope) ([]schemas.ReportRun, error) {
	switch {
	case scope.From.IsZero() && scope.To.IsZero():
		s.given.setNull("from_ns")
		s.given.setNull("to_ns")
	case scope.From.Unix() >= 0 && scope.From.Before(scope.To) && scope.To.Year() < lastYear:
		s.given.setInteger("from_ns", scope.From.UnixNano())
		s.given.setInteger("to_ns", scope.To.UnixNano())
	default:
		return nil, badRequest{errors.New("a time window needs a start and a later end, both between 1970 and 2261")}
	}
	labels, err := json.Marshal(append([]string{}, scope.Runs...))
	if err != nil {
		return nil, err
	}
	s.given.setText("labels", string(labels))
	runs, err := rowsOf[schemas.ReportRun](ctx, s, load("chosen_runs"))
	if err != nil {
		return nil, err
	}
	for _, label := range scope.Runs {
		if !slices.ContainsFunc(runs, func(r schemas.ReportRun) bool { return r.Run == label }) {
			return nil, unknownRun(label)
		}
	}
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.RunID.String()
	}
	s.given.setText("run_ids", "["+strings.Join(ids, ", ")+"]")
	return runs, nil
}

// lastYear is when Unix nanoseconds leave 64 bits.
const lastYear = 2262

package analytics

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// openRun is a row of open_runs.sql.
type openRun struct {
	Run       string `json:"run"`
	FromNS    int64  `json:"from_ns"`
	ToNS      int64  `json:"to_ns"`
	ArrivedNS int64  `json:"arrived_ns"`
}

// hideRowsBefore hides the large tables behind views of the rows that arrived from a time on. Some queries of a report read
// all rows of a run whatever the window, which takes ever longer as a job goes on.
func (s *snapshot) hideRowsBefore(ctx context.Context, arrivedNS int64) error {
	var database string
	err := s.scan(ctx, "SELECT current_database()", nil, &database)
	for _, table := range []string{"gpu_ops", "host_ops", "stack_samples"} {
		if err == nil {
			err = direct.Scan(ctx, s.conn, fmt.Sprintf(`CREATE TEMP VIEW %s AS FROM %q.main.%[1]s WHERE arrived >= make_timestamp(%[3]d)`, table, database, arrivedNS/1000), nil)
		}
	}
	return err
}

// EvaluateAlerts is the hub's periodic check. It runs the fleet rules on the window that ends now,
// and the timeline rules on the latest part of each run that is still open. The alerts have no id or
// times yet. If there is an error, the alerts that were found are still returned, but may be incomplete.
func EvaluateAlerts(ctx context.Context, db *sql.DB, window time.Duration, thresholds map[string]float64) ([]schemas.Alert, error) {
	alerts, runs, err := evaluateFleet(ctx, db, window, thresholds)
	for _, run := range runs {
		scope := schemas.Scope{Runs: []string{run.Run}, From: time.Unix(0, run.FromNS), To: time.Unix(0, run.ToNS)}
		report, runErr := analyze(ctx, db, schemas.ReportRequest{Scope: scope, Thresholds: thresholds}, &run)
		if runErr != nil {
			err = errors.Join(err, fmt.Errorf("run %s: %w", run.Run, runErr))
			continue
		}
		for _, f := range report.Findings {
			// A finding with cases comes from a fleet rule, and evaluateFleet has reported it already.
			if f.Cases == nil {
				alerts = append(alerts, alertOfRun(f, run.Run, report.Runs[0].RunID.String()))
			}
		}
	}
	return alerts, err
}

func alertOfRun(f schemas.Finding, run, runID string) schemas.Alert {
	return schemas.Alert{Rule: f.Rule, RunID: runID, Case: schemas.Case{Subject: run, Priority: f.Priority, Evidence: "Run " + run + ": " + f.Evidence, Action: f.Action}}
}

// evaluateFleet runs the fleet rules, and lists the runs that are still open.
func evaluateFleet(ctx context.Context, db *sql.DB, window time.Duration, thresholds map[string]float64) (alerts []schemas.Alert, runs []openRun, err error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, nil, err
	}
	defer s.close()
	if err := s.setThresholds(nil, thresholds); err != nil {
		return nil, nil, err
	}
	now := time.Now().UnixNano()
	s.setFleetWindow(max(0, now-window.Nanoseconds()), now)
	s.params.setText("run_ids", "[]")
	s.params.setInteger("min_rollup_window_ns", rollupWindowOfChecks.Nanoseconds())
	list := newFindingList()
	err = s.runFleetRules(ctx, list, &schemas.Report{})
	sortFindings(list.findings)
	queryInto(ctx, s, "open_runs", &runs, &err)
	if alerts = alertsOfCases(list.findings); err == nil {
		err = s.nameOwners(ctx, alerts)
	}
	return alerts, runs, err
}

// alertsOfCases returns one alert for each case of the fleet rules' findings.
func alertsOfCases(findings []schemas.Finding) (alerts []schemas.Alert) {
	for _, finding := range findings {
		for _, c := range finding.Cases {
			alerts = append(alerts, schemas.Alert{Rule: finding.Rule, Case: c})
		}
	}
	return alerts
}

// StoredFindings lists the hub's open findings, highest priority first. Unless closedSince is zero,
// the findings that have closed since that time follow.
func StoredFindings(ctx context.Context, db *sql.DB, closedSince time.Time) ([]schemas.Alert, error) {
	since, _, err := windowBounds(schemas.Scope{From: closedSince})
	if err != nil {
		return nil, err
	}
	return queryFile[schemas.Alert](ctx, db, "stored_findings", func(p parameters) {
		if !closedSince.IsZero() {
			p.setInteger("since_ns", since)
		}
	})
}

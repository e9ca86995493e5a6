package analytics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// A window of at least this length is read from the per-minute rollups in the archive, which is
// faster than reading every sample but misses the partial minute at each end. The hub's periodic
// checks switch sooner than reports do, because the next check covers what one misses.
const (
	rollupWindowOfReports = 30 * time.Minute
	rollupWindowOfChecks  = 10 * time.Minute
)

// runFleetRules runs the rules in sql/fleet/rules on the telemetry of the whole fleet, or on the
// samples that were taken during the selected runs. It also sets report.Sampled.
func (s *snapshot) runFleetRules(ctx context.Context, list *findingList, report *schemas.Report) error {
	if s.amounts[amountFleet]+s.amounts[amountSampledRuns] == 0 {
		return nil
	}
	if s.amounts[amountFleet] == 0 {
		if telemetry, err := onlyRow(queryRows[struct{ Found bool }](ctx, s, "any_telemetry")); err != nil || !telemetry.Found {
			return err
		}
	}
	if err := s.enableRollups(ctx); err != nil {
		return err
	}
	if err := s.materialize(ctx, "faults", "sample_counts"); err != nil {
		return err
	}
	// If a run has a timeline, the timeline rules explain its idle time better than samples can.
	if s.amounts[amountFleet] > 0 || len(report.Devices) == 0 {
		s.amounts[amountUntracedSamples] = s.amounts["sample_counts"]
	}
	if s.amounts["sample_counts"] > 0 {
		coverage, err := onlyRow(queryRows[schemas.SampleCoverage](ctx, s, "sample_coverage"))
		if err != nil {
			return err
		}
		report.Sampled = &coverage
	}
	return s.runRules(ctx, filesIn(fleetRulesFolder), list.addFleetFinding)
}

// enableRollups lets queries about the fleet read the archive's per-minute rollups instead of the samples.
// The rollups were counted with the default thresholds of sample_counts.sql, so they are not used if one of those was changed.
func (s *snapshot) enableRollups(ctx context.Context) error {
	if s.amounts[amountFleet] == 0 {
		return nil
	}
	for name, value := range loadSQL("sample_counts").thresholds {
		if s.thresholds[name] != value {
			return nil
		}
	}
	cutoff, err := queryRows[timeRange](ctx, s, "rollup_cutoff")
	if len(cutoff) > 0 && cutoff[0].LastNS.Valid {
		s.params.setInteger("rollup_cutoff_ns", cutoff[0].LastNS.V)
	}
	return err
}

// addFleetFinding makes one finding from the rows of a fleet rule. Each row becomes a case about one
// subject, such as a GPU or a job. The case with the highest priority supplies the finding's own text.
func (l *findingList) addFleetFinding(rule sqlFile, rows []untypedRow, query string) error {
	slices.SortStableFunc(rows, func(a, b untypedRow) int { return b.priority().Compare(a.priority()) })
	evidenceTemplate, actionTemplate := rule.section("Evidence"), rule.section("Action")
	cases := make([]schemas.Case, len(rows))
	for i, row := range rows {
		evidence, evidenceErr := renderTemplate(evidenceTemplate, rows[i:i+1])
		action, actionErr := renderTemplate(actionTemplate, rows[i:i+1])
		if err := errors.Join(evidenceErr, actionErr); err != nil {
			return err
		}
		cases[i] = schemas.Case{
			Subject: row["subject"].String(), Host: row["host"].String(), UUID: row["gpu_uuid"].String(), UUIDs: row["gpu_uuids"].String(),
			Priority: row.priority(), Evidence: asSentence(evidence), Action: action,
		}
	}
	finding := schemas.Finding{Rule: rule.name, Priority: cases[0].Priority, Evidence: cases[0].Evidence, Action: cases[0].Action, SQL: query, Cases: cases}
	var summaryErr, totalErr error
	l.summaries[rule.name], summaryErr = renderTemplate(rule.section("Summary"), rows)
	if len(rows) > 1 {
		var total string
		rows[0]["cases"] = schemas.JSON(fmt.Sprint(len(rows)))
		total, totalErr = renderTemplate(rule.section("Total"), rows)
		finding.Evidence = total + " " + finding.Evidence
	}
	l.findings = append(l.findings, finding)
	return cmp.Or(summaryErr, totalErr)
}

package analytics

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/schemas"
)

// firedRule is a timeline rule or a user's rule that returned rows.
type firedRule struct {
	sqlFile
	rows []untypedRow
	// query reproduces the rows.
	query string
	// fix is nil for a symptom.
	fix   *fix
	where []schemas.Cause
}

// ruleResults has the timeline rules and the user's rules that fired, and the findings of the fleet rules.
type ruleResults struct {
	fired []firedRule
	fleet *findingList
}

// runAllRules runs the timeline rules, the user's rules and the fleet rules. The report must have its Devices already.
func (s *snapshot) runAllRules(ctx context.Context, userRules []sqlFile, report *schemas.Report) (results ruleResults, err error) {
	var spanNS float64
	if s.hasTimeline(report) {
		if results.fired, err = s.runTimelineRules(ctx); err != nil {
			return results, err
		}
		for _, device := range report.Devices {
			spanNS += float64(device.SpanNS)
		}
	}
	ofUser, err := s.runUserRules(ctx, userRules, spanNS)
	if err != nil {
		return results, err
	}
	results.fired, results.fleet = append(results.fired, ofUser...), newFindingList()
	if s.hasTimeline(report) {
		if err := s.placeFindings(ctx, results.fired); err != nil {
			return results, err
		}
	}
	return results, s.runFleetRules(ctx, results.fleet, report)
}

func (s *snapshot) hasTimeline(report *schemas.Report) bool {
	return s.amounts["gpu_sources"] > 0 && len(report.Devices) > 0
}

// runTimelineRules runs the built-in rules on the scope's timeline.
func (s *snapshot) runTimelineRules(ctx context.Context) (fired []firedRule, err error) {
	conditions, err := queryRows[struct {
		Term   string
		Amount float64
	}](ctx, s, "rule_conditions")
	if err != nil {
		return nil, err
	}
	for _, condition := range conditions {
		s.amounts[condition.Term] = condition.Amount
	}
	// The timeline is needed for collective_matches, which rules have as a condition.
	if _, err := s.loadTimeline(ctx); err != nil {
		return nil, err
	}
	if err := s.materialize(ctx, "operator_shapes"); err != nil {
		return nil, err
	}
	if s.shouldRun(loadSQL("launch_configs")) {
		if err := s.materialize(ctx, "launch_configs"); err != nil {
			return nil, err
		}
	}
	if err := s.planFusion(ctx); err != nil {
		return nil, err
	}
	if err := s.recognizeKernels(ctx); err != nil {
		return nil, err
	}
	err = s.runRules(ctx, filesIn(timelineRulesFolder), func(rule sqlFile, rows []untypedRow, query string) error {
		found := firedRule{sqlFile: rule, rows: rows, query: query}
		if _, hasFix := rows[0]["edits"]; hasFix {
			// The ids in the edits mean nothing outside this report.
			found.query, found.fix = "SELECT * EXCLUDE (edits) FROM (\n"+query+"\n)", &fix{rule: rule.name}
			found.fix.laborious = slices.Equal(rule.section("Effort"), []string{"high"})
			if found.fix.edits, err = decodeEdits(rows, s.opGroups); err != nil {
				return fmt.Errorf("%s.sql: %w", rule.name, err)
			}
		}
		if _, hasOps := rows[0]["ops"]; hasOps && found.fix == nil {
			found.query = "SELECT * EXCLUDE (ops) FROM (\n" + query + "\n)"
		}
		fired = append(fired, found)
		return nil
	})
	return fired, err
}

// decodeEdits reads the column edits of a rule's rows. SQL numbers calls and ops from 1, and the simulator from 0.
// An edit can name one of the groups instead of listing its ops.
func decodeEdits(rows []untypedRow, groups [][]int32) (all []sim.Edit, err error) {
	for _, row := range rows {
		var edits []struct {
			sim.Edit
			Group *int
		}
		if err := json.Unmarshal([]byte(cmp.Or(row["edits"], "[]")), &edits); err != nil {
			return nil, err
		}
		for _, edit := range edits {
			for i := range edit.IDs {
				edit.IDs[i]--
			}
			if edit.Group != nil {
				edit.IDs = groups[*edit.Group]
			}
			all = append(all, edit.Edit)
		}
	}
	return all, nil
}

// runUserRules runs the user's rules. Their savings are shares of spanNS, the traced time summed over the GPUs.
func (s *snapshot) runUserRules(ctx context.Context, rules []sqlFile, spanNS float64) (fired []firedRule, err error) {
	for _, rule := range rules {
		found := firedRule{sqlFile: rule}
		found.rows, found.query, err = s.runUserRule(ctx, rule)
		if err == nil && len(found.rows) == 0 {
			continue
		} else if err != nil {
			return nil, badRequestf("rule %s: %w", rule.name, err)
		}
		if _, hasSaving := found.rows[0]["saving_ns"]; hasSaving {
			var ns float64
			ns, err = sumColumn(found.rows, "saving_ns")
			if found.fix = (&fix{rule: rule.name}); spanNS > 0 {
				found.fix.statedPct = min(100, max(0, 100*ns/spanNS))
			}
		} else if !found.rows[0].priority().Valid() {
			err = errors.New("it needs a column saving_ns, or a column priority that is low, medium, high or critical")
		}
		if err != nil {
			return nil, badRequestf("rule %s: %w", rule.name, err)
		}
		fired = append(fired, found)
	}
	return fired, nil
}

// ResolveFixes returns the rules that a user's names stand for, each once. Letter case, surrounding spaces and empty
// names are ignored. A name that is neither a built-in rule nor one of the user's is an error.
func ResolveFixes(names []string, userRules []schemas.Rule) (rules []string, err error) {
	var known, withFix []string
	for _, rule := range slices.Concat(filesIn(timelineRulesFolder), filesIn(fleetRulesFolder)) {
		if known = append(known, rule.name); rule.section("Saving") != nil {
			withFix = append(withFix, rule.name)
		}
	}
	for _, rule := range userRules {
		known, withFix = append(known, rule.Name), append(withFix, rule.Name)
	}
	for _, name := range names {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		// An exact match wins, because a user's rule may differ from another only in case.
		i := slices.Index(known, name)
		if i < 0 {
			i = slices.IndexFunc(known, func(rule string) bool { return strings.EqualFold(rule, name) })
		}
		if i < 0 {
			return nil, badRequestf("no rule is called %q; these have a fix: %s", name, strings.Join(withFix, ", "))
		}
		if !slices.Contains(rules, known[i]) {
			rules = append(rules, known[i])
		}
	}
	return rules, nil
}

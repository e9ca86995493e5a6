package analytics

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/analytics/internal/guard"
	"github.com/gpudyno/gpudyno/analytics/internal/querylimit"
	"github.com/gpudyno/gpudyno/schemas"
)

const maxUserRuleRows = 10_000

// scopeParameters are the parameters that a user's rule may use without declaring them.
var scopeParameters = []string{"run_ids", "host", "device", "from_ns", "to_ns"}

var ruleNamePattern = regexp.MustCompile(`^[\pL\d][\pL\d_. -]*$`)

const maxRuleNameLetters = 64

// parseUserRules parses and validates users' rules. These may read only the public tables, so that the
// built-in SQL files can change without breaking them.
func parseUserRules(rules []schemas.Rule) (parsed []sqlFile, err error) {
	for _, rule := range rules {
		folder := builtInFiles()[rule.Name].folder
		if folder == timelineRulesFolder || folder == fleetRulesFolder || slices.ContainsFunc(parsed, func(r sqlFile) bool { return r.name == rule.Name }) {
			return nil, badRequestf("there is already a rule called %s; choose another name", rule.Name)
		}
		if !ruleNamePattern.MatchString(rule.Name) || utf8.RuneCountInString(rule.Name) > maxRuleNameLetters {
			return nil, badRequestf("%q cannot name a rule; use up to %d letters, digits and underscores", rule.Name, maxRuleNameLetters)
		}
		r, err := parseSQLFile(rule.Name, strings.ReplaceAll(rule.SQL, "\r\n", "\n"))
		if err != nil {
			return nil, badRequestf("rule %s: %w", rule.Name, err)
		}
		if r.section("Evidence") == nil || r.section("Action") == nil {
			return nil, badRequestf("rule %s: the comment at its top needs the lines `-- Evidence: ...` and `-- Action: ...`", r.name)
		}
		// The files in sql/timeline/user_views shadow the tables of the same names, and restrict them to the scope.
		r.reads = []string{"gpu_ops", "host_ops"}
		parsed = append(parsed, r)
	}
	return parsed, nil
}

// runUserRule runs a user's rule under the same guard and limits as a user's query.
// It also returns the standalone query that it ran.
func (s *snapshot) runUserRule(ctx context.Context, rule sqlFile) (rows []untypedRow, query string, err error) {
	for _, name := range placeholders(rule.body) {
		if _, declared := s.thresholds[name]; !declared && !slices.Contains(scopeParameters, name) {
			return nil, "", fmt.Errorf("$%s has no value; declare it at the top, as in `--   $%[1]s = 10`", name)
		}
	}
	// Check the rule with its header first, so that the line number in a syntax error matches the user's file.
	if err := guard.CheckWithParameters(ctx, s.conn, rule.header+rule.body); err != nil {
		return nil, "", err
	}
	rule.body = strings.TrimRight(s.params.inline(rule.body), "; \t\n")
	query = rule.standalone(s.params)
	runnable, err := runnableQuery(ctx, s.conn, query, false)
	if err != nil {
		return nil, "", err
	}
	err = querylimit.Run(ctx, s.conn, func() (err error) {
		rows, err = decodeRows[untypedRow](ctx, s, withSizeLimit(fmt.Sprintf("FROM query($1::VARCHAR) LIMIT %d", maxUserRuleRows+1)), runnable)
		return err
	})
	if err != nil {
		return nil, "", stripQuotedSQL(err)
	}
	if len(rows) > maxUserRuleRows {
		return nil, "", fmt.Errorf("it returns more than %d rows; group them", maxUserRuleRows)
	}
	return rows, query, nil
}

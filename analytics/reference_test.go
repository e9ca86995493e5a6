package analytics

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/doctest"
)

const rulesPage = "../docs/reference/rules.md"

func TestReferenceListsEveryRuleAndThreshold(t *testing.T) {
	withSaving, withPriority := "| Rule | Question | What the simulator changes |\n|---|---|---|\n", "| Rule | Question | Priority |\n|---|---|---|\n"
	fleet := withPriority
	for _, rule := range filesIn(timelineRulesFolder) {
		if slices.Contains(headerSection(rule.header, "Columns"), "edits") {
			withSaving += ruleTableRow(t, rule, strings.Join(rule.section("Saving"), " "))
		} else {
			withPriority += ruleTableRow(t, rule, description(rule, "priority"))
		}
	}
	for _, rule := range filesIn(fleetRulesFolder) {
		fleet += ruleTableRow(t, rule, description(rule, "priority"))
	}
	jobs := withPriority
	for _, rule := range filesIn(jobRulesFolder) {
		jobs += ruleTableRow(t, rule, description(rule, "priority"))
	}
	doctest.Generated(t, rulesPage, "job rules", jobs)
	doctest.Generated(t, rulesPage, "timeline rules with a saving", withSaving)
	doctest.Generated(t, rulesPage, "timeline rules without a saving", withPriority)
	doctest.Generated(t, rulesPage, "fleet rules", fleet)

	const heading = "| Name | Default | Meaning | Declared in |\n|---|---|---|---|\n"
	timelineThresholds, fleetThresholds := heading, heading
	for _, threshold := range reportThresholds {
		timelineThresholds += fmt.Sprintf("| `%s` | %s | %s | |\n", threshold.name, strconv.FormatFloat(threshold.value, 'f', -1, 64), threshold.meaning)
	}
	for _, folder := range []string{"timeline", timelineRulesFolder} {
		timelineThresholds += thresholdTableRows(folder)
	}
	for _, folder := range []string{"fleet", fleetRulesFolder} {
		fleetThresholds += thresholdTableRows(folder)
	}
	jobThresholds := heading + thresholdTableRows("jobs") + thresholdTableRows(jobRulesFolder)
	for name := range builtInThresholds() {
		if n := strings.Count(timelineThresholds+fleetThresholds+jobThresholds, "\n| `"+name+"` |"); n != 1 {
			t.Errorf("the threshold %s is listed %d times", name, n)
		}
	}
	doctest.Generated(t, rulesPage, "timeline thresholds", timelineThresholds)
	doctest.Generated(t, rulesPage, "fleet thresholds", fleetThresholds)
	doctest.Generated(t, rulesPage, "job thresholds", jobThresholds)
}

// ruleTableRow takes the rule's question from the first paragraph of its header.
func ruleTableRow(t *testing.T, rule sqlFile, outcome string) string {
	t.Helper()
	if outcome == "" {
		t.Errorf("the header of %s.sql needs a section Saving, or a column priority", rule.name)
	}
	question, _, _ := strings.Cut(rule.header, "\n--\n")
	return fmt.Sprintf("| %s | %s | %s |\n", linkTo(rule), markdown(question), markdown(outcome))
}

// thresholdTableRows gives the first sentence of each description. The rest is the reason for the default.
func thresholdTableRows(folder string) (rows string) {
	for _, f := range filesIn(folder) {
		for _, name := range slices.Sorted(maps.Keys(f.thresholds)) {
			meaning, _, _ := strings.Cut(markdown(description(f, `\$`+name+` = \S+`)), ". ")
			rows += fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, strconv.FormatFloat(f.thresholds[name], 'f', -1, 64), asSentence(meaning), linkTo(f))
		}
	}
	return rows
}

// description returns the text, with its continuation lines, of the parameter or column that matches pattern.
func description(f sqlFile, pattern string) string {
	if match := regexp.MustCompile(`(?m)^--   ` + pattern + `  +(.*\n(?:--    .*\n)*)`).FindStringSubmatch(f.header); match != nil {
		return match[1]
	}
	return ""
}

func linkTo(f sqlFile) string {
	return fmt.Sprintf("[`%s`](../../analytics/sql/%s/%[1]s.sql)", f.name, f.folder)
}

// markdown joins comment lines into one, and marks 'values' and $parameters as code.
func markdown(text string) string {
	text = strings.Join(strings.Fields(regexp.MustCompile(`(?m)^--`).ReplaceAllString(text, "")), " ")
	return regexp.MustCompile(`'(\w+)'|\$(\w+)`).ReplaceAllString(text, "`$1$2`")
}

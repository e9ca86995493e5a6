package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// findingRow is a row of CSV: one case of a finding on telemetry, or a whole finding on a timeline.
type findingRow struct {
	Rule      string               `json:"rule"`
	SavingPct schemas.Opt[float64] `json:"saving_pct"`
	schemas.Case
	// The finding's first place, as in schemas.Cause.
	File      string             `json:"file"`
	Line      schemas.Opt[int32] `json:"line"`
	Function  string             `json:"function"`
	Text      string             `json:"text"`
	FirstLine *bool              `json:"first_line"`
	Inside    string             `json:"inside"`
}

func findingRows(findings []schemas.Finding) (rows []findingRow) {
	for _, f := range findings {
		cases := f.Cases
		if cases == nil {
			cases = []schemas.Case{{Priority: f.Priority, Evidence: f.Evidence, Action: f.Action}}
		}
		row := findingRow{Rule: f.Rule, SavingPct: f.SavingPct}
		if len(f.Where) > 0 {
			first := f.Where[0]
			row.File, row.Line, row.FirstLine = EscapeControls(first.File, ""), first.Line, &first.FirstLine
			row.Function, row.Inside = EscapeControls(first.Function, ""), EscapeControls(first.Inside, "")
			row.Text = EscapeControls(strings.TrimSpace(first.Text), "")
		}
		for _, row.Case = range cases {
			rows = append(rows, row)
		}
	}
	return rows
}

// findingsToExplain picks the findings that are shown with their evidence and fix: the first few of the plan, then the
// first few others, all those on telemetry, and that of a job that has slowed.
// low_utilization is explained only if it comes first, because a finding that names the cause says more.
func findingsToExplain(report schemas.Report, full bool) (explained []schemas.Finding) {
	for i, f := range inPlanOrder(report) {
		if full || i == 0 || f.Cases != nil || f.Rule == "job_slowed" || i < briefFindings && f.Rule != "low_utilization" {
			explained = append(explained, f)
		}
	}
	return explained
}

// inPlanOrder returns the findings of the plan in its order, followed by the others. With several runs the plan
// is that of only one, so the findings keep their order.
func inPlanOrder(report schemas.Report) []schemas.Finding {
	if len(report.Runs) > 1 {
		return report.Findings
	}
	place := func(f schemas.Finding) int {
		if i := planIndex(report.Plan, f.Rule); i >= 0 {
			return i
		}
		return len(report.Plan)
	}
	return slices.SortedStableFunc(slices.Values(report.Findings), func(a, b schemas.Finding) int { return place(a) - place(b) })
}

func planIndex(plan []schemas.PlanStep, rule string) int {
	return slices.IndexFunc(plan, func(step schemas.PlanStep) bool { return step.Rule == rule })
}

// findings adds a paragraph for each of explained, and then one line that names the report's other findings.
func (p *Page) findings(report schemas.Report, explained []schemas.Finding, full bool) {
	for _, finding := range explained {
		if finding.Cases != nil {
			p.cases(finding, full)
			continue
		}
		p.Line("")
		p.Line(findingTitle(finding, report))
		p.where(finding.Where, full)
		p.Paragraph("  ", finding.Evidence)
		p.Paragraph("  ", "Fix: "+finding.Action)
	}
	var rest []string
	for _, finding := range inPlanOrder(report) {
		if !slices.ContainsFunc(explained, func(f schemas.Finding) bool { return f.Rule == finding.Rule }) {
			rest = append(rest, findingTitle(finding, report))
		}
	}
	if rest != nil {
		p.Paragraph("", "Also found: "+strings.Join(rest, ", "))
	}
}

// minExtraInPlanPct is how much more a fix must save in the plan than alone for its title to give both.
const minExtraInPlanPct = 2

func findingTitle(f schemas.Finding, report schemas.Report) string {
	if report.Replay != nil && !report.Replay.Trusted {
		return fmt.Sprintf("%s (%s)", f.Rule, f.Priority)
	}
	if !f.SavingPct.Valid {
		return fmt.Sprintf("%s (%s, a symptom)", f.Rule, f.Priority)
	}
	if i := planIndex(report.Plan, f.Rule); i > 0 && len(report.Runs) == 1 {
		if pct := report.Plan[i].TotalSavingPct - report.Plan[i-1].TotalSavingPct; pct >= f.SavingPct.V+minExtraInPlanPct {
			return fmt.Sprintf("%s (%s, a fix saves %s in the plan, %s alone)", f.Rule, f.Priority, Figure(schemas.Some(pct), "%"), Figure(f.SavingPct, "%"))
		}
	}
	return fmt.Sprintf("%s (%s, a fix saves %s)", f.Rule, f.Priority, Figure(f.SavingPct, "%"))
}

// cases adds a finding on telemetry, which has a case for each GPU, host or job that the rule fired on.
// Cases share a heading only if they have the same priority and the same fix.
func (p *Page) cases(finding schemas.Finding, full bool) {
	pending := slices.Clone(firstUnlessFull(finding.Cases, briefCases, full))
	omitted := len(finding.Cases) - len(pending)
	// The finding's own evidence is the total over all cases, followed by the first case's.
	pending[0].Evidence = finding.Evidence
	for len(pending) > 0 {
		first := pending[0]
		sameHeading := func(c schemas.Case) bool { return c.Priority == first.Priority && c.Action == first.Action }
		p.Line("")
		p.Line(fmt.Sprintf("%s (%s)", finding.Rule, first.Priority))
		for _, c := range pending {
			if sameHeading(c) {
				p.Paragraph("  ", c.Evidence)
			}
		}
		p.Paragraph("  ", "Fix: "+first.Action)
		pending = slices.DeleteFunc(pending, sameHeading)
	}
	if omitted > 0 {
		p.Line(fmt.Sprintf("  --full shows %d more.", omitted))
	}
}

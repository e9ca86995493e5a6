package render

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// plan adds the fixes in the order in which to make them, each with the step time or the saving up to it.
// They form one sentence, or a list if their places are known.
func (p *Page) plan(report schemas.Report) {
	if len(report.Plan) == 0 {
		return
	}
	var now, fixes []string
	if report.StepMS.Valid {
		now = []string{milliseconds(report.StepMS.V) + " a step"}
	}
	var rows [][]string
	var widths [2]int
	for i, step := range report.Plan {
		outcome := Figure(schemas.Some(step.TotalSavingPct), "% saved")
		if step.StepMS.Valid {
			outcome = milliseconds(step.StepMS.V)
		}
		fixes = append(fixes, step.Fix+" → "+outcome)
		rows = append(rows, []string{fmt.Sprintf("  %d. %s", i+1, step.Fix), "→ " + outcome})
		widths = [2]int{max(widths[0], utf8.RuneCountInString(rows[i][0])), max(widths[1], utf8.RuneCountInString(rows[i][1]))}
	}
	placed, room := false, pageWidth-widths[0]-widths[1]-4
	for i, step := range report.Plan {
		// With several runs, a rule's finding may be from another run than the plan.
		at := slices.IndexFunc(report.Findings, func(f schemas.Finding) bool { return f.Rule == step.Rule && len(f.Where) > 0 })
		if at >= 0 && len(report.Runs) == 1 {
			rows[i], placed = append(rows[i], placeText(report.Findings[at].Where[0].Place, room)), true
		}
	}
	subject := map[int]string{1: "That fix is", 2: "Both fixes are"}[len(report.Plan)]
	if subject == "" {
		subject = fmt.Sprintf("All %d fixes are", len(report.Plan))
	}
	totalPct := report.Plan[len(report.Plan)-1].TotalSavingPct
	if !placed {
		p.Paragraph("", "Plan: "+strings.Join(append(now, fixes...), "; ")+"."+worth(subject, totalPct))
		return
	}
	heading := "Plan:"
	if now != nil {
		heading += " " + now[0] + "."
	}
	p.Line(heading + worth(strings.Replace(subject, "That", "This", 1), totalPct))
	p.Table("lll", rows...)
}

// worth is a sentence that gives a saving as a speed-up. It is empty for a saving of all the time.
func worth(subject string, savingPct float64) string {
	if savingPct >= 100 {
		return ""
	}
	return " " + subject + " worth " + units.Figure(100/(100-savingPct)) + "x."
}

func milliseconds(ms float64) string { return units.Duration(1e6 * ms) }

func (p *Page) verdict(report schemas.Report) {
	if report.Score.Valid {
		p.Line(fmt.Sprintf("Score %.0f of 100. %s", report.Score.V, report.Summary))
	} else {
		p.Line("No score. " + report.Summary)
	}
}

// whatIf answers --fix.
func (p *Page) whatIf(report schemas.Report) {
	if report.WhatIf == nil || !report.WhatIf.SavingPct.Valid {
		return
	}
	text := "Fixing " + units.List(report.WhatIf.Fixes) + " saves " + Figure(report.WhatIf.SavingPct, "%")
	if report.WhatIf.StepMS.Valid {
		text += ": a step goes from " + milliseconds(report.StepMS.V) + " to " + milliseconds(report.WhatIf.StepMS.V)
	}
	withoutFinding := slices.DeleteFunc(slices.Clone(report.WhatIf.Fixes), func(rule string) bool {
		return slices.ContainsFunc(report.Findings, func(f schemas.Finding) bool { return f.Rule == rule && f.SavingPct.Valid })
	})
	if len(withoutFinding) > 0 {
		text += ". Little or nothing was found to fix for " + units.List(withoutFinding)
	}
	p.Paragraph("", text+".")
}

func (p *Page) replay(replay *schemas.Replay) {
	if replay != nil && replay.Trusted { // otherwise a note gives the error
		p.Line("")
		p.Paragraph("", fmt.Sprintf("Savings are predicted by replaying the trace, without the profiler's cost. A replay of the unchanged trace is %.1f%% off.", replay.ErrorPct))
	}
}

package render

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// How many of each a report shows without --full.
const (
	briefPlaces  = 3
	briefLines   = 3
	briefModules = 4
)

const (
	// briefMinPlacePct is the share of a finding that a place after the first needs, to be shown without --full.
	briefMinPlacePct = 10
	// wholeFindingPct is the share from which a finding's only place is shown without its share.
	wholeFindingPct = 90
	// nameWidth is where the name of a function, range or module is cut. A path is never cut, so that it can be opened.
	nameWidth = 60
	// minSourceWidth is how much of its source text a place keeps, even if a long path leaves no room for it.
	minSourceWidth = 30
	// lineColumnsWidth is about what the columns of numbers take in the table of lines.
	lineColumnsWidth = 28
)

// placeText gives a place as a terminal can open it, followed by what is there: "train.py:25  ids = next(loader)".
// The source text is cut so that the whole fits in width.
func placeText(place schemas.Place, width int) string {
	function, text := Truncate(place.Function, nameWidth), strings.TrimSpace(place.Text)
	if place.File == "" {
		return "in the range " + function
	}
	location := shortPath(place.File)
	if place.Line.Valid {
		location += fmt.Sprintf(":%d", place.Line.V)
	}
	switch {
	case place.Part != "":
		return location + "  the trainer calls " + Truncate(place.Part, nameWidth)
	case place.FirstLine && function == "<module>":
		return shortPath(place.File) + "  somewhere in its top-level code"
	case place.FirstLine:
		return location + "  somewhere in " + function + ", which begins here"
	case text == "":
		return location + "  in " + function
	}
	return location + "  " + Truncate(text, max(minSourceWidth, width-utf8.RuneCountInString(location)-2))
}

// shortPath makes a path beneath the working directory relative, and leaves any other as it is.
func shortPath(path string) string {
	dir, err := os.Getwd()
	if err != nil {
		return path
	}
	// The shell's name for the directory may pass through a symbolic link, which Python resolves.
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, dir := range []string{dir, resolved} {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsAbs(path) && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}

// where adds the places of a finding. Without full, only the first has a line for the library function inside it.
func (p *Page) where(causes []schemas.Cause, full bool) {
	causes = firstUnlessFull(causes, briefPlaces, full)
	for !full && len(causes) > 1 && causes[len(causes)-1].SharePct < briefMinPlacePct {
		causes = causes[:len(causes)-1]
	}
	for i, cause := range causes {
		share := ""
		if cause.SharePct < wholeFindingPct || len(causes) > 1 {
			share = "  (" + units.Figure(cause.SharePct) + "%)"
		}
		p.Line("  " + placeText(cause.Place, pageWidth-2-len(share)) + share)
		if cause.Inside != "" && (i == 0 || full) && (cause.Part == "" || !strings.HasPrefix(cause.Inside, cause.Part+" ")) {
			p.Line("    inside " + Truncate(cause.Inside, pageWidth-len("    inside ")))
		}
	}
}

// sourceLines adds the GPU time by source line. Without full, it leaves out the lines that are tiny beside the first,
// and a table of only ranges, which says no more than the findings.
func (p *Page) sourceLines(lines []schemas.LineTime, full bool) {
	if !full && !slices.ContainsFunc(lines, func(line schemas.LineTime) bool { return line.File != "" }) {
		return
	}
	rows := [][]string{{"GPU TIME", "SHARE", "GPU IDLE", "SOURCE LINE"}}
	for _, line := range firstUnlessFull(lines, briefLines, full) {
		if full || 100*float64(line.GPUNS+line.IdleNS) >= briefMinSharePct*float64(lines[0].GPUNS+lines[0].IdleNS) {
			rows = append(rows, []string{Nanoseconds(line.GPUNS), fmt.Sprintf("%.1f%%", line.SharePct), Nanoseconds(line.IdleNS),
				placeText(line.Place, pageWidth-lineColumnsWidth)})
		}
	}
	p.Section("rrrl", rows)
}

// moduleSentence names the modules that launched the most GPU time.
func (p *Page) moduleSentence(report schemas.Report) {
	var parts []string
	for _, module := range firstUnlessFull(report.Modules, briefModules, false) {
		if module.SharePct >= briefMinSharePct {
			parts = append(parts, fmt.Sprintf("%s %.0f%%", Truncate(module.Module, nameWidth), module.SharePct))
		}
	}
	text := "By module: "
	if report.StacksSampled {
		text = "By module, estimated from samples: "
	}
	if text += strings.Join(parts, ", ") + "."; report.BackwardPct >= briefMinSharePct {
		text += fmt.Sprintf(" That is only the forward pass: another %.0f%% is the backward pass of all modules.", report.BackwardPct)
	}
	if parts != nil {
		p.Paragraph("", text)
	}
}

func (p *Page) moduleTable(report schemas.Report) {
	rows := [][]string{{"MODULE", "GPU TIME", "SHARE"}}
	if report.StacksSampled {
		rows[0][0] = "MODULE, ESTIMATED"
	}
	for _, module := range report.Modules {
		rows = append(rows, []string{Truncate(module.Module, nameWidth), Nanoseconds(module.GPUNS), units.Figure(module.SharePct) + "%"})
	}
	if len(report.Modules) > 0 && report.BackwardPct >= briefMinSharePct {
		rows = append(rows, []string{"and the backward pass of all modules", "", units.Figure(report.BackwardPct) + "%"})
	}
	p.Section("lrr", rows)
}

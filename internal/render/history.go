package render

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// These formats exist only for Best.
const (
	FormatFlags  Format = "flags"
	FormatHeader Format = "header"
)

// BestFormats lists the formats that Best or DispatchTable accepts.
func BestFormats() []Format {
	return []Format{FormatTable, FormatJSON, FormatCSV, FormatCPP, FormatPython, FormatFlags, FormatHeader}
}

// Best writes a kernel's best known configuration. Compiler flags and headers usually go into a build
// unread, so for those formats the notes and warnings are also sent to log.
func Best(out io.Writer, log *slog.Logger, format Format, best schemas.Best) error {
	if format != FormatFlags && format != FormatHeader {
		return Print(out, format, best, []schemas.Best{best}, func(p *Page) {
			p.Line(best.String())
			rows := [][]string{{"best", describeBest(best)}, {"config", best.Config.String()}}
			for _, note := range best.Notes {
				rows = append(rows, []string{"note", note})
			}
			p.Table("ll", rows...)
		})
	}
	macros, warnings := macrosOf(best.Config)
	warnings = append(warnings, clashWarnings(macros)...)
	for _, note := range best.Notes {
		log.Info(note)
	}
	for _, warning := range warnings {
		log.Warn(warning)
	}
	return Text(out, func(p *Page) {
		if format == FormatFlags {
			writeCompilerFlags(p, macros)
			return
		}
		title := "From gpudyno best: " + best.String() + ", " + describeBest(best)
		writeCHeader(p, slices.Concat([]string{title}, best.Notes, warnings), macros)
	})
}

// describeBest gives a configuration's time and energy, and the measurements that they come from.
func describeBest(best schemas.Best) string {
	noun := "trial"
	if best.Retimed {
		noun = "final timing"
	}
	if best.Trials != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%s, from %d %s (%s)", TimeAndEnergy(best.TimeMS, best.EnergyJ), best.Trials, noun, best.Method)
}

// History lists what has been tuned. filter is what the user asked for, and is named if the list is empty.
func History(out io.Writer, format Format, settings []schemas.SettingSummary, filter schemas.Setting) error {
	return Print(out, format, settings, settings, func(p *Page) {
		if len(settings) == 0 {
			p.Line("No trials" + strings.TrimSuffix(" of "+filter.String(), " of ") + ". They come from `gpudyno tune` and `gpudyno import cache.json`.")
			return
		}
		rows := [][]string{{"KERNEL", "GPU", "SIZE", "METHOD", "TRIALS", "BEST", "LAST SEEN"}}
		for _, s := range settings {
			size := joinNumbers(s.ProblemSize, "x")
			rows = append(rows, []string{s.Kernel, cmp.Or(s.DeviceName, Missing), cmp.Or(size, Missing), s.Method,
				Count(s.Trials), Milliseconds(s.BestTimeMS), s.LastSeen.Local().Format("2006-01-02 15:04")})
		}
		p.Table("llllrrl", rows...)
	})
}

// Forgotten lists the trials that were removed from the history.
func Forgotten(out io.Writer, format Format, settings []schemas.SettingSummary) error {
	return Print(out, format, settings, settings, func(p *Page) {
		for _, s := range settings {
			p.Line(fmt.Sprintf("Forgot %d trials (%s) of %s", s.Trials, s.Method, s.Setting))
		}
	})
}

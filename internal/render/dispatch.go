package render

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/gpudyno/gpudyno/internal/tuning"
)

// These formats exist only for DispatchTable.
const (
	FormatCPP    Format = "cpp"
	FormatPython Format = "python"
)

// DispatchTable writes a kernel's best configuration for each GPU model and size. Its notes go to log, because
// the output usually goes into a build unread.
func DispatchTable(out io.Writer, log *slog.Logger, format Format, table tuning.DispatchTable) error {
	for _, note := range table.Notes {
		log.Warn(note)
	}
	switch format {
	case FormatCPP:
		return cppTemplate.Execute(out, newCPPTable(table))
	case FormatPython:
		return pythonTemplate.Execute(out, table)
	}
	return Print(out, format, table, table.Entries, func(p *Page) {
		rows := [][]string{{"GPU", "SIZE", "BEST", "GRID", "BLOCK", "CONFIG"}}
		for _, e := range table.Entries {
			grid, block := Missing, Missing
			if e.Grid != nil {
				grid, block = joinNumbers(e.Grid[:], "x"), joinNumbers(e.Block[:], "x")
			}
			rows = append(rows, []string{cmp.Or(e.DeviceName, Missing), cmp.Or(joinNumbers(e.ProblemSize, "x"), Missing),
				TimeAndEnergy(e.TimeMS, e.EnergyJ), grid, block, e.Config.String()})
		}
		p.Table("llrlll", rows...)
	})
}

func joinNumbers[T int32 | int64](numbers []T, separator string) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", separator)
}

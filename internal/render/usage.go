package render

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// usageTimeLayout shows a window's ends with their offset, which may differ.
const usageTimeLayout = "2006-01-02 15:04 -07:00"

// Usage writes who had and used the GPUs. JSON and CSV have only the rows, whose first field is named after the grouping.
func Usage(out io.Writer, format Format, usage schemas.Usage) error {
	if format == FormatTable {
		return Text(out, func(p *Page) { p.Usage(usage) })
	}
	table, err := structsToRows(usage.Rows)
	if err != nil {
		return err
	}
	table.Columns[0] = string(usage.By)
	return QueryResult(out, format, table)
}

// usageColumn is a column of the table. One that is optional is shown only if its total is known and not zero.
type usageColumn struct {
	title    string
	optional bool
	decimals int
	value    func(schemas.UsageRow) schemas.Opt[float64]
}

func usageColumns() []usageColumn {
	type row = schemas.UsageRow
	type figure = schemas.Opt[float64]
	return []usageColumn{
		{"JOBS", false, 0, func(r row) figure { return schemas.Some(float64(r.Jobs)) }},
		{"ALLOCATED", false, 2, func(r row) figure { return schemas.Some(r.GPUHours) }},
		{"NEVER ALLOCATED", false, 2, func(r row) figure { return schemas.Some(r.UnallocatedGPUHours) }},
		{"USED", false, 2, func(r row) figure { return figure{V: r.UsedGPUHours, Valid: r.UtilPct.Valid} }},
		{"UTIL %", false, 0, func(r row) figure { return r.UtilPct }},
		{"NO SAMPLES", true, 2, func(r row) figure { return schemas.Some(r.UnsampledGPUHours) }},
		{"GPUS UNKNOWN", true, 2, func(r row) figure { return schemas.Some(r.UnattributedGPUHours) }},
		{"KWH", false, 2, func(r row) figure { return figure{V: r.EnergyKWh, Valid: r.EnergyKWh > 0 || r.UnmeteredGPUHours == 0} }},
		{"GPU COST", true, 2, func(r row) figure { return figure{V: r.GPUCost.V, Valid: r.GPUCost.Valid && r.EnergyCost.Valid} }},
		{"ENERGY COST", true, 2, func(r row) figure { return figure{V: r.EnergyCost.V, Valid: r.GPUCost.Valid && r.EnergyCost.Valid} }},
		{"COST", true, 2, func(r row) figure { return r.Cost }},
	}
}

// Usage adds the table of a usage report, and its notes.
func (p *Page) Usage(usage schemas.Usage) {
	window := "from " + usage.From.Format(usageTimeLayout) + " to " + usage.To.Format(usageTimeLayout)
	if len(usage.Rows) == 0 {
		p.Paragraph("", "There are no such jobs or samples "+window+". Choose another window with --month, or --from and --to.")
		return
	}
	p.Line("GPU-hours " + window)
	columns := slices.DeleteFunc(usageColumns(), func(c usageColumn) bool {
		total := c.value(usage.Total)
		return c.optional && (!total.Valid || total.V < 0.005)
	})
	rows := [][]string{{strings.ToUpper(string(usage.By))}}
	for _, c := range columns {
		rows[0] = append(rows[0], c.title)
	}
	for _, r := range append(slices.Clone(usage.Rows), usage.Total) {
		cells := []string{r.Name}
		for _, c := range columns {
			cell := Missing
			if value := c.value(r); value.Valid {
				cell = strconv.FormatFloat(value.V, 'f', c.decimals, 64)
			}
			cells = append(cells, cell)
		}
		rows = append(rows, cells)
	}
	p.Section("l"+strings.Repeat("r", len(columns)), rows)
	if len(usage.Notes) > 0 {
		p.Line("")
	}
	for _, note := range usage.Notes {
		p.Paragraph("", note.Text)
	}
}

package analytics

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// ruleRow is a row that a rule returned, by column.
type ruleRow map[string]schemas.JSON

// longestName keeps a name from a trace from filling the report.
const longestName = 70

// blankPattern takes in the word after a blank, which may be what it counts.
var blankPattern = regexp.MustCompile(`\{(sum:)?(\w+)\}( \w+)?`)

// singulars are the counts that the built-in rules can find to be one.
var singulars = map[string]string{
	"1 times": "1 time", "1 blocks": "1 block", "1 threads": "1 thread", "1 stalls": "1 stall", "1 copies": "1 copy", "1 benchmarks": "1 benchmark",
	"1 GPUs": "1 GPU",
}

func counted(figure, noun string) string { return cmp.Or(singulars[figure+noun], figure+noun) }

// word fills in a template: {column} from the first row, and {sum:column} from all. A line with a
// NULL in it is left out.
func word(template []string, rows []ruleRow) (text string, err error) {
	var kept []string
	for _, line := range template {
		whole := true
		line = blankPattern.ReplaceAllStringFunc(line, func(blank string) string {
			match := blankPattern.FindStringSubmatch(blank)
			column, noun := match[2], match[3]
			cell, found := rows[0][column]
			if !found {
				err = cmp.Or(err, fmt.Errorf("%s names no column of its result", strings.TrimSuffix(blank, noun)))
			} else if match[1] != "" {
				total, failed := sum(rows, column)
				err, whole = cmp.Or(err, failed), whole && slices.ContainsFunc(rows, func(r ruleRow) bool { return r[column] != "" })
				return counted(quantity(column, total), noun)
			}
			whole = whole && cell != ""
			return counted(wordCell(column, cell), noun)
		})
		if whole {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, " "), err
}

func sum(rows []ruleRow, column string) (total float64, err error) {
	for _, row := range rows {
		x, err := strconv.ParseFloat(cmp.Or(string(row[column]), "0"), 64)
		if err != nil {
			return 0, fmt.Errorf("column %s holds %.40s, which is not a number", column, row[column])
		}
		total += x
	}
	return total, nil
}

func wordCell(column string, cell schemas.JSON) string {
	if x, err := strconv.ParseFloat(string(cell), 64); err == nil {
		return quantity(column, x)
	}
	text := cell.String()
	if column == "kernel" && !strings.HasPrefix(text, "aten::") && !strings.HasPrefix(text, "Mem") {
		text = kernelname.Readable(text)
	}
	if runes := []rune(text); len(runes) > longestName && (column == "kernel" || column == "activity") {
		return string(runes[:longestName]) + "…"
	}
	return text
}

// quantity writes a number in the unit that ends its column's name.
func quantity(column string, x float64) string {
	switch {
	case strings.HasSuffix(column, "_ns"):
		return units.Duration(x)
	case strings.HasSuffix(column, "bytes"):
		return units.Bytes(x)
	case strings.HasSuffix(column, "_pct"):
		return units.Figure(x) + "%"
	case strings.HasSuffix(column, "gb_per_s"):
		return units.Figure(x) + " GB/s"
	case strings.HasSuffix(column, "_s") && !strings.HasSuffix(column, "per_s"):
		return units.Span(x)
	case strings.HasSuffix(column, "_w"):
		return units.Figure(x) + " W"
	case strings.HasSuffix(column, "_mhz"):
		return units.Figure(x) + " MHz"
	case x == math.Trunc(x):
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return units.Figure(x)
}

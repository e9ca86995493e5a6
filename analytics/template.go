package analytics

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// maxNameLength keeps a long name from a trace from filling the report.
const maxNameLength = 70

// fieldPattern matches {column} or {sum:column}, and the word after it, which may need to become singular.
var fieldPattern = regexp.MustCompile(`\{(sum:)?(\w+)\}( \w+)?`)

// singulars covers the nouns whose count can be 1 in the built-in rules.
var singulars = map[string]string{
	"1 times": "1 time", "1 blocks": "1 block", "1 threads": "1 thread", "1 stalls": "1 stall", "1 copies": "1 copy", "1 benchmarks": "1 benchmark",
	"1 GPUs": "1 GPU", "1 ops": "1 op", "1 updates": "1 update",
}

func withNoun(number, noun string) string { return cmp.Or(singulars[number+noun], number+noun) }

// renderTemplate fills in a section of a rule's header, and joins its lines. {column} is the value in
// the first row, and {sum:column} the sum over all rows. A line that refers to a NULL is left out.
func renderTemplate(template []string, rows []untypedRow) (text string, err error) {
	var lines []string
	for _, line := range template {
		hasNull := false
		line = fieldPattern.ReplaceAllStringFunc(line, func(field string) string {
			match := fieldPattern.FindStringSubmatch(field)
			isSum, column, noun := match[1] != "", match[2], match[3]
			cell, found := rows[0][column]
			if !found {
				err = cmp.Or(err, fmt.Errorf("%s names no column of its result", strings.TrimSuffix(field, noun)))
			} else if isSum {
				total, sumErr := sumColumn(rows, column)
				err = cmp.Or(err, sumErr)
				hasNull = hasNull || !slices.ContainsFunc(rows, func(r untypedRow) bool { return r[column] != "" })
				return withNoun(formatNumber(column, total), noun)
			}
			hasNull = hasNull || cell == ""
			return withNoun(formatCell(column, cell), noun)
		})
		if !hasNull {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " "), err
}

// sumColumn counts a NULL as 0.
func sumColumn(rows []untypedRow, column string) (total float64, err error) {
	for _, row := range rows {
		x, err := strconv.ParseFloat(cmp.Or(string(row[column]), "0"), 64)
		if err != nil {
			return 0, fmt.Errorf("column %s holds %.40s, which is not a number", column, row[column])
		}
		total += x
	}
	return total, nil
}

// formatCell gives a number its unit, and shortens the name of a kernel or an activity.
func formatCell(column string, cell schemas.JSON) string {
	if x, err := strconv.ParseFloat(string(cell), 64); err == nil {
		return formatNumber(column, x)
	}
	text := cell.String()
	if column == "kernel" && !strings.HasPrefix(text, "aten::") && !strings.HasPrefix(text, "Mem") {
		text = kernelname.Readable(text)
	}
	if column == "kernel" || column == "activity" {
		return shorten(text)
	}
	return text
}

// shorten cuts a name or a line of code to maxNameLength.
func shorten(text string) string {
	if runes := []rune(text); len(runes) > maxNameLength {
		return string(runes[:maxNameLength]) + "…"
	}
	return text
}

// formatNumber takes the unit from the suffix of the column's name.
func formatNumber(column string, x float64) string {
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

// asSentence capitalizes text and ends it with a full stop.
func asSentence(text string) string {
	runes := []rune(strings.TrimSuffix(text, ".") + ".")
	runes[0] = unicode.ToUpper(runes[0])
	return string(runes)
}

package owntable

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// totalTolerance allows for a spreadsheet that adds exact values, and saves them rounded.
const totalTolerance = 0.02

var totalLabel, noWords = regexp.MustCompile(`(?i)^((grand )?totals?|sum):?$`), regexp.MustCompile(`^\PL*$`)

// dropTotals removes a last row that is a label such as "Total" followed by figures, if one of those is the sum of its
// column. The label alone is not enough, because a table of operators has a row for "sum".
func (s *sheet) dropTotals() {
	last := len(s.places) - 1
	if last < 1 {
		return
	}
	var cells []string
	for _, c := range s.columns {
		if isFilled(c.cells[last]) {
			cells = append(cells, c.cells[last])
		}
	}
	if len(cells) < 2 || !totalLabel.MatchString(cells[0]) || !noWords.MatchString(strings.Join(cells[1:], "")) {
		return
	}
	if !slices.ContainsFunc(s.columns, endsWithItsSum) {
		s.warnings = append(s.warnings, fmt.Sprintf("%s begins with %q, but is not the sum of the rows above it, and so is kept", s.place(last), cells[0]))
		return
	}
	s.warnings = append(s.warnings, s.place(last)+" is taken for the sum of the rows above it, and skipped")
	s.places = s.places[:last]
	for _, c := range s.columns {
		c.cells = c.cells[:last]
	}
}

func endsWithItsSum(c *column) bool {
	return slices.ContainsFunc(numberReadings(c.cells, ""), func(r reading) bool {
		f := r.try(c.cells)
		if f.bad > 0 {
			return false
		}
		var above, last float64
		for _, value := range f.values {
			above += last
			last, _ = strconv.ParseFloat(value, 64) // 0 for NULL
		}
		return last != 0 && math.Abs(above-last) <= totalTolerance*math.Abs(last)
	})
}

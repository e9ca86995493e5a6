package owntable

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// A number has no leading zero and no plus sign, either of which makes it an id or a phone number. Its thousands may be
// set apart by the other mark, a space or an apostrophe.
var numberPatterns = map[DecimalMark]*regexp.Regexp{
	DecimalPoint: regexp.MustCompile(`^(0|[1-9]\d*|[1-9]\d{0,2}(?:[,'’\pZ]\d{3})+|)(?:\.(\d+))?([eE][-+]?\d+)?$`),
	DecimalComma: regexp.MustCompile(`^(0|[1-9]\d*|[1-9]\d{0,2}(?:[.'’\pZ]\d{3})+|)(?:,(\d+))?([eE][-+]?\d+)?$`),
}

// unitSigns are what a spreadsheet writes beside a number that it shows as money or as a percentage.
var unitSigns = []string{"$", "€", "£", "¥", "%"}

// numberReadings returns a reading for each decimal mark, or only for the one that is given. The sign of a unit is dropped
// if every cell has the same one.
func numberReadings(cells []string, only DecimalMark) (readings []reading) {
	var unit string
	if first := slices.IndexFunc(cells, func(cell string) bool { return !isMissing(cell) }); first >= 0 {
		if at := slices.IndexFunc(unitSigns, func(sign string) bool { return strings.Contains(cells[first], sign) }); at >= 0 {
			unit = unitSigns[at]
		}
	}
	for _, mark := range []DecimalMark{DecimalPoint, DecimalComma} {
		if only != "" && only != mark {
			continue
		}
		parse := func(cell string) (string, bool) { return parseNumber(cell, mark, unit) }
		readings = append(readings, reading{schemas.OwnNumber, string(mark), parse, func(cell string) string {
			if unit == "" && (only != "" || !hasComma(cell)) || isMissing(cell) {
				return ""
			}
			value, _ := parse(cell)
			return "is read as " + value
		}})
	}
	return readings
}

func parseNumber(cell string, mark DecimalMark, unit string) (string, bool) {
	cell, negative := cutMinus(cell)
	if unit != "" {
		rest, found := strings.CutPrefix(cell, unit)
		if !found {
			rest, found = strings.CutSuffix(cell, unit)
		}
		if !found {
			return "", false
		}
		if cell = strings.TrimSpace(rest); !negative {
			cell, negative = cutMinus(cell)
		}
	}
	parts := numberPatterns[mark].FindStringSubmatch(cell)
	if parts == nil || parts[1]+parts[2] == "" {
		return "", false
	}
	value := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, parts[1])
	if negative {
		value = "-" + value
	}
	if parts[2] != "" {
		value += "." + parts[2]
	}
	var err error
	if value += parts[3]; isFraction(value) {
		_, err = strconv.ParseFloat(value, 64)
	} else {
		// A longer row of digits is an id, which a DOUBLE would round.
		_, err = strconv.ParseInt(value, 10, 64)
	}
	return value, err == nil
}

func cutMinus(cell string) (rest string, found bool) {
	if rest, found = strings.CutPrefix(cell, "-"); found {
		return rest, true
	}
	return strings.CutPrefix(cell, "−")
}

func isFraction(value string) bool { return strings.ContainsAny(value, ".eE") }

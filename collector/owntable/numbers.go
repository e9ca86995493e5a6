package owntable

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/schemas"
)

// maxDigits is the most that a DOUBLE has before its point.
const maxDigits = 309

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
		readings = append(readings, reading{schemas.OwnNumber, string(mark), parse, func(cell, value string) string {
			if unit == "" && (only != "" || !hasComma(cell)) || isMissing(cell) {
				return ""
			}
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
	point, otherMark := ".", ','
	if mark == DecimalComma {
		point, otherMark = ",", '.'
	}
	var exponent string
	if at := strings.IndexAny(cell, "eE"); at >= 0 {
		cell, exponent = cell[:at], cell[at:]
	}
	whole, fraction, hasPoint := strings.Cut(cell, point)
	value, ok := wholeDigits(whole, otherMark)
	if !ok || cell == "" || hasPoint && !allDigits(fraction) || exponent != "" && !allDigits(strings.TrimLeft(exponent[1:], "+-")) {
		return "", false
	}
	if negative {
		value = "-" + value
	}
	if hasPoint {
		value += "." + fraction
	}
	var err error
	if value += exponent; isFraction(value) {
		_, err = strconv.ParseFloat(value, 64)
	} else {
		// A longer row of digits is an id, which a DOUBLE would round.
		_, err = strconv.ParseInt(value, 10, 64)
	}
	return value, err == nil
}

// wholeDigits returns the digits before a decimal mark, which may be none. They have no leading zero and no plus sign,
// either of which makes an id or a phone number. Thousands may be set apart by the other mark, a space or an apostrophe.
func wholeDigits(whole string, otherMark rune) (digits string, ok bool) {
	rest := strings.TrimLeft(whole, "0123456789")
	if digits = whole[:len(whole)-len(rest)]; rest != "" && (digits == "" || len(digits) > 3) {
		return "", false
	}
	for rest != "" {
		mark, size := utf8.DecodeRuneInString(rest)
		group := rest[size:min(size+3, len(rest))]
		if mark != otherMark && mark != '\'' && mark != '’' && !unicode.Is(unicode.Z, mark) || len(group) < 3 || !allDigits(group) || len(digits) > maxDigits {
			return "", false
		}
		digits, rest = digits+group, rest[size+3:]
	}
	return digits, digits == "0" || !strings.HasPrefix(digits, "0")
}

func allDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func cutMinus(cell string) (rest string, found bool) {
	if rest, found = strings.CutPrefix(cell, "-"); found {
		return rest, true
	}
	return strings.CutPrefix(cell, "−")
}

func isFraction(value string) bool { return strings.ContainsAny(value, ".eE") }

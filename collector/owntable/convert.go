package owntable

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// missingMarks stand for NULL among numbers, dates or booleans. Among text, they stay as they are.
var missingMarks = []string{"-", "na", "n/a", "#n/a", "nan", "null", "none", `\n`}

func isMissing(cell string) bool {
	return cell == "" || len(cell) <= len("null") && slices.Contains(missingMarks, strings.ToLower(cell))
}

// reading is one way to understand the cells of a column.
type reading struct {
	sqlType string
	// choice is the DateOrder or DecimalMark that the reading assumes, if any.
	choice string
	// parse returns a cell as DuckDB writes a value of the type.
	parse func(cell string) (value string, ok bool)
	// note, if set, says what the reading assumed for a cell and its value, or is empty.
	note func(cell, value string) string
}

// fit is the result of a reading for a column.
type fit struct {
	reading
	values []string
	// good counts the cells that the reading understands, and bad the others. firstBad is a row.
	good, bad, firstBad int
}

// maxExcessBad is how far the bad cells may outnumber the good ones before a reading is given up.
const maxExcessBad = 100

func (r reading) try(cells []string) fit {
	// The values share the cells' memory until one differs.
	f, shared := fit{reading: r, values: cells}, true
	for row, cell := range cells {
		value, ok := "", true
		if !isMissing(cell) {
			if value, ok = r.parse(cell); ok {
				f.good++
			}
		}
		switch {
		case !ok:
			if f.bad++; f.bad == 1 {
				f.firstBad, f.values = row, nil
			} else if f.bad > f.good+maxExcessBad {
				return f
			}
		case f.bad == 0 && value != cell:
			if shared {
				f.values, shared = slices.Clone(cells), false
			}
			f.values[row] = value
		}
	}
	return f
}

func parseBoolean(cell string) (string, bool) {
	return strings.ToLower(cell), strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false")
}

// readings returns the ways to understand a column, in groups of which the first that fits wins. The readings of a group
// differ in their choice.
func readings(c *column, options Options) [][]reading {
	times := [][]reading{timeReadings(schemas.OwnDate, options), timeReadings(schemas.OwnTimestamp, options)}
	if c.quoted {
		return times
	}
	return append([][]reading{{{sqlType: schemas.OwnBoolean, parse: parseBoolean}}, numberReadings(c.cells, options.Decimals)}, times...)
}

// converter gives the columns of a sheet their types.
type converter struct {
	*sheet
	Table
}

// convert rewrites the cells of each column in the spelling of the type that it finds for them. The Table has no rows yet.
func convert(s *sheet, names []string, options Options) (Table, error) {
	keepsText := map[string]bool{}
	for _, title := range options.Text {
		if keepsText[columnName(title)] = true; !slices.Contains(names, columnName(title)) {
			return Table{}, fmt.Errorf("--text names %q, but the columns are %s", title, strings.Join(names, ", "))
		}
	}
	v := converter{s, Table{Warnings: s.warnings, Notes: s.notes}}
	// A file has one spelling of dates and numbers, so a column that fits only one choice settles the others.
	fits, shown := make([][]fit, len(names)), map[string]bool{}
	for i, c := range s.columns {
		if keepsText[names[i]] {
			c.sqlType = schemas.OwnText
		} else if idName.MatchString(names[i]) {
			c.sqlType = schemas.OwnText
			v.dropZeroFractions(c, names[i])
		}
		if c.sqlType == "" {
			if fits[i] = v.findFits(c, names[i], options); len(fits[i]) == 1 {
				shown[fits[i][0].choice] = true
			}
		}
	}
	if s.pointIsDecimal && !shown[string(DecimalComma)] {
		for i, c := range s.columns {
			if len(fits[i]) == 2 && fits[i][0].choice == string(DecimalPoint) && !slices.ContainsFunc(c.cells, hasComma) {
				fits[i] = fits[i][:1]
			}
		}
	}
	for i, c := range s.columns {
		if c.sqlType == "" {
			c.sqlType = v.choose(c, names[i], fits[i], shown)
		}
		v.Columns = append(v.Columns, schemas.OwnColumn{Name: names[i], Type: c.sqlType})
	}
	return v.Table, nil
}

// dropZeroFractions turns the id 1234.0 into 1234, if all ids are like that. pandas writes integers so once one is missing.
func (v *converter) dropZeroFractions(c *column, name string) {
	for _, id := range c.cells {
		if digits, found := strings.CutSuffix(id, ".0"); id != "" && (!found || !allDigits(digits)) {
			return
		}
	}
	ids := make([]string, len(c.cells))
	for row, id := range c.cells {
		ids[row] = strings.TrimSuffix(id, ".0")
	}
	v.noteFirst(c, name, ids, func(_, id string) string { return "is read as " + id + "; --text keeps it as it is" })
	c.cells = ids
}

func hasComma(cell string) bool { return strings.Contains(cell, ",") }

// findFits returns the readings that understand every cell. It warns if there is none, but one understands most cells.
func (v *converter) findFits(c *column, name string, options Options) (fits []fit) {
	var nearest fit
	for _, group := range readings(c, options) {
		for _, r := range group {
			if f := r.try(c.cells); f.bad == 0 && f.good > 0 {
				fits = append(fits, f)
			} else if f.good > nearest.good && f.good >= f.bad {
				nearest = f
			}
		}
		if fits != nil {
			return fits
		}
	}
	if nearest.good > 0 {
		v.Warnings = append(v.Warnings, fmt.Sprintf("column %s stays text, because %.40q on %s is not a %s like its other values",
			name, c.cells[nearest.firstBad], v.place(nearest.firstBad), nounOf(nearest.sqlType)))
	} else if row := slices.IndexFunc(c.cells, shortDate.MatchString); row >= 0 && options.Dates == "" {
		v.Warnings = append(v.Warnings, fmt.Sprintf("column %s stays text, because %.40q on %s does not show which part is the year; %s", name, c.cells[row], v.place(row), dateAdvice))
	}
	return nil
}

func nounOf(sqlType string) string {
	return map[string]string{schemas.OwnBoolean: "boolean", schemas.OwnNumber: "number", schemas.OwnDate: "date", schemas.OwnTimestamp: "time"}[sqlType]
}

const (
	dateAdvice    = "give --date-order dmy or mdy"
	decimalAdvice = "give --decimal-mark point or comma"
)

// choose applies the one reading that fits a column, and returns its type. shown has the choices that other columns prove.
func (v *converter) choose(c *column, name string, fits []fit, shown map[string]bool) string {
	if len(fits) == 0 {
		return schemas.OwnText
	}
	chosen, other := fits[0], fits[len(fits)-1]
	if shown[other.choice] && !shown[chosen.choice] {
		chosen, other = other, chosen
	}
	for row := range c.cells {
		if chosen.values[row] != other.values[row] && shown[chosen.choice] == shown[other.choice] {
			advice := dateAdvice
			if chosen.sqlType == schemas.OwnNumber {
				advice = decimalAdvice
			}
			v.Warnings = append(v.Warnings, fmt.Sprintf("column %s stays text, because %q on %s could be %s or %s; %s",
				name, c.cells[row], v.place(row), chosen.values[row], other.values[row], advice))
			return schemas.OwnText
		}
	}
	v.noteFirst(c, name, chosen.values, func(_, value string) string {
		if value == "" {
			return "is taken for NULL"
		}
		return ""
	})
	if chosen.note != nil {
		v.noteFirst(c, name, chosen.values, chosen.note)
	}
	c.cells = chosen.values
	if chosen.sqlType == schemas.OwnNumber && !slices.ContainsFunc(c.cells, isFraction) {
		return schemas.OwnInteger
	}
	return chosen.sqlType
}

// noteFirst adds a note about the first cell of which something is to be said.
func (v *converter) noteFirst(c *column, name string, values []string, note func(cell, value string) string) {
	for row, cell := range c.cells {
		if cell != "" && note(cell, values[row]) != "" {
			v.Notes = append(v.Notes, fmt.Sprintf("in column %s, %q on %s %s", name, cell, v.place(row), note(cell, values[row])))
			return
		}
	}
}

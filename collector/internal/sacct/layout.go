package sacct

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// row holds the cells of one line, by field.
type row [fieldCount]string

// layout says how to split the lines below a header.
type layout struct {
	fields []field
	// delimiter separates the cells, unless widths is set.
	delimiter string
	// widths holds each column's start and end in sacct's default output.
	widths [][]int
}

var (
	// idInHeader captures what precedes and follows the name of the job's id.
	idInHeader = regexp.MustCompile(`(?i)([^a-z\d]*)job[ _]?id(?:[ _]?raw)?(?:%-?\d+)?([^a-z\d]*)`)
	// readingInHeader marks a GPU log that has a column for the job.
	readingInHeader = regexp.MustCompile(`(?i)util|power|memory[._]`)
	ruler           = regexp.MustCompile(`^-+(?: -+)+ *$`)
	dashes          = regexp.MustCompile(`-+`)

	errTooFewCells = errors.New("it has fewer columns than the header")
)

// parseHeader returns the layout that a line names, if it is a header. next is the line below it.
func parseHeader(line, next string) (l layout, isHeader bool) {
	if lower := strings.ToLower(line); !strings.Contains(lower, "job") || !strings.Contains(lower, "id") {
		return l, false // spares nearly every line the regular expression
	}
	around := idInHeader.FindStringSubmatch(line)
	if around == nil || readingInHeader.MatchString(line) {
		return l, false
	}
	if ruler.MatchString(next) {
		l.widths = dashes.FindAllStringIndex(next, -1)
		l.setFields(l.cut(line))
	} else {
		for _, beside := range []string{around[2], around[1]} {
			if l.delimiter == "" {
				l.delimiter = strings.Trim(beside, `" `)
			}
		}
		if l.delimiter == "" {
			return l, false
		}
		// A spreadsheet may have added empty columns.
		if first := l.delimiter[:1]; strings.ContainsAny(first, ",;\t") && strings.Trim(l.delimiter, first+`"`) == "" && strings.Contains(strings.ReplaceAll(line, l.delimiter, ""), first) {
			l.delimiter = first
		}
		l.setFields(strings.Split(line, l.delimiter))
	}
	known := slices.DeleteFunc(slices.Clone(l.fields), func(f field) bool { return f == other })
	// A command line above the output names the same columns.
	return l, (l.has(jobID) || l.has(rawJobID)) && len(known) >= 3 && !strings.Contains(line, "sacct ")
}

func (l *layout) setFields(names []string) {
	for len(names) > 0 && strings.Trim(names[len(names)-1], `" `) == "" {
		names = names[:len(names)-1] // --parsable ends each line with the delimiter
	}
	for _, name := range names {
		l.fields = append(l.fields, fieldOf(name))
	}
}

func (l *layout) has(f field) bool { return slices.Contains(l.fields, f) }

// cut splits a line of sacct's default output, whose columns are counted in bytes.
func (l *layout) cut(line string) []string {
	cells := make([]string, len(l.widths))
	for i, w := range l.widths {
		cells[i] = line[min(w[0], len(line)):min(w[1], len(line))]
	}
	return cells
}

// split returns a line's cells.
func (l *layout) split(line string) (row, error) {
	if l.widths != nil {
		return l.fill(l.cut(line)), nil
	}
	cells := strings.Split(line, l.delimiter)
	// sacct never quotes, but a spreadsheet does.
	if len(l.delimiter) == 1 && (strings.HasPrefix(line, `"`) || strings.Contains(line, l.delimiter+`"`)) {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma = rune(l.delimiter[0])
		if unquoted, err := reader.Read(); err == nil && len(unquoted) >= len(l.fields) {
			cells = unquoted
		}
	}
	for len(cells) > len(l.fields) && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	switch {
	case len(cells) < len(l.fields):
		return row{}, errTooFewCells
	case len(cells) == len(l.fields) && l.fits(cells):
		return l.fill(cells), nil
	}
	// A delimiter inside a cell may have pushed an empty last cell out of the line.
	for _, candidate := range [][]string{cells, append(cells, "")} {
		if r, err := l.regroup(candidate); !errors.Is(err, errNoGrouping) {
			return r, err
		}
	}
	if len(cells) == len(l.fields) {
		return l.fill(cells), nil // reading the row names its bad cell
	}
	return row{}, errNoGrouping
}

// fits reports whether the cells that are cheap to check are where they belong.
func (l *layout) fits(cells []string) bool {
	for i, f := range l.fields {
		switch text := cells[i]; {
		case f == nodes && strings.Count(text, "[") != strings.Count(text, "]"), f == allocTRES && text != "" && !strings.Contains(text, "="),
			(f == start || f == end) && !f.mayHold(text, "\n"):
			return false
		}
	}
	return true
}

func (l *layout) fill(cells []string) (r row) {
	for i, f := range l.fields {
		r[f] = strings.TrimSpace(cells[i])
	}
	r[other], r[otherWord] = "", ""
	return r
}

// maxRegroupings limits the work for one line with surplus delimiters.
const maxRegroupings = 20_000

var errNoGrouping = errors.New("it has more columns than the header")

// regroup reads a line in which some cells hold the delimiter, as sacct does not escape it. It tries each way to join
// neighbouring cells, and fails if two ways that fit the columns disagree about more than the job's name.
func (l *layout) regroup(cells []string) (row, error) {
	var found []row
	grouped, tries := make([]string, len(l.fields)), 0
	var try func(column int, rest []string)
	try = func(column int, rest []string) {
		if column == len(l.fields) {
			r := l.fill(grouped)
			if len(found) > 0 {
				r[jobName] = found[0][jobName]
			}
			if !slices.Contains(found, r) {
				found = append(found, r)
			}
			return
		}
		most := len(rest) - (len(l.fields) - column - 1)
		least := 1
		if column == len(l.fields)-1 {
			least = most
		}
		for n := least; n <= most && len(found) < 2 && tries < maxRegroupings; n++ {
			tries += 1 + n/16
			if grouped[column] = strings.Join(rest[:n], l.delimiter); l.fields[column].mayHold(strings.TrimSpace(grouped[column]), l.delimiter) {
				try(column+1, rest[n:])
			}
		}
	}
	try(0, cells)
	if len(found) > 1 || tries >= maxRegroupings {
		return row{}, fmt.Errorf("a cell holds the delimiter %q, and it is unclear which; give sacct another --delimiter", l.delimiter)
	}
	if len(found) == 0 {
		return row{}, errNoGrouping
	}
	return found[0], nil
}

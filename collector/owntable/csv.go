package owntable

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	// sampleRecords is how many records are enough to find the separator and the header.
	sampleRecords = 100
	// noSeparator is the separator of a file with one column. It is a control character that text does not have.
	noSeparator = '\x1f'
)

// record is a row of a CSV file that is not empty. Its cells are trimmed, and end with the last that has a value.
type record struct {
	line  int
	cells []string
}

func (r record) filled() (n int) {
	for _, cell := range r.cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t])"?`)

func readCSV(content []byte, header []string) (*sheet, error) {
	if !bytes.Contains(content, []byte("\n")) {
		content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(content) {
		if number++; len(line) > maxRowBytes {
			return nil, errLongRow(fmt.Sprint("line ", number))
		}
	}
	var separator rune
	if match := separatorLine.FindSubmatch(content); match != nil {
		separator, content = rune(match[1][0]), content[len(match[0]):]
	} else {
		separator = findSeparator(content)
	}
	records, err := readRecords(content, separator)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, errors.New("it is empty")
	}
	s := &sheet{unit: "line", pointIsDecimal: separator == ',' || separator == noSeparator}
	head := record{cells: header}
	if header == nil {
		titles := countTitles(records)
		for _, title := range records[:titles] {
			s.notes = append(s.notes, fmt.Sprintf("line %d is taken for a title, and skipped", title.line))
		}
		head, records = records[titles], records[titles+1:]
		if err := checkHeader(head); err != nil {
			return nil, err
		}
	}
	if last := len(records) - 1; last > 0 && isTotal(records[last]) {
		s.warnings = append(s.warnings, fmt.Sprintf("line %d is taken for the sum of the rows above it, and skipped", records[last].line))
		records = records[:last]
	}
	return s, s.fill(head, records)
}

var totalLabel, noWords = regexp.MustCompile(`(?i)^((grand )?totals?|sum):?$`), regexp.MustCompile(`^\PL*$`)

// isTotal reports whether a record is a label such as "Total" followed by figures.
func isTotal(r record) bool {
	label := slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" })
	return r.filled() > 1 && totalLabel.MatchString(r.cells[label]) && noWords.MatchString(strings.Join(r.cells[label+1:], ""))
}

func newCSVReader(content []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(content))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

// findSeparator returns the character that splits the most records or, among equals, splits them most evenly. A comma
// comes last, because it is also common in numbers and in text.
func findSeparator(content []byte) rune {
	best, bestScore := rune(noSeparator), []int{0, 0}
	for _, separator := range "\t;|," {
		r, widths := newCSVReader(content, separator), map[int]int{}
		var all, split, even int
		splitsFirst := false
		for range sampleRecords {
			cells, err := r.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if err == nil && len(cells) == 1 && strings.TrimSpace(cells[0]) == "" {
				continue
			}
			if all++; err == nil && len(cells) > 1 {
				split++
				widths[len(cells)]++
				even, splitsFirst = max(even, widths[len(cells)]), splitsFirst || all == 1
			}
		}
		if score := []int{split, even}; (splitsFirst || 2*split >= all) && slices.Compare(score, bestScore) > 0 {
			best, bestScore = separator, score
		}
	}
	return best
}

func readRecords(content []byte, separator rune) (records []record, err error) {
	r, total := newCSVReader(content, separator), 0
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf(`line %d has a quote that is stray or not closed; a cell with a quote in it is written as "a ""b"" c"`, bad.StartLine)
		} else if err != nil {
			return nil, err
		}
		width := 0
		for i := range cells {
			if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
				width = i + 1
			}
		}
		if width == 0 || width == 1 && strings.HasPrefix(cells[0], "```") { // text that was pasted from Markdown has such fences
			continue
		}
		// The exact limits are checked once the header is known. These stop a larger file early.
		if total += width; len(records) > maxRows+sampleRecords || total > 2*maxCells {
			return nil, checkSize(int64(len(records)), int64(total/(len(records)+1)+1))
		}
		line, _ := r.FieldPos(0)
		records = append(records, record{line, slices.Clone(cells[:width])})
	}
}

// countTitles returns the number of records above the header. A title has less in it than a later row, and either has a
// single cell or is set apart by an empty line.
func countTitles(records []record) (titles int) {
	sample := records[:min(len(records), sampleRecords)]
	widest := slices.MaxFunc(sample, func(a, b record) int { return a.filled() - b.filled() })
	margin := slices.IndexFunc(widest.cells, func(cell string) bool { return cell != "" })
	for i, r := range sample {
		// The header of a table that pandas or R wrote has no name for the first column.
		lacksOnlyFirst := len(r.cells) == len(widest.cells) && r.cells[margin] == "" && r.filled() == widest.filled()-1
		if r.filled() == widest.filled() || lacksOnlyFirst {
			break
		}
		if next := sample[i+1]; r.filled() == 1 && titles == i || next.line > r.line+1 && next.filled() == widest.filled() && checkHeader(next) == nil {
			titles = i + 1
		}
	}
	return titles
}

// valueLike matches a number, but not a year, which can be the name of a column.
var valueLike, yearLike = regexp.MustCompile(`^-?\d[\d.,]*$`), regexp.MustCompile(`^(19|20)\d\d$`)

func checkHeader(head record) error {
	for _, cell := range head.cells {
		if valueLike.MatchString(cell) && !yearLike.MatchString(cell) {
			return fmt.Errorf("line %d should name the columns, but has the number %.40s; add a header, or name the columns with --columns", head.line, cell)
		}
	}
	return nil
}

// fill makes the sheet's columns. It leaves out those with neither a title nor values, and repeats of the header.
func (s *sheet) fill(head record, records []record) error {
	records = slices.DeleteFunc(records, func(r record) bool {
		repeats := len(head.cells) > 1 && slices.Equal(r.cells, head.cells)
		if repeats && len(s.notes) < sampleRecords {
			s.notes = append(s.notes, fmt.Sprintf("line %d repeats the header, and is skipped", r.line))
		}
		return repeats
	})
	used := make([]bool, len(head.cells))
	for _, r := range records {
		s.places = append(s.places, r.line)
		for i, cell := range r.cells {
			switch {
			case cell == "":
			case head.line == 0 && i >= len(head.cells):
				return fmt.Errorf("line %d has %d cells, and --columns names %d", r.line, len(r.cells), len(head.cells))
			case i >= len(head.cells) || i > 0 && head.cells[i] == "":
				return fmt.Errorf("line %d has %.40q in column %d, which has no name in the header on line %d; name the column, put quotes around a cell that holds the separator, or remove the lines above the header",
					r.line, cell, i+1, head.line)
			default:
				used[i] = true
			}
		}
	}
	if err := checkSize(int64(len(records)), int64(head.filled())); err != nil {
		return err
	}
	for i, title := range head.cells {
		if title == "" && !used[i] {
			continue
		}
		c := &column{title: title, cells: make([]string, len(records))}
		for row, r := range records {
			if i < len(r.cells) {
				c.cells[row] = r.cells[i]
			}
		}
		s.columns = append(s.columns, c)
	}
	return checkSize(int64(len(records)), int64(len(s.columns)))
}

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
	reader := newCSVReader(content, separator)
	records, err := readRecords(reader)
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
	if err := s.fill(head, records, reader, number); err != nil {
		return nil, err
	}
	s.dropTotals()
	return s, nil
}

func newCSVReader(content []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(content))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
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

// readRecords returns the next sampleRecords records, or fewer at the end.
func readRecords(r *csv.Reader) (records []record, err error) {
	for len(records) < sampleRecords {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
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
		line, _ := r.FieldPos(0)
		records = append(records, record{line, slices.Clone(cells[:width])})
	}
	return records, nil
}

// countTitles returns the number of records above the header. A title has less in it than a later row, and either has a
// single cell or is set apart by an empty line.
func countTitles(sample []record) (titles int) {
	widest := slices.MaxFunc(sample, func(a, b record) int { return a.filled() - b.filled() })
	margin := slices.IndexFunc(widest.cells, isFilled)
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

// fill makes the sheet's columns from records, and from those that the reader has left. The file has that many lines.
func (s *sheet) fill(head record, records []record, reader *csv.Reader, lines int) (err error) {
	if err := checkSize(0, int64(head.filled())); err != nil {
		return err
	}
	// The first column needs no title, as long as it has values.
	byPosition := make([]*column, len(head.cells))
	for i, title := range head.cells {
		if title != "" || i == 0 {
			byPosition[i] = &column{title: title, cells: make([]string, 0, min(lines, maxRows, maxCells/max(1, head.filled())))}
			s.columns = append(s.columns, byPosition[i])
		}
	}
	for {
		for _, r := range records {
			if err := s.addRecord(head, r, byPosition); err != nil {
				return err
			}
		}
		if err := checkSize(int64(len(s.places)), int64(head.filled())); err != nil {
			return err
		}
		if records, err = readRecords(reader); err != nil {
			return err
		} else if len(records) == 0 {
			break
		}
	}
	s.columns = slices.DeleteFunc(s.columns, func(c *column) bool { return c.title == "" && !slices.ContainsFunc(c.cells, isFilled) })
	return checkSize(int64(len(s.places)), int64(len(s.columns)))
}

func isFilled(cell string) bool { return cell != "" }

// addRecord adds a row, unless it repeats the header.
func (s *sheet) addRecord(head, r record, byPosition []*column) error {
	if len(head.cells) > 1 && slices.Equal(r.cells, head.cells) {
		if len(s.notes) < sampleRecords {
			s.notes = append(s.notes, fmt.Sprintf("line %d repeats the header, and is skipped", r.line))
		}
		return nil
	}
	for _, c := range s.columns {
		c.cells = append(c.cells, "")
	}
	for i, cell := range r.cells {
		switch {
		case cell == "":
		case head.line == 0 && i >= len(head.cells):
			return fmt.Errorf("line %d has %d cells, and --columns names %d", r.line, len(r.cells), len(head.cells))
		case i >= len(head.cells) || byPosition[i] == nil:
			return fmt.Errorf("line %d has %.40q in column %d, which has no name in the header on line %d; name the column, put quotes around a cell that holds the separator, or remove the lines above the header",
				r.line, cell, i+1, head.line)
		default:
			byPosition[i].cells[len(s.places)] = cell
		}
	}
	s.places = append(s.places, r.line)
	return nil
}

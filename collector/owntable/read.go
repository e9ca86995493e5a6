// Package owntable reads a user's own table from a CSV, JSON or Parquet file, and publishes the events that save and
// delete such tables and saved views.
package owntable

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/schemas"
)

// A table is read into memory whole, because the type of a column depends on all its values.
const (
	maxBytes = 64 << 20
	maxRows  = 1_000_000
	maxCells = 10_000_000
	// maxRowBytes lets any row fit into a message.
	maxRowBytes = 256 << 10
)

var errTooLarge = fmt.Errorf("it has more than %d MiB, which is the limit for a table", maxBytes>>20)

// DateOrder says how to read a date such as 01/02/2026.
type DateOrder string

// The values of DateOrder.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// DecimalMark says how to read a number such as 1,234.
type DecimalMark string

// The values of DecimalMark.
const (
	DecimalPoint DecimalMark = "point"
	DecimalComma DecimalMark = "comma"
)

// Options says what a file cannot. Messages refer to the fields by the flags of `gpudyno import`.
type Options struct {
	// Header names the columns of a CSV file that has no header.
	Header []string
	// Text names the columns that stay text, whatever they hold.
	Text []string
	// If Dates or Decimals is empty, the file's values decide. A column that they leave ambiguous stays text.
	Dates    DateOrder
	Decimals DecimalMark
	// Zone is the time zone of times that have none. Nil means UTC.
	Zone *time.Location
}

// Table is the content of a file, ready to be saved.
type Table struct {
	Columns []schemas.OwnColumn
	Rows    []schemas.OwnRow
	// Warnings say that values were skipped, or why a column that looks like numbers or dates stays text. Notes say what
	// else was assumed.
	Warnings, Notes []string
}

// sheet is a file's content as text.
type sheet struct {
	columns []*column
	// places has the number of each row in the file, and unit is "line" or "row".
	places []int
	unit   string
	// pointIsDecimal is set for a format in which nobody writes a thousand as 1.000.
	pointIsDecimal  bool
	warnings, notes []string
}

// column is one column of a sheet. An empty cell is NULL.
type column struct {
	title string
	cells []string
	// sqlType is set if the file gives the type. quoted is set if it says that the cells are neither numbers nor booleans.
	sqlType string
	quoted  bool
}

func (s *sheet) place(row int) string { return fmt.Sprintf("%s %d", s.unit, s.places[row]) }

func checkSize(rows, columns int64) error {
	switch {
	case columns > schemas.MaxOwnColumns:
		return fmt.Errorf("it has more than %d columns, which is the limit for a table", schemas.MaxOwnColumns)
	case rows > maxRows:
		return errors.New("it has more than a million rows, which is the limit for a table")
	case rows*columns > maxCells:
		return errors.New("it has more than 10 million cells, which is the limit for a table")
	}
	return nil
}

// Read reads a table, and gives its columns their names and types. It recognizes the format by the content, which may be
// gzipped.
func Read(file io.Reader, options Options) (Table, error) {
	s, err := readSheet(file, options.Header)
	if err != nil {
		return Table{}, err
	}
	names, err := columnNames(s.columns)
	if err != nil {
		return Table{}, err
	}
	options.Zone = cmp.Or(options.Zone, time.UTC)
	t, err := convert(s, names, options)
	if err != nil {
		return Table{}, err
	}
	t.Rows = make([]schemas.OwnRow, len(s.places))
	var e jx.Encoder
	for row := range t.Rows {
		e.Reset()
		e.ArrStart()
		for _, c := range s.columns {
			if c.cells[row] == "" {
				e.Null()
			} else {
				e.Str(c.cells[row])
			}
		}
		if e.ArrEnd(); len(e.Bytes()) > maxRowBytes {
			return Table{}, errLongRow(s.place(row))
		}
		t.Rows[row].Cells = schemas.JSON(e.Bytes())
	}
	return t, nil
}

func errLongRow(place string) error {
	return fmt.Errorf("%s has more than %d KiB, which is the limit for a row", place, maxRowBytes>>10)
}

var (
	jsonStart     = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*([{\[\]]|$))`)
	workbookStart = [][]byte{[]byte("PK\x03\x04"), []byte("\xd0\xcf\x11\xe0")}
)

func readSheet(file io.Reader, header []string) (*sheet, error) {
	plain, err := textfile.Decompress(file)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(textfile.Decode(plain), maxBytes+1))
	if err != nil {
		return nil, err
	}
	isParquet, isJSON := bytes.HasPrefix(content, []byte("PAR1\x15")), jsonStart.Match(content)
	switch {
	case len(content) > maxBytes:
		return nil, errTooLarge
	case bytes.HasPrefix(content, workbookStart[0]) || bytes.HasPrefix(content, workbookStart[1]):
		return nil, errors.New(`it is a workbook or a ZIP file; save the sheet as "CSV UTF-8"`)
	case header != nil && (isParquet || isJSON):
		return nil, errors.New("--columns is for a CSV file without a header, and this file names its columns")
	case isParquet:
		return readParquet(content)
	}
	if err := checkText(content); err != nil {
		return nil, err
	}
	if isJSON {
		return readJSON(content)
	}
	return readCSV(content, header)
}

func checkText(content []byte) error {
	number := 0
	for line := range bytes.Lines(content) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return fmt.Errorf(`line %d is not UTF-8 text, or has a NUL byte; save the file as UTF-8, which a spreadsheet calls "CSV UTF-8"`, number)
		}
	}
	return nil
}

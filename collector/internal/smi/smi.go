// Package smi reads the logs of `nvidia-smi --query-gpu=… --format=csv`, also after a spreadsheet
// has saved them.
package smi

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// maxLineBytes is ten times a header with every field.
	maxLineBytes = 64 << 10
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 100
	maxDevices    = 4096
	separators    = ",;\t|"
)

// ErrNoHeader says that the input is another kind of file, or a log that was written with noheader.
var ErrNoHeader = errors.New("no header of an nvidia-smi log")

// Options configures Read.
type Options struct {
	// Columns names the fields of a log without a header.
	Columns []string
	// Zone is that of the host's clock, which nvidia-smi does not write.
	Zone *time.Location
}

// Log is what a file says besides its samples.
type Log struct {
	Devices []schemas.Device
	// Dropped counts the lines under the header that are no sample. FirstDropped says why the first is not.
	Dropped      int
	FirstDropped error
	// Untimed is set if samples have no timestamp.
	Untimed bool
}

type reader struct {
	Log
	options   Options
	separator rune
	// columns is by position, with nil for a field that is not stored. It is nil before the header.
	columns []*field
	clock   clock
	known   map[identity]int32
	buffer  *bufio.Reader
}

// Read passes each sample to emit, with text that identifies it. That lacks the last cell where it
// can, as a log that is being written may end within it.
func Read(text io.Reader, options Options, emit func(sample *schemas.GPUSample, line string) error) (Log, error) {
	r := &reader{options: options, clock: clock{zone: options.Zone}, known: map[identity]int32{}, buffer: bufio.NewReader(nil)}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	unended := false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		unended = atEOF && !bytes.Contains(data, []byte("\n"))
		return bufio.ScanLines(data, atEOF)
	})
	number, samples, previous := 0, 0, ""
	for lines.Scan() {
		if number++; r.columns == nil && number > maxTitleLines {
			break
		}
		line := strings.Trim(lines.Text(), " \r\ufeff")
		sample, err := r.line(line)
		if sample != nil && unended && (lines.Err() != nil || endsShort(line, previous)) {
			err = errors.New("it is cut off")
		}
		if err != nil {
			err = fmt.Errorf("line %d: %w", number, err)
		}
		switch _, fatal := errors.AsType[fatalError](err); {
		case fatal:
			return r.Log, err
		case err != nil:
			r.Dropped, r.FirstDropped = r.Dropped+1, cmp.Or(r.FirstDropped, err)
		case sample != nil:
			samples, previous = samples+1, line
			if !sample.TS.IsZero() && len(r.columns) > 2 {
				line = line[:strings.LastIndexAny(line, string(r.separator))]
			}
			if err := emit(sample, line); err != nil {
				return r.Log, err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong) && r.columns != nil:
		return r.Log, fmt.Errorf("line %d is longer than the limit of %d KiB", number+1, maxLineBytes>>10)
	case errors.Is(err, io.ErrUnexpectedEOF) && samples > 0:
		r.Dropped, r.FirstDropped = r.Dropped+1, cmp.Or(r.FirstDropped, errors.New("the file is cut off"))
	case err != nil && !errors.Is(err, bufio.ErrTooLong):
		return r.Log, err
	case r.columns == nil && options.Columns != nil:
		return r.Log, fmt.Errorf("no line has the %d columns that were named", len(options.Columns))
	case r.columns == nil:
		return r.Log, ErrNoHeader
	case samples == 0:
		return r.Log, cmp.Or(r.FirstDropped, errors.New("the log has a header, but no samples"))
	}
	return r.Log, nil
}

var (
	lastCell = regexp.MustCompile(`, \d+([^,]*)$`)
	digit    = regexp.MustCompile(`\d`)
)

// endsShort reports whether a line's last number lacks decimals or a unit that the line before has.
// nvidia-smi itself writes them alike.
func endsShort(line, previous string) bool {
	own, other := lastCell.FindStringSubmatch(line), lastCell.FindStringSubmatch(previous)
	if own == nil || other == nil {
		return false
	}
	short, long := digit.ReplaceAllString(own[1], "0"), digit.ReplaceAllString(other[1], "0")
	return short != long && strings.HasPrefix(long, short)
}

// fatalError refuses the whole log, where any other error costs its line.
type fatalError struct{ error }

// line returns neither a sample nor an error for a header, a title or an empty row.
func (r *reader) line(line string) (*schemas.GPUSample, error) {
	if strings.Trim(line, separators+` "`) == "" {
		return nil, nil
	}
	problem := error(nil)
	if r.columns != nil {
		sample, err := r.sample(r.split(line, r.separator))
		if problem = err; err == nil {
			return sample, nil
		}
	}
	// Each run of nvidia-smi that appends to a log writes a header, perhaps another one.
	if separator, names := r.widest(line); slices.ContainsFunc(names, func(name string) bool { return fieldNamed(name).isReading() }) {
		return nil, r.header(separator, names)
	} else if r.columns == nil && len(names) == len(r.options.Columns) {
		if err := r.header(separator, r.options.Columns); err != nil {
			return nil, err
		}
		return r.sample(names)
	}
	return nil, problem
}

// widest splits a line at the separator that gives the most cells. A decimal comma never does,
// unless all cells have one, so the comma loses a tie.
func (r *reader) widest(line string) (separator rune, cells []string) {
	for _, candidate := range separators {
		split := r.split(line, candidate)
		if len(split) > len(cells) || len(split) > 1 && (len(split) == len(cells) || len(split) == len(r.options.Columns)) {
			separator, cells = candidate, split
		}
	}
	return separator, cells
}

func (r *reader) split(line string, separator rune) []string {
	r.buffer.Reset(strings.NewReader(line))
	parser := csv.NewReader(r.buffer)
	parser.Comma, parser.LazyQuotes, parser.TrimLeadingSpace = separator, true, separator != '\t'
	cells, _ := parser.Read() // with lazy quotes, any line is a record
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

func (r *reader) header(separator rune, names []string) error {
	for names[len(names)-1] == "" && len(names) > 1 {
		names = names[:len(names)-1]
	}
	r.separator, r.columns = separator, make([]*field, len(names))
	for i, name := range names {
		r.columns[i] = fieldNamed(name)
		if f, unit := r.columns[i], unitIn(name); f != nil && f.unit != "" && unit != "" && !strings.EqualFold(unit, f.unit) {
			return fatalError{fmt.Errorf("column %q is not in %s, as nvidia-smi writes it", name, f.unit)}
		}
	}
	if !slices.ContainsFunc(r.columns, (*field).isReading) {
		return fatalError{fmt.Errorf("none of the columns %s is a reading, such as utilization.gpu", strings.Join(names, ", "))}
	}
	return nil
}

func (r *reader) sample(cells []string) (*schemas.GPUSample, error) {
	if len(cells) < len(r.columns) || strings.Join(cells[len(r.columns):], "") != "" {
		return nil, fmt.Errorf("it has %d cells, and the header %d", len(cells), len(r.columns))
	}
	row := row{clock: &r.clock}
	for i, f := range r.columns {
		if f == nil || isMissing(cells[i]) {
			continue
		}
		if err := f.read(&row, f.bare(cells[i])); err != nil {
			wrapped := fmt.Errorf("%s is %.40q, which %w", f.names[0], cells[i], err)
			if _, fatal := errors.AsType[fatalError](err); fatal {
				return nil, fatalError{wrapped}
			}
			return nil, wrapped
		}
	}
	r.Untimed = r.Untimed || row.TS.IsZero()
	return &row.GPUSample, r.identify(&row)
}

// identity is what a row says of its GPU.
type identity struct {
	index     schemas.Opt[int32]
	uuid, bus string
}

// identify lists the row's GPU. Those of a log without an index are numbered as they appear.
func (r *reader) identify(row *row) error {
	id := identity{row.Device, row.UUID, row.bus}
	number, known := r.known[id]
	if !known {
		if number = int32(len(r.known)); number == maxDevices {
			return fatalError{fmt.Errorf("the log names more than the limit of %d GPUs", maxDevices)}
		}
		if id.index.Valid {
			number = id.index.V
		}
		r.known[id] = number
		r.Devices = append(r.Devices, schemas.Device{Device: number, UUID: row.UUID, Name: row.model, DriverVersion: row.driver, MemoryBytes: row.MemoryTotalBytes})
	}
	row.Device = schemas.Opt[int32]{V: number, Valid: id != identity{}}
	return nil
}

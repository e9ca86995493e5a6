// Package smi parses logs of GPU readings:
//
//   - the output of `nvidia-smi --query-gpu=… --format=csv`, also with a script's own header or after a spreadsheet
//     has saved it;
//   - the output of `nvidia-smi dmon` and of `dcgmi dmon`, which this package calls monitors.
//
// Read classifies each line (lines.go). A header gives a layout (header.go), which parses the lines below it into rows
// (layout.go). Rows wait in a queue until it is clear which GPU each belongs to (numbering.go). Then duplicates are
// dropped, faults become events (health.go), and the samples are emitted.
package smi

import (
	"bufio"
	"bytes"
	"cmp"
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
	// maxLineBytes is ten times the length of a header with every field.
	maxLineBytes = 64 << 10
	// maxLeadingLines is how many lines may precede the first header. A dmon log whose start was cut off has rows above
	// its first header.
	maxLeadingLines = 1000
	maxDevices      = 4096
	// maxHosts is low because a log is read once for each host in it.
	maxHosts = 256
)

// ErrNoHeader says that the input is another kind of file, or a log that was written with noheader.
var ErrNoHeader = errors.New("no header of a GPU log")

// MayBeOtherTableError is the error for a file that has no valid sample, and whose header could also belong to some
// other kind of table.
type MayBeOtherTableError struct{ error }

// Options configures Read.
type Options struct {
	// Columns names the fields of a log without a header.
	Columns []string
	// Zone is the time zone of the logging host, which nvidia-smi does not write.
	Zone *time.Location
	// Host selects one host's rows if the log has a host column. Empty selects the first host, and any rows before the
	// first host name.
	Host string
}

// Log is everything in a file other than its samples.
type Log struct {
	Devices []schemas.Device
	// Events lists each change of a GPU's state, in order. A GPU's first state counts as a change even if it is
	// healthy, because an earlier part of the log may have ended in another state.
	Events []Event
	// Hosts lists the values of the host column, if there is one.
	Hosts []string
	// Columns is the last header, in the form that Options.Columns takes.
	Columns []string
	// Dropped counts the lines below the header that are not valid samples. FirstDropped says what is wrong with the
	// first.
	Dropped      int
	FirstDropped error
	// NoTimeReason says why samples have no time. It is empty if every sample has one.
	NoTimeReason string
	// UTCOffsetS is the offset of Options.Zone at the first sample, if its time needed a zone.
	UTCOffsetS schemas.Opt[int32]
	// Indexed is set if the log states each GPU's index. Otherwise the reader has numbered the GPUs itself.
	Indexed bool
	// LifetimeECC is set if the ECC counts cover the GPU's whole life, and not only the time since the driver was
	// loaded.
	LifetimeECC bool
	// MayBeTruncated is set if the last sample has no line end, so that its last cell may be incomplete.
	MayBeTruncated bool
	// Notes say what was assumed or left out.
	Notes []string
}

// Event is a change of a GPU's state. It has no time if the log has none.
type Event struct {
	schemas.GPUEvent
	// SamplesBefore is the number of samples that precede the event.
	SamplesBefore int
}

// fatalError rejects the whole log. Any other error only drops the line that caused it.
type fatalError struct{ error }

func isFatal(err error) bool {
	_, fatal := errors.AsType[fatalError](err)
	return fatal
}

var errCutOff = errors.New("it is cut off")

type reader struct {
	Log
	options Options
	emit    func(*schemas.GPUSample) error
	// layout is nil before the first header. Until then, leading collects the lines.
	layout     *layout
	leading    []string
	clock      clock
	timeBlock  timeBlock
	duplicates duplicates
	gpus       numbering
	health     health
	// rows counts the lines that were read as samples, of any host. previous is the last of those lines.
	rows     int
	previous string
	// afterHeader is set between a header, or a line with only a time, and the next sample. otherHost is set while the
	// rows belong to a host other than the selected one.
	afterHeader, otherHost bool
	// utilBelowOne is set to the title of a utilization column without a unit, once it has had a value between 0 and 1.
	utilBelowOne string
	highestUtil  float64
}

// Read passes each sample to emit, in the order of the log. A sample's RowHash covers its values, but not its time or
// its GPU's number.
func Read(text io.Reader, options Options, emit func(*schemas.GPUSample) error) (Log, error) {
	r := &reader{options: options, emit: emit, clock: clock{zone: options.Zone}, Log: Log{Indexed: true}, otherHost: options.Host != ""}
	r.duplicates.gpus = map[gpuName]*gpuHistory{}
	lines := newLineScanner(text)
	number := 0
	for lines.Scan() {
		if number++; r.layout == nil && number > maxLeadingLines {
			break
		}
		line, rowsBefore := lines.cleanText(), r.rows
		var err error
		if lines.lacksLineEnd && r.layout != nil && (lines.Err() != nil || r.layout.isTruncated(line, r.previous)) {
			err = errCutOff
		} else {
			err = r.readLine(line)
		}
		r.MayBeTruncated = lines.lacksLineEnd && r.rows > rowsBefore && !completeLastCell.MatchString(line)
		if err != nil {
			if err = fmt.Errorf("line %d: %w", number, err); isFatal(err) {
				return r.Log, err
			}
			r.drop(err)
		}
		if err := r.drainQueue(false); err != nil {
			return r.Log, err
		}
	}
	if err := r.checkEnd(lines.Err(), number); err != nil {
		return r.Log, err
	}
	r.endLastBlock()
	err := r.drainQueue(true)
	if r.duplicates.count > 0 {
		r.note(fmt.Sprintf("rows left out because they repeat earlier rows of the file: %d", r.duplicates.count))
	}
	r.resolveUnassignedOutages()
	r.UTCOffsetS = r.clock.firstOffsetS
	return r.Log, err
}

// lineScanner reads the lines of a log.
type lineScanner struct {
	*bufio.Scanner
	// lacksLineEnd is set if the current line is the last, and may be cut off.
	lacksLineEnd bool
}

func newLineScanner(text io.Reader) *lineScanner {
	lines := &lineScanner{Scanner: bufio.NewScanner(text)}
	lines.Buffer(nil, maxLineBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line := scanLine(data, atEOF)
		lines.lacksLineEnd = advance == len(line)
		return advance, line, nil
	})
	return lines
}

// cleanText returns the current line as valid UTF-8, with ordinary spaces.
func (lines *lineScanner) cleanText() string {
	return strings.ReplaceAll(strings.ToValidUTF8(lines.Text(), "\ufffd"), "\u00a0", " ")
}

// scanLine ends a line at LF, CR LF or CR. A run of NUL bytes, which a crash or logrotate's copytruncate leaves, also
// ends a line.
func scanLine(data []byte, atEOF bool) (advance int, line []byte) {
	end := bytes.IndexAny(data, "\n\r\x00")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data
	case end < 0 || data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil
	case data[end] == 0:
		return len(data) - len(bytes.TrimLeft(data[end:], "\x00")), data[:end]
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end]
	}
	return end + 1, data[:end]
}

// checkEnd returns an error if the log as a whole is unusable. err is the scanner's error, and lines is the number of
// lines read.
func (r *reader) checkEnd(err error, lines int) error {
	switch {
	case errors.Is(err, bufio.ErrTooLong) && r.layout != nil:
		return fmt.Errorf("line %d is longer than the limit of %d KiB", lines+1, maxLineBytes>>10)
	case errors.Is(err, io.ErrUnexpectedEOF) && r.rows > 0:
		r.drop(errors.New("the file is cut off"))
	case err != nil && !errors.Is(err, bufio.ErrTooLong):
		return err
	case r.layout == nil && r.options.Columns != nil:
		return fmt.Errorf("no line has the %d columns that were named", len(r.options.Columns))
	case r.layout == nil:
		return ErrNoHeader
	case r.utilBelowOne != "" && r.highestUtil <= 1:
		return fmt.Errorf("%[1]s is never over 1, so it may be a fraction or a percentage; name the column %[1]s_fraction or %[1]s_pct", r.utilBelowOne)
	case r.rows == 0:
		cause := cmp.Or(r.FirstDropped, errors.New("the log has a header, but no samples"))
		if r.layout.guessed && r.options.Columns == nil {
			return MayBeOtherTableError{cause}
		}
		return cause
	}
	return nil
}

func (r *reader) drop(reason error) {
	r.Dropped, r.FirstDropped = r.Dropped+1, cmp.Or(r.FirstDropped, reason)
}

func (r *reader) note(text string) {
	if !slices.Contains(r.Notes, text) && len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, text)
	}
}

// maxNotes keeps a log of many different headers from flooding the terminal.
const maxNotes = 8

// completeLastCell matches a line that ends in a unit or a bracket, which shows that its last cell is complete.
var completeLastCell = regexp.MustCompile(`(?:[%\]W]|MiB|MHz)$`)

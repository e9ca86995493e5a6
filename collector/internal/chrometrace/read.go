// Package chrometrace reads the Chrome-format traces that the profilers of PyTorch and XLA write, as a stream. The files
// xla*.go have what is particular to XLA, whose profiler JAX and TensorFlow use.
package chrometrace

import (
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/redact"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// ErrNotTrace says that the input is some other kind of file.
var ErrNotTrace = errors.New("not a profiler's trace")

// Trace is everything in a file other than its ops. Any of it may come after the ops in the file.
type Trace struct {
	timeline.Header

	// Damaged counts the events that were dropped. FirstDamagedLine is the line of the first.
	Damaged, FirstDamagedLine int
	// Trimmed counts the names that were shortened, and the arguments that were left out, because they were too long.
	Trimmed int
	// CutOff is set if the file ends early. The events before the cut are still read.
	CutOff bool
}

type reader struct {
	stream *loosejson.Stream
	trace  Trace
	header jsonObject
	ops    converter
	// convert adds an event to ops, and reports whether it was one.
	convert func(*event) (bool, error)
	event   event
	opCount int
	// nextEvent finds the next event, or the end of the list, after a damaged one.
	nextEvent *regexp.Regexp
}

// ReadPyTorch passes each op and memory event of a trace to the sink, once it has read the whole trace.
func ReadPyTorch(file io.Reader, sink timeline.Sink) (Trace, error) {
	r := newReader(file)
	r.convert = r.ops.convert
	if err := r.read(); err != nil {
		return r.trace, err
	}
	r.trace.UnknownKinds = r.ops.unknown.onGPUs(r.ops.buffered.tracks, &r.ops.processes)
	return r.finish(sink)
}

func newReader(file io.Reader) *reader {
	return &reader{stream: loosejson.NewStream(file), ops: converter{processes: newProcesses(), unknown: unknownEvents{}}}
}

// read converts all events of the file.
func (r *reader) read() error {
	err := r.readDocument()
	if r.trace.CutOff = errors.Is(err, loosejson.ErrCutOff); r.trace.CutOff {
		err = nil
	}
	if err == nil && !r.trace.CutOff && r.opCount > 0 {
		err = r.checkEnd()
	}
	if r.opCount == 0 && (err == nil || errors.Is(err, loosejson.ErrSyntax)) {
		return ErrNotTrace
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", r.stream.Line(), err)
	}
	return nil
}

func (r *reader) finish(sink timeline.Sink) (Trace, error) {
	r.trace.Metadata, r.trace.Trimmed = redact.JSON(schemas.JSON(r.header.close())), r.ops.trimmed
	err := r.ops.finish(&r.trace.Header, sink)
	return r.trace, err
}

// checkEnd returns an error if anything follows the trace. That data would otherwise be lost silently.
func (r *reader) checkEnd() error {
	switch err := r.stream.Step(func(c *loosejson.Cursor) { c.Peek() }); {
	case errors.Is(err, loosejson.ErrCutOff):
		return nil
	case err != nil:
		return err
	}
	return errors.New("there is more data after the end of the trace; keep each trace in a file of its own")
}

func (r *reader) readDocument() error {
	var first byte
	if err := r.stream.Step(func(c *loosejson.Cursor) { first = c.Peek() }); err != nil {
		return err
	}
	if first == '[' {
		return r.readEvents()
	}
	if err := r.stream.Step(func(c *loosejson.Cursor) { c.Expect('{') }); err != nil {
		return err
	}
	for {
		var key []byte
		var value loosejson.Value
		var more bool
		err := r.stream.Step(func(c *loosejson.Cursor) {
			if more = c.More('}'); more {
				if key = c.Key(); string(key) != "traceEvents" {
					value = c.Value()
				}
			}
		})
		switch {
		case errors.Is(err, loosejson.ErrSyntax):
			// PyTorch writes users' own metadata into the header without escaping it.
			r.countDamaged()
			_, err = r.stream.SkipTo(nextKey)
		case err != nil || !more:
			return err
		case string(key) == "traceEvents":
			err = r.readEvents()
		default:
			err = r.readProperty(key, value)
		}
		if err != nil {
			return err
		}
	}
}

// nextKey finds the next top-level key that the reader needs, or the end of the trace.
var nextKey = regexp.MustCompile(`"(?:traceEvents|baseTimeNanoseconds|deviceProperties|distributedInfo|host_name)"\s*:|[}\]]\s*$`)

func (r *reader) readEvents() error {
	if err := r.stream.Step(func(c *loosejson.Cursor) { c.Expect('[') }); err != nil {
		return err
	}
	var more bool
	next := func(c *loosejson.Cursor) {
		if more = c.More(']'); more {
			r.event.read(c)
		}
	}
	for {
		err := r.stream.Step(next)
		switch {
		case errors.Is(err, loosejson.ErrSyntax):
			r.countDamaged()
			var resumeAt byte
			if resumeAt, err = r.stream.SkipTo(r.resumePattern()); resumeAt == '"' || resumeAt == '}' {
				return nil // the damaged event was the last in the list
			}
		case err != nil || !more:
			return err
		default:
			err = r.convertEvent()
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) convertEvent() error {
	if r.nextEvent == nil && r.event.firstKey != nil {
		r.nextEvent = eventStart(string(r.event.firstKey))
	}
	kept, err := r.convert(&r.event)
	if errors.Is(err, errDamaged) {
		r.countDamaged()
		return nil
	}
	if kept {
		r.opCount++
	}
	return err
}

// eventStart matches the start of an event, by the key that this file's events begin with, or else whatever follows the
// list of events. A closing bracket cannot mark the end of the list, because an indented file has one after each grid.
func eventStart(key string) *regexp.Regexp {
	return regexp.MustCompile(`\{\s*"(?:ph|` + regexp.QuoteMeta(loosejson.Value(key).Text()) + `)"\s*:|` + nextKey.String())
}

func (r *reader) resumePattern() *regexp.Regexp {
	if r.nextEvent == nil {
		r.nextEvent = eventStart("ph")
	}
	return r.nextEvent
}

func (r *reader) countDamaged() {
	if r.trace.Damaged++; r.trace.Damaged == 1 {
		r.trace.FirstDamagedLine = r.stream.Line()
	}
}

package loosejson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
)

const (
	// MaxStepBytes is the most that one call of Step can read, and so the size of the largest event or value.
	MaxStepBytes = 16 << 20
	// firstWindow fits the CPU's cache, so that the text stays there while it is decompressed, hashed and parsed.
	firstWindow = 128 << 10
)

var errTooLong = fmt.Errorf("one value is longer than the limit of %d MiB", MaxStepBytes>>20)

// Stream reads a document of any size in small steps, keeping only a window of it in memory.
type Stream struct {
	r         io.Reader
	window    []byte
	pos       int
	stepStart int // where the last step began in the window
	ended     bool
	lines     int // number of lines before the window
	cursor    Cursor
}

// NewStream returns a Stream that reads r.
func NewStream(r io.Reader) *Stream { return &Stream{r: r, window: make([]byte, 0, firstWindow)} }

// Step calls read with a cursor, and moves past what read consumed, unless the cursor failed. If the cursor reaches the
// end of the window, Step refills the window and calls read again from the same place, so read must be safe to repeat.
// Slices from the cursor are valid until the next call of Step.
func (s *Stream) Step(read func(*Cursor)) error {
	for {
		s.cursor, s.stepStart = Cursor{text: s.window, pos: s.pos}, s.pos
		read(&s.cursor)
		if s.cursor.err == nil {
			s.pos = s.cursor.pos
			return nil
		}
		if s.ended || !errors.Is(s.cursor.err, ErrCutOff) {
			return s.cursor.err
		}
		if err := s.refill(); err != nil {
			return err
		}
	}
}

// SkipTo recovers from a syntax error. It moves to the next match of a short pattern that starts after the current
// value's first byte, and returns the match's first byte. In the pattern, $ matches the end of the document.
func (s *Stream) SkipTo(pattern *regexp.Regexp) (byte, error) {
	const overlap = 4096
	if err := s.Step(func(c *Cursor) {
		if c.More(0) {
			c.pos++
		}
	}); err != nil {
		return 0, err
	}
	for {
		if match := pattern.FindIndex(s.window[s.pos:]); match != nil && (s.ended || s.pos+match[1] < len(s.window)) {
			s.pos += match[0]
			return s.window[s.pos], nil
		}
		if s.ended {
			return 0, ErrCutOff
		}
		s.pos = max(s.pos, len(s.window)-overlap)
		if err := s.refill(); err != nil {
			return 0, err
		}
	}
}

// Line returns the number of the line on which the last step began, counting from 1.
func (s *Stream) Line() int {
	rest := bytes.TrimLeft(s.window[s.stepStart:], ", \t\r\n")
	return 1 + s.lines + bytes.Count(s.window[:len(s.window)-len(rest)], []byte("\n"))
}

func (s *Stream) refill() error {
	kept := s.window[s.pos:]
	if len(kept) >= MaxStepBytes {
		return errTooLong
	}
	s.lines += bytes.Count(s.window[:s.pos], []byte("\n"))
	if len(kept) > cap(s.window)/2 {
		s.window = make([]byte, 0, min(2*cap(s.window), MaxStepBytes))
	}
	s.window, s.pos, s.stepStart = append(s.window[:0], kept...), 0, 0
	n, err := io.ReadFull(s.r, s.window[len(s.window):cap(s.window)])
	s.window = s.window[:len(s.window)+n]
	// A gzip file that is cut off gives ErrUnexpectedEOF, as a short read does. Both end the stream.
	if s.ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); s.ended {
		return nil
	}
	return err
}

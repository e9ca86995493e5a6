package loosejson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
)

const (
	// MaxStepBytes is the most that one step can read, and so the largest event or value.
	MaxStepBytes = 16 << 20
	firstWindow  = 1 << 20
)

var errTooLong = fmt.Errorf("one value is longer than the limit of %d MiB", MaxStepBytes>>20)

// Stream reads a document of any size in steps, through a window.
type Stream struct {
	r      io.Reader
	window []byte
	at     int
	began  int // the last step
	ended  bool
	lines  int // before the window
	cursor Cursor
}

// NewStream returns a Stream that reads r.
func NewStream(r io.Reader) *Stream { return &Stream{r: r, window: make([]byte, 0, firstWindow)} }

// Step calls read, and moves past what it consumed unless it failed. If the window ends too
// soon, read is called again with more, so it must have no lasting effect. What it took from
// the cursor is valid until the next call.
func (s *Stream) Step(read func(*Cursor)) error {
	for {
		s.cursor, s.began = Cursor{text: s.window, at: s.at}, s.at
		read(&s.cursor)
		if s.cursor.err == nil {
			s.at = s.cursor.at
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

// SkipTo moves to the next match of a short pattern that starts past the current value's first
// byte, and returns the match's first byte. In the pattern, $ is the end of the document.
func (s *Stream) SkipTo(pattern *regexp.Regexp) (byte, error) {
	const overlap = 4096
	if err := s.Step(func(c *Cursor) {
		if c.More(0) {
			c.at++
		}
	}); err != nil {
		return 0, err
	}
	for {
		if match := pattern.FindIndex(s.window[s.at:]); match != nil && (s.ended || s.at+match[1] < len(s.window)) {
			s.at += match[0]
			return s.window[s.at], nil
		}
		if s.ended {
			return 0, ErrCutOff
		}
		s.at = max(s.at, len(s.window)-overlap)
		if err := s.refill(); err != nil {
			return 0, err
		}
	}
}

// Line is where the last step began, from 1.
func (s *Stream) Line() int {
	rest := bytes.TrimLeft(s.window[s.began:], ", \t\r\n")
	return 1 + s.lines + bytes.Count(s.window[:len(s.window)-len(rest)], []byte("\n"))
}

func (s *Stream) refill() error {
	kept := s.window[s.at:]
	if len(kept) >= MaxStepBytes {
		return errTooLong
	}
	s.lines += bytes.Count(s.window[:s.at], []byte("\n"))
	if len(kept) > cap(s.window)/2 {
		s.window = make([]byte, 0, min(2*cap(s.window), MaxStepBytes))
	}
	s.window, s.at, s.began = append(s.window[:0], kept...), 0, 0
	n, err := io.ReadFull(s.r, s.window[len(s.window):cap(s.window)])
	s.window = s.window[:len(s.window)+n]
	// A gzip file that is cut off ends the same way as a short read.
	if s.ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); s.ended {
		return nil
	}
	return err
}

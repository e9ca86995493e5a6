// Package loosejson reads JSON as profilers and tuners really write it: with control characters,
// stray backslashes and invalid bytes in strings, empty values, bare words such as Infinity, and
// files that stop halfway. A strict decoder gives up on a whole file for any one of these.
package loosejson

import (
	"bytes"
	"errors"
	"fmt"
)

// MaxDepth is how deep values may nest.
const MaxDepth = 64

var (
	// ErrCutOff says that the input ended inside a value.
	ErrCutOff = errors.New("the file is cut off")
	// ErrSyntax says that the input is not JSON at this place.
	ErrSyntax = errors.New("not valid JSON")

	errTooDeep = fmt.Errorf("values nest deeper than the limit of %d", MaxDepth)
)

// Cursor moves through buffered text. After its first error, all its methods do nothing.
// What they return points into the buffer.
type Cursor struct {
	text []byte
	at   int
	err  error
}

// Over returns a Cursor over a whole array or object.
func Over(value Value) *Cursor { return &Cursor{text: value} }

// Fail stops the cursor, unless it has stopped before.
func (c *Cursor) Fail(err error) {
	if c.err == nil {
		c.err, c.at = err, len(c.text)
	}
}

// Peek returns the next byte that is not white space, or 0.
func (c *Cursor) Peek() byte {
	for text, at := c.text, c.at; at < len(text); at++ {
		if b := text[at]; b > ' ' {
			c.at = at
			return b
		}
	}
	c.Fail(ErrCutOff)
	return 0
}

// Expect consumes b.
func (c *Cursor) Expect(b byte) {
	if c.Peek() != b {
		c.Fail(ErrSyntax)
		return
	}
	c.at++
}

// More passes a comma, and reports whether the array or object goes on. If not, it consumes end.
func (c *Cursor) More(end byte) bool {
	next := c.Peek()
	if next == ',' {
		c.at++
		next = c.Peek()
	}
	if next == end {
		c.at++
		return false
	}
	return c.err == nil
}

// Key consumes a key and its colon, and returns the key as written.
func (c *Cursor) Key() []byte {
	if c.Peek() != '"' {
		c.Fail(ErrSyntax)
		return nil
	}
	key := c.quoted()
	if c.Expect(':'); c.err != nil {
		return nil
	}
	return key[1 : len(key)-1]
}

// Value consumes any value. A missing one is empty.
func (c *Cursor) Value() Value {
	switch c.Peek() {
	case '"':
		value := c.quoted()
		// Anything else after a string means that the quote did not end it.
		if next := c.Peek(); next != ',' && next != '}' && next != ']' {
			c.Fail(ErrSyntax)
		}
		return value
	case '[', '{':
		return c.nested()
	}
	for text, start, at := c.text, c.at, c.at; at < len(text); at++ {
		if b := text[at]; b <= ' ' || b == ',' || b == '}' || b == ']' {
			c.at = at
			return text[start:at]
		}
	}
	c.Fail(ErrCutOff)
	return nil
}

func (c *Cursor) quoted() []byte {
	text, start := c.text, c.at
	for at := start + 1; ; {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			c.Fail(ErrCutOff)
			return nil
		}
		at += n + 1
		escapes := 0
		for text[at-2-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			c.at = at
			return text[start:at]
		}
	}
}

func (c *Cursor) nested() Value {
	start, depth := c.at, 0
	for c.at < len(c.text) {
		switch c.text[c.at] {
		case '"':
			c.quoted()
			// Without this an unescaped quote would turn the rest of the file inside out.
			if next := c.Peek(); next != ',' && next != '}' && next != ']' && next != ':' {
				c.Fail(ErrSyntax)
			}
			continue
		case '[', '{':
			if depth++; depth > MaxDepth {
				c.Fail(errTooDeep)
				return nil
			}
		case ']', '}':
			if depth--; depth == 0 {
				c.at++
				return c.text[start:c.at]
			}
		}
		c.at++
	}
	c.Fail(ErrCutOff)
	return nil
}

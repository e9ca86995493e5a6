// Package schemas declares the data that gpudyno's parts exchange: the event types, their Arrow schemas, the message
// that carries a batch of events, and the requests and answers of the hub's API.
//
// Each column is declared once, as a field of an event type. The field's json tag names the column, and its doc tag
// describes the column in the reference manual. An empty string, a nil slice or map, and an Opt that is not valid are
// stored as NULL.
package schemas

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/go-faster/jx"
)

// Opt is a number that may be missing. The zero Opt is missing, which is NULL in SQL and
// null in JSON.
type Opt[T int32 | int64 | float64] struct {
	V     T
	Valid bool
}

// Some returns an Opt that holds v.
func Some[T int32 | int64 | float64](v T) Opt[T] { return Opt[T]{V: v, Valid: true} }

// MarshalJSON writes the number, or null.
func (o Opt[T]) MarshalJSON() ([]byte, error) {
	if !o.Valid {
		return []byte("null"), nil
	}
	return json.Marshal(o.V)
}

// UnmarshalJSON reads a number, or null.
func (o *Opt[T]) UnmarshalJSON(text []byte) (err error) {
	if *o = (Opt[T]{Valid: string(text) != "null"}); !o.Valid {
		return nil
	}
	// The status of a large fleet has 100,000 numbers, and json.Unmarshal is slow to start.
	if v, isFloat := any(&o.V).(*float64); isFloat {
		*v, err = strconv.ParseFloat(string(text), 64)
		return err
	}
	n, err := strconv.ParseInt(string(text), 10, 8*int(unsafe.Sizeof(o.V)))
	o.V = T(n)
	return err
}

// JSON is the text of one JSON value, such as `16`, `"fast"` or `{"a": 1}`. Empty is null.
type JSON string

// MarshalJSON writes the text as it is.
func (j JSON) MarshalJSON() ([]byte, error) {
	if j == "" {
		return []byte("null"), nil
	}
	return []byte(j), nil
}

// UnmarshalJSON keeps the text as it is.
func (j *JSON) UnmarshalJSON(text []byte) error {
	if *j = JSON(text); *j == "null" {
		*j = ""
	}
	return nil
}

// String gives a JSON string's content, and any other value's JSON text.
func (j JSON) String() string {
	var content string
	if len(j) > 0 && j[0] == '"' && json.Unmarshal([]byte(j), &content) == nil {
		return content
	}
	return string(j)
}

// escapes matches each escape sequence in JSON text, and captures a surrogate that is not part of a pair.
var escapes = regexp.MustCompile(`(?i)\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f])|.)`)

// Valid reports whether the text can be stored: it must be JSON in UTF-8, with no unpaired surrogates. Python writes
// those for bytes that it cannot decode, and DuckDB cannot store them.
func (j JSON) Valid() bool {
	if !utf8.ValidString(string(j)) || !jx.Valid([]byte(j)) {
		return false
	}
	if strings.Contains(string(j), `\u`) {
		for _, match := range escapes.FindAllStringSubmatch(string(j), -1) {
			if match[1] != "" {
				return false
			}
		}
	}
	return true
}

package analytics

import (
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/internal/direct"
)

// parameters holds the value of each $name, as an SQL literal. A name means the same in every SQL file.
type parameters map[string]string

func (p parameters) setText(name, value string) {
	p[name] = direct.Quote(value)
	// DuckDB takes a zero byte for the end of the statement.
	if strings.Contains(value, "\x00") {
		p[name] = "(" + strings.ReplaceAll(p[name], "\x00", "' || chr(0) || '") + ")"
	}
}

// setTextOrNull sets NULL for the empty string.
func (p parameters) setTextOrNull(name, value string) {
	if value == "" {
		p.setNull(name)
	} else {
		p.setText(name, value)
	}
}

// setTexts sets the items of an IN list. Without any, the list matches nothing.
func (p parameters) setTexts(name string, values []string) {
	literals := []string{"NULL"}
	if len(values) > 0 {
		literals = nil
	}
	for _, value := range values {
		p.setText(name, value)
		literals = append(literals, p[name])
	}
	p[name] = strings.Join(literals, ", ")
}

// setJSON sets a value's JSON text.
func (p parameters) setJSON(name string, value any) error {
	text, err := json.Marshal(value)
	p.setText(name, string(text))
	return err
}

func (p parameters) setInteger(name string, value int64) {
	p[name] = "((" + strconv.FormatInt(value, 10) + ")::BIGINT)"
}

func (p parameters) setNumber(name string, value float64) {
	p[name] = "(" + strconv.FormatFloat(value, 'f', -1, 64) + "::DOUBLE)"
}

func (p parameters) setNull(names ...string) {
	for _, name := range names {
		p[name] = "NULL"
	}
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// tokens yields the start and end of each $name in a query. It also yields those of quoted text and comments, so that
// a $ inside them is passed over.
func tokens(query string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := 0; start < len(query); {
			length := tokenLength(query[start:])
			if length > 0 && !yield(start, start+length) {
				return
			}
			start += max(1, length)
		}
	}
}

// tokenLength returns the length of the token that text starts with, or 0.
func tokenLength(text string) int {
	through := func(opening int, closing string) int {
		if n := strings.Index(text[opening:], closing); n >= 0 {
			return opening + n + len(closing)
		}
		return 0
	}
	switch {
	case text[0] == '\'' || text[0] == '"':
		return through(1, text[:1])
	case strings.HasPrefix(text, "/*"):
		return through(2, "*/")
	case strings.HasPrefix(text, "--"):
		comment, _, _ := strings.Cut(text, "\n")
		return len(comment)
	case text[0] == '$':
		const digits = "0123456789"
		rest := strings.TrimLeft(text[1:], "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"+digits)
		if length := len(text) - len(rest); length > 1 && !strings.Contains(digits, text[1:2]) {
			return length
		}
	}
	return 0
}

// placeholders lists the names of the parameters that a query uses, each once.
func placeholders(query string) (names []string) {
	for start, end := range tokens(query) {
		if name, found := strings.CutPrefix(query[start:end], "$"); found && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// inline replaces a query's placeholders by literals, and removes its comments.
func (p parameters) inline(query string) string {
	var inlined strings.Builder
	copied := 0
	for start, end := range tokens(query) {
		switch query[start] {
		case '$':
			inlined.WriteString(query[copied:start] + p[query[start+1:end]])
			copied = end
		case '-', '/':
			inlined.WriteString(query[copied:start] + " ")
			copied = end
		}
	}
	return inlined.String() + query[copied:]
}

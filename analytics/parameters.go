package analytics

import (
	"database/sql"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// parameter is a value both ways: to bind, and as a literal for a query that stands alone.
type parameter struct {
	bound   sql.NamedArg
	literal string
}

// parameters holds values by name. A name means the same in every file.
type parameters map[string]parameter

func (p parameters) setText(name, value string) {
	p[name] = parameter{sql.Named(name, value), quoteText(value)}
}

func (p parameters) setInteger(name string, value int64) {
	p[name] = parameter{sql.Named(name, value), "(" + strconv.FormatInt(value, 10) + ")"}
}

func (p parameters) setNumber(name string, value float64) {
	p[name] = parameter{sql.Named(name, value), "(" + strconv.FormatFloat(value, 'f', -1, 64) + "::DOUBLE)"}
}

func (p parameters) setNull(names ...string) {
	for _, name := range names {
		p[name] = parameter{sql.Named(name, nil), "NULL"}
	}
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// tokenPattern matches a placeholder, and the quotes and comments in which a $ is not one.
var tokenPattern = regexp.MustCompile(`'[^']*'|"[^"]*"|--.*|(?s:/\*.*?\*/)|\$[A-Za-z_]\w*`)

// placeholders lists the parameters that a query uses.
func placeholders(query string) (names []string) {
	for _, token := range tokenPattern.FindAllString(query, -1) {
		if name, is := strings.CutPrefix(token, "$"); is && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// arguments returns what database/sql needs to run a query.
func (p parameters) arguments(query string) (arguments []any) {
	for _, name := range placeholders(query) {
		arguments = append(arguments, p[name].bound)
	}
	return arguments
}

// writeInto returns a query with literals for its placeholders, and without comments.
func (p parameters) writeInto(query string) string {
	return tokenPattern.ReplaceAllStringFunc(query, func(token string) string {
		switch token[0] {
		case '$':
			return p[token[1:]].literal
		case '-', '/':
			return " "
		}
		return token
	})
}

package analytics

import (
	"database/sql"
	"embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

//go:embed sql
var files embed.FS

// relation is one .sql file: a SELECT under a header that documents it. It may read other
// relations by name, as if they were tables.
type relation struct {
	name, body string
	reads      []string
	// defaults holds the parameters that the header gives a value.
	defaults parameters
}

var (
	headerPattern    = regexp.MustCompile(`\A(?:--.*\n)*`)
	readsPattern     = regexp.MustCompile(`(?m)^-- Reads: (.*)$`)
	defaultPattern   = regexp.MustCompile(`(?m)^--\s+\$(\w+) = (\S+)`)
	parameterPattern = regexp.MustCompile(`\$[a-z_]+`)
)

// load reads sql/NAME.sql. The files are ours, so a fault in one is a bug.
func load(name string) relation {
	text, err := files.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err)
	}
	header := headerPattern.FindString(string(text))
	r := relation{name: path.Base(name), body: strings.TrimSpace(string(text[len(header):])), defaults: parameters{}}
	if reads := readsPattern.FindStringSubmatch(header); reads != nil {
		r.reads = strings.Split(reads[1], ", ")
	}
	for _, match := range defaultPattern.FindAllStringSubmatch(header, -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		if err != nil {
			panic(err)
		}
		r.defaults[match[1]] = parameter{sql.Named(match[1], value), match[2]}
	}
	return r
}

// needs lists the relations that r reads, directly or not, each after those that it reads itself.
func (r relation) needs() []relation {
	var all []relation
	for _, name := range r.reads {
		read := load(name)
		for _, need := range append(read.needs(), read) {
			if !slices.ContainsFunc(all, func(known relation) bool { return known.name == need.name }) {
				all = append(all, need)
			}
		}
	}
	return all
}

// parameter is a value both ways: to bind, and as a literal for a query that stands alone.
type parameter struct {
	bound   sql.NamedArg
	literal string
}

type parameters map[string]parameter

func (p parameters) setText(name, value string) {
	p[name] = parameter{sql.Named(name, value), "'" + strings.ReplaceAll(value, "'", "''") + "'"}
}

func (p parameters) setInteger(name string, value int64) {
	p[name] = parameter{sql.Named(name, value), strconv.FormatInt(value, 10)}
}

func (p parameters) setNull(name string) { p[name] = parameter{sql.Named(name, nil), "NULL"} }

func (r relation) lookUp(placeholder string, given parameters) parameter {
	for _, set := range []parameters{given, r.defaults} {
		if p, ok := set[placeholder[1:]]; ok {
			return p
		}
	}
	panic(fmt.Sprintf("analytics: %s has no value for %s", r.name, placeholder))
}

// arguments returns what database/sql needs to run r's body.
func (r relation) arguments(given parameters) []any {
	placeholders := parameterPattern.FindAllString(r.body, -1)
	slices.Sort(placeholders)
	var arguments []any
	for _, placeholder := range slices.Compact(placeholders) {
		arguments = append(arguments, r.lookUp(placeholder, given).bound)
	}
	return arguments
}

// standalone returns r as one query, with what it reads as CTEs and its parameters written out.
func (r relation) standalone(given parameters) string {
	var ctes []string
	for _, part := range append(r.needs(), r) {
		body := parameterPattern.ReplaceAllStringFunc(part.body, func(placeholder string) string { return part.lookUp(placeholder, given).literal })
		ctes = append(ctes, part.name+" AS (\n"+body+"\n)")
	}
	return "WITH " + strings.Join(ctes, ", ") + "\nSELECT * FROM " + r.name
}

package analytics

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed sql
var files embed.FS

// relation is one .sql file: a SELECT under a header that documents it. It may read other
// relations by name, as if they were tables.
type relation struct {
	name, header, body string
	reads              []string
	// defaults holds the parameters that the header gives a value.
	defaults map[string]float64
}

var (
	headerPattern  = regexp.MustCompile(`\A(?:[ \t]*(?:--.*)?\n)*`)
	defaultPattern = regexp.MustCompile(`(?m)^--\s+\$(\w+) *= *(\S+)`)
)

func parse(name, text string) (relation, error) {
	header := headerPattern.FindString(text)
	r := relation{name: name, header: header, body: strings.TrimSpace(text[len(header):]), defaults: map[string]float64{}}
	if reads := r.section("Reads"); reads != nil {
		r.reads = strings.Split(reads[0], ", ")
	}
	for _, match := range defaultPattern.FindAllStringSubmatch(header, -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		if err != nil {
			return r, fmt.Errorf("the value of $%s is %q, which is not a number", match[1], match[2])
		}
		r.defaults[match[1]] = value
	}
	return r, nil
}

// section returns what follows "-- Title:" in the header, and the indented lines below it.
func (r relation) section(title string) (lines []string) {
	inside := false
	for line := range strings.Lines(r.header) {
		line = strings.TrimPrefix(strings.TrimSpace(line), "--")
		if heading, rest, found := strings.Cut(line, ":"); found && strings.EqualFold(strings.TrimSpace(heading), title) {
			inside, line = true, rest
		} else if !strings.HasPrefix(line, "  ") || defaultPattern.MatchString("--"+line) {
			inside = false
		}
		if line = strings.TrimSpace(line); inside && line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// library holds our files, by their path under sql/ without the suffix. A fault in one is a bug.
var library = sync.OnceValue(func() map[string]relation {
	all := map[string]relation{}
	err := fs.WalkDir(files, "sql", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := files.ReadFile(file)
		if err == nil {
			name := strings.TrimSuffix(strings.TrimPrefix(file, "sql/"), ".sql")
			all[name], err = parse(path.Base(name), string(text))
		}
		return err
	})
	if err != nil {
		panic(err)
	}
	return all
})

func load(name string) relation {
	r, found := library()[name]
	if !found {
		panic("analytics: no file " + name + ".sql")
	}
	return r
}

// needs lists the relations that r reads, directly or not, each after those that it reads itself.
func (r relation) needs() (all []relation) {
	var visit func(relation)
	visit = func(reader relation) {
		for _, name := range reader.reads {
			if read := load(name); !slices.ContainsFunc(all, func(known relation) bool { return known.name == read.name }) {
				visit(read)
				all = append(all, read)
			}
		}
	}
	visit(r)
	return all
}

// standalone returns r as one query, with what it reads as CTEs and its parameters written out.
func (r relation) standalone(given parameters) string {
	var ctes []string
	for _, need := range r.needs() {
		// Relations number their rows in no set order, so all readers must see one result.
		ctes = append(ctes, need.name+" AS MATERIALIZED (\n"+given.writeInto(need.body)+"\n)")
	}
	if ctes == nil {
		return given.writeInto(r.body)
	}
	return "WITH " + strings.Join(ctes, ", ") + "\nSELECT * FROM (\n" + given.writeInto(r.body) + "\n)"
}

package analytics

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed sql
var sqlFS embed.FS

// Every file in one of these folders under sql/ is found without any Go code naming it.
const (
	timelineRulesFolder = "rules"
	fleetRulesFolder    = "fleet/rules"
	jobRulesFolder      = "jobs/rules"
	chartsFolder        = "charts"
)

// sqlFile is one SELECT statement below a header of comments. The header starts with the question
// that the query answers, and continues with these sections:
//
//	Reads:       the other files that the query uses as tables, by file name without folder or suffix
//	Numbered as: the name of a first column that numbers the rows from 1, in an arbitrary order; the query leaves it out
//	Only with:   a condition without which the query is skipped; see snapshot.shouldRun
//	Not with:    a condition with which it is skipped
//	Otherwise:   the columns of the empty table that replaces the result of a skipped query
//	Parameters:  each $name that the query uses; "$name = number" declares a threshold for --set
//	Columns:     each column of the result, in order
//
// A rule also has the text of its finding in the header; docs/reference/rules.md lists those sections.
type sqlFile struct {
	// folder is relative to sql/, and empty for a user's rule.
	folder string
	// name is also the name of the table that holds the result, so it is unique across folders.
	name         string
	header, body string
	reads        []string
	// With a section "Numbered as", number is its column, and unnumbered is the body without that column.
	number, unnumbered string
	// thresholds holds the default of each threshold that the header declares.
	thresholds map[string]float64
}

var thresholdPattern = regexp.MustCompile(`^--\s+\$(\w+) *= *(\S+)`)

// headerOf returns the comments and blank lines at the start of a file.
func headerOf(text string) string {
	length := 0
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeft(line, " \t"); !strings.HasSuffix(rest, "\n") || rest != "\n" && !strings.HasPrefix(rest, "--") {
			break
		}
		length += len(line)
	}
	return text[:length]
}

func parseSQLFile(name, text string) (sqlFile, error) {
	header := headerOf(text)
	f := sqlFile{name: name, header: header, body: strings.TrimSpace(text[len(header):]), thresholds: map[string]float64{}}
	if reads := f.section("Reads"); reads != nil {
		f.reads = strings.Split(strings.Join(reads, " "), ", ")
	}
	if number := f.section("Numbered as"); number != nil {
		f.number, f.unnumbered = number[0], f.body
		f.body = "SELECT (row_number() OVER ())::INTEGER AS " + f.number + ", * FROM (\n" + f.unnumbered + "\n)"
	}
	for line := range strings.Lines(header) {
		match := thresholdPattern.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		value, err := strconv.ParseFloat(match[2], 64)
		if err != nil {
			return f, fmt.Errorf("the value of $%s is %q, which is not a number", match[1], match[2])
		}
		f.thresholds[match[1]] = value
	}
	return f, nil
}

// section returns the text after "-- Title:" in the header, and the indented lines below it.
// It returns nil if the header has no such section.
func (f sqlFile) section(title string) (lines []string) {
	inside := false
	for line := range strings.Lines(f.header) {
		line = strings.TrimPrefix(strings.TrimSpace(line), "--")
		if heading, rest, found := strings.Cut(line, ":"); found && strings.EqualFold(strings.TrimSpace(heading), title) {
			inside, line = true, rest
		} else if !strings.HasPrefix(line, "  ") || inside && thresholdPattern.MatchString("--"+line) {
			inside = false
		}
		if line = strings.TrimSpace(line); inside && line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// builtInFiles returns the files under sql/ by name. It panics on an invalid file, which is our own bug.
var builtInFiles = sync.OnceValue(func() map[string]sqlFile {
	all := map[string]sqlFile{}
	err := fs.WalkDir(sqlFS, "sql", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := sqlFS.ReadFile(file)
		if err != nil {
			return err
		}
		f, err := parseSQLFile(strings.TrimSuffix(path.Base(file), ".sql"), string(text))
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if other, taken := all[f.name]; taken {
			return fmt.Errorf("%s has the same name as a file in sql/%s", file, other.folder)
		}
		f.folder = strings.TrimPrefix(path.Dir(file), "sql/")
		all[f.name] = f
		return nil
	})
	if err != nil {
		panic(err)
	}
	return all
})

// loadSQL returns the built-in file NAME.sql, whichever folder it is in.
func loadSQL(name string) sqlFile {
	f, found := builtInFiles()[name]
	if !found {
		panic("analytics: no file " + name + ".sql")
	}
	return f
}

// filesIn lists the built-in files in a folder under sql/, sorted by name.
func filesIn(folder string) (files []sqlFile) {
	for _, name := range slices.Sorted(maps.Keys(builtInFiles())) {
		if f := loadSQL(name); f.folder == folder {
			files = append(files, f)
		}
	}
	return files
}

// dependencies lists the files that f reads, directly or indirectly. Each comes after its own dependencies.
func (f sqlFile) dependencies() (all []sqlFile) {
	var visit func(sqlFile)
	visit = func(reader sqlFile) {
		for _, name := range reader.reads {
			if !slices.ContainsFunc(all, func(listed sqlFile) bool { return listed.name == name }) {
				dependency := loadSQL(name)
				visit(dependency)
				all = append(all, dependency)
			}
		}
	}
	visit(f)
	return all
}

// standalone returns f as one query that runs in plain DuckDB: its dependencies become CTEs, and its parameters literals.
func (f sqlFile) standalone(params parameters) string {
	var ctes []string
	for _, dependency := range f.dependencies() {
		// Some files number their rows in an arbitrary order. MATERIALIZED makes every reader see the same numbers.
		ctes = append(ctes, dependency.name+" AS MATERIALIZED (\n"+params.inline(dependency.body)+"\n)")
	}
	if ctes == nil {
		return params.inline(f.body)
	}
	return "WITH " + strings.Join(ctes, ", ") + "\nSELECT * FROM (\n" + params.inline(f.body) + "\n)"
}

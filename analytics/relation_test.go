package analytics

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/schemas"
)

// headerSection returns the names listed under a heading of a file's header.
func headerSection(text, heading string) (names []string) {
	section := regexp.MustCompile(`(?m)^-- ` + heading + `:\n((?:--   .*\n)*)`).FindStringSubmatch(text)
	if section != nil {
		for _, line := range regexp.MustCompile(`(?m)^--   (\S+) +\S`).FindAllStringSubmatch(section[1], -1) {
			names = append(names, line[1])
		}
	}
	return names
}

func TestHeadersGiveTheQuestionParametersAndColumns(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	pipeline, err := ingest.Open(t.Context(), ingest.Options{Dir: t.TempDir()})
	must(err)
	defer pipeline.Close()
	s, err := takeSnapshot(t.Context(), pipeline.DB())
	must(err)
	defer s.end()
	_, err = s.choose(t.Context(), schemas.Scope{})
	must(err)
	s.given.setNull("kernel")
	s.given.setNull("kind")
	s.given.setNull("source_id")

	must(fs.WalkDir(files, "sql", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(path)
		must(err)
		text, r := string(content), load(strings.TrimSuffix(strings.TrimPrefix(path, "sql/"), ".sql"))
		if question, _, _ := strings.Cut(text, "\n--\n"); !strings.Contains(question, "?") {
			t.Errorf("%s asks no question", path)
		}
		used := slices.Compact(slices.Sorted(slices.Values(parameterPattern.FindAllString(r.body, -1))))
		if diff := cmp.Diff(used, slices.Sorted(slices.Values(headerSection(text, "Parameters")))); diff != "" {
			t.Errorf("%s, parameters: %s", path, diff)
		}
		rows, err := s.tx.QueryContext(t.Context(), r.standalone(s.given))
		must(err)
		defer rows.Close()
		columns, err := rows.Columns()
		if diff := cmp.Diff(columns, headerSection(text, "Columns")); diff != "" {
			t.Errorf("%s, columns: %s", path, diff)
		}
		must(rows.Err())
		return err
	}))
}

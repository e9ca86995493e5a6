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
		for _, line := range regexp.MustCompile(`(?m)^--   \$?(\S+) +\S`).FindAllStringSubmatch(section[1], -1) {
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
	defer s.close()
	_, err = s.setScope(t.Context(), schemas.Scope{})
	must(err)
	must(s.setView(nil))
	must(s.bindComputed(t.Context(), "$"+strings.Join(computedParameters, " $")))
	s.params.setInteger("page_rows", 1)
	s.params.setNull("log", "first_position", "last_position", "hash", "stretches", "arrived_from_ns", "sample_ops")
	s.params.setNull("slurm_job", "early_s", "history_step_ns", "waste_rules", "job_ids")
	s.params.setNull("read_from_ms", "read_to_ms", "unpacked_to_ns", "cluster")
	s.params.setNull("kind", "objective", "requested_size", "publisher", "run", "job", "rank", "fingerprint")

	must(fs.WalkDir(sqlFS, "sql", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := sqlFS.ReadFile(path)
		must(err)
		text, r := string(content), loadSQL(strings.TrimSuffix(entry.Name(), ".sql"))
		if question, _, _ := strings.Cut(text, "\n--\n"); !strings.Contains(question, "?") {
			t.Errorf("%s asks no question", path)
		}
		used := slices.Sorted(slices.Values(placeholders(r.body)))
		if diff := cmp.Diff(used, slices.Sorted(slices.Values(headerSection(text, "Parameters")))); diff != "" {
			t.Errorf("%s, parameters: %s", path, diff)
		}
		rows, err := pipeline.DB().QueryContext(t.Context(), r.standalone(s.params))
		if err != nil {
			t.Errorf("%s: %v", path, stripQuotedSQL(err))
			return nil
		}
		defer rows.Close()
		columns, err := rows.Columns()
		listed := headerSection(text, "Columns")
		if userRules, more := strings.CutSuffix(strings.Join(listed, " "), " ..."); more {
			listed = append(strings.Fields(userRules), headerSection(loadSQL(r.reads[0]).header, "Columns")...)
		}
		if diff := cmp.Diff(columns, listed); diff != "" && !strings.Contains(path, "user_views/") {
			t.Errorf("%s, columns: %s", path, diff)
		}
		if otherwise := r.section("Otherwise"); otherwise != nil && regexp.MustCompile(` [A-Z]+(\[\])?`).ReplaceAllString(strings.Join(otherwise, " "), "") != strings.Join(columns, ", ") {
			t.Errorf("%s: the columns under Otherwise differ from those of the query", path)
		}
		must(rows.Err())
		return err
	}))
}

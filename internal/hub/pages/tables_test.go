package pages_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// The SQL page has the columns that the database has, with what the manual says of each.
func TestReferenceOnTheSQLPageMatchesTheDatabaseAndTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/tables.md")
	hubtest.Must(t, err)
	text := regexp.MustCompile(`\[([^\]]+)\]\([^)]+\)`).ReplaceAllString(string(manual), "$1")
	abouts, meanings := map[string]string{}, map[string]string{}
	for _, section := range strings.Split(text, "\n## ")[1:] {
		name, rest, _ := strings.Cut(section, "\n\n")
		abouts[name] = regexp.MustCompile(`(?s)(, with .*|\..*)`).ReplaceAllString(rest, ".")
		for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| [^|]+ \\| (.*) \\|$").FindAllStringSubmatch(rest, -1) {
			meanings[name+"."+row[1]] = row[2]
		}
		// These list in prose the columns that they share with another table.
		if origin := map[string]string{"sample_minutes": "gpu_samples", "process_minutes": "gpu_processes", "sample_hours": "sample_minutes"}[name]; origin != "" {
			meanings[name] = "As in `" + origin + "`, for the minute"
		}
	}
	c := hubtest.Open(t)
	views, err := c.SQL(t.Context(), schemas.Query{SQL: "SHOW TABLES"})
	hubtest.Must(t, err)
	var lines []string
	for _, view := range views.Rows {
		name := view[0].String()
		described, err := c.SQL(t.Context(), schemas.Query{SQL: "DESCRIBE " + name})
		hubtest.Must(t, err)
		var columns [][3]string
		for _, row := range described.Rows {
			column, meaning := row[0].String(), ""
			for _, key := range []string{name + "." + column, "Columns that ingest adds." + column, "sample_minutes." + column, name} {
				if meaning == "" {
					meaning = meanings[key]
				}
			}
			if meaning == "" || abouts[name] == "" {
				t.Errorf("docs/reference/tables.md does not explain %s.%s", name, column)
			}
			columns = append(columns, [3]string{column, row[1].String(), meaning})
		}
		line, err := json.Marshal(map[string]any{"name": name, "about": abouts[name], "columns": columns})
		hubtest.Must(t, err)
		lines = append(lines, string(line))
	}
	want := "[\n" + strings.Join(lines, ",\n") + "\n]\n"
	if os.Getenv("GPUDYNO_UPDATE_DOCS") != "" {
		hubtest.Must(t, os.WriteFile("static/tables.json", []byte(want), 0o644))
	}
	got, err := os.ReadFile("static/tables.json")
	hubtest.Must(t, err)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("static/tables.json is out of date; run `make docs`: %s", diff)
	}
}

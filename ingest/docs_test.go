package ingest

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/doctest"
	"github.com/gpudyno/gpudyno/schemas"
)

// The event tables are generated from schemas/. The part of the page above them is written by hand, and must
// describe every other column that the database has.
func TestReferenceDescribesEveryColumn(t *testing.T) {
	const path = "../docs/reference/tables.md"
	r := start(t, Options{})
	content, err := os.ReadFile(path)
	r.must(err)
	written, _, _ := strings.Cut(string(content), "<!-- generated:")

	generated, declared := "", map[string]string{}
	quotes := regexp.MustCompile(`'([\w ]+)'(\W|$)`)
	for _, table := range schemas.Tables() {
		generated += fmt.Sprintf("\n## %s\n\n%s\n\n| Column | Type | Meaning |\n|---|---|---|\n", table.Name, table.Doc)
		for _, column := range table.Columns {
			sqlType := column.SQLType
			if !column.Field.Nullable {
				sqlType += ", required"
			}
			generated += fmt.Sprintf("| `%s` | %s | %s |\n", column.Field.Name, sqlType, quotes.ReplaceAllString(column.Doc, "`$1`$2"))
			declared[table.Name+"."+column.Field.Name] = column.SQLType
		}
	}
	doctest.Generated(t, path, "event tables", generated)

	rows, err := r.DB().QueryContext(t.Context(), "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'main'")
	r.must(err)
	defer rows.Close()
	types, rolledUp := maps.Clone(declared), map[string]string{"sample_minutes": "gpu_samples", "process_minutes": "gpu_processes", "sample_hours": "gpu_samples"}
	for rows.Next() {
		var table, column, sqlType string
		r.must(rows.Scan(&table, &column, &sqlType))
		// It is enough to name a rollup's column if the table that it summarizes has a column of that name and type.
		asInRaw := strings.Contains(written, "`"+column+"`") && types[rolledUp[table]+"."+column] == sqlType
		if declared[table+"."+column] != sqlType && !asInRaw && !strings.Contains(written, fmt.Sprintf("| `%s` | %s |", column, sqlType)) {
			t.Errorf("%s does not describe %s.%s %s", path, table, column, sqlType)
		}
		delete(declared, table+"."+column)
	}
	r.must(rows.Err())
	if len(declared) > 0 {
		t.Errorf("the database lacks %v", declared)
	}
}

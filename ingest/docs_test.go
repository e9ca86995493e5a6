package ingest

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/schemas"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/tables.md")

const generatedMark = "<!-- The rest is generated from schemas/: go test ./ingest -run TableReference -update -->\n"

// The columns that ingest adds are described by hand, above the mark.
func TestTableReferenceIsTrue(t *testing.T) {
	const path = "../docs/tables.md"
	r := start(t, Options{})
	content, err := os.ReadFile(path)
	r.must(err)
	written, _, _ := strings.Cut(string(content), generatedMark)

	generated, declared := "", map[string]string{}
	quotes := regexp.MustCompile(`'([\w ]+)'(\W|$)`)
	for _, table := range schemas.Tables() {
		generated += fmt.Sprintf("\n## %s\n\n%s\n\n| Column | Type | Meaning |\n|---|---|---|\n", table.Name, table.Doc)
		for _, column := range table.Columns {
			generated += fmt.Sprintf("| `%s` | %s | %s |\n", column.Field.Name, column.SQLType, quotes.ReplaceAllString(column.Doc, "`$1`$2"))
			declared[table.Name+"."+column.Field.Name] = column.SQLType
		}
	}
	if *update {
		r.must(os.WriteFile(path, []byte(written+generatedMark+generated), 0o600))
	} else if diff := cmp.Diff(written+generatedMark+generated, string(content)); diff != "" {
		t.Errorf("%s is out of date:\n%s", path, diff)
	}

	rows, err := r.DB().QueryContext(t.Context(), "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'main'")
	r.must(err)
	defer rows.Close()
	types, rolledUp := maps.Clone(declared), map[string]string{"sample_minutes": "gpu_samples", "process_minutes": "gpu_processes"}
	for rows.Next() {
		var table, column, sqlType string
		r.must(rows.Scan(&table, &column, &sqlType))
		// A rollup's columns that have the name and type of its table's need only be named.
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

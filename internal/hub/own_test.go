package hub_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/owntable"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func saveTable(t *testing.T, c *client.Client, name, content string) error {
	t.Helper()
	table, err := owntable.Read(strings.NewReader(content), owntable.Options{})
	hubtest.Must(t, err)
	_, err = table.Save(t.Context(), c, name, "test.csv")
	return err
}

func saveView(t *testing.T, c *client.Client, name, query string) error {
	_, err := owntable.SaveView(t.Context(), c, name, query)
	return err
}

func checkOwnRoutes(d *specChecker) {
	hubtest.Must(d, saveTable(d.T, d.admin, "teams", "user,team\nann,vision\n"))
	hubtest.Must(d, saveView(d.T, d.admin, "names", "SELECT team FROM teams"))
	d.send(200, "GET /api/v1/tables", "")
	d.send(200, "POST /api/v1/tables/check", `{"name": "v", "sql": "FROM teams"}`)
	d.send(400, "POST /api/v1/tables/check", `{"name": "jobs"}`)
}

func TestOwnTableKeepsItsValuesAndJoinsWithJobs(t *testing.T) {
	c := hubtest.Open(t)
	start := time.Date(2026, time.March, 1, 10, 0, 0, 0, time.UTC)
	hubtest.StoreJobs(t, c, hubtest.SlurmJob("123_4", "n1", 1, start, 30), hubtest.SlurmJob("1234", "n2", 2, start, 30), hubtest.SlurmJob("9+1", "n3", 4, start, 30))
	hubtest.Must(t, saveTable(t, c, "Grants", "Job ID;Cells;Größe;Paid;Due;Seen;Stored;Order\n"+
		"1234;007;-1.234,5;TRUE;31.01.2026;2026-03-01T10:00:00.5+02:00;9007199254740993;\"it's \"\"😀\"\"\n\\\"\n5;;,5;;;;;\n"))
	hubtest.Expect(t, c, "SELECT column_type FROM (DESCRIBE grants)", "VARCHAR; VARCHAR; DOUBLE; BOOLEAN; DATE; TIMESTAMP; BIGINT; VARCHAR")
	hubtest.Expect(t, c, "FROM GRANTS", "1234 007 -1234.5 true 2026-01-31 2026-03-01 08:00:00.5 9007199254740993 it's \"😀\"\n\\; 5 NULL 0.5 NULL NULL NULL NULL NULL")
	hubtest.Expect(t, c, "SELECT gpus, größe FROM jobs JOIN own.grants USING (job_id)", "2 -1234.5")
	hubtest.Expect(t, c, "FROM (SHOW TABLES) WHERE name LIKE 'gr%'", "grants")
}

func TestOwnTableOfManyBatchesKeepsItsOrder(t *testing.T) {
	c := hubtest.Open(t)
	var content strings.Builder
	content.WriteString("n\n")
	for n := range 3 * collector.BatchRows {
		fmt.Fprintln(&content, n)
	}
	hubtest.Must(t, saveTable(t, c, "numbers", content.String()))
	hubtest.Expect(t, c, fmt.Sprintf("SELECT list(n) = range(%d) FROM numbers", 3*collector.BatchRows), "true")
}

func TestOwnNamesCannotBeOurs(t *testing.T) {
	c := hubtest.Open(t)
	ours, err := c.SQL(t.Context(), schemas.Query{SQL: `SELECT view_name FROM duckdb_views() WHERE schema_name IN ('main', 'pg_catalog')
		UNION SELECT function_name FROM duckdb_functions() WHERE NOT internal AND schema_name = 'main'`})
	hubtest.Must(t, err)
	names := strings.Fields("ops calls gpu_minutes ops_unnumbered information_schema select left")
	for _, row := range ours.Rows {
		names = append(names, row[0].String())
	}
	if len(ours.Rows) < len(schemas.Tables()) {
		t.Fatalf("only %v are ours", names)
	}
	for _, name := range names {
		hubtest.WantError(t, saveTable(t, c, strings.ToUpper(name), "a\n1\n"), "choose another")
		hubtest.WantError(t, saveView(t, c, name, "SELECT 1"), "choose another")
	}
	hubtest.WantError(t, saveView(t, c, "raw.shown", "SELECT 1"), "cannot name a table")
	hubtest.Expect(t, c, "SELECT count(*) FROM sources", "0")
}

func TestViewThatWouldNotWorkIsRefusedAndReplacesNothing(t *testing.T) {
	c := hubtest.Open(t)
	hubtest.Must(t, saveTable(t, c, "teams", "who\nann\n"))
	hubtest.Must(t, saveView(t, c, "v", "FROM teams;\n"))
	hubtest.Must(t, saveView(t, c, "w", "FROM v"))
	for query, cause := range map[string]string{
		" ": "empty", "FROM nowhere": "nowhere does not exist", "SELECT nope FROM teams": "nope", "FROM v": "recursi", "FROM w": "recursi",
		"FROM read_csv('x.csv')": "not allowed", "DELETE FROM teams": "read-only", "SELECT 1; SELECT 2": "one statement", "SELECT $1": "cannot have parameters",
		"SELECT 1" + strings.Repeat(" ", schemas.MaxOwnSQLBytes): "64 KiB",
	} {
		hubtest.WantError(t, saveView(t, c, "v", query), cause)
	}
	hubtest.WantError(t, saveView(t, c, "teams", "SELECT 1"), "teams is a table, which a view cannot replace")
	hubtest.WantError(t, saveTable(t, c, "v", "a\n1\n"), "v is a view, which a table cannot replace")
	_, err := owntable.Delete(t.Context(), c, "teams", "jobs")
	hubtest.WantError(t, err, "nothing was deleted")
	hubtest.Expect(t, c, "FROM w", "ann")

	hubtest.Must(t, saveTable(t, c, "teams", "n,who\n1,bob\n"))
	hubtest.Expect(t, c, "SELECT column_name FROM duckdb_columns() WHERE table_name = 'w' ORDER BY column_index", "n; who")
	hubtest.Expect(t, c, "FROM w", "1 bob")
}

func TestOwnTablesAreLimitedInNumber(t *testing.T) {
	c := hubtest.Open(t)
	views := make([]schemas.OwnDefinition, schemas.MaxOwnTables)
	for i := range views {
		views[i] = schemas.OwnDefinition{TS: time.Now(), Name: fmt.Sprint("v", i), Kind: schemas.OwnKindView, SQL: "SELECT 1"}
	}
	hubtest.Store(t, c, schemas.Source{Kind: "own"}, func(s *collector.Source) error { return collector.Publish(t.Context(), s, views...) })
	hubtest.WantError(t, saveView(t, c, "more", "SELECT 1"), "which is the limit")
	hubtest.Must(t, saveView(t, c, "v7", "SELECT 7"))
	hubtest.Expect(t, c, "FROM v7", "7")
}

func TestOnlyAnAdminChangesOwnTables(t *testing.T) {
	address, c := startHub(t, nil)
	as := func(role schemas.Role) *client.Client {
		return hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, c, role).Secret})
	}
	admin, reader, agent := as(schemas.RoleAdmin), as(schemas.RoleReader), as(schemas.RoleAgent)
	hubtest.Must(t, saveTable(t, admin, "teams", "who\nann\n"))
	for _, other := range []*client.Client{reader, agent} {
		hubtest.WantError(t, saveTable(t, other, "teams", "who\neve\n"), "admin")
		hubtest.WantError(t, saveView(t, other, "v", "SELECT 1"), "admin")
		_, err := owntable.Delete(t.Context(), other, "teams")
		hubtest.WantError(t, err, "admin")
	}
	hubtest.WantError(t, agent.Publish(t.Context(), schemas.TableOf[schemas.OwnDefinition](), nil), "may not publish own_definitions")
	hubtest.Expect(t, reader, "FROM teams", "ann")
}

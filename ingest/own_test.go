package ingest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/schemas"
)

func startGuarded(t *testing.T, options Options) *testRig {
	t.Helper()
	options.CheckView = analytics.CheckView
	return start(t, options)
}

func ownTable(name string) schemas.OwnDefinition {
	return schemas.OwnDefinition{TS: time.Now(), Name: name, Kind: schemas.OwnKindTable, Columns: `[{"name": "who", "type": "VARCHAR"}, {"name": "n", "type": "BIGINT"}]`}
}

func ownView(name, query string) schemas.OwnDefinition {
	return schemas.OwnDefinition{TS: time.Now(), Name: name, Kind: schemas.OwnKindView, SQL: query}
}

func ownDeletion(name string) schemas.OwnDefinition {
	return schemas.OwnDefinition{TS: time.Now(), Name: name, Kind: schemas.OwnKindDeleted}
}

// beginOwn publishes a definition and its rows, each in a batch. It returns the function that closes the source.
func (r *testRig) beginOwn(definition schemas.OwnDefinition, rows ...schemas.JSON) (finish func(schemas.SourceState)) {
	r.Helper()
	source := uuid.Must(uuid.NewV7())
	send(r, source, 1, definition)
	for i, cells := range rows {
		send(r, source, int64(i+2), schemas.OwnRow{Cells: cells})
	}
	last := int64(len(rows) + 2)
	return func(state schemas.SourceState) { send(r, source, last, sourceEvent(state, last, "", "")) }
}

func (r *testRig) sendOwn(definition schemas.OwnDefinition, rows ...schemas.JSON) {
	r.Helper()
	r.beginOwn(definition, rows...)(schemas.SourceClosed)
}

func (r *testRig) expectError(query, want string) {
	r.Helper()
	if got, err := r.tryQuery(query); err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("%s gave %q and %v, want the error %q", query, got, err, want)
	}
}

const ownNames = "SELECT view_name FROM duckdb_views() WHERE schema_name = 'own' ORDER BY 1"

func TestOwnTablesAndViewsOutlastEveryWayOfRecreatingTheDatabase(t *testing.T) {
	r := startGuarded(t, Options{})
	r.sendOwn(ownTable("teams"), `["old", "0"]`)
	r.sendOwn(ownTable("gone"), `["x", "1"]`)
	r.sendOwn(ownView("total", "SELECT sum(n) FROM teams -- it's all;"))
	r.sendOwn(ownView("broken", "FROM gone"))
	r.sendOwn(ownTable("teams"), `["ann", "1"]`, `["o'neil", "2"]`, `[null, null]`)
	r.sendOwn(ownDeletion("gone"))
	check := func(r *testRig, after string) {
		t.Log("after", after)
		r.expect(ownNames, "broken; teams; total")
		r.expect("FROM teams", "ann 1; o'neil 2; ")
		r.expect("FROM total", "3")
		r.expect("SELECT count(*) FROM raw.own_rows", "3")
		r.expect("SELECT table_name, data_type FROM duckdb_columns() WHERE column_name = 'n' AND schema_name = 'own'", "teams BIGINT")
		r.expectError("FROM broken", "gone does not exist")
	}
	check(r, "saving")
	r.reopen()
	check(r, "a restart")
	r.must(r.Rebuild(t.Context()))
	check(r, "a rebuild from the log")
	r.sendTrace("trace", 3)
	r.move()
	check(r, "a move")
	r.must(r.Rebuild(t.Context()))
	check(r, "a rebuild from the checkpoint")
	backup, err := r.OpenBackup(t.Context())
	r.must(err)
	check(startGuarded(t, Options{Dir: r.restore(backup)}), "a restore")
	r.reopenWithOnlyTheArchive()
	check(r, "the loss of the database and the log")

	r.sendOwn(ownTable("gone"), `["back", "7"]`)
	r.expect("FROM broken", "back 7")
}

func TestOwnTablesReachReplicas(t *testing.T) {
	n := startExternalNATS(t)
	first, second := startGuarded(t, Options{NATSURL: n.url}), startGuarded(t, Options{NATSURL: n.url})
	first.sendOwn(ownTable("teams"), `["ann", "1"]`)
	second.sendOwn(ownView("names", "SELECT who FROM teams"))
	first.expect("FROM names", "ann")
	second.expect("FROM names", "ann")
	second.sendOwn(ownDeletion("teams"))
	first.expect(ownNames, "names")
}

func TestOwnTableIsReplacedWholeAndInTheOrderOfTheLog(t *testing.T) {
	r := startGuarded(t, Options{})
	r.sendOwn(ownTable("teams"), `["first", "1"]`)
	finish := r.beginOwn(ownTable("teams"), `["second", "1"]`, `["second", "2"]`)
	r.sendOwn(ownView("other", "SELECT 1"))
	r.move()
	r.expect("FROM teams", "first 1")
	reading, err := r.DB().BeginTx(t.Context(), nil)
	r.must(err)
	defer reading.Rollback()
	readAgain := func() (who string) {
		r.must(reading.QueryRowContext(t.Context(), "SELECT string_agg(who) FROM teams").Scan(&who))
		return who
	}
	readAgain()
	finish(schemas.SourceClosed)
	r.expect("FROM teams", "second 1; second 2")
	if who := readAgain(); who != "first" {
		t.Errorf("a transaction that began earlier sees %q", who)
	}
	r.must(reading.Rollback())

	r.beginOwn(ownTable("teams"), `["aborted", "1"]`)(schemas.SourceAborted)
	r.beginOwn(ownTable("teams"), `["killed", "1"]`)
	r.moveWith(archive.Policy{AbandonImportsBefore: time.Now().Add(time.Hour)})
	r.expect("FROM teams", "second 1; second 2")
	r.expect("SELECT count(*) FROM raw.own_rows", "2")

	finishEarlier := r.beginOwn(ownTable("teams"), `["earlier", "1"]`)
	r.sendOwn(ownTable("teams"), `["later", "1"]`)
	r.expect("FROM teams", "later 1")
	finishEarlier(schemas.SourceClosed)
	r.expect("FROM teams", "later 1")
	r.must(r.Rebuild(t.Context()))
	r.expect("SELECT cells FROM raw.own_rows", `["later", "1"]`)
}

func TestInvalidOwnEventsAreRejectedAndBlockNothing(t *testing.T) {
	r := startGuarded(t, Options{})
	r.sendOwn(ownTable("teams"), `["ann", "1"]`)
	withColumns := func(columns schemas.JSON) schemas.OwnDefinition {
		return schemas.OwnDefinition{TS: time.Now(), Name: "teams", Kind: schemas.OwnKindTable, Columns: columns}
	}
	invalid := []schemas.OwnDefinition{
		ownTable("jobs"), ownTable("Jobs"), ownView("gpu_ops", "SELECT 1"), ownDeletion("runs"), ownTable("jobs_between"), ownTable("pg_class"), ownTable("duckdb_views"),
		ownTable("information_schema"), ownTable("main.x"), ownTable(`x" AS SELECT 1; --`), ownTable(strings.Repeat("x", 64)),
		ownView("teams", ""), ownView("teams", "SELECT 1\x00"), ownView("teams", "SELECT 1"+strings.Repeat(" ", schemas.MaxOwnSQLBytes)),
		{TS: time.Now(), Name: "teams", Kind: "macro"}, withColumns(""), withColumns(`[]`), withColumns(`{"name": "a"}`),
		withColumns(`[{"name": "a\"", "type": "BIGINT"}]`), withColumns(`[{"name": "a", "type": "VARIANT"}]`), withColumns(`[{"name": "a", "type": "INT), (1"}]`),
		withColumns(`[{"name": "a", "type": "DATE"}, {"name": "A", "type": "DATE"}]`),
	}
	for _, definition := range invalid {
		r.sendOwn(definition, `["eve", "2"]`)
	}
	r.sendOwn(ownTable("teams"), `[["nested"], "2"]`)
	r.sendOwn(ownTable("teams"), `{"who": "eve"}`)
	r.expect("SELECT count(*) FROM rejected_messages", fmt.Sprint(len(invalid)+2))

	for name, publisher := range map[string]string{"by_agent": "0123456789ab", "by_admin": "admin-0123456789ab"} {
		source := uuid.New()
		r.publish(schemas.TableOf[schemas.OwnDefinition]().Subject(r.Site())+"."+publisher, encode(r, source, 1, ownView(name, "SELECT 1")))
		send(r, source, 2, sourceEvent(schemas.SourceClosed, 2, "", ""))
	}
	r.expect("SELECT reason FROM rejected_messages WHERE subject LIKE '%.0123456789ab'", "only an admin's token may publish own_definitions")
	inRun := uuid.New()
	send(r, inRun, 1, ownDeletion("teams"))
	send(r, inRun, 2, sourceEvent(schemas.SourceClosed, 2, "run", ""))
	r.sendOwn(ownTable("ragged"), `["short"]`, `["a", "no number", "extra"]`)
	r.sendTrace("trace", 3)
	r.expect(ownNames, "by_admin; ragged; teams")
	r.expect("FROM teams, (SELECT count(*) FROM gpu_ops), (SELECT count(who), count(n) FROM ragged)", "ann 1 3 2 0")
}

func TestSavedViewIsHeldToTheGuardHoweverItArrived(t *testing.T) {
	r := startGuarded(t, Options{})
	r.sendOwn(ownTable("teams"), `["ann", "1"]`)
	refused := map[string]string{
		"FROM read_text('gpudyno.duckdb')":         "table function read_text is not allowed",
		"FROM query('SELECT 1')":                   "table function query is not allowed",
		"SELECT levenshtein('a', 'b')":             "function levenshtein is not allowed",
		"SELECT 1; DELETE FROM raw.own_rows":       "SQL is read-only here",
		"SELECT 1'); DELETE FROM raw.own_rows; --": "line 1:",
		"SELECT ?":                "the query cannot have parameters",
		"DROP SCHEMA own CASCADE": "SQL is read-only here",
	}
	for query, reason := range refused {
		r.sendOwn(ownView("v", query))
		r.sendOwn(ownView("through", "SELECT count(*) FROM v"))
		r.expectError("FROM through", "view v is disabled: "+reason)
	}
	r.sendOwn(ownView("v", "SELECT 1"))
	r.sendOwn(ownView("w", "SELECT 1"))
	r.expect("SELECT count(*), count_if(is_bound) FROM duckdb_views() WHERE schema_name = 'own'", "4 0") // ingest binds no user's SQL
	r.sendOwn(ownView("v", "FROM through"))
	r.expectError("FROM v", "recursi")
	r.expect("SELECT count(*) FROM duckdb_columns() WHERE table_name = 'teams'", "2")

	r.sendOwn(ownView("v", "FROM teams"))
	r.expect("FROM v", "ann 1")
	r.options.CheckView = func(context.Context, *sql.Conn, string) (string, error) { return "", errors.New("it's refused now") }
	r.reopen()
	r.expectError("FROM v", "view v is disabled: it's refused now")
	r.expect("FROM teams", "ann 1")
	r.options.CheckView = analytics.CheckView
	r.reopen()
	r.expect("FROM v", "ann 1")
}

func TestTableOfALaterReleaseHidesAnOwnTableAndLosesNothing(t *testing.T) {
	r := startGuarded(t, Options{})
	r.sendOwn(ownTable("teams"), `["ann", "1"]`)
	r.sendOwn(ownView("names", "SELECT who FROM teams"))
	r.must(r.Sync(t.Context()))
	r.exec("CREATE OR REPLACE VIEW teams AS SELECT 'ours' AS who")
	r.reopen()
	r.expect("FROM teams, own.teams, names", "ours ann 1 ann")
	r.sendOwn(ownTable("teams"), `["bob", "2"]`)
	r.expect("FROM teams, own.teams, names", "ours bob 2 bob")
	listed, err := analytics.OwnTables(t.Context(), r.DB())
	if r.must(err); !strings.Contains(listed[1].Problem, "own.teams") {
		t.Errorf("the list has %+v", listed)
	}
	r.must(analytics.CheckProposal(t.Context(), r.DB(), schemas.OwnProposal{Name: "teams"}))
	r.sendOwn(ownDeletion("teams"))
	r.expect("FROM teams", "ours")
	if err := analytics.CheckProposal(t.Context(), r.DB(), schemas.OwnProposal{Name: "teams"}); err == nil {
		t.Error("a new table may take our table's name")
	}
}

func TestReplacedOwnTableCountsAsGarbageOnce(t *testing.T) {
	r := startGuarded(t, Options{})
	garbage := func() int64 {
		r.must(r.Sync(t.Context()))
		state, err := r.archive().State(t.Context())
		r.must(err)
		found, err := r.archive().FindGarbage(t.Context(), state, time.Time{})
		r.must(err)
		return found.Messages
	}
	r.sendOwn(ownTable("teams"), `["ann", "1"]`)
	fresh := garbage()
	r.sendOwn(ownTable("teams"), `["bob", "1"]`)
	replaced := garbage()
	if r.move(); fresh != 0 || replaced != 3 || garbage() != 0 {
		t.Errorf("%d useless messages at first, %d after replacing the table, and %d after a move", fresh, replaced, garbage())
	}
}

package analytics

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/querylimit"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// CheckView returns the text to run for a query, or an error unless users may run it. Ingest calls it for each saved view,
// because the guard does not look inside the views that a query reads.
func CheckView(ctx context.Context, conn *sql.Conn, query string) (runnable string, err error) {
	if runnable, err = runnableQuery(ctx, conn, query, false); err != nil {
		return "", truncateError(err)
	}
	return runnable, nil
}

// OwnTables lists users' own tables and views by name.
func OwnTables(ctx context.Context, db *sql.DB) ([]schemas.OwnTable, error) {
	tables, err := queryFile[schemas.OwnTable](ctx, db, "own_tables", nil)
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for i := range tables {
		t := &tables[i]
		if t.Columns, err = describe(ctx, conn, "own."+quoteName(t.Name)); err != nil {
			t.Problem, _, _ = strings.Cut(err.Error(), "\n")
		}
	}
	return tables, ctx.Err()
}

// describe returns the columns of a table or view, which are never nil. It binds a user's SQL, and so runs under the limits.
func describe(ctx context.Context, conn *sql.Conn, relation string) ([]schemas.OwnColumn, error) {
	columns := []schemas.OwnColumn{}
	var described schemas.Rows
	err := querylimit.Run(ctx, conn, func() (err error) {
		described, err = readRows(ctx, conn, "SELECT column_name, column_type FROM (DESCRIBE FROM "+relation+")", jsonText)
		return err
	})
	if err != nil {
		return columns, stripQuotedSQL(err)
	}
	for _, row := range described.Rows {
		columns = append(columns, schemas.OwnColumn{Name: row[0].String(), Type: row[1].String()})
	}
	return columns, nil
}

// CheckProposal returns an error that says why a table or a view should not be saved. It changes nothing.
func CheckProposal(ctx context.Context, db *sql.DB, proposal schemas.OwnProposal) error {
	name, kind := proposal.Name, schemas.OwnKindTable
	err := schemas.CheckOwnName(name)
	if proposal.SQL != "" {
		kind = schemas.OwnKindView
		_, err = schemas.OwnDefinition{Name: name, Kind: kind, SQL: proposal.SQL}.Check()
	}
	if err != nil {
		return badRequest{err}
	}
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.checkNameIsFree(ctx, name, kind); err != nil || kind == schemas.OwnKindTable {
		return err
	}
	if _, err := CheckView(ctx, s.conn, proposal.SQL); err != nil {
		return badRequest{err}
	}
	// A temporary view hides the one that is to be replaced, so binding it also finds a view that would read itself.
	if _, err := s.tx.ExecContext(ctx, fmt.Sprintf("CREATE TEMP VIEW %s WITH (DEFER_BINDING) AS FROM query(%s)", quoteName(name), direct.Quote(proposal.SQL))); err != nil {
		return err
	}
	if _, err := describe(ctx, s.conn, quoteName(name)); err != nil {
		return badRequest{err}
	}
	return nil
}

// checkNameIsFree allows a name that is unused, or that the user has given to something of the same kind.
func (s *snapshot) checkNameIsFree(ctx context.Context, name string, kind schemas.OwnKind) error {
	saved, err := queryRows[schemas.OwnTable](ctx, s, "own_tables")
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(saved, func(t schemas.OwnTable) bool { return t.Name == name }); at >= 0 {
		if saved[at].Kind != kind {
			return badRequestf("%s is a %s, which a %s cannot replace; choose another name, or first run `gpudyno tables delete %[1]s`", name, saved[at].Kind, kind)
		}
		return nil
	}
	if len(saved) >= schemas.MaxOwnTables {
		return badRequestf("there are %d own tables and views, which is the limit; delete some with `gpudyno tables delete`", len(saved))
	}
	var isKeyword, isOurs bool
	err = s.tx.QueryRowContext(ctx, `SELECT $1 IN (SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')),
		$1 IN (SELECT view_name FROM duckdb_views() WHERE schema_name = 'main')`, name).Scan(&isKeyword, &isOurs)
	// Any of our SQL files can become a temporary table of its name.
	_, isFile := builtInFiles()[strings.TrimSuffix(name, unnumberedSuffix)]
	switch {
	case err != nil:
		return err
	case isKeyword:
		return badRequestf("%s is a keyword of SQL; choose another name", name)
	case isOurs || isFile:
		return badRequestf("gpudyno's own queries have a table called %s; choose another name, such as my_%[1]s", name)
	}
	return nil
}

package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// Users' own tables and saved views are all views in the schema own, which comes after main on the search path. So they
// cannot hide a table of ours, whether it exists now or comes with a later release. A table's view reads its rows from
// raw.own_rows, and therefore checkpoints and backups need to know nothing about them.
//
// DuckDB parses and binds a user's SQL only when a query uses the view. So creating the views cannot fail, whatever they
// refer to, and never runs a part of that SQL.

// searchPath must be set on each connection that runs users' queries.
const searchPath = "SET search_path = 'main,own'"

// viewCheckTimeout keeps a query that is slow to parse from holding up ingest.
const viewCheckTimeout = 10 * time.Second

// ViewCheck returns the text to run for a query, or an error unless users may run it.
type ViewCheck func(ctx context.Context, conn *sql.Conn, query string) (runnable string, err error)

// ownEntry is a row of raw.own_current.
type ownEntry struct {
	schemas.OwnDefinition
	Source uuid.UUID `json:"source_id"`
}

// applyOwnDefinitions applies the definitions whose sources have got their outcome in the open transaction, and deletes
// the rows of the tables that they replace.
func (s *Store) applyOwnDefinitions(ctx context.Context) error {
	decided := fmt.Sprintf(`SELECT count(*) FROM raw.own_definitions SEMI JOIN (FROM raw.outcomes WHERE commit = %d) USING (source_id)`, s.commit)
	if n, err := s.writer.exec(decided); err != nil || n == 0 {
		return err
	}
	if _, err := s.writer.exec(`DELETE FROM raw.own_rows WHERE source_id IN (SELECT source_id FROM raw.outcomes EXCEPT SELECT source_id FROM raw.own_current WHERE kind = 'table')`); err != nil {
		return err
	}
	return s.makeOwnViews(ctx)
}

// restoreOwnViews brings the schema own up to date when the database is opened. The definitions may have come from a
// checkpoint, and this release may allow other SQL than the one that saved them.
func (s *Store) restoreOwnViews(ctx context.Context) error {
	if n, err := s.writer.exec(`SELECT count(*) FROM raw.own_definitions`); err != nil || n == 0 {
		return err
	}
	if _, err := s.writer.exec("BEGIN"); err != nil {
		return err
	}
	if err := s.makeOwnViews(ctx); err != nil {
		return fmt.Errorf("make users' own views: %w", err)
	}
	_, err := s.writer.exec("COMMIT")
	return err
}

// makeOwnViews writes nothing if the views are up to date. Otherwise it replaces all of them, because DuckDB remembers a
// view's columns, which may depend on a table that has changed.
func (s *Store) makeOwnViews(ctx context.Context) error {
	text, err := s.writer.queryText(`SELECT to_json(coalesce(list(e ORDER BY name), []))::VARCHAR FROM raw.own_current AS e`)
	if err != nil {
		return err
	}
	var entries []ownEntry
	if err := json.Unmarshal([]byte(text), &entries); err != nil {
		return err
	}
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var ddl strings.Builder
	for _, e := range entries {
		// Ingest rejects an invalid definition, so only an edited backup can hold one.
		if columns, err := e.Check(); err == nil {
			query := ownTableQuery(e.Source, columns)
			if e.Kind == schemas.OwnKindView {
				query = s.ownViewQuery(ctx, conn, e.OwnDefinition)
			}
			fmt.Fprintf(&ddl, `CREATE VIEW own."%s" WITH (DEFER_BINDING) AS %s;`+"\n", e.Name, query)
		}
	}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(ddl.String())))
	if applied, err := s.writer.queryText(`FROM raw.own_hash`); err != nil || applied == hash || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	drops, err := s.writer.queryText(`SELECT coalesce(string_agg('DROP VIEW own."' || view_name || '";', ''), '') FROM duckdb_views() WHERE schema_name = 'own'`)
	if err == nil {
		_, err = s.writer.exec(drops + ddl.String() + "CREATE OR REPLACE VIEW raw.own_hash AS SELECT " + direct.Quote(hash) + " AS hash")
	}
	return err
}

func ownTableQuery(source uuid.UUID, columns []schemas.OwnColumn) string {
	values := make([]string, len(columns))
	for i, c := range columns {
		values[i] = fmt.Sprintf(`try_cast(stored.cells[%d] AS %s) AS "%s"`, i+1, c.Type, c.Name)
	}
	return fmt.Sprintf(`SELECT %s FROM (SELECT from_json(cells, '["VARCHAR"]') AS cells FROM raw.own_rows WHERE source_id = '%s') AS stored`, strings.Join(values, ", "), source)
}

// ownViewQuery returns the query of a saved view or, if users may not run that, a query that fails with the reason.
func (s *Store) ownViewQuery(ctx context.Context, conn *sql.Conn, view schemas.OwnDefinition) string {
	ctx, cancel := context.WithTimeout(ctx, viewCheckTimeout)
	defer cancel()
	runnable, err := "", errors.New("this program cannot check its query")
	if s.checkView != nil {
		runnable, err = s.checkView(ctx, conn, view.SQL)
	}
	if err != nil {
		reason := strings.ToValidUTF8(strings.ReplaceAll(err.Error(), "\x00", ""), "")
		return "FROM query(error(" + direct.Quote("view "+view.Name+" is disabled: "+reason) + ")::VARCHAR)"
	}
	return "FROM query(" + direct.Quote(runnable) + ")"
}

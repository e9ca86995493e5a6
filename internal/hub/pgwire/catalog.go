package pgwire

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	_ "github.com/duckdb/duckdb-go/v2" // the driver
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/internal/direct"
)

var (
	//go:embed catalog_empty.sql
	emptyTablesSQL string
	//go:embed catalog.sql
	catalogSQL string
)

// firstTableOID is where PostgreSQL begins to number users' objects.
const firstTableOID = 16384

// catalog is a database in memory that looks like PostgreSQL's catalog, and describes the hub's tables. It is apart from
// the hub's database, so that its names mean nothing to other queries.
type catalog struct {
	db, hub  *sql.DB
	comments map[string]string
	// relations and functions hold the names that catalog.sql defines.
	relations, functions map[string]bool

	mu sync.Mutex
	// columns holds what is stored in hub_columns, and oids keeps each table's number while the hub runs.
	columns []hubColumn
	oids    map[string]int
}

// hubColumn is a row of hub_columns.
type hubColumn struct {
	TableOID                           int
	Table, TableComment, Name, Comment string
	Position                           int
	TypeOID                            uint32
}

// sessionFacts is what the catalog says about the session that asks.
type sessionFacts struct {
	User, Database string
	Process        int32
	Settings       map[string]string
}

func openCatalog(hub *sql.DB, comments map[string]string) (*catalog, error) {
	db, err := sql.Open("duckdb", "?threads=1&memory_limit=128MB&temp_directory=")
	if err != nil {
		return nil, err
	}
	c := &catalog{db: db, hub: hub, comments: comments, relations: map[string]bool{}, functions: map[string]bool{}, oids: map[string]int{}}
	if err := c.create(); err != nil {
		return nil, errors.Join(fmt.Errorf("create PostgreSQL's catalog: %w", err), db.Close())
	}
	return c, nil
}

func (c *catalog) create() error {
	types, _ := json.Marshal(pgTypes) // these always marshal
	if _, err := c.db.Exec(emptyTablesSQL + strings.Replace(catalogSQL, "$types", direct.Quote(string(types)), 1)); err != nil {
		return err
	}
	for _, statement := range splitStatements(lex(emptyTablesSQL + catalogSQL)) {
		if name := statement.name(2); statement.word(1) == "macro" {
			c.functions[name] = true
		} else if strings.HasPrefix(name, "pg_") {
			c.relations[name] = true
		}
	}
	return nil
}

// answers reports whether a query is for the catalog: it names one of its tables, or reads no table and calls one of its
// functions. format_type always counts, because DuckDB's own takes the numbers for other types.
func (c *catalog) answers(ts tokens) bool {
	calls, readsTables := false, false
	for i := range ts {
		name := ts.name(i)
		if c.relations[name] || name == "format_type" && ts.is(i+1, "(") || name == "information_schema" && ts.is(i+1, ".") {
			return true
		}
		calls, readsTables = calls || c.functions[name] && ts.word(i-1) != "as" && (i > 1 || ts.word(0) == "select"), readsTables || ts.word(i) == "from"
	}
	return calls && !readsTables
}

// connect brings the catalog up to date, and returns a connection that knows a session's facts.
func (c *catalog) connect(ctx context.Context, facts sessionFacts) (*sql.Conn, error) {
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	conn, err := c.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(facts) // these always marshal
	if _, err := conn.ExecContext(ctx, `SET VARIABLE session = $1::VARCHAR::JSON`, string(text)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (c *catalog) refresh(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	columns, err := c.listColumns(ctx)
	if err != nil || slices.Equal(columns, c.columns) {
		return err
	}
	text, _ := json.Marshal(columns) // these always marshal
	transaction, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer transaction.Rollback()
	if _, err := transaction.ExecContext(ctx, `DELETE FROM hub_columns`); err != nil {
		return err
	}
	if _, err := transaction.ExecContext(ctx, `INSERT INTO hub_columns SELECT unnest($1::VARCHAR::JSON::hub_column[], recursive := true)`, string(text)); err != nil {
		return err
	}
	if err := transaction.Commit(); err != nil {
		return err
	}
	c.columns = columns
	return nil
}

// listColumns leaves out users' views that are broken, and users' tables that one of ours hides.
func (c *catalog) listColumns(ctx context.Context) (columns []hubColumn, err error) {
	rows, err := c.hub.QueryContext(ctx, `SELECT table_name, column_name, column_index, data_type FROM duckdb_columns()
		WHERE database_name = current_database() AND schema_name IN ('main', 'own') AND column_name IS NOT NULL
		QUALIFY schema_name = min(schema_name) OVER (PARTITION BY table_name) ORDER BY table_name, column_index`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var column hubColumn
		var duckType string
		if err := rows.Scan(&column.Table, &column.Name, &column.Position, &duckType); err != nil {
			return nil, err
		}
		if c.oids[column.Table] == 0 {
			c.oids[column.Table] = firstTableOID + len(c.oids)
		}
		column.TableOID, column.TypeOID = c.oids[column.Table], typeOf(analytics.StreamedType(duckType)).oid()
		column.TableComment, column.Comment = c.comments[column.Table], c.comments[column.Table+"."+column.Name]
		columns = append(columns, column)
	}
	return columns, rows.Err()
}

// Package store keeps the tables: a DuckDB file that is a projection of the log.
//
// Events are appended to tables in the schema raw. Users query views of the same names, which
// show the rows of sources that are live or stored whole.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/gpudyno/gpudyno/schemas"
)

//go:embed sql
var files embed.FS

func script(name string) string {
	text, err := files.ReadFile("sql/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// The settings hold for every connection, users' queries included.
const settings = `
	SET GLOBAL TimeZone = 'UTC';
	SET autoinstall_known_extensions = false;
	SET autoload_known_extensions = false;
	SET allowed_directories = ['%s'];
	SET enable_external_access = false;
	SET lock_configuration = true`

// Store is an open database with its one writer. DB is safe for concurrent use; the other
// methods are for one goroutine.
type Store struct {
	DB *sql.DB

	writer    *connection
	appenders map[*schemas.Table]*appender
	progress
	txn *transaction
}

// Open opens the database at path, creating or migrating it as needed. Its SQL can reach no
// files but those in the folder scratch.
func Open(ctx context.Context, path, scratch string) (*Store, error) {
	s := &Store{appenders: map[*schemas.Table]*appender{}}
	if err := s.open(ctx, path, scratch); err != nil {
		return nil, errors.Join(fmt.Errorf("open database %q: %w", path, err), s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, path, scratch string) error {
	connector, err := duckdb.NewConnector(path, nil)
	if err != nil {
		return fmt.Errorf("%w; if the file is damaged, move it and its .wal away, and the tables are made again from the log", err)
	}
	s.DB = sql.OpenDB(connector)
	if _, err := s.DB.ExecContext(ctx, fmt.Sprintf(settings, strings.ReplaceAll(scratch, "'", "''"))); err != nil {
		return err
	}
	if err := migrate(ctx, s.DB, schemas.Tables(), schemas.Version); err != nil {
		return err
	}
	if s.writer, err = connect(path); err != nil {
		return err
	}
	return s.load(ctx)
}

// Close discards what is not committed and closes the database.
func (s *Store) Close() error {
	for _, a := range s.appenders {
		a.destroy()
	}
	if s.writer != nil {
		s.writer.close()
	}
	if s.DB == nil {
		return nil
	}
	return s.DB.Close()
}

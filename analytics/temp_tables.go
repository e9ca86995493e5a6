package analytics

import (
	"context"
	"fmt"
	"strings"

	"github.com/gpudyno/gpudyno/internal/direct"
)

// materialize runs each named file, after its dependencies, into a temporary table of the same name.
// A file whose table exists already does not run again.
func (s *snapshot) materialize(ctx context.Context, names ...string) error {
	for _, name := range names {
		if s.materialized[name] {
			continue
		}
		f := loadSQL(name)
		if err := s.materialize(ctx, f.reads...); err != nil {
			return err
		}
		var rows int64
		var err error
		// If the query is skipped, create an empty table so that dependent queries still run.
		if columns := f.section("Otherwise"); columns != nil && !s.shouldRun(f) {
			err = direct.Scan(ctx, s.conn, "CREATE TEMP TABLE "+name+" ("+strings.Join(columns, " ")+")", nil)
		} else if s.large && f.number != "" {
			rows, err = s.materializeInParallel(ctx, f)
		} else {
			rows, err = s.create(ctx, name, f.body)
		}
		if err != nil {
			return fmt.Errorf("%s.sql: %w", name, err)
		}
		s.materialized[name], s.amounts[name] = true, float64(rows)
	}
	return nil
}

// create stores the result of one of our own queries in a temporary table, and returns the number of rows.
func (s *snapshot) create(ctx context.Context, table, query string) (int64, error) {
	if err := s.bindComputed(ctx, query); err != nil {
		return 0, err
	}
	create := direct.Create
	if s.large {
		create = direct.CreateLong
	}
	return create(ctx, s.conn, table, s.params.inline(query))
}

// materializeInParallel numbers a file's rows by their place in a table, because row_number would keep the query to one
// thread. The file's name becomes a view of that table.
func (s *snapshot) materializeInParallel(ctx context.Context, f sqlFile) (rows int64, err error) {
	table := f.name + unnumberedSuffix
	if rows, err = s.create(ctx, table, f.unnumbered); err != nil {
		return 0, err
	}
	s.materialized[table] = true
	var first int64
	if err := s.scan(ctx, "SELECT coalesce(min(rowid), 0) FROM "+table, nil, &first); err != nil {
		return 0, err
	}
	return rows, direct.Scan(ctx, s.conn, fmt.Sprintf("CREATE TEMP VIEW %s AS SELECT (rowid - %d + 1)::INTEGER AS %s, * FROM %s", f.name, first, f.number, table), nil)
}

const unnumberedSuffix = "_unnumbered"

// dropTempTables lets the same transaction go on to analyze another scope.
func (s *snapshot) dropTempTables(ctx context.Context) error {
	for name := range s.materialized {
		kind := "TABLE"
		if s.materialized[name+unnumberedSuffix] {
			kind = "VIEW"
		}
		if _, err := s.tx.ExecContext(ctx, "DROP "+kind+" temp."+name); err != nil {
			return err
		}
	}
	clear(s.materialized)
	s.timeline, s.devices, s.code, s.opGroups, s.recognized, s.steadySteps = nil, nil, nil, nil, nil, nil
	clear(s.shownParams)
	clear(s.computed)
	return nil
}

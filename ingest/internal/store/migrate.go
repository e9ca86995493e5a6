package store

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// migrate brings the database to a format, in one transaction. Format N is reached from N-1 by
// adding the columns declared since version N, then running sql/000N_*.sql. The views are made
// anew after the last step.
func migrate(ctx context.Context, db *sql.DB, tables []*schemas.Table, format int) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()

	if _, err := tx.ExecContext(ctx, `CREATE SCHEMA IF NOT EXISTS raw; CREATE TABLE IF NOT EXISTS raw.migrations (format INTEGER, applied TIMESTAMP)`); err != nil {
		return err
	}
	var found int
	if err := tx.QueryRowContext(ctx, `SELECT coalesce(max(format), 0) FROM raw.migrations`).Scan(&found); err != nil {
		return err
	}
	if found > format {
		return fmt.Errorf("it has format %d, and this gpudyno reads up to %d; use a newer gpudyno", found, format)
	}
	if found == format {
		return nil
	}
	for step := found + 1; step <= format; step++ {
		if _, err := tx.ExecContext(ctx, migration(tables, step)); err != nil {
			return fmt.Errorf("migrate to format %d: %w", step, err)
		}
	}
	if _, err := tx.ExecContext(ctx, views(tables)); err != nil {
		return fmt.Errorf("make views: %w", err)
	}
	return tx.Commit()
}

func migration(tables []*schemas.Table, step int) string {
	var ddl strings.Builder
	for _, table := range tables {
		var added []string
		exists := false
		for _, column := range table.Columns {
			exists = exists || column.Since < step
			if column.Since == step {
				added = append(added, fmt.Sprintf("%q %s", column.Field.Name, column.SQLType))
			}
		}
		switch {
		case exists:
			for _, column := range added {
				fmt.Fprintf(&ddl, "ALTER TABLE raw.%s ADD COLUMN %s;\n", table.Name, column)
			}
		case len(added) > 0:
			fmt.Fprintf(&ddl, "CREATE TABLE raw.%s (source_id UUID, arrived TIMESTAMP, %s);\n", table.Name, strings.Join(added, ", "))
		}
	}
	scripts, _ := fs.Glob(files, fmt.Sprintf("sql/%04d_*.sql", step)) // the pattern is well formed
	for _, name := range scripts {
		ddl.WriteString(script(strings.TrimPrefix(name, "sql/")))
	}
	fmt.Fprintf(&ddl, "INSERT INTO raw.migrations VALUES (%d, now());\n", step)
	return ddl.String()
}

func views(tables []*schemas.Table) string {
	var ddl strings.Builder
	for _, table := range tables {
		// These two have views of their own.
		if table.Name == schemas.TableOf[schemas.Source]().Name || table.Name == schemas.TableOf[schemas.Alert]().Name {
			continue
		}
		columns := []string{"s.run", "s.run_id", "source_id", "s.host", "s.rank"}
		for _, column := range table.Columns {
			name := column.Field.Name
			if column.Timeline {
				columns = append(columns, fmt.Sprintf("e.%q + s.time_base_ns AS %[1]q", name))
			} else {
				columns = append(columns, fmt.Sprintf("e.%q", name))
			}
			if name == "end_ns" {
				columns = append(columns, "e.end_ns - e.start_ns AS duration_ns")
			}
		}
		fmt.Fprintf(&ddl, "CREATE OR REPLACE VIEW %s AS SELECT %s, e.arrived FROM raw.%[1]s AS e JOIN raw.shown AS s USING (source_id);\n",
			table.Name, strings.Join(columns, ", "))
	}
	return ddl.String() + script("views.sql")
}

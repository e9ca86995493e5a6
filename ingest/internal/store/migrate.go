package store

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// prepare gets a database ready for use, in one transaction. It fills a new database from the archive's checkpoint,
// migrates the database to the given format, checks it against the archive, and updates the views.
func prepare(ctx context.Context, db *sql.DB, archive string, tables []*schemas.Table, format int) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Only Rollback may end the transaction early, because statements that bypass the driver would go on without it.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	// The driver would plan each of the many definitions twice.
	define := func(ddl string) error { return direct.Scan(ctx, conn, ddl, nil) }

	if _, err := tx.ExecContext(ctx, `CREATE SCHEMA IF NOT EXISTS raw; CREATE TABLE IF NOT EXISTS raw.migrations (format INTEGER, applied TIMESTAMP)`); err != nil {
		return err
	}
	found, err := readFormat(ctx, tx, "raw.migrations", format)
	if err != nil {
		return err
	}
	checkpoint, err := latestCheckpoint(archive)
	if err != nil {
		return err
	}
	reached := found
	if found == 0 && checkpoint > 0 {
		if reached, err = restore(ctx, tx, define, filepath.Join(archive, CheckpointDir(checkpoint)), tables, format); err != nil {
			return fmt.Errorf("read the archive's checkpoint: %w", err)
		}
	}
	if err := migrate(define, tables, reached, format); err != nil {
		return err
	}
	if found > 0 {
		if err := reconcile(ctx, tx, archive, checkpoint); err != nil {
			return err
		}
	}
	// The views contain the absolute paths of the archive's files, which change if the data folder is moved.
	if err := makeViews(ctx, tx, define, archive, tables, found == 0); err != nil {
		return err
	}
	if 0 < reached && reached < spansFormat && format >= spansFormat {
		if _, err := tx.ExecContext(ctx, archivedSpansSQL()); err != nil {
			return fmt.Errorf("find the jobs in the archive's minutes: %w", err)
		}
	}
	return tx.Commit()
}

// readFormat returns the format recorded in a table of migrations, or 0 if it is empty. It fails if the format is above
// newest.
func readFormat(ctx context.Context, tx *sql.Tx, migrations string, newest int) (found int, err error) {
	if err = tx.QueryRowContext(ctx, `SELECT coalesce(max(format), 0) FROM `+migrations).Scan(&found); err == nil {
		err = CheckFormat(found, newest)
	}
	return found, err
}

// CheckFormat returns an error for data that was written in a format above newest.
func CheckFormat(found, newest int) error {
	if found > newest {
		return fmt.Errorf("it has format %d, and this gpudyno reads up to %d; use a newer gpudyno", found, newest)
	}
	return nil
}

// migrate applies the migrations from one format to another.
func migrate(define func(ddl string) error, tables []*schemas.Table, from, to int) error {
	for step := from + 1; step <= to; step++ {
		if err := define(migration(tables, step, from > 0)); err != nil {
			return fmt.Errorf("migrate to format %d: %w", step, err)
		}
	}
	return nil
}

// migration returns the SQL that takes a database from format step-1 to format step. It adds the tables and columns
// that package schemas declares for that version, and then runs the files sql/000N_*.sql, where N is step.
// A file named *.rows.sql only changes rows, so a new database is spared planning it.
func migration(tables []*schemas.Table, step int, hasRows bool) string {
	var ddl strings.Builder
	for _, table := range tables {
		var added []string
		exists := false
		columns, _ := layout(table)
		for _, column := range columns {
			exists = exists || column.since < step
			if column.since == step {
				added = append(added, fmt.Sprintf("%q %s", column.name, column.sqlType))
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
		if hasRows || !strings.HasSuffix(name, ".rows.sql") {
			ddl.WriteString(script(strings.TrimPrefix(name, "sql/")))
		}
	}
	fmt.Fprintf(&ddl, "INSERT INTO raw.migrations VALUES (%d, now());\n", step)
	return ddl.String()
}

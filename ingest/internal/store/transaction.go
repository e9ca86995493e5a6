package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"
	"github.com/gpudyno/gpudyno/schemas"
)

// transaction tracks what has been written since the last commit.
type transaction struct {
	rows      map[*schemas.Table]int
	positions map[Stream]Position
	seen      ledger
	// updatesSources is set if the commit may have to place a source in a run, make it visible or decide its outcome.
	updatesSources bool
	// deletes is set if the transaction has a batch of deletions.
	deletes bool
	forgets []forgetting
}

// advance sets a stream's position, and begins a transaction if none is open.
func (s *Store) advance(at Position) error {
	if s.txn == nil {
		if _, err := s.writer.exec("BEGIN"); err != nil {
			return err
		}
		s.txn = &transaction{rows: map[*schemas.Table]int{}, positions: map[Stream]Position{}, seen: ledger{}}
	}
	s.positions[at.Stream], s.txn.positions[at.Stream] = at, at
	return nil
}

// Append adds a batch to the open transaction, and advances the position past its message. If the ledger already has
// the batch's number, only the position changes; this is what makes storage exactly-once. publisher is the id of the
// token that the batch was sent with, or empty.
//
// A batch of forgettings applies to all the trials that exist at the next Commit, so the caller should commit
// immediately after appending one.
//
// After an error from Append, Reject, Skip or Commit, the caller must close the Store.
func (s *Store) Append(at Position, publisher string, batch schemas.Batch) error {
	if err := s.advance(at); err != nil {
		return err
	}
	number := batchRange{batch.Number, batch.Number}
	if !s.seen.add(batch.Source, number) {
		return nil
	}
	s.txn.seen.add(batch.Source, number)
	s.noteArrival(batch.Source, at.Arrived)
	s.txn.rows[batch.Table] += batch.Rows
	s.txn.deletes = s.txn.deletes || batch.Table == schemas.TableOf[schemas.Deletion]()
	s.txn.updatesSources = s.txn.updatesSources || s.txn.deletes || s.closing[batch.Source] || batch.Table == schemas.TableOf[schemas.Source]()
	if batch.Table == schemas.TableOf[schemas.Forgetting]() {
		s.txn.forgets = append(s.txn.forgets, forgetting{batch.Source, at.Arrived})
	}
	// A source belongs to the token that sent its first event about itself.
	if batch.Table == schemas.TableOf[schemas.Source]() && publisher != "" {
		if _, err := s.writer.exec(`INSERT INTO raw.publishers SELECT $1::UUID, $2 WHERE $1::UUID NOT IN (SELECT source_id FROM raw.publishers UNION ALL SELECT source_id FROM raw.sources)`,
			mapping.CreateVarchar(batch.Source.String()), textValue(publisher)); err != nil {
			return err
		}
	}

	a, err := s.appender(batch.Table)
	if err != nil {
		return err
	}
	return a.add(batch.Rows, func(vectors []vector, p rowRange) {
		repeat(&vectors[0], p, uuidCell(batch.Source))
		repeat(&vectors[1], p, at.Arrived.UnixMicro())
		for i, column := range a.columns {
			column.fill(&vectors[2+i], batch.Columns, p)
		}
	})
}

// appender returns a table's appender, and creates it on first use.
func (s *Store) appender(table *schemas.Table) (*appender, error) {
	if a := s.appenders[table]; a != nil {
		return a, nil
	}
	columns, _ := layout(table)
	names := []string{"source_id", "arrived"}
	for _, column := range columns {
		names = append(names, column.name)
	}
	a, err := newAppender(s.writer, table.Name, names)
	if err == nil {
		a.columns, s.appenders[table] = columns, a
	}
	return a, err
}

// insertReject saves a message in raw.rejects, and advances the position past it.
func (s *Store) insertReject(at Position, subject string, message []byte, reason string) error {
	if err := s.advance(at); err != nil {
		return err
	}
	_, err := s.writer.exec(`INSERT INTO raw.rejects VALUES ($1, $2, $3, $4, $5, $6)`, mapping.CreateVarchar(at.Stream.Name),
		mapping.CreateUInt64(at.Sequence), timestampValue(at.Arrived), textValue(reason), textValue(subject), mapping.CreateBlob(message))
	return err
}

// Skip jumps to a position that does not follow the current one, and records a gap with the reason. lost is the number
// of messages lost, or zero if that is unknown.
func (s *Store) Skip(to Position, lost uint64, reason string) error {
	if err := s.advance(to); err != nil {
		return err
	}
	_, err := s.writer.exec(`INSERT INTO raw.gaps VALUES (now(), nullif($1, 0), $2)`, mapping.CreateUInt64(lost), textValue(reason))
	return err
}

// Uncommitted returns the number of rows that the open transaction has added to a table.
func (s *Store) Uncommitted(table *schemas.Table) int {
	if s.txn == nil {
		return 0
	}
	return s.txn.rows[table]
}

// Commit atomically stores the open transaction's rows, log positions and batch numbers, together with their effects on
// runs and on which sources are visible.
func (s *Store) Commit(ctx context.Context) error {
	if s.txn == nil {
		return nil
	}
	s.commit++
	for table := range s.txn.rows {
		if err := s.appenders[table].flush(); err != nil {
			return err
		}
	}
	if err := s.saveProgress(); err != nil {
		return fmt.Errorf("save log position: %w", err)
	}
	updatesSources := s.txn.updatesSources
	if updatesSources {
		if err := s.updateSources(ctx); err != nil {
			return fmt.Errorf("update the status of sources: %w", err)
		}
	}
	for _, batch := range s.txn.forgets {
		if err := s.forget(batch); err != nil {
			return fmt.Errorf("forget trials: %w", err)
		}
	}
	if _, err := s.writer.exec("COMMIT"); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	s.txn = nil
	if updatesSources {
		return s.loadClosing(ctx)
	}
	return nil
}

// updateSources places new sources in runs, decides the outcome of those that are complete, and updates which are
// visible. It then deletes the rows that will never be visible.
func (s *Store) updateSources(ctx context.Context) error {
	if err := s.placeSources(); err != nil {
		return err
	}
	decided, err := s.writer.exec(strings.ReplaceAll(script("decide_outcomes.sql"), "$1", strconv.FormatInt(s.commit, 10)))
	if err != nil {
		return err
	}
	if _, err := s.writer.exec(script("show_sources.sql")); err != nil {
		return err
	}
	if s.txn.deletes {
		for _, rows := range []string{`raw.shown WHERE run_id`, `raw.findings WHERE try_cast(subject_run_id AS UUID)`} {
			if _, err := s.writer.exec(`DELETE FROM ` + rows + ` IN (FROM raw.deleted)`); err != nil {
				return err
			}
		}
		if err := s.deleteRowsOf(`SELECT source_id FROM raw.members SEMI JOIN raw.deleted USING (run_id)`); err != nil {
			return err
		}
	}
	if decided == 0 {
		return nil
	}
	if err := s.applyOwnDefinitions(ctx); err != nil {
		return err
	}
	// A source that has an outcome but is not visible is a duplicate, was withdrawn, or closed after its run was
	// deleted.
	return s.deleteRowsOf(fmt.Sprintf(`SELECT source_id FROM raw.outcomes ANTI JOIN raw.shown USING (source_id) WHERE commit = %d`, s.commit))
}

// deleteRowsOf deletes the rows of the sources that a query selects. It keeps their rows in raw.sources and
// raw.deletions, which record what happened to them.
func (s *Store) deleteRowsOf(sourcesQuery string) error {
	if n, err := s.writer.exec(`SELECT count(*) FROM (` + sourcesQuery + `)`); err != nil || n == 0 {
		return err
	}
	for _, table := range schemas.Tables() {
		if table == schemas.TableOf[schemas.Source]() || table == schemas.TableOf[schemas.Deletion]() || table.Bulk && s.diskFull {
			continue
		}
		if _, err := s.writer.exec(`DELETE FROM raw.` + table.Name + ` WHERE source_id IN (` + sourcesQuery + `)`); err != nil {
			return err
		}
	}
	return nil
}

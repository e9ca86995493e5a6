package store

import (
	"time"

	"github.com/duckdb/duckdb-go/v2/mapping"
	"github.com/google/uuid"
)

// forgetting identifies a batch of forgettings.
type forgetting struct {
	source  uuid.UUID
	arrived time.Time
}

// forget deletes the trials that a batch names, and frees their files for another import.
func (s *Store) forget(batch forgetting) error {
	forgotten := "(\n" + script("forgotten.sql") + ")"
	for _, statement := range []string{
		`INSERT INTO raw.forgotten SELECT DISTINCT source_id FROM ` + forgotten,
		`DELETE FROM raw.trials WHERE rowid IN (SELECT place FROM ` + forgotten + `)`,
	} {
		if _, err := s.writer.exec(statement, mapping.CreateVarchar(batch.source.String()), timestampValue(batch.arrived)); err != nil {
			return err
		}
	}
	return nil
}

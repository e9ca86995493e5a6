package analytics

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/gpudyno/gpudyno/schemas"
)

// snapshot runs relations against one state of the tables. A relation that others read is
// computed once, into a temporary table that ends with the snapshot.
type snapshot struct {
	tx       *sql.Tx
	given    parameters
	computed map[string]bool
}

func takeSnapshot(ctx context.Context, db *sql.DB) (*snapshot, error) {
	tx, err := db.BeginTx(ctx, nil)
	return &snapshot{tx: tx, given: parameters{}, computed: map[string]bool{}}, err
}

func (s *snapshot) end() { _ = s.tx.Rollback() } // nothing was written that could be lost

// compute makes temporary tables of relations, in order.
func (s *snapshot) compute(ctx context.Context, relations ...relation) error {
	for _, r := range relations {
		if s.computed[r.name] {
			continue
		}
		if _, err := s.tx.ExecContext(ctx, "CREATE TEMP TABLE "+r.name+" AS "+r.body, r.arguments(s.given)...); err != nil {
			return fmt.Errorf("%s.sql: %w", r.name, err)
		}
		s.computed[r.name] = true
	}
	return nil
}

// row lists what relations are read into. Columns meet fields by their JSON names.
type row interface {
	schemas.ReportRun | schemas.DeviceTime | schemas.KernelTotal | schemas.PastTrial | schemas.Receipt | schemas.StoredLog | idleDevice
}

// rowsOf runs a relation. The result is never nil.
func rowsOf[T row](ctx context.Context, s *snapshot, r relation) ([]T, error) {
	if err := s.compute(ctx, r.needs()...); err != nil {
		return nil, err
	}
	from, arguments := "(\n"+r.body+"\n)", r.arguments(s.given)
	if s.computed[r.name] {
		from, arguments = r.name, nil
	}
	rows, err := s.tx.QueryContext(ctx, "SELECT to_json(r)::VARCHAR FROM "+from+" AS r", arguments...)
	if err != nil {
		return nil, fmt.Errorf("%s.sql: %w", r.name, err)
	}
	defer rows.Close()
	result := []T{}
	for rows.Next() {
		var text sql.RawBytes
		var one T
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(text, &one); err != nil {
			return nil, fmt.Errorf("%s.sql: %w", r.name, err)
		}
		result = append(result, one)
	}
	return result, rows.Err()
}

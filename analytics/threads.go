package analytics

import (
	"context"
	"database/sql"
)

// minParallelOps is the size from which a report gains from several threads. DuckDB cannot split a smaller table's scan,
// and the thread that waits for a statement spins meanwhile, so more threads would only burn CPU time.
const minParallelOps = 50_000

// chooseThreads gives DuckDB one thread for a report on a small timeline, until the caller calls restore, and otherwise
// all its threads. The setting applies to the whole database, so a serving hub has locked it, and refuses both.
func (s *snapshot) chooseThreads(ctx context.Context, db *sql.DB) (restore func(), err error) {
	var ops, threads int64
	if s.amounts[amountFleet] == 0 {
		if err := s.materialize(ctx, "gpu_sources"); err != nil {
			return nil, err
		}
		if err := s.scan(ctx, "SELECT coalesce(sum(op_count), 0)::BIGINT, current_setting('threads') FROM gpu_sources", nil, &ops, &threads); err != nil {
			return nil, err
		}
	}
	// This runs outside the snapshot, whose transaction a refusal would abort.
	try := func(statement string) { _, _ = db.ExecContext(context.WithoutCancel(ctx), statement) }
	if s.large = ops >= minParallelOps; s.large || ops == 0 {
		try("RESET threads")
		return func() {}, nil
	}
	if threads == 1 { // as in a command that imports
		return func() {}, nil
	}
	try("SET threads = 1")
	return func() { try("RESET threads") }, nil
}

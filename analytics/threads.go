package analytics

import (
	"context"
	"database/sql"

	"github.com/gpudyno/gpudyno/internal/direct"
)

// minParallelOps is the size from which a report gains from several threads. DuckDB cannot split a smaller table's scan,
// and the thread that waits for a statement spins meanwhile, so more threads would only burn CPU time.
const minParallelOps = 50_000

// largeTableOptimizers take longer on a small timeline than they save.
const largeTableOptimizers = "compressed_materialization, common_subplan, join_filter_pushdown, " + direct.RareOptimizers

// chooseThreads gives DuckDB one thread and fewer optimizers for a report on a small timeline, until the caller calls
// restore, and otherwise all of both. The settings apply to the whole database, so a serving hub has locked them.
func (s *snapshot) chooseThreads(ctx context.Context, db *sql.DB, hasUserRules bool) (restore func(), err error) {
	var ops, threads int64
	var disabled string
	if s.amounts[amountFleet] == 0 {
		if err := s.materialize(ctx, "gpu_sources"); err != nil {
			return nil, err
		}
		const query = "SELECT coalesce(sum(op_count), 0)::BIGINT, current_setting('threads'), current_setting('disabled_optimizers') FROM gpu_sources"
		if err := s.scan(ctx, query, nil, &ops, &threads, &disabled); err != nil {
			return nil, err
		}
	}
	// This runs outside the snapshot, whose transaction a refusal would abort.
	try := func(statement string) { _, _ = db.ExecContext(context.WithoutCancel(ctx), statement) }
	if s.large = ops >= minParallelOps; s.large || ops == 0 {
		try("RESET threads; RESET disabled_optimizers")
		return func() {}, nil
	}
	try("SET threads = 1; SET disabled_optimizers = " + direct.Quote(largeTableOptimizers))
	if !hasUserRules {
		s.keepJoinOrder = func() { try("SET disabled_optimizers = " + direct.Quote(largeTableOptimizers+", join_order")) }
	}
	return func() {
		if try("SET disabled_optimizers = " + direct.Quote(disabled)); threads > 1 { // a command that imports keeps its one thread
			try("RESET threads")
		}
	}, nil
}

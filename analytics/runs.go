package analytics

import (
	"context"
	"database/sql"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/schemas"
)

// runLabel is a row of runs_by_token.sql or traced_runs.sql.
type runLabel struct {
	Run string `json:"run"`
}

// Runs lists the runs, oldest first.
func Runs(ctx context.Context, db *sql.DB) ([]schemas.Run, error) {
	return queryFile[schemas.Run](ctx, db, "run_list", nil)
}

// RunsStartedBy lists the labels of the runs whose first source was published with the given token.
func RunsStartedBy(ctx context.Context, db *sql.DB, tokenID string) ([]string, error) {
	rows, err := queryFile[runLabel](ctx, db, "runs_by_token", func(p parameters) { p.setText("publisher", tokenID) })
	labels := make([]string, len(rows))
	for i, row := range rows {
		labels[i] = row.Run
	}
	return labels, err
}

// RunProgress reports how many ranks of a run are still sending, and how many batches are stored.
// If tokenID is not empty, only that token's sources and the runs that it started are counted.
func RunProgress(ctx context.Context, db *sql.DB, run, tokenID string) (schemas.RunProgress, error) {
	return onlyRow(queryFile[schemas.RunProgress](ctx, db, "run_progress", func(p parameters) {
		p.setText("run", run)
		p.setText("publisher", tokenID)
	}))
}

// JobAttempt says which attempt of a job a starting rank belongs to, so that a restarted job gets a new run.
func JobAttempt(ctx context.Context, db *sql.DB, job string, rank int32) (schemas.JobAttempt, error) {
	return onlyRow(queryFile[schemas.JobAttempt](ctx, db, "job_attempt", func(p parameters) {
		p.setText("job", job)
		p.setInteger("rank", int64(rank))
	}))
}

// SourceStatus reports whether a source was stored, and in which run. An unknown source is reported as incomplete.
func SourceStatus(ctx context.Context, db *sql.DB, source uuid.UUID) (schemas.Receipt, error) {
	rows, err := queryFile[schemas.Receipt](ctx, db, "source_status", func(p parameters) { p.setText("source_id", source.String()) })
	if len(rows) == 0 {
		return schemas.Receipt{SourceID: source, Status: schemas.SourceIncomplete}, err
	}
	return rows[0], nil
}

// PolledTime returns the time for which a Slurm cluster's jobs are stored from polls.
func PolledTime(ctx context.Context, db *sql.DB, cluster string) (schemas.PolledTime, error) {
	return onlyRow(queryFile[schemas.PolledTime](ctx, db, "polled_time", func(p parameters) { p.setText("cluster", cluster) }))
}

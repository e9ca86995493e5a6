package analytics

import (
	"context"
	"database/sql"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// LogReader tells an importer which parts of a telemetry log or a tuner's result file are stored
// already, so that importing a file that has grown adds only the new rows.
type LogReader struct {
	DB *sql.DB
	// TokenID, unless it is empty, restricts the answers to the runs that this token started.
	TokenID string
}

// Imports lists the stored imports of one kind of file.
func (l LogReader) Imports(ctx context.Context, kind string) ([]schemas.StoredLog, error) {
	return queryFile[schemas.StoredLog](ctx, l.DB, "stored_logs", func(p parameters) {
		l.bindToken(p)
		p.setText("kind", kind)
	})
}

// Rows returns the position, device and hash of each stored sample in one page of a log.
func (l LogReader) Rows(ctx context.Context, page schemas.LogRowsRequest) (schemas.LogRows, error) {
	hash := "full"
	if page.Basic {
		hash = "basic"
	}
	return onlyRow(queryFile[schemas.LogRows](ctx, l.DB, "log_rows", func(p parameters) {
		l.bindToken(p)
		p.setText("log", page.Log)
		p.setInteger("first_position", page.From)
		p.setInteger("last_position", page.To)
		p.setInteger("page_rows", int64(page.Limit))
		p.setText("hash", hash)
	}))
}

// Trials lists the stored trials of a tuner's result file.
func (l LogReader) Trials(ctx context.Context, log string) ([]schemas.LoggedTrial, error) {
	return queryFile[schemas.LoggedTrial](ctx, l.DB, "log_trials", func(p parameters) {
		l.bindToken(p)
		p.setText("log", log)
	})
}

// Spans lists the stretches between two Unix times in which GPUs have samples from Prometheus.
func (l LogReader) Spans(ctx context.Context, fromNS, toNS int64) ([]schemas.SampleSpan, error) {
	return queryFile[schemas.SampleSpan](ctx, l.DB, "sample_spans", func(p parameters) {
		l.bindToken(p)
		p.setInteger("from_ns", fromNS)
		p.setInteger("to_ns", toNS)
	})
}

// ProcessSpans lists the stretches in which GPUs have rows from imported logs of processes.
func (l LogReader) ProcessSpans(ctx context.Context) ([]schemas.SampleSpan, error) {
	return queryFile[schemas.SampleSpan](ctx, l.DB, "process_spans", l.bindToken)
}

func (l LogReader) bindToken(p parameters) { p.setTextOrNull("publisher", l.TokenID) }

// LastWrittenSamples returns each GPU's last sample from remote write, among those that arrived since a time. Only the
// UUID, LastMS and LastXID of a span are set.
func LastWrittenSamples(ctx context.Context, db *sql.DB, since time.Time) ([]schemas.SampleSpan, error) {
	return queryFile[schemas.SampleSpan](ctx, db, "last_written_samples", func(p parameters) { p.setInteger("since_ns", since.UnixNano()) })
}

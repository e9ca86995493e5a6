package ingest

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/gpudyno/gpudyno/ingest/internal/eventlog"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// replayPageSize limits how many rejected messages are in memory at once.
const replayPageSize = 64

// Replay publishes again those rejected messages that this version can decode, and removes them from rejected_messages
// once they are stored.
func (p *Pipeline) Replay(ctx context.Context) (result schemas.ReplayResult, err error) {
	unlock, err := p.lockArchive(ctx)
	if err != nil {
		return result, err
	}
	defer unlock()
	for more := true; more; {
		before := result.Stored + result.Rejected
		var readable []string
		// Replayed rows are deleted, so the offset only has to pass the rows that are still rejected.
		query := fmt.Sprintf(`SELECT %s, subject, message FROM raw.rejects LIMIT %d OFFSET %d`, rejectKey, replayPageSize, result.Rejected)
		err := store.ForEachRow(ctx, p.DB(), query, func(rows *sql.Rows) error {
			var key, subject string
			var message []byte
			if err := rows.Scan(&key, &subject, &message); err != nil {
				return err
			}
			if _, _, invalid := eventlog.Decode(subject, message); invalid != nil {
				result.Rejected++
				return nil
			}
			readable = append(readable, direct.Quote(key))
			return p.events.Publish(ctx, subject, message)
		})
		if err == nil && len(readable) > 0 {
			if err = p.Sync(ctx); err == nil {
				_, err = p.DB().ExecContext(ctx, `DELETE FROM raw.rejects WHERE `+rejectKey+` IN (`+strings.Join(readable, ", ")+`)`)
			}
		}
		if err != nil {
			return result, fmt.Errorf("replay: %w", err)
		}
		result.Stored += int64(len(readable))
		more = result.Stored+result.Rejected == before+replayPageSize
	}
	return result, nil
}

// rejectKey is a SQL expression that identifies a row of raw.rejects.
const rejectKey = `concat_ws(' ', stream, sequence, arrived)`

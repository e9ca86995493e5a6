package collector

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/spool"
	"github.com/gpudyno/gpudyno/schemas"
)

// unsent is a source that has no sender.
func unsent(options Options) *Source {
	options.Logger = slog.New(slog.DiscardHandler)
	return &Source{options: options, account: spool.Account{Rows: map[string]int64{}}, warned: map[string]time.Time{}}
}

func TestFullMemoryDropsAndCountsSamplesButKeepsFaults(t *testing.T) {
	s := unsent(Options{Unattended: true})
	sample := schemas.GPUSample{TS: time.Now()}
	s.queue.memoryBytes = memoryBytes - 1
	err := errors.Join(Publish(t.Context(), s, sample, sample), Publish(t.Context(), s, sample, sample, sample),
		Publish(t.Context(), s, schemas.GPUEvent{TS: sample.TS, Kind: schemas.EventLost}))
	if err != nil || len(s.queue.memory) != 2 {
		t.Fatalf("%d batches, error %v", len(s.queue.memory), err)
	}
	// A dropped batch takes no number, or its source would never be complete.
	if batch, err := schemas.Decode(s.queue.memory[1].Message); err != nil || batch.Number != 2 || s.account.Source.Dropped != 3 || s.account.Rows["gpu_samples"] != 2 {
		t.Errorf("batch %d, account %+v, error %v", batch.Number, s.account, err)
	}
}

func TestBatchThatIsTooLargeIsSplit(t *testing.T) {
	s := unsent(Options{})
	rows := make([]schemas.HostOp, 5)
	for i := range rows {
		rows[i] = schemas.HostOp{Kind: schemas.HostAPI, Name: string(append(make([]byte, 9<<20), byte(i)))}
	}
	if err := Publish(t.Context(), s, rows...); err != nil || len(s.queue.memory) != 2 || s.account.Rows["host_ops"] != 5 {
		t.Errorf("%d messages of %v, error %v", len(s.queue.memory), s.account.Rows, err)
	}
}

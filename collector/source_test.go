package collector

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

func TestUnattendedSourceDropsAndCountsWhatDoesNotFit(t *testing.T) {
	s := &Source{options: Options{Unattended: true, Logger: slog.New(slog.DiscardHandler)}, queue: make(chan message, 2), rows: map[string]int64{}}
	sample := schemas.GPUSample{TS: time.Now()}
	publish := func() error { return Publish(t.Context(), s, sample, sample) }
	err := errors.Join(publish(), publish(), publish())
	<-s.queue
	<-s.queue
	if err := errors.Join(err, publish()); err != nil {
		t.Fatal(err)
	}
	// A dropped batch takes no number, or its source would never be complete.
	if batch, err := schemas.Decode((<-s.queue).bytes); err != nil || batch.Number != 3 || s.about.Dropped != 2 || s.rows["gpu_samples"] != 6 {
		t.Errorf("batch %d, dropped %d, sent %v, error %v", batch.Number, s.about.Dropped, s.rows, err)
	}
}

func TestBatchThatIsTooLargeIsSplit(t *testing.T) {
	s := &Source{queue: make(chan message, 8), rows: map[string]int64{}}
	rows := make([]schemas.HostOp, 5)
	for i := range rows {
		rows[i] = schemas.HostOp{Kind: schemas.HostAPI, Name: string(append(make([]byte, 9<<20), byte(i)))}
	}
	if err := Publish(t.Context(), s, rows...); err != nil || len(s.queue) != 2 || s.rows["host_ops"] != 5 {
		t.Errorf("%d messages of %v, error %v", len(s.queue), s.rows, err)
	}
}

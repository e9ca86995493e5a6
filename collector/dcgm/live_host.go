package dcgm

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// LiveKind is the kind of the sources that hold the samples of remote write.
const LiveKind = "remote_write"

// Send appends a message to the log on behalf of a token, and returns once the log has it.
type Send func(table *schemas.Table, publisher string, message []byte) error

// LiveHost holds the rows that an Assembler has made for one host. It stands in for the host's agent.
//
// It does without collector.Source, because the caller must know when the rows are in the log, and because a fleet has
// thousands of hosts, which need no queue and goroutine each.
type LiveHost struct {
	name string
	// Dropped counts the readings that came after their scrape had become a row, and that are not reported yet.
	Dropped int64
	// interval is that of the latest row, or 0 if it is not known yet.
	interval time.Duration
	sources  []*liveSource
}

// liveSource is a source of one host, token and interval.
type liveSource struct {
	id        uuid.UUID
	publisher string
	interval  time.Duration
	devices   described
	rows      Rows
	batches   int64
	dropped   int64
	rowCounts map[string]int64
	// isDescribed is cleared when the source's row in the sources table is missing or out of date.
	isDescribed bool
}

// sourceFor returns the source for a row. A source that was opened before the interval was known gets it now.
func (h *LiveHost) sourceFor(publisher string, interval time.Duration) *liveSource {
	h.interval = interval
	for _, s := range h.sources {
		if s.publisher != publisher {
			continue
		}
		if s.interval == 0 && interval != 0 {
			s.interval, s.isDescribed = interval, false
		}
		if s.interval == interval {
			return s
		}
	}
	s := &liveSource{id: uuid.Must(uuid.NewV7()), publisher: publisher, interval: interval, devices: described{}, rowCounts: map[string]int64{}}
	h.sources = append(h.sources, s)
	return s
}

func (h *LiveHost) hasNews() bool {
	return slices.ContainsFunc(h.sources, func(s *liveSource) bool { return len(s.rows.Samples) > 0 })
}

// Publish sends the host's new rows. After an error, neither it nor its Assembler may be used again.
func (h *LiveHost) Publish(send Send, now time.Time) error {
	for _, s := range h.sources {
		if len(s.rows.Samples) == 0 {
			continue
		}
		if h.Dropped > 0 {
			s.dropped, h.Dropped, s.isDescribed = s.dropped+h.Dropped, 0, false
		}
		var about []schemas.Source
		if !s.isDescribed {
			counts, _ := json.Marshal(s.rowCounts) // a map of numbers always marshals
			about = append(about, schemas.Source{
				TS: now, State: schemas.SourceOpen, Kind: LiveKind, Host: h.name, Metadata: intervalMetadata(s.interval),
				Batches: s.batches + 1, RowCounts: schemas.JSON(counts), Dropped: s.dropped,
			})
		}
		rows := s.rows
		s.rows, s.isDescribed = Rows{}, true
		// The samples go last, because a new Assembler skips the scrapes that have one.
		err := sendRows(s, send, about, nil)
		err = sendRows(s, send, rows.Devices, err)
		err = sendRows(s, send, rows.Events, err)
		err = sendRows(s, send, rows.Processes, err)
		if err = sendRows(s, send, rows.Samples, err); err != nil {
			return err
		}
	}
	return nil
}

// sendRows sends rows in as many batches as they need, unless an earlier step has failed.
func sendRows[T schemas.Event](s *liveSource, send Send, rows []T, failed error) error {
	if failed != nil || len(rows) == 0 {
		return failed
	}
	var message []byte
	err := schemas.ErrTooLarge
	if len(rows) <= collector.BatchRows {
		message, err = schemas.Encode(s.id, s.batches+1, rows)
	}
	if half := len(rows) / 2; errors.Is(err, schemas.ErrTooLarge) && half > 0 {
		return sendRows(s, send, rows[half:], sendRows(s, send, rows[:half], nil))
	} else if err != nil {
		return err
	}
	table := schemas.TableOf[T]()
	if s.batches++; table != schemas.TableOf[schemas.Source]() {
		s.rowCounts[table.Name] += int64(len(rows))
	}
	return send(table, s.publisher, message)
}

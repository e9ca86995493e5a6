package store

import (
	"fmt"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

const (
	// chunkRows is DuckDB's vector size.
	chunkRows = 2048
	// RowGroup is DuckDB's unit of storage. Rows that reach a table in other amounts leave
	// partial groups, which it later reads and writes again.
	RowGroup = 60 * chunkRows
)

// appender fills data chunks for one table. A chunk gathers rows across batches, so that the
// small batches of many agents cost DuckDB no more than large ones.
type appender struct {
	table   string
	columns []rawColumn // of an event table, after source_id and arrived
	handle  mapping.Appender
	chunk   mapping.DataChunk
	vectors []vector
	rows    int // in the chunk
	handed  int // to DuckDB since the last flush
}

func newAppender(c *connection, table string, columns []string) (*appender, error) {
	a := &appender{table: table, vectors: make([]vector, len(columns))}
	state := mapping.AppenderCreate(c.conn, "raw", table, &a.handle)
	// Named, because migrations add columns in another order than they are declared in.
	for _, name := range columns {
		if state == mapping.StateSuccess {
			state = mapping.AppenderAddColumn(a.handle, name)
		}
	}
	if err := a.check(state); err != nil {
		mapping.AppenderDestroy(&a.handle)
		return nil, err
	}
	types := make([]mapping.LogicalType, len(columns))
	for i := range types {
		types[i] = mapping.AppenderColumnType(a.handle, mapping.IdxT(i))
		defer mapping.DestroyLogicalType(&types[i])
	}
	a.chunk = mapping.CreateDataChunk(types)
	a.reset()
	return a, nil
}

func (a *appender) check(state mapping.State) error {
	if state == mapping.StateError {
		return fmt.Errorf("append to %s: %s", a.table, mapping.AppenderError(a.handle))
	}
	return nil
}

func (a *appender) reset() {
	mapping.DataChunkReset(a.chunk)
	a.rows = 0
	for i := range a.vectors {
		a.vectors[i].bind(mapping.DataChunkGetVector(a.chunk, mapping.IdxT(i)))
	}
}

// A piece is n rows, which go from the input's row from to the chunk's row to.
type piece struct{ from, to, n int }

// add appends rows, calling fill to write each piece of them into the vectors.
func (a *appender) add(rows int, fill func([]vector, piece)) error {
	for from := 0; from < rows; {
		n := min(rows-from, chunkRows-a.rows)
		fill(a.vectors, piece{from, a.rows, n})
		from, a.rows = from+n, a.rows+n
		var err error
		if a.handed+a.rows == RowGroup {
			// Left alone, DuckDB's appender flushes every 100 chunks.
			err = a.flush()
		} else if a.rows == chunkRows {
			err = a.handOver()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *appender) handOver() error {
	mapping.DataChunkSetSize(a.chunk, mapping.IdxT(a.rows))
	a.handed += a.rows
	defer a.reset()
	return a.check(mapping.AppendDataChunk(a.handle, a.chunk))
}

// flush puts all that was added into the open transaction.
func (a *appender) flush() error {
	if a.rows > 0 {
		if err := a.handOver(); err != nil {
			return err
		}
	}
	a.handed = 0
	return a.check(mapping.AppenderFlush(a.handle))
}

// destroy drops the rows that were not flushed, which closing the handle alone would store.
func (a *appender) destroy() {
	mapping.AppenderClear(a.handle)
	mapping.AppenderDestroy(&a.handle)
	mapping.DestroyDataChunk(&a.chunk)
}

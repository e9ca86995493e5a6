package store

import (
	"errors"
	"strings"
	"time"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// connection is the writer's connection. It uses DuckDB's C API directly, because the Go driver cannot append data
// chunks, and the chunks and the SQL statements must be in the same transaction.
type connection struct {
	db   mapping.Database
	conn mapping.Connection
}

// connect opens a connection to the DuckDB instance that the Go driver has already opened at path.
func connect(path string) (*connection, error) {
	var config mapping.Config
	mapping.CreateConfig(&config)
	defer mapping.DestroyConfig(&config)
	// DuckDB shares an instance only between callers with equal options, so set the one option that the driver sets.
	mapping.SetConfig(config, "duckdb_api", "go")

	var c connection
	var problem string
	if mapping.GetOrCreateFromCache(duckdb.GetInstanceCache(), path, &c.db, config, &problem) == mapping.StateError {
		return nil, errors.New(problem)
	}
	if mapping.Connect(c.db, &c.conn) == mapping.StateError {
		c.close()
		return nil, errors.New("cannot connect to DuckDB")
	}
	return &c, nil
}

func (c *connection) close() {
	mapping.Disconnect(&c.conn)
	mapping.Close(&c.db)
}

// exec runs one statement, and destroys its arguments. It returns the first cell of the result, which must be a count.
// For an INSERT, that is the number of rows inserted.
func (c *connection) exec(statement string, args ...mapping.Value) (count int, err error) {
	err = c.firstCell(statement, args, func(cell unsafe.Pointer) { count = int(*(*int64)(cell)) })
	return count, err
}

// queryText is like exec, for a query whose first cell is a string that is never NULL.
func (c *connection) queryText(query string) (text string, err error) {
	err = c.firstCell(query, nil, func(cell unsafe.Pointer) { text = mapping.StringTData((*mapping.StringT)(cell)) })
	return text, err
}

// firstCell runs a statement, and calls read with the first cell of the result if there is one. The cell is valid only
// during that call.
func (c *connection) firstCell(statement string, args []mapping.Value, read func(cell unsafe.Pointer)) error {
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	if err := c.run(statement, args, &result); err != nil {
		return err
	}
	chunk := mapping.FetchChunk(result)
	if chunk.Ptr == nil {
		return nil
	}
	defer mapping.DestroyDataChunk(&chunk)
	read(mapping.VectorGetData(mapping.DataChunkGetVector(chunk, 0)))
	return nil
}

// run prepares a statement only if it has arguments, because DuckDB plans a prepared statement twice.
func (c *connection) run(statement string, args []mapping.Value, result *mapping.Result) error {
	if len(args) == 0 {
		if mapping.Query(c.conn, statement, result) == mapping.StateError {
			return errors.New(mapping.ResultError(result))
		}
		return nil
	}
	var prepared mapping.PreparedStatement
	defer mapping.DestroyPrepare(&prepared)
	state := mapping.Prepare(c.conn, statement, &prepared)
	for i := range args {
		if state == mapping.StateSuccess {
			state = mapping.BindValue(prepared, mapping.IdxT(i+1), args[i])
		}
		mapping.DestroyValue(&args[i])
	}
	if state == mapping.StateError {
		return errors.New(mapping.PrepareError(prepared))
	}
	if mapping.ExecutePrepared(prepared, result) == mapping.StateError {
		return errors.New(mapping.ResultError(result))
	}
	return nil
}

func timestampValue(t time.Time) mapping.Value {
	return mapping.CreateTimestamp(mapping.NewTimestamp(t.UnixMicro()))
}

func textValue(text string) mapping.Value {
	return mapping.CreateVarchar(strings.ToValidUTF8(text, "\uFFFD"))
}

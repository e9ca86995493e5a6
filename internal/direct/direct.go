// Package direct runs statements through DuckDB's C API.
//
// The Go driver prepares every statement, and DuckDB then plans it a second time when it runs. For most of our
// statements, planning takes longer than running. The driver also allocates memory for every cell of a result,
// and cannot stream one.
package direct

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"sync"
	"time"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// interruptInterval is how often a cancelled statement is interrupted. Once is not enough, because DuckDB clears the
// interrupt when a statement begins.
const interruptInterval = 50 * time.Millisecond

// supervised is a driver's connection that can cancel its statements for reasons of its own.
type supervised interface {
	RunStatement(ctx context.Context, statement func(context.Context) error) error
}

// Handle returns the C connection of a duckdb.Conn, or of a struct that embeds one.
// It uses reflection, because the driver does not export that field.
func Handle(driverConn any) mapping.Connection {
	return mapping.Connection{Ptr: reflect.ValueOf(driverConn).Elem().FieldByName("conn").FieldByName("Ptr").UnsafePointer()}
}

// Scan runs a statement on conn, inside its transaction if it has one. For each row of the result it fills cells, and
// then calls use, which may be nil and must not use conn. See newCellReader for the types of cells. The statement must come from trusted code:
// nothing keeps it from being several statements.
func Scan(ctx context.Context, conn *sql.Conn, statement string, use func() error, cells ...any) error {
	return scan(ctx, conn, runAtOnce, statement, use, cells)
}

// ScanLong is Scan for a single query that runs for long. The calling thread can sleep while DuckDB's other threads
// work, whereas in Scan it spins. ScanLong also streams the result, where Scan first collects it in memory.
func ScanLong(ctx context.Context, conn *sql.Conn, query string, use func() error, cells ...any) error {
	return scan(ctx, conn, taskByTask(""), query, use, cells)
}

// Create stores the result of a query in a new temporary table, and returns the number of rows.
func Create(ctx context.Context, conn *sql.Conn, table, query string) (rows int64, err error) {
	err = Scan(ctx, conn, "CREATE TEMP TABLE "+table+" AS "+query, nil, &rows)
	return rows, err
}

// CreateLong is to Create what ScanLong is to Scan.
func CreateLong(ctx context.Context, conn *sql.Conn, table, query string) (rows int64, err error) {
	err = scan(ctx, conn, taskByTask("CREATE TEMP TABLE "+table+" AS "), query, nil, []any{&rows})
	return rows, err
}

// runner runs a statement to its end.
type runner func(conn mapping.Connection, statement string, result *mapping.Result) error

func scan(ctx context.Context, conn *sql.Conn, run runner, statement string, use func() error, cells []any) error {
	return withHandle(ctx, conn, func(handle mapping.Connection) error {
		var result mapping.Result
		defer mapping.DestroyResult(&result)
		if err := run(handle, statement, &result); err != nil {
			return err
		}
		return readRows(&result, use, cells)
	})
}

// withHandle calls work with conn's C connection, and interrupts it when ctx is cancelled.
func withHandle(ctx context.Context, conn *sql.Conn, work func(mapping.Connection) error) error {
	return conn.Raw(func(driverConn any) error {
		runUntilCancelled := func(ctx context.Context) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			handle := Handle(driverConn)
			defer interruptOnCancel(ctx, handle)()
			if err := work(handle); err != nil {
				return errors.Join(ctx.Err(), err)
			}
			return nil
		}
		if conn, ok := driverConn.(supervised); ok {
			return conn.RunStatement(ctx, runUntilCancelled)
		}
		return runUntilCancelled(ctx)
	})
}

func runAtOnce(conn mapping.Connection, statement string, result *mapping.Result) error {
	if mapping.Query(conn, statement, result) == mapping.StateError {
		return errors.New(mapping.ResultError(result))
	}
	return nil
}

// idleSleep is how long runTaskByTask waits before it looks for a task again.
const idleSleep = 200 * time.Microsecond

// taskByTask returns a runner of the statement that is prefix followed by a query. Only a prepared statement can run
// task by task, so the query is passed as a parameter, which DuckDB cannot plan before it runs.
func taskByTask(prefix string) runner {
	return func(conn mapping.Connection, query string, result *mapping.Result) error {
		var prepared mapping.PreparedStatement
		defer mapping.DestroyPrepare(&prepared)
		if mapping.Prepare(conn, prefix+"FROM query($1)", &prepared) == mapping.StateError || mapping.BindVarchar(prepared, 1, query) == mapping.StateError {
			return errors.New(mapping.PrepareError(prepared))
		}
		return runTaskByTask(prepared, result)
	}
}

func runTaskByTask(prepared mapping.PreparedStatement, result *mapping.Result) error {
	var pending mapping.PendingResult
	defer mapping.DestroyPending(&pending)
	if bindings.PendingPreparedStreaming(prepared, &pending) == mapping.StateError {
		return errors.New(mapping.PendingError(pending))
	}
	for {
		switch mapping.PendingExecuteTask(pending) {
		case mapping.PendingStateError:
			return errors.New(mapping.PendingError(pending))
		case mapping.PendingStateNoTasksAvailable:
			time.Sleep(idleSleep)
		case mapping.PendingStateResultReady:
			if mapping.ExecutePending(pending, result) == mapping.StateError {
				return errors.New(mapping.ResultError(result))
			}
			return nil
		default:
		}
	}
}

// interruptOnCancel interrupts conn from when ctx is cancelled until stop returns.
func interruptOnCancel(ctx context.Context, conn mapping.Connection) (stop func()) {
	var interrupter sync.WaitGroup
	interrupter.Add(1)
	ended := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer interrupter.Done()
		for again := time.Tick(interruptInterval); ; {
			mapping.Interrupt(conn)
			select {
			case <-again:
			case <-ended:
				return
			}
		}
	})
	return func() {
		if close(ended); !prevent() {
			interrupter.Wait()
		}
	}
}

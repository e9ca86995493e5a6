// Package direct runs statements without parameters through DuckDB's C API.
//
// The Go driver prepares every statement, and DuckDB then plans it a second time when it runs. For most of our
// statements, planning takes longer than running. The driver also allocates memory for every cell of a result.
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

// ScanLong is Scan for a single statement that runs for much longer than it takes to plan. It does plan the statement
// twice, but the calling thread can then sleep while DuckDB's other threads work. In Scan, that thread spins.
// ScanLong also streams the result, where Scan first collects it in memory.
func ScanLong(ctx context.Context, conn *sql.Conn, statement string, use func() error, cells ...any) error {
	return scan(ctx, conn, runTaskByTask, statement, use, cells)
}

// runner runs a statement to its end.
type runner func(conn mapping.Connection, statement string, result *mapping.Result) error

func scan(ctx context.Context, conn *sql.Conn, run runner, statement string, use func() error, cells []any) error {
	return conn.Raw(func(driverConn any) error {
		runUntilCancelled := func(ctx context.Context) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			handle := Handle(driverConn)
			defer interruptOnCancel(ctx, handle)()
			var result mapping.Result
			defer mapping.DestroyResult(&result)
			err := run(handle, statement, &result)
			if err == nil {
				err = readRows(&result, use, cells)
			}
			if err != nil {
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

func runTaskByTask(conn mapping.Connection, statement string, result *mapping.Result) error {
	var prepared mapping.PreparedStatement
	defer mapping.DestroyPrepare(&prepared)
	if mapping.Prepare(conn, statement, &prepared) == mapping.StateError {
		return errors.New(mapping.PrepareError(prepared))
	}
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

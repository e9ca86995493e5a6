package querylimit

/*
#cgo CXXFLAGS: -std=c++17
#cgo LDFLAGS: -Wl,--allow-multiple-definition -Wl,--wrap=duckdb_execute_pending
#include "allocator.h"
*/
import "C"

import (
	"context"
	"database/sql"
	"runtime"
	"time"
	"unsafe"

	_ "github.com/duckdb/duckdb-go/v2" // links the library whose functions allocator_linux.cc calls
	"github.com/gpudyno/gpudyno/internal/direct"
	_ "github.com/gpudyno/gpudyno/internal/sharedheap" // allocator_linux.cc calls it too
)

const (
	// interruptGrace is how long a cancelled statement gets to stop through DuckDB's own interrupt, which nearly
	// always works. After that, its allocations fail.
	interruptGrace = 500 * time.Millisecond
	// Users' statements must leave 1/ingestDivisor of the buffer pool free of data that cannot spill to disk.
	// Otherwise the next write by ingest would fail.
	ingestDivisor = 4
)

// Run calls statement under the limits. The function must run one SQL statement on conn with ctx, on the
// calling goroutine. The error is a MemoryError if the statement used too much memory.
func Run(ctx context.Context, conn *sql.Conn, statement func() error) error {
	connection, err := rawConnection(conn)
	if err != nil {
		return err
	}
	memoryLimit := int64(C.querylimit_memory_limit(connection))
	outsidePool, inPool := allowance(memoryLimit), memoryLimit-memoryLimit/ingestDivisor
	// DuckDB parses and plans on the calling thread, and the allocator tells statements apart by thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	id := C.querylimit_begin(connection, C.int64_t(outsidePool), C.int64_t(inPool))
	defer C.querylimit_end()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(interruptGrace, func() { C.querylimit_cancel(id) })
	})()

	err = statement()
	// DuckDB may swallow a failed allocation, so err alone does not show it.
	switch C.querylimit_outcome() {
	case C.QUERYLIMIT_TOO_LARGE:
		return MemoryError{outsidePool}
	case C.QUERYLIMIT_POOL_FULL:
		return MemoryError{inPool}
	case C.QUERYLIMIT_CANCELLED:
		return ctx.Err()
	}
	return err
}

// Allowance returns how many bytes users' statements on conn's database may use outside its buffer pool.
func Allowance(conn *sql.Conn) (int64, error) {
	connection, err := rawConnection(conn)
	if err != nil {
		return 0, err
	}
	return allowance(int64(C.querylimit_memory_limit(connection))), nil
}

// rawConnection returns the C duckdb_connection behind conn.
func rawConnection(conn *sql.Conn) (connection unsafe.Pointer, err error) {
	err = conn.Raw(func(driverConn any) error {
		connection = direct.Handle(driverConn).Ptr
		return nil
	})
	return connection, err
}

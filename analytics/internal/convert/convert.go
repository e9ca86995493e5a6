// Package convert writes the export formats that the hub's DuckDB cannot write itself. Most are converted from a file that DuckDB wrote.
package convert

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/duckdb/duckdb-go/v2"
)

const (
	// An Arrow batch ends when it reaches either of these limits.
	batchRows  = 1 << 16
	batchBytes = 32 << 20
	// threadBytes is the memory that each DuckDB thread needs to write a table.
	threadBytes = 256 << 20
)

// Arrow converts a Parquet file to an Arrow IPC file, also known as Feather. rowBytes is roughly the size of
// the largest row, and determines how many rows go into a batch.
func Arrow(ctx context.Context, out io.Writer, parquetPath string, rowBytes int64) error {
	streamed := parquet.NewReaderProperties(memory.DefaultAllocator)
	streamed.BufferedStreamEnabled = true
	source, err := file.OpenParquetFile(parquetPath, false, file.WithReadProps(streamed))
	if err != nil {
		return err
	}
	defer source.Close()
	rows := min(batchRows, max(1, batchBytes/max(1, rowBytes)))
	reader, err := pqarrow.NewFileReader(source, pqarrow.ArrowReadProperties{BatchSize: rows}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	batches, err := reader.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	writer, err := ipc.NewFileWriter(out, ipc.WithSchema(batches.Schema()), ipc.WithZstd())
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil && batches.Next() {
		err = writer.Write(batches.RecordBatch())
	}
	return errors.Join(cmp.Or(err, ctx.Err()), batches.Err(), writer.Close())
}

// DuckDB creates a database file with one table for each Parquet file, in a storage format that DuckDB 1.0 can read.
// It uses a separate DuckDB instance, so that the hub's queries never see the tables. memoryBytes is that
// instance's memory_limit; zero means DuckDB's default. macros, if not empty, is SQL to run once the tables exist.
func DuckDB(ctx context.Context, path string, parquetPaths map[string]string, macros string, memoryBytes int64) error {
	options := "?storage_compatibility_version=v1.0.0"
	if memoryBytes > 0 {
		options += fmt.Sprintf("&memory_limit=%dB&threads=%d", memoryBytes, min(int64(runtime.NumCPU()), max(1, memoryBytes/threadBytes)))
	}
	connector, err := duckdb.NewConnector(path+options, nil)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	for _, table := range slices.Sorted(maps.Keys(parquetPaths)) {
		if _, err := db.ExecContext(ctx, fmt.Sprintf("CREATE TABLE %q AS FROM read_parquet($1)", table), parquetPaths[table]); err != nil {
			return errors.Join(err, db.Close())
		}
	}
	if macros != "" {
		_, err = db.ExecContext(ctx, macros)
	}
	return errors.Join(err, db.Close())
}

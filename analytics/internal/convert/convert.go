// Package convert makes the export formats that the hub's DuckDB cannot write, from files that it can.
package convert

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/duckdb/duckdb-go/v2"
)

const batchRows = 1 << 16

// Arrow writes an Arrow IPC file, also known as Feather, from a Parquet file.
func Arrow(ctx context.Context, out io.Writer, parquetPath string) error {
	parquet, err := file.OpenParquetFile(parquetPath, false)
	if err != nil {
		return err
	}
	defer parquet.Close()
	reader, err := pqarrow.NewFileReader(parquet, pqarrow.ArrowReadProperties{BatchSize: batchRows}, memory.DefaultAllocator)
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
	for err == nil && batches.Next() {
		err = cmp.Or(ctx.Err(), writer.Write(batches.RecordBatch()))
	}
	return errors.Join(err, batches.Err(), writer.Close())
}

// DuckDB makes a database with a table for each Parquet file. It is an instance of its own, so
// that the hub's queries never see it, and in the storage format that DuckDB 1.0 reads.
func DuckDB(ctx context.Context, path string, parquetPaths map[string]string) error {
	connector, err := duckdb.NewConnector(path+"?storage_compatibility_version=v1.0.0", nil)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	for _, table := range slices.Sorted(maps.Keys(parquetPaths)) {
		if _, err := db.ExecContext(ctx, fmt.Sprintf("CREATE TABLE %q AS FROM read_parquet($1)", table), parquetPaths[table]); err != nil {
			return errors.Join(err, db.Close())
		}
	}
	return db.Close()
}

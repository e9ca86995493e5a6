package direct

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"unsafe"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Column is the name and the SQL type of a result's column. The type has no parameters: it is DECIMAL or STRUCT[],
// for example.
type Column struct{ Name, Type string }

// Description holds what is known of a statement before it runs.
type Description struct {
	// Parameters has the types of $1, $2 and so on. A type that DuckDB cannot infer is empty.
	Parameters []string
	// Columns is nil if they cannot be known without the parameters' values.
	Columns []Column
}

var typeNames = map[mapping.Type]string{
	mapping.TypeBoolean: "BOOLEAN", mapping.TypeTinyInt: "TINYINT", mapping.TypeSmallInt: "SMALLINT", mapping.TypeInteger: "INTEGER",
	mapping.TypeBigInt: "BIGINT", mapping.TypeHugeInt: "HUGEINT", mapping.TypeUTinyInt: "UTINYINT", mapping.TypeUSmallInt: "USMALLINT",
	mapping.TypeUInteger: "UINTEGER", mapping.TypeUBigInt: "UBIGINT", mapping.TypeUHugeInt: "UHUGEINT", mapping.TypeFloat: "FLOAT",
	mapping.TypeDouble: "DOUBLE", mapping.TypeDecimal: "DECIMAL", mapping.TypeVarchar: "VARCHAR", mapping.TypeBlob: "BLOB",
	mapping.TypeDate: "DATE", mapping.TypeTime: "TIME", mapping.TypeTimestamp: "TIMESTAMP", mapping.TypeTimestampS: "TIMESTAMP_S",
	mapping.TypeTimestampMS: "TIMESTAMP_MS", mapping.TypeTimestampNS: "TIMESTAMP_NS", mapping.TypeTimestampTZ: "TIMESTAMP WITH TIME ZONE",
	mapping.TypeInterval: "INTERVAL", mapping.TypeUUID: "UUID", mapping.TypeStruct: "STRUCT", mapping.TypeMap: "MAP", mapping.TypeUnion: "UNION",
}

// typeName destroys a type, and returns its name. That is empty for a type that typeNames lacks.
func typeName(logical mapping.LogicalType) string {
	defer mapping.DestroyLogicalType(&logical)
	switch id := mapping.GetTypeId(logical); id {
	case mapping.TypeList:
		return typeName(mapping.ListTypeChildType(logical)) + "[]"
	case mapping.TypeArray:
		return typeName(mapping.ArrayTypeChildType(logical)) + "[]"
	case mapping.TypeVarchar:
		if mapping.LogicalTypeGetAlias(logical) == "JSON" {
			return "JSON"
		}
		fallthrough
	default:
		return typeNames[id]
	}
}

// Describe plans one statement without running it.
func Describe(ctx context.Context, conn *sql.Conn, statement string) (described Description, err error) {
	err = withPrepared(ctx, conn, statement, func(prepared mapping.PreparedStatement) error {
		for i := range mapping.NParams(prepared) {
			described.Parameters = append(described.Parameters, typeName(mapping.ParamLogicalType(prepared, i+1)))
		}
		if mapping.PreparedStatementColumnType(prepared, 0) == mapping.TypeInvalid {
			return nil
		}
		for i := range mapping.PreparedStatementColumnCount(prepared) {
			name, logical := mapping.PreparedStatementColumnName(prepared, i), mapping.PreparedStatementColumnLogicalType(prepared, i)
			described.Columns = append(described.Columns, Column{name, cmp.Or(typeName(logical), "VARCHAR")})
		}
		return nil
	})
	return described, err
}

// Stream runs one query whose parameters and columns are all VARCHAR, and calls use for each row as DuckDB produces it.
// A nil argument or cell is NULL. The cells are valid only during the call.
func Stream(ctx context.Context, conn *sql.Conn, query string, arguments []*string, use func(cells [][]byte) error) error {
	return withPrepared(ctx, conn, query, func(prepared mapping.PreparedStatement) error {
		for i, argument := range arguments {
			state := mapping.BindNull(prepared, mapping.IdxT(i+1))
			if argument != nil {
				state = mapping.BindVarcharLength(prepared, mapping.IdxT(i+1), *argument, mapping.IdxT(len(*argument)))
			}
			if state == mapping.StateError {
				return fmt.Errorf("the query cannot take the value of $%d", i+1)
			}
		}
		var pending mapping.PendingResult
		defer mapping.DestroyPending(&pending)
		if bindings.PendingPreparedStreaming(prepared, &pending) == mapping.StateError {
			return errors.New(mapping.PendingError(pending))
		}
		var result mapping.Result
		defer mapping.DestroyResult(&result)
		if mapping.ExecutePending(pending, &result) == mapping.StateError {
			return errors.New(mapping.ResultError(&result))
		}
		return readTexts(&result, use)
	})
}

func withPrepared(ctx context.Context, conn *sql.Conn, statement string, use func(mapping.PreparedStatement) error) error {
	return withHandle(ctx, conn, func(handle mapping.Connection) error {
		var prepared mapping.PreparedStatement
		defer mapping.DestroyPrepare(&prepared)
		if mapping.Prepare(handle, statement, &prepared) == mapping.StateError {
			return errors.New(mapping.PrepareError(prepared))
		}
		return use(prepared)
	})
}

func readTexts(result *mapping.Result, use func(cells [][]byte) error) error {
	count := mapping.ColumnCount(result)
	for i := range count {
		if mapping.ColumnType(result, i) != mapping.TypeVarchar {
			return fmt.Errorf("column %d is not VARCHAR", i+1)
		}
	}
	cells, data, valid := make([][]byte, count), make([]unsafe.Pointer, count), make([]unsafe.Pointer, count)
	return eachChunk(result, func(chunk mapping.DataChunk) error {
		for i := range count {
			vector := mapping.DataChunkGetVector(chunk, i)
			data[i], valid[i] = mapping.VectorGetData(vector), mapping.VectorGetValidity(vector)
		}
		for row := range int(mapping.DataChunkGetSize(chunk)) {
			for i := range cells {
				if cells[i] = nil; !isNull(valid[i], row) {
					cells[i] = at[stringHeader](data[i], row).bytes()
				}
			}
			if err := use(cells); err != nil {
				return err
			}
		}
		return nil
	})
}

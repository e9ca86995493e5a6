package direct

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// cellReader copies one row of a column, whose values start at data, into the caller's cell.
type cellReader func(data unsafe.Pointer, row int)

// newCellReader accepts an *int64 for an INTEGER or BIGINT, a *float64 for a DOUBLE, a *bool for a BOOLEAN, and a
// *string for a VARCHAR. It also accepts a *[]byte for a VARCHAR or BLOB, whose bytes are valid only until the next row. It returns nil for
// any other pair.
func newCellReader(column mapping.Type, cell any) cellReader {
	switch cell := cell.(type) {
	case *int64:
		switch column {
		case mapping.TypeBigInt:
			return func(data unsafe.Pointer, row int) { *cell = *at[int64](data, row) }
		case mapping.TypeInteger:
			return func(data unsafe.Pointer, row int) { *cell = int64(*at[int32](data, row)) }
		}
	case *float64:
		if column == mapping.TypeDouble {
			return func(data unsafe.Pointer, row int) { *cell = *at[float64](data, row) }
		}
	case *bool:
		if column == mapping.TypeBoolean {
			return func(data unsafe.Pointer, row int) { *cell = *at[bool](data, row) }
		}
	case *[]byte:
		if column == mapping.TypeBlob || column == mapping.TypeVarchar {
			return func(data unsafe.Pointer, row int) { *cell = at[stringHeader](data, row).bytes() }
		}
	case *string:
		if column == mapping.TypeVarchar {
			return func(data unsafe.Pointer, row int) {
				// A column often repeats a value, which then needs no new copy.
				if text := at[stringHeader](data, row).bytes(); string(text) != *cell {
					*cell = string(text)
				}
			}
		}
	}
	return nil
}

func at[T any](data unsafe.Pointer, row int) *T {
	var value T
	return (*T)(unsafe.Add(data, uintptr(row)*unsafe.Sizeof(value)))
}

// stringHeader is duckdb_string_t. It holds a short text itself, and else the text's first 4 bytes and a pointer.
type stringHeader struct {
	length  uint32
	inlined [12]byte
}

func (s *stringHeader) bytes() []byte {
	if int(s.length) <= len(s.inlined) {
		return s.inlined[:s.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&s.inlined[4])), s.length)
}

// readRows reads the first columns of a result into cells. A NULL in one of them is an error.
func readRows(result *mapping.Result, use func() error, cells []any) error {
	readers := make([]cellReader, len(cells))
	for i, cell := range cells {
		if readers[i] = newCellReader(mapping.ColumnType(result, mapping.IdxT(i)), cell); readers[i] == nil {
			return fmt.Errorf("column %d is missing, or does not fit a %T", i+1, cell)
		}
	}
	return eachChunk(result, func(chunk mapping.DataChunk) error { return readChunk(chunk, use, readers) })
}

// eachChunk calls read with each chunk of a result, which is valid only during that call.
func eachChunk(result *mapping.Result, read func(mapping.DataChunk) error) error {
	for {
		chunk := mapping.FetchChunk(*result)
		if chunk.Ptr == nil {
			if text := mapping.ResultError(result); text != "" { // a streamed result can fail midway
				return errors.New(text)
			}
			return nil
		}
		err := read(chunk)
		mapping.DestroyDataChunk(&chunk)
		if err != nil {
			return err
		}
	}
}

// isNull reads a vector's validity mask, which is nil if no value is NULL.
func isNull(valid unsafe.Pointer, row int) bool {
	return valid != nil && *at[uint64](valid, row/64)>>(row%64)&1 == 0
}

func readChunk(chunk mapping.DataChunk, use func() error, readers []cellReader) error {
	rows, data := int(mapping.DataChunkGetSize(chunk)), make([]unsafe.Pointer, len(readers))
	for i := range readers {
		vector := mapping.DataChunkGetVector(chunk, mapping.IdxT(i))
		data[i] = mapping.VectorGetData(vector)
		valid := mapping.VectorGetValidity(vector)
		for row := 0; valid != nil && row < rows; row++ {
			if isNull(valid, row) {
				return fmt.Errorf("column %d holds a NULL", i+1)
			}
		}
	}
	for row := range rows {
		for i, read := range readers {
			read(data[i], row)
		}
		if use != nil {
			if err := use(); err != nil {
				return err
			}
		}
	}
	return nil
}

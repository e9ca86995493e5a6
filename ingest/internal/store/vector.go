package store

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/duckdb/duckdb-go/v2/mapping"
	"github.com/google/uuid"
)

// vector writes one column of a data chunk straight into DuckDB's memory.
type vector struct {
	handle mapping.Vector
	data   unsafe.Pointer
	valid  []byte // nil until the first NULL
	// firstUse is scratch space: for each word of a dictionary, 1 + the row that holds it.
	firstUse []uint16
	// launches is scratch space too.
	launches []launchKey
}

// wide is a 16-byte cell: a UUID, a list's offset and length, or a string's head.
type wide [2]uint64

func cellsOf[T int32 | int64 | float64 | wide](v *vector, p piece) []T {
	return unsafe.Slice((*T)(v.data), chunkRows)[p.to : p.to+p.n]
}

func (v *vector) bind(handle mapping.Vector) {
	v.handle, v.data, v.valid = handle, mapping.VectorGetData(handle), nil
}

// validity has the layout of Arrow's bitmap on a little-endian machine, and starts all valid.
func (v *vector) validity() []byte {
	if v.valid == nil {
		mapping.VectorEnsureValidityWritable(v.handle)
		v.valid = unsafe.Slice((*byte)(mapping.VectorGetValidity(v.handle)), chunkRows/8)
	}
	return v.valid
}

func repeat[T int64 | wide](v *vector, p piece, value T) {
	cells := cellsOf[T](v, p)
	for i := range cells {
		cells[i] = value
	}
}

// uuidCell is DuckDB's form: a 128-bit integer with the top bit flipped, so that it sorts as text.
func uuidCell(id uuid.UUID) wide {
	return wide{binary.BigEndian.Uint64(id[8:]), binary.BigEndian.Uint64(id[:8]) ^ 1<<63}
}

// copyFrom writes a piece of values, which schemas.Decode has checked. Nil values are NULL.
func (v *vector) copyFrom(values arrow.Array, p piece) {
	if values == nil {
		bitutil.SetBitsTo(v.validity(), int64(p.to), int64(p.n), false)
		return
	}
	if values.NullN() > 0 {
		bitutil.CopyBitmap(values.NullBitmapBytes(), values.Data().Offset()+p.from, p.n, v.validity(), p.to)
	}
	switch values := values.(type) {
	case *array.Int32:
		copy(cellsOf[int32](v, p), values.Int32Values()[p.from:])
	case *array.Int64, *array.Timestamp, *array.Float64:
		copy(cellsOf[int64](v, p), arrow.GetValues[int64](values.Data(), 1)[p.from:])
	case *array.Dictionary:
		v.copyWords(values, p)
	case *array.List:
		v.copyLists(values, p)
	default:
		panic(fmt.Sprintf("store: no vector for %s", values.DataType()))
	}
}

// copyWords hands DuckDB each distinct string of the piece once. Its other rows share that copy.
func (v *vector) copyWords(values *array.Dictionary, p piece) {
	words := array.NewBinaryData(values.Dictionary().Data())
	v.firstUse = slices.Grow(v.firstUse[:0], words.Len())[:words.Len()]
	clear(v.firstUse)
	cells, hasNulls := cellsOf[wide](v, p), values.NullN() > 0
	for i, word := range values.Indices().(*array.Int32).Int32Values()[p.from:][:p.n] {
		switch {
		case hasNulls && values.IsNull(p.from+i):
			cells[i] = wide{}
		case v.firstUse[word] > 0:
			cells[i] = cells[v.firstUse[word]-1]
		default:
			mapping.VectorAssignStringElementLen(v.handle, mapping.IdxT(p.to+i), words.Value(int(word)))
			v.firstUse[word] = uint16(i + 1)
		}
	}
}

// copyLists copies lists of 8-byte numbers.
func (v *vector) copyLists(values *array.List, p piece) {
	offsets := values.Offsets()[values.Data().Offset()+p.from:][:p.n+1]
	elements := arrow.GetValues[int64](values.ListValues().Data(), 1)[offsets[0]:offsets[p.n]]
	used := int(mapping.ListVectorGetSize(v.handle))
	cells := cellsOf[wide](v, p)
	for i := range cells {
		cells[i] = wide{uint64(used + int(offsets[i]-offsets[0])), uint64(offsets[i+1] - offsets[i])}
	}
	size := used + len(elements)
	mapping.ListVectorReserve(v.handle, mapping.IdxT(size))
	mapping.ListVectorSetSize(v.handle, mapping.IdxT(size))
	copy(unsafe.Slice((*int64)(mapping.VectorGetData(mapping.ListVectorGetChild(v.handle))), size)[used:], elements)
}

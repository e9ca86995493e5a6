package schemas

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// cells addresses one field in every row of a slice of events. Reading fields by offset lets each column be declared
// only once, in its struct, without the cost of reflection for every value.
type cells struct {
	first  unsafe.Pointer
	stride uintptr
	n      int
}

// cells returns the column's values, given cells that point at the start of each row.
func (c *Column) cells(rows cells) cells {
	return cells{unsafe.Add(rows.first, c.offset), rows.stride, rows.n}
}

func (c cells) at(row int) unsafe.Pointer { return unsafe.Add(c.first, uintptr(row)*c.stride) }

// cell reads the value in a row. T must be the type of the field.
func cell[T any](c cells, row int) T { return *(*T)(c.at(row)) }

// A builder turns cells into an Arrow array, which may use the scratch's memory. It may return nil if every value is
// NULL.
type builder func(cells, *scratch) (arrow.ArrayData, error)

// encoding says how one Go type is represented in Arrow and in SQL.
type encoding struct {
	arrow    arrow.DataType
	sql      string
	nullable bool
	build    builder
	templateOps
}

// templateOps are the operations that a batchTemplate needs for a column. List columns do not support them.
type templateOps struct {
	// appendShape appends everything about the cells except the values of numbers: their text, and which are NULL.
	appendShape func(shape []byte, c cells) []byte
	// writeValues writes the numbers in Arrow's memory layout. It is nil for a text column.
	writeValues func(into []byte, c cells)
}

func encodingOf(t reflect.Type) encoding {
	types := arrow.PrimitiveTypes
	switch t {
	case reflect.TypeFor[int32]():
		return numberEncoding(types.Int32, "INTEGER", false, func(c cells, i int) Opt[int32] { return Some(cell[int32](c, i)) })
	case reflect.TypeFor[int64]():
		return numberEncoding(types.Int64, "BIGINT", false, func(c cells, i int) Opt[int64] { return Some(cell[int64](c, i)) })
	case reflect.TypeFor[Opt[int32]]():
		return numberEncoding(types.Int32, "INTEGER", true, cell[Opt[int32]])
	case reflect.TypeFor[Opt[int64]]():
		return numberEncoding(types.Int64, "BIGINT", true, cell[Opt[int64]])
	case reflect.TypeFor[Opt[float64]]():
		return numberEncoding(types.Float64, "DOUBLE", true, cell[Opt[float64]])
	case reflect.TypeFor[time.Time]():
		return numberEncoding(arrow.FixedWidthTypes.Timestamp_us, "TIMESTAMP", false, func(c cells, i int) Opt[int64] {
			t := cell[time.Time](c, i)
			return Opt[int64]{V: t.UnixMicro(), Valid: !t.IsZero()}
		})
	case reflect.TypeFor[[]int64]():
		return listEncoding(types.Int64, "BIGINT[]", cell[[]int64])
	case reflect.TypeFor[[]float64]():
		return listEncoding(types.Float64, "DOUBLE[]", cell[[]float64])
	case reflect.TypeFor[Config]():
		return textEncoding("JSON", configText)
	case reflect.TypeFor[JSON]():
		return textEncoding("JSON", plainText)
	}
	if t.Kind() == reflect.String {
		return textEncoding("VARCHAR", plainText)
	}
	panic(fmt.Sprintf("schemas: no encoding for %s", t))
}

// validity builds an Arrow validity bitmap. Every row is NULL until it is set.
type validity struct {
	bits  []byte
	nulls int
}

func allNull(n int) validity { return validity{make([]byte, (n+7)/8), n} }

func (v *validity) set(row int) {
	bitutil.SetBit(v.bits, row)
	v.nulls--
}

func buffer[T arrow.NumericType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

// numberEncoding is for fields that get converts to numbers. A nullable field must have the type Opt[T].
func numberEncoding[T int32 | int64 | float64](t arrow.DataType, sql string, nullable bool, get func(cells, int) Opt[T]) encoding {
	return encoding{t, sql, nullable, func(c cells, s *scratch) (arrow.ArrayData, error) {
		values, valid := zeros[T](s, c.n), allNull(c.n)
		for i := range values {
			var v Opt[T]
			// Calling get for each cell of the commonest type would double the time.
			if nullable {
				v = *(*Opt[T])(c.at(i))
			} else {
				v = get(c, i)
			}
			if v.Valid {
				values[i] = v.V
				valid.set(i)
			}
		}
		if valid.nulls == c.n {
			return nil, nil
		}
		return array.NewData(t, c.n, []*memory.Buffer{buffer(valid.bits), buffer(values)}, nil, valid.nulls, 0), nil
	}, templateOps{
		appendShape: func(shape []byte, c cells) []byte {
			for i := range c.n {
				switch v := get(c, i); {
				case !v.Valid:
					shape = append(shape, '-')
				case math.Abs(float64(v.V)) >= timestampLimit: // a different shape, so that Column.check sees the value
					shape = append(shape, '!')
				default:
					shape = append(shape, '#')
				}
			}
			return shape
		},
		writeValues: func(into []byte, c cells) {
			values := arrow.GetData[T](into)
			for i := range c.n {
				if v := get(c, i); v.Valid {
					values[i] = v.V
				}
			}
		},
	}}
}

func listEncoding[T int64 | float64](element arrow.DataType, sql string, get func(cells, int) []T) encoding {
	t := arrow.ListOfNonNullable(element)
	return encoding{t, sql, true, func(c cells, _ *scratch) (arrow.ArrayData, error) {
		var values []T
		ends, valid := make([]int32, c.n+1), allNull(c.n)
		for i := range c.n {
			if list := get(c, i); list != nil {
				values = append(values, list...)
				valid.set(i)
			}
			ends[i+1] = int32(len(values))
		}
		child := array.NewData(element, len(values), []*memory.Buffer{nil, buffer(values)}, nil, 0, 0)
		return array.NewData(t, c.n, []*memory.Buffer{buffer(valid.bits), buffer(ends)}, []arrow.ArrayData{child}, valid.nulls, 0), nil
	}, templateOps{}}
}

func plainText(c cells, row int) (string, error) { return cell[string](c, row), nil }

func configText(c cells, row int) (string, error) {
	config := cell[Config](c, row)
	if config == nil {
		return "", nil
	}
	text, err := json.Marshal(config)
	return string(text), err
}

func textEncoding(sql string, get func(cells, int) (string, error)) encoding {
	t := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	return encoding{t, sql, true, func(c cells, s *scratch) (arrow.ArrayData, error) {
		var (
			indices, valid = zeros[int32](s, c.n), allNull(c.n)
			known          = map[string]int32{}
			content, ends  = []byte{}, []int32{0}
			previous       string
			index          int32
		)
		for i := range indices {
			text, err := get(c, i)
			if err != nil {
				return nil, err
			}
			if text == "" {
				continue
			}
			if text != previous {
				var found bool
				if index, found = known[text]; !found {
					index = int32(len(known))
					known[text] = index
					content = append(content, strings.ToValidUTF8(text, "\uFFFD")...)
					ends = append(ends, int32(len(content)))
					if len(content) > maxBatchBytes {
						return nil, ErrTooLarge
					}
				}
				previous = text
			}
			indices[i] = index
			valid.set(i)
		}
		dictionary := array.NewData(t.ValueType, len(known), []*memory.Buffer{nil, buffer(ends), buffer(content)}, nil, 0, 0)
		return array.NewDataWithDictionary(t, c.n, []*memory.Buffer{buffer(valid.bits), buffer(indices)}, valid.nulls, 0, dictionary), nil
	}, templateOps{appendShape: func(shape []byte, c cells) []byte {
		for i := range c.n {
			text, _ := get(c, i) // building the template reports the same error
			shape = append(binary.AppendUvarint(shape, uint64(len(text))), text...)
		}
		return shape
	}}}
}

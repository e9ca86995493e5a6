package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/duckdb/duckdb-go/v2/mapping"
	"github.com/gpudyno/gpudyno/schemas"
)

// DuckDB compresses each column separately, and uses dictionary compression only for strings. So to save space, a
// timeline's raw table stores each time as an offset from a nearby time, and a kernel's launch configuration as one
// string. The views restore the original columns. Both encodings are part of format 1.
var (
	// timeOffsets maps a time column to the raw column that holds its offset, and to the column that the offset counts
	// from. Where the latter is NULL, the offset counts from 0.
	timeOffsets = map[string]struct{ name, from string }{
		"end_ns":          {"end_offset_ns", "start_ns"},
		"launch_start_ns": {"launch_offset_ns", "start_ns"},
		"launch_end_ns":   {"launch_length_ns", "launch_start_ns"},
	}
	// launchColumns are joined with commas in the raw column "launch". A NULL is written as an empty string.
	launchColumns = [...]string{"grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "registers", "shared_bytes"}
)

// rawColumn is a column of a table in the schema raw.
type rawColumn struct {
	name, sqlType string
	since         int
	// fill writes a range of the column's rows from a batch's columns.
	fill func(*vector, []arrow.Array, rowRange)
}

// layout returns a table's raw columns, and a SQL relation that converts them back to the table's declared columns.
func layout(table *schemas.Table) (columns []rawColumn, relation string) {
	indexOf := func(name string) int {
		return slices.IndexFunc(table.Columns, func(c schemas.Column) bool { return c.Field.Name == name })
	}
	var packed, restored []string
	for i, column := range table.Columns {
		name := column.Field.Name
		raw := rawColumn{name, column.SQLType, column.Since, func(v *vector, batch []arrow.Array, p rowRange) { v.copyFrom(batch[i], p) }}
		if offset, has := timeOffsets[name]; has && column.Timeline {
			from := indexOf(offset.from)
			raw.name, raw.fill = offset.name, func(v *vector, batch []arrow.Array, p rowRange) { v.subtract(batch[i], batch[from], p) }
			if table.Columns[from].Field.Nullable {
				offset.from = "coalesce(" + offset.from + ", 0)"
			}
			restored = append(restored, fmt.Sprintf("%s + %s AS %s", offset.name, offset.from, name))
		} else if part := slices.Index(launchColumns[:], name); part >= 0 && table.Name == schemas.TableOf[schemas.GPUOp]().Name {
			restored = append(restored, fmt.Sprintf("try_cast(string_split(launch, ',')[%d] AS INTEGER) AS %s", part+1, name))
			if part > 0 {
				continue
			}
			raw.name, raw.sqlType = "launch", "VARCHAR"
			raw.fill = func(v *vector, batch []arrow.Array, p rowRange) {
				var parts [len(launchColumns)]*array.Int32
				for j, name := range launchColumns {
					parts[j], _ = batch[indexOf(name)].(*array.Int32)
				}
				v.packLaunches(parts, p)
			}
		}
		if columns = append(columns, raw); raw.name != name {
			packed = append(packed, raw.name)
		}
	}
	if relation = "raw." + table.Name; packed != nil {
		relation = fmt.Sprintf("(SELECT * EXCLUDE (%s), %s FROM %s)", strings.Join(packed, ", "), strings.Join(restored, ", "), relation)
	}
	return columns, relation
}

// subtract writes the differences between two columns of times. They cannot overflow, because schemas.Decode limits the
// range of both.
func (v *vector) subtract(times, from arrow.Array, p rowRange) {
	v.copyFrom(times, p)
	if bases, has := from.(*array.Int64); has && times != nil {
		cells := cellsOf[int64](v, p)
		for i, base := range bases.Int64Values()[p.from:][:p.n] {
			if bases.IsValid(p.from + i) {
				cells[i] -= base
			}
		}
	}
}

// launchKey holds the values of launchColumns, followed by a bitmask of those that are not NULL.
type launchKey [len(launchColumns) + 1]int32

// packLaunches writes the raw column "launch", formatting each distinct launch configuration only once. A nil element
// of parts is a column that is NULL in every row.
func (v *vector) packLaunches(parts [len(launchColumns)]*array.Int32, p rowRange) {
	const present = len(launchColumns)
	v.launches = append(v.launches[:0], make([]launchKey, p.n)...)
	for j, part := range parts {
		for i := 0; part != nil && i < p.n; i++ {
			if part.IsValid(p.from + i) {
				v.launches[i][j] = part.Value(p.from + i)
				v.launches[i][present] |= 1 << j
			}
		}
	}
	cells, formatted := cellsOf[cell128](v, p), make(map[launchKey]cell128, min(p.n, 128))
	var text []byte
	for i, launch := range v.launches {
		if cell, known := formatted[launch]; known {
			cells[i] = cell
			continue
		}
		text = text[:0]
		for j, number := range launch[:present] {
			if launch[present]&(1<<j) != 0 {
				text = strconv.AppendInt(text, int64(number), 10)
			}
			text = append(text, ',')
		}
		mapping.VectorAssignStringElementLen(v.handle, mapping.IdxT(p.to+i), text[:len(text)-1])
		formatted[launch] = cells[i]
	}
}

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

// DuckDB compresses each column alone, and has dictionaries only for text. So a timeline's raw table holds
// a time as its distance from a near one, and a kernel's launch as one text. Both are part of format 1.
var (
	// distances gives, for a time, its raw column and the time that it is counted from. That counts as 0 where it is NULL.
	distances = map[string]struct{ name, from string }{
		"end_ns":          {"end_offset_ns", "start_ns"},
		"launch_start_ns": {"launch_offset_ns", "start_ns"},
		"launch_end_ns":   {"launch_length_ns", "launch_start_ns"},
	}
	// launchColumns are joined by commas in the raw column launch, where a NULL is empty.
	launchColumns = [...]string{"grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "registers", "shared_bytes"}
)

// rawColumn is a column of a table in the schema raw.
type rawColumn struct {
	name, sqlType string
	since         int
	// fill writes a piece of it from a batch's columns.
	fill func(*vector, []arrow.Array, piece)
}

// layout gives a table's raw columns, and the relation that has its own columns again.
func layout(table *schemas.Table) (columns []rawColumn, relation string) {
	place := func(name string) int {
		return slices.IndexFunc(table.Columns, func(c schemas.Column) bool { return c.Field.Name == name })
	}
	var packed, restored []string
	for i, column := range table.Columns {
		name := column.Field.Name
		raw := rawColumn{name, column.SQLType, column.Since, func(v *vector, batch []arrow.Array, p piece) { v.copyFrom(batch[i], p) }}
		if distance, has := distances[name]; has && column.Timeline {
			from := place(distance.from)
			raw.name, raw.fill = distance.name, func(v *vector, batch []arrow.Array, p piece) { v.subtract(batch[i], batch[from], p) }
			restored = append(restored, fmt.Sprintf("%s + coalesce(%s, 0) AS %s", distance.name, distance.from, name))
		} else if part := slices.Index(launchColumns[:], name); part >= 0 && table.Name == schemas.TableOf[schemas.GPUOp]().Name {
			restored = append(restored, fmt.Sprintf("try_cast(string_split(launch, ',')[%d] AS INTEGER) AS %s", part+1, name))
			if part > 0 {
				continue
			}
			raw.name, raw.sqlType = "launch", "VARCHAR"
			raw.fill = func(v *vector, batch []arrow.Array, p piece) {
				var parts [len(launchColumns)]*array.Int32
				for j, name := range launchColumns {
					parts[j], _ = batch[place(name)].(*array.Int32)
				}
				v.joinLaunches(parts, p)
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

// subtract writes times less others. It cannot overflow, as schemas.Decode bounds both.
func (v *vector) subtract(times, from arrow.Array, p piece) {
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

// launchKey holds the values of launchColumns, and last a bit for each that is not NULL.
type launchKey [len(launchColumns) + 1]int32

// joinLaunches spells each distinct launch of the piece once. A nil part is NULL throughout.
func (v *vector) joinLaunches(parts [len(launchColumns)]*array.Int32, p piece) {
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
	cells, spelled := cellsOf[wide](v, p), make(map[launchKey]wide, min(p.n, 128))
	var text []byte
	for i, launch := range v.launches {
		if cell, known := spelled[launch]; known {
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
		spelled[launch] = cells[i]
	}
}

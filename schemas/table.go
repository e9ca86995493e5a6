package schemas

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

// Version is the version of both the event schemas and the message format. A new version only adds tables and nullable
// columns, so a hub reads every version up to its own.
const Version = 7

// Event is a struct type whose values are the rows of a table. To add a table, declare such a type with a table method,
// and list the type in tables.
type Event interface {
	// table gives the Name, Doc and Bulk of the type's table. The columns come from the type's fields.
	table() Table
}

// Table describes the events of one type. Callers must not modify a Table.
type Table struct {
	Name string
	Doc  string
	// Bulk says that the table's batches go through the bulk stream. Other tables use the permanent stream.
	Bulk    bool
	Columns []Column

	row reflect.Type
	// check, if set, validates a batch beyond what its columns declare.
	check func(Batch) error
}

// Column describes one field of an event.
type Column struct {
	// Field is the column's Arrow field in a batch. Strings and JSON are dictionary-encoded.
	Field   arrow.Field
	SQLType string
	Doc     string
	// Since is the Version that added the column: the field's since tag, or 1.
	Since int
	// Timeline marks a time that is relative to the source's TimeBaseNS. Ingest adds the base.
	Timeline bool

	// offset is the field's position within the event struct, in bytes.
	offset uintptr
	build  builder
	templateOps
}

var tables = sync.OnceValue(func() []*Table {
	return []*Table{
		declare[Source](),
		declare[Device](),
		declare[GPUOp](),
		declare[HostOp](),
		declare[MemoryEvent](),
		declare[StackSample](),
		declare[StackFrame](),
		declare[GPUSample](),
		declare[GPUProcess](),
		declare[GPUEvent](),
		declare[JobRecord](),
		declare[JobPoll](),
		declare[Benchmark](),
		declare[Trial](),
		declare[Fusion](),
		declare[Alert](),
		declare[Deletion](),
		declare[Forgetting](),
		declare[OwnDefinition](),
		declare[OwnRow](),
	}
})

// Tables lists every table.
func Tables() []*Table { return slices.Clone(tables()) }

// TableOf returns the table that holds events of type T.
func TableOf[T Event]() *Table {
	for _, table := range tables() {
		if table.row == reflect.TypeFor[T]() {
			return table
		}
	}
	panic(fmt.Sprintf("schemas: %s is not in the list of tables", reflect.TypeFor[T]()))
}

// DefaultSite is the site name of a hub that was started without one.
const DefaultSite = "default"

// Subject is the NATS subject on which a site publishes the table's batches.
func (t *Table) Subject(site string) string {
	class := "permanent"
	if t.Bulk {
		class = "bulk"
	}
	return "gpudyno." + site + "." + class + "." + t.Name
}

func declare[T Event]() *Table {
	var event T
	table := event.table()
	table.row = reflect.TypeFor[T]()
	table.Columns = columnsOf(table.row, 0)
	return &table
}

// columnsOf derives the columns from a struct's fields and tags. Embedded structs are flattened.
func columnsOf(row reflect.Type, base uintptr) []Column {
	var columns []Column
	for field := range row.Fields() {
		if field.Anonymous {
			columns = append(columns, columnsOf(field.Type, base+field.Offset)...)
			continue
		}
		since := 1
		if tag, ok := field.Tag.Lookup("since"); ok {
			var err error
			if since, err = strconv.Atoi(tag); err != nil {
				panic(fmt.Sprintf("schemas: %s.%s: %v", row.Name(), field.Name, err))
			}
		}
		kind, columnTag := encodingOf(field.Type), field.Tag.Get("column")
		columns = append(columns, Column{
			Field:       arrow.Field{Name: field.Tag.Get("json"), Type: kind.arrow, Nullable: kind.nullable && columnTag != "required" || columnTag == "optional"},
			SQLType:     kind.sql,
			Doc:         field.Tag.Get("doc"),
			Since:       since,
			Timeline:    columnTag == "timeline",
			offset:      base + field.Offset,
			build:       kind.build,
			templateOps: kind.templateOps,
		})
	}
	return columns
}

package schemas

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/go-faster/jx"
)

// The limits of users' own tables and views.
const (
	MaxOwnTables   = 200 // tables and views together
	MaxOwnColumns  = 200
	MaxOwnSQLBytes = 64 << 10
	// MaxOwnNameBytes is PostgreSQL's limit, at which its clients cut a name.
	MaxOwnNameBytes = 63
)

// OwnKind says what an OwnDefinition makes of its name.
type OwnKind string

// The values of OwnKind.
const (
	OwnKindTable   OwnKind = "table"
	OwnKindView    OwnKind = "view"
	OwnKindDeleted OwnKind = "deleted"
)

// The types of the columns of a user's table.
const (
	OwnText      = "VARCHAR"
	OwnInteger   = "BIGINT"
	OwnNumber    = "DOUBLE"
	OwnBoolean   = "BOOLEAN"
	OwnDate      = "DATE"
	OwnTimestamp = "TIMESTAMP"
)

// OwnDefinition creates, replaces or deletes a user's table or view. It applies once its source, which must belong to no
// run, is completely stored. Of a name's definitions, the last in the log holds.
type OwnDefinition struct {
	TS      time.Time `json:"ts" since:"6" doc:"When the change was requested, UTC"`
	Name    string    `json:"name" since:"6" column:"required" doc:"Name of the table or view"`
	Kind    OwnKind   `json:"kind" since:"6" column:"required" doc:"'table', 'view' or 'deleted'"`
	Columns JSON      `json:"columns" since:"6" doc:"For a table, the 'name' and 'type' of each column. Its rows are the source's rows in 'own_rows'"`
	SQL     string    `json:"sql" since:"6" doc:"For a view, its query"`
}

func (OwnDefinition) table() Table {
	return Table{Name: "own_definitions", Doc: "One row for each time that one of [your own tables or views](../own-tables.md) was saved or deleted.", check: checkOwnDefinitions}
}

// OwnRow is a row of the table that its source defines.
type OwnRow struct {
	Cells JSON `json:"cells" since:"6" column:"required" doc:"A list with each column's value as a string, or null"`
}

func (OwnRow) table() Table {
	return Table{Name: "own_rows", Doc: "One row for each row of your own tables, as it is stored. Query those tables by their names instead.", check: checkOwnRows}
}

// OwnColumn is a column of a user's table or view.
type OwnColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// OwnTable is an entry in the list of users' tables and views.
type OwnTable struct {
	Name    string      `json:"name"`
	Kind    OwnKind     `json:"kind"`
	Saved   time.Time   `json:"saved"`
	Columns []OwnColumn `json:"columns"`
	// Rows is set for a table, and SQL for a view.
	Rows Opt[int64] `json:"rows"`
	SQL  string     `json:"sql"`
	// Problem says why a view does not work, or why a name needs the prefix "own.".
	Problem string `json:"problem"`
}

// OwnProposal asks whether a table or a view may be saved under a name. It is for a view if SQL is set.
type OwnProposal struct {
	Name string `json:"name"`
	SQL  string `json:"sql,omitempty"`
}

// The rules below decide which events are stored, so a later release may relax them but never tighten them: it would
// lose tables when it reads the log again. For the same reason, our newer tables are not in format6Names. Those take
// precedence over a user's table of the same name, which stays readable as own.NAME.
var (
	ownName       = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	ownColumnName = regexp.MustCompile(`^[\pL_][\pL\pM\pN_]*$`)
	catalogName   = regexp.MustCompile(`^(pg_|duckdb_|sqlite_|pragma_|information_schema$)`)
	ownTypes      = []string{OwnText, OwnInteger, OwnNumber, OwnBoolean, OwnDate, OwnTimestamp}
	format6Names  = strings.Fields(`agents archive_files benchmarks collectives deletions devices findings forgettings fusions gpu_events gpu_ops
		gpu_processes gpu_samples host_ops job_gpus job_gpus_between job_polls job_records jobs jobs_between log_gaps memory_events own_definitions
		own_rows process_minutes rejected_messages runs sample_hours sample_minutes sources stack_frames stack_samples trials`)
)

// CheckOwnName returns an error unless an OwnDefinition may have the name, which must be in lower case.
func CheckOwnName(name string) error {
	switch {
	case len(name) > MaxOwnNameBytes || !ownName.MatchString(name):
		return fmt.Errorf("%.80q cannot name a table or view; use a letter, and then up to %d letters, digits and underscores", name, MaxOwnNameBytes-1)
	case catalogName.MatchString(name):
		return fmt.Errorf("the name %s is reserved for the database's catalog; choose another", name)
	case slices.Contains(format6Names, name):
		return fmt.Errorf("gpudyno has a table called %s; choose another name", name)
	}
	return nil
}

// Check validates everything but the meaning of a view's query, and returns the columns of a table.
func (d OwnDefinition) Check() ([]OwnColumn, error) {
	if err := CheckOwnName(d.Name); err != nil {
		return nil, err
	}
	switch d.Kind {
	case OwnKindDeleted:
		return nil, nil
	case OwnKindTable:
		return d.tableColumns()
	case OwnKindView:
		if d.SQL == "" || len(d.SQL) > MaxOwnSQLBytes || strings.ContainsRune(d.SQL, 0) {
			return nil, fmt.Errorf("the query of view %s must be text of at most %d KiB, without NUL bytes", d.Name, MaxOwnSQLBytes>>10)
		}
		return nil, nil
	}
	return nil, fmt.Errorf("the kind of %s is %.80q, and not table, view or deleted", d.Name, d.Kind)
}

func (d OwnDefinition) tableColumns() (columns []OwnColumn, err error) {
	if json.Unmarshal([]byte(d.Columns), &columns) != nil || len(columns) == 0 || len(columns) > MaxOwnColumns {
		return nil, fmt.Errorf("table %s must have a list of 1 to %d columns", d.Name, MaxOwnColumns)
	}
	for i, c := range columns {
		switch {
		case len(c.Name) > MaxOwnNameBytes || !ownColumnName.MatchString(c.Name):
			return nil, fmt.Errorf("%.80q cannot name a column of table %s", c.Name, d.Name)
		case slices.ContainsFunc(columns[:i], func(earlier OwnColumn) bool { return strings.EqualFold(earlier.Name, c.Name) }):
			return nil, fmt.Errorf("table %s has two columns called %s", d.Name, c.Name)
		case !slices.Contains(ownTypes, c.Type):
			return nil, fmt.Errorf("column %s of table %s has the type %.80q; the types are %s", c.Name, d.Name, c.Type, strings.Join(ownTypes, ", "))
		}
	}
	return columns, nil
}

func checkOwnDefinitions(b Batch) error {
	for row := range b.Rows {
		d := OwnDefinition{Name: b.text("name", row), Kind: OwnKind(b.text("kind", row)), Columns: JSON(b.text("columns", row)), SQL: b.text("sql", row)}
		if _, err := d.Check(); err != nil {
			return err
		}
	}
	return nil
}

func checkOwnRows(b Batch) error {
	errCells := errors.New("column cells must be a list of strings and nulls")
	texts := array.NewBinaryData(b.Columns[0].(*array.Dictionary).Dictionary().Data())
	for i := range texts.Len() {
		if jx.DecodeBytes(texts.Value(i)).Arr(func(d *jx.Decoder) error {
			if kind := d.Next(); kind != jx.String && kind != jx.Null {
				return errCells
			}
			return d.Skip()
		}) != nil {
			return errCells
		}
	}
	return nil
}

// text returns a cell of a text column, or "" for NULL.
func (b Batch) text(column string, row int) string {
	values, present := b.Columns[slices.IndexFunc(b.Table.Columns, func(c Column) bool { return c.Field.Name == column })].(*array.Dictionary)
	if !present || values.IsNull(row) {
		return ""
	}
	return values.Dictionary().ValueStr(values.GetValueIndex(row))
}

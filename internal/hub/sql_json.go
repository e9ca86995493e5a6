package hub

import (
	"cmp"
	"encoding/json"

	"github.com/go-faster/jx"
	"github.com/gpudyno/gpudyno/schemas"
)

// encodeObjects writes rows as a JSON array with one object per row. The keys are in the order of the columns.
func encodeObjects(e *jx.Encoder, rows schemas.Rows) {
	e.ArrStart()
	for _, row := range rows.Rows {
		e.ObjStart()
		for i, cell := range row {
			e.FieldStart(rows.Columns[i])
			encodeCell(e, cell)
		}
		if failed := e.ObjEnd(); failed {
			return
		}
	}
	e.ArrEnd()
}

// encodeTable writes {"columns": […], "rows": […]}, as encoding/json would.
func encodeTable(e *jx.Encoder, rows schemas.Rows) {
	e.ObjStart()
	e.FieldStart("columns")
	e.ArrStart()
	for _, name := range rows.Columns {
		e.Str(name)
	}
	e.ArrEnd()
	e.FieldStart("rows")
	e.ArrStart()
	for _, row := range rows.Rows {
		e.ArrStart()
		for _, cell := range row {
			encodeCell(e, cell)
		}
		e.ArrEnd()
	}
	e.ArrEnd()
	if rows.Sites != nil {
		sites, _ := json.Marshal(rows.Sites) // its times are from Trino's timestamps, which always marshal
		e.FieldStart("sites")
		e.Raw(sites)
	}
	e.ObjEnd()
}

func encodeCell(e *jx.Encoder, cell schemas.JSON) { e.RawStr(cmp.Or(string(cell), "null")) }

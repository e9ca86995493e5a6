package render

import (
	"io"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// ownColumnsWidth keeps a line of the list of own tables near the page's width.
const ownColumnsWidth = 60

// OwnTables writes the list of users' own tables and views.
func OwnTables(out io.Writer, format Format, tables []schemas.OwnTable) error {
	return Print(out, format, tables, tables, func(p *Page) {
		if len(tables) == 0 {
			p.Line("No tables or views of your own yet. Add one with `gpudyno import FILE --table NAME` or `gpudyno sql --save NAME QUERY`.")
			return
		}
		rows := [][]string{{"NAME", "KIND", "SAVED", "ROWS", "COLUMNS"}}
		for _, t := range tables {
			count, names := Missing, make([]string, len(t.Columns))
			if t.Rows.Valid {
				count = Count(t.Rows.V)
			}
			for i, c := range t.Columns {
				names[i] = c.Name
			}
			rows = append(rows, []string{t.Name, string(t.Kind), t.Saved.Local().Format(minuteLayout), count, Truncate(strings.Join(names, ", "), ownColumnsWidth)})
		}
		p.Table("lllrl", rows...)
		for _, t := range tables {
			if t.Problem != "" {
				p.Line("")
				p.Paragraph("", t.Name+": "+t.Problem)
			}
		}
	})
}

// SavedTable confirms that a table or view was saved, and shows its columns.
func SavedTable(out io.Writer, format Format, t schemas.OwnTable) error {
	return Print(out, format, t, []schemas.OwnTable{t}, func(p *Page) {
		saved := "Saved " + string(t.Kind) + " " + t.Name
		if t.Rows.Valid {
			saved += ", with " + plural(t.Rows.V, "row")
		}
		p.Line(saved)
		rows := [][]string{{"COLUMN", "TYPE"}}
		for _, c := range t.Columns {
			rows = append(rows, []string{c.Name, c.Type})
		}
		p.Section("ll", rows)
	})
}

// DeletedTables writes the tables and views that have just been deleted.
func DeletedTables(out io.Writer, format Format, tables []schemas.OwnTable) error {
	return Print(out, format, tables, tables, func(p *Page) {
		for _, t := range tables {
			p.Line("Deleted " + string(t.Kind) + " " + t.Name)
		}
	})
}

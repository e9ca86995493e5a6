package pages

import "encoding/json"

// TableComments returns what the SQL page says of each table, by its name, and of each column, by TABLE.COLUMN.
func TableComments() map[string]string {
	var tables []struct {
		Name, About string
		// Columns has each column's name, type and meaning.
		Columns [][3]string
	}
	text, _ := files.ReadFile("static/tables.json") // a test writes this file, so it is there and valid
	_ = json.Unmarshal(text, &tables)
	comments := map[string]string{}
	for _, table := range tables {
		comments[table.Name] = table.About
		for _, column := range table.Columns {
			comments[table.Name+"."+column[0]] = column[2]
		}
	}
	return comments
}

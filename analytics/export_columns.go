package analytics

import (
	"fmt"
	"regexp"

	"github.com/gpudyno/gpudyno/internal/direct"
)

// columnInfo is a row of DESCRIBE.
type columnInfo struct {
	Name string `json:"column_name"`
	Type string `json:"column_type"`
}

// exactColumn casts a HUGEINT, such as a sum, to a decimal. Parquet would store it as a double, and lose digits.
func exactColumn(c columnInfo) string {
	if c.Type == "HUGEINT" {
		return fmt.Sprintf("%s::DECIMAL(38) AS %[1]s", quoteName(c.Name))
	}
	return quoteName(c.Name)
}

// arrowColumn also casts JSON to text, because it would otherwise arrive in Arrow as binary.
func arrowColumn(c columnInfo) string {
	if c.Type == "JSON" {
		return fmt.Sprintf("%s::VARCHAR AS %[1]s", quoteName(c.Name))
	}
	return exactColumn(c)
}

var (
	numberType         = regexp.MustCompile(`^(\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL\([\d, ]*\))$`)
	otherFixedType     = regexp.MustCompile(`^(BOOLEAN|UUID|DATE|TIME[\w ]*)$`)
	spreadsheetFormula = regexp.MustCompile(`^[-=+@\t\r]`)
)

// csvColumn puts an apostrophe before text that a spreadsheet would run as a formula, in values and in column names.
func csvColumn(c columnInfo) string {
	value := quoteName(c.Name)
	if !numberType.MatchString(c.Type) {
		value = fmt.Sprintf(`regexp_replace(%s::VARCHAR, %s, '''\0')`, value, direct.Quote(spreadsheetFormula.String()))
	}
	return value + " AS " + quoteName(spreadsheetFormula.ReplaceAllString(c.Name, "'$0"))
}

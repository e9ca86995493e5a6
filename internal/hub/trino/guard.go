package trino

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// gap is one space or one comment, exactly as Trino's lexer ends it. Comments do not nest.
const gap = `(?:[ \t\r\n]|--[^\r\n]*[\r\n]|/\*(?:[^*]|\*+[^*/])*\*+/)`

// reading matches the start of the statements that only read. In Trino, those words decide: a request has one statement,
// and a query cannot contain one that writes. The group is the EXPLAIN, if any.
var reading = regexp.MustCompile(`(?i)\A` + gap + `*(EXPLAIN` + gap + `+(?:ANALYZE` + gap + `+)?)?` +
	`(?:(?:\(` + gap + `*)*(?:SELECT|WITH|VALUES|TABLE)|DESCRIBE|SHOW` + gap + `+(?:TABLES|COLUMNS|FUNCTIONS))\b`)

// tableFunction matches the call of a table function. Some pass any statement on to a database, even to plan a query.
var tableFunction = regexp.MustCompile(`(?i)TABLE` + gap + `*\(`)

// terminated matches a statement that ends in a semicolon and perhaps comments. The group is the statement.
var terminated = regexp.MustCompile(`\A((?:'[^']*'|"[^"]*"|` + gap + `|[^;'"])*);(?:;|` + gap + `)*\z`)

// readingStatement returns a user's statement without its last semicolon, and the same without EXPLAIN.
func readingStatement(text string) (statement, explained string, err error) {
	statement = text
	if parts := terminated.FindStringSubmatch(text + "\n"); parts != nil {
		statement = parts[1]
	}
	match := reading.FindStringSubmatchIndex(statement)
	switch {
	case match == nil:
		return "", "", badRequest("SQL is read-only here: give one SELECT, DESCRIBE, SHOW TABLES or SHOW FUNCTIONS, or EXPLAIN [ANALYZE] of one; Trino's SQL cannot start with FROM")
	case tableFunction.MatchString(statement):
		return "", "", badRequest("table functions are not allowed, and so a query cannot have the word TABLE before a parenthesis")
	case match[2] < 0:
		return statement, statement, nil
	}
	// The newlines keep the line numbers in errors right.
	return statement, strings.Repeat("\n", strings.Count(statement[:match[3]], "\n")) + statement[match[3]:], nil
}

// checkInputs refuses a query that reads anything but the lake. Trino may have other catalogs, whose data a hub's token
// does not cover.
func (c *Client) checkInputs(ctx context.Context, query string) error {
	var text []byte
	if err := c.Scan(ctx, "EXPLAIN (TYPE IO, FORMAT JSON) "+query, func() error { return nil }, &text); err != nil {
		return err
	}
	var plan struct {
		Inputs []struct {
			Table struct {
				Catalog string `json:"catalog"`
			} `json:"table"`
		} `json:"inputTableColumnInfos"`
	}
	if err := json.Unmarshal(text, &plan); err != nil || plan.Inputs == nil {
		return fmt.Errorf("cannot tell from Trino's plan which tables the query reads: %.200s", text)
	}
	for _, input := range plan.Inputs {
		if input.Table.Catalog != c.catalog {
			return badRequest("a query may read only the catalog %s, not %s", c.catalog, input.Table.Catalog)
		}
	}
	return nil
}

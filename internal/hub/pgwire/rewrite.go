package pgwire

import (
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/jackc/pgx/v5/pgtype"
)

// A rewriteRule looks at the tokens from i on. If it applies, it returns how many of them to replace, and their new text.
type rewriteRule func(ts tokens, i int) (count int, text string)

// rewrite changes the PostgreSQL that drivers and tools generate into SQL that DuckDB takes.
func rewrite(ts tokens, database string, ofCatalog bool) tokens {
	ts = apply(ts, func(ts tokens, i int) (int, string) { return dropSchema(ts, i, database) })
	rules := []rewriteRule{arrayLiteral, byteaLiteral, widenCasts()}
	if ofCatalog {
		rules = append(rules, dropCollation, plainOperator, castToObject, likeEscape, functionAsTable, jsonObject)
	}
	for _, rule := range rules {
		ts = apply(ts, rule)
	}
	return ts
}

func apply(ts tokens, rule rewriteRule) tokens {
	var out strings.Builder
	changed := false
	for i := 0; i < len(ts); {
		count, text := rule(ts, i)
		if count == 0 {
			count, text = 1, ts[i].text
		} else {
			changed = true
		}
		out.WriteString(ts[i].space)
		out.WriteString(text)
		i += count
	}
	if !changed {
		return ts
	}
	return lex(out.String())
}

// dropSchema removes the database and the schema before a name. Clients see the hub's tables in the schema public, and
// the catalog's database keeps all its tables in one schema.
func dropSchema(ts tokens, i int, database string) (int, string) {
	isSchema := func(i int) bool {
		return slices.Contains([]string{"public", "pg_catalog", "information_schema"}, ts.name(i)) && ts.is(i+1, ".")
	}
	switch {
	case ts.is(i-1, "."):
		return 0, ""
	case ts.name(i) == database && ts.is(i+1, ".") && isSchema(i+2):
		return 4, ""
	case isSchema(i):
		return 2, ""
	}
	return 0, ""
}

// arrayLiteral turns '{a,b}' into a list, where it is cast to an array or given to ANY or ALL.
func arrayLiteral(ts tokens, i int) (int, string) {
	isCast := ts.is(i+1, "::") && ts.is(i+3, "[")
	if ts[i].kind != plainString || !strings.HasPrefix(ts[i].text, "'{") || !isCast && !ts.isSet(i) {
		return 0, ""
	}
	elements, err := splitArray(pgtype.NewMap(), pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(ts[i].value()))
	if err != nil {
		return 0, ""
	}
	texts := make([]string, len(elements))
	for i, element := range elements {
		if texts[i] = "NULL"; element != nil {
			texts[i] = direct.Quote(string(element))
		}
	}
	return 1, "([" + strings.Join(texts, ", ") + "])"
}

// byteaLiteral decodes '\x00ff'::bytea, of which DuckDB would take only the first two digits as a byte.
func byteaLiteral(ts tokens, i int) (int, string) {
	if ts[i].kind != plainString || !strings.HasPrefix(ts[i].text, `'\x`) || !ts.is(i+1, "::") || ts.word(i+2) != "bytea" {
		return 0, ""
	}
	return 3, "unhex(" + direct.Quote(ts[i].value()[2:]) + ")"
}

// wideTypes replaces the types that are much narrower in DuckDB: its FLOAT has 4 bytes, and its NUMERIC has three decimals
// and cannot hold a time in nanoseconds. Drivers and SQLAlchemy write such casts by themselves.
var wideTypes = map[string]string{"float": "DOUBLE", "numeric": "DECIMAL(38, 9)"}

// widenCasts returns a rule for one pass over a statement, which applies wideTypes to the casts that give no precision.
func widenCasts() rewriteRule {
	var inCast []bool // for each open parenthesis
	return func(ts tokens, i int) (int, string) {
		depth := len(inCast)
		switch wide := wideTypes[ts.word(i)]; {
		case ts.is(i, "("):
			inCast = append(inCast, ts.word(i-1) == "cast" || ts.word(i-1) == "try_cast")
		case ts.is(i, ")") && depth > 0:
			inCast = inCast[:depth-1]
		case wide != "" && !ts.is(i+1, "(") && (ts.is(i-1, "::") || ts.word(i-1) == "as" && depth > 0 && inCast[depth-1]):
			return 1, wide
		}
		return 0, ""
	}
}

func dropCollation(ts tokens, i int) (int, string) {
	if ts.word(i) == "collate" && ts.name(i+1) != "" {
		return 2, ""
	}
	return 0, ""
}

// plainOperator turns OPERATOR(~) into ~.
func plainOperator(ts tokens, i int) (int, string) {
	if ts.word(i) != "operator" || !ts.is(i+1, "(") {
		return 0, ""
	}
	end := closingParenthesis(ts, i+1)
	if end < 0 {
		return 0, ""
	}
	return end + 1 - i, ts[i+2:end].String() + " "
}

// castToObject turns 'name'::regclass, c.oid::regclass and CAST('name' AS regclass) into a call of the macro regclass,
// and so for the like types.
func castToObject(ts tokens, i int) (int, string) {
	start, separator, closing := i, "::", 0
	if ts.word(i) == "cast" && ts.is(i+1, "(") {
		start, separator, closing = i+2, "as", 1
	}
	end := start + 1
	if ts.is(end, ".") {
		end += 2
	}
	if ts.at(start).kind == symbol || ts.is(i-1, "::") || ts.at(end).value() != separator || closing > 0 && !ts.is(end+2, ")") ||
		!slices.Contains([]string{"regclass", "regtype", "regproc", "regnamespace"}, ts.name(end+1)) {
		return 0, ""
	}
	return end + 2 + closing - i, ts.name(end+1) + "(" + ts[start:end].String() + ")"
}

// likeEscape makes the backslash the escape character of a pattern, as it is by default in PostgreSQL.
func likeEscape(ts tokens, i int) (int, string) {
	isValue := ts[i].kind == plainString || ts[i].kind == otherString || ts[i].kind == parameter
	goesOn := ts.word(i+1) == "escape" || ts.is(i+1, "|") || ts.is(i+1, "::")
	if !isValue || goesOn || ts.word(i-1) != "like" && ts.word(i-1) != "ilike" {
		return 0, ""
	}
	return 1, ts[i].text + ` ESCAPE '\' `
}

// functionAsTable handles the functions that clients put in a FROM clause, and that are no table functions in DuckDB.
func functionAsTable(ts tokens, i int) (int, string) {
	if ts.word(i) == "pg_get_keywords" && ts.is(i+1, "(") && ts.is(i+2, ")") {
		return 3, "pg_get_keywords "
	}
	if ts.word(i) == "string_to_array" && ts.is(i-1, ",") && ts.is(i+1, "(") {
		// The subquery means the same in a list of columns.
		if end := closingParenthesis(ts, i+1); end >= 0 && ts.word(end+1) != "" && ts.is(end+2, ")") {
			return end + 1 - i, "(SELECT " + ts[i:end+1].String() + " AS " + ts.word(end+1) + ")"
		}
	}
	return 0, ""
}

// jsonObject renames a function that takes any number of arguments, and so cannot be a macro.
func jsonObject(ts tokens, i int) (int, string) {
	if ts.word(i) == "json_build_object" {
		return 1, "json_object"
	}
	return 0, ""
}

// maxCallTokens limits how far closingParenthesis looks, so that rewriting takes linear time.
const maxCallTokens = 64

// closingParenthesis returns the index of the token that closes the one at open, or -1.
func closingParenthesis(ts tokens, open int) int {
	for i, depth := open, 0; i < min(len(ts), open+maxCallTokens); i++ {
		if ts.is(i, "(") {
			depth++
		} else if ts.is(i, ")") {
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

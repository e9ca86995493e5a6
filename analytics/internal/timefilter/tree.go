package timefilter

import (
	"maps"
	"slices"
	"strings"
)

// node is an object in the syntax tree. The methods of a nil node find nothing.
type node map[string]any

func asNode(value any) node {
	object, _ := value.(map[string]any)
	return object
}

func (n node) child(key string) node { return asNode(n[key]) }

func (n node) name(key string) string {
	text, _ := n[key].(string)
	return strings.ToLower(text)
}

func (n node) argument(i int) node {
	if arguments, _ := n["arguments"].([]any); i < len(arguments) {
		return asNode(arguments[i]).child("expression")
	}
	return nil
}

// span is empty for a node that the parser has made up.
func (n node) span() span {
	start, _ := n["query_location"].(float64)
	length, _ := n["query_location_length"].(float64)
	if length == 0 {
		return span{}
	}
	return span{int(start), int(start + length)}
}

func (n node) castType() string { return n.child("type_expr").name("type_name") }

// column returns the name of the column that n refers to, in lower case.
func (n node) column() (name string) {
	if names, _ := n["column_names"].([]any); len(names) > 0 {
		name, _ = names[len(names)-1].(string)
	}
	return strings.ToLower(name)
}

func (n node) isTimeColumn() bool { return slices.Contains(timeColumns, n.column()) }

func (n node) isInterval() bool {
	function := n.name("function_name")
	return n.castType() == "interval" || intervalFunction.MatchString(function) || function == "*" && (n.argument(0).isInterval() || n.argument(1).isInterval())
}

// isZoned reports whether n is known to be a TIMESTAMPTZ. The parser takes current_timestamp for a column.
func (n node) isZoned() bool {
	switch function := n.name("function_name"); function {
	case "+", "-":
		return n.argument(0).isZoned() && n.argument(1).isInterval()
	case "date_trunc":
		return n.argument(1).isZoned()
	default:
		return slices.Contains(zonedFunctions, function) || slices.Contains(zonedTypes, n.castType()) || n.column() == "current_timestamp"
	}
}

// lastPosition returns where the last of an expression's parts ends.
func lastPosition(value any) (end int) {
	parts, _ := value.([]any)
	for _, part := range slices.AppendSeq(parts, maps.Values(asNode(value))) {
		end = max(end, lastPosition(part))
	}
	return max(end, asNode(value).span().end)
}

// selectClauses must stay as they are. Their text names the result's columns, or has to match the select list.
var selectClauses = []string{"select_list", "group_expressions", "having", "qualify", "modifiers"}

// walkFilters visits the nodes in each WHERE and ON.
func walkFilters(value any, inFilter bool, visit func(node)) {
	elements, _ := value.([]any)
	for _, element := range elements {
		walkFilters(element, inFilter, visit)
	}
	n := asNode(value)
	if inFilter = inFilter && n.name("type") != "select_node"; inFilter {
		visit(n)
	}
	for key, child := range n {
		if !slices.Contains(selectClauses, key) {
			walkFilters(child, inFilter || key == "where_clause" || key == "condition", visit)
		}
	}
}

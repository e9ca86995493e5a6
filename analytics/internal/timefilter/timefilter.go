// Package timefilter lets DuckDB skip the old rows for a filter such as ts > now() - INTERVAL 1 HOUR.
//
// The tables' times are TIMESTAMPs, and now() is a TIMESTAMPTZ. To compare the two, DuckDB converts every stored time, and so
// reads the whole archive. A hub's zone is always UTC, so converting now() instead gives the same result.
package timefilter

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Rewrite casts to TIMESTAMP the times with a zone that a query's filters use as a column's bounds. parse returns the
// syntax tree of a query as json_serialize_sql writes it, or the reason why the query must not run.
func Rewrite(query string, parse func(query string) (tree []byte, err error)) (string, error) {
	tree, err := parse(query)
	if err != nil {
		return "", err
	}
	ends := zonedBoundEnds(tree)
	if len(ends) == 0 || ends[len(ends)-1] > uint64(len(query)) {
		return query, nil
	}
	var out strings.Builder
	start := uint64(0)
	for _, end := range ends {
		out.WriteString(query[start:end] + "::TIMESTAMP ")
		start = end
	}
	out.WriteString(query[start:])
	// The tree's positions can be off, because DuckDB first replaces characters such as a no-break space.
	if tree, err = parse(out.String()); err == nil && len(zonedBoundEnds(tree)) == 0 {
		return out.String(), nil
	}
	return query, nil
}

var (
	// mentionsZonedTime spares most queries the decoding of their tree.
	mentionsZonedTime = regexp.MustCompile(`(?i)"now"|_timestamp"|"timestamptz"|time zone"`)

	rangeComparisons = []string{"COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO", "COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO"}
	zonedFunctions   = []string{"now", "get_current_timestamp", "transaction_timestamp", "to_timestamp"}
	zonedTypes       = []string{"timestamptz", "timestamp with time zone"}
	// intervalFunction matches what the parser makes of an expression such as INTERVAL 5 MINUTES.
	intervalFunction = regexp.MustCompile(`^to_(years|quarters|months|weeks|days|hours|minutes|seconds|milliseconds|microseconds)$`)
)

// zonedBoundEnds returns the positions in the query at which a cast is needed, in order.
func zonedBoundEnds(tree []byte) (ends []uint64) {
	var root any
	if !mentionsZonedTime.Match(tree) || json.Unmarshal(tree, &root) != nil {
		return nil
	}
	walk(root, false, func(n node) {
		for _, bound := range n.bounds() {
			if zoned := bound.zonedTime(); zoned != nil {
				ends = append(ends, zoned.end())
			}
		}
	})
	slices.Sort(ends)
	return slices.Compact(ends) // the parser copies some expressions
}

// walk visits the nodes in each WHERE and ON. It leaves out select lists, because their text names the result's columns.
func walk(value any, inFilter bool, visit func(node)) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			walk(element, inFilter, visit)
		}
	case map[string]any:
		if inFilter {
			visit(value)
		}
		for key, child := range value {
			if key != "select_list" {
				walk(child, inFilter || key == "where_clause" || key == "condition", visit)
			}
		}
	}
}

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

func (n node) end() uint64 {
	start, _ := n["query_location"].(float64)
	length, _ := n["query_location_length"].(float64)
	return uint64(start + length)
}

func (n node) castType() string { return n.child("type_expr").name("type_name") }

// isCurrentTimestamp is needed because the parser takes that keyword for a column.
func (n node) isCurrentTimestamp() bool {
	names, _ := n["column_names"].([]any)
	if len(names) != 1 {
		return false
	}
	name, _ := names[0].(string)
	return strings.EqualFold(name, "current_timestamp")
}

func (n node) isColumn() bool { return n["class"] == "COLUMN_REF" && !n.isCurrentTimestamp() }

func (n node) isInterval() bool {
	function := n.name("function_name")
	return n.castType() == "interval" || intervalFunction.MatchString(function) || function == "*" && (n.argument(0).isInterval() || n.argument(1).isInterval())
}

// bounds returns the expressions that n makes a lower or an upper bound of a column.
func (n node) bounds() []node {
	kind, _ := n["type"].(string)
	isRange := slices.Contains(rangeComparisons, kind)
	switch {
	case n["class"] == "BETWEEN" && n.child("input").isColumn():
		return []node{n.child("lower"), n.child("upper")}
	case isRange && n.child("left").isColumn():
		return []node{n.child("right")}
	case isRange && n.child("right").isColumn():
		return []node{n.child("left")}
	}
	return nil
}

// zonedTime returns the TIMESTAMPTZ that n is, or that it shifts or truncates. It returns nil for any other expression.
func (n node) zonedTime() node {
	switch function := n.name("function_name"); {
	case slices.Contains(zonedFunctions, function) || slices.Contains(zonedTypes, n.castType()) || n.isCurrentTimestamp():
		return n
	case (function == "+" || function == "-") && n.argument(1).isInterval():
		return n.argument(0).zonedTime()
	case function == "date_trunc":
		return n.argument(1).zonedTime()
	}
	return nil
}

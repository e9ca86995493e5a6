// Package timefilter lets DuckDB skip the old rows for a filter such as ts > now() - INTERVAL 1 HOUR.
//
// The tables' times are TIMESTAMPs, and now() is a TIMESTAMPTZ. To compare the two, DuckDB converts every stored time, and so
// reads the whole archive. A hub's zone is always UTC, so converting the bound instead gives the same result.
package timefilter

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Rewrite casts to TIMESTAMP the times with a zone that a query's filters use as bounds of a time column. parse returns the
// syntax tree of a query as json_serialize_sql writes it, or the reason why the query must not run.
func Rewrite(query string, parse func(query string) (tree []byte, err error)) (string, error) {
	tree, err := parse(query)
	if err != nil {
		return "", err
	}
	if replacedSpace.MatchString(query) || makesJSON.MatchString(query) {
		return query, nil
	}
	var out strings.Builder
	done := 0
	for _, bound := range zonedBounds(query, tree) {
		if bound.start >= done { // the parser copies some expressions
			// One bound of a BETWEEN may be text, whose offset a cast straight to TIMESTAMP would drop.
			out.WriteString(query[done:bound.start] + "(" + query[bound.start:bound.end] + ")::TIMESTAMPTZ::TIMESTAMP ")
			done = bound.end
		}
	}
	if done == 0 {
		return query, nil
	}
	// A comment at the end of a bound swallows the cast.
	rewritten := out.String() + query[done:]
	if _, err = parse(rewritten); err == nil {
		return rewritten, nil
	}
	return query, nil
}

var (
	// replacedSpace covers the characters, such as a no-break space, that DuckDB replaces before it parses. That shifts the tree's positions.
	replacedSpace = regexp.MustCompile(`[^ \P{Z}]|\p{Cf}`)
	// makesJSON matches a query in which a time column could be JSON. Comparing that with a TIMESTAMP would drop its offset.
	makesJSON = regexp.MustCompile(`(?i)json|->[^>]`)
	// mentionsZonedTime spares most queries the decoding of their tree.
	mentionsZonedTime = regexp.MustCompile(`(?i)"now"|_timestamp"|"timestamptz"|time zone"`)

	// timeColumns are those by which DuckDB can skip rows. The tree does not say what type a column has.
	timeColumns      = []string{"ts", "minute", "hour", "arrived"}
	rangeComparisons = []string{"compare_lessthan", "compare_lessthanorequalto", "compare_greaterthan", "compare_greaterthanorequalto"}
	zonedFunctions   = []string{"now", "get_current_timestamp", "transaction_timestamp", "to_timestamp"}
	zonedTypes       = []string{"timestamptz", "timestamp with time zone"}
	// intervalFunction matches what the parser makes of an expression such as INTERVAL 5 MINUTES.
	intervalFunction = regexp.MustCompile(`^to_(years|quarters|months|weeks|days|hours|minutes|seconds|milliseconds|microseconds)$`)

	// The tree has no span for an expression such as a - b, so a bound is found by the text around it.
	leadingOperator  = regexp.MustCompile(`^\s*[<>]=?\s*`)
	trailingOperator = regexp.MustCompile(`\s*[<>]=?\s*$`)
	leadingBetween   = regexp.MustCompile(`(?i)^\s*(NOT\s+)?BETWEEN\b\s*`)
	leadingAnd       = regexp.MustCompile(`(?i)^((?:\s*\))*)\s*AND\b\s*`)
)

// span is a range of a query's bytes.
type span struct{ start, end int }

// zonedBounds returns the bounds that need a cast, in order.
func zonedBounds(query string, tree []byte) (bounds []span) {
	var root any
	if !mentionsZonedTime.Match(tree) || json.Unmarshal(tree, &root) != nil {
		return nil
	}
	walkFilters(root, false, func(n node) { bounds = append(bounds, n.zonedBounds(query)...) })
	slices.SortFunc(bounds, func(a, b span) int { return a.start - b.start })
	return bounds
}

// zonedBounds returns the bounds that n sets for a time column, if one of them has a zone.
func (n node) zonedBounds(query string) []span {
	text := func(start, end int) string { return query[min(start, end, len(query)):min(end, len(query))] }
	whole, isRange := n.span(), slices.Contains(rangeComparisons, n.name("type"))
	switch left, right, input := n.child("left"), n.child("right"), n.child("input"); {
	case whole.end > len(query):
	case isRange && left.isTimeColumn() && right.isZoned():
		if operator := leadingOperator.FindString(text(left.span().end, whole.end)); operator != "" {
			return []span{{left.span().end + len(operator), whole.end}}
		}
	case isRange && right.isTimeColumn() && left.isZoned():
		before := text(whole.start, right.span().start)
		if operator := trailingOperator.FindString(before); operator != "" {
			return []span{{whole.start, whole.start + len(before) - len(operator)}}
		}
	case input.isTimeColumn() && (n.child("lower").isZoned() || n.child("upper").isZoned()):
		start, end := input.span().end, lastPosition(n["lower"])
		between, and := leadingBetween.FindString(text(start, end)), leadingAnd.FindStringSubmatch(text(end, whole.end))
		if between != "" && and != nil {
			return []span{{start + len(between), end + len(and[1])}, {end + len(and[0]), whole.end}}
		}
	}
	return nil
}

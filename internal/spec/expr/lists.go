package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// maxItems is more values than a parameter of any space that could be searched has.
const maxItems = 100_000

// maxWork bounds the values that a comprehension makes or visits, and so its time and memory.
const maxWork = 20 * maxItems

var errTooLong = fmt.Errorf("gives more than the limit of %d values", maxItems)

// weight counts the values and characters in v, however deep, but stops soon after maxItems.
func weight(v Value) int64 {
	n := int64(len(v.Str))
	for i := 0; i < len(v.List) && n <= maxItems; i++ {
		n += 1 + weight(v.List[i])
	}
	return n
}

func sequenceArithmetic(operator string, a, b Value) (Value, error) {
	if operator == "*" && a.whole() {
		a, b = b, a
	}
	switch {
	case operator == "+" && a.Kind == b.Kind:
		if weight(a)+weight(b) > maxItems {
			return Value{}, errTooLong
		}
		return Value{Kind: a.Kind, Str: a.Str + b.Str, List: slices.Concat(a.List, b.List)}, nil
	case operator == "*" && a.Kind == KindList && b.whole():
		times := min(max(b.Int, 0), maxItems+1)
		if weight(a)*times > maxItems {
			return Value{}, errTooLong
		}
		return List(slices.Repeat(a.List, int(times))...), nil
	}
	return Value{}, unsupported(operator, a, b)
}

func index(list, position evaluator) evaluator {
	return func(values []Value) (Value, error) {
		items, err := list(values)
		if err != nil {
			return items, err
		}
		at, err := position(values)
		switch n := int64(len(items.List)); {
		case err != nil:
			return at, err
		case items.Kind != KindList:
			return Value{}, fmt.Errorf("%s has no items to index", items.Kind)
		case !at.whole():
			return Value{}, fmt.Errorf("an index is a whole number, not %s", at)
		case at.Int < -n || at.Int >= n:
			return Value{}, fmt.Errorf("index %d is outside a list of %d", at.Int, n)
		default:
			return items.List[(at.Int+n)%n], nil
		}
	}
}

// metered charges what eval makes to the comprehension that it is in, if any. The outermost one
// keeps the account in a value with no name, just after the given ones.
func (p *parser) metered(eval evaluator) evaluator {
	account := p.given
	if len(p.names) == account {
		return eval
	}
	return func(values []Value) (Value, error) {
		v, err := eval(values)
		if values[account].Int += 1 + weight(v); values[account].Int > maxWork {
			return Value{}, errors.New("the comprehension is too much work")
		}
		return v, err
	}
}

// firstFor finds the for that makes a comprehension of the bracket just opened.
func (p *parser) firstFor() (at int, found bool) {
	for depth := 0; at < len(p.tokens) && depth >= 0; at++ {
		switch p.tokens[at] {
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		case "for":
			if depth == 0 {
				return at, true
			}
		}
	}
	return 0, false
}

// clause is `for NAME in source`, which sets the value at slot, or `if source`, whose slot is 0.
type clause struct {
	source evaluator
	slot   int
}

var namePattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// comprehension reads one up to its closing bracket, or returns nil if there is none here.
func (p *parser) comprehension() evaluator {
	at, found := p.firstFor()
	if !found {
		return nil
	}
	// The clauses are read first, as they bring the names that the item uses.
	outer, itemTokens := len(p.names), p.tokens[:at]
	if p.tokens = p.tokens[at:]; outer == p.given {
		p.names = append(p.names, "")
	}
	clauses := p.clauses()
	rest := p.tokens
	if p.err == nil {
		p.tokens = itemTokens
	}
	item := p.metered(p.conditional())
	if p.peek() != "" {
		p.unexpected()
	}
	if p.err == nil {
		p.tokens = rest
	}
	scope, account := len(p.names), p.given
	p.names = p.names[:outer]
	return func(values []Value) (Value, error) {
		inner := make([]Value, scope)
		copy(inner, values[:outer])
		items, err := collect(nil, item, clauses, inner)
		if outer > account {
			values[account] = inner[account]
		}
		return List(items...), err
	}
}

func (p *parser) clauses() (clauses []clause) {
	for word := p.take("for"); word != ""; word = p.take("for", "if") {
		if word == "if" {
			clauses = append(clauses, clause{source: p.logical("or")})
			continue
		}
		if !namePattern.MatchString(p.peek()) {
			p.unexpected()
		}
		name := p.take(p.peek())
		p.expect("in")
		clauses = append(clauses, clause{p.metered(p.logical("or")), len(p.names)})
		p.names = append(p.names, name)
	}
	return clauses
}

func collect(items []Value, item evaluator, clauses []clause, values []Value) ([]Value, error) {
	if len(clauses) == 0 {
		if len(items) == maxItems {
			return nil, errTooLong
		}
		v, err := item(values)
		return append(items, v), err
	}
	source, err := clauses[0].source(values)
	switch slot := clauses[0].slot; {
	case err != nil:
	case slot == 0 && source.True():
		return collect(items, item, clauses[1:], values)
	case slot == 0:
	case source.Kind != KindList:
		err = fmt.Errorf("for takes a list, not %s", source.Kind)
	default:
		for i := 0; i < len(source.List) && err == nil; i++ {
			values[slot] = source.List[i]
			items, err = collect(items, item, clauses[1:], values)
		}
	}
	return items, err
}

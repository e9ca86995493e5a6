// Package expr evaluates the subset of Python that tuning specs use: numbers, strings, lists,
// comprehensions, indexing, arithmetic, chained comparisons, and, or, not, conditionals, and a few
// functions. Integers have 64 bits, and overflow is an error. Tuples, ranges and generators are lists.
package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxLength bounds an expression's text, and with that how deep it nests.
const maxLength = 4096

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	Text string
	// Reads lists the positions of the names that it uses.
	Reads []int
	// Items are the parts of an expression that has commas at the top. They have no Text.
	Items []Expr
	eval  evaluator
}

type evaluator func(values []Value) (Value, error)

// Eval computes the expression, given a value for each of the names that it was compiled with.
func (e Expr) Eval(values []Value) (Value, error) { return e.eval(values) }

var tokenPattern = regexp.MustCompile(`0[xX][0-9a-fA-F_]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[A-Za-z_]\w*|'[^'\\]*'|"[^"\\]*"|\*\*|//|<<|>>|&&|\|\||[<>=!]=|\S`)

// Compile parses text, which may use the given names. At the top, commas make a list.
func Compile(text string, names []string) (Expr, error) {
	if len(text) > maxLength {
		return Expr{}, fmt.Errorf("the expression is longer than the limit of %d characters", maxLength)
	}
	p := parser{tokens: tokenPattern.FindAllString(text, -1), names: slices.Clip(names), given: len(names)}
	var items []Expr
	var evaluators []evaluator
	commas := false
	for more := true; more; more = commas && p.peek() != "" {
		from := len(p.reads)
		evaluators = append(evaluators, p.conditional())
		items = append(items, Expr{Reads: distinct(p.reads[from:]), eval: evaluators[len(items)]})
		if p.peek() != "" {
			p.expect(",")
			commas = true
		}
	}
	if !commas {
		return Expr{Text: text, Reads: distinct(p.reads), eval: evaluators[0]}, p.err
	}
	return Expr{Text: text, Reads: distinct(p.reads), Items: items, eval: list(evaluators)}, p.err
}

// Constant returns an expression that always gives v.
func Constant(text string, v Value) Expr { return Expr{Text: text, eval: constant(v)} }

func distinct(reads []int) []int { return slices.Compact(slices.Sorted(slices.Values(reads))) }

// parser descends recursively. After an error it sees no more tokens, and so unwinds.
type parser struct {
	tokens []string
	// names are those given to Compile, and after them those of the comprehensions that are open.
	names []string
	given int
	reads []int
	err   error
}

func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

// take consumes and returns the next token if it is one of those wanted.
func (p *parser) take(wanted ...string) string {
	token := p.peek()
	if token == "" || !slices.Contains(wanted, token) {
		return ""
	}
	p.tokens = p.tokens[1:]
	return token
}

func (p *parser) expect(token string) {
	if p.take(token) == "" {
		p.unexpected()
	}
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.tokens = err, nil
	}
}

func (p *parser) unexpected() {
	token := p.peek()
	python := map[string]string{"&&": "and", "||": "or", "!": "not", "=": "==", "?": "A if CONDITION else B"}[token]
	switch {
	case token == "":
		p.fail(errors.New("the expression ends too soon"))
	case python != "":
		p.fail(fmt.Errorf("%q is not Python; write %q", token, python))
	default:
		p.fail(fmt.Errorf("unexpected %q", token))
	}
}

// element matches tile_0, which can stand for tile[0] where YAML allows no brackets.
var element = regexp.MustCompile(`^(\w+)_(\d{1,4})$`)

func (p *parser) variable(name string) evaluator {
	for at, known := range slices.Backward(p.names) {
		if known != name {
			continue
		}
		if at < p.given {
			p.reads = append(p.reads, at)
		}
		return func(values []Value) (Value, error) { return values[at], nil }
	}
	switch parts := element.FindStringSubmatch(name); {
	case parts != nil && slices.Contains(p.names, parts[1]):
		return index(p.variable(parts[1]), p.number(parts[2]))
	case p.given == 0:
		p.fail(fmt.Errorf("unknown name %q; no names can be used here", name))
	default:
		p.fail(fmt.Errorf("unknown name %q; known here: %s", name, strings.Join(p.names[:p.given], ", ")))
	}
	return nil
}

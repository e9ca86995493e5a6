package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// entry is one key of a YAML mapping.
type entry struct {
	key   string
	at    ast.Node // the key
	value ast.Node
}

func (r *reader) parse(text string) ([]entry, error) {
	file, err := parser.ParseBytes([]byte(text), 0)
	if problem, ok := errors.AsType[yaml.Error](err); ok && problem.GetToken() != nil {
		line, hint := problem.GetToken().Position.Line, ""
		if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) && strings.ContainsAny(lines[line-1], `["'`) {
			hint = "; put quotes around an expression that starts with a bracket or a quote, or that has brackets inside [ ] or { }"
		}
		return nil, fmt.Errorf("%s:%d: not valid YAML: %s%s", r.spec.Path, line, problem.GetMessage(), hint)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: not valid YAML: %w", r.spec.Path, err)
	}
	var bodies []ast.Node
	for _, document := range file.Docs {
		if document.Body != nil {
			bodies = append(bodies, document.Body)
		}
	}
	if len(bodies) != 1 || bodies[0].Type() != ast.MappingType {
		return nil, fmt.Errorf("%s:1: a spec is one YAML mapping with kernel, source, args, block and grid; see docs/specs.md", r.spec.Path)
	}
	return r.entries(bodies[0], "")
}

func (r *reader) where(node ast.Node) string {
	return fmt.Sprintf("%s:%d", r.spec.Path, node.GetToken().Position.Line)
}

func (r *reader) fail(node ast.Node, err error) error {
	return fmt.Errorf("%s: %w", r.where(node), err)
}

// absent is true of a key that is left out, or has nothing after it.
func absent(node ast.Node) bool { return node == nil || node.Type() == ast.NullType }

func (r *reader) entries(node ast.Node, example string) ([]entry, error) {
	if absent(node) {
		return nil, nil
	}
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		return nil, r.fail(node, fmt.Errorf("want names with values, such as %s", example))
	}
	entries := make([]entry, len(mapping.Values))
	for i, pair := range mapping.Values {
		entries[i] = entry{pair.Key.GetToken().Value, pair.Key, pair.Value}
	}
	return entries, nil
}

// items returns the items of a list. Any other value is a list of itself.
func items(node ast.Node) []ast.Node {
	if list, ok := node.(*ast.SequenceNode); ok {
		return list.Values
	}
	if absent(node) {
		return nil
	}
	return []ast.Node{node}
}

// scalar returns a value as it was typed, without YAML's reading of its type.
func (r *reader) scalar(node ast.Node) (string, error) {
	switch node := node.(type) {
	case *ast.LiteralNode:
		return node.Value.Value, nil
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		return node.GetToken().Value, nil
	}
	return "", r.fail(node, errors.New("want a single value here; put it in quotes if it holds a colon or starts with a symbol"))
}

func quoted(node ast.Node) bool {
	kind := node.GetToken().Type
	return kind == token.DoubleQuoteType || kind == token.SingleQuoteType
}

// joined returns a value's text. A list's items are joined again, since YAML splits
// [min(a, b), c] at every comma.
func (r *reader) joined(node ast.Node) (string, error) {
	var parts []string
	for _, item := range items(node) {
		text, err := r.scalar(item)
		if err != nil {
			return "", err
		}
		parts = append(parts, strings.TrimSpace(text))
	}
	return strings.Join(parts, ", "), nil
}

func (r *reader) formula(node ast.Node) (formula, error) {
	text, err := r.joined(node)
	if err != nil || absent(node) {
		return formula{}, err
	}
	return compile(r.where(node), text, r.names())
}

var namePattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// keyed reads a mapping that may have each of the given keys once, in any case.
func (r *reader) keyed(entries []entry, owner string, keys ...string) (map[string]ast.Node, error) {
	given := map[string]ast.Node{}
	for _, e := range entries {
		key := strings.ToLower(e.key)
		if !slices.Contains(keys, key) || given[key] != nil {
			return nil, r.fail(e.at, fmt.Errorf("unknown or repeated key %q; %s has: %s", e.key, owner, strings.Join(keys, ", ")))
		}
		given[key] = e.value
	}
	return given, nil
}

package spec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/schemas"
)

func (r *reader) parameters(node ast.Node) error {
	entries, err := r.entries(node, "params: {block_x: [128, 256]}")
	if err != nil {
		return err
	}
	r.spec.Default = schemas.Config{}
	for _, e := range entries {
		values, err := r.parameterValues(e.value)
		if err := errors.Join(r.declare(e), err); err != nil {
			return err
		}
		if len(values) == 0 {
			return r.fail(e.at, fmt.Errorf("parameter %s has no values", e.key))
		}
		parameter, seen := schemas.Parameter{Name: e.key}, map[schemas.JSON]bool{}
		for _, value := range values {
			text := toJSON(value)
			if value.Kind == expr.KindList || seen[text] {
				return r.fail(e.at, fmt.Errorf("parameter %s has %s, but its values must be distinct numbers, bools or strings", e.key, value))
			}
			parameter.Values, seen[text] = append(parameter.Values, text), true
		}
		r.parameterNames = append(r.parameterNames, e.key)
		r.spec.Parameters, r.spec.values = append(r.spec.Parameters, parameter), append(r.spec.values, values)
		r.spec.Default[e.key] = parameter.Values[0]
	}
	return nil
}

// parameterValues reads a list, in which a bare word is a string, one such word, or one expression.
func (r *reader) parameterValues(node ast.Node) (values []expr.Value, err error) {
	word, _ := r.scalar(node) // anything else is no word
	if node.Type() != ast.SequenceType && (!namePattern.MatchString(word) || slices.Contains(r.spec.sizeNames, word)) {
		value, err := r.constant(node)
		return itemsOf(value), err
	}
	for _, item := range items(node) {
		value, err := r.parameterValue(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func (r *reader) parameterValue(node ast.Node) (expr.Value, error) {
	text, err := r.scalar(node)
	if quoted(node) {
		return expr.Str(text), err
	}
	value := literal(text)
	if value.Kind == expr.KindStr && text != "" && text[0] >= '0' && text[0] <= '9' {
		return value, r.fail(node, fmt.Errorf("%q is not a number; put commas between values, and quotes around a string", text))
	}
	return value, err
}

func (r *reader) defaults(node ast.Node) error {
	entries, err := r.entries(node, "default: {block_x: 256}")
	if err != nil {
		return err
	}
	for _, e := range entries {
		value, err := r.parameterValue(e.value)
		if err != nil {
			return err
		}
		at := slices.Index(r.parameterNames, e.key)
		if at < 0 || !slices.Contains(r.spec.Parameters[at].Values, toJSON(value)) {
			return r.fail(e.at, fmt.Errorf("params does not list %s with the value %s", e.key, value))
		}
		r.spec.Default[e.key] = toJSON(value)
	}
	return nil
}

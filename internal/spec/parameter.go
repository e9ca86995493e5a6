package spec

import (
	"fmt"
	"regexp"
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
	for _, e := range entries {
		values, err := r.parameterValues(e.value)
		if err == nil {
			err = r.addParameter(r.where(e.at), e.key, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addParameter(where, name string, values []expr.Value) error {
	if err := r.declare(where, name); err != nil {
		return err
	}
	if len(values) == 0 {
		return fmt.Errorf("%s: parameter %s has no values", where, name)
	}
	parameter, seen := schemas.Parameter{Name: name}, map[schemas.JSON]bool{}
	for _, value := range values {
		text := toJSON(value)
		if seen[text] {
			return fmt.Errorf("%s: parameter %s has %s, but its values must be distinct", where, name, value)
		}
		if (value.Kind == expr.KindList) != (values[0].Kind == expr.KindList) {
			return fmt.Errorf("%s: parameter %s has both arrays and single values", where, name)
		}
		parameter.Values, seen[text] = append(parameter.Values, text), true
	}
	r.parameterNames = append(r.parameterNames, name)
	r.spec.Parameters, r.spec.values = append(r.spec.Parameters, parameter), append(r.spec.values, values)
	return nil
}

var comprehensionPattern = regexp.MustCompile(`\bfor\s+\w+\s+in\b`)

// parameterValues reads a list, in which a bare word is a string, one such word, or one expression.
func (r *reader) parameterValues(node ast.Node) (values []expr.Value, err error) {
	word, _ := r.scalar(node) // anything else is no word
	if node.Type() != ast.SequenceType && (!namePattern.MatchString(word) || slices.Contains(r.spec.sizeNames, word)) {
		value, err := r.constant(node)
		return itemsOf(value), err
	}
	if slices.ContainsFunc(items(node), func(item ast.Node) bool {
		return !quoted(item) && comprehensionPattern.MatchString(item.GetToken().Value)
	}) {
		// YAML has taken a comprehension's brackets for its own.
		text, err := r.joined(node)
		if err != nil {
			return nil, err
		}
		value, err := r.ofSizes(r.where(node), "["+text+"]")
		return value.List, err
	}
	return r.listedValues(node)
}

func (r *reader) listedValues(node ast.Node) (values []expr.Value, err error) {
	for _, item := range items(node) {
		value, err := r.parameterValue(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// notAWord matches what is more likely a mistyped number, or half of a call or tuple that YAML
// has split at a comma, than a string.
var notAWord = regexp.MustCompile(`^[-+−]?\.?\d|^[^()]*\([^)]*$|^[^(]*\)$`)

func (r *reader) parameterValue(node ast.Node) (expr.Value, error) {
	if node.Type() == ast.SequenceType {
		values, err := r.listedValues(node)
		return expr.List(values...), err
	}
	text, err := r.scalar(node)
	if quoted(node) {
		return expr.Str(text), err
	}
	value := literal(text)
	if value.Kind == expr.KindStr && notAWord.MatchString(text) {
		return value, r.fail(node, fmt.Errorf("%q is not a number; put commas between values, [ ] around an array, and quotes around a string", text))
	}
	return value, err
}

func (r *reader) defaults(node ast.Node) error {
	entries, err := r.entries(node, "default: {block_x: 256}")
	if err != nil {
		return err
	}
	candidates := r.spec.everyValue()
	for _, e := range entries {
		value, err := r.parameterValue(e.value)
		if err != nil {
			return err
		}
		at := slices.Index(r.parameterNames, e.key)
		if at < 0 || r.spec.position(at, value) < 0 {
			return r.fail(e.at, fmt.Errorf("params does not list %s with the value %s", e.key, value))
		}
		candidates[at] = []int{r.spec.position(at, value)}
	}
	r.spec.chooseDefault(candidates)
	return nil
}

// position finds a value among a parameter's, or is -1.
func (s *Spec) position(parameter int, value expr.Value) int {
	return slices.IndexFunc(s.values[parameter], func(listed expr.Value) bool { return expr.Equal(listed, value) })
}

// everyValue lists, for each parameter, the positions of its values.
func (s *Spec) everyValue() [][]int {
	candidates := make([][]int, len(s.values))
	for i, values := range s.values {
		for at := range values {
			candidates[i] = append(candidates[i], at)
		}
	}
	return candidates
}

// maxDefaultSteps keeps the search for a default under a second.
const maxDefaultSteps = 2_000_000

// chooseDefault takes the first combination of candidates that the restrictions allow. Failing
// that it takes the very first, whose launch then names the restriction.
func (s *Spec) chooseDefault(candidates [][]int) {
	ready := make([][]schemas.Restriction, len(candidates)+1)
	for _, restriction := range s.Restrictions() {
		depth := slices.Max(append([]int{-1}, restriction.Reads...)) + 1
		ready[depth] = append(ready[depth], restriction)
	}
	choice, steps := make([]int, len(candidates)), 0
	var allowed func(depth int) bool
	allowed = func(depth int) bool {
		if steps++; steps > maxDefaultSteps || slices.ContainsFunc(ready[depth], func(r schemas.Restriction) bool {
			holds, err := r.Holds(choice)
			return !holds && err == nil // an error is for the launch to report
		}) {
			return false
		}
		return depth == len(candidates) || slices.ContainsFunc(candidates[depth], func(at int) bool {
			choice[depth] = at
			return allowed(depth + 1)
		})
	}
	found := allowed(0)
	s.Default = schemas.Config{}
	for i, parameter := range s.Parameters {
		if !found {
			choice[i] = candidates[i][0]
		}
		s.Default[parameter.Name] = parameter.Values[choice[i]]
	}
}

package spec

import (
	"regexp"
	"slices"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/internal/yamltree"
	"github.com/gpudyno/gpudyno/schemas"
)

func (r *reader) readParameters(node yamltree.Node) error {
	entries, err := mappingEntries(node, "params: {block_x: [128, 256]}")
	if err != nil {
		return err
	}
	for _, e := range entries {
		values, err := r.readParameterValues(e)
		if err == nil {
			err = r.addParameter(e.KeyPos(), e.Key, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addParameter(pos yamltree.Position, name string, values []expr.Value) error {
	if err := r.checkNewName(pos, name); err != nil {
		return err
	}
	if len(values) == 0 {
		return pos.Errorf("parameter %s has no values", name)
	}
	parameter, seen := schemas.Parameter{Name: name}, map[schemas.JSON]bool{}
	for _, value := range values {
		text := toJSON(value)
		if seen[text] {
			return pos.Errorf("parameter %s has %s, but its values must be distinct", name, value)
		}
		if (value.Kind == expr.KindList) != (values[0].Kind == expr.KindList) {
			return pos.Errorf("parameter %s has both arrays and single values", name)
		}
		parameter.Values, seen[text] = append(parameter.Values, text), true
	}
	r.parameterNames = append(r.parameterNames, name)
	r.spec.Parameters, r.spec.values = append(r.spec.Parameters, parameter), append(r.spec.values, values)
	return nil
}

var comprehensionPattern = regexp.MustCompile(`\bfor\s+\w+\s+in\b`)

// readParameterValues reads the values that a parameter can take. They are written as a list, as one expression, or
// as one bare word. A bare word is a string, unless it stands alone and names a size.
func (r *reader) readParameterValues(node yamltree.Node) (values []expr.Value, err error) {
	word, _ := scalarText(node) // a list or a mapping gives "", which is no bare word
	if node.Kind != yamltree.List && (!namePattern.MatchString(word) || slices.Contains(r.spec.sizeNames, word)) {
		value, err := r.readConstant(node)
		return asList(value), err
	}
	if slices.ContainsFunc(listItems(node), func(item yamltree.Node) bool {
		return item.Style == yamltree.Plain && comprehensionPattern.MatchString(item.Text)
	}) {
		// YAML has parsed the comprehension's brackets as a list of its own, so put them back.
		text, err := expressionText(node)
		if err != nil {
			return nil, err
		}
		value, err := r.evalWithSizes(node.Pos(), "["+text+"]")
		return value.List, err
	}
	return r.readValueList(node)
}

func (r *reader) readValueList(node yamltree.Node) (values []expr.Value, err error) {
	for _, item := range listItems(node) {
		value, err := r.readParameterValue(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// malformedValuePattern matches text that is unlikely to be meant as a string: a mistyped number, YAML's .inf or
// .nan, or half of a call or tuple that YAML has split at a comma.
var malformedValuePattern = regexp.MustCompile(`^[-+−]?\.?\d|^[-+]?\.(?i:inf|nan)$|^[^()]*\([^)]*$|^[^(]*\)$`)

func (r *reader) readParameterValue(node yamltree.Node) (expr.Value, error) {
	if node.Kind == yamltree.List {
		values, err := r.readValueList(node)
		return expr.List(values...), err
	}
	text, err := scalarText(node)
	if node.Style == yamltree.Quoted {
		return expr.Str(text), err
	}
	value := parseLiteral(text)
	if value.Kind == expr.KindStr && malformedValuePattern.MatchString(text) {
		return value, node.Pos().Errorf("%q is not a number; put commas between values, [ ] around an array, and quotes around a string", text)
	}
	return value, err
}

func (r *reader) readDefault(node yamltree.Node) error {
	entries, err := mappingEntries(node, "default: {block_x: 256}")
	if err != nil {
		return err
	}
	candidates := r.spec.allValueIndexes()
	for _, e := range entries {
		value, err := r.readParameterValue(e)
		if err != nil {
			return err
		}
		at := slices.Index(r.parameterNames, e.Key)
		if at < 0 || r.spec.valueIndex(at, value) < 0 {
			return e.KeyPos().Errorf("params does not list %s with the value %s", e.Key, value)
		}
		candidates[at] = []int{r.spec.valueIndex(at, value)}
	}
	if r.spec.chooseDefault(candidates); r.types != nil {
		r.chooseDefaultWithTypes(candidates)
	}
	return nil
}

// valueIndex returns the index of a value among a parameter's values, or -1.
func (s *Spec) valueIndex(parameter int, value expr.Value) int {
	return slices.IndexFunc(s.values[parameter], func(listed expr.Value) bool { return expr.Equal(listed, value) })
}

// allValueIndexes lists, for each parameter, the indexes of all its values.
func (s *Spec) allValueIndexes() [][]int {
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

// chooseDefault sets Default to the first combination of candidates that the restrictions allow, by a depth-first
// search. If it finds none, it takes each parameter's first candidate, and Launch then reports the restriction that
// fails. Candidates has value indexes for each parameter, in order of preference.
func (s *Spec) chooseDefault(candidates [][]int) {
	// A restriction can be checked as soon as the last parameter that it reads has a value.
	checkableAt := make([][]schemas.Restriction, len(candidates)+1)
	for _, restriction := range s.Restrictions() {
		depth := slices.Max(append([]int{-1}, restriction.Reads...)) + 1
		checkableAt[depth] = append(checkableAt[depth], restriction)
	}
	choice, steps := make([]int, len(candidates)), 0
	var allowed func(depth int) bool
	allowed = func(depth int) bool {
		if steps++; steps > maxDefaultSteps || slices.ContainsFunc(checkableAt[depth], func(r schemas.Restriction) bool {
			holds, err := r.Holds(choice)
			return !holds && err == nil // Launch reports the error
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

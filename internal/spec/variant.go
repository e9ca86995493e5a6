package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// setType gives an argument the type of that name. If the name is a parameter's, that is the type of the default
// configuration.
func (r *reader) setType(a *Argument, name string) error {
	var known bool
	if a.Type, known = parseType(name); known {
		return nil
	}
	name = strings.TrimSpace(strings.TrimPrefix(name, "const "))
	at := slices.Index(r.parameterNames, name)
	if at < 0 {
		return errUnknownType(name)
	}
	for _, value := range r.spec.values[at] {
		if _, known := parseType(value.String()); !known {
			return fmt.Errorf("parameter %s: %w", name, errUnknownType(value.String()))
		}
	}
	a.Type, _ = parseType(fromJSON(r.spec.Default[name]).String())
	a.typeParameter = name
	return nil
}

// TypesOf returns the values in a configuration of the parameters that are the types of arguments. Configurations
// share their arguments and their expected outputs only if they have the same types.
func (s *Spec) TypesOf(config schemas.Config) schemas.Config {
	types := schemas.Config{}
	for _, a := range slices.Concat(s.Arguments, s.Constants) {
		if a.typeParameter != "" {
			types[a.typeParameter] = config[a.typeParameter]
		}
	}
	return types
}

// WithTypes returns the spec with the arguments, default configuration and reference for a result of TypesOf.
func (s *Spec) WithTypes(types schemas.Config) (*Spec, error) {
	if types.String() == s.TypesOf(s.Default).String() {
		return s, nil
	}
	return s.readAgain(types)
}

// chooseDefaultWithTypes is chooseDefault for the types that WithTypes asks for. The spec's default values stay unless
// a restriction rules them out with these types.
func (r *reader) chooseDefaultWithTypes(candidates [][]int) {
	s := r.spec
	for i, name := range r.parameterNames {
		text, isType := r.types[name]
		if !isType {
			first := slices.Index(s.Parameters[i].Values, s.Default[name])
			candidates[i] = append([]int{first}, slices.Delete(s.allValueIndexes()[i], first, first+1)...)
			continue
		}
		value := fromJSON(text)
		if s.valueIndex(i, value) < 0 { // --set can give a value that the spec does not list
			s.values[i], s.Parameters[i].Values = append(s.values[i], value), append(s.Parameters[i].Values, text)
		}
		candidates[i] = []int{s.valueIndex(i, value)}
	}
	s.chooseDefault(candidates)
}

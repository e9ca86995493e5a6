// Package spec reads kernel specs: short YAML files that say how to build, call and tune a CUDA
// kernel. docs/specs.md describes the format.
package spec

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/schemas"
)

// Spec is a checked spec, with its sizes fixed.
type Spec struct {
	// Path is the spec's file, or a preset's name.
	Path string
	// Kernel is the function to launch, with template arguments if it has any.
	Kernel string
	// Source is the CUDA text, and SourcePath where it came from.
	Source, SourcePath string
	// IncludeDir is searched for headers. It is empty for a preset.
	IncludeDir  string
	ProblemSize []int64
	Arguments   []Argument
	// Parameters become macros in the source. Default gives each a value.
	Parameters []schemas.Parameter
	Default    schemas.Config

	// sourceLine is how many lines of SourcePath come before Source.
	sourceLine int
	// Expressions see the parameters, and after them the sizes.
	sizes                    []expr.Value
	values                   [][]expr.Value
	restrictions             []formula
	block, grid, shared      formula
	statedFLOPs, statedBytes formula
}

// formula is an expression with its place in the file. One that the spec leaves out is zero.
type formula struct {
	expr.Expr
	where string
}

func (f formula) failed(err error) error { return fmt.Errorf("%s: %s: %w", f.where, f.Text, err) }

// holds evaluates a restriction. Python would take any list or string for true, which hides a mistake.
func (f formula) holds(values []expr.Value) (bool, error) {
	result, err := f.Eval(values)
	if result.Kind == expr.KindList || result.Kind == expr.KindStr {
		return false, fmt.Errorf("gives a %s, not true or false; join conditions with `and`, or give each its own line", result.Kind)
	}
	return result.True(), err
}

// Launch is how one configuration is compiled and launched.
type Launch struct {
	// Source is the kernel's source after a #define for each parameter.
	Source       string
	Grid, Block  [3]int32
	SharedBytes  int32
	FLOPs, Bytes schemas.Opt[int64]
}

// Restrictions returns the spec's restrictions over its Parameters.
func (s *Spec) Restrictions() []schemas.Restriction {
	restrictions := make([]schemas.Restriction, len(s.restrictions))
	for i, f := range s.restrictions {
		reads := slices.DeleteFunc(slices.Clone(f.Reads), func(at int) bool { return at >= len(s.values) })
		values := append(make([]expr.Value, len(s.values)), s.sizes...)
		restrictions[i] = schemas.Restriction{Text: f.where + ": " + f.Text, Reads: reads, Holds: func(choice []int) (bool, error) {
			for _, at := range reads {
				values[at] = s.values[at][choice[at]]
			}
			return f.holds(values)
		}}
	}
	return restrictions
}

// Configure returns the default configuration with some values replaced, which need not be
// among those that the spec lists.
func (s *Spec) Configure(changes map[string]string) (schemas.Config, error) {
	config := schemas.Config{}
	names := make([]string, len(s.Parameters))
	for i, parameter := range s.Parameters {
		names[i], config[parameter.Name] = parameter.Name, s.Default[parameter.Name]
	}
	for name, text := range changes {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s has no parameter %q; it has: %s", s.Path, name, strings.Join(names, ", "))
		}
		config[name] = toJSON(literal(text))
	}
	return config, nil
}

// Launch works out a configuration. It fails for one that breaks a restriction.
func (s *Spec) Launch(config schemas.Config) (launch Launch, err error) {
	var values []expr.Value
	for _, parameter := range s.Parameters {
		text, ok := config[parameter.Name]
		if !ok {
			return launch, fmt.Errorf("the configuration has no value for %s", parameter.Name)
		}
		value := literal(string(text))
		if strings.HasPrefix(string(text), `"`) {
			value = expr.Str(text.String())
		}
		if strings.ContainsAny(value.Str, "\r\n") {
			return launch, fmt.Errorf("the value of %s has a line break", parameter.Name)
		}
		values = append(values, value)
		launch.Source += fmt.Sprintf("#define %s %s\n", parameter.Name, value)
	}
	// Macros, because NVRTC applies -D to its built-in header too, which a name such as T breaks.
	launch.Source += fmt.Sprintf("#line %d %q\n%s", s.sourceLine+1, s.SourcePath, s.Source)
	values = append(values, s.sizes...)
	for _, restriction := range s.restrictions {
		if holds, err := restriction.holds(values); err != nil {
			return launch, restriction.failed(err)
		} else if !holds {
			return launch, fmt.Errorf("%s: %s does not hold for %s", restriction.where, restriction.Text, config)
		}
	}
	if launch.Block, err = s.block.dimensions(values); err != nil {
		return launch, err
	}
	if launch.Grid, err = s.grid.dimensions(values); err != nil {
		return launch, err
	}
	shared, err := s.shared.amount(values, math.MaxInt32)
	if launch.SharedBytes = int32(shared.V); err != nil {
		return launch, err
	}
	if launch.FLOPs, err = s.statedFLOPs.amount(values, math.MaxInt64); err != nil {
		return launch, err
	}
	launch.Bytes, err = s.statedBytes.amount(values, math.MaxInt64)
	return launch, err
}

func (f formula) dimensions(values []expr.Value) ([3]int32, error) {
	dimensions := [3]int32{1, 1, 1}
	result, err := f.Eval(values)
	if err != nil {
		return dimensions, f.failed(err)
	}
	sizes := itemsOf(result)
	if len(sizes) < 1 || len(sizes) > len(dimensions) {
		return dimensions, f.failed(fmt.Errorf("gives %d numbers, want 1 to 3", len(sizes)))
	}
	for i, size := range sizes {
		n, err := count(size, 1, math.MaxInt32)
		if err != nil {
			return dimensions, f.failed(err)
		}
		dimensions[i] = int32(n)
	}
	return dimensions, nil
}

func (f formula) amount(values []expr.Value, most int64) (schemas.Opt[int64], error) {
	if f.Text == "" {
		return schemas.Opt[int64]{}, nil
	}
	result, err := f.Eval(values)
	if err == nil {
		if result.Int, err = count(result, 0, most); err == nil {
			return schemas.Some(result.Int), nil
		}
	}
	return schemas.Opt[int64]{}, f.failed(err)
}

func itemsOf(v expr.Value) []expr.Value {
	if v.Kind == expr.KindList {
		return v.List
	}
	return []expr.Value{v}
}

// count rounds up, so that a grid can be written as N / block.
func count(v expr.Value, least, most int64) (int64, error) {
	x, ok := v.Number()
	if x = math.Ceil(x); !ok || x < float64(least) || x >= float64(most) {
		return 0, fmt.Errorf("gives %s, want a number from %d to %d", v, least, most-1)
	}
	if v.Kind == expr.KindFloat {
		return int64(x), nil
	}
	return v.Int, nil
}

// literal reads a number or a bool, and takes anything else as a string.
func literal(text string) expr.Value {
	if e, err := expr.Compile(text, nil); err == nil {
		if v, err := e.Eval(nil); err == nil && v.Kind != expr.KindList {
			return v
		}
	}
	return expr.Str(text)
}

func toJSON(v expr.Value) schemas.JSON {
	if v.Kind != expr.KindStr {
		return schemas.JSON(v.String())
	}
	text, _ := json.Marshal(v.Str) // a string always marshals
	return schemas.JSON(text)
}

// Package spec reads kernel specs: short YAML files, or T1 files, that say how to build, call and
// tune a CUDA kernel. docs/specs.md describes the format.
package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/schemas"
)

// Spec is a checked spec, with its sizes fixed. Its methods are safe for concurrent use.
type Spec struct {
	// Path is the spec's file, or a preset's name.
	Path string
	// Kernel is the function as the spec writes it, with template arguments if it has any.
	// Name is without them; history is kept under it.
	Kernel, Name string
	// Source is the CUDA text, and SourcePath where it came from.
	Source, SourcePath string
	// IncludeDirs are searched for headers, in order. A preset has none.
	IncludeDirs []string
	ProblemSize []int64
	// Arguments ends with those that are Scratch.
	Arguments []Argument
	// Constants are buffers, each to be copied to the __constant__ symbol of its name.
	Constants []Argument
	// Parameters become macros in the source, or template arguments. Default gives each a value.
	Parameters []schemas.Parameter
	Default    schemas.Config

	// Outputs are the positions in Arguments of the buffers to check. Nil stands for every
	// buffer that the kernel changes, unless the spec is Unchecked.
	Outputs   []int
	Unchecked bool
	// Expected holds a file's content for buffers after one launch, by position in Arguments.
	// At most one of Expected and Reference is set.
	Expected map[int]Argument
	// Reference is kernels in the same source that, launched in order, give the right results.
	// They are worked out with the default configuration.
	Reference []Launch
	Tolerance Tolerance

	// sourceLine is how many lines of SourcePath come before Source.
	sourceLine int
	// Expressions see the parameters, and after them the sizes.
	sizeNames                []string
	sizes                    []expr.Value
	values                   [][]expr.Value
	restrictions             []formula
	geometry                 geometry
	options                  []formula
	maxRegisters, cache      formula
	statedFLOPs, statedBytes formula
	// referenceText is the reference as written, which unlike its launches does not depend on the default.
	referenceText []string
	// kernelTuner is set for a T1 file, whose source expects what Kernel Tuner defines.
	kernelTuner bool
}

// Tolerance is how far an element may be from the right one. What a spec leaves out is missing.
type Tolerance struct{ Absolute, Relative schemas.Opt[float64] }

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

// Package spec reads kernel specs: short YAML files, or T1 files, that say how to build, call and
// tune a CUDA kernel. docs/reference/spec.md describes the format.
package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/internal/yamltree"
	"github.com/gpudyno/gpudyno/schemas"
)

// Spec is a validated spec whose problem sizes are fixed. Its methods are safe for concurrent use.
type Spec struct {
	// Path is the spec's file, or a preset's name.
	Path string
	// Kernel is the function's name as the spec writes it, with any template arguments. Name is the same without
	// template arguments, and is the key under which tuning history is stored.
	Kernel, Name string
	// Source is the CUDA text, and SourcePath is the file that it came from.
	Source, SourcePath string
	// IncludeDirs are searched for headers, in order. A preset has none.
	IncludeDirs []string
	// ProblemSize has the value of each size, in the spec's order.
	ProblemSize []int64
	// Arguments are the kernel's arguments in order, followed by the Scratch buffers.
	Arguments []Argument
	// Constants are buffers, each to be copied to the __constant__ symbol of its name.
	Constants []Argument
	// Parameters become macros in the source, or template arguments. Default gives each parameter a value.
	Parameters []schemas.Parameter
	Default    schemas.Config

	// Outputs are the indexes in Arguments of the buffers to check. If Outputs is nil, every buffer that the kernel
	// changes is checked. If Unchecked is set, none is.
	Outputs   []int
	Unchecked bool
	// Expected gives the correct content of buffers after one launch, by index in Arguments. At most one of Expected
	// and Reference is set.
	Expected map[int]Argument
	// Reference lists kernels of the same source that compute the correct results when launched in order. Their
	// launches use the default configuration.
	Reference []Launch
	Tolerance Tolerance

	// sourceLine is the number of lines in SourcePath before Source starts. It is 0 unless the source is inline.
	sourceLine int
	// An expression is evaluated with the parameters' values first and then the sizes. values lists, for each
	// parameter, the values that it can take.
	sizeNames           []string
	sizes               []expr.Value
	values              [][]expr.Value
	restrictions        []formula
	geometry            geometry
	options             []formula
	maxRegisters, cache formula
	flops, bytes        formula
	// referenceText is the reference as the spec writes it. Hash uses it in place of Reference, because the text
	// does not change with the default configuration.
	referenceText []string
	argumentsPos  yamltree.Position
	// readAgain reads the spec with other values for the parameters that are the types of arguments.
	readAgain func(types schemas.Config) (*Spec, error)
	// fromT1 is set for a T1 file, whose source expects the macros that Kernel Tuner defines.
	fromT1 bool
}

// Tolerance is how far an output element may be from the correct value. A bound that the spec leaves out is not
// Valid.
type Tolerance struct{ Absolute, Relative schemas.Opt[float64] }

// Configure returns the default configuration with some parameters changed. A new value need not be among those that
// the spec lists.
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
		config[name] = toJSON(parseLiteral(text))
	}
	return config, nil
}

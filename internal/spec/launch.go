package spec

import (
	"fmt"
	"math"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/schemas"
)

// Launch is how one configuration is compiled and launched.
type Launch struct {
	// Kernel is the function's name, with values for its template arguments.
	Kernel string
	// Source is the kernel's source, after a #define for each parameter that is not a template argument.
	Source string
	// Probe is to be compiled after Source, and is empty unless an argument is a struct. It defines LayoutSymbol, an array
	// of 64-bit numbers that has, by index in Arguments, each struct's size and each field's offset.
	Probe string
	// Options are for the compiler.
	Options []string
	// MaxRegisters limits the registers per thread. 0 means no limit.
	MaxRegisters int32
	Cache        Cache
	Grid, Block  [3]int32
	SharedBytes  int32
	FLOPs, Bytes schemas.Opt[int64]
}

// geometry has the formulas for a launch's block, grid and bytes of dynamic shared memory.
type geometry struct{ block, grid, shared formula }

// Launch evaluates the spec for one configuration. It fails if the configuration breaks a restriction.
func (s *Spec) Launch(config schemas.Config) (launch Launch, err error) {
	values, err := s.variableValues(config)
	if err != nil {
		return launch, err
	}
	for _, restriction := range s.restrictions {
		if holds, err := restriction.evalRestriction(values); err != nil {
			return launch, restriction.wrapError(err)
		} else if !holds {
			return launch, restriction.pos.Errorf("%s does not hold for %s", restriction.Text, config)
		}
	}
	if launch, err = s.buildLaunch(s.Kernel, s.geometry, values); err != nil {
		return launch, err
	}
	launch.Probe = s.probe(launch.Kernel, s.kernelArguments(), false)
	registers, err := s.maxRegisters.evalCount(values, math.MaxInt32)
	if launch.MaxRegisters = int32(registers.V); err != nil {
		return launch, err
	}
	if launch.Cache, err = s.cache.evalCache(values); err != nil {
		return launch, err
	}
	if launch.FLOPs, err = s.flops.evalCount(values, math.MaxInt64); err != nil {
		return launch, err
	}
	launch.Bytes, err = s.bytes.evalCount(values, math.MaxInt64)
	return launch, err
}

// variableValues returns the values with which expressions are evaluated: the configuration's, and then the sizes.
func (s *Spec) variableValues(config schemas.Config) (values []expr.Value, err error) {
	for _, parameter := range s.Parameters {
		text, ok := config[parameter.Name]
		if !ok {
			return nil, fmt.Errorf("the configuration has no value for %s", parameter.Name)
		}
		value := fromJSON(text)
		if strings.ContainsAny(value.String(), "\r\n") {
			return nil, fmt.Errorf("the value of %s has a line break", parameter.Name)
		}
		values = append(values, value)
	}
	return append(values, s.sizes...), nil
}

// buildLaunch evaluates the parts of a Launch that the tuned kernel and a reference kernel have in common.
func (s *Spec) buildLaunch(kernel string, g geometry, values []expr.Value) (launch Launch, err error) {
	if launch.Block, err = g.block.evalDimensions(values); err != nil {
		return launch, err
	}
	if launch.Grid, err = g.grid.evalDimensions(values); err != nil {
		return launch, err
	}
	shared, err := g.shared.evalCount(values, math.MaxInt32)
	if launch.SharedBytes = int32(shared.V); err != nil {
		return launch, err
	}
	for _, f := range s.options {
		options, err := f.evalOptions(values)
		if err != nil {
			return launch, err
		}
		launch.Options = append(launch.Options, options...)
	}
	macros := s.macros(values)
	launch.Kernel, launch.Source = s.instantiate(kernel, macros), s.configuredSource(macros, launch)
	return launch, nil
}

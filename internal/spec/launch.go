package spec

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/schemas"
)

// Launch is how one configuration is compiled and launched.
type Launch struct {
	// Kernel is the function's name, with values for its template arguments.
	Kernel string
	// Source is the kernel's source after a #define for each parameter that is no template argument.
	Source string
	// Options are for the compiler.
	Options []string
	// MaxRegisters caps a thread's registers. 0 is no cap.
	MaxRegisters int32
	Cache        Cache
	Grid, Block  [3]int32
	SharedBytes  int32
	FLOPs, Bytes schemas.Opt[int64]
}

// geometry is the formulas for a launch's shape.
type geometry struct{ block, grid, shared formula }

// Launch works out a configuration. It fails for one that breaks a restriction.
func (s *Spec) Launch(config schemas.Config) (launch Launch, err error) {
	values, err := s.bind(config)
	if err != nil {
		return launch, err
	}
	for _, restriction := range s.restrictions {
		if holds, err := restriction.holds(values); err != nil {
			return launch, restriction.failed(err)
		} else if !holds {
			return launch, fmt.Errorf("%s: %s does not hold for %s", restriction.where, restriction.Text, config)
		}
	}
	if launch, err = s.launch(s.Kernel, s.geometry, values); err != nil {
		return launch, err
	}
	registers, err := s.maxRegisters.amount(values, math.MaxInt32)
	if launch.MaxRegisters = int32(registers.V); err != nil {
		return launch, err
	}
	if launch.Cache, err = s.cache.cache(values); err != nil {
		return launch, err
	}
	if launch.FLOPs, err = s.statedFLOPs.amount(values, math.MaxInt64); err != nil {
		return launch, err
	}
	launch.Bytes, err = s.statedBytes.amount(values, math.MaxInt64)
	return launch, err
}

// bind returns what expressions see in a configuration.
func (s *Spec) bind(config schemas.Config) (values []expr.Value, err error) {
	for _, parameter := range s.Parameters {
		text, ok := config[parameter.Name]
		if !ok {
			return nil, fmt.Errorf("the configuration has no value for %s", parameter.Name)
		}
		value := literal(string(text))
		if strings.HasPrefix(string(text), `"`) {
			value = expr.Str(text.String())
		}
		if strings.ContainsAny(value.Str, "\r\n") {
			return nil, fmt.Errorf("the value of %s has a line break", parameter.Name)
		}
		values = append(values, value)
	}
	return append(values, s.sizes...), nil
}

// launch works out what the tuned kernel and a reference kernel both need.
func (s *Spec) launch(kernel string, g geometry, values []expr.Value) (launch Launch, err error) {
	if launch.Block, err = g.block.dimensions(values); err != nil {
		return launch, err
	}
	if launch.Grid, err = g.grid.dimensions(values); err != nil {
		return launch, err
	}
	shared, err := g.shared.amount(values, math.MaxInt32)
	if launch.SharedBytes = int32(shared.V); err != nil {
		return launch, err
	}
	for _, f := range s.options {
		options, err := f.options(values)
		if err != nil {
			return launch, err
		}
		launch.Options = append(launch.Options, options...)
	}
	macros := s.macros(values)
	launch.Kernel = s.instantiate(kernel, macros)
	// Macros, because NVRTC applies -D to its built-in header too, which a name such as T breaks.
	templated := wordPattern.FindAllString(templateArguments(s.Kernel), -1)
	for _, m := range macros {
		if !slices.Contains(templated, m.name) {
			launch.Source += fmt.Sprintf("#define %s %s\n", m.name, m.value)
		}
	}
	launch.Source += fmt.Sprintf("#line %d %q\n%s", s.sourceLine+1, s.SourcePath, s.Source)
	return launch, nil
}

// macro is a name that the source can use.
type macro struct {
	name  string
	value expr.Value
}

func (s *Spec) macros(values []expr.Value) (macros []macro) {
	for i, parameter := range s.Parameters {
		macros = append(macros, macro{parameter.Name, values[i]})
	}
	return macros
}

var wordPattern = regexp.MustCompile(`\w+`)

func bareName(kernel string) string {
	name, _, _ := strings.Cut(kernel, "<")
	return strings.TrimSpace(name)
}

func templateArguments(kernel string) string { return kernel[len(bareName(kernel)):] }

// instantiate puts the values of parameters and sizes into a kernel's template arguments.
func (s *Spec) instantiate(kernel string, macros []macro) string {
	return bareName(kernel) + wordPattern.ReplaceAllStringFunc(templateArguments(kernel), func(word string) string {
		if at := slices.IndexFunc(macros, func(m macro) bool { return m.name == word }); at >= 0 {
			return macros[at].value.String()
		}
		if at := slices.Index(s.sizeNames, word); at >= 0 {
			return s.sizes[at].String()
		}
		return word
	})
}

package spec

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/internal/spec/outline"
)

// Draft writes a spec for a kernel of the CUDA file at path, to be saved beside it. The kernel
// need not be named if it is the only one. The draft loads as it is, and its comments say what is a guess.
func Draft(path, kernel string) (string, error) {
	r := fileReader(path)
	if err := r.sourceFile(filepath.Base(path)); err != nil {
		return "", err
	}
	d := draft{file: outline.Read(r.spec.texts())}
	if err := d.choose(kernel); err != nil {
		return "", fmt.Errorf("%s %w", path, err)
	}
	name, err := d.findParameters()
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	d.findSizes()
	text := d.write(name, filepath.Base(path))
	check := fileReader(path)
	check.spec.Path = "its draft"
	if err := check.read(text); err != nil {
		return "", fmt.Errorf("%s has a signature that cannot be drafted from (%w); docs/specs.md shows how to write a spec", path, err)
	}
	return text, nil
}

type draft struct {
	file       outline.File
	kernel     outline.Kernel
	parameters []draftParameter
	// block names the parameter for each of the kernel's axes.
	block, sizes []string
}

// draftParameter has its default as its first value.
type draftParameter struct {
	name   string
	values []string
	note   string
}

func (d *draft) choose(name string) error {
	var names []string
	for _, k := range d.file.Kernels {
		names = append(names, k.Name)
	}
	at := slices.IndexFunc(names, func(full string) bool { return name == "" || full == name || strings.HasSuffix(full, "::"+name) })
	distinct := slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(names) == 0:
		return errors.New("defines no __global__ function")
	case at < 0:
		return fmt.Errorf("has no kernel %s; it has: %s", name, strings.Join(distinct, ", "))
	case name == "" && len(distinct) > 1:
		return fmt.Errorf("has several kernels; choose one with --kernel: %s", strings.Join(distinct, ", "))
	}
	d.kernel = d.file.Kernels[at]
	return nil
}

var (
	blockName  = regexp.MustCompile(`(?i)^(?:(?:thread_?)?block|work_group)_?(?:size|dim|threads)?_?([xyz]?)$|^(?:n|num)?_?threads(?:_per_block)?_?([xyz]?)$`)
	factorName = regexp.MustCompile(`(?i)tile|unroll|items|vec|per_|coarse|factor|stages`)
	switchName = regexp.MustCompile(`(?i)^(use|enable|with|is|has)_|pad`)
	smallName  = regexp.MustCompile(`(?i)block|warp|^width$`)
	sizeName   = regexp.MustCompile(`(?i)^([mnk]|n[xyz]|len|width|height|depth|dim|num.*|n_.*|.*(size|count|length|rows|cols|elements))$`)
)

// findParameters returns the kernel's name with its template arguments.
func (d *draft) findParameters() (string, error) {
	d.block = make([]string, d.kernel.Axes)
	var arguments []string
	for i, v := range d.kernel.Template {
		if strings.Contains(v.Type, ". . .") || strings.HasPrefix(v.Type, "template") {
			return "", fmt.Errorf("%s takes a pack or a template as a template argument; wrap it in a kernel that does not", d.kernel.Name)
		}
		name := cmp.Or(v.Name, fmt.Sprint("template_", i))
		arguments = append(arguments, name)
		d.addParameter(outline.Macro{Name: name, Default: v.Default, Switch: v.Type == "bool"}, v.Type)
	}
	for _, m := range d.file.Macros {
		if !d.taken(m.Name) {
			d.addParameter(m, "")
		}
	}
	for axis, name := range d.block {
		if name == "" {
			d.block[axis] = d.unused("block_" + "xyz"[axis:axis+1])
			d.parameters = append(d.parameters, draftParameter{d.block[axis], d.blockValues(axis), "threads a block"})
		}
	}
	if arguments == nil {
		return d.kernel.Name, nil
	}
	return d.kernel.Name + "<" + strings.Join(arguments, ", ") + ">", nil
}

func (d *draft) blockValues(axis int) []string {
	if d.kernel.Axes == 1 {
		return []string{"256", "64", "128", "512", "1024"}
	}
	return [][]string{{"32", "8", "16", "64"}, {"8", "2", "4", "16"}, {"1", "2", "4"}}[axis]
}

// addParameter guesses values from the name, and for a template's parameter from its type.
func (d *draft) addParameter(m outline.Macro, typeName string) {
	p := draftParameter{name: m.Name, note: "a guess"}
	axis := len(d.block)
	if parts := blockName.FindStringSubmatch(m.Name); parts != nil {
		axis = strings.Index("xyz", strings.ToLower(parts[1]+parts[2]))
	}
	switch {
	case typeName == "typename" || slices.ContainsFunc(d.kernel.Parameters, func(v outline.Variable) bool { return v.Type == m.Name }):
		p.values, p.note = []string{cmp.Or(m.Default, "float")}, "a type; args must agree with it"
	case typeName == "bool":
		p.values = []string{"false", "true"}
	case axis < len(d.block) && d.block[axis] == "":
		d.block[axis], p.values, p.note = m.Name, d.blockValues(axis), "taken for threads a block"
	case axis > 0 && blockName.MatchString(m.Name):
		p.values = []string{"1"}
	case m.Switch || switchName.MatchString(m.Name):
		p.values = []string{"0", "1"}
	case factorName.MatchString(m.Name):
		p.values = []string{"1", "2", "4", "8"}
	case m.Default != "":
		p.note = "as in the source; add values to try"
	case sizeName.MatchString(m.Name) && !smallName.MatchString(m.Name):
		p.values = []string{"1024"}
	default:
		p.values = []string{"4", "8", "16", "32"}
	}
	if m.Default != "" {
		first := strconv.Quote(m.Default)
		if value := literal(d.expand(m.Default)); value.Kind != expr.KindStr || namePattern.MatchString(value.Str) {
			first = value.String()
		}
		p.values = append([]string{first}, slices.DeleteFunc(p.values, func(v string) bool { return v == first || v == m.Default })...)
	}
	d.parameters = append(d.parameters, p)
}

func (d *draft) parameter(name string) (draftParameter, bool) {
	at := slices.IndexFunc(d.parameters, func(p draftParameter) bool { return p.name == name })
	if at < 0 {
		return draftParameter{}, false
	}
	return d.parameters[at], true
}

func (d *draft) taken(name string) bool {
	_, isParameter := d.parameter(name)
	return isParameter || slices.Contains(d.sizes, name)
}

// unused returns a name that can become a macro without changing the source.
func (d *draft) unused(name string) string {
	for d.file.Mentions(name) || d.taken(name) {
		name += "_"
	}
	return name
}

// maxAliasDepth ends the expansion of macros that name each other.
const maxAliasDepth = 8

// expand replaces parameters by their defaults, and aliases by what they stand for.
func (d *draft) expand(text string) string {
	for depth := 0; depth < maxAliasDepth && len(text) < 1<<12; depth++ {
		text = wordPattern.ReplaceAllStringFunc(text, func(word string) string {
			if p, ok := d.parameter(word); ok {
				return strings.Trim(p.values[0], `"`)
			}
			return cmp.Or(d.file.Aliases[word], word)
		})
	}
	return text
}

func (d *draft) findSizes() {
	for _, v := range d.kernel.Parameters {
		t, known := typeNamed(d.expand(v.Type))
		if known && !t.floating() && t.Bytes >= 4 && v.Pointers == 0 && v.Lengths == nil && sizeName.MatchString(v.Name) && !d.taken(v.Name) {
			d.sizes = append(d.sizes, v.Name)
		}
	}
	if d.sizes == nil {
		name := "N"
		for d.taken(name) {
			name += "_"
		}
		d.sizes = []string{name}
	}
}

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

	"github.com/gpudyno/gpudyno/internal/spec/devicecode"
	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/internal/spec/outline"
)

// Draft returns the text of a spec for a kernel in the CUDA file at path. The spec is meant to be saved in the same
// folder. Kernel can be empty if the file has only one. What the kernel's code does not show is left blank, and the
// spec is checked to load once the blanks are filled.
func Draft(path, kernel string) (string, error) {
	r := newFileReader(path)
	if err := r.loadSourceFile(filepath.Base(path)); err != nil {
		return "", err
	}
	d := draft{file: outline.Read(r.spec.sourceAndHeaders()), source: r.spec.Source}
	if err := d.chooseKernel(kernel); err != nil {
		return "", fmt.Errorf("%s %w", path, err)
	}
	d.code = devicecode.Extract(r.spec.Source, path, d.kernel.Name, r.spec.IncludeDirs)
	name, err := d.findParameters()
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	d.findLimit()
	text := d.specText(name, filepath.Base(path))
	check := newFileReader(path)
	check.spec.Path = "its draft"
	if err := check.readYAML(withBlanksFilled(text)); err != nil {
		return "", fmt.Errorf("%s has a kernel signature from which no spec can be drafted (%w); docs/reference/spec.md shows how to write a spec", path, err)
	}
	return text, nil
}

// withBlanksFilled puts a type or a number in place of each blank.
func withBlanksFilled(text string) string {
	return strings.NewReplacer("- "+blank+" ", "- float ", blank, "1").Replace(text)
}

// draft is the state of one call of Draft.
type draft struct {
	source     string
	file       outline.File
	code       *devicecode.Unit
	kernel     outline.Kernel
	parameters []draftParameter
	// block has, for each axis of the kernel, the block's size or a blank. sizes has the names of the problem sizes.
	block, sizes []string
	// limit and lengths are as outline.Kernel.Elementwise returns them.
	limit   string
	lengths map[string]string
}

// draftParameter is a tunable parameter. The first of its values is the default.
type draftParameter struct {
	name    string
	values  []string
	comment string
}

func (d *draft) chooseKernel(name string) error {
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
	// These patterns guess from its name what a macro, template parameter or argument is for.
	factorPattern      = regexp.MustCompile(`(?i)tile|unroll|items|vec|per_|coarse|factor|stages`)
	switchPattern      = regexp.MustCompile(`(?i)^(use|enable|with|is|has)_|pad`)
	problemSizePattern = regexp.MustCompile(`^[A-Z]$|(?i)^([mnkd]|n[xyz]|width|height|depth|num.*|n_.*|.*(size|count|len|length|dim|rows|cols|elements))$`)
)

// findParameters makes a parameter of each template parameter, each macro that the source leaves undefined, and each
// axis of the block. It returns the kernel's name with its template arguments.
func (d *draft) findParameters() (string, error) {
	for axis := range d.kernel.Axes {
		d.block = append(d.block, d.kernel.BlockWidth(axis))
	}
	for len(d.block) > 1 && d.block[len(d.block)-1] == "1" {
		d.block = d.block[:len(d.block)-1]
	}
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
		if !d.isTaken(m.Name) && d.code.Expects(m.Name) {
			d.addParameter(m, "")
		}
	}
	for axis, width := range d.block {
		switch value := parseLiteral(d.expand(width)); {
		case width == outline.AnyWidth:
			d.block[axis] = d.unusedName("block_" + "xyz"[axis:axis+1])
			d.parameters = append(d.parameters, draftParameter{d.block[axis], d.blockValues(axis), "threads per block"})
		case d.isParameter(width):
		case value.Kind == expr.KindInt && value.Int > 0 && !d.dependsOnParameters(width):
			d.block[axis] = value.String()
		default:
			d.block[axis] = blank
		}
	}
	if arguments == nil {
		return d.kernel.Name, nil
	}
	return d.kernel.Name + "<" + strings.Join(arguments, ", ") + ">", nil
}

func (d *draft) blockValues(axis int) []string {
	if len(d.block) == 1 {
		return []string{"256", "64", "128", "512", "1024"}
	}
	return [][]string{{"32", "8", "16", "64"}, {"8", "2", "4", "16"}, {"1", "2", "4"}}[axis]
}

// addParameter adds a parameter, and guesses its values from its name. For a template parameter, typeName is its
// type, which also guides the guess.
func (d *draft) addParameter(m outline.Macro, typeName string) {
	p := draftParameter{name: m.Name, comment: "values to try"}
	switch axis := slices.Index(d.block, m.Name); {
	case typeName == "typename" || slices.ContainsFunc(d.kernel.Parameters, func(v outline.Variable) bool { return v.Type == m.Name }):
		p.values, p.comment = []string{cmp.Or(m.Default, "float")}, "the type; list several to compare them"
	case typeName == "bool":
		p.values, p.comment = []string{"false", "true"}, "keep only one value if they give different results"
	case axis >= 0:
		p.values, p.comment = d.blockValues(axis), "threads per block"
	case m.Switch || switchPattern.MatchString(m.Name):
		p.values = []string{"0", "1"}
	case factorPattern.MatchString(m.Name):
		p.values = []string{"1", "2", "4", "8"}
	case m.Default != "":
		p.comment = "as in the source; add values to try"
	default:
		p.values = []string{blank}
	}
	if m.Default != "" {
		first := strconv.Quote(m.Default)
		if value := parseLiteral(d.expand(m.Default)); value.Kind != expr.KindStr || namePattern.MatchString(value.Str) {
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

func (d *draft) isTaken(name string) bool {
	return d.isParameter(name) || slices.Contains(d.sizes, name)
}

func (d *draft) isParameter(name string) bool {
	_, found := d.parameter(name)
	return found
}

// unusedName appends underscores to name until it can be defined as a macro without affecting the source.
func (d *draft) unusedName(name string) string {
	for d.file.Mentions(name) || d.isTaken(name) {
		name += "_"
	}
	return name
}

// maxAliasDepth stops the expansion of macros that refer to each other.
const maxAliasDepth = 8

// expand replaces aliases by what they stand for, and parameters by their defaults.
func (d *draft) expand(text string) string {
	for depth := 0; depth < maxAliasDepth && len(text) < maxExpansionBytes; depth++ {
		text = wordPattern.ReplaceAllStringFunc(d.expandAliases(text), func(word string) string {
			if p, ok := d.parameter(word); ok {
				return strings.Trim(p.values[0], `"`)
			}
			return word
		})
	}
	return text
}

const maxExpansionBytes = 1 << 12

// expandAliases replaces aliases by what they stand for, and by a blank if the branches of an #if disagree on that.
func (d *draft) expandAliases(text string) string {
	for depth := 0; depth < maxAliasDepth && len(text) < maxExpansionBytes; depth++ {
		text = wordPattern.ReplaceAllStringFunc(text, func(word string) string {
			switch _, isNumberType := parseType(word); {
			case d.isParameter(word) || isNumberType && strings.HasSuffix(word, "_t"):
				return word
			case d.file.Ambiguous[word]:
				return blank
			}
			return cmp.Or(d.file.Aliases[word], word)
		})
	}
	return text
}

func (d *draft) dependsOnParameters(text string) bool { return d.expand(text) != d.expandAliases(text) }

// findLimit finds the size of a kernel that has a thread for each element.
func (d *draft) findLimit() {
	limit, lengths := d.kernel.Elementwise()
	if !d.isTaken(limit) && slices.ContainsFunc(d.kernel.Parameters, func(v outline.Variable) bool {
		t, known := parseType(d.expand(v.Type))
		return v.Name == limit && known && !t.isFloat() && t.Bytes >= 4 && v.Pointers == 0 && v.Lengths == nil
	}) && limit != "" {
		d.limit, d.lengths, d.sizes = limit, lengths, []string{limit}
	}
}

package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/internal/yamltree"
	"github.com/gpudyno/gpudyno/schemas"
)

// reader fills in a Spec from YAML or from a T1 file.
type reader struct {
	spec *Spec
	// sizeOverrides are the sizes given to Load.
	sizeOverrides map[string]int64
	// dir is the folder from which relative paths start. It is empty for a preset.
	dir  string
	open func(path string) (fs.File, error)

	parameterNames []string
	// types is the argument of WithTypes, or nil.
	types schemas.Config
}

// topLevelKey is a key of a YAML spec, with the function that reads its value.
type topLevelKey struct {
	name string
	// example is a value to suggest if the key is missing. It is empty for an optional key.
	example string
	read    func(yamltree.Node) error
}

// topLevelKeys lists the keys in the order in which they are read. The order in the file does not matter, because
// later keys use the names that earlier keys define.
func (r *reader) topLevelKeys() []topLevelKey {
	s := r.spec
	into := func(f *formula) func(yamltree.Node) error {
		return func(node yamltree.Node) (err error) {
			*f, err = r.readFormula(node)
			return err
		}
	}
	return []topLevelKey{
		{"kernel", "saxpy", func(node yamltree.Node) (err error) {
			s.Kernel, err = r.readKernelName(node)
			s.Name = bareName(s.Kernel)
			return err
		}},
		{"source", "saxpy.cu", r.readSource},
		{"include", "", r.readIncludes},
		{"size", "", r.readSizes},
		{"params", "", r.readParameters},
		{"restrictions", "", r.readRestrictions},
		{"default", "", r.readDefault},
		{"args", "", r.readArguments},
		{"constants", "", r.readConstants},
		{"block", "256", into(&s.geometry.block)},
		{"grid", "N / 256", into(&s.geometry.grid)},
		{"shared_bytes", "", into(&s.geometry.shared)},
		{"options", "", r.readOptions},
		{"max_registers", "", into(&s.maxRegisters)},
		{"cache", "", r.readCache},
		{"flops", "", into(&s.flops)},
		{"bytes", "", into(&s.bytes)},
		{"outputs", "", r.readOutputs},
		{"expected", "", r.readExpected},
		{"reference", "", r.readReference},
		{"scratch", "", r.readScratch},
		{"tolerance", "", r.readTolerance},
	}
}

// variableNames lists the names that an expression can use.
func (r *reader) variableNames() []string { return slices.Concat(r.parameterNames, r.spec.sizeNames) }

func (r *reader) readYAML(text string) error {
	root, err := parseYAML(r.spec.Path, text)
	if err != nil {
		return err
	}
	if err := checkBlanks(r.spec.Path, root); err != nil {
		return err
	}
	unread := *r
	r.spec.readAgain = func(types schemas.Config) (*Spec, error) {
		again := unread
		again.spec, again.types = &Spec{Path: r.spec.Path}, types
		return again.spec, again.readYAML(text)
	}
	keys := r.topLevelKeys()
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.name
	}
	given, err := byKey(root.Items, "a spec", names...)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if key.example != "" && given[key.name].IsEmpty() {
			return fmt.Errorf("%s: %s is missing; add a line such as `%[2]s: %s`", r.spec.Path, key.name, key.example)
		}
		if err := key.read(given[key.name]); err != nil {
			return err
		}
	}
	for i, launch := range r.spec.Reference {
		r.spec.Reference[i].Probe = r.spec.probe(launch.Kernel, r.spec.Arguments, false)
	}
	return nil
}

func (r *reader) readKernelName(node yamltree.Node) (string, error) {
	text, err := scalarText(node)
	if err != nil {
		return "", err
	}
	text = strings.TrimSpace(text)
	if err := checkKernelName(text); err != nil {
		return "", node.Pos().Errorf("%w", err)
	}
	return text, nil
}

// resolvePath makes a path in the spec relative to the spec's folder.
func (r *reader) resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

func (r *reader) readSource(node yamltree.Node) error {
	text, err := scalarText(node)
	if err != nil {
		return err
	}
	if s := r.spec; node.Style == yamltree.Block {
		s.Source, s.SourcePath, s.sourceLine = node.BlockText, s.Path, node.Pos().Line
		r.includeFolderOf(s.Path)
	} else if err := r.loadSourceFile(text); err != nil {
		return node.Pos().Errorf("%w; source is a path from the spec's folder, or CUDA text after `source: |`", err)
	}
	return nil
}

func (r *reader) loadSourceFile(path string) (err error) {
	r.spec.SourcePath = r.resolvePath(path)
	r.includeFolderOf(r.spec.SourcePath)
	r.spec.Source, err = r.readFile(r.spec.SourcePath)
	return err
}

// includeFolderOf makes a file's folder the first place to look for headers. A preset has no folder.
func (r *reader) includeFolderOf(path string) {
	if r.dir != "" {
		r.spec.IncludeDirs = []string{filepath.Dir(path)}
	}
}

var namePattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (r *reader) checkNewName(pos yamltree.Position, name string) error {
	if !namePattern.MatchString(name) || slices.Contains(r.variableNames(), name) {
		return pos.Errorf("%q must be a C name, and differ from the other sizes and parameters", name)
	}
	return nil
}

// readFormula compiles an expression over the parameters and sizes. An empty node gives the zero formula.
func (r *reader) readFormula(node yamltree.Node) (formula, error) {
	text, err := expressionText(node)
	if err != nil || node.IsEmpty() {
		return formula{}, err
	}
	return compile(node.Pos(), text, r.variableNames())
}

// readConstant evaluates an expression that can use the sizes but no parameters.
func (r *reader) readConstant(node yamltree.Node) (expr.Value, error) {
	if node.IsEmpty() {
		return expr.Value{}, node.Pos().Errorf("a value is missing")
	}
	text, err := expressionText(node)
	if err != nil {
		return expr.Value{}, err
	}
	return r.evalWithSizes(node.Pos(), text)
}

func (r *reader) evalWithSizes(pos yamltree.Position, text string) (expr.Value, error) {
	f, err := compile(pos, text, r.spec.sizeNames)
	if err != nil {
		return expr.Value{}, err
	}
	value, err := f.Eval(r.spec.sizes)
	if err != nil {
		return value, f.wrapError(err)
	}
	return value, nil
}

func (r *reader) readSizes(node yamltree.Node) error {
	entries, err := mappingEntries(node, "size: {N: 1048576}")
	if err != nil {
		return err
	}
	for _, e := range entries {
		value, err := r.readConstant(e)
		if err := errors.Join(r.checkNewName(e.KeyPos(), e.Key), err); err != nil {
			return err
		}
		if n, ok := r.sizeOverrides[e.Key]; ok {
			value = expr.Int(n)
		}
		n, err := roundUpCount(value, 1, math.MaxInt64)
		if err != nil {
			return e.KeyPos().Errorf("size %s %w", e.Key, err)
		}
		r.spec.sizeNames = append(r.spec.sizeNames, e.Key)
		r.spec.sizes, r.spec.ProblemSize = append(r.spec.sizes, expr.Int(n)), append(r.spec.ProblemSize, n)
	}
	return r.checkSizeOverrides(r.spec.sizeNames)
}

// checkSizeOverrides refuses an override for a size that is not among names.
func (r *reader) checkSizeOverrides(names []string) error {
	for name := range r.sizeOverrides {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%s has no size %q; it has: %s", r.spec.Path, name, cmp.Or(strings.Join(names, ", "), "none"))
		}
	}
	return nil
}

func (r *reader) readRestrictions(node yamltree.Node) error {
	for _, item := range listItems(node) {
		f, err := r.readFormula(item)
		if err != nil {
			return err
		}
		if f.Text != "" {
			r.spec.restrictions = append(r.spec.restrictions, f)
		}
	}
	return nil
}

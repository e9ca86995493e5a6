package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/schemas"
)

// reader fills a Spec from its YAML.
type reader struct {
	spec  *Spec
	sizes map[string]int64
	dir   string
	open  func(path string) (fs.File, error)

	sizeNames, parameterNames []string
}

// field is a top-level key. Fields are read in this order, whatever the file's, as the later
// ones use the names that the earlier ones bring.
type field struct {
	key string
	// example is set if the key is required.
	example string
	read    func(ast.Node) error
}

func (r *reader) fields() []field {
	s := r.spec
	into := func(f *formula) func(ast.Node) error {
		return func(node ast.Node) (err error) {
			*f, err = r.formula(node, r.names())
			return err
		}
	}
	return []field{
		{"kernel", "saxpy", func(node ast.Node) (err error) {
			if s.Kernel, err = r.scalar(node); err == nil && strings.TrimSpace(s.Kernel) == "" {
				return r.fail(node, errors.New("kernel is empty; name the __global__ function"))
			}
			return err
		}},
		{"source", "saxpy.cu", r.source},
		{"size", "", r.problemSize},
		{"args", "", r.arguments},
		{"params", "", r.parameters},
		{"default", "", r.defaults},
		{"restrictions", "", r.restrictions},
		{"block", "256", into(&s.block)},
		{"grid", "N / 256", into(&s.grid)},
		{"shared_bytes", "", into(&s.shared)},
		{"flops", "", into(&s.statedFLOPs)},
		{"bytes", "", into(&s.statedBytes)},
	}
}

func (r *reader) names() []string { return slices.Concat(r.parameterNames, r.sizeNames) }

func (r *reader) read(text string) error {
	entries, err := r.parse(text)
	if err != nil {
		return err
	}
	fields, given := r.fields(), map[string]ast.Node{}
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	for _, e := range entries {
		key := strings.ToLower(e.key)
		if !slices.Contains(keys, key) || given[key] != nil {
			return r.fail(e.at, fmt.Errorf("unknown or repeated key %q; a spec has: %s", e.key, strings.Join(keys, ", ")))
		}
		given[key] = e.value
	}
	for _, f := range fields {
		if f.example != "" && absent(given[f.key]) {
			return fmt.Errorf("%s: %s is missing; add a line such as `%[2]s: %s`", r.spec.Path, f.key, f.example)
		}
		if err := f.read(given[f.key]); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) source(node ast.Node) error {
	text, err := r.scalar(node)
	if err != nil {
		return err
	}
	s := r.spec
	if s.IncludeDir = r.dir; node.Type() == ast.LiteralType {
		s.Source, s.SourcePath, s.sourceLine = text, s.Path, node.GetToken().Position.Line
		return nil
	}
	if s.SourcePath = text; !filepath.IsAbs(text) {
		s.SourcePath = filepath.Join(r.dir, text)
	}
	if s.Source, err = r.text(s.SourcePath); err != nil {
		return r.fail(node, fmt.Errorf("%w; source is a path from the spec's folder, or CUDA text after `source: |`", err))
	}
	if r.dir != "" {
		s.IncludeDir = filepath.Dir(s.SourcePath)
	}
	return nil
}

func (r *reader) declare(e entry) error {
	if !namePattern.MatchString(e.key) || slices.Contains(r.names(), e.key) {
		return r.fail(e.at, fmt.Errorf("%q must be a C name, and differ from the other sizes and parameters", e.key))
	}
	return nil
}

// constant computes a value that may use the sizes.
func (r *reader) constant(node ast.Node) (expr.Value, error) {
	if absent(node) {
		return expr.Value{}, r.fail(node, errors.New("a value is missing"))
	}
	f, err := r.formula(node, r.sizeNames)
	if err != nil {
		return expr.Value{}, err
	}
	value, err := f.Eval(r.spec.sizes)
	if err != nil {
		return value, f.failed(err)
	}
	return value, nil
}

func (r *reader) problemSize(node ast.Node) error {
	entries, err := r.entries(node, "size: {N: 1048576}")
	if err != nil {
		return err
	}
	for _, e := range entries {
		value, err := r.constant(e.value)
		if err := errors.Join(r.declare(e), err); err != nil {
			return err
		}
		if n, ok := r.sizes[e.key]; ok {
			value = expr.Int(n)
		}
		n, err := count(value, 1, math.MaxInt64)
		if err != nil {
			return r.fail(e.at, fmt.Errorf("size %s %w", e.key, err))
		}
		r.sizeNames = append(r.sizeNames, e.key)
		r.spec.sizes, r.spec.ProblemSize = append(r.spec.sizes, expr.Int(n)), append(r.spec.ProblemSize, n)
	}
	for name := range r.sizes {
		if !slices.Contains(r.sizeNames, name) {
			return fmt.Errorf("%s has no size %q; it has: %s", r.spec.Path, name, strings.Join(r.sizeNames, ", "))
		}
	}
	return nil
}

func (r *reader) parameters(node ast.Node) error {
	entries, err := r.entries(node, "params: {block_x: [128, 256]}")
	if err != nil {
		return err
	}
	r.spec.Default = schemas.Config{}
	for _, e := range entries {
		values, err := r.parameterValues(e.value)
		if err := errors.Join(r.declare(e), err); err != nil {
			return err
		}
		if len(values) == 0 {
			return r.fail(e.at, fmt.Errorf("parameter %s has no values", e.key))
		}
		parameter, seen := schemas.Parameter{Name: e.key}, map[schemas.JSON]bool{}
		for _, value := range values {
			text := toJSON(value)
			if value.Kind == expr.KindList || seen[text] {
				return r.fail(e.at, fmt.Errorf("parameter %s has %s, but its values must be distinct numbers, bools or strings", e.key, value))
			}
			parameter.Values, seen[text] = append(parameter.Values, text), true
		}
		r.parameterNames = append(r.parameterNames, e.key)
		r.spec.Parameters, r.spec.values = append(r.spec.Parameters, parameter), append(r.spec.values, values)
		r.spec.Default[e.key] = parameter.Values[0]
	}
	return nil
}

// parameterValues reads a list, in which a bare word is a string, one such word, or one expression.
func (r *reader) parameterValues(node ast.Node) (values []expr.Value, err error) {
	word, _ := r.scalar(node) // anything else is no word
	if node.Type() != ast.SequenceType && (!namePattern.MatchString(word) || slices.Contains(r.sizeNames, word)) {
		value, err := r.constant(node)
		return itemsOf(value), err
	}
	for _, item := range items(node) {
		value, err := r.parameterValue(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func (r *reader) parameterValue(node ast.Node) (expr.Value, error) {
	text, err := r.scalar(node)
	if quoted(node) {
		return expr.Str(text), err
	}
	value := literal(text)
	if value.Kind == expr.KindStr && text != "" && text[0] >= '0' && text[0] <= '9' {
		return value, r.fail(node, fmt.Errorf("%q is not a number; put commas between values, and quotes around a string", text))
	}
	return value, err
}

func (r *reader) defaults(node ast.Node) error {
	entries, err := r.entries(node, "default: {block_x: 256}")
	if err != nil {
		return err
	}
	for _, e := range entries {
		value, err := r.parameterValue(e.value)
		if err != nil {
			return err
		}
		at := slices.Index(r.parameterNames, e.key)
		if at < 0 || !slices.Contains(r.spec.Parameters[at].Values, toJSON(value)) {
			return r.fail(e.at, fmt.Errorf("params does not list %s with the value %s", e.key, value))
		}
		r.spec.Default[e.key] = toJSON(value)
	}
	return nil
}

func (r *reader) restrictions(node ast.Node) error {
	for _, item := range items(node) {
		f, err := r.formula(item, r.names())
		if err != nil {
			return err
		}
		if f.Text != "" {
			r.spec.restrictions = append(r.spec.restrictions, f)
		}
	}
	return nil
}

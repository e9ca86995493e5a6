package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/gpudyno/gpudyno/schemas"
)

// buffer finds a buffer's position among the arguments.
func (r *reader) buffer(node ast.Node, name string) (int, error) {
	var names []string
	for i, a := range r.spec.Arguments {
		if a.Count == 0 {
			continue
		}
		if a.Name == name {
			return i, nil
		}
		names = append(names, a.Name)
	}
	return 0, r.fail(node, fmt.Errorf("args has no buffer %q; it has: %s", name, strings.Join(names, ", ")))
}

func (r *reader) outputs(node ast.Node) error {
	if absent(node) {
		return nil
	}
	if word, _ := r.scalar(node); strings.EqualFold(word, "none") || len(items(node)) == 0 {
		r.spec.Unchecked = true
		return nil
	}
	for _, item := range items(node) {
		name, err := r.scalar(item)
		if err != nil {
			return err
		}
		at, err := r.buffer(item, name)
		if err != nil {
			return err
		}
		if !slices.Contains(r.spec.Outputs, at) {
			r.spec.Outputs = append(r.spec.Outputs, at)
		}
	}
	return nil
}

func (r *reader) expected(node ast.Node) error {
	entries, err := r.entries(node, "expected: {y: y.npy}")
	if err != nil || len(entries) == 0 {
		return err
	}
	s := r.spec
	s.Expected = map[int]Argument{}
	for _, e := range entries {
		at, err := r.buffer(e.at, e.key)
		if err != nil {
			return err
		}
		if s.Unchecked || s.Outputs != nil && !slices.Contains(s.Outputs, at) {
			return r.fail(e.at, fmt.Errorf("%s is expected, but outputs leaves it out", e.key))
		}
		path, err := r.scalar(e.value)
		if err != nil {
			return err
		}
		a := s.Arguments[at]
		want := Argument{Name: a.Name, Type: a.Type, Count: a.Count, Shape: a.Shape}
		if err := want.setFile(r.locate(path)); err != nil {
			return r.fail(e.at, err)
		}
		s.Expected[at] = want
	}
	for _, at := range s.Outputs {
		if _, ok := s.Expected[at]; !ok {
			return r.fail(node, fmt.Errorf("expected has no file for the output %s", s.Arguments[at].Name))
		}
	}
	return nil
}

func (r *reader) reference(node ast.Node) error {
	for _, item := range items(node) {
		if err := r.referenceKernel(item); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) referenceKernel(node ast.Node) error {
	const example = "reference: {kernel: naive, block: 256, grid: N / 256}"
	entries, err := r.entries(node, example)
	if err != nil {
		return err
	}
	s := r.spec
	given, err := r.keyed(entries, "reference", "kernel", "block", "grid", "shared_bytes")
	switch {
	case err != nil:
		return err
	case s.Expected != nil:
		return r.fail(node, errors.New("expected and reference both say what is right; give one of them"))
	case s.Unchecked:
		return r.fail(node, errors.New("reference has nothing to check, as outputs is empty"))
	case absent(given["kernel"]) || absent(given["block"]) || absent(given["grid"]):
		return r.fail(node, fmt.Errorf("reference needs a kernel, a block and a grid, as in `%s`", example))
	}
	kernel, kernelErr := r.kernel(given["kernel"])
	block, blockErr := r.formula(given["block"])
	grid, gridErr := r.formula(given["grid"])
	shared, sharedErr := r.formula(given["shared_bytes"])
	values, err := s.bind(s.Default)
	if err := errors.Join(kernelErr, blockErr, gridErr, sharedErr, err); err != nil {
		return err
	}
	launch, err := s.launch(kernel, geometry{block, grid, shared}, values)
	s.Reference = append(s.Reference, launch)
	s.referenceText = append(s.referenceText, kernel, block.Text, grid.Text, shared.Text)
	return err
}

func (r *reader) tolerance(node ast.Node) error {
	entries, err := r.entries(node, "tolerance: {absolute: 1e-4, relative: 1e-3}")
	if err != nil {
		return err
	}
	given, err := r.keyed(entries, "tolerance", "absolute", "relative")
	if err != nil {
		return err
	}
	if r.spec.Tolerance.Absolute, err = r.bound(given["absolute"]); err != nil {
		return err
	}
	r.spec.Tolerance.Relative, err = r.bound(given["relative"])
	return err
}

func (r *reader) bound(node ast.Node) (bound schemas.Opt[float64], err error) {
	if node == nil {
		return bound, nil
	}
	value, err := r.constant(node)
	if err != nil {
		return bound, err
	}
	x, ok := value.Number()
	if !ok || x < 0 {
		return bound, r.fail(node, fmt.Errorf("a tolerance is a number from 0, not %s", value))
	}
	return schemas.Some(x), nil
}

package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/internal/yamltree"
)

// Argument is one of a kernel's arguments: a buffer on the device, a scalar, or a struct of those.
// At most one of File, Random, Iota and Formula is set.
type Argument struct {
	// Name is, for a field, the whole path to it, such as p.sizes[0].
	Name string
	Role Role
	Type Type
	// Count is a buffer's number of elements, and 0 for a scalar. Shape has a buffer's dimensions as they are
	// declared.
	Count int64
	Shape []int64
	// File is the absolute path of the .npy file that holds a buffer's content. If Raw is set, the file has only the
	// elements and no header. Only a T1 file can name a raw file.
	File string
	Raw  bool
	// A Random buffer holds numbers from Low up to, but not including, High. If Low equals High, it holds floats
	// from -1 to 1, integers from 0 to 99, or bools.
	Random    bool
	Low, High float64
	// An Iota buffer holds 0, 1, 2 and so on, and starts again at 0 when its type cannot hold the next number.
	Iota bool
	// Blank is set if the spec gives a buffer no content. The buffer holds zeros, and may be an output that is never
	// read.
	Blank bool
	// A Scratch buffer is passed only to the reference kernels, which keep intermediate results in it.
	Scratch bool
	// Formula is an expression that gives the element at index i. Only a T1 file can have one.
	Formula string
	// Bits is the encoded value of a scalar, or of every element of a buffer that is filled with a constant.
	Bits uint64

	pos yamltree.Position
	// typeParameter names the parameter that Type comes from, if there is one.
	typeParameter string
}

// Role says how an Argument is passed.
type Role int

// A Whole argument is a parameter of the kernel by itself. A Struct is one too, and has no type or content: those are
// in the Fields that follow it.
const (
	Whole Role = iota
	Struct
	Field
)

// maxElements keeps a buffer's size in bytes far from overflow. No GPU holds that many.
const maxElements = 1 << 44

// declaration is an argument as it is written: typeName name[shape] = initial.
type declaration struct {
	pos                            yamltree.Position
	typeName, name, shape, initial string
	isBuffer                       bool
}

var (
	declarationPattern = regexp.MustCompile(`^\s*([\w ]+)\s+([A-Za-z_]\w*)\s*(\[\s*([^=]*)\])?\s*(?:=\s*(\S.*?))?\s*;?\s*$`)
	filePattern        = regexp.MustCompile(`^(?:"(.+)"|'(.+)'|(.+\.(?i:npy)))$`)
	randomPattern      = regexp.MustCompile(`^(?i:random)\s*(?:\(\s*(.*)\))?$`)
	minMaxCallPattern  = regexp.MustCompile(`\b(?:min|max)\(\s*\w+\s*\)`)
)

func (r *reader) readArguments(node yamltree.Node) (err error) {
	r.spec.argumentsPos = node.KeyPos()
	r.spec.Arguments, err = r.readDeclarations(node, "")
	return err
}

func (r *reader) readScratch(node yamltree.Node) error {
	buffers, err := r.readDeclarations(node, "")
	for _, b := range buffers {
		if b.Scratch = true; b.Count == 0 || r.spec.Reference == nil {
			return node.Pos().Errorf("scratch lists buffers for the kernels of a reference, as in `float t[N]`")
		}
		r.spec.Arguments = append(r.spec.Arguments, b)
	}
	return err
}

func (r *reader) readConstants(node yamltree.Node) (err error) {
	r.spec.Constants, err = r.readDeclarations(node, "")
	for i := range r.spec.Constants {
		if c := &r.spec.Constants[i]; c.Role == Struct {
			return c.pos.Errorf("only args can have a struct; give the content of %s as a buffer", c.Name)
		} else if c.Count == 0 {
			c.Count, c.Shape = 1, []int64{1}
		}
	}
	return err
}

// readDeclarations reads a list of arguments. For the fields of a struct, prefix is its name and a dot.
func (r *reader) readDeclarations(node yamltree.Node, prefix string) (arguments []Argument, err error) {
	for _, item := range listItems(node) {
		read := r.readDeclaration
		if item.Kind == yamltree.Mapping && len(item.Items) > 0 {
			read = r.readStruct
		}
		declared, err := read(item, prefix)
		if err != nil {
			return nil, err
		}
		for _, a := range declared {
			if slices.ContainsFunc(arguments, func(other Argument) bool { return other.Name == a.Name }) {
				return nil, item.Pos().Errorf("%s is declared twice", a.Name)
			}
			arguments = append(arguments, a)
		}
	}
	return arguments, nil
}

// readDeclaration reads a buffer or a scalar. An array in a struct gives an Argument for each element.
func (r *reader) readDeclaration(item yamltree.Node, prefix string) (arguments []Argument, err error) {
	text, _ := scalarText(item) // a list gives "", which does not match
	parts := declarationPattern.FindStringSubmatch(text)
	if parts == nil {
		return nil, item.Pos().Errorf("write an argument as `float x[N] = random` for a buffer, or `int n = N` for a scalar")
	}
	d := declaration{item.Pos(), parts[1], parts[2], parts[4], parts[5], parts[3] != ""}
	elements := ""
	if prefix != "" && !d.isBuffer && strings.HasPrefix(d.initial, "[") && strings.HasSuffix(d.initial, "]") {
		elements, d.initial = d.initial, "0"
	}
	a, err := r.buildArgument(d)
	if prefix != "" {
		a.Name, a.Role = prefix+a.Name, Field
	}
	if err != nil || elements == "" {
		return []Argument{a}, err
	}
	err = r.evalForArgument(d.pos, elements, func(v expr.Value) (err error) {
		arguments, err = arrayFields(a, asList(v))
		return err
	})
	return arguments, err
}

func (r *reader) buildArgument(d declaration) (a Argument, err error) {
	a.Name, a.pos = d.name, d.pos
	if err = r.setType(&a, d.typeName); err != nil {
		return a, d.pos.Errorf("%w", err)
	}
	if d.shape != "" {
		// x[M][N] means the same as x[M, N].
		if err := r.evalForArgument(d.pos, joinIndices(d.shape), a.setShape); err != nil {
			return a, err
		}
	}
	file, random := filePattern.FindStringSubmatch(d.initial), randomPattern.FindStringSubmatch(d.initial)
	switch {
	case d.isBuffer && file != nil:
		if err := a.setFile(r.resolvePath(strings.Join(file[1:], ""))); err != nil {
			return a, d.pos.Errorf("%w", err)
		}
		return a, nil
	case d.isBuffer && a.Count == 0, !d.isBuffer && (file != nil || random != nil):
		return a, fmt.Errorf("%s: %s needs a length, as in `%s %[2]s[N]`; to take the length from a file, write `%[2]s[] = %[2]s.npy`", d.pos, d.name, d.typeName)
	case random != nil:
		if a.Random = true; random[1] != "" {
			err = r.evalForArgument(d.pos, random[1], a.setRange)
		}
		return a, err
	case d.isBuffer && (d.initial == "" || strings.EqualFold(d.initial, "iota")):
		a.Iota, a.Blank = d.initial != "", d.initial == ""
		return a, nil
	case d.initial == "" && !slices.Contains(r.spec.sizeNames, d.name):
		return a, fmt.Errorf("%s: %s needs a value, as in `%s %[2]s = 1`, or a length, as in `%[3]s %[2]s[N]`", d.pos, d.name, d.typeName)
	case d.initial == "":
		d.initial = d.name
	}
	err = r.evalForArgument(d.pos, d.initial, func(v expr.Value) (err error) {
		a.Bits, err = a.Type.encode(v)
		return err
	})
	return a, err
}

var bracketPairPattern = regexp.MustCompile(`\]\s*\[`)

func joinIndices(shape string) string { return bracketPairPattern.ReplaceAllString(shape, ", ") }

// evalForArgument evaluates an argument's length or value, and passes the result to use. All configurations share
// the arguments, so the expression can use the sizes, but a parameter p only as min(p) or max(p).
func (r *reader) evalForArgument(pos yamltree.Position, text string, use func(expr.Value) error) error {
	values := make([]expr.Value, len(r.spec.values))
	for i, list := range r.spec.values {
		values[i] = expr.List(list...)
	}
	values = append(values, r.spec.sizes...)
	f, err := compile(pos, text, r.variableNames())
	if err != nil {
		return err
	}
	for _, word := range wordPattern.FindAllString(minMaxCallPattern.ReplaceAllString(text, "0"), -1) {
		if slices.Contains(r.parameterNames, word) {
			return f.wrapError(fmt.Errorf("all configurations share the arguments, so these cannot depend on %s; write max(%[1]s) for its largest value", word))
		}
	}
	value, err := f.Eval(values)
	if err == nil {
		err = use(value)
	}
	if err != nil {
		return f.wrapError(err)
	}
	return nil
}

func (a *Argument) setShape(v expr.Value) error {
	a.Count = 1
	for _, size := range asList(v) {
		n, err := roundUpCount(size, 1, maxElements/a.Count)
		if err != nil {
			return err
		}
		a.Count, a.Shape = a.Count*n, append(a.Shape, n)
	}
	return nil
}

func (a *Argument) setRange(v expr.Value) error {
	problem := errors.New("random takes two numbers, the lower first, as in random(0, 1)")
	if len(v.List) != 2 {
		return problem
	}
	low, lowOK := v.List[0].Number()
	high, highOK := v.List[1].Number()
	if !lowOK || !highOK || low >= high {
		return problem
	}
	a.Low, a.High = low, high
	if !a.Type.isFloat() {
		high--
	}
	if _, err := a.Type.encode(v.List[0]); err != nil {
		return err
	}
	_, err := a.Type.encode(expr.Float(high))
	return err
}

package spec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/goccy/go-yaml/ast"
	"github.com/gpudyno/gpudyno/internal/spec/expr"
)

// Argument is one of a kernel's arguments: a buffer on the device, or a scalar.
type Argument struct {
	Name string
	Type Type
	// Count is a buffer's elements, and 0 for a scalar.
	Count int64
	// Random buffers hold floats from -1 to 1, or integers from 0 to 99 (bools 0 or 1), the same in every run.
	Random bool
	// Bits is the scalar, or every element of a buffer that is not random.
	Bits uint64
}

// Type is a number type of C.
type Type struct {
	Bytes    int
	Encoding Encoding
}

// Encoding says what a Type's bits mean.
type Encoding int

// The encodings.
const (
	Signed Encoding = iota
	Unsigned
	IEEE
	BFloat
	Bool
)

var types = map[string]Type{
	"float": {4, IEEE}, "double": {8, IEEE}, "half": {2, IEEE}, "bfloat16": {2, BFloat}, "bool": {1, Bool},
	"char": {1, Signed}, "short": {2, Signed}, "int": {4, Signed}, "long": {8, Signed}, "unsigned": {4, Unsigned}, "size_t": {8, Unsigned},
	"int8": {1, Signed}, "int16": {2, Signed}, "int32": {4, Signed}, "int64": {8, Signed},
	"uint8": {1, Unsigned}, "uint16": {2, Unsigned}, "uint32": {4, Unsigned}, "uint64": {8, Unsigned},
}

// typeNamed also takes the spellings found in kernels' signatures.
func typeNamed(name string) (Type, bool) {
	words := slices.DeleteFunc(strings.Fields(strings.ToLower(name)), func(word string) bool { return word == "const" })
	unsigned := len(words) > 1 && words[0] == "unsigned"
	if unsigned {
		words = words[1:]
	}
	name = strings.NewReplacer("long long", "long", "__nv_", "", "__", "", "float16", "half", "float32", "float", "float64", "double",
		"bfloat16", "bfloat16", "size_t", "size_t", "_t", "").Replace(strings.Join(words, " "))
	t, ok := types[name]
	if unsigned {
		ok, t.Encoding = ok && t.Encoding == Signed, Unsigned
	}
	return t, ok
}

func (t Type) floatBits(x float64) uint64 {
	single := math.Float32bits(float32(x))
	switch {
	case t.Bytes == 8:
		return math.Float64bits(x)
	case t.Bytes == 4:
		return uint64(single)
	case t.Encoding == BFloat:
		return uint64((single + 0x7fff + single>>16&1) >> 16) // to nearest, ties to even
	}
	return uint64(float16.New(float32(x)).Uint16())
}

func (t Type) bits(v expr.Value) (uint64, error) {
	x, ok := v.Number()
	if !ok {
		return 0, fmt.Errorf("%s is not a number", v)
	}
	if t.Encoding == IEEE || t.Encoding == BFloat {
		if infinity := math.Inf(1); !math.IsInf(x, 0) && t.floatBits(math.Abs(x)) >= t.floatBits(infinity) {
			return 0, fmt.Errorf("%s does not fit a float of this type", v)
		}
		return t.floatBits(x), nil
	}
	least, beyond := 0.0, math.Ldexp(1, 8*t.Bytes)
	switch t.Encoding {
	case Signed:
		least, beyond = -beyond/2, beyond/2
	case Bool:
		beyond = 2
	}
	if x != math.Trunc(x) || x < least || x >= beyond {
		return 0, fmt.Errorf("%s does not fit an integer of this type", v)
	}
	return uint64(v.Int + int64(v.Float)), nil
}

// Fill writes elements into chunk, little-endian.
func (a Argument) Fill(chunk []byte, random *rand.Rand) {
	var element [8]byte
	for at := 0; at < len(chunk); at += a.Type.Bytes {
		bits := a.Bits
		switch {
		case a.Random && a.Type.Encoding == Bool:
			bits = random.Uint64N(2)
		case a.Random && a.Type.Encoding >= IEEE:
			bits = a.Type.floatBits(2*random.Float64() - 1)
		case a.Random:
			bits = random.Uint64N(100)
		}
		binary.LittleEndian.PutUint64(element[:], bits)
		copy(chunk[at:], element[:a.Type.Bytes])
	}
}

// maxElements keeps a buffer's size in bytes far from overflow. No GPU holds that many.
const maxElements = 1 << 44

var declaration = regexp.MustCompile(`^\s*([\w ]+)\s+([A-Za-z_]\w*)\s*(?:\[\s*([^=\s][^=]*)\])?\s*(?:=\s*(\S.*?))?\s*;?\s*$`)

func (r *reader) arguments(node ast.Node) error {
	for _, item := range items(node) {
		text, _ := r.scalar(item) // anything else does not match either
		parts := declaration.FindStringSubmatch(text)
		if parts == nil {
			return r.fail(item, errors.New("write an argument as `float x[N] = random` for a buffer, or `int n = N` for a scalar"))
		}
		a, err := r.argument(item, parts[1], parts[2], parts[3], parts[4])
		if err != nil {
			return err
		}
		r.spec.Arguments = append(r.spec.Arguments, a)
	}
	return nil
}

func (r *reader) argument(node ast.Node, typeName, name, shape, initial string) (a Argument, err error) {
	var known bool
	a.Name = name
	if a.Type, known = typeNamed(typeName); !known {
		return a, r.fail(node, fmt.Errorf("unknown type %q; there are %s", typeName, strings.Join(slices.Sorted(maps.Keys(types)), ", ")))
	}
	evaluate := func(text string, use func(expr.Value) error) error {
		f, err := r.compile(node, text, r.sizeNames)
		if err != nil {
			return err
		}
		value, err := f.Eval(r.spec.sizes)
		if err == nil {
			err = use(value)
		}
		if err != nil {
			return f.failed(err)
		}
		return nil
	}
	if shape != "" {
		// x[M][N] is as good as x[M * N].
		if err := evaluate("("+strings.NewReplacer("][", ") * (").Replace(shape)+")", func(v expr.Value) error {
			a.Count = 1
			for _, size := range itemsOf(v) {
				n, err := count(size, 1, maxElements/a.Count)
				if a.Count *= n; err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return a, err
		}
	}
	switch {
	case a.Count > 0 && (initial == "" || strings.EqualFold(initial, "random")):
		a.Random = initial != ""
		return a, nil
	case initial == "" && !slices.Contains(r.sizeNames, name):
		return a, r.fail(node, fmt.Errorf("%s needs a value, as in `%s %[1]s = 1`, or a length, as in `%[2]s %[1]s[N]`", name, typeName))
	case initial == "":
		initial = name
	}
	err = evaluate(initial, func(v expr.Value) (err error) {
		a.Bits, err = a.Type.bits(v)
		return err
	})
	return a, err
}

package fusion

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// spelling is a Type in CUDA and in a spec.
type spelling struct{ cuda, spec string }

var spellings = map[Type]spelling{
	F64: {"double", "double"}, F32: {"float", "float"}, F16: {"f16", "half"}, BF16: {"bf16", "bfloat16"},
	I32: {"int", "int32"}, I16: {"short", "int16"}, I8: {"signed char", "int8"}, U8: {"unsigned char", "uint8"},
}

const wholeNumber = "long long"

// formulas is by operation or function. X and Y are the operands, and T(…) a constant of their type.
var formulas = map[string]string{
	string(Add): "X + Y", string(Subtract): "X - Y", string(Multiply): "X * Y", string(Divide): "X / Y",
	string(Broadcast): "X", "identity": "X", "neg": "-X", "square": "X * X", "abs": "X < 0 ? -X : X", "relu": "X < 0 ? 0 : X",
	"exp": "exp(X)", "log": "log(X)", "sqrt": "sqrt(X)", "rsqrt": "rsqrt(X)", "tanh": "tanh(X)",
	"sigmoid": "1 / (1 + exp(-X))", "silu": "X / (1 + exp(-X))", "gelu": "X * T(0.5) * (1 + erf(X * T(0.7071067811865476)))",
	"gelu_tanh": "X * T(0.5) * (1 + tanh(T(0.7978845608028654) * (X + T(0.044715) * X * X * X)))",
}

// quickFormulas are for results of 16 bits, where memory is fast enough to wait for the others. They are within about 1e-5.
var quickFormulas = map[string]string{
	"exp": "__expf(X)", "sigmoid": "__fdividef(1, 1 + __expf(-X))", "silu": "__fdividef(X, 1 + __expf(-X))", "gelu": "X * normal_below(X)",
	"gelu_tanh": "__fdividef(X, 1 + __expf(X * fmaf(X * X, -0.0713548163f, -1.5957691216f)))",
}

// folding is a reduction: what each value X becomes, how A and B combine, and what the N values' A then gives.
type folding struct {
	each            string
	none            float64
	combine, finish string
}

var foldings = map[string]folding{
	"sum": {"X", 0, "A + B", "A"}, "mean": {"X", 0, "A + B", "A / N"},
	"max": {"X", math.Inf(-1), "A > B || A != A ? A : B", "A"}, "min": {"X", math.Inf(1), "A < B || A != A ? A : B", "A"},
	"l1": {formulas["abs"], 0, "A + B", "A"}, "l2": {"X * X", 0, "A + B", "sqrt(A)"},
}

func reduces(n Node) bool { return n.Op == Reduce || n.Op == Norm }

func formulaOf(n Node) (formula string, found bool) {
	switch n.Op {
	case Reduce, Norm:
		f, found := foldings[n.Function]
		return f.each, found
	case Activation:
		formula, found = formulas[n.Function]
	default:
		formula, found = formulas[string(n.Op)]
	}
	return formula, found
}

// arithmetic is the type in which a node computes: float, unless that would lose what its tensors hold.
func arithmetic(n Node, types []Type) string {
	formula, _ := formulaOf(n)
	if reduces(n) {
		formula += foldings[n.Function].finish
	}
	whole := !strings.ContainsAny(formula, "/(") && n.Scalar.V == math.Trunc(n.Scalar.V) && math.Abs(n.Scalar.V) <= math.MaxInt32
	switch {
	case whole && !slices.ContainsFunc(types, func(t Type) bool { return strings.Contains(string(t), "f") }):
		return wholeNumber
	case slices.Contains(types, F64) || slices.Contains(types, I32):
		return "double"
	}
	return "float"
}

// compute is a node's formula over variables.
func compute(n Node, arithmetic string, operands []string, result Type) string {
	formula, _ := formulaOf(n)
	if quick := quickFormulas[n.Function]; quick != "" && arithmetic == "float" && (result == F16 || result == BF16) {
		formula = quick
	}
	x, y := convert(arithmetic, operands[0]), constant(n.Scalar.V, arithmetic)
	if len(operands) > 1 {
		y = convert(arithmetic, operands[1])
	} else if n.ScalarFirst {
		x, y = y, x
	}
	return strings.NewReplacer("X", x, "Y", y, "T(", arithmetic+"(").Replace(formula)
}

func convert(to, value string) string {
	if strings.Contains(to, " ") {
		to = "(" + to + ")"
	}
	return to + "(" + value + ")"
}

func constant(x float64, arithmetic string) string {
	switch {
	case math.IsNaN(x):
		return convert(arithmetic, "__uint_as_float(0x7fc00000)")
	case math.IsInf(x, 0) && arithmetic == wholeNumber:
		return fmt.Sprintf("%dll", int64(math.Copysign(1<<62, x)))
	case math.IsInf(x, 0):
		return convert(arithmetic, fmt.Sprintf("__uint_as_float(%#x)", math.Float32bits(float32(x))))
	}
	return convert(arithmetic, strconv.FormatFloat(x, 'g', -1, 64))
}

package spec

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
)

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
	// E4M3 and E5M2 are the 8-bit floats.
	E4M3
	E5M2
)

var types = map[string]Type{
	"float": {4, IEEE}, "double": {8, IEEE}, "half": {2, IEEE}, "bfloat16": {2, BFloat}, "bool": {1, Bool},
	"char": {1, Signed}, "short": {2, Signed}, "int": {4, Signed}, "long": {8, Signed}, "unsigned": {4, Unsigned}, "uint": {4, Unsigned}, "size_t": {8, Unsigned},
	"fp8_e4m3": {1, E4M3}, "fp8_e5m2": {1, E5M2},
	"int8": {1, Signed}, "int16": {2, Signed}, "int32": {4, Signed}, "int64": {8, Signed},
	"uint8": {1, Unsigned}, "uint16": {2, Unsigned}, "uint32": {4, Unsigned}, "uint64": {8, Unsigned},
}

// parseType looks a type up by name. It also accepts the spellings found in kernels' signatures, such as "const
// unsigned long long" and "__nv_bfloat16".
func parseType(name string) (Type, bool) {
	words := slices.DeleteFunc(strings.Fields(strings.ToLower(name)), func(word string) bool { return word == "const" })
	unsigned := len(words) > 1 && words[0] == "unsigned"
	if unsigned {
		words = words[1:]
	}
	name = strings.NewReplacer("long long int", "long", "long long", "long", "long int", "long", "short int", "short",
		"at::", "", "c10::", "", "__nv_", "", "nv_", "", "__", "", "float16", "half", "float32", "float", "float64", "double",
		"bfloat16", "bfloat16", "size_t", "size_t", "_t", "").Replace(strings.Join(words, " "))
	t, ok := types[name]
	if unsigned {
		ok, t.Encoding = ok && t.Encoding == Signed, Unsigned
	}
	return t, ok
}

// floatBits rounds x to a floating-point type and returns its bits.
func (t Type) floatBits(x float64) uint64 {
	single := math.Float32bits(float32(x))
	switch {
	case t.Bytes == 8:
		return math.Float64bits(x)
	case t.Bytes == 4:
		return uint64(single)
	case t.isFloat8():
		return t.float8Bits(x)
	case t.Encoding == BFloat:
		return uint64((single + 0x7fff + single>>16&1) >> 16) // to nearest, ties to even
	}
	return halfBits(x)
}

// halfBits converts x to IEEE half precision. It rounds to nearest with ties to even, as CUDA and NumPy do. Arrow's
// float16 package truncates, and so is not used.
func halfBits(x float64) uint64 {
	const infinity, minExponent = 0x7c00, -13
	sign, magnitude := math.Float64bits(x)>>63<<15, min(math.Abs(x), 1<<16)
	_, exponent := math.Frexp(max(magnitude, math.Ldexp(0.5, minExponent)))
	// The rounded significand has 11 bits. Its leading bit, and any carry from rounding, add to the exponent field.
	return sign | min(uint64(exponent-minExponent)<<10+uint64(math.RoundToEven(math.Ldexp(magnitude, 11-exponent))), infinity)
}

// encode returns the bits of a number in this type, or an error if the number does not fit.
func (t Type) encode(v expr.Value) (uint64, error) {
	x, ok := v.Number()
	if !ok {
		return 0, fmt.Errorf("%s is not a number", v)
	}
	if t.isFloat() {
		overflows := !math.IsInf(x, 0) && t.floatBits(math.Abs(x)) >= t.floatBits(math.Inf(1))
		if t.isFloat8() {
			overflows = !(math.Abs(x) <= t.largestFloat8())
		}
		if overflows {
			return 0, fmt.Errorf("%s does not fit a float of this type", v)
		}
		return t.floatBits(x), nil
	}
	lowest, limit := 0.0, math.Ldexp(1, 8*t.Bytes)
	switch t.Encoding {
	case Signed:
		lowest, limit = -limit/2, limit/2
	case Bool:
		limit = 2
	}
	if x != math.Trunc(x) || x < lowest || x >= limit {
		return 0, fmt.Errorf("%s does not fit an integer of this type", v)
	}
	return uint64(v.Int + int64(v.Float)), nil
}

func errUnknownType(name string) error {
	return fmt.Errorf("unknown type %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(types)), ", "))
}

// String is the type's name in a spec.
func (t Type) String() string {
	switch t.Encoding {
	case Signed:
		return fmt.Sprint("int", 8*t.Bytes)
	case Unsigned:
		return fmt.Sprint("uint", 8*t.Bytes)
	case BFloat:
		return "bfloat16"
	case Bool:
		return "bool"
	case E4M3:
		return "fp8_e4m3"
	case E5M2:
		return "fp8_e5m2"
	}
	return map[int]string{2: "half", 4: "float", 8: "double"}[t.Bytes]
}

func (t Type) isFloat() bool { return t.Encoding == IEEE || t.Encoding == BFloat || t.isFloat8() }

// exactIntegerBits returns n such that the type holds every integer from 0 to below 2^n exactly.
func (t Type) exactIntegerBits() int {
	switch t.Encoding {
	case Signed:
		return 8*t.Bytes - 1
	case Unsigned:
		return 8 * t.Bytes
	case BFloat:
		return 8
	case Bool:
		return 1
	case E4M3:
		return 4
	case E5M2:
		return 3
	}
	return map[int]int{2: 11, 4: 24, 8: 53}[t.Bytes]
}

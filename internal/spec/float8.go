package spec

import "math"

// float8Bits converts x to an 8-bit float as CUDA's constructors do: it rounds to nearest with ties to even, and
// saturates at the largest finite value.
func (t Type) float8Bits(x float64) uint64 {
	fractionBits, minExponent := 3, -5
	if t.Encoding == E5M2 {
		fractionBits, minExponent = 2, -13
	}
	sign, magnitude := math.Float64bits(x)>>63<<7, min(math.Abs(x), t.largestFloat8())
	_, exponent := math.Frexp(max(magnitude, math.Ldexp(0.5, minExponent)))
	// The significand's leading bit, and any carry from rounding, add to the exponent field.
	return sign | (uint64(exponent-minExponent)<<fractionBits + uint64(math.RoundToEven(math.Ldexp(magnitude, fractionBits+1-exponent))))
}

func (t Type) isFloat8() bool { return t.Encoding == E4M3 || t.Encoding == E5M2 }

func (t Type) largestFloat8() float64 {
	if t.Encoding == E5M2 {
		return 57344
	}
	return 448
}

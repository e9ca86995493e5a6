package spec

import (
	"math"
	"testing"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
)

func TestFloat8RoundsToTheNearestValueWithTiesToEven(t *testing.T) {
	for name, format := range map[string]struct{ fractionBits, bias, largest int }{"__nv_fp8_e4m3": {3, 7, 0x7e}, "fp8_e5m2": {2, 15, 0x7b}} {
		typ, _ := parseType(name)
		value := func(bits int) float64 {
			exponent, fraction := bits>>format.fractionBits, bits&(1<<format.fractionBits-1)
			if exponent > 0 {
				fraction += 1 << format.fractionBits
			}
			return math.Ldexp(float64(fraction), max(exponent, 1)-format.bias-format.fractionBits)
		}
		for bits := range format.largest {
			middle := (value(bits) + value(bits+1)) / 2
			for x, want := range map[float64]int{value(bits): bits, middle * 0.999: bits, middle: bits + bits%2, middle * 1.001: bits + 1, -value(bits + 1): 0x80 | (bits + 1)} {
				if got, err := typ.encode(expr.Float(x)); got != uint64(want) || err != nil {
					t.Errorf("%s: %g gives %#x, want %#x; %v", name, x, got, want, err)
				}
			}
		}
		if _, err := typ.encode(expr.Float(2 * value(format.largest))); err == nil {
			t.Errorf("%s takes a number that is too large", name)
		}
	}
}

package expr

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

func arithmetic(operator string, a, b Value) (Value, error) {
	x, aNumber := a.Number()
	y, bNumber := b.Number()
	switch {
	case !aNumber || !bNumber:
		return sequenceArithmetic(operator, a, b)
	case y == 0 && (operator == "/" || operator == "//" || operator == "%"), operator == "**" && x == 0 && y < 0:
		return Value{}, errZero
	case a.whole() && b.whole() && operator != "/" && (operator != "**" || y >= 0):
		n, err := wholeOperators[operator](a.Int, b.Int)
		if a.Kind == KindBool && b.Kind == KindBool && (operator == "&" || operator == "|" || operator == "^") {
			return Bool(n != 0), err
		}
		return Int(n), err
	case a.whole() && b.whole() && operator == "/" && max(math.Abs(x), math.Abs(y)) >= exactInts:
		quotient, _ := big.NewRat(a.Int, b.Int).Float64()
		return Float(quotient), nil
	}
	var result float64
	switch operator {
	case "+":
		result = x + y
	case "-":
		result = x - y
	case "*":
		result = x * y
	case "/":
		result = x / y
	case "//":
		result = floatFloorDivide(x, y)
	case "%":
		result = floatModulo(x, y)
	case "**":
		result = math.Pow(x, y)
	default:
		return Value{}, unsupported(operator, a, b)
	}
	return toFloat(result)
}

// floatModulo has the sign of the divisor, as in Python and unlike in Go.
func floatModulo(x, y float64) float64 {
	rest := math.Mod(x, y)
	if rest != 0 && (rest < 0) != (y < 0) {
		rest += y
	}
	return rest
}

// floatFloorDivide agrees with floatModulo, which the floor of x / y does not: 1 // 0.1 is 9.
func floatFloorDivide(x, y float64) float64 {
	rest := math.Mod(x, y)
	quotient := (x - rest) / y
	if rest != 0 && (rest < 0) != (y < 0) {
		quotient--
	}
	whole := math.Floor(quotient)
	if quotient-whole > 0.5 {
		whole++
	}
	return whole
}

// wholeOperators are those that give an integer for two integers. ** does so for an exponent from 0.
var wholeOperators = map[string]func(x, y int64) (int64, error){
	"+":  func(x, y int64) (int64, error) { return checked(x+y, (x+y > x) == (y > 0)) },
	"-":  func(x, y int64) (int64, error) { return checked(x-y, (x-y < x) == (y > 0)) },
	"*":  multiply,
	"**": power,
	"&":  func(x, y int64) (int64, error) { return x & y, nil },
	"|":  func(x, y int64) (int64, error) { return x | y, nil },
	"^":  func(x, y int64) (int64, error) { return x ^ y, nil },
	"%":  modulo,
	"//": func(x, y int64) (int64, error) {
		rest, err := modulo(x, y)
		if err != nil {
			return 0, err
		}
		if rest != x%y {
			return x/y - 1, nil
		}
		return checked(x/y, x != math.MinInt64 || y != -1)
	},
	"<<": func(x, y int64) (int64, error) {
		if y < 0 {
			return 0, errShift
		}
		return checked(x<<y, x<<y>>y == x)
	},
	">>": func(x, y int64) (int64, error) {
		if y < 0 {
			return 0, errShift
		}
		return x >> y, nil
	},
}

func multiply(x, y int64) (int64, error) {
	narrow := x == int64(int32(x)) && y == int64(int32(y)) // which spares a slow division
	return checked(x*y, narrow || x == 0 || x*y/x == y && (x != -1 || y != math.MinInt64))
}

func modulo(x, y int64) (int64, error) {
	if y == 0 {
		return 0, errZero
	}
	rest := x % y
	if rest != 0 && (rest < 0) != (y < 0) {
		rest += y
	}
	return rest, nil
}

func checked(result int64, fits bool) (int64, error) {
	if !fits {
		return 0, errOverflow
	}
	return result, nil
}

func power(base, exponent int64) (result int64, err error) {
	// Past 64, any base but 0, 1 and -1 has overflowed, and for those only the parity counts.
	result, exponent = 1, min(exponent, 64+exponent%2)
	for ; exponent > 0 && err == nil; exponent-- {
		result, err = multiply(result, base)
	}
	return result, err
}

func relation(operator string, a, b Value) (bool, error) {
	if operator == "in" || operator == "not in" {
		switch {
		case b.Kind == KindList:
			return slices.ContainsFunc(b.List, func(item Value) bool { return Equal(a, item) }) == (operator == "in"), nil
		case a.Kind == KindStr && b.Kind == KindStr:
			return strings.Contains(b.Str, a.Str) == (operator == "in"), nil
		}
		return false, unsupported(operator, a, b)
	}
	order, ordered := compare(a, b)
	switch {
	case operator == "==" || operator == "!=":
		return (order == 0) == (operator == "=="), nil
	case !ordered:
		return false, unsupported(operator, a, b)
	case order == 0:
		return len(operator) == 2, nil
	}
	return (order < 0) == (operator[0] == '<'), nil
}

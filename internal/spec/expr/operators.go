package expr

import (
	"errors"
	"math"
	"slices"
	"strings"
)

func arithmetic(operator string, a, b Value) (Value, error) {
	x, aNumber := a.Number()
	y, bNumber := b.Number()
	switch {
	case operator == "+" && a.Kind == KindList && b.Kind == KindList:
		return Value{Kind: KindList, List: slices.Concat(a.List, b.List)}, nil
	case operator == "+" && a.Kind == KindStr && b.Kind == KindStr:
		return Str(a.Str + b.Str), nil
	case !aNumber || !bNumber:
		return Value{}, unsupported(operator, a, b)
	case y == 0 && (operator == "/" || operator == "//" || operator == "%"), operator == "**" && x == 0 && y < 0:
		return Value{}, errZero
	case a.whole() && b.whole() && operator != "/" && (operator != "**" || y >= 0):
		n, err := wholeArithmetic(operator, a.Int, b.Int)
		return Int(n), err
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
		result = math.Round((x - floatModulo(x, y)) / y)
	case "%":
		result = floatModulo(x, y)
	case "**":
		result = math.Pow(x, y)
	default:
		return Value{}, unsupported(operator, a, b)
	}
	if math.IsInf(result, 0) || math.IsNaN(result) {
		return Value{}, errors.New("the result is not a finite number")
	}
	return Float(result), nil
}

// floatModulo has the sign of the divisor, as in Python and unlike in Go.
func floatModulo(x, y float64) float64 {
	rest := math.Mod(x, y)
	if rest != 0 && (rest < 0) != (y < 0) {
		rest += y
	}
	return rest
}

func wholeArithmetic(operator string, x, y int64) (int64, error) {
	switch operator {
	case "+":
		return checked(x+y, (x+y > x) == (y > 0))
	case "-":
		return checked(x-y, (x-y < x) == (y > 0))
	case "*":
		return checked(x*y, x == 0 || x*y/x == y && (x != -1 || y != math.MinInt64))
	case "//", "%":
		quotient, rest := x/y, x%y
		if rest != 0 && (rest < 0) != (y < 0) {
			quotient, rest = quotient-1, rest+y
		}
		if operator == "%" {
			return rest, nil
		}
		return checked(quotient, x != math.MinInt64 || y != -1)
	case "**":
		return power(x, y)
	case "&":
		return x & y, nil
	case "|":
		return x | y, nil
	case "^":
		return x ^ y, nil
	}
	if y < 0 {
		return 0, errors.New("negative shift count")
	}
	if operator == ">>" {
		return x >> y, nil
	}
	return checked(x<<y, x<<y>>y == x)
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
		result, err = wholeArithmetic("*", result, base)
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

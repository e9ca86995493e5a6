package expr

import (
	"errors"
	"math"
	"slices"
)

var functions = map[string]func([]Value) (Value, error){
	"min": extreme("<"), "max": extreme(">"), "range": rangeOf,
	"ceil": rounding(math.Ceil), "floor": rounding(math.Floor), "int": rounding(math.Trunc), "round": rounding(math.RoundToEven),
	"sqrt": ofNumber(func(_ Value, x float64) (Value, error) { return toFloat(math.Sqrt(x)) }),
	"log2": ofNumber(func(_ Value, x float64) (Value, error) { return toFloat(math.Log2(x)) }),
	"pow":  ofTwo(func(a, b Value) (Value, error) { return arithmetic("**", a, b) }),
	"list": ofList(func(items []Value) (Value, error) { return List(items...), nil }),
	"len":  ofList(func(items []Value) (Value, error) { return Int(int64(len(items))), nil }),
	"sum":  folding("+", 0), "prod": folding("*", 1),
	"any": ofList(func(items []Value) (Value, error) { return Bool(slices.ContainsFunc(items, Value.True)), nil }),
	"all": ofList(func(items []Value) (Value, error) {
		return Bool(!slices.ContainsFunc(items, func(v Value) bool { return !v.True() })), nil
	}),
	"abs": ofNumber(func(v Value, x float64) (Value, error) {
		if x < 0 {
			return arithmetic("-", Int(0), v)
		}
		return arithmetic("+", Int(0), v)
	}),
	"float": ofNumber(func(_ Value, x float64) (Value, error) { return Float(x), nil }),
}

// floatPower is math.pow, which unlike pow never gives an integer.
var floatPower = ofTwo(func(a, b Value) (Value, error) {
	if x, ok := a.Number(); ok {
		a = Float(x)
	}
	return arithmetic("**", a, b)
})

func ofTwo(f func(a, b Value) (Value, error)) func([]Value) (Value, error) {
	return func(args []Value) (Value, error) {
		if len(args) != 2 {
			return Value{}, errors.New("takes two numbers")
		}
		return f(args[0], args[1])
	}
}

func ofList(f func([]Value) (Value, error)) func([]Value) (Value, error) {
	return func(args []Value) (Value, error) {
		if len(args) != 1 || args[0].Kind != KindList {
			return Value{}, errors.New("takes one list")
		}
		return f(args[0].List)
	}
}

func folding(operator string, start int64) func([]Value) (Value, error) {
	return ofList(func(items []Value) (result Value, err error) {
		result = Int(start)
		for i := 0; i < len(items) && err == nil; i++ {
			result, err = arithmetic(operator, result, items[i])
		}
		return result, err
	})
}

func ofNumber(f func(Value, float64) (Value, error)) func([]Value) (Value, error) {
	return func(args []Value) (Value, error) {
		if len(args) == 1 {
			if x, ok := args[0].Number(); ok {
				return f(args[0], x)
			}
		}
		return Value{}, errors.New("takes one number")
	}
}

func rounding(round func(float64) float64) func([]Value) (Value, error) {
	return ofNumber(func(v Value, x float64) (Value, error) {
		if v.whole() {
			return Int(v.Int), nil
		}
		return toInt(round(x))
	})
}

func extreme(operator string) func([]Value) (Value, error) {
	return func(args []Value) (Value, error) {
		if len(args) == 1 {
			args = args[0].List
		}
		if len(args) == 0 {
			return Value{}, errors.New("takes several values, or a list that is not empty")
		}
		best := args[0]
		for _, v := range args[1:] {
			better, err := relation(operator, v, best)
			if err != nil {
				return Value{}, err
			}
			if better {
				best = v
			}
		}
		return best, nil
	}
}

func rangeOf(args []Value) (Value, error) {
	if len(args) == 1 {
		args = []Value{Int(0), args[0]}
	}
	if len(args) == 2 {
		args = []Value{args[0], args[1], Int(1)}
	}
	if len(args) != 3 || !args[0].whole() || !args[1].whole() || !args[2].whole() || args[2].Int == 0 {
		return Value{}, errors.New("takes whole numbers: a stop, or a start, a stop and a step that is not 0")
	}
	start, stop, step := args[0].Int, args[1].Int, args[2].Int
	list := List()
	for n, err := start, error(nil); err == nil && (step > 0 && n < stop || step < 0 && n > stop); n, err = wholeOperators["+"](n, step) {
		if len(list.List) == maxItems {
			return Value{}, errTooLong
		}
		list.List = append(list.List, Int(n))
	}
	return list, nil
}

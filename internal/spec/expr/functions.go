package expr

import (
	"errors"
	"fmt"
	"math"
)

// maxRange is more values than a parameter of any space that could be searched has.
const maxRange = 100_000

var functions = map[string]func([]Value) (Value, error){
	"min": extreme("<"), "max": extreme(">"), "range": rangeOf,
	"ceil": rounding(math.Ceil), "floor": rounding(math.Floor), "int": rounding(math.Trunc),
	"abs": ofNumber(func(v Value, x float64) (Value, error) {
		if x < 0 {
			return arithmetic("-", Int(0), v)
		}
		return arithmetic("+", Int(0), v)
	}),
	"float": ofNumber(func(_ Value, x float64) (Value, error) { return Float(x), nil }),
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
	n := math.Ceil((float64(stop) - float64(start)) / float64(step))
	if n > maxRange {
		return Value{}, fmt.Errorf("gives more than the limit of %d values", maxRange)
	}
	list := Value{Kind: KindList}
	for i := range int64(max(n, 0)) {
		list.List = append(list.List, Int(start+i*step))
	}
	return list, nil
}

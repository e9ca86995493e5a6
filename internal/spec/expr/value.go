package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Kind is a Value's type.
type Kind string

// The kinds, as Python names them. Tuples are lists.
const (
	KindInt   Kind = "int"
	KindFloat Kind = "float"
	KindBool  Kind = "bool"
	KindStr   Kind = "str"
	KindList  Kind = "list"
)

// Value is a Python value. Only the field of its Kind is set; a bool is an Int of 0 or 1.
type Value struct {
	Kind  Kind
	Int   int64
	Float float64
	Str   string
	List  []Value
}

// Int returns n as a Value.
func Int(n int64) Value { return Value{Kind: KindInt, Int: n} }

// Float returns x as a Value.
func Float(x float64) Value { return Value{Kind: KindFloat, Float: x} }

// Bool returns b as a Value.
func Bool(b bool) Value {
	if b {
		return Value{Kind: KindBool, Int: 1}
	}
	return Value{Kind: KindBool}
}

// Str returns s as a Value.
func Str(s string) Value { return Value{Kind: KindStr, Str: s} }

// True is Python's truth value.
func (v Value) True() bool { return v.Int != 0 || v.Float != 0 || v.Str != "" || len(v.List) > 0 }

func (v Value) whole() bool { return v.Kind == KindInt || v.Kind == KindBool }

// Number returns an int, bool or float as a float.
func (v Value) Number() (float64, bool) {
	return float64(v.Int) + v.Float, v.whole() || v.Kind == KindFloat
}

// String writes the value as C++ source. A string is its bare text, so that it can name a type.
func (v Value) String() string {
	switch v.Kind {
	case KindFloat:
		text := strconv.FormatFloat(v.Float, 'g', -1, 64)
		if !strings.ContainsAny(text, ".eIN") {
			text += ".0"
		}
		return text
	case KindBool:
		return strconv.FormatBool(v.True())
	case KindStr:
		return v.Str
	case KindList:
		items := make([]string, len(v.List))
		for i, item := range v.List {
			items[i] = item.String()
		}
		return "{" + strings.Join(items, ", ") + "}"
	default:
		return strconv.FormatInt(v.Int, 10)
	}
}

var (
	errZero     = errors.New("division by zero")
	errOverflow = errors.New("the result does not fit 64 bits")
)

// compare orders two values. Values of different types are unequal, and have no order.
func compare(a, b Value) (order int, ordered bool) {
	x, aNumber := a.Number()
	y, bNumber := b.Number()
	switch {
	case a.whole() && b.whole():
		return cmp.Compare(a.Int, b.Int), true
	case aNumber && bNumber:
		return cmp.Compare(x, y), true
	case a.Kind != b.Kind:
		return 1, false
	case a.Kind == KindStr:
		return strings.Compare(a.Str, b.Str), true
	}
	for i := range min(len(a.List), len(b.List)) {
		if order, ordered := compare(a.List[i], b.List[i]); order != 0 {
			return order, ordered
		}
	}
	return cmp.Compare(len(a.List), len(b.List)), true
}

// Equal is Python's ==.
func Equal(a, b Value) bool {
	order, _ := compare(a, b)
	return order == 0
}

func unsupported(operator string, a, b Value) error {
	return fmt.Errorf("%s does not work on %s and %s", operator, a.Kind, b.Kind)
}

func toInt(x float64) (Value, error) {
	if !(math.Abs(x) < 1<<63) {
		return Value{}, errOverflow
	}
	return Int(int64(x)), nil
}

package fusion

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The short forms of tensors and nodes expand to the mappings that they stand for.
var (
	sizeNamePattern = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)
	tensorPattern   = regexp.MustCompile(`^(\w*)\s*\[([^\]]*)\]\s*([\w -]*?)\s*(?:\(([^)]*)\))?$`)
	callPattern     = regexp.MustCompile(`^(\w[\w -]*?)\s*\((.*)\)$`)
	operandPattern  = `([\pL_][\pL\d_.]*|[-+]?[\d.]+(?:[eE][-+]?\d+)?)`
	infixPattern    = regexp.MustCompile(`^` + operandPattern + `\s*([-+*/@])\s*` + operandPattern + `$`)
)

func (it item) field(key, text string) item {
	return item{line: it.line, key: key, shape: textItem, text: text}
}

// expandTensor reads "f32[M, N]", perhaps with a layout such as "strided(N, 1)". Unknown dims are "[?]".
func expandTensor(it item) (item, error) {
	parts := tensorPattern.FindStringSubmatch(strings.TrimSpace(it.text))
	if parts == nil {
		return it, it.errorf("want a type and dims, such as x: f32[M, N] or x: bf16[M, N] column_major, not %.60q", it.text)
	}
	it.shape, it.items = mappingItem, []item{it.field("type", parts[1]), it.field("layout", parts[3]), it.field("dims", parts[2])}
	if strings.TrimSpace(parts[2]) == "?" {
		it.items[2] = it.field("unknown_dims", "true")
	}
	if fold(parts[3]) == string(Blocked) {
		it.items = append(it.items, it.field("block", parts[4]))
	} else {
		it.items = append(it.items, it.field("strides", parts[4]))
	}
	return it, nil
}

// splitAssignment cuts "y = relu(x)" in two. In "y: relu(x)" the node's name is also its output's.
func splitAssignment(text, name string) (outputs, operation string) {
	left, right, found := strings.Cut(text, "=")
	if !found || strings.Contains(left, "(") {
		left, right = name, text
	}
	return strings.TrimSpace(left), strings.TrimSpace(right)
}

// expandNode reads "add(x, b)", "sum(y, axes=[0, 1])" or "y * 0.5".
func expandNode(it item, outputs, right string) (item, error) {
	var op string
	var arguments []string
	if parts := callPattern.FindStringSubmatch(right); parts != nil {
		op, arguments = parts[1], splitCommas(parts[2])
	} else if parts := infixPattern.FindStringSubmatch(right); parts != nil {
		op, arguments = string([]Op{Add, Subtract, Multiply, Divide, MatMul}[strings.Index("+-*/@", parts[2])]), []string{parts[1], parts[3]}
	} else {
		return it, it.errorf("want one operation, such as y = relu(x) or z = y * 0.5, not %.60q", it.text)
	}
	inputs, settings := item{line: it.line, key: "inputs", shape: listItem}, []item{}
	for i, argument := range arguments {
		key, value, isSetting := strings.Cut(argument, "=")
		_, notNumber := strconv.ParseFloat(argument, 64)
		switch {
		case isSetting:
			settings = append(settings, it.field(strings.TrimSpace(key), strings.TrimSpace(value)))
		case strings.ContainsAny(argument, "()[]+*@") && notNumber != nil:
			return it, it.errorf("want one operation a node; give %.60q a node of its own", argument)
		case notNumber != nil || sizeNamePattern.MatchString(argument): // inf and nan are names here
			inputs.items = append(inputs.items, it.field("", argument))
		default:
			if known, _, _ := operationNamed(op); i == 0 && (known == Subtract || known == Divide) {
				settings = append(settings, it.field("scalar_first", "true"))
			}
			settings = append(settings, it.field("scalar", argument))
		}
	}
	it.shape, it.items = mappingItem, append([]item{it.field("outputs", outputs), it.field("op", op), inputs}, settings...)
	return it, nil
}

// splitCommas cuts at the commas outside brackets, and trims the parts.
func splitCommas(text string) (parts []string) {
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '[' || r == '(':
			depth++
		case r == ']' || r == ')':
			depth--
		case r == ',' && depth == 0:
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
		}
	}
	if last := strings.TrimSpace(text[start:]); last != "" {
		parts = append(parts, last)
	}
	return parts
}

// list returns a list's items. Text is a list of what its commas separate, in brackets or not.
func (it item) list() []item {
	switch it.shape {
	case listItem:
		return it.items
	case textItem:
		var items []item
		text := it.text
		if strings.HasPrefix(text, "[") || strings.HasPrefix(text, "(") {
			text = strings.Trim(text, "[]()")
		}
		for _, part := range splitCommas(text) {
			items = append(items, it.field(it.key, part))
		}
		return items
	}
	return []item{it}
}

func textField[T ~string](target *T) func(item) error {
	return func(it item) error {
		if it.shape != textItem {
			return it.errorf("want a single value here")
		}
		*target = T(it.text)
		return nil
	}
}

func namesField(target *[]string) func(item) error {
	return func(it item) error {
		return readEach(it.list(), target, func(it item, name *string) error { return textField(name)(it) })
	}
}

func flagField(target *bool) func(item) error {
	return func(it item) error {
		at := slices.Index([]string{"false", "true", "no", "yes"}, strings.ToLower(it.text))
		if at < 0 {
			return it.errorf("%s takes true or false, not %.60q", it.key, it.text)
		}
		*target = at%2 == 1
		return nil
	}
}

func numberField(target *float64) func(item) error {
	return func(it item) (err error) {
		if *target, err = parseQuantity(it.text); err != nil {
			return it.errorf("%s: %w", it.key, err)
		}
		return nil
	}
}

// wholeField reads a whole number, a size's name, or a product of those.
func (r *graphReader) wholeField(target *int64) func(item) error {
	return func(it item) error {
		product := 1.0
		for factor := range strings.SplitSeq(it.text, "*") {
			size, isSize := r.sizes[strings.TrimSpace(factor)]
			number, err := float64(size), error(nil)
			if !isSize {
				number, err = parseQuantity(factor)
			}
			if err != nil || number != math.Trunc(number) {
				return it.errorf("want a whole number, a name under sizes or a product of those, not %.60q", it.text)
			}
			product *= number
		}
		if !(math.Abs(product) < 1<<53) {
			return it.errorf("%.60q is too large", it.text)
		}
		*target = int64(product)
		return nil
	}
}

func (r *graphReader) wholesField(target *[]int64) func(item) error {
	return func(it item) error {
		return readEach(it.list(), target, func(it item, n *int64) error { return r.wholeField(n)(it) })
	}
}

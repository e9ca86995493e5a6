package fusion

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

func dimsText(dims []int64) string { return strings.ReplaceAll(fmt.Sprint(dims), " ", ", ") }

// countOf multiplies sizes, as a float so that it cannot overflow.
func countOf(dims []int64) float64 {
	count := 1.0
	for _, dim := range dims {
		count *= float64(dim)
	}
	return count
}

// stretches reports whether dims broadcast to target.
func stretches(dims, target []int64) bool {
	offset := len(target) - len(dims)
	for i, dim := range dims {
		if offset < 0 || dim != 1 && dim != target[offset+i] {
			return false
		}
	}
	return true
}

// jointDims is what two shapes broadcast to.
func jointDims(a, b []int64) ([]int64, bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	joint := slices.Clone(a)
	for i, dim := range b {
		at := len(a) - len(b) + i
		joint[at] = max(joint[at], dim)
	}
	return joint, stretches(a, joint) && stretches(b, joint)
}

// promote returns the narrowest type that holds the values of both, as NumPy does.
func promote(a, b Type) Type {
	holds := func(wide, narrow Type) bool {
		return wide == narrow || narrow == "" || wide.bytes() > narrow.bytes() && (!wide.whole() || narrow.whole())
	}
	for _, t := range []Type{a, b, I16, F32} {
		if holds(t, a) && holds(t, b) {
			return t
		}
	}
	return F64
}

func (t Type) whole() bool { return t == I32 || t == I16 || t == I8 || t == U8 }

// resultType is the type of an output that is not declared.
func (s *vertex) resultType() (t Type) {
	for _, in := range s.operands {
		t = promote(t, in.Type)
	}
	fractional := s.Op == Divide || s.Op == Norm || s.Op == Normalize || s.Op == BatchNorm || s.Scalar.V != math.Trunc(s.Scalar.V) ||
		s.Op != Custom && !slices.Contains([]string{"", "sum", "max", "min", "relu", "square", "abs", "neg", "identity"}, s.Function)
	if t.whole() && fractional {
		return promote(t, F16)
	}
	if t.whole() && s.Op == Reduce && s.Function == "sum" {
		return I32
	}
	return t
}

// inferShapes gives the node's outputs their dims and type, or checks those that they have.
func (s *vertex) inferShapes() error {
	result := Tensor{Type: s.resultType()}
	result.UnknownDims = slices.ContainsFunc(s.operands, func(in *array) bool { return in.UnknownDims })
	switch {
	case s.Op == Broadcast && !s.writes[0].shaped:
		return fmt.Errorf("declare the tensor %q, to say what it is broadcast to", s.Outputs[0])
	case s.Op == Custom:
		dims, err := broadcastAll(s.operands)
		result.UnknownDims = result.UnknownDims || err != nil || s.kind != Elementwise || len(s.operands) == 0
		if !result.UnknownDims {
			result.Dims = dims
		}
	case !result.UnknownDims:
		var err error
		if result.Dims, err = s.resultDims(); err != nil {
			return err
		}
	}
	if result.UnknownDims && (s.kind == Elementwise || s.kind == transposing) && !slices.ContainsFunc(s.operands, (*array).sizeless) {
		for _, in := range s.operands {
			result.Bytes = max(result.Bytes, int64(in.size))
		}
	}
	for _, out := range s.writes {
		if !out.shaped {
			result.Name = out.Name
			if err := out.declare(result); err != nil {
				return fmt.Errorf("its output %.200q: %w", out.Name, err)
			}
		} else if s.Op != Custom && !result.UnknownDims && !out.UnknownDims && !slices.Equal(out.Dims, result.Dims) {
			return fmt.Errorf("its result is %s, which does not fit %s", dimsText(result.Dims), out.describe())
		}
	}
	return nil
}

func (b *array) describe() string { return fmt.Sprintf("%q %s", b.Name, dimsText(b.Dims)) }

func broadcastAll(operands []*array) (dims []int64, err error) {
	for _, in := range operands {
		var ok bool
		if dims, ok = jointDims(dims, in.Dims); !ok {
			return nil, fmt.Errorf("the shapes of %s and %s do not broadcast", operands[0].describe(), in.describe())
		}
	}
	return dims, nil
}

func (s *vertex) resultDims() ([]int64, error) {
	in := s.operands[0]
	switch s.Op {
	case MatMul:
		return productDims(s.operands)
	case Convolution:
		return s.convolutionDims()
	case Transpose:
		return s.transposedDims()
	case Reduce, Norm:
		return s.reducedDims()
	case BatchNorm, Normalize:
		return in.Dims, s.checkNormalization()
	case Broadcast:
		out := s.writes[0]
		if !out.UnknownDims && !stretches(in.Dims, out.Dims) {
			return nil, fmt.Errorf("the shape of %s does not broadcast to %s", in.describe(), out.describe())
		}
		return out.Dims, nil
	}
	return broadcastAll(s.operands)
}

func productDims(operands []*array) ([]int64, error) {
	a, b := operands[0].Dims, operands[1].Dims
	batchA, batchB := max(len(a)-2, 0), max(len(b)-2, 0)
	dims, ok := jointDims(a[:batchA], b[:batchB])
	if !ok || len(a) == 0 || len(b) == 0 || a[len(a)-1] != b[batchB] {
		return nil, fmt.Errorf("the shapes of %s and %s do not fit a matrix product", operands[0].describe(), operands[1].describe())
	}
	dims = slices.Concat(dims, a[batchA:len(a)-1], b[batchB+1:])
	if len(operands) == 3 && !stretches(operands[2].Dims, dims) {
		return nil, fmt.Errorf("the shape of the bias %s does not broadcast to %s", operands[2].describe(), dimsText(dims))
	}
	return dims, nil
}

func (s *vertex) convolutionDims() ([]int64, error) {
	x, w, groups := s.operands[0].Dims, s.operands[1].Dims, max(s.Groups, 1)
	misfit := func(why string) error {
		return fmt.Errorf("the shapes of %s and %s do not fit a convolution: %s", s.operands[0].describe(), s.operands[1].describe(), why)
	}
	if len(x) < 3 || len(w) != len(x) || x[1]%groups != 0 || x[1]/groups != w[1] || w[0]%groups != 0 {
		return nil, misfit("it takes [N, C, ...] and [K, C/groups, ...]")
	}
	if len(s.operands) == 3 && !slices.Equal(s.operands[2].Dims, w[:1]) {
		return nil, fmt.Errorf("the shape of the bias %s must be %s", s.operands[2].describe(), dimsText(w[:1]))
	}
	const most = 1 << 20 // so that dilation times a size cannot overflow
	spatial := len(x) - 2
	if max(len(s.Stride), len(s.Padding), len(s.Dilation)) > spatial {
		return nil, fmt.Errorf("stride, padding and dilation each take one number, or %d", spatial)
	}
	dims := []int64{x[0], w[0]}
	for axis := range spatial {
		settings := [3]int64{1, 0, 1}
		for i, list := range [][]int64{s.Stride, s.Padding, s.Dilation} {
			if len(list) > 1 && len(list) < spatial || !within(list, settings[i], most) {
				return nil, fmt.Errorf("stride and dilation take 1 to %d and padding 0 to %[1]d, once or for each of %d axes", most, spatial)
			}
			if len(list) > 0 {
				settings[i] = list[min(axis, len(list)-1)]
			}
		}
		stride, padding, dilation := settings[0], settings[1], settings[2]
		room := x[2+axis] + 2*padding - dilation*(w[2+axis]-1) - 1
		if room < 0 {
			return nil, misfit("the filter is larger than the padded input")
		}
		dims = append(dims, room/stride+1)
	}
	return dims, nil
}

// settleAxes replaces the node's axes by a copy without negative ones, or if it has none by the default.
func (s *vertex) settleAxes(otherwise ...int) error {
	in, given := s.operands[0], s.Axes
	if len(given) == 0 {
		given = otherwise
	}
	s.Axes = nil
	for _, axis := range given {
		at := axis
		if at < 0 {
			at += len(in.Dims)
		}
		if at < 0 || at >= len(in.Dims) {
			return fmt.Errorf("%s has no axis %d", in.describe(), axis)
		}
		if slices.Contains(s.Axes, at) {
			return fmt.Errorf("axis %d is given twice", at)
		}
		s.Axes = append(s.Axes, at)
	}
	if s.Op != Transpose {
		slices.Sort(s.Axes)
	}
	return nil
}

func axesFrom(first, rank int) (axes []int) {
	for axis := first; axis < rank; axis++ {
		axes = append(axes, axis)
	}
	return axes
}

func (s *vertex) transposedDims() (dims []int64, err error) {
	in := s.operands[0]
	if err := s.settleAxes(append(axesFrom(0, len(in.Dims)-2), -1, -2)...); err != nil {
		return nil, err
	}
	if len(s.Axes) != len(in.Dims) {
		return nil, fmt.Errorf("axes must give the new order of all the axes of %s", in.describe())
	}
	for _, axis := range s.Axes {
		dims = append(dims, in.Dims[axis])
	}
	return dims, nil
}

func (s *vertex) reducedDims() (dims []int64, err error) {
	if err := s.settleAxes(-1); err != nil {
		return nil, err
	}
	for axis, dim := range s.operands[0].Dims {
		if !slices.Contains(s.Axes, axis) {
			dims = append(dims, dim)
		} else if s.KeepDims {
			dims = append(dims, 1)
		}
	}
	return dims, nil
}

func (s *vertex) checkNormalization() error {
	in := s.operands[0]
	byChannel := s.Op == BatchNorm || s.Function == "group"
	axes := []int{-1}
	switch {
	case byChannel && len(in.Dims) < 2:
		return fmt.Errorf("the shape of %s must be [N, C, ...]", in.describe())
	case byChannel && in.Dims[1]%max(s.Groups, 1) != 0:
		return fmt.Errorf("%d groups do not divide the channels of %s", s.Groups, in.describe())
	case s.Op == BatchNorm && len(s.operands) == 4:
		return errors.New("batch_norm takes a mean and a variance together, after the scale and the bias")
	case s.Op == BatchNorm:
		axes = append(axesFrom(2, len(in.Dims)), 0)
	case byChannel:
		axes = axesFrom(1, len(in.Dims))
	}
	for _, weights := range s.operands[1:] {
		if byChannel && !slices.Equal(weights.Dims, in.Dims[1:2]) || !byChannel && !stretches(weights.Dims, in.Dims) {
			return fmt.Errorf("the shape of %s does not fit %s", weights.describe(), in.describe())
		}
	}
	return s.settleAxes(axes...)
}

// Package fusion plans which operations of a graph to run as one kernel, prices that, and writes
// the CUDA of elementwise groups. It needs no GPU and no database. docs/fusion.md describes the graph's file.
package fusion

import "github.com/gpudyno/gpudyno/schemas"

// Graph is operations and the tensors that they pass on.
type Graph struct {
	Name    string   `json:"name,omitempty"`
	Tensors []Tensor `json:"tensors"`
	// Nodes can be in any order, except that those which use a tensor that is written more than once run as listed.
	Nodes []Node `json:"nodes"`
	// Edges adds to those that follow from the tensors.
	Edges []Edge `json:"edges,omitempty"`
	// Outputs names tensors that are needed afterwards, besides those that no node reads.
	Outputs []string `json:"outputs,omitempty"`
}

// Tensor is an array in GPU memory. One that a node writes need not be declared.
type Tensor struct {
	Name string `json:"name"`
	// Dims is empty for a single number.
	Dims   []int64 `json:"dims"`
	Type   Type    `json:"type"`
	Layout Layout  `json:"layout,omitempty"`
	// Strides, in elements, is for Strided, and Block for Blocked.
	Strides []int64 `json:"strides,omitempty"`
	Block   []int64 `json:"block,omitempty"`
}

// Type is the type of a tensor's elements.
type Type string

// The values of Type.
const (
	F64  Type = "f64"
	F32  Type = "f32"
	F16  Type = "f16"
	BF16 Type = "bf16"
	I32  Type = "i32"
	I16  Type = "i16"
	I8   Type = "i8"
	U8   Type = "u8"
)

func (t Type) bytes() int64 {
	return map[Type]int64{F64: 8, F32: 4, F16: 2, BF16: 2, I32: 4, I16: 2, I8: 1, U8: 1}[t]
}

// Layout says how a tensor lies in memory. Empty is RowMajor.
type Layout string

// The values of Layout.
const (
	RowMajor    Layout = "row_major"
	ColumnMajor Layout = "column_major"
	Blocked     Layout = "blocked"
	Strided     Layout = "strided"
)

// Op is what a node does.
type Op string

// The values of Op. Add to Divide are elementwise, for matrices too, and broadcast as NumPy does.
const (
	MatMul    Op = "matmul"
	Add       Op = "add"
	Subtract  Op = "subtract"
	Multiply  Op = "multiply"
	Divide    Op = "divide"
	Transpose Op = "transpose"
	// Norm has the Function l1 or l2.
	Norm Op = "norm"
	// Reduce has the Function sum, mean, max or min.
	Reduce Op = "reduce"
	// Broadcast stretches its input to its declared output.
	Broadcast   Op = "broadcast"
	Convolution Op = "convolution"
	// Activation is any function of one element: relu, gelu, gelu_tanh, silu, sigmoid, tanh, exp,
	// log, sqrt, rsqrt, square, abs, neg, or identity, which converts to its output's type.
	Activation Op = "activation"
	BatchNorm  Op = "batch_norm"
	// Normalize has the Function layer, rms, group or softmax.
	Normalize Op = "normalize"
	Custom    Op = "custom"
)

// Node is an operation that would be one kernel.
type Node struct {
	Name     string `json:"name"`
	Op       Op     `json:"op"`
	Function string `json:"function,omitempty"`
	// Inputs and Outputs name tensors.
	Inputs  []string `json:"inputs"`
	Outputs []string `json:"outputs"`
	// Scalar is the second operand of Add to Divide, where there is only one input.
	Scalar schemas.Opt[float64] `json:"scalar,omitzero"`
	// Axes are those that Reduce, Norm and Normalize work along, by default the last, or a Transpose's order.
	Axes []int `json:"axes,omitempty"`
	// KeepDims leaves reduced axes in the output, with a size of 1.
	KeepDims bool `json:"keep_dims,omitempty"`
}

// Edge makes one node wait for another.
type Edge struct {
	From string   `json:"from"`
	To   string   `json:"to"`
	Kind EdgeKind `json:"kind"`
	// Inferred marks a guess, such as data flow between two kernels of a trace.
	Inferred bool `json:"inferred,omitempty"`
}

// EdgeKind says why a node waits.
type EdgeKind string

// The values of EdgeKind.
const (
	ReadAfterWrite  EdgeKind = "read_after_write"
	WriteAfterRead  EdgeKind = "write_after_read"
	WriteAfterWrite EdgeKind = "write_after_write"
	Control         EdgeKind = "control"
)

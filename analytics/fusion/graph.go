// Package fusion plans which operations of a graph to run as one kernel, prices that, and writes
// the CUDA of elementwise groups. It needs no GPU and no database. docs/graphs.md describes the graph's file.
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
	// Rules are the user's word on what can be fused. The first that matches two nodes decides.
	Rules []Rule `json:"rules,omitempty"`
}

// Rule allows or forbids fusing a node with one that reads its result. Producer and Consumer each
// match a node's name, operation, function or behavior, and may hold the wildcards of path.Match.
type Rule struct {
	Producer string `json:"producer"`
	Consumer string `json:"consumer"`
	Fuse     bool   `json:"fuse"`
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
	// UnknownDims stands in for Dims, and makes Type optional. Bytes then gives the size; without it,
	// the size is estimated from the measured times of the nodes that use the tensor.
	UnknownDims bool  `json:"unknown_dims,omitempty"`
	Bytes       int64 `json:"bytes,omitempty"`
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
	switch t {
	case F64:
		return 8
	case F32, I32:
		return 4
	case F16, BF16, I16:
		return 2
	case I8, U8:
		return 1
	}
	return 0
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
	Broadcast Op = "broadcast"
	// Convolution takes an input [N, C, …], weights [K, C/Groups, …] and perhaps a bias [K].
	Convolution Op = "convolution"
	// Activation is any function of one element: relu, gelu, gelu_tanh, silu, sigmoid, tanh, exp,
	// log, sqrt, rsqrt, square, abs, neg, or identity, which converts to its output's type.
	Activation Op = "activation"
	// BatchNorm takes an input [N, C, …] and perhaps a scale and a bias. With a mean and a variance too, it is elementwise.
	BatchNorm Op = "batch_norm"
	// Normalize has the Function layer, rms, group or softmax.
	Normalize Op = "normalize"
	// Custom is any other kernel, with any tensors. Its Behavior says how it can be fused.
	Custom Op = "custom"
)

// Node is an operation that would be one kernel.
type Node struct {
	Name     string `json:"name"`
	Op       Op     `json:"op"`
	Function string `json:"function,omitempty"`
	// Inputs and Outputs name tensors.
	Inputs  []string `json:"inputs"`
	Outputs []string `json:"outputs"`
	// Scalar is the other operand of Add to Divide, where there is only one input: the second, unless ScalarFirst is set.
	Scalar      schemas.Opt[float64] `json:"scalar,omitzero"`
	ScalarFirst bool                 `json:"scalar_first,omitempty"`
	// Axes are those that Reduce, Norm and Normalize work along, by default the last, or a Transpose's order.
	Axes []int `json:"axes,omitempty"`
	// KeepDims leaves reduced axes in the output, with a size of 1.
	KeepDims bool `json:"keep_dims,omitempty"`
	// Stride, Padding and Dilation of a Convolution have one number, or one for each spatial axis.
	Stride   []int64 `json:"stride,omitempty"`
	Padding  []int64 `json:"padding,omitempty"`
	Dilation []int64 `json:"dilation,omitempty"`
	// Groups divides the channels of a Convolution, or of a Normalize by group.
	Groups int64 `json:"groups,omitempty"`
	// Behavior is for Custom. Empty is Opaque.
	Behavior Behavior `json:"behavior,omitempty"`

	Memory Memory `json:"memory,omitzero"`
	Cost   Cost   `json:"cost,omitzero"`
	Launch Launch `json:"launch,omitzero"`
	// Divergence is the share of a warp's threads that branches leave idle, from 0 to 1.
	Divergence float64 `json:"divergence,omitempty"`
}

// Behavior says which elements of its inputs a node needs for one element of its outputs.
type Behavior string

// The values of Behavior. Only a Rule fuses a node that is Opaque.
const (
	Elementwise Behavior = "elementwise"
	Reduction   Behavior = "reduction"
	Matrix      Behavior = "matrix"
	Opaque      Behavior = "opaque"

	transposing Behavior = "transpose"
)

// Memory is what a node needs besides its tensors. Zero leaves a figure to the planner's estimate.
type Memory struct {
	WorkspaceBytes int64 `json:"workspace_bytes,omitempty"`
	// SharedBytes is for a block, and Registers for a thread.
	SharedBytes int64 `json:"shared_bytes,omitempty"`
	Registers   int64 `json:"registers,omitempty"`
}

// Cost is what is known of a node's work. Zero leaves a figure to the cost model.
type Cost struct {
	FLOPs float64 `json:"flops,omitempty"`
	// MeasuredNS replaces the model's time for the node, launch included, and calibrates its part in a fused kernel.
	MeasuredNS float64 `json:"measured_ns,omitempty"`
}

// Launch is how a node's kernel is launched. Each list has up to three sizes, or none if it is not known.
type Launch struct {
	Grid  []int64 `json:"grid,omitempty"`
	Block []int64 `json:"block,omitempty"`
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

package schemas

import "time"

// Rates is what a cost model knows of a GPU model. What it does not know is missing.
type Rates struct {
	DeviceName string `json:"device_name"`
	// GBPerS counts bytes read and written. TFLOPS is in 32 bits, and TensorTFLOPS in 16 on tensor cores.
	GBPerS       Opt[float64] `json:"gb_per_s"`
	TFLOPS       Opt[float64] `json:"tflops"`
	TensorTFLOPS Opt[float64] `json:"tensor_tflops"`
	// GBPerSFrom and TFLOPSFrom are "measured", "attributes" or "datasheet".
	GBPerSFrom string `json:"gb_per_s_from,omitempty"`
	TFLOPSFrom string `json:"tflops_from,omitempty"`
	// L2GBPerS is the rate of a copy that stays within the L2 cache. It and LaunchNS come from benchmarks only.
	L2GBPerS Opt[float64] `json:"l2_gb_per_s"`
	// LaunchNS is what one more kernel costs a GPU whose queue is full.
	LaunchNS Opt[float64] `json:"launch_ns"`
	// Measured says that a benchmark on that model gave GBPerS, TFLOPS, L2GBPerS and LaunchNS.
	Measured bool `json:"measured"`

	L2Bytes             Opt[int64] `json:"l2_bytes"`
	SMs                 Opt[int32] `json:"sms"`
	SharedBytesPerBlock Opt[int32] `json:"shared_bytes_per_block"`
}

// Sequence is kernels that ran in a row on one stream, again and again, at about the same sizes.
type Sequence struct {
	// Number is its place among those of one answer, from 1, by the time in its kernels.
	Number     int    `json:"number"`
	DeviceName string `json:"device_name"`
	Repeats    int64  `json:"repeats"`
	// Kernels starts with the op that came before those that might be fused, if one did.
	Kernels []SequenceKernel `json:"kernels"`
}

// SequenceKernel is one place in a Sequence. Its launch and shapes are those of one repetition.
type SequenceKernel struct {
	Name string `json:"name"`
	// Role is "elementwise", "reduction" or "normalization", or for a first kernel
	// "matrix", "fused", "collective", "copy" or "other".
	Role string `json:"role"`
	// Threads counts those of all its blocks.
	Threads Opt[float64] `json:"threads"`
	MeanNS  float64      `json:"mean_ns"`
	// FreeNS is the time, over all repetitions, in which it ran alone and that no other rule claims.
	FreeNS float64 `json:"free_ns"`
	// Operator launched it. InputDims and InputTypes are as in HostOp.
	Operator   string `json:"operator"`
	InputDims  JSON   `json:"input_dims"`
	InputTypes JSON   `json:"input_types"`
}

// Fusion is a group of operations that was timed as separate kernels and as one.
type Fusion struct {
	TS                 time.Time    `json:"ts" doc:"When it was measured, UTC"`
	Graph              string       `json:"graph" doc:"Name of the graph"`
	Kernel             string       `json:"kernel" column:"required" doc:"Name of the fused kernel, as in 'trials'"`
	Nodes              JSON         `json:"nodes" doc:"Names of the group's nodes"`
	DeviceName         string       `json:"device_name" doc:"GPU model"`
	UUID               string       `json:"gpu_uuid" doc:"Identifies the device"`
	Config             Config       `json:"config" doc:"The best configuration of the fused kernel"`
	PredictedUnfusedMS Opt[float64] `json:"predicted_unfused_ms" doc:"What the cost model said of the separate kernels, before they were timed"`
	PredictedFusedMS   Opt[float64] `json:"predicted_fused_ms" doc:"What it said of the fused one"`
	UnfusedMS          Opt[float64] `json:"unfused_ms" doc:"Median time of the separate kernels in a row, from a cold L2 cache"`
	FusedMS            Opt[float64] `json:"fused_ms" doc:"Median time of the fused kernel, whose results agreed with theirs"`
}

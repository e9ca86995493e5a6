package patterns

import "math/bits"

// nchwKernel names a part of NCHW: kernels that have a faster twin for NHWC. The variants are "16 bits" and "32 bits".
type nchwKernel string

const (
	norm nchwKernel = "norm"
	// inferenceNorm needs no pass for the statistics.
	inferenceNorm nchwKernel = "inference norm"
	depthwise     nchwKernel = "depthwise"
)

func nchwKernelOf(k *kernel) nchwKernel {
	switch {
	case k.has("channels_last", "nhwc"):
		return ""
	case k.has("conv_depthwise2d"):
		return depthwise
	case k.has("bn_fw_inf", "batch_norm_transform_input"):
		return inferenceNorm
	case k.has("bn_fw_tr", "bn_bw", "batch_norm_collect_statistics", "batch_norm_update_stats", "batch_norm_backward"):
		return norm
	}
	return ""
}

// maxActivationDistance is how far from a norm or a convolution its activation can be, with casts and counters between.
const maxActivationDistance = 8

// findNCHW finds the batch norms and depthwise convolutions on NCHW tensors. The size of each tensor is unknown, but the
// activation function that follows works on the same tensor at the speed of memory, so its time gives the size.
func (f *Finder) findNCHW(ops []Op) {
	for first, end := 0, 0; first < len(ops); first = max(end, first+1) {
		k := f.at(ops, first)
		if k.nchw == "" {
			continue
		}
		// PyTorch's own norm has three kernels: two for the statistics, and the one that inference has too.
		for end = first + 1; k.has("collect_statistics") && end < first+3 && f.at(ops, end).nchw != ""; {
			end++
		}
		tensorNS := f.tensorNS(ops, end-1, 1)
		if k.backward {
			tensorNS = f.tensorNS(ops, first, -1)
		}
		if tensorNS == 0 {
			continue
		}
		key := Key{Pattern: NCHW, Variant: "32 bits", Part: string(k.nchw), Backward: k.backward, Size: bits.Len64(uint64(tensorNS))}
		if k.has("half", "bfloat16") {
			key.Variant = "16 bits"
		}
		f.add(key, ops[first:end]).TensorNS += tensorNS
	}
}

// tensorNS returns the time in which the nearest activation or residual addition in a direction moves one tensor, or 0.
func (f *Finder) tensorNS(ops []Op, from, direction int) int64 {
	for i := from + direction; (i-from)*direction <= maxActivationDistance; i += direction {
		switch k := f.at(ops, i); {
		case !k.elementwise:
		case k.has("cudafunctor_add<", "threshold", "backward"): // two inputs and one result
			return ops[i].DurationNS / 3
		case k.has("clamp", "relu", "silu", "gelu", "hardswish", "hardtanh", "mish"):
			return ops[i].DurationNS / 2
		}
	}
	return 0
}

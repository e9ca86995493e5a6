package kernelname

import "strings"

// UpdatesWeights reports whether only an optimizer runs a kernel. An optimizer also runs kernels that anything else may use.
func UpdatesWeights(kernel string) bool {
	name := strings.ToLower(kernel)
	if strings.Contains(name, "multi_tensor_apply") {
		// Lists of tensors are also copied, scaled and measured, by FSDP and by gradient clipping.
		return containsAny(name, "adam sgd adagrad lamb novograd pointwiseop ternaryop binaryoplistalpha")
	}
	return containsAny(strings.ReplaceAll(name, "hadamard", ""), "adam addcdiv triton_for_ applygradientdescent applymomentum koptimizer")
}

// Picks reports whether a kernel picks a token or a label. Sampling from a distribution ends with an argmax too.
func Picks(kernel string) bool {
	return containsAny(strings.ToLower(kernel), "argmax multinomial sampling")
}

// Family is the same for the kernels among which a library or a compiler chooses by the shapes of the inputs.
func Family(kernel string) string {
	switch kind := Kind(kernel, ""); kind {
	case Matrix, Convolution, Attention:
		return kind
	}
	name := Readable(kernel)
	if _, operation, found := strings.Cut(name, "elementwise_kernel<"); found {
		name = operation
	}
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, name)
}

package fusion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/units"
)

// reach is how many kernels back a result may have been made. Bookkeeping, such as a counter's increment, comes in between.
const reach = 4

// outside stands for the producer of an operand that no kernel of the sequence made.
const outside = -1

// inferFlow gives the producer of each kernel's operands: the latest kernel whose result fits and has not been
// read yet, which is how an expression is evaluated. An operand of uncertain size takes that result's.
func inferFlow(kernels []tracedKernel) [][]int {
	producers, read := make([][]int, len(kernels)), make([]bool, len(kernels))
	for i := range kernels {
		k := &kernels[i]
		producers[i] = slices.Repeat([]int{outside}, len(k.operands))
		for j := i - 1; j >= max(0, i-reach); j-- {
			if slot := k.slotFor(kernels[j], producers[i], j == i-1); slot >= 0 && !read[j] && !k.repeats(kernels[j]) {
				producers[i][slot], read[j] = j, true
				k.take(slot, &kernels[j])
			}
		}
	}
	return producers
}

// slotFor finds a free operand that another kernel's result fits, or -1. A size that is a guess is too little to go on, unless the two are adjacent.
func (k tracedKernel) slotFor(other tracedKernel, producers []int, adjacent bool) int {
	if other.operands == nil || other.Role == "matrix" && k.Role != "elementwise" {
		return -1
	}
	for slot, o := range k.operands {
		certain := k.counted && other.counted && other.Role != "reduction" && o.least >= k.operands[0].least
		if producers[slot] == outside && o.fits(other.result) && (adjacent || certain || o.dims != nil && other.result.dims != nil) {
			return slot
		}
	}
	return -1
}

// repeats says that a kernel does to another tensor what an earlier one did, as to each parameter or to query, key and value.
// Only a + b + c is a chain of the same kernel, and that makes new tensors of two.
func (k tracedKernel) repeats(other tracedKernel) bool {
	return k.Name == other.Name && (k.operator == "" || strings.HasSuffix(k.operator, "_") || len(k.operands) < 2)
}

// take makes an operand and a result one size: the better known of the two.
func (k *tracedKernel) take(slot int, producer *tracedKernel) {
	in, out := &k.operands[slot], &producer.result
	switch {
	case producer.Role == "reduction":
		out.elements = max(1, min(in.elements, out.most))
		if in.dims != nil {
			*out = *in
		} else if slot > 0 {
			out.elements = 1 // what is broadcast is small
		}
	case k.counted && !producer.counted:
		for i := range producer.operands {
			producer.operands[i].elements = in.elements
		}
		out.elements, producer.counted = in.elements, true
	case !k.counted && slot == 0:
		for i := range k.operands {
			k.operands[i].elements, k.operands[i].least, k.operands[i].most = out.elements, out.least, out.most
		}
		k.settleResult()
		k.counted = producer.counted
	}
}

// whyApart says why a kernel is not taken to read the result of the one before it.
func (k tracedKernel) whyApart(before tracedKernel) string {
	switch {
	case before.Role == "fused":
		return "it is fused already"
	case before.Role == "collective":
		return "it is a collective"
	case before.Role == "copy":
		return "it is a copy"
	case before.Role == "other":
		return "its name does not tell that it can be fused"
	case before.Role == "matrix" && before.operands == nil:
		return "the shape of its result is not recorded"
	case before.operands == nil || k.operands == nil:
		return "one of the two is a step within a library's operator"
	case before.Role == "matrix" && k.Role != "elementwise":
		return "only an elementwise kernel can be a product's epilogue"
	case before.Role == "reduction":
		return fmt.Sprintf("%s, which is read next, is not taken for a reduction of %s", k.operands[0], before.operands[0])
	case k.repeats(before):
		return "the two are the same kernel, probably on different tensors"
	}
	return fmt.Sprintf("%s is written, and %s read next", before.result, k.operands[0])
}

func (o operand) String() string {
	if o.dims == nil {
		return "about " + units.Bytes(o.elements*o.width())
	}
	return string(o.kind) + strings.ReplaceAll(fmt.Sprint(o.dims), " ", ",")
}

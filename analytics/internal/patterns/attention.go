package patterns

// The variants of Attention name the precision of its products. Its parts are these.
const (
	products = "products"
	softmax  = "softmax"
	// scores are the other kernels between the products: scaling, masks, casts and dropout.
	scores = "scores"
	// copies make the heads contiguous for the products.
	copies = "copies"
)

// maxScoreKernels is the most kernels between the softmax and a product. A mask takes several to build.
const maxScoreKernels = 12

// findAttention finds each softmax that only elementwise kernels separate from a matrix product on either side. A
// classifier's softmax is followed by a loss or an argmax instead, and that of a router by a top-k.
func (f *Finder) findAttention(ops []Op) {
	sawForward, taken := false, 0
	for i := 0; i < len(ops); i++ {
		k := f.at(ops, i)
		if !k.softmax || k.backward && !sawForward {
			continue
		}
		before, after := f.productNear(ops, i, -1), f.productNear(ops, i, 1)
		if before < taken || after < 0 {
			continue
		}
		// The backward pass has two products on each side, for the gradients of the two factors.
		count := 1
		if sawForward = true; k.backward {
			count = 2
		}
		first, end := max(taken, f.skipProducts(ops, before, -1, count)+1), f.skipProducts(ops, after, 1, count)
		firstCopy, endOfCopies := first, end
		for firstCopy > max(taken, first-2) && f.at(ops, firstCopy-1).reorders() {
			firstCopy--
		}
		if f.at(ops, end).reorders() {
			endOfCopies++
		}
		key := Key{Pattern: Attention, Variant: f.at(ops, first).precision(), Backward: k.backward}
		// With few queries, as in decoding, the products take most of the time, for reading the keys and the values.
		if 4*ops[i].DurationNS < totalNS(ops[first:before+1])+totalNS(ops[after:end]) {
			key.Size = 1
		}
		for _, part := range []struct {
			name   string
			pieces [][]Op
		}{
			{softmax, [][]Op{ops[i : i+1]}}, {products, [][]Op{ops[first : before+1], ops[after:end]}},
			{scores, [][]Op{ops[before+1 : i], ops[i+1 : after]}}, {copies, [][]Op{ops[firstCopy:first], ops[end:endOfCopies]}},
		} {
			key.Part = part.name
			f.add(key, part.pieces...)
		}
		i, taken = end-1, endOfCopies
	}
}

// productNear returns the product nearest to a softmax in a direction, or -1 if other work comes first.
func (f *Finder) productNear(ops []Op, softmax, direction int) int {
	for i := softmax + direction; (i-softmax)*direction <= maxScoreKernels; i += direction {
		switch k := f.at(ops, i); {
		case k.product:
			return i
		case k.elementwise:
		case k.moves && direction < 0 && !k.has("dtoh"): // a mask's value is often a constant from the host
		case k.has("reduce_kernel") && (k.has("and_kernel") || f.at(ops, softmax).backward): // rows without keys, or a bias's gradient
		default:
			return -1
		}
	}
	return -1
}

// skipProducts returns the index beyond at most count products. A product may end with a kernel that adds up its pieces.
func (f *Finder) skipProducts(ops []Op, i, direction, count int) int {
	for ; f.at(ops, i).product; i += direction {
		if !f.at(ops, i).has("splitkreduce") {
			if count--; count < 0 {
				break
			}
		} else if count == 0 && direction < 0 {
			break
		}
	}
	return i
}

// reorders reports whether a kernel copies a tensor that is not contiguous, without converting it.
func (k *kernel) reorders() bool { return k.elementwise && k.has("direct_copy") && k.has("nocast") }

func (k *kernel) precision() string {
	switch {
	case k.has("tf32", "xf32", "tensorop_s1688gemm_"):
		return "TF32"
	case k.has("f32f32_f32f32", "simt_sgemm", "_sgemm", " sgemm", "<int, int, float, float", "<int, float, float"):
		return "FP32"
	case k.has("dgemm", "f64", "d884", "double"):
		return "FP64"
	}
	return "16 bits"
}

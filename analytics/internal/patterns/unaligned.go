package patterns

const (
	// elementsPerBlock is how many elements a block of PyTorch's vectorized kernels fills. Older versions fill half as
	// many, and then only an odd number of classes is noticed.
	elementsPerBlock = 1024
	// alignedFloats is 16 bytes, which each row must be a multiple of for the fastest matrix kernels.
	alignedFloats = 4
	// maxHeadKernels is how far the products of a model's head can be from its loss.
	maxHeadKernels = 16
)

// findUnaligned finds the products of a head whose number of classes is not aligned, as with GPT-2's 50,257 tokens.
// Other sizes in a model nearly always are. The number follows from two grids in the backward pass of the loss: one
// kernel fills a gradient of rows × classes elements, and the softmax has a block for each row.
func (f *Finder) findUnaligned(ops []Op) {
	for i := range ops {
		if k := f.at(ops, i); !k.backward || !k.has("nll_loss_backward") || !f.at(ops, i-1).has("fillfunctor") {
			continue
		}
		softmax := i + 1
		for f.at(ops, softmax).elementwise {
			softmax++
		}
		// With fewer rows, the last block's unused room hides the number.
		if !f.at(ops, softmax).has("cunn_softmaxbackward") || ops[softmax].Blocks < elementsPerBlock {
			continue
		}
		classes := uint64(ops[i-1].Blocks) * elementsPerBlock / uint64(ops[softmax].Blocks)
		if forward := f.nearestProducts(ops, i, -1, 1); forward != nil && classes%alignedFloats != 0 {
			f.add(Key{Pattern: Unaligned, Variant: f.at(forward, 0).precision()}, forward, f.nearestProducts(ops, softmax, 1, 2))
		}
	}
}

func (f *Finder) nearestProducts(ops []Op, from, direction, count int) (found []Op) {
	for i := from; (i-from)*direction <= maxHeadKernels && len(found) < count; i += direction {
		if k := f.at(ops, i); k.product && !k.has("splitkreduce") {
			found = append(found, ops[i])
		}
	}
	return found
}

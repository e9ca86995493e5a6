package patterns

// pass is what a kernel of an optimizer computes, over one tensor or over a list of them.
type pass uint8

const (
	otherPass pass = iota + 1
	fusedPass
	scale
	addScaled
	lerp
	addcmul
	addcdiv
	squareRoot
	reciprocal
	passes
)

// The variants of Optimizer are the names of PyTorch's classes. Its parts are these.
const (
	// lastPass has as many launches as a fused optimizer needs. otherPasses are the rest of the kernels on lists.
	lastPass    = "last pass"
	otherPasses = "other passes"
	// tensors are the kernels of an optimizer that updates one tensor at a time.
	tensors = "tensors"
)

// passOf returns 0 for a kernel that no optimizer runs.
func passOf(k *kernel) pass {
	list := k.has("multi_tensor_apply")
	switch {
	case !list && !k.elementwise:
		return 0
	case list && k.has("fused", "adam", "sgd", "lambstage", "adagrad", "novograd"):
		return fusedPass
	case list && k.has("norm", "copy", "scalartensorfunctor", "non_finite", "zerofunctor"): // clipping, unscaling and zeroing
		return 0
	case k.has("lerp"):
		return lerp
	case k.has("addcmul"), k.has("pointwiseop") && k.has("multiplies"):
		return addcmul
	case k.has("addcdiv", "pointwiseop"):
		return addcdiv
	case k.has("sqrt") && !k.has("rsqrt"):
		return squareRoot
	case k.has("reciprocal"):
		return reciprocal
	case k.has("binaryopscalarfunctor") && k.has("multiplies"), k.has("unaryfunctor") && k.has("mulfunctor"):
		return scale
	case k.has("binaryoplistalpha") && k.has("plus"):
		return addScaled
	}
	return otherPass
}

func (f *Finder) findOptimizers(ops []Op) {
	for first, end := 0, 0; first < len(ops); first = max(end, first+1) {
		lists := f.at(ops, first).pass != 0 && !f.at(ops, first).elementwise
		for end = first; f.at(ops, end).pass != 0 && f.at(ops, end).elementwise != lists; {
			end++
		}
		if lists {
			f.addListUpdate(ops[first:end])
		} else {
			f.addTensorUpdates(ops[first:end])
		}
	}
}

// addListUpdate looks at consecutive kernels on lists of tensors, as PyTorch's optimizers run by default.
func (f *Finder) addListUpdate(ops []Op) {
	class := f.classOf(ops)
	if class == "" {
		return
	}
	// What follows the division is something else, such as a moving average of the weights.
	for end := len(ops); end > 0; end-- {
		if f.at(ops, end-1).pass == addcdiv {
			ops = ops[:end]
			break
		}
	}
	last := len(ops) - 1
	for last > 0 && ops[last-1].Name == ops[last].Name {
		last--
	}
	f.add(Key{Pattern: Optimizer, Variant: class, Part: lastPass}, ops[last:])
	f.add(Key{Pattern: Optimizer, Variant: class, Part: otherPasses}, ops[:last])
}

// addTensorUpdates looks at consecutive elementwise kernels for updates of one tensor each, which end with an addcdiv.
func (f *Finder) addTensorUpdates(ops []Op) {
	var ends []int
	for i := range ops {
		if f.at(ops, i).pass == addcdiv && f.at(ops, i+1).pass != addcdiv {
			ends = append(ends, i+1)
		}
	}
	if len(ends) < 2 {
		return
	}
	if class := f.classOf(ops[ends[0]:ends[1]]); class != "" {
		f.add(Key{Pattern: Optimizer, Variant: class, Part: tensors}, ops[max(0, 2*ends[0]-ends[1]):ends[len(ends)-1]])
	}
}

// classOf names the optimizer that makes these passes, or returns "" if that is unknown or fused.
func (f *Finder) classOf(ops []Op) string {
	var counts, firsts [passes]int
	for i := len(ops) - 1; i >= 0; i-- {
		pass := f.at(ops, i).pass
		counts[pass], firsts[pass] = counts[pass]+1, i
	}
	before := func(a, b pass) bool { return counts[a] > 0 && counts[b] > 0 && firsts[a] < firsts[b] }
	switch {
	case counts[fusedPass] > 0:
		return ""
	case before(lerp, addcmul) && counts[reciprocal] > 0 && counts[addcdiv] == 0:
		return "RAdam"
	case before(lerp, addcmul) && counts[addcdiv] >= 2*counts[addcmul]:
		return "NAdam"
	case before(lerp, addcmul) && counts[addcdiv] > 0 && before(scale, lerp): // the weights decay first
		return "AdamW"
	case before(lerp, addcmul) && counts[addcdiv] > 0:
		return "Adam"
	case before(lerp, addcdiv) && counts[addcmul] == 0:
		return "Adamax"
	case before(addcmul, addcdiv) && counts[scale] >= 2*counts[addcmul]: // written by hand, with a scale for each moment
		return "Adam"
	case before(addcmul, addcdiv) && before(scale, addcmul):
		return "RMSprop"
	case before(addcmul, addcdiv):
		return "Adagrad"
	case before(addcmul, squareRoot) && counts[addScaled] > 0:
		return "Adadelta"
	// Momentum is scaled, added to, and added to the weights. A moving average of the weights has one addition less.
	case counts[addcmul]+counts[addcdiv]+counts[lerp] == 0 && counts[scale] > 0 && counts[addScaled] >= 2*counts[scale]:
		return "SGD"
	}
	return ""
}

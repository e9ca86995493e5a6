// Package patterns recognizes parts of a model by the names and the order of their kernels. It is for traces without
// operators or shapes, such as those of `gpudyno run` and Nsight Systems. It says what the kernels are, and the rules
// price them.
package patterns

import (
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
)

// Op is a kernel or a copy.
type Op struct {
	// ID is the caller's number for the op, and Name an index into the names given to NewFinder.
	ID, Name   int32
	Blocks     uint32
	DurationNS int64
}

// Pattern is a kind of thing that is recognized.
type Pattern string

// The patterns. The file of each lists its variants and parts.
const (
	Attention Pattern = "attention"
	Optimizer Pattern = "optimizer"
	NCHW      Pattern = "nchw"
	Unaligned Pattern = "unaligned"
)

// Key says which kernels a Group has.
type Key struct {
	Pattern  Pattern `json:"pattern"`
	Variant  string  `json:"variant"`
	Part     string  `json:"part"`
	Backward bool    `json:"backward"`
	// Size keeps apart the occurrences that differ much in size, where their prices differ.
	Size int `json:"size"`
}

// Group is the kernels that play one part in all occurrences of a pattern.
type Group struct {
	Key
	Occurrences int   `json:"occurrences"`
	TotalNS     int64 `json:"total_ns"`
	// TensorNS is, for NCHW, the time to read each occurrence's tensor once, added up.
	TensorNS int64   `json:"tensor_ns"`
	Ops      []int32 `json:"-"`
}

// Finder collects the patterns of any number of streams.
type Finder struct {
	// Groups are in the order in which they were first seen.
	Groups  []*Group
	byKey   map[Key]*Group
	kernels []kernel
	wanted  []func([]Op)
}

// kernel is what a name says.
type kernel struct {
	// name is in lower case.
	name                        string
	product, elementwise, moves bool
	softmax, backward           bool
	pass                        pass
	nchw                        nchwKernel
}

func (k *kernel) has(words ...string) bool {
	for _, word := range words {
		if strings.Contains(k.name, word) {
			return true
		}
	}
	return false
}

// NewFinder looks for some patterns among kernels with these names.
func NewFinder(names []string, wanted ...Pattern) *Finder {
	f := &Finder{byKey: map[Key]*Group{}, kernels: make([]kernel, len(names))}
	present := map[Pattern]bool{}
	for i, name := range names {
		k := &f.kernels[i]
		k.name = strings.ToLower(name)
		k.product = k.has("gemm", "gemv", "nvjet", "cijk_", "bmm", "triton_tem_", "xmma", "splitk") && kernelname.Kind(name, "") == kernelname.Matrix
		k.elementwise = k.has("elementwise_kernel", "fused_dropout", "triton_poi_") && !k.has("index_elementwise", "scatter")
		k.moves = k.has("memcpy")
		k.softmax = k.has("softmax") && !k.has("logsoftmax", "log_softmax", "triton_poi_", "flash", "attention_kernel") && !k.product
		k.backward = k.has("backward", "bn_bw", "grad")
		k.pass, k.nchw = passOf(k), nchwKernelOf(k)
		for pattern, has := range map[Pattern]bool{Attention: k.softmax, Optimizer: k.pass != 0, NCHW: k.nchw != "", Unaligned: k.has("nll_loss_backward")} {
			present[pattern] = present[pattern] || has
		}
	}
	searches := map[Pattern]func([]Op){Attention: f.findAttention, Optimizer: f.findOptimizers, NCHW: f.findNCHW, Unaligned: f.findUnaligned}
	for _, pattern := range wanted {
		if present[pattern] {
			f.wanted = append(f.wanted, searches[pattern])
		}
	}
	return f
}

// CanFind reports whether the names allow any of the wanted patterns.
func (f *Finder) CanFind() bool { return f.wanted != nil }

// AddStream searches the ops of one stream, which are in order and without memsets.
func (f *Finder) AddStream(ops []Op) {
	for _, search := range f.wanted {
		search(ops)
	}
}

// at returns the kernel of ops[i]. Beyond either end, that is one which matches nothing.
func (f *Finder) at(ops []Op, i int) *kernel {
	if i < 0 || i >= len(ops) {
		return &noKernel
	}
	return &f.kernels[ops[i].Name]
}

var noKernel kernel

// add records one occurrence of a part.
func (f *Finder) add(key Key, pieces ...[]Op) *Group {
	group := f.byKey[key]
	if group == nil {
		group = &Group{Key: key}
		f.byKey[key], f.Groups = group, append(f.Groups, group)
	}
	group.Occurrences++
	for _, ops := range pieces {
		group.TotalNS += totalNS(ops)
		for _, op := range ops {
			group.Ops = append(group.Ops, op.ID)
		}
	}
	return group
}

func totalNS(ops []Op) (ns int64) {
	for _, op := range ops {
		ns += op.DurationNS
	}
	return ns
}

package fusion

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	//go:embed cuda/common.cuh
	commonSource string
	//go:embed cuda/fold.cuh
	foldSource string
)

// Emitted is a fused kernel, ready to be tuned.
type Emitted struct {
	// Name is the kernel's. The Spec looks for the Source beside it, as Name.cu.
	Name string
	// Source has the fused kernel, and after it one for each node, which the Spec has as its reference.
	Source, Spec string
}

// emitter writes one group.
type emitter struct {
	tensors map[string]Tensor
	// identifiers is by tensor. Each ends in a number, so that none is a keyword or one of our variables.
	identifiers map[string]string
}

// Emit writes CUDA and a tuning spec for a group of elementwise nodes, which may broadcast, and of
// which the last may reduce. For any other group the error says what stands in the way.
// The kernel is for the graph's sizes alone. Its name is as close to the one given as C allows.
func (c Candidate) Emit(name string) (Emitted, error) {
	if c.graph == nil {
		return Emitted{}, errors.New("only a candidate from Plan can be emitted")
	}
	e := &emitter{tensors: map[string]Tensor{}, identifiers: map[string]string{}}
	for n, t := range c.graph.Tensors {
		if t.UnknownDims {
			return Emitted{}, errors.New("the dims of " + t.Name + " are unknown")
		}
		e.tensors[t.Name], e.identifiers[t.Name] = t, fmt.Sprint(identifier(t.Name), "_", n)
	}
	nodes, err := elementwiseFirst(c.graph)
	if err != nil {
		return Emitted{}, err
	}
	name = "fused_" + identifier(name)
	fused, err := e.newKernel(name, nodes, c.graph.Outputs)
	if err != nil {
		return Emitted{}, err
	}
	steps := make([]*kernel, len(nodes))
	for n, node := range nodes {
		if steps[n], err = e.newKernel(fmt.Sprint("unfused_", n+1, "_", identifier(node.Name)), nodes[n:n+1], node.Outputs); err != nil {
			return Emitted{}, err
		}
	}
	arguments, scratch := fused.buffers(steps[len(steps)-1])
	var source strings.Builder
	source.WriteString("// Written by gpudyno fuse, which replaces this file while it has this line.\n// The graph's sizes are built in. Buffers must not overlap, and must be aligned to 16 bytes.\n\n" + commonSource)
	if fused.reduction != nil {
		source.WriteString(foldSource)
	}
	fmt.Fprintf(&source, "\n// Launch block_x threads, on a grid of %s, rounded up.\n", fused.grid())
	if fused.splits > 1 {
		source.WriteString("// arrivals must hold zeros before the first launch.\n")
	}
	fused.write(&source, arguments, "")
	source.WriteString("\n// The rest does the same with a kernel for each node, to compare results and times with.\n")
	for _, step := range steps {
		source.WriteString("\n")
		step.write(&source, slices.Concat(arguments, scratch), unfusedPrefix)
	}
	return Emitted{name, source.String(), fused.spec(arguments, scratch, steps)}, nil
}

// unfusedPrefix tells the reference's workspace from the fused kernel's.
const unfusedPrefix = "unfused_"

var notInIdentifier = regexp.MustCompile(`[^a-z0-9]+`)

func identifier(name string) string {
	name = strings.Trim(notInIdentifier.ReplaceAllString(strings.ToLower(name), "_"), "_")
	if name == "" || name[0] <= '9' {
		name = "t" + name
	}
	return name[:min(len(name), 40)]
}

// elementwiseFirst orders a group's nodes with its reduction, if any, at the end.
func elementwiseFirst(g *Graph) ([]Node, error) {
	var nodes, reductions []Node
	for _, n := range g.Nodes {
		if _, known := formulaOf(n); !known || len(n.Outputs) != 1 {
			return nil, fmt.Errorf("%s is not among the elementwise operations and reductions that can be written", n.Name)
		}
		for _, r := range reductions {
			if reduces(n) || slices.Contains(n.Inputs, r.Outputs[0]) {
				return nil, fmt.Errorf("%s comes after the reduction %s; a lower depth, or the strategy elementwise alone, ends the group sooner", n.Name, r.Name)
			}
		}
		if reduces(n) {
			reductions = append(reductions, n)
		} else {
			nodes = append(nodes, n)
		}
	}
	return append(nodes, reductions...), nil
}

// results lists what the kernel stores.
func (k *kernel) results() []Tensor {
	if k.reduction == nil {
		return k.writes
	}
	return append(slices.Clone(k.writes), k.result)
}

// buffers gives the fused kernel's arguments, and what the unfused ones, which end with last, need besides.
func (k *kernel) buffers(last *kernel) (arguments, scratch []buffer) {
	for _, t := range k.reads {
		arguments = append(arguments, k.buffer(t, true))
	}
	for _, t := range k.results() {
		arguments = append(arguments, k.buffer(t, false))
	}
	for _, n := range k.nodes {
		if b := k.buffer(k.tensors[n.Outputs[0]], false); !slices.Contains(arguments, b) {
			scratch = append(scratch, b)
		}
	}
	return append(arguments, k.workspace("")...), append(scratch, last.workspace(unfusedPrefix)...)
}

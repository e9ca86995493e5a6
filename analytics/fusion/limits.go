package fusion

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/internal/units"
)

// Estimates for nodes that do not state their needs.
const (
	plainRegisters  = 24
	matrixRegisters = 128
	// registersPerTensor holds one 16-byte load or store.
	registersPerTensor = 4
	registersPerBlock  = 64 << 10
	matrixSharedBytes  = 32 << 10
	// transposeSharedBytes is a tile of 32 by 32 floats.
	transposeSharedBytes = 4 << 10
)

// needs is what a kernel takes of the GPU.
type needs struct {
	memory, l1, l2, shared, registers, divergence float64
}

func (k *sketch) needs(f form) needs {
	n := needs{l1: f.rowBytes}
	for _, list := range [][]*content{k.loads, k.stores} {
		for _, c := range list {
			n.memory += c.size
		}
	}
	// A broadcast input is read again and again, which is free only from L2.
	if widest := k.widestResult(); widest != nil && !slices.ContainsFunc(k.members, isMatrix) {
		for _, c := range k.loads {
			if !c.UnknownDims && countOf(c.Dims) < countOf(widest.Dims) {
				n.l2 += c.size
			}
		}
	}
	together := 1.0
	for _, s := range k.members {
		var registers, shared int64 = plainRegisters, 0
		switch s.kind {
		case Matrix:
			registers, shared = matrixRegisters, matrixSharedBytes
		case transposing:
			shared = transposeSharedBytes
		}
		// The members run one after another, and so take turns with their registers and their shared memory.
		others := max(len(k.loads)+len(k.stores)-len(s.reads)-len(s.writes), 0)
		n.registers = max(n.registers, float64(cmp.Or(s.Memory.Registers, registers))+float64(others*registersPerTensor))
		n.shared = max(n.shared, float64(cmp.Or(s.Memory.SharedBytes, shared))+f.tileBytes)
		n.memory += float64(s.Memory.WorkspaceBytes)
		together *= 1 - s.Divergence
	}
	n.divergence = 1 - together
	return n
}

// complexity counts points for how hard the kernel is to write: a node's by its behavior, two for
// a node that has to run within a product's loads, and one for each further result and layout.
func (k *sketch) complexity() int {
	points := max(len(k.stores)-1, 0)
	var products []*vertex
	for _, s := range slices.Backward(k.members) {
		if slices.ContainsFunc(products, func(m *vertex) bool { return k.feeds(s, m) }) {
			points += 2
		}
		switch s.kind {
		case Elementwise:
			points++
		case transposing:
			points += 2
		case Reduction:
			points += 4
		case Matrix:
			points, products = points+6, append(products, s)
		default:
			points += 8
		}
	}
	layouts := make([]Layout, 0, 4)
	for _, list := range [][]*content{k.loads, k.stores} {
		for _, c := range list {
			if len(c.Dims) > 1 && !slices.Contains(layouts, c.Layout) {
				layouts = append(layouts, c.Layout)
			}
		}
	}
	return points + max(len(layouts)-1, 0)
}

// resourceObstacle names the limit that a group passes. It lets through what one of the members needs on its own.
func (p *planner) resourceObstacle(k *sketch, f form) string {
	n, l := k.needs(f), &p.Limits
	var own needs
	registers := float64(l.Registers.V)
	for _, s := range k.members {
		a := p.alone[s.position].needs
		own = needs{
			max(own.memory, a.memory), max(own.l1, a.l1), max(own.l2, a.l2),
			max(own.shared, a.shared), max(own.registers, a.registers), max(own.divergence, a.divergence),
		}
		registers = min(registers, math.Floor(registersPerBlock/countOf(s.Launch.Block)))
	}
	for _, c := range []struct {
		need, own, limit float64
		name, what       string
		words            func(float64) string
	}{
		{n.memory, own.memory, float64(l.MemoryBytes.V), "memory_bytes", "of memory at once", units.Bytes},
		{n.l1, own.l1, float64(l.L1Bytes.V), "l1_bytes", "of L1 for a row", units.Bytes},
		{n.l2, own.l2, float64(l.L2Bytes.V), "l2_bytes", "of L2 for broadcast inputs", units.Bytes},
		{n.shared, own.shared, float64(l.SharedBytes.V), "shared_bytes", "of shared memory", units.Bytes},
		{n.registers, own.registers, registers, "registers", "registers a thread", wholeText},
		{n.divergence, own.divergence, l.Divergence.V, "divergence", "of its threads to idle in branches", percentText},
	} {
		if c.need > max(c.own, c.limit) {
			return fmt.Sprintf("the kernel would need %s %s, over the limit of %s (%s)", c.words(c.need), c.what, c.words(c.limit), c.name)
		}
	}
	return ""
}

func wholeText(n float64) string { return fmt.Sprintf("%.0f", n) }

func percentText(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }

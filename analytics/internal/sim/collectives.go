package sim

import (
	"maps"
	"slices"
)

// joinEdges are the rare edges of a joined op. arrival is this GPU's part in the start of the transfer. transfer is None
// if the op did not wait for the others.
type joinEdges struct{ arrival, transfer int32 }

// runDelay returns the one of the delays that is an op's duration.
func (r *replayable) runDelay(d *delays, op int32) *delay {
	task := r.opTask(op)
	if r.has(task, joined) {
		if transfer := r.joins[op].transfer; transfer != None {
			return &d.rare[transfer]
		}
	}
	return &d.usual[task].own
}

// sharedCollectives lists the ops of each collective that has several.
func sharedCollectives(members map[int32][]int32) (all [][]int32) {
	for _, number := range slices.Sorted(maps.Keys(members)) {
		if len(members[number]) > 1 {
			all = append(all, members[number])
		}
	}
	return all
}

// clockOffsets estimates how far each process's clock is ahead of the others'. A collective ends at about the same
// time on all of its GPUs, so the usual difference between those ends is a difference between clocks.
func (b *builder) clockOffsets(collectives [][]int32) []int64 {
	differences := make([]map[int32][]int64, len(b.Processes))
	for _, ops := range collectives {
		reference := b.Ops[slices.MinFunc(ops, func(i, j int32) int { return int(b.Ops[i].Process - b.Ops[j].Process) })]
		for _, i := range ops {
			if op := b.Ops[i]; op.Process != reference.Process {
				if differences[op.Process] == nil {
					differences[op.Process] = map[int32][]int64{}
				}
				differences[op.Process][reference.Process] = append(differences[op.Process][reference.Process], op.EndNS-reference.EndNS)
			}
		}
	}
	offsets := make([]int64, len(b.Processes))
	for process, byReference := range differences {
		if len(byReference) > 0 {
			reference := slices.Min(slices.Collect(maps.Keys(byReference)))
			offsets[process] = offsets[reference] + median(byReference[reference], 0)
		}
	}
	return offsets
}

// join makes each collective wait for the last GPU to arrive. What remains of an op's duration is the transfer.
// It returns the nodes at which the transfers start.
func (b *builder) join(collectives [][]int32) (nodes []int32) {
	for _, ops := range collectives {
		lastArrivalNS, node := int64(never), b.addNode()
		nodes = append(nodes, node)
		for _, i := range ops {
			lastArrivalNS = max(lastArrivalNS, b.Ops[i].StartNS-b.offsets[b.Ops[i].Process])
		}
		for _, i := range ops {
			op, task := &b.Ops[i], b.opTask(i)
			edges := joinEdges{arrival: b.add(b.opStart(i), node, 0), transfer: None}
			// An op that ended earlier did not wait for all the others, as the root of a broadcast need not.
			if transferNS := op.EndNS - b.offsets[op.Process] - lastArrivalNS; transferNS >= 0 {
				b.setOwn(task, 0)
				edges.transfer = b.add(node, b.opEnd(i), transferNS)
			}
			b.joins[i] = edges
			b.traits[task] |= joined
		}
	}
	return nodes
}

package pages

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// CallTree is a profile in the form in which a saved report holds it: stacks share their common frames.
type CallTree struct {
	Sampled bool                   `json:"sampled"`
	Frames  []schemas.ProfileFrame `json:"frames"`
	// Nodes has, for each node: the index of its parent or -1, the index of its frame, and its own GPU, idle and host
	// time in nanoseconds. A parent comes before its children.
	Nodes [][5]int64 `json:"nodes"`
	// Rest is the GPU, idle and host time of the stacks of which no frame is kept.
	Rest [3]int64 `json:"rest"`
	// Cut says that the smallest nodes are left out. Their time counts as that of their nearest ancestor.
	Cut bool `json:"cut"`
}

// nodeBytes is about the most that one of CallTree.Nodes takes as JSON.
const nodeBytes = 50

// callNode is a node of the whole tree. Node 0 is the root, which has no frame.
type callNode struct {
	parent, frame int32
	// totalNS is the GPU, idle and host time, with that of all descendants.
	totalNS [3]int64
}

// NewCallTree keeps as many of a profile's largest nodes as fit in maxBytes of JSON. Each keeps its whole time.
func NewCallTree(profile schemas.Profile, maxBytes int) *CallTree {
	nodes := mergeStacks(profile.Stacks)
	tree := &CallTree{Sampled: profile.Sampled, Frames: []schemas.ProfileFrame{}, Nodes: [][5]int64{}, Rest: nodes[0].totalNS}
	keptNodes, keptFrames := map[int32]int64{0: -1}, map[int32]int64{}
	for _, i := range largestFirst(nodes)[1:] {
		node := nodes[i]
		frame, isKept := keptFrames[node.frame]
		if maxBytes -= nodeBytes; !isKept {
			text, _ := json.Marshal(profile.Frames[node.frame]) // text and whole numbers cannot fail
			maxBytes -= len(text) + 1
		}
		if tree.Cut = maxBytes < 0; tree.Cut {
			break
		}
		if !isKept {
			frame = int64(len(tree.Frames))
			keptFrames[node.frame], tree.Frames = frame, append(tree.Frames, profile.Frames[node.frame])
		}
		parent, parentsOwnNS := keptNodes[node.parent], tree.Rest[:]
		if parent >= 0 {
			parentsOwnNS = tree.Nodes[parent][2:]
		}
		for kind, ns := range node.totalNS {
			parentsOwnNS[kind] -= ns
		}
		keptNodes[i] = int64(len(tree.Nodes))
		tree.Nodes = append(tree.Nodes, [5]int64{parent, frame, node.totalNS[0], node.totalNS[1], node.totalNS[2]})
	}
	return tree
}

func mergeStacks(stacks []schemas.ProfileStack) []callNode {
	nodes, children := []callNode{{}}, map[[2]int32]int32{}
	for _, stack := range stacks {
		add := func(node int32) {
			for kind, ns := range [3]int64{stack.GPUNS, stack.IdleNS, stack.HostNS} {
				nodes[node].totalNS[kind] += max(ns, 0)
			}
		}
		parent := int32(0)
		add(parent)
		for _, frame := range stack.Frames {
			child, found := children[[2]int32{parent, frame}]
			if !found {
				child = int32(len(nodes))
				children[[2]int32{parent, frame}], nodes = child, append(nodes, callNode{parent: parent, frame: frame})
			}
			add(child)
			parent = child
		}
	}
	return nodes
}

// largestFirst orders nodes by their largest share of any kind of time. A parent stays before its children, as it has
// at least their time and a lower index.
func largestFirst(nodes []callNode) []int32 {
	order, shares := make([]int32, len(nodes)), make([]float64, len(nodes))
	for i, node := range nodes {
		order[i] = int32(i)
		for kind, ns := range node.totalNS {
			shares[i] = max(shares[i], float64(ns)/float64(max(nodes[0].totalNS[kind], 1)))
		}
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b)) })
	return order
}

package pages

import (
	"container/heap"
	"encoding/json"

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

// callNode stands for all stacks that begin with the same frames.
type callNode struct {
	// parent is an index into CallTree.Nodes, or -1.
	parent int64
	frame  int32
	depth  int
	stacks []*schemas.ProfileStack
	// totalNS is the GPU, idle and host time of the stacks, and share the largest of the three as a share of the profile's.
	totalNS [3]int64
	share   float64
}

func (n *callNode) add(stack *schemas.ProfileStack) {
	n.stacks = append(n.stacks, stack)
	n.totalNS = [3]int64{n.totalNS[0] + stack.GPUNS, n.totalNS[1] + stack.IdleNS, n.totalNS[2] + stack.HostNS}
}

// children divides the node's stacks by their next frame. index is the node's own in CallTree.Nodes.
func (n *callNode) children(index int64) (children []*callNode) {
	byFrame := map[int32]*callNode{}
	for _, stack := range n.stacks {
		if len(stack.Frames) == n.depth {
			continue
		}
		frame := stack.Frames[n.depth]
		if byFrame[frame] == nil {
			byFrame[frame] = &callNode{parent: index, frame: frame, depth: n.depth + 1}
			children = append(children, byFrame[frame])
		}
		byFrame[frame].add(stack)
	}
	return children
}

// NewCallTree keeps as many of a profile's largest nodes as fit in maxBytes of JSON. Each keeps its whole time.
func NewCallTree(profile schemas.Profile, maxBytes int) *CallTree {
	var root callNode
	for i := range profile.Stacks {
		root.add(&profile.Stacks[i])
	}
	tree := &CallTree{Sampled: profile.Sampled, Frames: []schemas.ProfileFrame{}, Nodes: [][5]int64{}, Rest: root.totalNS}
	var waiting largestFirst
	offer := func(nodes []*callNode) {
		for _, node := range nodes {
			for kind, ns := range node.totalNS {
				node.share = max(node.share, float64(ns)/float64(max(root.totalNS[kind], 1)))
			}
			heap.Push(&waiting, node)
		}
	}
	keptFrames := map[int32]int64{}
	for offer(root.children(-1)); len(waiting) > 0; {
		node := heap.Pop(&waiting).(*callNode)
		if _, isKept := keptFrames[node.frame]; !isKept {
			text, _ := json.Marshal(profile.Frames[node.frame]) // text and whole numbers cannot fail
			if maxBytes -= len(text) + 1; maxBytes >= nodeBytes {
				keptFrames[node.frame], tree.Frames = int64(len(tree.Frames)), append(tree.Frames, profile.Frames[node.frame])
			}
		}
		if maxBytes -= nodeBytes; maxBytes < 0 {
			tree.Cut = true
			break
		}
		offer(node.children(tree.keep(node, keptFrames[node.frame])))
	}
	return tree
}

// keep adds a node, moves its time out of its parent's own, and returns its index.
func (t *CallTree) keep(node *callNode, frame int64) int64 {
	parentNS := t.Rest[:]
	if node.parent >= 0 {
		parentNS = t.Nodes[node.parent][2:]
	}
	for kind, ns := range node.totalNS {
		parentNS[kind] -= ns
	}
	t.Nodes = append(t.Nodes, [5]int64{node.parent, frame, node.totalNS[0], node.totalNS[1], node.totalNS[2]})
	return int64(len(t.Nodes) - 1)
}

// largestFirst is a heap of nodes.
type largestFirst []*callNode

func (h largestFirst) Len() int           { return len(h) }
func (h largestFirst) Less(a, b int) bool { return h[a].share > h[b].share }
func (h largestFirst) Swap(a, b int)      { h[a], h[b] = h[b], h[a] }
func (h *largestFirst) Push(node any)     { *h = append(*h, node.(*callNode)) }

func (h *largestFirst) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

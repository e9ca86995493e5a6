package sim

import "math"

// never is the time of a node that nothing leads to, and the delay of an edge that an edit has removed.
// It is far enough from the smallest int64 that two of them can be added.
const never = math.MinInt64 / 4

// A task is a call or an op, and has two nodes: its start and its end. The calls are numbered first. The nodes of the
// tasks come after these two, and before the nodes that addNode makes.
const (
	// nowhere is the source of an edge that a task does not have. Its time is never.
	nowhere = 0
	// origin stands for time 0. An edge from it fixes the earliest time of another node.
	origin = 1
)

func startOf(task int32) int32 { return 2 + 2*task }
func endOf(task int32) int32   { return 3 + 2*task }
func taskOf(node int32) int32  { return node>>1 - 1 }
func isStart(node int32) bool  { return node&1 == 0 }

// graph holds the edges apart from their delays, so that each what-if needs a copy of only the delays. An edge says
// that one node comes at least the edge's delay after another.
//
// Each task has three usual edges:
//
//   - the gap edge, to its start from the end of the task before it in its thread or stream
//   - the own edge, from its start to its end
//   - the wait edge: to an op's start from its launch, or to a call's end from an op that the call waits for
//
// All other edges are rare, and are listed.
type graph struct {
	firstOp, tasks, nodes int32
	// By task: the sources of its gap edge and its wait edge, and its traits.
	gapFrom, waitFrom []int32
	traits            []trait
	// lastRare has, by node, the index in rare of the last edge into it.
	rare     []rareEdge
	lastRare map[int32]int32
	// carried lists the nodes that take their times from the previous pass of a loop.
	carried []carriedNode

	// calls lists the graph's calls thread by thread, and ops its ops stream by stream, each by start time.
	calls, ops []int32
	// moves is the order of a replay. cutSources are the sources of the edges that were cut to break cycles. A replay
	// reads them before it has reached them, and so gives them the time never until then.
	moves      []move
	cutSources []int32
}

// rareEdge is part of a list of the edges into one node. earlier is the index of the one added before it, or None.
type rareEdge struct{ from, earlier int32 }

// carriedNode has the time that source had in the previous pass.
type carriedNode struct{ node, source int32 }

// trait is a set of facts about a task. Replays read these instead of the timeline, which is many times as large.
type trait uint8

const (
	inGraph trait = 1 << iota
	hasRareEdges
	// These are for calls. A capturable call is one that a CUDA graph can hold.
	blocking
	capturable
	launchesOne
	launchesMany
	// These are for ops. A joined op is part of a collective that has other ops in the graph.
	computes
	joined
)

func (g *graph) has(task int32, anyOf trait) bool { return g.traits[task]&anyOf != 0 }

func (g *graph) opTask(op int32) int32  { return g.firstOp + op }
func (g *graph) opStart(op int32) int32 { return startOf(g.firstOp + op) }
func (g *graph) opEnd(op int32) int32   { return endOf(g.firstOp + op) }

func (g *graph) isTask(node int32) bool { return node >= startOf(0) && node < startOf(g.tasks) }
func (g *graph) isCall(node int32) bool { return node >= startOf(0) && node < startOf(g.firstOp) }

// newGraph returns a graph without edges.
func newGraph(calls, ops int) graph {
	tasks := calls + ops
	return graph{
		firstOp: int32(calls), tasks: int32(tasks), nodes: startOf(int32(tasks)),
		gapFrom: make([]int32, tasks), waitFrom: make([]int32, tasks), traits: make([]trait, tasks), lastRare: map[int32]int32{},
	}
}

func (g *graph) addNode() int32 {
	g.nodes++
	return g.nodes - 1
}

// previousPass returns a node that has the time which source had in the previous pass of the loop.
func (g *graph) previousPass(source int32) int32 {
	node := g.addNode()
	g.carried = append(g.carried, carriedNode{node, source})
	return node
}

// addRare adds a rare edge. Its delay must be added too.
func (g *graph) addRare(from, to int32) {
	g.rare = append(g.rare, rareEdge{from, g.lastRareInto(to)})
	if g.lastRare[to] = int32(len(g.rare) - 1); g.isTask(to) {
		g.traits[taskOf(to)] |= hasRareEdges
	}
}

func (g *graph) lastRareInto(node int32) int32 {
	if g.isTask(node) && !g.has(taskOf(node), hasRareEdges) {
		return None
	}
	if index, found := g.lastRare[node]; found {
		return index
	}
	return None
}

// edge is an edge into a node that is known from elsewhere.
type edge struct {
	from  int32
	delay delay
}

// usualEdges returns a node's gap edge or own edge, and its wait edge. One that it lacks comes from nowhere.
func (g *graph) usualEdges(d *delays, node int32) (inOrder, wait edge) {
	if !g.isTask(node) {
		return edge{}, edge{}
	}
	task := taskOf(node)
	usual := &d.usual[task]
	if inOrder = (edge{node - 1, usual.own}); isStart(node) {
		inOrder = edge{g.gapFrom[task], usual.gap}
	}
	if isStart(node) == (task >= g.firstOp) {
		wait = edge{g.waitFrom[task], usual.wait}
	}
	return inOrder, wait
}

// appendEdges appends the edges into a node: the rare ones, latest first, and then the usual ones.
func (r *replayable) appendEdges(edges []edge, node int32) []edge {
	for i := r.lastRareInto(node); i != None; i = r.rare[i].earlier {
		edges = append(edges, edge{r.rare[i].from, r.delays.rare[i]})
	}
	inOrder, wait := r.usualEdges(&r.delays, node)
	return append(edges, inOrder, wait)
}

package sim

import "slices"

// replayable is the graph of a timeline or of its steps, with what edits need to find their edges.
type replayable struct {
	graph
	*Timeline
	// loop has the range of each process's steps if the graph repeats them, and is nil otherwise.
	loop []stepRange
	// threads and streams are the parts of graph.calls and graph.ops that belong to each thread and each stream.
	threads, streams [][]int32
	// laneOf has each stream's index in lanes.
	lanes  []lane
	laneOf []int32
	// joins has the edges of the joined ops.
	joins map[int32]joinEdges
	// delays are those of the recording until removeOverhead is called, and those of the unprofiled program afterwards.
	delays  delays
	typical typicalDelays
	// unexplainedNS is the time in which a GPU ran nothing although it had an op to run, for no cause that the trace shows.
	unexplainedNS int64
}

// lane is the work of one process on one GPU. A timeline's time is the sum of its lanes' times.
type lane struct{ process, gpu int32 }

// stepRange covers a number of consecutive steps.
type stepRange struct {
	Range
	steps int
}

// builder holds what is needed only while the edges are added.
type builder struct {
	*replayable
	*selection
	// waitsFor lists, by op, the ops of other streams that an event made it wait for.
	waitsFor map[int32][]int32
	// offsets is how far each process's clock is ahead of the others'.
	offsets []int64
	// zeroNS is the recorded time that the graph calls 0.
	zeroNS int64
	// queued and states are memory for addWaits and schedule.
	queued []int32
	states []nodeState
}

// build returns the graph of a selection.
func build(s *selection) *replayable { return (&builder{selection: s}).build() }

func (b *builder) build() *replayable {
	t := b.timeline
	r := &replayable{graph: newGraph(len(t.Calls), len(t.Ops)), Timeline: t, loop: b.repeated, joins: map[int32]joinEdges{}}
	r.delays = delays{usual: make([]usualDelays, r.tasks), long: []int64{never}}
	b.replayable, b.waitsFor = r, map[int32][]int32{}
	b.addCalls()
	collectives := b.addOps()
	b.offsets = b.clockOffsets(collectives)
	r.typical = b.measureTypicalDelays()
	b.addHostOrder()
	b.addWaits()
	b.addStreamOrder()
	b.schedule(b.join(collectives))
	return r
}

// addCalls gives the selected calls their traits, and lists them by thread.
func (b *builder) addCalls() {
	b.calls = make([]int32, len(b.callsByStart))
	b.threads = divide(b.calls, b.callsOfThread)
	for _, i := range b.callsByStart {
		call, traits := &b.Calls[i], inGraph
		if call.Role.blocks() {
			traits |= blocking
		} else if call.Role != Other {
			traits |= capturable
		}
		if ops := len(b.launchedBy(i)); ops == 1 {
			traits |= launchesOne
		} else if ops > 1 {
			traits |= launchesMany
		}
		b.traits[i], b.threads[call.Thread] = traits, append(b.threads[call.Thread], i)
	}
}

// addOps gives the selected ops their traits and lanes, and lists them by stream. It returns the ops of each collective
// that has several in the graph.
func (b *builder) addOps() [][]int32 {
	b.ops = make([]int32, len(b.opsByStart))
	b.streams, b.laneOf = divide(b.ops, b.opsOfStream), make([]int32, len(b.opsOfStream))
	laneNumbers, members := map[lane]int32{}, map[int32][]int32{}
	for _, i := range b.opsByStart {
		op, traits := &b.Ops[i], inGraph
		if op.Compute {
			traits |= computes
		}
		if op.Collective != None {
			members[op.Collective] = append(members[op.Collective], i)
		}
		if len(b.streams[op.Stream]) == 0 {
			key := lane{op.Process, op.GPU}
			if _, known := laneNumbers[key]; !known {
				laneNumbers[key], b.lanes = int32(len(b.lanes)), append(b.lanes, key)
			}
			b.laneOf[op.Stream] = laneNumbers[key]
		}
		b.traits[b.opTask(i)], b.streams[op.Stream] = traits, append(b.streams[op.Stream], i)
	}
	if len(b.ops) > 0 {
		b.zeroNS = b.Ops[b.opsByStart[0]].StartNS
	}
	return sharedCollectives(members)
}

// divide cuts memory into empty lists that have room for these numbers of items.
func divide(memory []int32, counts []int) [][]int32 {
	lists := make([][]int32, len(counts))
	for i, count := range counts {
		lists[i], memory = slices.Clip(memory[:count])[:0], memory[count:]
	}
	return lists
}

// add adds a rare edge, and returns its index.
func (b *builder) add(from, to int32, delayNS int64) int32 {
	b.addRare(from, to)
	b.delays.rare = append(b.delays.rare, b.delays.pack(delayNS))
	return int32(len(b.rare) - 1)
}

// setGap gives a task its gap edge.
func (b *builder) setGap(task, from int32, delayNS int64) {
	b.gapFrom[task], b.delays.usual[task].gap = from, b.delays.pack(delayNS)
}

// setWait gives a task its wait edge.
func (b *builder) setWait(task, from int32, delayNS int64) {
	b.waitFrom[task], b.delays.usual[task].wait = from, b.delays.pack(delayNS)
}

// setOwn sets the time from a task's start to its end.
func (b *builder) setOwn(task int32, delayNS int64) {
	b.delays.usual[task].own = b.delays.pack(delayNS)
}

// pin keeps a node from coming before its recorded time.
func (b *builder) pin(node, process int32, recordedNS int64) {
	b.add(origin, node, recordedNS-b.offsets[process]-b.zeroNS)
}

func (t *Timeline) processOf(call int32) int32 { return t.Threads[t.Calls[call].Thread].Process }

// launchOf returns the call that launched an op of the graph, or None.
func (g *graph) launchOf(op int32) int32 { return taskOf(g.waitFrom[g.opTask(op)]) }

package sim

import (
	"slices"
	"sort"
)

const (
	// defaultQueueDepth is about how many ops a stream's queue holds before a launch blocks.
	defaultQueueDepth = 1024
	// minQueueDepth is the fewest queued ops with which a slow launch counts as blocked. Kernels with large arguments fill the queue sooner.
	minQueueDepth = 128
	// clockSkewNS is how long after a call's end an op can seem to end, although the call waited for it.
	clockSkewNS = 10_000
)

// launchState follows the launches of the calls that have been visited so far, in the order of the calls.
type launchState struct {
	// launched lists each stream's ops that have a launch of their own, in launch order. tails has each stream's last op.
	launched [][]int32
	tails    []int32
	// streamsOf lists each process's streams, and lastStream is the stream of each thread's last launch.
	streamsOf  [][]int32
	lastStream []int32
	// started marks the processes that have launched an op.
	started []bool
}

// addWaits adds each call's own time, and what it waits for: a blocking call for ops, and a launch for room in its queue.
// It also finds the waits between streams, which addStreamOrder adds.
func (b *builder) addWaits() {
	b.queued = make([]int32, len(b.ops))
	depth := b.queueDepth()
	s := launchState{
		launched: divide(b.queued, b.opsOfStream), tails: slices.Repeat([]int32{None}, len(b.streams)),
		streamsOf: make([][]int32, len(b.Processes)), lastStream: slices.Repeat([]int32{None}, len(b.Threads)),
		started: make([]bool, len(b.Processes)),
	}
	for number, stream := range b.streams {
		if len(stream) == 0 {
			continue
		}
		process := b.Ops[stream[0]].Process
		s.streamsOf[process] = append(s.streamsOf[process], int32(number))
		for _, op := range stream {
			if b.Ops[op].Call != None {
				break
			}
			s.tails[number] = op // it was launched before the recording began
		}
	}
	events := newEventWaits(b, &s)
	for _, i := range b.callsByStart {
		call := &b.Calls[i]
		costNS := call.duration()
		if call.FollowsWait {
			b.addWaitBefore(i, &s)
		}
		for _, op := range b.launchedBy(i) {
			stream := b.Ops[op].Stream
			events.launch(op)
			s.tails[stream], s.lastStream[call.Thread], s.started[b.processOf(i)] = op, stream, true
			if b.has(i, launchesOne) {
				s.launched[stream] = append(s.launched[stream], op)
			}
		}
		switch {
		case call.Role.blocks():
			costNS = b.addBlocking(i, &s, events)
		case call.Role == WaitEvent:
			events.wait(i)
		case call.Role == Launch && b.has(i, launchesOne):
			queue := s.launched[s.lastStream[call.Thread]]
			// Until a loop's first op starts, the queue also holds ops from before the loop.
			if b.blocked(call, queue, minQueueDepth) || b.loop != nil && b.slow(call) && call.EndNS < b.Ops[queue[0]].StartNS-slackNS {
				costNS = b.typical.callNS
			}
			b.addQueueLimit(i, queue, depth)
		}
		b.setOwn(i, costNS)
	}
	events.finish()
}

// addWait makes a call end after a node. Its first wait is its wait edge, and any others are rare edges.
func (b *builder) addWait(call, node int32, delayNS int64) {
	if b.waitFrom[call] == nowhere {
		b.setWait(call, node, delayNS)
	} else {
		b.add(node, endOf(call), delayNS)
	}
}

// addWaitBefore makes a call start after the last op that ended in the gap before it, and takes that wait out of the gap.
func (b *builder) addWaitBefore(i int32, s *launchState) {
	from := b.gapFrom[i]
	if !b.isCall(from) {
		return
	}
	awaited, startNS, waitedUntil := int32(None), b.Calls[i].StartNS, b.Calls[taskOf(from)].EndNS
	for _, stream := range s.streamsOf[b.processOf(i)] {
		if tail := s.tails[stream]; tail != None && b.Ops[tail].EndNS > waitedUntil && b.Ops[tail].EndNS <= startNS {
			awaited, waitedUntil = tail, b.Ops[tail].EndNS
		}
	}
	if awaited != None {
		b.add(b.opEnd(awaited), startOf(i), startNS-waitedUntil)
		b.setGap(i, from, startNS-waitedUntil)
	}
}

func (b *builder) slow(launch *Call) bool { return launch.duration() >= b.typical.callNS+slackNS/2 }

// blocked reports whether a launch was slow, and returned with at least this many ops in its queue.
func (b *builder) blocked(launch *Call, queue []int32, ops int) bool {
	return b.slow(launch) && len(queue) >= ops && b.Ops[queue[len(queue)-ops]].EndNS > launch.EndNS
}

// queueDepth returns the most ops that the trace shows in one queue. It is at least the default, unless launches blocked with fewer.
func (b *builder) queueDepth() int {
	deepest, blocked := 0, false
	for _, stream := range b.streams {
		queue, finished := b.queued[:0], 0
		for _, op := range stream {
			call := b.Ops[op].Call
			if call == None || b.has(call, launchesMany) {
				continue
			}
			queue = append(queue, op)
			for finished < len(queue) && b.Ops[queue[finished]].EndNS <= b.Calls[call].EndNS {
				finished++
			}
			deepest = max(deepest, len(queue)-finished)
			blocked = blocked || b.Calls[call].Role == Launch && b.blocked(&b.Calls[call], queue, defaultQueueDepth/2+1)
		}
	}
	if blocked {
		return deepest
	}
	return max(deepest, defaultQueueDepth)
}

// addQueueLimit makes a launch wait until the op that is depth places before its own has ended. Its own op is the last of queue.
func (b *builder) addQueueLimit(call int32, queue []int32, depth int) {
	if ahead := len(queue) - 1 - depth; ahead >= 0 {
		b.addWait(call, b.opEnd(queue[ahead]), 0)
	} else if stream := b.streams[b.Ops[queue[0]].Stream]; b.loop != nil && len(stream)+ahead >= 0 {
		b.addWait(call, b.previousPass(b.opEnd(stream[len(stream)+ahead])), 0)
	}
}

// addBlocking makes a blocking call wait for its ops, and returns the call's time apart from waiting.
func (b *builder) addBlocking(i int32, s *launchState, events *eventWaits) (costNS int64) {
	call := &b.Calls[i]
	var awaited, streams []int32
	switch {
	case call.Role == Copy:
		// A copy from pageable memory returns when the last piece is staged, a little before the op ends.
		for _, op := range b.launchedBy(i) {
			if b.Ops[op].StartNS < call.EndNS+clockSkewNS {
				awaited = append(awaited, op)
			}
		}
	case call.Role == DeviceSync:
		streams = s.streamsOf[b.processOf(i)]
	case call.Role == StreamSync && call.Stream != None:
		streams = []int32{call.Stream}
	case call.Role == EventSync && call.EventStream != None && call.EventCall != None:
		awaited = events.recorded(call)
	default:
		if awaited = b.guessAwaited(i, s); call.Role == StreamSync && s.lastStream[call.Thread] != None {
			streams = []int32{s.lastStream[call.Thread]}
		} else if !s.started[b.processOf(i)] {
			streams = s.streamsOf[b.processOf(i)]
		}
	}
	waitedUntil := call.StartNS
	for _, stream := range streams {
		if tail := s.tails[stream]; tail != None && b.Ops[tail].EndNS <= call.EndNS+clockSkewNS && !slices.Contains(awaited, tail) {
			awaited = append(awaited, tail)
		} else if ops := b.streams[stream]; tail == None && b.loop != nil && len(ops) > 0 {
			b.addWait(i, b.previousPass(b.opEnd(ops[len(ops)-1])), b.typical.callNS)
			if !s.started[b.processOf(i)] {
				waitedUntil = call.EndNS // it waited for ops from before the loop
			}
		}
	}
	for _, op := range awaited {
		waitedUntil = max(waitedUntil, b.Ops[op].EndNS)
	}
	costNS = max(call.EndNS-waitedUntil, min(call.duration(), b.typical.callNS))
	for _, op := range awaited {
		b.addWait(i, b.opEnd(op), min(call.EndNS-b.Ops[op].EndNS, costNS))
	}
	return costNS
}

// guessAwaited finds the op that a sync without a sync record waited for: of the ops launched so far, the last to end
// before the call returned. A stream sync that found the GPU idle gets no such op, as its own stream is a better guess.
func (b *builder) guessAwaited(i int32, s *launchState) []int32 {
	call, best := &b.Calls[i], int32(None)
	consider := func(op int32) {
		if op != None && b.Ops[op].EndNS <= call.EndNS+clockSkewNS && (best == None || b.Ops[op].EndNS > b.Ops[best].EndNS) {
			best = op
		}
	}
	for _, stream := range s.streamsOf[b.processOf(i)] {
		consider(s.tails[stream])
		if queue := s.launched[stream]; call.Role == EventSync {
			if n := sort.Search(len(queue), func(n int) bool { return b.Ops[queue[n]].EndNS > call.EndNS }); n > 0 {
				consider(queue[n-1])
			}
		}
	}
	if best == None || call.Role == StreamSync && b.Ops[best].EndNS < call.StartNS {
		return nil
	}
	return []int32{best}
}

package sim

import (
	"slices"
	"sort"
)

// addStreamOrder adds each op's duration, and the edges that decide when it starts.
func (b *builder) addStreamOrder() {
	// By stream: its last op so far, and the time at which it was free. By lane: the time until which it was busy.
	previous := slices.Repeat([]int32{None}, len(b.streams))
	freeNS, busyUntilNS := slices.Repeat([]int64{never}, len(b.streams)), slices.Repeat([]int64{never}, len(b.lanes))
	for _, i := range b.opsByStart {
		op := &b.Ops[i]
		// An op can start before the previous one ends. The overlap counts as the earlier op's time.
		startNS, lane := max(op.StartNS, freeNS[op.Stream]), b.laneOf[op.Stream]
		unexplainedNS := b.addStart(i, previous[op.Stream], startNS, startNS-freeNS[op.Stream])
		if busyUntilNS[lane] != never {
			b.unexplainedNS += min(unexplainedNS, max(0, op.StartNS-busyUntilNS[lane]))
		}
		b.setOwn(b.opTask(i), max(0, op.EndNS-startNS))
		previous[op.Stream], freeNS[op.Stream], busyUntilNS[lane] = i, max(freeNS[op.Stream], op.EndNS), max(busyUntilNS[lane], op.EndNS)
	}
	for _, stream := range b.streams {
		if b.loop != nil && len(stream) > 0 {
			b.setGap(b.opTask(stream[0]), b.previousPass(b.opEnd(stream[len(stream)-1])), b.typical.gapNS)
		}
	}
}

// maxStagingNS is the longest that the driver takes to prepare a copy.
const maxStagingNS = 1_000_000

// addStart adds the edges into an op's start. The edge that held the op up in the trace keeps its recorded delay, and
// the others get a typical one. If nothing explains a long delay, it is left out, and addStart returns it.
// gapNS is the time since the previous op of the stream.
func (b *builder) addStart(i, previous int32, startNS, gapNS int64) (unexplainedNS int64) {
	op, task := &b.Ops[i], b.opTask(i)
	if op.Call == None {
		// Nothing is known of the host, so the op keeps its distance from the previous one.
		if previous == None {
			b.pin(b.opStart(i), op.Process, startNS)
		} else {
			b.setGap(task, b.opEnd(previous), gapNS)
		}
		return 0
	}
	call := &b.Calls[op.Call]
	latencyNS := startNS - call.StartNS
	b.setWait(task, startOf(op.Call), min(latencyNS, b.typical.latencyNS))
	if previous != None {
		b.setGap(task, b.opEnd(previous), min(gapNS, b.typical.gapNS))
	}
	// heldBy is the delay of the edge from whatever happened last before the op started, and sinceNS the time from that to the start.
	heldBy, sinceNS := &b.delays.usual[task].wait, latencyNS
	slack := max(0, startNS-call.EndNS-max(0, b.typical.latencyNS-b.typical.callNS))
	if gapNS <= 2*b.typical.gapNS || gapNS < slack || call.Role == Copy && gapNS < latencyNS {
		heldBy, sinceNS, slack = &b.delays.usual[task].gap, gapNS, min(slack, gapNS)
	}
	var awaited []int32
	if b.has(task, hasRareEdges) {
		awaited = b.waitsFor[i]
	}
	if slack > 2*b.typical.gapNS+defaultLatencyNS {
		if other := b.endedJustBefore(i); other != None && !slices.Contains(awaited, other) {
			awaited = append(awaited, other)
		}
	}
	b.delays.rare = slices.Grow(b.delays.rare, len(awaited)) // so that heldBy stays valid
	for _, other := range awaited {
		delayNS := op.StartNS - b.Ops[other].EndNS
		wait := b.add(b.opEnd(other), b.opStart(i), min(delayNS, b.typical.gapNS))
		if delayNS < slack {
			heldBy, sinceNS, slack = &b.delays.rare[wait], delayNS, delayNS
		}
	}
	switch {
	case previous == None && b.loop != nil && sinceNS > maxStagingNS:
		// It waited for ops from before the loop, for which the edge from the previous pass stands.
	case slack <= slackNS:
		*heldBy = b.delays.pack(sinceNS)
	case previous == None && b.loop == nil && call.StartNS < b.Ops[b.byEnd(op.Process)[0]].EndNS:
		b.pin(b.opStart(i), op.Process, startNS) // it waited for work from before the recording
	default:
		return slack
	}
	return 0
}

// endedJustBefore finds an op of another stream that an op may have waited for, or returns None.
func (b *builder) endedJustBefore(i int32) int32 {
	op := &b.Ops[i]
	byEnd := b.byEnd(op.Process)
	n := sort.Search(len(byEnd), func(n int) bool { return b.Ops[byEnd[n]].EndNS > op.StartNS })
	for n--; n >= 0 && op.StartNS-b.Ops[byEnd[n]].EndNS <= slackNS; n-- {
		other := &b.Ops[byEnd[n]]
		if other.Stream != op.Stream && other.StartNS < op.StartNS && (other.Call == None || b.Calls[other.Call].StartNS < op.StartNS) {
			return byEnd[n]
		}
	}
	return None
}

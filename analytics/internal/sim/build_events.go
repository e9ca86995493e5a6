package sim

import "sort"

// eventWaits finds which ops wait for ops of other streams, from the calls of cudaStreamWaitEvent.
//
// A sync record names both streams and the event. Without one, the wait may be between any two streams of the process:
// the next op of each is taken to wait for the last op that was launched on each other. A guess is dropped, for all ops
// of the same name, if the trace contradicts it even once.
type eventWaits struct {
	*builder
	state *launchState
	// known and guessed list, by stream, the ops that the stream's next op waits for.
	known, guessed [][]int32
	guesses        map[guessKey][][2]int32
	contradicted   map[guessKey]bool
}

type guessKey struct{ name, stream, awaitedStream int32 }

// maxGuessedStreams limits guessing, whose work grows with the square of the number of streams. With more streams,
// a wait is found only where it delayed an op.
const maxGuessedStreams = 16

func newEventWaits(b *builder, state *launchState) *eventWaits {
	return &eventWaits{
		builder: b, state: state, known: make([][]int32, len(b.streams)), guessed: make([][]int32, len(b.streams)),
		guesses: map[guessKey][][2]int32{}, contradicted: map[guessKey]bool{},
	}
}

// recorded returns the last op that had been launched on an event's stream when the event was recorded, if there is one.
func (e *eventWaits) recorded(call *Call) []int32 {
	ops, recordedNS := e.streams[call.EventStream], e.Calls[call.EventCall].StartNS
	n := sort.Search(len(ops), func(n int) bool {
		launch := e.Ops[ops[n]].Call
		return launch != None && e.Calls[launch].StartNS > recordedNS
	})
	return ops[max(0, n-1):n]
}

// wait is called for each call of the role WaitEvent.
func (e *eventWaits) wait(i int32) {
	call, streams := &e.Calls[i], e.state.streamsOf[e.processOf(i)]
	if call.Stream != None && call.EventStream != None && call.EventCall != None {
		e.known[call.Stream] = append(e.known[call.Stream], e.recorded(call)...)
		return
	}
	if len(streams) > maxGuessedStreams {
		return
	}
	for _, stream := range streams {
		e.guessed[stream] = e.guessed[stream][:0]
		for _, other := range streams {
			if tail := e.state.tails[other]; other != stream && tail != None {
				e.guessed[stream] = append(e.guessed[stream], tail)
			}
		}
	}
}

// launch is called for each op, in the order of the launches.
func (e *eventWaits) launch(i int32) {
	op := &e.Ops[i]
	if len(e.known[op.Stream])+len(e.guessed[op.Stream]) == 0 {
		return
	}
	for _, awaited := range e.known[op.Stream] {
		if e.Ops[awaited].EndNS <= op.StartNS {
			e.note(i, awaited)
		}
	}
	for _, awaited := range e.guessed[op.Stream] {
		key := guessKey{op.Name, op.Stream, e.Ops[awaited].Stream}
		e.guesses[key] = append(e.guesses[key], [2]int32{i, awaited})
		e.contradicted[key] = e.contradicted[key] || e.Ops[awaited].EndNS > op.StartNS
	}
	e.known[op.Stream], e.guessed[op.Stream] = e.known[op.Stream][:0], e.guessed[op.Stream][:0]
}

// note records that one op waits for another. The trait spares addStart a look-up for all the other ops.
func (e *eventWaits) note(op, awaited int32) {
	e.waitsFor[op] = append(e.waitsFor[op], awaited)
	e.traits[e.opTask(op)] |= hasRareEdges
}

// finish keeps the guesses that the trace has not contradicted.
func (e *eventWaits) finish() {
	for key, pairs := range e.guesses {
		if !e.contradicted[key] {
			for _, pair := range pairs {
				e.note(pair[0], pair[1])
			}
		}
	}
}

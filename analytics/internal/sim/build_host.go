package sim

// minHandOverCalls is how many calls other threads must make while a thread is silent, for that thread to count as
// waiting for them. Fewer may be a loader that copies one batch.
const minHandOverCalls = 4

// addHostOrder links each call to the call after which its thread could go on.
//
// That is usually the thread's own previous call. But PyTorch runs the backward pass on another thread while the main
// thread waits, and a trace does not record that wait. So a thread that was silent while others worked is taken to have
// waited for them, if they began soon after its last call or it goes on soon after theirs.
func (b *builder) addHostOrder() {
	type history struct {
		first, last int32 // last is the call that ended latest
		calls       int   // for a thread, how many calls its process had made by its last call
		handedOver  bool  // whether another thread went on from the last call
	}
	threads, processes := make([]history, len(b.Threads)), make([]history, len(b.Processes))
	for _, i := range b.callsByStart {
		call, p := &b.Calls[i], b.processOf(i)
		thread, process := &threads[call.Thread], &processes[p]
		if process.calls == 0 {
			process.first, process.last = i, i
		}
		if thread.calls == 0 {
			thread.first, thread.last = i, None
		}
		previous := thread.last
		if other := &b.Calls[process.last]; other.Thread != call.Thread && other.EndNS <= call.StartNS {
			if thread.last == None {
				previous, threads[other.Thread].handedOver = process.last, true
			} else if soon := 2*(call.StartNS-other.EndNS) < call.StartNS-b.Calls[thread.last].EndNS; process.calls-thread.calls >= minHandOverCalls && (soon || thread.handedOver) {
				previous, threads[other.Thread].handedOver = process.last, soon
				b.add(endOf(thread.last), startOf(i), 0)
			}
		}
		if previous != None {
			// The delay is negative for a driver call that is nested in a runtime call.
			gap := Range{b.Calls[previous].EndNS, call.StartNS}
			gapNS := gap.duration()
			if breaks := b.Processes[p].Breaks; b.loop != nil && len(breaks) > 0 {
				gapNS -= overlap(breaks, gap)
			}
			b.setGap(i, endOf(previous), gapNS)
		} else {
			b.pin(startOf(i), p, call.StartNS)
		}
		process.calls++
		thread.last, thread.calls, thread.handedOver = i, process.calls, false
		if call.EndNS > b.Calls[process.last].EndNS {
			process.last = i
		}
	}
	if b.loop == nil {
		return
	}
	for _, thread := range threads {
		if thread.calls == 0 || b.gapFrom[thread.first] != nowhere {
			continue
		}
		p := b.processOf(thread.first)
		last := processes[p].last
		gapNS := max(0, b.loop[p].EndNS-b.Calls[last].EndNS) + b.Calls[thread.first].StartNS - b.loop[p].StartNS
		b.setGap(thread.first, b.previousPass(endOf(last)), gapNS)
	}
}

package sim

import "github.com/gpudyno/gpudyno/analytics/internal/order"

// typicalDelays are measured on the trace. They stand in for a delay that the trace does not show because something
// else took longer, such as the launch latency of an op that waited in its queue.
type typicalDelays struct {
	// callNS is the duration of a launch call.
	callNS int64
	// latencyNS is the time from the start of a launch to the start of its op on an idle GPU. It includes any
	// difference between the host's clock and the GPU's.
	latencyNS int64
	// gapNS is the time between two ops that are both queued.
	gapNS int64
}

// These are used if a trace has no example of a typical delay.
const (
	defaultCallNS    = 5000
	defaultLatencyNS = 8000
	defaultGapNS     = 1000
)

// slackNS is how much longer than typical a delay can be without another cause.
const slackNS = 50_000

// maxTypicalSamples is about how many ops a typical delay is measured on.
const maxTypicalSamples = 100_000

func (b *builder) measureTypicalDelays() typicalDelays {
	stride := 1 + len(b.ops)/maxTypicalSamples
	samples := len(b.ops)/stride + len(b.streams)
	calls, latencies, gaps := make([]int64, 0, samples), make([]int64, 0, samples), make([]int64, 0, samples)
	for _, stream := range b.streams {
		for n := 0; n < len(stream); n += stride {
			op := &b.Ops[stream[n]]
			if op.Call == None || b.Calls[op.Call].Role != Launch || b.has(op.Call, launchesMany) {
				continue
			}
			call := &b.Calls[op.Call]
			calls = append(calls, call.duration())
			if n == 0 {
				continue
			}
			previousEnd := b.Ops[stream[n-1]].EndNS
			if latency := op.StartNS - call.StartNS; previousEnd < call.StartNS && latency < 20*slackNS {
				latencies = append(latencies, latency)
			} else if gap := op.StartNS - previousEnd; previousEnd > call.EndNS+slackNS && gap < slackNS {
				gaps = append(gaps, max(0, gap))
			}
		}
	}
	return typicalDelays{callNS: median(calls, defaultCallNS), latencyNS: median(latencies, defaultLatencyNS), gapNS: median(gaps, defaultGapNS)}
}

// median reorders values.
func median(values []int64, ifEmpty int64) int64 {
	if len(values) == 0 {
		return ifEmpty
	}
	return order.Nth(values, (len(values)-1)/2)
}

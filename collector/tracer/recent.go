package tracer

import "time"

const (
	// maxWatchedOps limits the ops in the report on a watched job, over all its ranks, so that the report takes seconds
	// after a job of any length.
	maxWatchedOps = 1_000_000
	// minReportedWindows are kept whatever their size. The last may have been cut short, and a report looks for a
	// slowdown only if it spans two pauses.
	minReportedWindows = 3
	// windowGap is a time without ops after which an op is taken to begin a new window. Pauses are longer.
	windowGap = time.Second
)

// recentWindows remembers when a process's latest windows of tracing began.
type recentWindows struct {
	limit   int64
	windows []window
	ops     int64
	lastNS  int64
	// forgotten is set once the oldest window no longer fits.
	forgotten bool
}

type window struct{ startNS, ops int64 }

// add counts an op, and forgets the oldest windows beyond limit ops.
func (r *recentWindows) add(startNS int64) {
	if len(r.windows) == 0 || startNS > r.lastNS+int64(windowGap) {
		r.windows = append(r.windows, window{startNS: startNS})
	}
	r.windows[len(r.windows)-1].ops++
	r.ops, r.lastNS = r.ops+1, max(r.lastNS, startNS)
	for r.ops > r.limit && len(r.windows) > minReportedWindows {
		r.ops, r.windows, r.forgotten = r.ops-r.windows[0].ops, r.windows[1:], true
	}
}

// reportFromNS returns the time from which to report, or 0 if all windows fit.
func (r *recentWindows) reportFromNS() int64 {
	if !r.forgotten {
		return 0
	}
	return r.windows[0].startNS - int64(windowGap)/2
}

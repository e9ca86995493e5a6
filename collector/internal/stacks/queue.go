package stacks

import (
	"maps"
	"math"
	"slices"
	"time"
)

const (
	// callDelay is how long a thread's samples wait to learn whether it makes CUDA calls, which CUPTI reports late.
	callDelay = time.Second
	// mergeSpan is about the most time that a merged sample stands for.
	mergeSpan = time.Second
	// forgetAfter is how long a thread is remembered after its last sample or call. Ids are reused.
	forgetAfter = 10 * time.Minute
)

// Queue holds a process's samples until they are published. It keeps the periods of one thread from overlapping, and
// merges the samples of a background thread that stays in one place. Its zero value is ready for use.
type Queue struct {
	threads map[int64]*thread
	ready   []Sample
}

type thread struct {
	waiting []Sample
	// sampledNS and calledNS are the times of the latest sample and CUDA call.
	sampledNS, calledNS int64
	// exact is set for a thread that calls CUDA. Reports place launches between its samples.
	exact bool
}

func (q *Queue) thread(id int64) *thread {
	if q.threads[id] == nil {
		if q.threads == nil {
			q.threads = map[int64]*thread{}
		}
		q.threads[id] = &thread{}
	}
	return q.threads[id]
}

// NoteCall records that a thread made a CUDA call, so that its samples are not merged.
func (q *Queue) NoteCall(threadID, atNS int64) {
	t := q.thread(threadID)
	t.exact, t.calledNS = true, atNS
}

// Add queues a sample. One that was taken in a call, and so has a correlation, is left as it is.
func (q *Queue) Add(sample Sample) {
	if sample.Correlation.Valid {
		q.ready = append(q.ready, sample)
		return
	}
	t := q.thread(sample.Thread.V)
	// A garbage collection has samples of its own, which the next regular sample must not cover again.
	if sample.TimeNS >= t.sampledNS {
		sample.PeriodNS = min(sample.PeriodNS, sample.TimeNS-t.sampledNS)
	}
	if sample.PeriodNS > 0 {
		t.sampledNS, t.waiting = sample.TimeNS, append(t.waiting, sample)
	}
}

// Take removes and returns the samples that need not wait beyond nowNS.
func (q *Queue) Take(nowNS int64) []Sample {
	taken := q.ready
	q.ready = nil
	for _, id := range slices.Sorted(maps.Keys(q.threads)) {
		t := q.threads[id]
		switch {
		case len(t.waiting) == 0:
			if max(t.sampledNS, t.calledNS) < nowNS-int64(forgetAfter) {
				delete(q.threads, id)
			}
		case t.exact:
			taken, t.waiting = append(taken, t.waiting...), nil
		case t.waiting[0].TimeNS < nowNS-int64(callDelay+mergeSpan):
			n := slices.IndexFunc(t.waiting, func(s Sample) bool { return s.TimeNS >= nowNS-int64(callDelay) })
			if n < 0 {
				n = len(t.waiting)
			}
			taken = append(taken, merge(t.waiting[:n])...)
			t.waiting = slices.Delete(t.waiting, 0, n)
		}
	}
	return taken
}

// TakeAll removes and returns every sample.
func (q *Queue) TakeAll() []Sample { return q.Take(math.MaxInt64) }

// merge joins neighbors that have the same stack and no gap between them, except on the main thread. That is judged for
// each sample, because the tracer takes another thread for the main one while the main thread has no frames.
func merge(samples []Sample) (merged []Sample) {
	for _, sample := range samples {
		last := len(merged) - 1
		if last >= 0 && !sample.MainThread && merged[last].TimeNS == sample.TimeNS-sample.PeriodNS && slices.Equal(merged[last].Stack.Frames, sample.Stack.Frames) {
			sample.PeriodNS += merged[last].PeriodNS
			merged = merged[:last]
		}
		merged = append(merged, sample)
	}
	return merged
}

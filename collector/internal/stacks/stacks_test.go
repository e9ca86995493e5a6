package stacks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const ms = int64(time.Millisecond)

func stackOf(functions ...string) *Stack {
	stack := &Stack{}
	for _, function := range functions {
		stack.Frames = append(stack.Frames, &schemas.StackFrame{Function: function})
	}
	return stack
}

func sampleOf(stack *Stack, thread, timeMS, periodMS int64) Sample {
	return Sample{StackSample: schemas.StackSample{TimeNS: timeMS * ms, PeriodNS: periodMS * ms, Thread: schemas.Some(thread)}, Stack: stack}
}

func describe(samples []Sample) string {
	var parts []string
	for _, s := range samples {
		parts = append(parts, fmt.Sprintf("%d:%d-%d", s.Thread.V, (s.TimeNS-s.PeriodNS)/ms, s.TimeNS/ms))
	}
	return strings.Join(parts, " ")
}

func TestEqualStacksShareANumberUntilALongPause(t *testing.T) {
	var n Numbering
	frames, rows := n.Rows([]Sample{
		sampleOf(stackOf("a", "b"), 1, 5, 5), sampleOf(stackOf("a"), 1, 10, 5), sampleOf(stackOf("a", "b"), 2, 15, 5), sampleOf(stackOf("a"), 1, 700_000, 5),
	})
	var got string
	for _, f := range frames {
		got += fmt.Sprintf("%d.%d%s ", f.StackID, f.Depth, f.Function)
	}
	for _, row := range rows {
		got += fmt.Sprint(row.StackID)
	}
	if got != "1.0a 1.1b 2.0a 3.0a 1213" {
		t.Error(got)
	}
}

func TestKnownStacksAndFramesAreLimited(t *testing.T) {
	var n Numbering
	var p Python
	for i := range int64(maxNumbered + 10) {
		stack := p.Stack([]PythonFrame{{fmt.Sprint(i + 1), "<stdin>", "f"}})
		if frames, rows := n.Rows([]Sample{sampleOf(stack, 1, i, 1)}); len(frames) != 1 || rows[0].StackID != i+1 {
			t.Fatalf("stack %d gives %v and %v", i, frames, rows)
		}
	}
	if len(n.ids) > maxNumbered || len(p.frames) > maxKnownFrames {
		t.Errorf("%d stacks and %d frames are kept", len(n.ids), len(p.frames))
	}
}

func TestOnlyBackgroundThreadsAreMerged(t *testing.T) {
	var q Queue
	waiting := stackOf("wait")
	for _, at := range []int64{5, 10, 100, 105} { // with a pause
		main := sampleOf(waiting, 1, at, 5)
		main.MainThread = true
		q.Add(main)
		q.Add(sampleOf(waiting, 2, at, 5))
		q.Add(sampleOf(waiting, 3, at, 5))
	}
	q.Add(sampleOf(stackOf("work"), 3, 110, 5))
	q.Add(sampleOf(waiting, 3, 2500, 5))
	expect := func(samples []Sample, want string) {
		t.Helper()
		if got := describe(samples); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect(q.Take(500*ms), "")
	q.NoteCall(2, 7*ms)
	expect(q.Take(1000*ms), "2:0-5 2:5-10 2:95-100 2:100-105")
	expect(q.Take(3000*ms), "1:0-5 1:5-10 1:95-100 1:100-105 3:0-10 3:95-105 3:105-110")
	expect(q.TakeAll(), "3:2495-2500")
}

func TestSampleAfterACollectionDoesNotCoverItAgain(t *testing.T) {
	var q Queue
	stack := stackOf("step")
	q.NoteCall(1, 0)
	for _, s := range []Sample{sampleOf(stack, 1, 5, 5), sampleOf(stack, 1, 7, 2), sampleOf(stack.InGarbageCollector(), 1, 50, 43), sampleOf(stack, 1, 51, 46)} {
		q.Add(s)
	}
	if got := describe(q.TakeAll()); got != "1:0-5 1:5-7 1:7-50 1:50-51" {
		t.Error(got)
	}
}

package inject

import (
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/stacks"
	"github.com/gpudyno/gpudyno/schemas"
)

// pythonSample mirrors struct sample in src/python.h.
type pythonSample struct {
	atNS, periodNS         int64
	thread                 uint32
	stack                  uint16
	mainThread, collecting uint8
}

// pythonStacks holds the stacks that a process's samples can refer to.
type pythonStacks struct {
	code  stacks.Python
	slots map[uint16]*stacks.Stack
}

// define fills a slot from the text that src/python_stack.c writes.
func (p *pythonStacks) define(slot uint16, text []byte) {
	var frames []stacks.PythonFrame
	for record := range strings.SplitSeq(string(text), "\x1e") {
		if fields := strings.SplitN(record, "\x1f", 3); len(fields) == 3 {
			frames = append(frames, stacks.PythonFrame{Line: fields[0], File: fields[1], Function: fields[2]})
		}
	}
	if p.slots == nil {
		p.slots = map[uint16]*stacks.Stack{}
	}
	p.slots[slot] = p.code.Stack(frames)
}

func (r *reader) pythonSample(s pythonSample) error {
	stack := r.python.slots[s.stack]
	if stack == nil || r.Stack == nil {
		return nil
	}
	if s.collecting != 0 {
		stack = stack.InGarbageCollector()
	}
	return r.Stack(stacks.Sample{
		StackSample: schemas.StackSample{TimeNS: s.atNS, PeriodNS: s.periodNS, PID: r.pid, Thread: schemas.Some(int64(s.thread))},
		Stack:       stack, MainThread: s.mainThread != 0,
	})
}

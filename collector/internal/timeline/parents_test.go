package timeline

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/schemas"
)

func span(kind schemas.HostKind, name string, start, end int64) schemas.HostOp {
	return schemas.HostOp{Kind: kind, Name: name, PID: schemas.Some[int64](1), Thread: schemas.Some[int64](1), StartNS: start, EndNS: end}
}

func finish(t *testing.T, ops []schemas.HostOp, memoryAt ...int64) (linked []schemas.HostOp, events []schemas.MemoryEvent) {
	var b HostBuffer
	for i := range ops {
		b.Add(&ops[i])
	}
	for _, at := range memoryAt {
		b.AddMemoryEvent(&schemas.MemoryEvent{TimeNS: at, PID: ops[0].PID, Thread: ops[0].Thread})
	}
	if err := b.Finish(Sink{
		HostOp:      func(op *schemas.HostOp) error { linked = append(linked, *op); return nil },
		MemoryEvent: func(e *schemas.MemoryEvent) error { events = append(events, *e); return nil },
	}); err != nil {
		t.Fatal(err)
	}
	return linked, events
}

func TestParentIsTheInnermostEnclosingOpOfTheThread(t *testing.T) {
	const api, operator, annotation, python = schemas.HostAPI, schemas.HostOperator, schemas.HostAnnotation, schemas.HostPython
	otherThread, otherProcess := span(api, "thread", 2, 3), span(api, "process", 2, 3)
	otherThread.Thread.V, otherProcess.PID.V = 2, 2
	for want, ops := range map[string][]schemas.HostOp{
		"mm<frame launch<mm":             {span(operator, "mm", 2, 8), span(python, "frame", 1, 9), span(api, "launch", 3, 4)},
		"call<inner outer<f inner<outer": {span(api, "call", 1, 2), span(operator, "outer", 1, 2), span(operator, "inner", 1, 2), span(python, "f", 1, 2)},
		"runtime<mm driver<mm":           {span(operator, "mm", 1, 9), span(api, "runtime", 2, 8), span(api, "driver", 3, 4)},
		"call<second":                    {span(operator, "first", 1, 5), span(operator, "second", 5, 9), span(api, "call", 5, 6)},
		"instant<first":                  {span(operator, "first", 1, 5), span(api, "instant", 5, 5)},
		"within<frame after<step":        {span(python, "frame", 1, 5), span(annotation, "step", 2, 20), span(api, "within", 3, 4), span(api, "after", 6, 7)},
		"":                               {span(operator, "mm", 1, 9), otherThread, otherProcess},
	} {
		linked, _ := finish(t, ops)
		var got []string
		for _, op := range linked {
			if op.ParentID.Valid {
				got = append(got, op.Name+"<"+linked[op.ParentID.V-1].Name)
			}
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestParentsOfOverlappingOpsMatchASearchOfAllOps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ops := make([]schemas.HostOp, 4096+100)
	for i, start := range random.Perm(len(ops)) {
		ops[i] = span(schemas.HostAnnotation, "range", int64(start), int64(start)+random.Int64N(40))
	}
	linked, _ := finish(t, ops)
	for i, op := range linked {
		var wantEnd, gotEnd int64
		for _, other := range ops {
			if other.StartNS < op.StartNS && other.EndNS >= op.EndNS && (wantEnd == 0 || other.EndNS < wantEnd) {
				wantEnd = other.EndNS
			}
		}
		if op.ParentID.Valid {
			gotEnd = ops[op.ParentID.V-1].EndNS
		}
		if gotEnd != wantEnd || op.OpID.V != int64(i+1) {
			t.Fatalf("%+v: its parent ends at %d, want %d", op, gotEnd, wantEnd)
		}
	}
}

func TestMemoryEventBelongsToTheOperatorThatTheProgramCalled(t *testing.T) {
	for want, nested := range map[string][]string{
		"aten::linear":     {"CheckpointFunction", "aten::linear", "aten::addmm", "aten::empty"},
		"my::attention":    {"CompiledFunction", "my::attention", "aten::empty_like", "aten::empty_strided"},
		"aten::empty_like": {"aten::empty_like", "aten::empty_strided"},
		"":                 {},
	} {
		ops := []schemas.HostOp{span(schemas.HostAnnotation, "step", 0, 100)}
		for depth, name := range nested {
			ops = append(ops, span(schemas.HostOperator, name, int64(1+depth), int64(99-depth)))
		}
		if _, events := finish(t, ops, 50); events[0].Operator != want || events[0].ParentID.V != int64(len(ops)) {
			t.Errorf("%q: got %+v", nested, events[0])
		}
	}
}

package kineto

import (
	"maps"
	"slices"

	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// maxWaitingOps bounds the ops held back for their launch, at about 70 MB. The profiler writes
// an op and its launch side by side, so nearly all that wait have no launch record at all.
const maxWaitingOps = 1 << 18

// launches gives each GPU op the times of the call that launched it, whichever comes first.
type launches struct {
	emit func(*schemas.GPUOp) error
	// calls is by correlation. It keeps every launch, because a graph's ops share one.
	calls   map[int64][2]int64
	waiting map[int64][]schemas.GPUOp
	count   int
	limit   int
	// givenUp holds the correlations of ops that were sent on without a launch.
	givenUp map[int64]bool
	late    int
}

func newLaunches(emit func(*schemas.GPUOp) error, limit int) *launches {
	return &launches{emit: emit, limit: limit, calls: map[int64][2]int64{}, waiting: map[int64][]schemas.GPUOp{}, givenUp: map[int64]bool{}}
}

func (l *launches) op(op *schemas.GPUOp) error {
	if !op.Correlation.Valid {
		return l.emit(op)
	}
	if call, ok := l.calls[op.Correlation.V]; ok {
		op.LaunchStartNS, op.LaunchEndNS = schemas.Some(call[0]), schemas.Some(call[1])
		return l.emit(op)
	}
	l.waiting[op.Correlation.V] = append(l.waiting[op.Correlation.V], *op)
	if l.count++; l.count > l.limit {
		return l.flush()
	}
	return nil
}

func (l *launches) call(call *schemas.HostOp) error {
	if !call.Correlation.Valid {
		return nil
	}
	id := call.Correlation.V
	ops := l.waiting[id]
	if ops == nil && !timeline.MayLaunch(call.Name) {
		return nil
	}
	if l.givenUp[id] {
		l.late++
	}
	l.calls[id] = [2]int64{call.StartNS, call.EndNS}
	delete(l.waiting, id)
	l.count -= len(ops)
	for i := range ops {
		if err := l.op(&ops[i]); err != nil {
			return err
		}
	}
	return nil
}

// flush sends the waiting ops on without a launch.
func (l *launches) flush() error {
	for _, id := range slices.Sorted(maps.Keys(l.waiting)) {
		l.givenUp[id] = true
		for i := range l.waiting[id] {
			if err := l.emit(&l.waiting[id][i]); err != nil {
				return err
			}
		}
	}
	clear(l.waiting)
	l.count = 0
	return nil
}

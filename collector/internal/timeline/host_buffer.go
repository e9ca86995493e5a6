package timeline

import (
	"github.com/gpudyno/gpudyno/collector/internal/chunked"
	"github.com/gpudyno/gpudyno/schemas"
)

// HostBuffer keeps a file's host ops and memory events until the file ends, because the op that encloses another can
// be anywhere in the file. The zero value is an empty buffer.
type HostBuffer struct {
	ops    chunked.List[bufferedHostOp]
	memory chunked.List[bufferedMemoryEvent]

	descriptions distinct[description]
	metadata     distinct[schemas.JSON]
	threads      distinct[thread]
}

// bufferedHostOp takes 56 bytes and has no pointers, so the garbage collector does not scan it.
type bufferedHostOp struct {
	startNS, endNS, correlation, externalID int64
	// description, metadata and thread are indexes into the buffer's lists of distinct values.
	description, metadata, thread int32
	// parent is the id of the enclosing op, or 0. Ids count from 1.
	parent                        int32
	hasCorrelation, hasExternalID bool
	level                         level
}

type description struct {
	kind                 schemas.HostKind
	name                 string
	dims, strides, types schemas.JSON
}

type thread struct{ pid, id schemas.Opt[int64] }

// distinct keeps one copy of each value.
type distinct[T comparable] struct {
	values  []T
	indexes map[T]int32
	// last is the latest result of indexOf. Consecutive ops often have the same value.
	last int32
}

func (d *distinct[T]) indexOf(value T) int32 {
	if d.indexes == nil {
		d.indexes = map[T]int32{}
	} else if d.values[d.last] == value {
		return d.last
	}
	var known bool
	if d.last, known = d.indexes[value]; !known {
		d.last = int32(len(d.values))
		d.values, d.indexes[value] = append(d.values, value), d.last
	}
	return d.last
}

// Add keeps every field of an op except its ids and what it waits for.
func (b *HostBuffer) Add(op *schemas.HostOp) {
	b.ops.Add(bufferedHostOp{
		startNS: op.StartNS, endNS: op.EndNS, level: levelOf(op.Kind),
		correlation: op.Correlation.V, hasCorrelation: op.Correlation.Valid, externalID: op.ExternalID.V, hasExternalID: op.ExternalID.Valid,
		description: b.descriptions.indexOf(description{op.Kind, op.Name, op.InputDims, op.InputStrides, op.InputTypes}),
		metadata:    b.metadata.indexOf(op.Metadata), thread: b.threads.indexOf(thread{op.PID, op.Thread}),
	})
}

func (b *HostBuffer) op(id int32) *bufferedHostOp { return b.ops.At(int(id) - 1) }

// Finish gives each op its id and its parent, and passes the ops and then the memory events to the sink, in the order
// in which they were added.
func (b *HostBuffer) Finish(sink Sink) error {
	b.findParents()
	var op schemas.HostOp
	for id := int32(1); int(id) <= b.ops.Len(); id++ {
		kept := b.op(id)
		about, on := &b.descriptions.values[kept.description], b.threads.values[kept.thread]
		op = schemas.HostOp{
			Kind: about.kind, Name: about.name, PID: on.pid, Thread: on.id, StartNS: kept.startNS, EndNS: kept.endNS,
			Correlation: schemas.Opt[int64]{V: kept.correlation, Valid: kept.hasCorrelation},
			ExternalID:  schemas.Opt[int64]{V: kept.externalID, Valid: kept.hasExternalID},
			InputDims:   about.dims, InputStrides: about.strides, InputTypes: about.types, Metadata: b.metadata.values[kept.metadata],
			OpID: optionalID(id), ParentID: optionalID(kept.parent),
		}
		if err := sink.HostOp(&op); err != nil {
			return err
		}
	}
	return b.emitMemoryEvents(sink.MemoryEvent)
}

func optionalID(id int32) schemas.Opt[int64] { return schemas.Opt[int64]{V: int64(id), Valid: id != 0} }

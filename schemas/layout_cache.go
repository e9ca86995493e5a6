package schemas

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

const (
	// maxReusedBytes is enough for one host's samples. A larger stream takes little time to parse for its size.
	maxReusedBytes = 32 << 10
	// maxLayouts allows for several kinds of host, whose readings are not all taken at the same interval.
	maxLayouts = 512
)

// A parsedStream is an Arrow stream, with arrays that point into it. Its layout is the metadata of its messages, which
// says where each value lies. Copying another stream of the same layout over it makes the arrays hold that stream's values.
// A fleet sends few layouts, and parsing each small batch anew would take a fifth of the CPU time that a hub spends on ingest.
type parsedStream struct {
	stream []byte
	table  *Table
	record arrow.RecordBatch
	// columns is as in Batch.
	columns []arrow.Array
	// pool is where the stream goes once its batch is released, or nil.
	pool *sync.Pool
}

// layoutCache holds the parsedStreams that no batch uses, by layout.
var layoutCache = struct {
	sync.Mutex
	pools map[string]*sync.Pool
}{pools: map[string]*sync.Pool{}}

// parseSmall is parse for a stream that is not kept. It reuses a stream of the same layout, if one has been released.
func parseSmall(stream []byte) (*parsedStream, error) {
	pool := poolOf(stream)
	if p, found := pool.Get().(*parsedStream); found {
		copy(p.stream, stream)
		return p, nil
	}
	p, err := parse(slices.Clone(stream))
	if err == nil && !slices.ContainsFunc(p.record.Columns(), func(values arrow.Array) bool { return !p.holds(values.Data()) }) {
		p.pool = pool
	}
	return p, err
}

// poolOf returns the pool for a stream's layout. Like messageReader, it panics if an offset points outside the stream.
func poolOf(stream []byte) *sync.Pool {
	layout, reader := make([]byte, 0, 8<<10), messageReader{stream}
	for len(reader.rest) > 0 {
		before := reader.rest
		message, body := reader.frame()
		if len(message.Bytes) == 0 {
			reader.rest = nil // nothing after the end is read, but it counts for the stream's length
		}
		layout = append(layout, before[:len(before)-len(reader.rest)-len(body)]...)
	}
	layoutCache.Lock()
	defer layoutCache.Unlock()
	pool := layoutCache.pools[string(layout)]
	if pool == nil {
		if len(layoutCache.pools) == maxLayouts {
			clear(layoutCache.pools)
		}
		pool = new(sync.Pool)
		layoutCache.pools[string(layout)] = pool
	}
	return pool
}

// holds reports whether all of an array lies in the stream. Arrow copies a dictionary that comes in parts, for example.
// The metadata must give the number of NULLs too, because an array would remember the first count.
func (p *parsedStream) holds(data arrow.ArrayData) bool {
	isOutside := func(b *memory.Buffer) bool {
		return b != nil && b.Len() > 0 && uintptr(unsafe.Pointer(&b.Bytes()[0]))-uintptr(unsafe.Pointer(&p.stream[0])) >= uintptr(len(p.stream))
	}
	return data.NullN() >= 0 && !slices.ContainsFunc(data.Buffers(), isOutside) &&
		!slices.ContainsFunc(data.Children(), func(child arrow.ArrayData) bool { return !p.holds(child) }) &&
		(data.DataType().ID() != arrow.DICTIONARY || p.holds(data.Dictionary()))
}

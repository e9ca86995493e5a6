package schemas

import (
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// scratch is the memory in which one batch is encoded. Reusing it saves allocating two megabytes for each full batch.
type scratch struct {
	// columns holds the values of the columns. Its length is the part that is in use.
	columns []byte
	// batch holds the header and the Arrow stream.
	batch []byte
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// zeros returns n zeros, which are valid until the scratch is released.
func zeros[T int32 | int64 | float64](s *scratch, n int) []T {
	size := bitutil.CeilByte(n * int(unsafe.Sizeof(T(0)))) // keeps the next values aligned
	if len(s.columns)+size > cap(s.columns) {
		s.columns = make([]byte, 0, 2*cap(s.columns)+size)
	}
	start := len(s.columns)
	s.columns = s.columns[:start+size]
	clear(s.columns[start:])
	return arrow.GetData[T](s.columns[start:])[:n:n]
}

func (s *scratch) release() {
	s.columns, s.batch = s.columns[:0], s.batch[:0]
	scratchPool.Put(s)
}

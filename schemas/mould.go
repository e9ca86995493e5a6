package schemas

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

const (
	// mouldRows is a host's GPUs with all their MIG instances.
	mouldRows = 64
	// mostMoulds allows for the readings that come at different paces.
	mostMoulds = 16
)

// A mould is an Arrow stream of samples, kept so that later ones of the same shape need only their
// numbers written into a copy. Building each anew takes a fifth of an agent's CPU outside the driver.
type mould struct {
	stream []byte
	// numbers has, for each column, where its values lie in the stream; 0 if it is left out.
	numbers []int
}

// moulds is by shape: all of a batch but its numbers, that is its length, its text and where it has NULLs.
var moulds = struct {
	sync.Mutex
	byShape map[string]mould
}{byShape: map[string]mould{}}

// appendMoulded is appendStream for a few samples. A shape does not name its table, so it serves no other.
func (t *Table) appendMoulded(batch []byte, rows cells) ([]byte, error) {
	shape := append(make([]byte, 0, 64*rows.n+64), byte(rows.n))
	for i := range t.Columns {
		shape = t.Columns[i].outline(shape, t.Columns[i].cells(rows))
	}
	moulds.Lock()
	m, found := moulds.byShape[string(shape)]
	moulds.Unlock()
	start := len(batch)
	if found {
		batch = append(batch, m.stream...)
		for i, at := range m.numbers {
			if column := &t.Columns[i]; at > 0 && column.pour != nil {
				column.pour(batch[start+at:], column.cells(rows))
			}
		}
		return batch, nil
	}
	record, err := t.record(rows)
	if err != nil {
		return nil, err
	}
	defer record.Release()
	if batch, err = appendRecord(batch, record); err != nil {
		return nil, err
	}
	m = t.mouldOf(record, slices.Clone(batch[start:]))
	moulds.Lock()
	defer moulds.Unlock()
	if len(moulds.byShape) == mostMoulds {
		clear(moulds.byShape)
	}
	moulds.byShape[string(shape)] = m
	return batch, nil
}

// mouldOf goes back from the stream's end mark. Before that lie the columns' buffers, each padded to
// 8 bytes: a validity bitmap if there are NULLs, and the values.
func (t *Table) mouldOf(record arrow.RecordBatch, stream []byte) mould {
	const endMark = 8
	m, at := mould{stream, make([]int, len(t.Columns))}, len(stream)-endMark
	for i, column := range slices.Backward(t.Columns) {
		for _, index := range record.Schema().FieldIndices(column.Field.Name) {
			data := record.Column(index).Data()
			at -= bitutil.CeilByte(data.Buffers()[1].Len())
			m.numbers[i] = at
			if data.NullN() > 0 {
				at -= bitutil.CeilByte(data.Buffers()[0].Len())
			}
		}
	}
	return m
}

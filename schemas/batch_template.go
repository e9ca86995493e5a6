package schemas

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

const (
	// maxTemplateRows is enough for a host's GPUs with all their MIG instances.
	maxTemplateRows = 64
	// maxTemplates allows several shapes, because some readings are sampled less often than others.
	maxTemplates = 16
)

// A batchTemplate is a cached Arrow stream of samples. A later batch of the same shape is encoded by copying the stream
// and overwriting its numbers. Building every batch from scratch would take a fifth of the CPU time that an agent
// spends outside the driver.
type batchTemplate struct {
	stream []byte
	// valueOffsets has the position of each column's values in the stream, or 0 for a column that is left out.
	valueOffsets []int
}

// templateCache holds templates by shape. A batch's shape is everything except its numbers: its row count, its text and
// which values are NULL.
var templateCache = struct {
	sync.Mutex
	byShape map[string]batchTemplate
}{byShape: map[string]batchTemplate{}}

// appendFromTemplate gives the same bytes as appendStream, faster, for a small batch of samples. A shape does not
// include the table's name, so only one table may use this method.
func (t *Table) appendFromTemplate(batch []byte, rows cells, s *scratch) ([]byte, error) {
	shape := append(make([]byte, 0, 64*rows.n+64), byte(rows.n))
	for i := range t.Columns {
		shape = t.Columns[i].appendShape(shape, t.Columns[i].cells(rows))
	}
	templateCache.Lock()
	template, found := templateCache.byShape[string(shape)]
	templateCache.Unlock()
	start := len(batch)
	if found {
		batch = append(batch, template.stream...)
		for i, at := range template.valueOffsets {
			if column := &t.Columns[i]; at > 0 && column.writeValues != nil {
				column.writeValues(batch[start+at:], column.cells(rows))
			}
		}
		return batch, nil
	}
	record, err := t.record(rows, s)
	if err != nil {
		return nil, err
	}
	defer record.Release()
	if batch, err = appendRecord(batch, record); err != nil {
		return nil, err
	}
	template = t.newTemplate(record, slices.Clone(batch[start:]))
	templateCache.Lock()
	defer templateCache.Unlock()
	if len(templateCache.byShape) == maxTemplates {
		clear(templateCache.byShape)
	}
	templateCache.byShape[string(shape)] = template
	return batch, nil
}

// newTemplate finds each column's values by walking back from the stream's end marker. The columns' buffers come right
// before the marker, each padded to 8 bytes: a validity bitmap if the column has NULLs, and then the values.
func (t *Table) newTemplate(record arrow.RecordBatch, stream []byte) batchTemplate {
	const endMark = 8
	template, at := batchTemplate{stream, make([]int, len(t.Columns))}, len(stream)-endMark
	for i, column := range slices.Backward(t.Columns) {
		for _, index := range record.Schema().FieldIndices(column.Field.Name) {
			data := record.Column(index).Data()
			at -= bitutil.CeilByte(data.Buffers()[1].Len())
			template.valueOffsets[i] = at
			if data.NullN() > 0 {
				at -= bitutil.CeilByte(data.Buffers()[0].Len())
			}
		}
	}
	return template
}

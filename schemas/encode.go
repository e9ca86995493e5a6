package schemas

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"
)

// A message is the magic bytes, the version as a little-endian uint16, and one zstd frame. The frame holds the source's
// id, the batch's number as a little-endian int64, and an Arrow IPC stream of one record batch, so the frame's checksum
// covers all three.
const (
	magic       = "gdyn"
	prefixBytes = len(magic) + 2
	headerBytes = len(uuid.UUID{}) + 8

	tableKey   = "gpudyno.table"
	versionKey = "gpudyno.version"

	// maxMessageBytes fits the 1 MiB payload limit that a NATS server has by default.
	maxMessageBytes = 1_000_000
	// maxBatchBytes caps what a message may decompress to.
	maxBatchBytes = 32 << 20
)

// ErrTooLarge says that the rows do not fit in one message. The caller can retry with fewer rows.
var ErrTooLarge = errors.New("over the limit of a message, 1 MB compressed and 32 MiB uncompressed")

var compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
})

// Encode makes a message from rows, which must not be empty. A source numbers its batches from 1, across all tables.
// Columns in which every value is NULL are left out. Bytes that are not UTF-8 become U+FFFD.
func Encode[T Event](source uuid.UUID, number int64, rows []T) ([]byte, error) {
	table := TableOf[T]()
	if len(rows) == 0 {
		return nil, fmt.Errorf("encode %s: no rows", table.Name)
	}
	appendRows := table.appendStream
	if table.row == reflect.TypeFor[GPUSample]() && len(rows) <= maxTemplateRows {
		appendRows = table.appendFromTemplate
	}
	s := scratchPool.Get().(*scratch)
	defer s.release()
	batch, err := appendRows(append(s.batch, header(source, number)...), cells{unsafe.Pointer(&rows[0]), table.row.Size(), len(rows)}, s)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", table.Name, err)
	}
	s.batch = batch
	message, err := compress(batch)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", table.Name, err)
	}
	return message, nil
}

func header(source uuid.UUID, number int64) []byte {
	return binary.LittleEndian.AppendUint64(source[:], uint64(number))
}

// appendStream appends the rows as an Arrow stream.
func (t *Table) appendStream(batch []byte, rows cells, s *scratch) ([]byte, error) {
	record, err := t.record(rows, s)
	if err != nil {
		return nil, err
	}
	defer record.Release()
	return appendRecord(batch, record)
}

func (t *Table) record(rows cells, s *scratch) (arrow.RecordBatch, error) {
	fields, arrays := make([]arrow.Field, 0, len(t.Columns)), make([]arrow.Array, 0, len(t.Columns))
	for _, column := range t.Columns {
		data, err := column.build(column.cells(rows), s)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", column.Field.Name, err)
		}
		var values arrow.Array
		if data != nil && data.NullN() < rows.n {
			values = array.MakeFromData(data)
			fields, arrays = append(fields, column.Field), append(arrays, values)
		}
		if err := column.check(values); err != nil {
			return nil, err
		}
	}
	metadata := arrow.NewMetadata([]string{tableKey, versionKey}, []string{t.Name, strconv.Itoa(Version)})
	return array.NewRecordBatch(arrow.NewSchema(fields, &metadata), arrays, int64(rows.n)), nil
}

func appendRecord(batch []byte, record arrow.RecordBatch) ([]byte, error) {
	stream := bytes.NewBuffer(slices.Grow(batch, 4096+int(record.NumRows()*record.NumCols())*8))
	writer := ipc.NewWriter(stream, ipc.WithSchema(record.Schema()))
	err := errors.Join(writer.Write(record), writer.Close())
	return stream.Bytes(), err
}

// compress turns an uncompressed batch into a message.
func compress(batch []byte) ([]byte, error) {
	if len(batch) > maxBatchBytes {
		return nil, ErrTooLarge
	}
	encoder, err := compressor()
	if err != nil {
		return nil, err
	}
	message := encoder.EncodeAll(batch, binary.LittleEndian.AppendUint16([]byte(magic), Version))
	if len(message) > maxMessageBytes {
		return nil, ErrTooLarge
	}
	return message, nil
}

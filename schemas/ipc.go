package schemas

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Slots of the flatbuffer tables in Arrow's Message.fbs and Schema.fbs.
const (
	messageHeaderType = 6
	messageHeader     = 8
	messageBodyLength = 10
	messageMetadata   = 12
	schemaFields      = 6
	schemaMetadata    = 8
	fieldChildren     = 14
	fieldMetadata     = 16
	dictionaryData    = 6
	recordCompression = 10

	headerSchema     = 1
	headerDictionary = 2
	headerRecord     = 3

	// maxEntries is far more columns, or metadata keys, than any table has.
	maxEntries = 1024
)

var errFrame = errors.New("malformed or separately compressed Arrow frame")

// messageReader gives Arrow's reader the messages of an IPC stream without copying them. It first validates the lengths
// in each message's metadata, because Arrow's reader allocates memory by those lengths without checking them: one bad
// message in the log would crash the hub at every start. An offset that points outside the stream causes a panic, which
// Batch.read recovers from.
type messageReader struct{ rest []byte }

func (*messageReader) Retain()  {}
func (*messageReader) Release() {}

func (r *messageReader) Message() (*ipc.Message, error) {
	message, body := r.frame()
	if len(message.Bytes) == 0 {
		return nil, io.EOF
	}
	if !isSafeMessage(message) {
		return nil, errFrame
	}
	return ipc.NewMessage(memory.NewBufferBytes(message.Bytes), memory.NewBufferBytes(body)), nil
}

// frame takes the metadata and the body of the next message. The mark at the end of a stream has neither.
func (r *messageReader) frame() (message flatbuffers.Table, body []byte) {
	const continuation = 0xFFFFFFFF
	if binary.LittleEndian.Uint32(r.take(4)) != continuation {
		panic(errFrame)
	}
	metadata := r.take(int64(binary.LittleEndian.Uint32(r.take(4))))
	if len(metadata) == 0 {
		return message, nil
	}
	message = flatbuffers.Table{Bytes: metadata, Pos: flatbuffers.GetUOffsetT(metadata)}
	return message, r.take(message.GetInt64Slot(messageBodyLength, 0))
}

func (r *messageReader) take(n int64) (taken []byte) {
	taken, r.rest = r.rest[:n:n], r.rest[n:]
	return taken
}

func isSafeMessage(message flatbuffers.Table) bool {
	if vectorLen(message, messageMetadata) > maxEntries {
		return false
	}
	header := subtable(message, messageHeader)
	switch message.GetByteSlot(messageHeaderType, 0) {
	case headerSchema:
		return vectorLen(header, schemaMetadata) <= maxEntries && areSafeFields(header, schemaFields, 0)
	case headerDictionary:
		header = subtable(header, dictionaryData)
		return header.Offset(recordCompression) == 0
	case headerRecord:
		return header.Offset(recordCompression) == 0
	}
	return false
}

func areSafeFields(parent flatbuffers.Table, slot flatbuffers.VOffsetT, depth int) bool {
	// The schema has columns, a list column has one element field, and nothing nests deeper.
	n := vectorLen(parent, slot)
	if n > [...]int{maxEntries, 1, 0}[depth] {
		return false
	}
	for i := range flatbuffers.UOffsetT(n) {
		at := parent.Vector(flatbuffers.UOffsetT(parent.Offset(slot))) + i*flatbuffers.SizeUOffsetT
		field := flatbuffers.Table{Bytes: parent.Bytes, Pos: parent.Indirect(at)}
		if vectorLen(field, fieldMetadata) > maxEntries || !areSafeFields(field, fieldChildren, depth+1) {
			return false
		}
	}
	return true
}

func subtable(t flatbuffers.Table, slot flatbuffers.VOffsetT) flatbuffers.Table {
	return flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(t.Pos + flatbuffers.UOffsetT(t.Offset(slot)))}
}

func vectorLen(t flatbuffers.Table, slot flatbuffers.VOffsetT) int {
	if offset := t.Offset(slot); offset != 0 {
		return t.VectorLen(flatbuffers.UOffsetT(offset))
	}
	return 0
}

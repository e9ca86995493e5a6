package schemas

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"
)

// Batch is a decoded message.
type Batch struct {
	Source uuid.UUID
	Number int64
	Table  *Table
	Rows   int
	// Columns is in the order of Table.Columns. A nil entry is a column in which every value is NULL.
	Columns []arrow.Array

	// The columns point into one of these.
	content *[]byte
	parsed  *parsedStream
}

// bufferPool reuses decompression buffers, which saves allocating a megabyte for each full batch.
var bufferPool = sync.Pool{New: func() any { return new([]byte) }}

// Release lets Decode reuse the memory of the batch's columns. Calling Release is optional. Do not call it twice.
func (b Batch) Release() {
	if b.content != nil {
		bufferPool.Put(b.content)
	} else if b.parsed != nil && b.parsed.pool != nil {
		b.parsed.pool.Put(b.parsed)
	}
}

var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBatchBytes))
})

// Decode reads a message and validates all of it, so the returned Batch is safe to store.
func Decode(message []byte) (Batch, error) {
	if len(message) < prefixBytes || string(message[:len(magic)]) != magic {
		return Batch{}, errors.New("not a gpudyno message")
	}
	if version := binary.LittleEndian.Uint16(message[len(magic):]); version > Version {
		return Batch{}, fmt.Errorf("message has version %d, and this gpudyno reads up to %d", version, Version)
	}
	decoder, err := decompressor()
	if err != nil {
		return Batch{}, err
	}
	buffer := bufferPool.Get().(*[]byte)
	content, err := decoder.DecodeAll(message[prefixBytes:], (*buffer)[:0])
	if *buffer = content; err != nil {
		return Batch{}, fmt.Errorf("decompress message: %w", err)
	}
	if len(content) < headerBytes {
		return Batch{}, errors.New("message has no header")
	}
	batch := Batch{content: buffer, Source: uuid.UUID(content), Number: int64(binary.LittleEndian.Uint64(content[len(uuid.UUID{}):]))}
	if batch.Number < 1 {
		return Batch{}, fmt.Errorf("message has batch number %d", batch.Number)
	}
	if err := batch.read(content[headerBytes:]); err != nil {
		return Batch{}, fmt.Errorf("batch %d of source %s: %w", batch.Number, batch.Source, err)
	}
	return batch, nil
}

func (b *Batch) read(stream []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed Arrow stream: %v", cause)
		}
	}()
	if len(stream) > maxReusedBytes {
		b.parsed, err = parse(stream)
	} else {
		b.parsed, err = parseSmall(stream)
		bufferPool.Put(b.content)
		b.content = nil
	}
	if err != nil {
		return err
	}
	if err := array.ValidateRecordFull(b.parsed.record); err != nil {
		return err
	}
	b.Table, b.Rows, b.Columns = b.parsed.table, int(b.parsed.record.NumRows()), b.parsed.columns
	for i, column := range b.Table.Columns {
		if err := column.check(b.Columns[i]); err != nil {
			return err
		}
	}
	if b.Table.check != nil {
		return b.Table.check(*b)
	}
	return nil
}

// parse finds a stream's table and columns. It does not validate their values.
func parse(stream []byte) (*parsedStream, error) {
	reader, err := ipc.NewReaderFromMessageReader(&messageReader{stream})
	if err != nil {
		return nil, err
	}
	p := &parsedStream{stream: stream}
	columnIndexes, err := p.matchSchema(reader.Schema())
	if err != nil {
		return nil, err
	}
	if !reader.Next() {
		return nil, errors.Join(errors.New("no record batch"), reader.Err())
	}
	p.record, p.columns = reader.RecordBatch(), make([]arrow.Array, len(p.table.Columns))
	p.record.Retain()
	if reader.Next() || reader.Err() != nil {
		return nil, errors.New("something follows the record batch")
	}
	for i, values := range p.record.Columns() {
		if int64(values.Len()) != p.record.NumRows() {
			return nil, fmt.Errorf("column %s has the wrong length", p.record.ColumnName(i))
		}
		p.columns[columnIndexes[i]] = values
	}
	return p, nil
}

// matchSchema sets the stream's table, and returns the index in Table.Columns of each of the schema's fields. Matching
// by name is what lets new versions add columns.
func (p *parsedStream) matchSchema(schema *arrow.Schema) ([]int, error) {
	name, _ := schema.Metadata().GetValue(tableKey)
	at := slices.IndexFunc(tables(), func(t *Table) bool { return t.Name == name })
	if at < 0 {
		return nil, fmt.Errorf("unknown table %q", name)
	}
	p.table = tables()[at]
	columnIndexes := make([]int, 0, schema.NumFields())
	for _, field := range schema.Fields() {
		at := slices.IndexFunc(p.table.Columns, func(c Column) bool { return c.Field.Name == field.Name })
		if at < 0 || slices.Contains(columnIndexes, at) {
			return nil, fmt.Errorf("column %q is unknown or repeated", field.Name)
		}
		if want := p.table.Columns[at].Field.Type; !arrow.TypeEqual(field.Type, want) {
			return nil, fmt.Errorf("column %s is %s, want %s", field.Name, field.Type, want)
		}
		columnIndexes = append(columnIndexes, at)
	}
	return columnIndexes, nil
}

// check validates values against the column's declaration. values is nil if the batch does not have the column.
func (c Column) check(values arrow.Array) error {
	if !c.Field.Nullable && (values == nil || values.NullN() > 0) {
		return fmt.Errorf("column %s lacks a value", c.Field.Name)
	}
	if dictionary, ok := values.(*array.Dictionary); ok && c.SQLType == "JSON" {
		texts := array.NewBinaryData(dictionary.Dictionary().Data())
		for i := range texts.Len() {
			if !JSON(texts.ValueString(i)).Valid() {
				return fmt.Errorf("column %s holds text that is not JSON", c.Field.Name)
			}
		}
	}
	if limit := c.timeLimit(); limit > 0 && values != nil {
		for i, value := range arrow.GetValues[int64](values.Data(), 1) {
			if (value >= limit || value <= -limit) && values.IsValid(i) {
				return fmt.Errorf("column %s holds %d, which is too far from 1970", c.Field.Name, value)
			}
		}
	}
	return nil
}

// timestampLimit is in microseconds. It is low enough that the time also fits in an int64 as nanoseconds.
const timestampLimit = 1 << 53

// timeLimit is the bound on the absolute value of a time column, or 0 for other columns. A time that overflowed in a
// view would make every query of its table fail.
func (c Column) timeLimit() int64 {
	switch {
	case c.Timeline || c.Field.Name == "time_base_ns":
		return 1 << 62
	case c.SQLType == "TIMESTAMP":
		return timestampLimit
	}
	return 0
}

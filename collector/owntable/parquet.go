package owntable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/gpudyno/gpudyno/schemas"
)

// parquetBatchRows is small, so that a file of long, repeated values reaches maxBytes before it takes much memory.
const parquetBatchRows = 256

func readParquet(content []byte) (s *sheet, err error) {
	defer func() {
		// The library panics on some damaged files.
		if cause := recover(); cause != nil {
			s, err = nil, fmt.Errorf("the Parquet file is damaged: %v", cause)
		}
	}()
	source, err := file.NewParquetReader(bytes.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("the Parquet file is damaged or cut off: %w", err)
	}
	// The metadata may hold an Arrow schema. It adds nothing that a table needs, and a damaged one makes the library
	// allocate until the process dies.
	source.MetaData().FileMetaData.KeyValueMetadata = nil
	reader, err := pqarrow.NewFileReader(source, pqarrow.ArrowReadProperties{BatchSize: parquetBatchRows}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	if err := checkSize(source.NumRows(), int64(len(reader.Manifest.Fields))); err != nil {
		return nil, err
	}
	batches, err := reader.GetRecordReader(context.Background(), nil, nil)
	if err != nil {
		return nil, err
	}
	defer batches.Release()
	s = &sheet{unit: "row", pointIsDecimal: true}
	for _, field := range batches.Schema().Fields() {
		s.columns = append(s.columns, &column{title: field.Name, sqlType: sqlTypeOf(field.Type)})
	}
	for size := 0; batches.Next(); {
		batch := batches.RecordBatch()
		for row := range int(batch.NumRows()) {
			s.places = append(s.places, len(s.places)+1)
			for i, c := range s.columns {
				c.cells = append(c.cells, cellText(batch.Column(i), row))
				size += len(c.cells[len(c.cells)-1])
			}
		}
		if size > maxBytes {
			return nil, errTooLarge
		}
	}
	if err := batches.Err(); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the Parquet file is damaged: %w", err)
	}
	if int64(len(s.places)) != source.NumRows() {
		return nil, fmt.Errorf("the Parquet file is damaged: it has %d of its %d rows", len(s.places), source.NumRows())
	}
	return s, nil
}

// sqlTypeOf returns "" for the types whose values decide, because not all of them fit into a BIGINT.
func sqlTypeOf(t arrow.DataType) string {
	switch id := t.ID(); {
	case id == arrow.UINT64 || arrow.IsDecimal(id) && t.(arrow.DecimalType).GetScale() == 0:
		return ""
	case arrow.IsInteger(id):
		return schemas.OwnInteger
	case arrow.IsFloating(id) || arrow.IsDecimal(id):
		return schemas.OwnNumber
	case id == arrow.BOOL:
		return schemas.OwnBoolean
	case id == arrow.DATE32 || id == arrow.DATE64:
		return schemas.OwnDate
	case id == arrow.TIMESTAMP:
		return schemas.OwnTimestamp
	}
	return schemas.OwnText
}

func cellText(values arrow.Array, row int) string {
	if values.IsNull(row) {
		return ""
	}
	switch values := values.(type) {
	case *array.Timestamp:
		return values.Value(row).ToTime(values.DataType().(*arrow.TimestampType).Unit).Format(timestampLayout)
	case *array.Float64:
		// pandas stores integers as floats once one is missing, and an id must not become 1.234567e+06.
		if value := values.Value(row); value == float64(int64(value)) {
			return strconv.FormatInt(int64(value), 10)
		}
	case *array.Decimal128:
		return values.Value(row).ToString(values.DataType().(arrow.DecimalType).GetScale())
	}
	// The text may point into the batch, whose memory is reused.
	return strings.Clone(strings.ToValidUTF8(values.ValueStr(row), "\uFFFD"))
}

package schemas

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
)

var testSource = uuid.MustParse("01234567-89ab-cdef-0123-456789abcdef")

func trialMessage(t testing.TB) []byte {
	t.Helper()
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	message, err := Encode(testSource, 7, []Trial{
		{Number: 1, Measurement: Measurement{TS: at, Kernel: "k\xff", Status: StatusOK, Method: "events",
			Config: Config{"b": "2", "a": `"x"`}, ProblemSize: []int64{3, 4}, TimeMS: Some(0.0)}},
		{Number: 2, Measurement: Measurement{TS: at, Kernel: "k\xff", Status: StatusTimeout, Method: "events"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func TestMessageKeepsValuesAndNulls(t *testing.T) {
	batch, err := Decode(trialMessage(t))
	if err != nil {
		t.Fatal(err)
	}
	if batch.Source != testSource || batch.Number != 7 || batch.Table != TableOf[Trial]() || batch.Rows != 2 {
		t.Errorf("envelope is %v, %d, %s, %d rows", batch.Source, batch.Number, batch.Table.Name, batch.Rows)
	}
	got := map[string][2]string{}
	for i, values := range batch.Columns {
		if values != nil {
			got[batch.Table.Columns[i].Field.Name] = [2]string{values.ValueStr(0), values.ValueStr(1)}
		}
	}
	want := map[string][2]string{
		"number": {"1", "2"}, "ts": {"2026-01-02T03:04:05Z", "2026-01-02T03:04:05Z"}, "kernel": {"k\uFFFD", "k\uFFFD"},
		"status": {"ok", "timeout"}, "method": {"events", "events"}, "config": {`{"a":"x","b":2}`, "(null)"},
		"problem_size": {"[3,4]", "(null)"}, "time_ms": {"0", "(null)"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEncodeRefuses(t *testing.T) {
	noise := make([]byte, 3*maxMessageBytes)
	for i := range noise {
		noise[i] = byte('!' + rand.N(90))
	}
	for want, row := range map[string]HostOp{
		"column name lacks a value":  {Kind: HostAPI},
		"text that is not JSON":      {Kind: HostAPI, Name: "f", Metadata: "{"},
		"over the limit of a messag": {Kind: HostAPI, Name: string(noise)},
	} {
		if _, err := Encode(testSource, 1, []HostOp{row}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Encode(testSource, 1, []HostOp{{Kind: HostAPI, Name: strings.Repeat("a", maxBatchBytes)}}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a batch that only its compression makes small: %v", err)
	}
}

func foreignMessage(t *testing.T, table, rows string, fields ...arrow.Field) []byte {
	t.Helper()
	metadata := arrow.NewMetadata([]string{tableKey}, []string{table})
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, &metadata), strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	batch, err := appendRecord(header(testSource, 1), record)
	if err != nil {
		t.Fatal(err)
	}
	message, err := compress(batch)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func TestDecodeRefuses(t *testing.T) {
	good := trialMessage(t)
	newer, flipped := append([]byte(nil), good...), append([]byte(nil), good...)
	newer[len(magic)]++
	flipped[len(flipped)/2] ^= 1
	device := arrow.Field{Name: "device", Type: arrow.PrimitiveTypes.Int32, Nullable: true}
	for name, c := range map[string]struct {
		message []byte
		want    string
	}{
		"other bytes":    {[]byte(`{"a": 1}`), "not a gpudyno message"},
		"newer version":  {newer, "has version 8"},
		"flipped bit":    {flipped, "decompress"},
		"cut off":        {good[:len(good)-5], "decompress"},
		"unknown table":  {foreignMessage(t, "fans", `[{"device": 1}]`, device), `unknown table "fans"`},
		"null":           {foreignMessage(t, "devices", `[{"device": null}]`, device), "column device lacks a value"},
		"unknown column": {foreignMessage(t, "devices", `[{"device": 1}]`, device, arrow.Field{Name: "hue", Type: device.Type, Nullable: true}), `"hue" is unknown`},
		"wrong type":     {foreignMessage(t, "devices", `[{"device": 1}]`, arrow.Field{Name: "device", Type: arrow.PrimitiveTypes.Int8}), "is int8, want int32"},
	} {
		if _, err := Decode(c.message); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// FuzzDecode mutates what is inside the zstd frame, where the checksum gives no protection.
func FuzzDecode(f *testing.F) {
	encoder, err := compressor()
	if err != nil {
		f.Fatal(err)
	}
	decoder, err := decompressor()
	if err != nil {
		f.Fatal(err)
	}
	content, err := decoder.DecodeAll(trialMessage(f)[prefixBytes:], nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		message := encoder.EncodeAll(content, binary.LittleEndian.AppendUint16([]byte(magic), Version))
		batch, err := Decode(message)
		if err != nil {
			return
		}
		defer batch.Release() // so that a later input of the same layout reuses it
		expectAsParsedAnew(t, batch, message)
		for _, values := range batch.Columns {
			for row := 0; values != nil && row < batch.Rows; row++ {
				if values.IsValid(row) && values.GetOneForMarshal(row) == nil {
					t.Errorf("row %d is valid and has no value", row)
				}
			}
		}
	})
}

func TestJSONWithALoneSurrogateIsNotValid(t *testing.T) {
	for text, want := range map[JSON]bool{`"\ud83d\uDE00"`: true, `"\\udcff"`: true, `["\uDCFF"]`: false, `"\ud83d x"`: false, `{`: false} {
		if text.Valid() != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}

package schemas

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"
)

// randomSamples takes its text and its NULLs from shape, and its numbers from numbers.
func randomSamples(shape, numbers *rand.Rand) []GPUSample {
	rows, present := make([]GPUSample, 1+shape.IntN(maxTemplateRows)>>shape.IntN(6)), shape.Float64()*1.5
	for i := range rows {
		for _, field := range reflect.ValueOf(&rows[i]).Elem().Fields() {
			if shape.Float64() > present {
				continue
			}
			switch value := field.Addr().Interface().(type) {
			case *time.Time:
				*value = time.Unix(numbers.Int64N(2e9), 0)
			case *string:
				*value = strings.Repeat("#", shape.IntN(4))
			case *Opt[int32]:
				*value = Some(numbers.Int32())
			case *Opt[int64]:
				*value = Some(numbers.Int64N(1 << 50))
			case *Opt[float64]:
				*value = Some(numbers.NormFloat64())
			default:
				panic("a template has not been tried with " + field.Type().String())
			}
		}
	}
	return rows
}

// An upgrade of Arrow could lay a stream out differently.
func TestTemplateGivesTheSameBytesAsArrow(t *testing.T) {
	table, numbers := TableOf[GPUSample](), rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(200) {
		for turn := range 3 {
			rows := randomSamples(rand.New(rand.NewPCG(seed, 0)), numbers)
			all := cells{unsafe.Pointer(&rows[0]), table.row.Size(), len(rows)}
			want, err := table.appendStream(header(testSource, 1), all, new(scratch))
			if err != nil {
				t.Fatal(err)
			}
			before := len(templateCache.byShape)
			if got, err := table.appendFromTemplate(header(testSource, 1), all, new(scratch)); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("shape %d, turn %d: the bytes differ (%v)", seed, turn, err)
			}
			if after := len(templateCache.byShape); after > maxTemplates || turn > 0 && after != before {
				t.Fatalf("shape %d, turn %d: %d templates became %d", seed, turn, before, after)
			}
		}
	}
}

func TestBatchesOfDifferentLengthsNeverShareATemplate(t *testing.T) {
	table, now := TableOf[GPUSample](), time.Unix(1e9, 0)
	parentAt := slices.IndexFunc(table.Columns, func(c Column) bool { return c.Field.Name == "parent_uuid" })
	before, after := strings.Repeat("-", parentAt-2), strings.Repeat("-", len(table.Columns)-parentAt-1)
	// The second row's time, '#', reads as the length of the single row's UUID.
	parent, filler := "\x00"+before+before+"\x00\x00"+after, strings.Repeat("x", '#'-1)
	long := filler + before + string(binary.AppendUvarint(nil, uint64(len(parent))))
	var shapes [2][]byte
	for turn, rows := range [][]GPUSample{
		{{TS: now, UUID: long}, {TS: now}},
		{{TS: now, UUID: string(rune(len(long))) + filler, ParentUUID: parent}},
	} {
		all := cells{unsafe.Pointer(&rows[0]), table.row.Size(), len(rows)}
		for _, column := range table.Columns {
			shapes[turn] = column.appendShape(shapes[turn], column.cells(all))
		}
		want, err := table.appendStream(nil, all, new(scratch))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := table.appendFromTemplate(nil, all, new(scratch)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d rows: the bytes differ (%v)", len(rows), err)
		}
	}
	if !bytes.Equal(shapes[0], shapes[1]) {
		t.Errorf("the two shapes are no longer equal: %q", shapes)
	}
}

func TestTemplateDoesNotBypassTheTimeRangeCheck(t *testing.T) {
	for _, year := range []int{2026, 2500, 2026, 1500} {
		_, err := Encode(testSource, 1, []GPUSample{{TS: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC), UUID: "a"}})
		if (err == nil) != (year == 2026) {
			t.Errorf("the year %d gives %v", year, err)
		}
	}
}

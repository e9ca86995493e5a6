package schemas

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"
)

// randomSamples takes its text and its NULLs from shape, and its numbers from numbers.
func randomSamples(shape, numbers *rand.Rand) []GPUSample {
	rows, present := make([]GPUSample, 1+shape.IntN(mouldRows)>>shape.IntN(6)), shape.Float64()*1.5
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
				panic("a mould has not been tried with " + field.Type().String())
			}
		}
	}
	return rows
}

// An upgrade of Arrow could lay a stream out differently.
func TestAMouldGivesArrowsOwnBytes(t *testing.T) {
	table, numbers := TableOf[GPUSample](), rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(200) {
		for turn := range 3 {
			rows := randomSamples(rand.New(rand.NewPCG(seed, 0)), numbers)
			all := cells{unsafe.Pointer(&rows[0]), table.row.Size(), len(rows)}
			want, err := table.appendStream(header(testSource, 1), all)
			if err != nil {
				t.Fatal(err)
			}
			before := len(moulds.byShape)
			if got, err := table.appendMoulded(header(testSource, 1), all); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("shape %d, turn %d: the bytes differ (%v)", seed, turn, err)
			}
			if after := len(moulds.byShape); after > mostMoulds || turn > 0 && after != before {
				t.Fatalf("shape %d, turn %d: %d moulds became %d", seed, turn, before, after)
			}
		}
	}
}

func TestAMouldLetsNoImpossibleTimeThrough(t *testing.T) {
	for _, year := range []int{2026, 2500, 2026, 1500} {
		_, err := Encode(testSource, 1, []GPUSample{{TS: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC), UUID: "a"}})
		if (err == nil) != (year == 2026) {
			t.Errorf("the year %d gives %v", year, err)
		}
	}
}

package schemas

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// expectAsParsedAnew checks that a batch has the values that its message gives without the cache.
func expectAsParsedAnew(t *testing.T, batch Batch, message []byte) {
	t.Helper()
	decoder, err := decompressor()
	if err != nil {
		t.Fatal(err)
	}
	content, err := decoder.DecodeAll(message[prefixBytes:], nil)
	if err != nil {
		t.Fatal(err)
	}
	want, err := parse(content[headerBytes:])
	if err != nil {
		t.Fatal(err)
	}
	equal := func(a, b arrow.Array) bool {
		return a == nil && b == nil || a != nil && b != nil && array.ApproxEqual(a, b, array.WithAbsTolerance(0), array.WithNaNsEqual(true))
	}
	if batch.Table != want.table || !slices.EqualFunc(batch.Columns, want.columns, equal) {
		t.Fatalf("got %v, want %v", batch.Columns, want.columns)
	}
}

func TestAReusedStreamHasTheValuesOfItsNewMessage(t *testing.T) {
	random, seen, reused := rand.New(rand.NewPCG(1, 2)), map[*parsedStream]bool{}, 0
	var held Batch
	var heldMessage []byte
	for seed := range uint64(100) {
		for turn := range 8 {
			rows := randomSamples(rand.New(rand.NewPCG(seed, 0)), random)
			// Other text of the same length, and the NULLs in other rows, leave the layout as it is.
			for i := range rows {
				rows[i].UUID = strings.Repeat(string(rune('a'+turn)), len(rows[i].UUID))
			}
			random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			message, err := Encode(testSource, 1, rows)
			if err != nil {
				t.Fatal(err)
			}
			batch, err := Decode(message)
			if err != nil {
				t.Fatal(err)
			}
			if expectAsParsedAnew(t, batch, message); seen[batch.parsed] {
				reused++
			}
			if seen[batch.parsed] = true; heldMessage != nil {
				expectAsParsedAnew(t, held, heldMessage)
			}
			held.Release()
			held, heldMessage = batch, message
		}
	}
	if reused < 100 {
		t.Errorf("only %d of 800 streams were reused", reused)
	}
}

func TestAReusedStreamIsValidated(t *testing.T) {
	at := TableOf[GPUSample]().Columns[slices.IndexFunc(TableOf[GPUSample]().Columns, func(c Column) bool { return c.SQLType == "TIMESTAMP" })].Field
	for range 10 {
		batch, err := Decode(foreignMessage(t, "gpu_samples", `[{"ts": "`+time.Unix(0, 0).UTC().Format(time.RFC3339)+`"}]`, at))
		if err != nil {
			t.Fatal(err)
		}
		batch.Release()
		if _, err := Decode(foreignMessage(t, "gpu_samples", `[{"ts": 9100000000000000000}]`, at)); err == nil || !strings.Contains(err.Error(), "too far from 1970") {
			t.Fatalf("got %v", err)
		}
	}
}

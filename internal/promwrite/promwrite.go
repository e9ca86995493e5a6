// Package promwrite encodes requests of Prometheus's remote write 1.0, for benchmarks and tests.
package promwrite

import (
	"math"
	"slices"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"
)

// Request is a WriteRequest of Prometheus's remote.proto. The zero Request is empty.
type Request struct {
	// Samples counts the calls of Add.
	Samples               int
	body, series, scratch []byte
}

// Labels encodes pairs of a name and a value.
func Labels(pairs ...string) (encoded []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		encoded = field(encoded, 1, field(field(nil, 1, []byte(pair[0])), 2, []byte(pair[1])))
	}
	return encoded
}

// Add adds a series with one sample, as Prometheus does. The labels come from Labels.
func (r *Request) Add(unixMS int64, value float64, labels ...[]byte) {
	r.series = r.series[:0]
	for _, encoded := range labels {
		r.series = append(r.series, encoded...)
	}
	r.scratch = protowire.AppendFixed64(protowire.AppendTag(r.scratch[:0], 1, protowire.Fixed64Type), math.Float64bits(value))
	r.scratch = protowire.AppendVarint(protowire.AppendTag(r.scratch, 2, protowire.VarintType), uint64(unixMS))
	r.series = field(r.series, 2, r.scratch)
	r.body = field(r.body, 1, r.series)
	r.Samples++
}

// Take returns the compressed body, and empties the Request.
func (r *Request) Take() []byte {
	compressed := snappy.Encode(nil, r.body)
	r.body, r.Samples = r.body[:0], 0
	return compressed
}

func field(to []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), value)
}

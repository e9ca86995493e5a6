package dcgm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"
)

// A request of remote write 1.0 is this protocol buffer, compressed with Snappy's block format:
//
//	message WriteRequest { repeated TimeSeries timeseries = 1; }
//	message TimeSeries   { repeated Label labels = 1; repeated Sample samples = 2; }
//	message Label        { string name = 1; string value = 2; }
//	message Sample       { double value = 1; int64 timestamp = 2; }
//
// Other fields, such as metadata and exemplars, are skipped.
const (
	seriesField                = 1
	labelField, sampleField    = 1, 2
	nameField, textField       = 1, 2
	valueField, timestampField = 1, 2
)

const (
	// MaxRequestBytes limits a request, before and after decompression. Prometheus's default of 2,000 samples takes 1 MB.
	MaxRequestBytes = 32 << 20
	// maxPartBytes keeps a part below the 1 MiB that NATS allows for a message, even if it does not compress.
	maxPartBytes = 768 << 10
	// maxClockLead is how far a sample's time may be ahead of the hub's clock. A GPU's later samples would be dropped
	// until the clock had caught up with it.
	maxClockLead = time.Hour
	// staleMarker is the NaN by which Prometheus says that a series has ended.
	staleMarker = 0x7ff0000000000002
)

// ErrTooLarge is the error for a request that is over a limit.
var ErrTooLarge = errors.New("a request may be at most 32 MiB, and one series in it 768 KiB; lower max_samples_per_send")

var errMalformed = errors.New("the body is not a WriteRequest of Prometheus's remote write 1.0")

// Selection holds the series of a request that are readings of GPUs.
type Selection struct {
	// Parts are requests themselves, and each fits in a message of the log.
	Parts [][]byte
	// Refused says why some readings of GPUs were left out, or is nil.
	Refused error
}

// Select checks the body of a request, and keeps the series that an Assembler can use.
func Select(body []byte, now time.Time) (selected Selection, err error) {
	part := make([]byte, 0, maxPartBytes)
	endPart := func() {
		if len(part) > 0 {
			selected.Parts, part = append(selected.Parts, s2.EncodeSnappy(nil, part)), part[:0]
		}
	}
	err = eachSeries(body, func(w *writtenSeries) error {
		_, err := w.labels.series()
		if errors.Is(err, errOtherMetric) {
			return nil
		}
		for _, p := range w.points {
			if !isPlausibleTime(p.unixMS) || p.unixMS > now.Add(maxClockLead).UnixMilli() {
				err = fmt.Errorf("its time is %s, and the hub's is %s; check both clocks", time.UnixMilli(p.unixMS).UTC().Format(time.DateTime), now.UTC().Format(time.DateTime))
			}
		}
		switch {
		case err != nil:
			selected.Refused = cmp.Or(selected.Refused, fmt.Errorf("a series of %s is not stored: %w", w.labels.name, err))
			return nil
		case len(w.encoded) > maxPartBytes:
			return ErrTooLarge
		case len(part)+len(w.encoded) > maxPartBytes:
			endPart()
		}
		part = protowire.AppendBytes(protowire.AppendTag(part, seriesField, protowire.BytesType), w.encoded)
		return nil
	})
	if err != nil {
		return Selection{}, err
	}
	endPart()
	return selected, nil
}

// writtenSeries is a TimeSeries of a request.
type writtenSeries struct {
	encoded []byte
	labels  labels
	// allLabels is the encoding of all labels, which identifies the series.
	allLabels []byte
	points    []point
}

// eachSeries calls visit with each series of a request. visit must not keep the series, except for its strings.
func eachSeries(body []byte, visit func(*writtenSeries) error) error {
	if size, err := snappy.DecodedLen(body); err == nil && size > MaxRequestBytes {
		return ErrTooLarge
	}
	request, err := snappy.Decode(nil, body)
	if err != nil {
		return fmt.Errorf("%w: it is not in Snappy's block format", errMalformed)
	}
	var w writtenSeries
	known := map[string]label{}
	return eachField(request, func(number protowire.Number, encoded []byte, _ uint64) error {
		if number != seriesField {
			return nil
		}
		w = writtenSeries{encoded: encoded, allLabels: w.allLabels[:0], points: w.points[:0]}
		if err := w.decode(known); err != nil {
			return err
		}
		return visit(&w)
	})
}

type label struct{ name, text string }

// decode fills in the labels and points. Most labels recur in many series, so known keeps them by their encoding.
func (w *writtenSeries) decode(known map[string]label) error {
	return eachField(w.encoded, func(number protowire.Number, message []byte, _ uint64) (err error) {
		switch number {
		case labelField:
			l, isKnown := known[string(message)]
			if !isKnown {
				l, err = decodeLabel(message)
				known[string(message)] = l
			}
			w.labels.set(l.name, l.text)
			w.allLabels = append(w.allLabels, message...)
		case sampleField:
			var p point
			err = eachField(message, func(number protowire.Number, _ []byte, bits uint64) error {
				switch number {
				case valueField:
					p.value = math.Float64frombits(bits)
				case timestampField:
					p.unixMS = int64(bits)
				}
				return nil
			})
			w.points = append(w.points, p)
		}
		return err
	})
}

func decodeLabel(message []byte) (l label, err error) {
	err = eachField(message, func(number protowire.Number, content []byte, _ uint64) error {
		switch number {
		case nameField:
			l.name = string(content)
		case textField:
			l.text = string(content)
		}
		return nil
	})
	return l, err
}

// eachField calls visit with each field of a protocol buffer: with its bytes, or with the bits of its number.
func eachField(message []byte, visit func(number protowire.Number, content []byte, bits uint64) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeTag(message)
		if size < 0 {
			return errMalformed
		}
		var content []byte
		var bits uint64
		switch message = message[size:]; kind {
		case protowire.BytesType:
			content, size = protowire.ConsumeBytes(message)
		case protowire.VarintType:
			bits, size = protowire.ConsumeVarint(message)
		case protowire.Fixed64Type:
			bits, size = protowire.ConsumeFixed64(message)
		default:
			size = protowire.ConsumeFieldValue(number, kind, message)
		}
		if size < 0 {
			return errMalformed
		}
		if err := visit(number, content, bits); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

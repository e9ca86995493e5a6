package inject

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// streamOf cuts input into frames, each from a kind, a number of words, and a body of so many. They have no text, so
// none names a file.
func streamOf(input []byte) (stream []byte) {
	for len(input) >= 2 {
		words := min(int(input[1]), (len(input)-2)/8)
		stream = append(stream, 0, 0, 0, 0, input[0]%frameEnd, byte(words), 0, 0)
		stream, input = append(stream, input[2:2+8*words]...), input[2+8*words:]
	}
	return append(stream, 0, 0, 0, 0, frameEnd, 0, 0, 0)
}

func FuzzRead(f *testing.F) {
	frameOf := func(kind byte, words ...int64) []byte {
		input, err := binary.Append([]byte{kind, byte(len(words))}, binary.NativeEndian, words)
		if err != nil {
			f.Fatal(err)
		}
		return input
	}
	f.Add(bytes.Join([][]byte{
		frameOf(frameClock, 100, 1e18), frameOf(frameClock, 900, 1e18+700), frameOf(frameRecord, kindRuntime, 200, 300, 1<<32, 5<<32),
		frameOf(frameRecord, kindMemset, 64, 300, 400), frameOf(frameRelease),
		frameOf(frameCall, 1e18, 1e18+5, 4<<32, 7|recordsEvent<<32, 16), frameOf(frameCall, 1e18+6, 1e18+9, 5<<32, 8|streamWaitsForEvent<<32, 16),
		frameOf(frameCode, 4096, 8192, 0), frameOf(frameCaller, 300, 100, 5<<32, 1, 5000),
	}, nil))
	f.Fuzz(func(t *testing.T, input []byte) {
		checkTimes := func(startNS, endNS int64) error {
			if startNS <= 0 || endNS < startNS || endNS > timeline.MaxTimeNS {
				return fmt.Errorf("an op runs from %d to %d", startNS, endNS)
			}
			return nil
		}
		err := Read(bytes.NewReader(streamOf(input)), Handler{
			Sink: timeline.Sink{
				GPUOp: func(op *schemas.GPUOp) error { return checkTimes(op.StartNS, op.EndNS) },
				HostOp: func(op *schemas.HostOp) error {
					if op.Kind != schemas.HostAPI && op.Kind != schemas.HostOverhead {
						return nil // ranges and pauses have the library's own times, which are not converted
					}
					return checkTimes(op.StartNS, op.EndNS)
				},
			},
			Device: func(schemas.Device) error { return nil }, Setting: func(_, _ string) {}, Dropped: func(int64) {}, Notice: func(string) {},
		})
		if err != nil {
			t.Error(err)
		}
	})
}

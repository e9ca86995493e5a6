package tracer

import (
	"slices"
	"testing"

	"github.com/gpudyno/gpudyno/schemas"
)

func TestOnlyTheLatestReadingsAreHeld(t *testing.T) {
	var held []schemas.GPUProcess
	for pid := range int64(mostHeld + 10) {
		if ours := sift(&held, []schemas.GPUProcess{{PID: pid}}, false, func(schemas.GPUProcess) bool { return false }); ours != nil {
			t.Fatalf("%v is not ours", ours)
		}
	}
	ours := sift(&held, []schemas.GPUProcess{{PID: 0}}, true, func(p schemas.GPUProcess) bool { return p.PID < 12 })
	if want := []schemas.GPUProcess{{PID: 10}, {PID: 11}, {PID: 0}}; !slices.Equal(ours, want) || len(held) != mostHeld-2 {
		t.Errorf("got %v, with %d held", ours, len(held))
	}
}

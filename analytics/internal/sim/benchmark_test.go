package sim_test

import (
	"fmt"
	"testing"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

// longTraining returns a timeline of about this many ops, and the edits of three fixes that touch every step.
func longTraining(ops int) (timeline *sim.Timeline, edits []sim.Edit) {
	const opsPerStep = 10 // as in training
	timeline = &sim.Timeline{}
	// A rule gives one edit for all the ops or calls that it changes alike.
	indexOf := map[sim.Change]int{}
	for _, edit := range training(true, true, true)(timeline, ops/opsPerStep, false) {
		if i, known := indexOf[edit.Change]; known {
			edits[i].IDs = append(edits[i].IDs, edit.IDs...)
		} else {
			indexOf[edit.Change], edits = len(edits), append(edits, edit)
		}
	}
	return timeline, edits
}

// BenchmarkWhatIf times one more replay of a model that is built already.
func BenchmarkWhatIf(b *testing.B) {
	for _, ops := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint("ops=", ops), func(b *testing.B) {
			timeline, edits := longTraining(ops)
			model := sim.New(timeline)
			model.Replay(edits) // the first what-if allocates the memory for all
			for b.Loop() {
				model.Replay(edits)
			}
		})
	}
}

// BenchmarkPlan times building a model of a million ops, and replaying every set of four fixes, as a plan might.
// B/op bounds the peak memory beyond the timeline's.
func BenchmarkPlan(b *testing.B) {
	for _, withSteps := range []bool{false, true} {
		b.Run(fmt.Sprint("steps=", withSteps), func(b *testing.B) {
			timeline, edits := longTraining(1_000_000)
			if edits = append(edits, sim.Edit{Change: sim.Capture, NS: ms}); !withSteps {
				timeline.Processes[0].Steps = nil
			}
			b.ReportAllocs()
			for b.Loop() {
				model := sim.New(timeline)
				for set := range 1 << len(edits) {
					var chosen []sim.Edit
					for i, edit := range edits {
						if set>>i&1 == 1 {
							chosen = append(chosen, edit)
						}
					}
					model.Replay(chosen)
				}
			}
		})
	}
}

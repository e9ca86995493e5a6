package sim

import (
	"fmt"
	"slices"
)

// Change is a kind of Edit.
type Change string

// The changes. They are applied in this order, because the later ones depend on which calls still block.
const (
	// Shorten scales the durations of ops by Keep. If several edits shorten one op, the shortest result counts.
	Shorten Change = "shorten"
	// Replace scales the durations of ops by Keep, whatever Shorten did to them, because another kernel runs in their place.
	Replace Change = "replace"
	// Merge removes the launches of ops, and the host's work to dispatch them, as if earlier launches included the ops.
	Merge Change = "merge"
	// Unblock makes calls return as quickly as a launch does, without waiting for anything.
	Unblock Change = "unblock"
	// Delay adds NS of work on the host before each of the calls.
	Delay Change = "delay"
	// Offload removes the host's work before calls where it takes NS or more, as if another thread or process did it.
	// It also removes the wait before a call with FollowsWait.
	Offload Change = "offload"
	// Capture replays all launches from CUDA graphs. A graph ends at a blocking call, and at host work of NS or more.
	Capture Change = "capture"
	// Overlap runs ops beside all other work, with nothing waiting for them. It skips a copy whose call blocks.
	Overlap Change = "overlap"
	// Balance makes the GPUs of ops as fast as the other GPUs, so that no collective waits for them.
	Balance Change = "balance"
)

var changeOrder = []Change{Shorten, Replace, Merge, Unblock, Delay, Offload, Capture, Overlap, Balance}

func (c Change) appliesToCalls() bool { return c == Unblock || c == Delay || c == Offload }

// Edit is one way in which a fix changes a timeline.
type Edit struct {
	Change Change `json:"change"`
	// IDs are indexes into Timeline.Calls for Unblock, Delay and Offload, and into Timeline.Ops for the other changes. Capture has none.
	IDs []int32 `json:"ids"`
	// Keep is the share of the time that remains. It is above 1 for an op that takes over the work of others.
	Keep float64 `json:"keep"`
	NS   float64 `json:"ns"`
}

// Validate returns an error if the edit cannot be applied to the timeline.
func (t *Timeline) Validate(e Edit) error {
	count := len(t.Ops)
	if e.Change.appliesToCalls() {
		count = len(t.Calls)
	}
	if !slices.Contains(changeOrder, e.Change) {
		return fmt.Errorf("%q is not one of the changes %v", e.Change, changeOrder)
	}
	if !(e.Keep >= 0 && e.NS >= 0) || slices.ContainsFunc(e.IDs, func(id int32) bool { return id < 0 || int(id) >= count }) {
		return fmt.Errorf("the change %s has an unknown id or a negative amount", e.Change)
	}
	return nil
}

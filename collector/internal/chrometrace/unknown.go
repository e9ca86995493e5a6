package chrometrace

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/redact"
)

// nonWorkCategories lists the categories that can appear on a GPU's track but are not GPU work. They are named in
// Kineto's ActivityType.h.
var nonWorkCategories = []string{
	"cuda_sync", "cuda_event", "xpu_sync", "gpu_user_annotation", "cuda_profiler_range", "xpu_scope_profiler", "hardware_counters", "mtia_counters", "Trace",
}

// maxUnknownKinds limits the number of categories that are counted separately.
const maxUnknownKinds = 1000

// unknownEvents counts the interval events whose category the reader does not know.
type unknownEvents map[unknownKind]int

type unknownKind struct {
	category string
	track    *track
	// onDevice is set if the event itself says that it ran on a GPU.
	onDevice bool
}

func (u unknownEvents) add(e *event, t *track) {
	category := e.category.Bare()
	if slices.Contains(nonWorkCategories, string(category)) {
		return
	}
	kind := unknownKind{
		loosejson.Value(category[:min(len(category), maxLabelBytes)]).Text(), t,
		e.arg("device") != nil && e.arg("stream") != nil || bytes.HasPrefix(category, []byte("gpu_")),
	}
	if string(e.phase) == `"B"` {
		kind.category += " as begin and end"
	}
	if len(u) >= maxUnknownKinds && u[kind] == 0 {
		kind.category = "others"
	}
	u[kind]++
}

// onGPUs counts, by category, the unknown events that say they ran on a GPU, or that are on a track with GPU ops and no
// launches.
func (u unknownEvents) onGPUs(gpuTracks []*track, ps *processes) (counts map[string]int) {
	isGPU := map[*track]bool{}
	for _, t := range gpuTracks {
		isGPU[t] = true
	}
	for _, p := range ps.all {
		if p.launches.Len() > 0 {
			delete(isGPU, p.track)
		}
	}
	for kind, n := range u {
		if kind.onDevice || isGPU[kind.track] {
			if counts == nil {
				counts = map[string]int{}
			}
			counts[cmp.Or(redact.Text(kind.category), "(no category)")] += n
		}
	}
	return counts
}

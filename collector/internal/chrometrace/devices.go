package chrometrace

import (
	"slices"

	"github.com/gpudyno/gpudyno/collector/internal/redact"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// processDevice is a GPU as one process numbers it.
type processDevice struct {
	pid    schemas.Opt[int64]
	device int32
}

// renumberMergedGPUs gives each rank's GPU a distinct device number. The first rank to use a number keeps it, and the
// other ranks get the lowest numbers that no rank uses. It returns the new numbers, or nil if the trace was not merged.
func (g *gpuOpBuffer) renumberMergedGPUs(owners []*process, header *timeline.Header) map[processDevice]int32 {
	type gpu struct {
		process *process
		// track identifies the rank if the file has no host events of its process.
		track  string
		device int32
	}
	gpuOf := func(i int) gpu {
		if owners[i] == nil {
			return gpu{track: g.tracks[i].key(), device: g.ops[i].Device}
		}
		return gpu{process: owners[i], device: g.ops[i].Device}
	}
	var found []gpu
	numbers, rankCounts := map[gpu]int32{}, map[int32]int{}
	for i := range g.ops {
		key := gpuOf(i)
		if _, seen := numbers[key]; !seen {
			found, numbers[key], rankCounts[key.device] = append(found, key), key.device, 0
		}
	}
	describedDevices := map[int32][]schemas.Device{}
	for _, d := range header.Devices {
		describedDevices[d.Device] = append(describedDevices[d.Device], d)
	}
	var gpus []timeline.MergedGPU
	var renumbered []schemas.Device
	var free int32
	merged := false
	for _, key := range found {
		if earlier := rankCounts[key.device]; earlier > 0 {
			for _, duration := rankCounts[free]; duration; _, duration = rankCounts[free] {
				free++
			}
			numbers[key], rankCounts[free] = free, 1
			// Some merging scripts keep every rank's list of devices, and others keep only the first rank's.
			if same := describedDevices[key.device]; len(same) > 0 {
				d := same[min(earlier, len(same)-1)]
				d.Device = free
				renumbered = append(renumbered, d)
			}
		}
		rankCounts[key.device]++
		merged = merged || numbers[key] != key.device || key.process != found[0].process
		name := key.track
		if key.process != nil {
			name = key.process.track.key()
		}
		gpus = append(gpus, timeline.MergedGPU{Process: redact.Text(name[:min(len(name), maxLabelBytes)]), Recorded: key.device, Device: numbers[key]})
	}
	kept := map[int32]bool{}
	header.Devices = slices.DeleteFunc(append(renumbered, header.Devices...), func(d schemas.Device) bool {
		isDuplicate := kept[d.Device]
		kept[d.Device] = true
		return isDuplicate
	})
	if !merged {
		return nil
	}
	header.MergedGPUs, header.Rank = gpus, schemas.Opt[int32]{}
	for i := range g.ops {
		g.ops[i].Device = numbers[gpuOf(i)]
	}
	byProcess := map[processDevice]int32{}
	for _, key := range found {
		if key.process != nil {
			byProcess[processDevice{key.process.pid, key.device}] = numbers[key]
		}
	}
	return byProcess
}

// maxLabelBytes limits the length of a rank's name, or of an event category, in messages.
const maxLabelBytes = 64

package analytics

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/schemas"
)

// memoryChange is a row of memory_changes.sql.
type memoryChange struct {
	timeNS, bytes, address, allocated, reserved int64
	hasAddress                                  bool
	operator                                    string
}

// addMemory fills a report's peaks of memory, largest first. The report must have its Devices already.
func (s *snapshot) addMemory(ctx context.Context, report *schemas.Report) error {
	report.Memory = []schemas.MemoryPeak{}
	if s.amounts[amountMemoryRuns] == 0 {
		return nil
	}
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return err
	}
	changes := map[[2]int64][]memoryChange{}
	var key [2]int64
	var c memoryChange
	err = s.scanRows(ctx, "memory_changes", func() {
		list := changes[key]
		if len(list) == cap(list) { // doubling leaves less garbage than append does
			list = slices.Grow(list, len(list))
		}
		changes[key] = append(list, c)
	}, &key[0], &key[1], &c.timeNS, &c.bytes, &c.hasAddress, &c.address, &c.allocated, &c.reserved, &c.operator)
	window := *cmp.Or(s.window, &gputime.Range{StartNS: math.MinInt64, EndNS: math.MaxInt64})
	for i, device := range s.devices {
		var search peakSearch
		for _, source := range timeline.sources {
			if source.GPU == device.GPU {
				search.addSource(changes[[2]int64{source.GPU, source.Source}], source.LastNS, window)
			}
		}
		if search.upToPeak != nil {
			peak := search.peak(int(min(s.thresholds["top"], math.MaxInt32)))
			peak.GPU = timeline.gpus[device.GPU].Label
			report.Memory = append(report.Memory, peak)
			report.Devices[i].PeakAllocatedBytes, report.Devices[i].PeakReservedBytes = schemas.Some(peak.AllocatedBytes), peak.ReservedBytes
		}
	}
	slices.SortStableFunc(report.Memory, func(a, b schemas.MemoryPeak) int { return cmp.Compare(b.AllocatedBytes, a.AllocatedBytes) })
	return err
}

// peakSearch finds the first moment at which the most memory was allocated on one GPU.
type peakSearch struct {
	// upToPeak has the changes of the peak's source, and ends with the peak.
	upToPeak []memoryChange
	reserved schemas.Opt[int64]
}

// addSource takes the changes of one source, whose last op ended at lastNS.
func (p *peakSearch) addSource(changes []memoryChange, lastNS int64, window gputime.Range) {
	for i, c := range changes {
		untilNS := lastNS
		if i+1 < len(changes) {
			untilNS = changes[i+1].timeNS
		}
		// The last change before the window says how much was allocated when the window began.
		if c.allocated < 0 || c.timeNS >= window.EndNS || c.timeNS < window.StartNS && untilNS <= window.StartNS {
			continue
		}
		if c.reserved >= 0 {
			p.reserved = schemas.Some(max(p.reserved.V, c.reserved))
		}
		if last := len(p.upToPeak) - 1; last < 0 || cmp.Or(cmp.Compare(c.allocated, p.upToPeak[last].allocated), cmp.Compare(p.upToPeak[last].timeNS, c.timeNS)) > 0 {
			p.upToPeak = changes[:i+1]
		}
	}
}

// peak lists the top operators whose blocks were in use at the peak.
func (p *peakSearch) peak(top int) schemas.MemoryPeak {
	peak := schemas.MemoryPeak{AllocatedBytes: p.upToPeak[len(p.upToPeak)-1].allocated, ReservedBytes: p.reserved, Operators: []schemas.MemoryHolder{}}
	seen, holders := map[int64]bool{}, map[string]schemas.MemoryHolder{}
	var heldBytes float64 // the sizes in a damaged trace can overflow an integer
	for _, c := range slices.Backward(p.upToPeak) {
		if !c.hasAddress || seen[c.address] {
			continue
		}
		if seen[c.address] = true; c.bytes > 0 {
			holder := holders[c.operator]
			holders[c.operator] = schemas.MemoryHolder{Blocks: holder.Blocks + 1, Bytes: holder.Bytes + min(c.bytes, math.MaxInt64-holder.Bytes)}
			heldBytes += float64(c.bytes)
		}
	}
	if len(seen) > 0 && float64(peak.AllocatedBytes) >= heldBytes {
		peak.EarlierBytes = schemas.Some(peak.AllocatedBytes - int64(heldBytes))
	}
	for _, operator := range slices.Sorted(maps.Keys(holders)) {
		holder := holders[operator]
		if operator != "" {
			holder.Name = &operator
		}
		peak.Operators = append(peak.Operators, holder)
	}
	slices.SortStableFunc(peak.Operators, func(a, b schemas.MemoryHolder) int { return cmp.Compare(b.Bytes, a.Bytes) })
	peak.Operators = peak.Operators[:min(top, len(peak.Operators))]
	return peak
}

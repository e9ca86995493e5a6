package analytics

import (
	"context"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

// pathResolution bounds the size of the chart critical_path. Ranges shorter than the path's length divided by this are
// merged, which leaves at most about twice this many.
const pathResolution = 5000

// pathLane is the part of the critical path that is one kind of work on one stream or thread.
type pathLane struct {
	// Op or Call is the number in SQL of any op or call of the lane. The other is 0.
	Op      int32   `json:"op"`
	Call    int32   `json:"call"`
	Work    string  `json:"work"`
	TotalNS int64   `json:"total_ns"`
	Starts  []int64 `json:"starts"`
	Lengths []int64 `json:"lengths"`
}

// pathRange is a range of the critical path. process tells whose clock its times are on.
type pathRange struct {
	sim.Range
	lane    *pathLane
	process int32
}

func (r pathRange) lengthNS() int64 { return r.EndNS - r.StartNS }

// bindCriticalPath finds the critical path of the scope's timeline, and binds $path for charts/critical_path.sql.
func (s *snapshot) bindCriticalPath(ctx context.Context) error {
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return err
	}
	lanes, ranges := splitByLane(timeline, sim.CriticalPath(&timeline.Timeline))
	var totalNS int64
	for _, lane := range lanes {
		totalNS += lane.TotalNS
	}
	for _, r := range mergeShortRanges(ranges, totalNS/pathResolution) {
		r.lane.Starts, r.lane.Lengths = append(r.lane.Starts, r.StartNS), append(r.lane.Lengths, r.lengthNS())
	}
	return s.params.setJSON("path", lanes)
}

// splitByLane gives each part of a path its lane, and adds up the lanes' times.
func splitByLane(timeline *loadedTimeline, path []sim.PathPart) (lanes []*pathLane, ranges []pathRange) {
	type laneKey struct {
		work           string
		streamOrThread int32
	}
	known := map[laneKey]*pathLane{}
	for _, part := range path {
		var key laneKey
		r := pathRange{Range: part.Range}
		if part.Op == sim.None {
			thread := timeline.Calls[part.Call].Thread
			key, r.process = laneKey{"host", thread}, timeline.Threads[thread].Process
		} else {
			op := timeline.Ops[part.Op]
			if key, r.process = (laneKey{timeline.names[op.Name].work.String(), op.Stream}), op.Process; part.Queued {
				key.work = "queued"
			}
		}
		if r.lane = known[key]; r.lane == nil {
			r.lane = &pathLane{Op: part.Op + 1, Call: part.Call + 1, Work: key.work, Starts: []int64{}, Lengths: []int64{}}
			known[key], lanes = r.lane, append(lanes, r.lane)
		}
		r.lane.TotalNS += r.lengthNS()
		ranges = append(ranges, r)
	}
	return lanes, ranges
}

// mergeShortRanges merges consecutive ranges that are shorter than minNS, until they are that long together. A merged
// range goes to the lane that has most of its time. Neighbours in one lane become one range.
func mergeShortRanges(ranges []pathRange, minNS int64) (merged []pathRange) {
	timeByLane := map[*pathLane]int64{}
	for len(ranges) > 0 {
		clear(timeByLane)
		group, groupNS, count := ranges[0], int64(0), 0
		for _, r := range ranges {
			if count > 0 && (groupNS >= minNS || r.lengthNS() >= minNS) {
				break
			}
			count, groupNS = count+1, groupNS+r.lengthNS()
			if timeByLane[r.lane] += r.lengthNS(); r.process == group.process && r.StartNS <= group.EndNS {
				group.EndNS = max(group.EndNS, r.EndNS)
				if timeByLane[r.lane] > timeByLane[group.lane] {
					group.lane = r.lane
				}
			} else if r.lengthNS() > group.lengthNS() {
				group = r // ranges on two clocks, or around a pause, cannot be one; the longer stands for both
			}
		}
		if last := len(merged) - 1; last >= 0 && merged[last].lane == group.lane && merged[last].EndNS == group.StartNS {
			merged[last].EndNS = group.EndNS
		} else {
			merged = append(merged, group)
		}
		ranges = ranges[count:]
	}
	return merged
}

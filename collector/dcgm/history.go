package dcgm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// maxPoints keeps a History to 1.6 GB. It is twice what Prometheus returns for one query by default.
const maxPoints = 100_000_000

type point struct {
	unixMS int64
	value  float64
}

// timeSeries is a series with its readings, in order of time.
type timeSeries struct {
	series
	points []point
	// interval is the usual time between the GPU's points in the answer that the series came from.
	interval time.Duration
}

// History holds the series of any number of answers of Prometheus, until an Import stores them. The answers may be of
// different readings, GPUs or times, and may overlap. The zero History is empty.
type History struct {
	byGPU           map[string][]*timeSeries
	points          int
	firstMS, lastMS int64
	// interval is that of the latest answer's longest series. Series that are too short to tell their own get it.
	interval time.Duration
	// unnamed counts the series without a metric's name, and others those of metrics that are not read.
	unnamed, others int
	// unusable counts the series that are left out for firstUnusable or a similar reason.
	unusable      int
	firstUnusable error
	// serverWarning is the first warning in an answer, such as that a part of the data could not be read.
	serverWarning string
}

// add keeps the points that are readings, and returns nil if there are none.
func (h *History) add(names *labels, points []point) *timeSeries {
	s, err := names.series()
	switch {
	case names.name == "":
		h.unnamed++
		return nil
	case errors.Is(err, errOtherMetric):
		h.others++
		return nil
	case err != nil:
		h.unusable++
		h.firstUnusable = cmp.Or(h.firstUnusable, fmt.Errorf("%s: %w", names.name, err))
		return nil
	}
	kept := points[:0]
	for _, p := range points {
		if value, isReading := s.field.convert(p.value); isReading {
			kept = append(kept, point{p.unixMS, value})
		}
	}
	if len(kept) == 0 {
		return nil
	}
	slices.SortStableFunc(kept, func(a, b point) int { return cmp.Compare(a.unixMS, b.unixMS) })
	if h.byGPU == nil {
		h.byGPU, h.firstMS = map[string][]*timeSeries{}, math.MaxInt64
	}
	added := &timeSeries{series: s, points: slices.Clone(kept)}
	h.byGPU[s.gpu.uuid], h.points = append(h.byGPU[s.gpu.uuid], added), h.points+len(kept)
	h.firstMS, h.lastMS = min(h.firstMS, kept[0].unixMS), max(h.lastMS, kept[len(kept)-1].unixMS)
	return added
}

// WhyEmpty returns an error that says why the History has no readings, or nil if it has some.
func (h *History) WhyEmpty() error {
	switch {
	case h.points > 0:
		return nil
	case h.unusable > 0:
		return fmt.Errorf("no series can be used; %w", h.firstUnusable)
	case h.unnamed > 0:
		return errors.New(`its series have no metric name, which functions such as avg and rate remove; query the plain series, as in {__name__=~"DCGM_FI_.+"}`)
	case h.others > 0:
		return errors.New("none of its series is one of dcgm-exporter's readings that gpudyno stores, such as DCGM_FI_DEV_GPU_UTIL")
	}
	return errors.New("it has no readings; check the query's metric names and times")
}

// setIntervals gives each series of one answer the interval of its GPU's longest series. A job's or a fault's series
// can be too short to tell, and so can all of a GPU's.
func (h *History) setIntervals(answer []*timeSeries) {
	const enoughPoints = 5
	longestFirst := slices.SortedStableFunc(slices.Values(answer), func(a, b *timeSeries) int { return len(b.points) - len(a.points) })
	byGPU := map[string]time.Duration{}
	for i, s := range longestFirst {
		interval, isKnown := byGPU[s.gpu.uuid]
		switch {
		case isKnown:
		case len(s.points) < enoughPoints && h.interval > 0:
			interval = h.interval
		default:
			times := make([]int64, len(s.points))
			for j, p := range s.points {
				times[j] = p.unixMS
			}
			if interval = usualInterval(times); i == 0 {
				h.interval = interval
			}
		}
		byGPU[s.gpu.uuid], s.interval = interval, interval
	}
}

// slot is the time of a row, and the interval of the series that gave the time.
type slot struct {
	unixMS   int64
	interval time.Duration
}

// nearest returns the index of the slot that a point of a series belongs to, or -1 if the point needs a slot of its
// own. Separate queries start at different times, so a slot takes the points within half an interval of it.
func nearest(slots []slot, unixMS int64, interval time.Duration) int {
	after, _ := slices.BinarySearchFunc(slots, unixMS, func(s slot, ms int64) int { return cmp.Compare(s.unixMS, ms) })
	if after < len(slots) && slots[after].unixMS == unixMS {
		return after
	}
	best, bestGap := -1, int64(math.MaxInt64)
	for i := max(after-1, 0); i <= after && i < len(slots); i++ {
		gap := max(slots[i].unixMS-unixMS, unixMS-slots[i].unixMS)
		if gap < bestGap && 2*gap <= max(interval, slots[i].interval).Milliseconds() {
			best, bestGap = i, gap
		}
	}
	return best
}

// slotsOf returns the times of one GPU's rows. It sorts the series, so that the finest and longest give the times.
func slotsOf(all []*timeSeries) (slots []slot) {
	slices.SortStableFunc(all, func(a, b *timeSeries) int {
		return cmp.Or(cmp.Compare(cmp.Or(a.interval, math.MaxInt64), cmp.Or(b.interval, math.MaxInt64)), len(b.points)-len(a.points))
	})
	for _, s := range all {
		earlier := len(slots)
		for i, p := range s.points {
			if (i == 0 || p.unixMS > s.points[i-1].unixMS) && nearest(slots[:earlier], p.unixMS, s.interval) < 0 {
				slots = append(slots, slot{p.unixMS, s.interval})
			}
		}
		if len(slots) > earlier {
			slices.SortFunc(slots, func(a, b slot) int { return cmp.Compare(a.unixMS, b.unixMS) })
		}
	}
	return slots
}

// joinedRow is a row that joinSeries is filling.
type joinedRow struct {
	scrape
	// givenBy has the first series that gave each field.
	givenBy [fieldCount]*timeSeries
}

// joinSeries calls visit with each row of one GPU, in order of time. visit must not keep the scrape.
func joinSeries(all []*timeSeries, visit func(*scrape, time.Duration) error) error {
	slots := slotsOf(all)
	// Replicas of Prometheus scrape at different moments. A row takes its readings from the first replica that has them,
	// because the highest of several would overstate the use.
	slices.SortStableFunc(all, func(a, b *timeSeries) int {
		return cmp.Or(cmp.Compare(a.scraper.replica, b.scraper.replica), cmp.Compare(a.scraper.job, b.scraper.job), cmp.Compare(a.scraper.instance, b.scraper.instance))
	})
	// A window of rows is filled at a time, because a row takes fifty times the memory of a point.
	const window = 4096
	rows, next := make([]joinedRow, min(window, len(slots))), make([]int, len(all))
	for start := 0; start < len(slots); start += window {
		clear(rows)
		end := min(start+window, len(slots))
		for i, s := range all {
			for ; next[i] < len(s.points); next[i]++ {
				p := s.points[next[i]]
				at := nearest(slots, p.unixMS, s.interval)
				if at >= end {
					break
				} else if at < start {
					continue
				}
				row := &rows[at-start]
				first := cmp.Or(row.givenBy[s.field], s)
				// A point from another time only fills in what the row lacks.
				if first.scraper == s.scraper && (slots[at].unixMS == p.unixMS || row.has&s.field.bit() == 0) {
					row.givenBy[s.field] = first
					row.add(&s.series, p.value)
				}
			}
		}
		for i, slot := range slots[start:end] {
			if rows[i].unixMS = slot.unixMS; rows[i].gpu.uuid == "" {
				continue
			}
			if err := visit(&rows[i].scrape, slot.interval); err != nil {
				return err
			}
		}
	}
	return nil
}

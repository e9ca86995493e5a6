package usage

import (
	"math"
	"slices"
)

const (
	minuteMS = 60_000
	hourMS   = 60 * minuteMS
	// maxIntervalMS is the longest time that one sample can stand for.
	maxIntervalMS = hourMS
	// MarginMS is how much of the samples before and after a batch's window Meter.Add needs. They show the sampling
	// interval at the window's edges.
	MarginMS = 2 * maxIntervalMS
	// MaxBatchMS is the longest window of a batch. With its margins, its times fit an int32.
	MaxBatchMS = 20 * 24 * hourMS
	// neighbours is how many minutes on each side show the sampling interval where the samples are unevenly spaced.
	neighbours = 7
)

// span is a time that samples stand for.
type span struct {
	startMS, endMS, intervalMS int32
	// covered is the share of the time that has samples. It is below 1 if some are missing between the first and the last.
	covered float32
	readings
	// series is the index of the Series among those of its GPU.
	series int32
}

// spansOf returns a span for each minute, in a buffer that it reuses. The minutes must be sorted. A sample stands for the
// time until the next sample if that came when due, and otherwise for one interval.
func spansOf(minutes []minute, statedMS, series int32, buffer []span) []span {
	spans, count := slices.Grow(buffer[:0], len(minutes))[:len(minutes)], 0
	for i, m := range minutes {
		interval := min(statedMS, maxIntervalMS)
		if interval <= 0 {
			if interval = inferInterval(minutes, i); interval == 0 {
				continue
			}
		}
		s := &spans[count]
		s.startMS, s.endMS, s.intervalMS, s.covered, s.readings, s.series = m.firstMS, m.lastMS()+interval, interval, 1, m.readings, series
		// A difference of two packed times can be off by a tick.
		if gap := gapAfter(minutes, i); gap >= 0 && 2*(gap-tickMS) < 3*interval {
			s.endMS = m.lastMS() + gap
		}
		if length := m.lengthMS - tickMS + interval/2; int64(length) >= int64(m.samples)*int64(interval) {
			s.covered = float32(m.samples) / float32(length/interval+1)
		}
		if s.endMS > s.startMS {
			count++
		}
	}
	return spans[:count]
}

// gapAfter returns the time from the last sample of minute i to the next sample, or -1 if there is none.
func gapAfter(minutes []minute, i int) int32 {
	if i < 0 || i+1 >= len(minutes) {
		return -1
	}
	return minutes[i+1].firstMS - minutes[i].lastMS()
}

// inferInterval returns the sampling interval around minute i, or 0 if its sample has no other near it.
func inferInterval(minutes []minute, i int) int32 {
	m, gap := minutes[i], gapAfter(minutes, i)
	// Most minutes are evenly spaced, and continue at that pace into the next.
	if gap > 0 && gap < 3*minuteMS/2 {
		unevenMS := int64(m.lengthMS) - int64(m.samples-1)*int64(gap)
		if m.lengthMS == 0 {
			unevenMS = int64(gap - gapAfter(minutes, i-1))
		}
		if 10*max(unevenMS, -unevenMS) < int64(gap) {
			return gap
		}
	}
	// A sample that was sent twice shortens the mean spacing within a minute, but not the gap between two minutes. Two
	// scrapers that take turns can make every such gap short. So the longer of the two counts.
	gaps, spacings := make([]int32, 0, 2*neighbours+1), make([]int32, 0, 2*neighbours+1)
	for j := max(0, i-neighbours); j <= min(i+neighbours, len(minutes)-1); j++ {
		if gap := gapAfter(minutes, j); gap > 0 && gap <= maxIntervalMS {
			gaps = append(gaps, gap)
		}
		if n := minutes[j]; n.lengthMS > 0 && n.samples > 1 {
			spacings = append(spacings, int32(math.Round(float64(n.lengthMS)/float64(n.samples-1))))
		}
	}
	interval := max(lowerMedian(gaps), lowerMedian(spacings))
	if len(spacings) > len(gaps)/2 && lowerMedian(gaps) >= minuteMS {
		// Several samples a minute cannot be a minute apart, so these gaps are breaks in the sampling.
		interval = lowerMedian(spacings)
	}
	return interval
}

// lowerMedian sorts the values. It returns 0 if there are none.
func lowerMedian(values []int32) int32 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

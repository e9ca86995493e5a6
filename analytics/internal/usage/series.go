package usage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// Batch holds the samples of a window, which must be no longer than MaxBatchMS. They should reach MarginMS beyond it on both sides.
type Batch struct {
	FromMS, ToMS int64
	Series       []*Series
	// slab is where the next hours are copied to. A month has too many to allocate each.
	slab []byte
}

// Series holds one source's samples of one GPU.
type Series struct {
	// GPU identifies the GPU across sources.
	GPU, Host, Model string
	// IsInstance marks a MIG instance, whose GPU has a series of its own.
	IsInstance bool
	// Source decides between two series that are equally good.
	Source string
	// IntervalMS is the sampling interval, or 0 if the source did not state it.
	IntervalMS int32
	hours      []hour
}

// hour is a row of sample_hours. Its times count from the start of the batch.
type hour struct {
	startMS, firstMS int32
	// packed has minute_times, and then minute_readings.
	packed []byte
}

// These describe the packed columns of sample_hours.
const (
	timesBytes, readingsBytes = 6, 4
	// tickMS is the unit of their times.
	tickMS = 100
	// missing stands for a reading that no sample of a minute has.
	missing = 1<<16 - 1
)

// readings are a minute's means, in hundredths of a percent and tenths of a watt.
type readings struct{ util, power uint16 }

// minute holds the samples of one minute, or of a part of it.
type minute struct {
	// firstMS is the time of the first sample, counted from the start of the batch, and lengthMS the time from it to the last.
	firstMS, lengthMS, samples int32
	readings
}

func (m minute) lastMS() int32 { return m.firstMS + m.lengthMS }

// AddHour copies a row of sample_hours to one of the batch's series. The rows may come in any order.
func (b *Batch) AddHour(s *Series, startMS int64, times, readings []byte) {
	const slabBytes = 1 << 18
	count := min(len(times)/timesBytes, len(readings)/readingsBytes)
	if count == 0 {
		return
	}
	if cap(b.slab)-len(b.slab) < len(times)+len(readings) {
		b.slab = make([]byte, 0, slabBytes)
	}
	at, start := len(b.slab), int32(startMS-b.FromMS)
	b.slab = append(append(b.slab, times[:count*timesBytes]...), readings[:count*readingsBytes]...)
	s.hours = append(s.hours, hour{start, start + tickMS*int32(binary.BigEndian.Uint16(times)), b.slab[at:]})
}

// PackMinute returns the minute_times and minute_readings of one row of sample_minutes. A missing reading is negative.
func PackMinute(firstMS, lastMS, samples int64, utilPct, powerW float64) (times, readings []byte) {
	pack := func(numbers ...int64) (packed []byte) {
		for _, n := range numbers {
			packed = binary.BigEndian.AppendUint16(packed, uint16(min(n, missing)))
		}
		return packed
	}
	util, power := int64(missing), int64(missing)
	if utilPct >= 0 && utilPct <= 655 {
		util = int64(math.RoundToEven(100 * min(utilPct, 100)))
	}
	if powerW >= 0 && powerW <= 6553 {
		power = int64(math.RoundToEven(10 * powerW))
	}
	return pack(firstMS%hourMS/tickMS, lastMS/tickMS-firstMS/tickMS, samples), pack(util, power)
}

// sortedMinutes returns the minutes in the order of time, in a buffer that it reuses.
func (s *Series) sortedMinutes(buffer []minute) []minute {
	slices.SortFunc(s.hours, func(a, b hour) int {
		if a.firstMS != b.firstMS {
			return cmp.Compare(a.firstMS, b.firstMS)
		}
		return bytes.Compare(a.packed, b.packed)
	})
	minutes, inOrder := buffer[:0], true
	for _, h := range s.hours {
		count, at := len(h.packed)/(timesBytes+readingsBytes), len(minutes)
		inOrder = inOrder && (at == 0 || minutes[at-1].firstMS <= h.firstMS)
		minutes = slices.Grow(minutes, count)[:at+count]
		for i := range count {
			t, r := (*[timesBytes]byte)(h.packed[i*timesBytes:]), (*[readingsBytes]byte)(h.packed[count*timesBytes+i*readingsBytes:])
			m := &minutes[at+i]
			m.firstMS, m.lengthMS = h.startMS+tickMS*int32(binary.BigEndian.Uint16(t[:])), tickMS*int32(binary.BigEndian.Uint16(t[2:]))
			m.samples, m.util, m.power = int32(binary.BigEndian.Uint16(t[4:])), binary.BigEndian.Uint16(r[:]), binary.BigEndian.Uint16(r[2:])
		}
	}
	// Samples that arrived late are in a row of their own, which overlaps the others.
	if !inOrder {
		slices.SortStableFunc(minutes, func(a, b minute) int { return cmp.Compare(a.firstMS, b.firstMS) })
	}
	return minutes
}

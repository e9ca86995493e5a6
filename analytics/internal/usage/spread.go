package usage

import (
	"math"
	"slices"
)

// maxFittingRounds limits how often jobs that share hosts make room for each other.
const maxFittingRounds = 100

// share is the part of a job's unknown GPUs that is counted on one host.
type share struct {
	*Allocation
	// free has the host's GPUs that no job has, in each segment of the job's time. It is negative where jobs claim too many.
	free []float64
	// least is what the job must have had on the host.
	least float64
}

// fitToHosts moves the unknown GPUs of jobs on several hosts to where there was room for them. sacct gives only a job's
// total, and equal shares can be more than a host had left. That would count GPUs that do not exist, and others as
// never allocated.
func fitToHosts(hosts []*host) {
	var jobs [][]share
	numbers := map[*Job]int{}
	for _, h := range hosts {
		free := h.capacity()
		for _, a := range h.allocations {
			first, _ := slices.BinarySearch(h.cuts, a.StartMS)
			last, _ := slices.BinarySearch(h.cuts, a.EndMS)
			s := share{a, free[first:last], min(1, a.GPUs)}
			if s.take(a.GPUs); a.GPU != "" || a.IsPart {
				continue
			}
			if _, isListed := numbers[a.Job]; !isListed {
				numbers[a.Job], jobs = len(jobs), append(jobs, nil)
			}
			jobs[numbers[a.Job]] = append(jobs[numbers[a.Job]], s)
		}
	}
	jobs = slices.DeleteFunc(jobs, func(shares []share) bool { return len(shares) == 1 })
	for round, moved := 0, true; moved && round < maxFittingRounds; round++ {
		moved = false
		for _, shares := range jobs {
			moved = fit(shares) || moved
		}
	}
}

// capacity returns the host's number of GPUs in each segment. Without samples, it has no known limit.
func (h *host) capacity() []float64 {
	gpus, counts := h.wholeGPUs(), make([]float64, len(h.cuts)-1)
	for i := range counts {
		for _, g := range gpus {
			if g.firstMS < h.cuts[i+1] && g.lastMS > h.cuts[i] {
				counts[i]++
			}
		}
		if counts[i] == 0 {
			counts[i] = math.Inf(1)
		}
	}
	return counts
}

func (s share) take(gpus float64) {
	for i := range s.free {
		s.free[i] -= gpus
	}
}

// fit moves what a job has too much on some hosts to the others, in proportion to their room. What finds no room goes to
// all hosts alike, where other jobs may then give way. It reports whether anything moved.
func fit(shares []share) (moved bool) {
	rooms := make([]float64, len(shares))
	var excess, room float64
	for i, s := range shares {
		rooms[i] = max(slices.Min(s.free), s.least-s.GPUs)
		excess += max(0, -rooms[i])
	}
	if excess <= tiny {
		return false
	}
	for i := range rooms {
		rooms[i] = min(rooms[i], excess)
		room += max(0, rooms[i])
	}
	for i, s := range shares {
		change := rooms[i] + max(0, excess-room)/float64(len(shares))
		if rooms[i] > 0 && room > excess {
			change *= excess / room
		}
		if math.Abs(change) > tiny {
			s.take(change)
			s.GPUs, moved = s.GPUs+change, true
		}
	}
	for _, s := range shares {
		s.Spread = s.Spread || moved
	}
	return moved
}

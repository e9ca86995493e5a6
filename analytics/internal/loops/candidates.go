package loops

import (
	"math/bits"
	"slices"
)

// candidate is one way to cut the launches into the passes of a loop.
type candidate struct {
	// cuts has the first launch of each pass, in order.
	cuts []int32
	// length is the number of launches in the median pass, and slack how far a regular pass may be from it.
	length, slack int32
	// exact says that most passes have the same length, and spread is their median distance from it.
	exact  bool
	spread int32
	// model is a pass of the median length. sample has some passes, without those far from that length.
	model  span
	sample []span
	// traits are those that most passes have.
	traits Traits
	// regular counts the regular passes. busyNS is their GPU time, and first their first launch.
	regular int
	busyNS  int64
	first   int32
	// afterUpdates says that the cuts follow an optimizer's kernels.
	afterUpdates bool
	// passes is set by sequence.passes.
	passes []span
}

// minStallNS is the shortest silence of the host that can mark a step. Dispatching a launch takes far less.
const minStallNS = 1_000_000

// candidates returns the ways to cut the launches into regular passes.
func (s *sequence) candidates() (all []*candidate) {
	byName, memory := make([][]int32, len(s.nameCounts)), make([]int32, len(s.launches))
	for name, count := range s.nameCounts {
		byName[name], memory = memory[:0:count], memory[count:]
	}
	var updates, waits, loads, stalls []int32
	for n := range s.launches {
		i, launch := int32(n), &s.launches[n]
		byName[launch.Name] = append(byName[launch.Name], i)
		if launch.Traits&Updates != 0 {
			updates = append(updates, i)
		}
		if launch.Traits&Waits != 0 {
			waits = append(waits, i)
		}
		if launch.Traits&Loads != 0 {
			loads = append(loads, i)
		}
		if s.leadNS(i) >= minStallNS {
			stalls = append(stalls, i)
		}
	}
	for _, c := range s.cutAtBursts(updates, true) {
		c = s.joinAlternating(c)
		c.afterUpdates, all = true, append(all, c)
	}
	all = append(all, s.cutAtBursts(waits, true)...)
	for _, marks := range append([][]int32{loads, stalls}, byName...) {
		all = append(all, s.cutAtBursts(marks, false)...)
	}
	return all
}

// cutAtBursts cuts before each burst of the marked launches, or after it. A burst ends where the next mark is far away.
// Each clear gap between short distances and long ones gives another meaning of "far", and so another candidate.
func (s *sequence) cutAtBursts(marks []int32, after bool) (found []*candidate) {
	if len(marks) < minSteps-1 {
		return nil
	}
	var counts [64]int
	classes := make([]uint8, len(marks))
	for n, i := range marks {
		// The distance to the edge of a window is all that is known of the distance to a mark beyond it.
		window := s.windows[s.windowOf[i]]
		distance := i - window.first + 1
		switch {
		case after && n+1 < len(marks):
			distance = min(marks[n+1], window.end) - i
		case after:
			distance = window.end - i
		case n > 0:
			distance = min(distance, i-marks[n-1])
		}
		classes[n] = uint8(bits.Len64(uint64(distance) * uint64(distance))) // two classes for each doubling
		counts[classes[n]]++
	}
	farther, tried := len(marks), 2*len(marks)
	for class := 0; class < len(counts) && farther >= minSteps-1; class++ {
		// A class with few marks is a gap. It gives a new candidate if it leaves out more than a few further marks.
		if farther -= counts[class]; 20*counts[class] > farther || 10*farther > 9*tried {
			continue
		}
		cuts := make([]int32, 0, farther)
		for n, i := range marks {
			if after {
				i++
			}
			if int(classes[n]) > class {
				cuts = append(cuts, i)
			}
		}
		if c := s.measure(cuts); c != nil {
			found = append(found, c)
		}
		tried = farther
	}
	return found
}

// joinAlternating makes one pass of each two if they alternate in length, as when a GAN's two optimizers take turns.
func (s *sequence) joinAlternating(c *candidate) *candidate {
	var alternating int
	for n := 3; n < len(c.cuts); n++ {
		a, b, again := c.cuts[n-2]-c.cuts[n-3], c.cuts[n-1]-c.cuts[n-2], c.cuts[n]-c.cuts[n-1]
		if 10*distance(a, b) > max(a, b) && 50*distance(a, again) <= a {
			alternating++
		}
	}
	if alternating < minSteps || 4*alternating < 3*(len(c.cuts)-3) {
		return c
	}
	var cuts []int32
	for n := 1; n < len(c.cuts); n += 2 {
		cuts = append(cuts, c.cuts[n])
	}
	if joined := s.measure(cuts); joined != nil {
		return joined
	}
	return c
}

// measure returns the candidate with these cuts, or nil if too few of its passes are regular.
func (s *sequence) measure(cuts []int32) *candidate {
	c := &candidate{cuts: cuts}
	sample := s.samplePasses(cuts)
	if len(sample) == 0 {
		return nil
	}
	slices.SortStableFunc(sample, func(a, b span) int { return int(a.length() - b.length()) })
	c.model = sample[(len(sample)-1)/2]
	c.length = c.model.length()
	sample = slices.DeleteFunc(sample, func(p span) bool { return p.length() > 8*c.length || c.length > 8*p.length() })
	c.sample = sample
	distances := make([]int32, len(sample))
	for n, p := range sample {
		distances[n] = distance(p.length(), c.length)
	}
	slices.Sort(distances)
	c.spread = distances[(len(distances)-1)/2]
	c.exact, c.slack = 50*distances[2*(len(distances)-1)/3] <= c.length, max(c.length/4, 4*c.spread)
	var leftOver int
	var afterRegular bool
	s.eachPiece(cuts, func(p span, cutAtStart, cutAtEnd bool) {
		if afterRegular && cutAtStart && cutAtEnd && p.length() < c.length-c.slack {
			leftOver++
		}
		// A piece at the edge of a window may be part of a pass, so it counts only if it has exactly the length.
		off := distance(p.length(), c.length)
		if afterRegular = off == 0 || cutAtStart && cutAtEnd && off <= c.slack; afterRegular {
			if c.regular == 0 {
				c.first = p.first
			}
			c.regular, c.busyNS = c.regular+1, c.busyNS+s.busyNS(p)
		}
	})
	// If a short piece follows most passes, it is a part of them.
	if c.regular < minSteps-1 || 2*leftOver > c.regular {
		return nil
	}
	middle := (len(sample) - 1) / 2
	a, b, model := s.traitsOf(sample[max(0, middle-1)]), s.traitsOf(sample[min(middle+1, len(sample)-1)]), s.traitsOf(sample[middle])
	if c.traits = a&b | model&(a|b); len(sample) < 3 {
		c.traits = a & b
	}
	return c
}

// sampleSize is how many passes a median or a vote is taken from.
const sampleSize = 63

// samplePasses returns all passes between two cuts, or some at irregular distances, so that no period of the program hides any.
func (s *sequence) samplePasses(cuts []int32) (sample []span) {
	count := len(cuts) - 1
	for n := range min(count, sampleSize) {
		if count > sampleSize {
			n = int(uint64(uint32(n+1)*hashFactor) * uint64(count) >> 32)
		}
		if p := (span{cuts[n], cuts[n+1]}); s.windowOf[p.first] == s.windowOf[p.end-1] {
			sample = append(sample, p)
		}
	}
	return sample
}

// eachPiece visits the pieces into which the cuts and the pauses divide the launches.
func (s *sequence) eachPiece(cuts []int32, visit func(p span, cutAtStart, cutAtEnd bool)) {
	for _, window := range s.windows {
		first := window.first
		for ; len(cuts) > 0 && cuts[0] < window.end; cuts = cuts[1:] {
			if cuts[0] > first {
				visit(span{first, cuts[0]}, first > window.first, true)
				first = cuts[0]
			}
		}
		visit(span{first, window.end}, first > window.first, false)
	}
}

func distance(a, b int32) int32 { return max(a-b, b-a) }

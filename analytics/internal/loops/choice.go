package loops

import (
	"cmp"
	"slices"
)

const (
	// maxLayers is more layers than a model has. A loop with more passes is not the inside of one step.
	maxLayers = 200
	// minStepsPerReport is the fewest steps after which a program is taken to log or to evaluate. Fewer passes with
	// something after them are the parts of one step.
	minStepsPerReport = 8
	// maxReportKernels is the most kernels that logging adds to those of a step. The head of a model has more.
	maxReportKernels = 4
)

// chooseStep returns the candidate whose passes the program's author would call steps, or nil.
func (s *sequence) chooseStep(all []*candidate) *candidate {
	hasModel := s.traitsOf(span{0, int32(len(s.launches))})&Multiplies != 0
	all = slices.DeleteFunc(all, func(c *candidate) bool {
		// A loop may only copy weights, or update them one by one.
		return c.traits&Computes == 0 || hasModel && c.traits&(Updates|Multiplies) == Updates
	})
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Compare(b.length, a.length) })
	totalNS := s.busyBefore[len(s.launches)]
	// A training step runs the model and then the optimizer. Anything longer is an epoch, or the time between two logs.
	for _, c := range slices.Backward(all) {
		if c.afterUpdates && c.traits&Multiplies != 0 && 10*c.busyNS >= totalNS {
			if c = s.afterClosing(c); s.repeats(c) {
				return c
			}
		}
	}
	levels := s.nestedLoops(all)
	if len(levels) == 0 {
		return nil
	}
	// A pass that picks a token and fetches it is a step, however many of them make a request.
	for _, c := range slices.Backward(levels) {
		if c.traits&(Picks|Waits|Multiplies) == Picks|Waits|Multiplies {
			return c
		}
	}
	step := 0
	for step+1 < len(levels) && s.onlyGroups(levels[step], levels[step+1]) {
		step++
	}
	if step == 0 && s.mayBeLayers(levels) {
		return nil
	}
	return levels[step]
}

// nestedLoops returns one candidate for each of the loops that hold most of the work, from the outermost.
func (s *sequence) nestedLoops(all []*candidate) (levels []*candidate) {
	// Start-up may be most of the work, but what follows the main loop is not.
	all = slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool {
		laterNS := s.busyNS(span{c.first, int32(len(s.launches))})
		return c.regular < minSteps || 4*c.spread > c.length || 2*c.busyNS < laterNS || 10*c.busyNS < s.busyBefore[len(s.launches)]
	})
	var mostNS int64
	for _, c := range all {
		mostNS = max(mostNS, c.busyNS)
	}
	all = slices.DeleteFunc(all, func(c *candidate) bool { return 2*c.busyNS < mostNS })
	var tried *candidate
	for _, c := range all {
		if tried != nil && sameLevel(tried, c) {
			continue
		}
		tried = c
		if best := s.bestPhase(c, all); s.repeats(best) {
			levels = append(levels, best)
		}
	}
	return levels
}

func sameLevel(a, b *candidate) bool {
	return distance(a.length, b.length) <= max(a.length/8, a.spread)
}

// repeats reports whether enough of a candidate's passes resemble each other.
func (s *sequence) repeats(c *candidate) bool {
	// However the shapes vary, some of a pass's kernels run again.
	return slices.ContainsFunc(s.launches[c.model.first:c.model.end], func(l Launch) bool { return s.nameCounts[l.Name] >= minSteps }) &&
		len(s.passes(c)) >= minSteps && 4*len(c.passes) >= 3*c.regular
}

// onlyGroups reports whether the passes of outer are merely groups of steps, which are the passes of inner.
func (s *sequence) onlyGroups(outer, inner *candidate) bool {
	traits := inner.traits
	switch {
	case traits&(Loads|Waits|Replays) == 0: // a step has some contact with the host
		return false
	case outer.length < minStepsPerReport*inner.length:
		// Only a few shapes that take turns, or chance, make so small a group of steps.
		return (traits&(Loads|Waits) == Loads|Waits || !outer.exact) && s.newKernels(outer.model, inner.model) <= 1
	}
	return traits&Loads != 0 || s.newKernels(outer.model, inner.model) <= maxReportKernels
}

// newKernels counts the families of kernels that p has and known has not.
func (s *sequence) newKernels(p, known span) int {
	families := map[int32]bool{}
	for _, launch := range s.launches[p.first:p.end] {
		if launch.Traits&Computes != 0 {
			families[launch.Family] = true
		}
	}
	for _, launch := range s.launches[known.first:known.end] {
		delete(families, launch.Family)
	}
	return len(families)
}

// mayBeLayers reports whether the outermost loop could be the layers of the one or two steps that were recorded.
func (s *sequence) mayBeLayers(levels []*candidate) bool {
	c := levels[0]
	traits, after := c.traits, span{c.passes[len(c.passes)-1].end, int32(len(s.launches))}
	groups := 1
	for n := 1; n < len(c.passes); n++ {
		if c.passes[n].first != c.passes[n-1].end {
			groups++
		}
	}
	switch {
	case groups == 2 && len(s.windows) == 1 && len(c.passes) < 2*minStepsPerReport: // the parts of two steps
		return true
	case len(c.passes) > maxLayers*len(s.windows), traits&(Updates|Loads) != 0:
		return false
	case len(levels) > 1 && levels[1].length > 4 && c.length >= 4*levels[1].length: // it has layers of its own
		return false
	case traits&(Waits|Replays) == 0 && shareOf(c.sample, s.stalls) == 0:
		return true
	}
	// Some layers wait for the GPU too, but then the model's head follows them at once.
	return s.newKernels(after, c.model) > 1 && s.leadNS(after.first) < minStallNS
}

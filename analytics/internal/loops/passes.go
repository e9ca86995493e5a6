package loops

import (
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/order"
)

// passes returns those of a candidate's passes that resemble the others, without the work between them.
func (s *sequence) passes(c *candidate) []span {
	if c.passes != nil {
		return c.passes
	}
	usual := s.usualPass(c)
	c.passes = make([]span, 0, c.regular+2)
	s.eachPiece(c.cuts, func(p span, cutAtStart, cutAtEnd bool) {
		if p, whole := usual.trim(p, cutAtStart, cutAtEnd); whole && usual.resembles(p) {
			c.passes = append(c.passes, p)
		}
	})
	return c.passes
}

// edgeLength is how many launches identify the beginning or the end of a pass.
const edgeLength = 4

// edge has the families of the first or last launches of a pass.
type edge [edgeLength]int32

// usualPass is what most passes of a candidate have in common.
type usualPass struct {
	*sequence
	*candidate
	// opening and closing are nil if the passes do not agree on them.
	opening, closing *edge
	edgeLength       int32
	// seen marks the contexts of the model's launches.
	seen    [1 << 16]bool
	updates bool
}

func (s *sequence) usualPass(c *candidate) *usualPass {
	u := &usualPass{sequence: s, candidate: c, edgeLength: min(edgeLength, c.length), updates: c.traits&Updates != 0}
	for _, context := range s.contexts[c.model.first:c.model.end] {
		u.seen[context] = true
	}
	u.opening = u.commonEdge(c.sample, func(p span) int32 { return p.first })
	u.closing = u.commonEdge(c.sample, func(p span) int32 { return p.end - u.edgeLength })
	return u
}

func (u *usualPass) edgeAt(first int32) (e edge) {
	for i := range u.edgeLength {
		e[i] = u.launches[first+i].Family
	}
	return e
}

// commonEdge returns the edge that two thirds of the passes have, or nil.
func (u *usualPass) commonEdge(sample []span, firstOf func(span) int32) *edge {
	counts := map[edge]int{}
	for _, p := range sample {
		if p.length() >= u.edgeLength {
			e := u.edgeAt(firstOf(p))
			if counts[e]++; 3*counts[e] >= 2*len(sample) {
				return &e
			}
		}
	}
	return nil
}

// trim cuts other work off a piece, such as the evaluation before a step. It reports whether a whole pass is left.
func (u *usualPass) trim(p span, cutAtStart, cutAtEnd bool) (_ span, whole bool) {
	if p.length() < max(u.edgeLength, u.length-u.slack) {
		return p, false
	}
	opens := func(first int32) bool { return u.opening != nil && u.edgeAt(first) == *u.opening }
	closes := func(end int32) bool { return u.closing != nil && u.edgeAt(end-u.edgeLength) == *u.closing }
	regular := distance(p.length(), u.length) <= u.slack
	if cutAtStart && cutAtEnd && regular && (p.length() <= u.length || !u.exact && opens(p.first) && closes(p.end)) {
		return p, true
	}
	// Keep one end, and move the other to the edge that gives the most usual length.
	reach := u.slack
	if u.exact {
		reach = u.length / 50
	}
	keepEnd, keepStart := cutAtEnd && (closes(p.end) || u.closing == nil), cutAtStart && (opens(p.first) || u.opening == nil)
	for off := int32(0); off <= reach; off++ {
		for _, length := range [2]int32{u.length + off, u.length - off} {
			switch {
			case length > p.length() || length < u.edgeLength:
			case keepEnd && opens(p.end-length) && u.resembles(span{p.end - length, p.end}):
				return span{p.end - length, p.end}, true
			case keepStart && closes(p.first+length):
				return span{p.first, p.first + length}, true
			}
		}
	}
	return p, cutAtStart && cutAtEnd && regular
}

// resembles reports whether two thirds of a pass's launches come in an order that the model has too.
func (u *usualPass) resembles(p span) bool {
	var known int32
	for i, context := range u.contexts[p.first:p.end] {
		// The contexts of the first two launches reach into whatever came before the pass.
		if u.seen[context] || i < 2 && int32(i) < u.length && u.launches[p.first+int32(i)].Family == u.launches[u.model.first+int32(i)].Family {
			known++
		}
	}
	return 3*known >= 2*p.length() && (!u.updates || u.traitsOf(p)&Updates != 0)
}

// timed turns passes into steps, and leaves out the warm-up.
func (s *sequence) timed(passes []span) []Step {
	follows := func(n int) bool {
		return n > 0 && n < len(passes) && passes[n-1].end == passes[n].first && s.windowOf[passes[n].first] == s.windowOf[passes[n].first-1]
	}
	leads := []int64{}
	for n, p := range passes {
		if follows(n) {
			leads = append(leads, s.leadNS(p.first))
		}
	}
	usualLeadNS := median(leads)
	steps, durations := make([]Step, len(passes)), make([]int64, len(passes))
	for n, p := range passes {
		step := Step{StartNS: s.launches[p.first].StartNS, EndNS: s.launches[p.end-1].EndNS, BeforeBreak: !follows(n + 1)}
		beganNS := step.StartNS
		switch {
		case follows(n):
			step.StartNS = min(step.StartNS, steps[n-1].EndNS)
			steps[n-1].EndNS = step.StartNS
			beganNS = max(step.StartNS, s.launches[p.first-1].DoneNS)
		case p.first == s.windows[s.windowOf[p.first]].first:
			step.StartNS -= usualLeadNS
		default:
			// The host's silence after a break is the break's, apart from what comes before any step.
			step.StartNS -= min(usualLeadNS, s.leadNS(p.first))
			beganNS = max(step.StartNS, s.launches[p.first-1].DoneNS)
		}
		steps[n], durations[n] = step, s.launches[p.end-1].DoneNS-beganNS
	}
	return steps[warmUpSteps(durations):]
}

// maxWarmUpSteps is how many steps compiling, tuning and growing the memory pool can take.
const maxWarmUpSteps = 10

// warmUpSteps counts the first steps up to the last of them that is much slower than nearly all the later ones.
func warmUpSteps(durations []int64) int {
	first := min(maxWarmUpSteps, len(durations)/3)
	later := slices.Clone(durations[first:])
	limitNS := order.Nth(later, (len(later)-1)*19/20) * 3 / 2
	for first > 0 && durations[first-1] <= limitNS {
		first--
	}
	return first
}

// median reorders values.
func median(values []int64) int64 {
	if len(values) == 0 {
		return 0
	}
	return order.Nth(values, (len(values)-1)/2)
}

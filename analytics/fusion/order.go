package fusion

import (
	"cmp"
	"fmt"
	"slices"
)

// cluster is the nodes that the plan so far runs as one kernel.
type cluster struct {
	members []*vertex
	verdict
	// rank rises along every link between clusters, which proves that they form no cycle.
	rank int64
	// visit is the number of the last search that reached it.
	visit int
}

// rankGap is the room between the first ranks, for the clusters that merges move.
const rankGap = 1 << 40

// A search for a cycle follows searchWork links divided by the count of nodes, and at least leastSearch.
// That is the whole of any graph of a few thousand nodes, and keeps the time of larger ones linear.
const (
	searchWork  = 1 << 25
	leastSearch = 256
)

// makeRoom returns a rank for the union of two linked clusters, and moves those in its way.
// Only clusters that rank between the two can lie on another path between them.
func (p *planner) makeRoom(first, second *cluster) (rank int64, obstacle string) {
	// Either direction decides, and a hub is cheap from one side only.
	for _, budget := range []int{leastSearch / 8, max(leastSearch, searchWork/len(p.vertices))} {
		if done, obstacle := p.pushPast(second, first, -1, budget); done {
			return first.rank, obstacle
		}
		if done, obstacle := p.pushPast(first, second, 1, budget); done {
			return second.rank, obstacle
		}
	}
	return 0, "too many nodes lie between them to rule out a cycle"
}

// pushPast moves all that start reaches before goal's rank to beyond it, along links if sign is 1 and
// against them if it is -1. It changes nothing if it finds a cycle, or if it runs out of budget or room and is not done.
func (p *planner) pushPast(start, goal *cluster, sign int64, budget int) (done bool, obstacle string) {
	p.searches++
	start.visit = p.searches
	reached := p.reached[:0]
	reached = append(reached, start)
	defer func() { p.reached = reached }()
	room := int64(rankGap)
	for i := 0; i < len(reached); i++ {
		for _, s := range reached[i].members {
			links := s.out
			if sign < 0 {
				links = s.in
			}
			if budget -= len(links); budget < 0 {
				return false, ""
			}
			for _, l := range links {
				next := l.to.cluster
				if sign < 0 {
					next = l.from.cluster
				}
				switch beyond := sign * (next.rank - goal.rank); {
				case next == goal && i > 0:
					return true, fmt.Sprintf("%s has to run between them, so one kernel would make a cycle", s.Name)
				case next == goal || next.visit == p.searches:
				case beyond <= 0:
					next.visit, reached = p.searches, append(reached, next)
				case i > 0:
					room = min(room, beyond)
				}
			}
		}
	}
	step := room / int64(len(reached))
	if step == 0 {
		return false, ""
	}
	moved := reached[1:]
	slices.SortFunc(moved, func(a, b *cluster) int { return cmp.Compare(sign*a.rank, sign*b.rank) })
	for i, c := range moved {
		c.rank = goal.rank + sign*step*int64(i+1)
	}
	return true, ""
}

package fusion

import (
	"cmp"
	"fmt"
	"slices"
)

// sketch is a set of nodes seen as one kernel. The planner has one, which it draws anew for each set that it considers.
type sketch struct {
	number  int
	members []*vertex
	// links are those between members.
	links []*link
	// loads come from outside, in the order of their first reads. The members' results are in stores or in dropped.
	loads, stores, dropped []*content
	// upstream has, for each member, a bit for each member whose data reaches it.
	upstream [maxMembers]uint64
	// blindInside counts each member's blind readers that are members.
	blindInside [maxMembers]int
	depth       int
}

// draw takes up to maxMembers nodes, by position.
func (k *sketch) draw(d *dag, members []*vertex) {
	k.number++
	k.members, k.depth = members, 0
	k.links, k.loads, k.stores, k.dropped = k.links[:0], k.loads[:0], k.stores[:0], k.dropped[:0]
	var depths [maxMembers]int
	for i, s := range members {
		s.mark, s.slot = k.number, i
		k.upstream[i], k.blindInside[i], depths[i] = 0, 0, 1
		for _, l := range k.addLinksTo(d, s) {
			from := l.from.slot
			depths[i] = max(depths[i], depths[from]+1)
			if l.flows {
				k.upstream[i] |= k.upstream[from] | 1<<from
			}
			if l.blind {
				k.blindInside[from]++
			}
		}
		k.depth = max(k.depth, depths[i])
		for _, c := range s.reads {
			if c.mark != k.number {
				c.mark, c.readsInside, k.loads = k.number, 0, append(k.loads, c)
			}
			c.readsInside++
		}
		for _, c := range s.writes {
			c.mark, c.readsInside = k.number, 0
		}
	}
	for _, s := range members {
		for _, c := range s.writes {
			if k.mustStore(c) {
				k.stores = append(k.stores, c)
			} else {
				k.dropped = append(k.dropped, c)
			}
		}
	}
}

// addLinksTo adds and returns the links from earlier members, in a time that does not grow with a wide fan.
func (k *sketch) addLinksTo(d *dag, s *vertex) []*link {
	start := len(k.links)
	if len(s.in) <= maxMembers {
		for _, l := range s.in {
			if k.has(l.from) {
				k.links = append(k.links, l)
			}
		}
		return k.links[start:]
	}
	for _, from := range k.members[:s.slot] {
		if l := d.links[[2]*vertex{from, s}]; l != nil {
			k.links = append(k.links, l)
		}
	}
	return k.links[start:]
}

func (k *sketch) has(s *vertex) bool { return s.mark == k.number }

// feeds reports whether one member's data reaches another.
func (k *sketch) feeds(from, to *vertex) bool { return k.upstream[to.slot]&(1<<from.slot) != 0 }

// mustStore reports whether a member's result is needed outside.
func (k *sketch) mustStore(c *content) bool {
	return c.output || c.readsInside < len(c.readers) || k.blindInside[c.writer.slot] < c.writer.blindReaders
}

// memorySaved adds up the tensors that no longer need to exist.
func (k *sketch) memorySaved() (bytes float64) {
	for _, c := range k.dropped {
		if c.turn == 0 && !slices.ContainsFunc(c.contents[1:], func(later *content) bool { return !slices.Contains(k.dropped, later) }) {
			bytes += c.size
		}
	}
	return bytes
}

// graph returns the members as a graph of their own, in which a tensor has a new name each time that it is written again.
func (k *sketch) graph(d *dag, name string) *Graph {
	g := &Graph{Name: name}
	names, taken := map[*content]string{}, map[string]bool{}
	nameOf := func(c *content) string {
		if names[c] == "" {
			t := c.Tensor
			for n := 2; taken[t.Name] || t.Name != c.Name && d.arrays[t.Name] != nil; n++ {
				t.Name = fmt.Sprintf("%s_%d", c.Name, n)
			}
			names[c], taken[t.Name], g.Tensors = t.Name, true, append(g.Tensors, t)
		}
		return names[c]
	}
	for _, s := range k.members {
		node := s.Node
		node.Inputs, node.Outputs = nil, nil
		if node.Op == BatchNorm {
			node.Axes = nil
		}
		for _, b := range s.operands {
			node.Inputs = append(node.Inputs, nameOf(s.readOf(b)))
		}
		for _, c := range s.writes {
			node.Outputs = append(node.Outputs, nameOf(c))
		}
		g.Nodes = append(g.Nodes, node)
	}
	for _, c := range k.stores {
		g.Outputs = append(g.Outputs, names[c])
	}
	for _, l := range k.links {
		if l.blind || l.flows && l.inferred {
			g.Edges = append(g.Edges, Edge{From: l.from.Name, To: l.to.Name, Kind: ReadAfterWrite, Inferred: l.inferred})
		}
	}
	return g
}

func (s *vertex) readOf(b *array) *content {
	return s.reads[slices.IndexFunc(s.reads, func(c *content) bool { return c.array == b })]
}

func (s *vertex) shapesKnown() bool {
	unknown := func(c *content) bool { return c.UnknownDims }
	return !slices.ContainsFunc(s.reads, unknown) && !slices.ContainsFunc(s.writes, unknown)
}

// largest returns the tensor with the most elements, or nil if there is none or the dims of one are unknown.
func largest(contents []*content) *content {
	if len(contents) == 0 || slices.ContainsFunc(contents, func(c *content) bool { return c.UnknownDims }) {
		return nil
	}
	return slices.MaxFunc(contents, func(a, b *content) int { return cmp.Compare(countOf(a.Dims), countOf(b.Dims)) })
}

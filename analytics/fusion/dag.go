package fusion

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// dag is a graph that has passed every check, with its edges made explicit.
type dag struct {
	// vertices are in an order in which they can run.
	vertices []*vertex
	arrays   map[string]*array
	links    map[[2]*vertex]*link
}

// vertex is a copy of a node, respelled, with its axes settled.
type vertex struct {
	Node
	kind Behavior
	// listed is its place in the graph's list, and position in the dag's. level is the longest path before it.
	listed, position, level int
	// operands follows Inputs, while reads has each content once.
	operands      []*array
	reads, writes []*content
	in, out       []*link
	// blindReaders counts the nodes that an edge says read its results, without saying which.
	blindReaders int

	cluster *cluster
	// slot is its place among the members of the sketch numbered mark.
	mark, slot int
}

// array is a tensor's memory.
type array struct {
	Tensor
	shaped bool
	// size is the bytes of one pass over it, an estimate if it is sizeless.
	size float64
	// asListed says that it holds several contents in turn, so that its nodes run as listed.
	asListed bool
	writers  int
	contents []*content
}

func (b *array) declare(t Tensor) (err error) {
	b.size, err = t.measure()
	b.Tensor, b.shaped = t, true
	return err
}

func (b *array) sizeless() bool { return b.UnknownDims && b.Bytes == 0 }

// content is what an array holds from one write to the next.
type content struct {
	*array
	// turn is its place in the array's contents. writer is nil for an input of the graph.
	turn    int
	writer  *vertex
	readers []*vertex
	// output says that it is needed after the graph has run.
	output bool

	// readsInside counts its readers in the sketch numbered mark.
	mark, readsInside int
}

// link is all the reasons for which one node waits for another.
type link struct {
	from, to *vertex
	// flows is a read after a write, and blind one that only an edge declares.
	flows, blind bool
	// overwrites is a declared write after a read or a write. Those that follow from tensors are found through their contents.
	overwrites, control, inferred bool
	// allowed and forbidden are what the user's rules say.
	allowed, forbidden bool
}

// resolve checks a graph, and shares nothing with it that is ever written to.
func resolve(g *Graph) (*dag, error) {
	if err := checkWhole(g); err != nil {
		return nil, err
	}
	d := &dag{arrays: make(map[string]*array, len(g.Nodes)), links: make(map[[2]*vertex]*link, len(g.Nodes))}
	for _, stage := range []func(*Graph) error{d.addTensors, d.addNodes, d.addEdges, d.addFlows, d.markOutputs, d.applyRules} {
		if err := stage(g); err != nil {
			return nil, err
		}
	}
	if err := d.sort(); err != nil {
		return nil, err
	}
	for _, s := range d.vertices {
		if err := s.inferShapes(); err != nil {
			return nil, nodeFlaw(s.listed, s.Name, err)
		}
	}
	return d, nil
}

func (d *dag) addTensors(g *Graph) error {
	for i, t := range g.Tensors {
		b := &array{}
		err := b.declare(t)
		if d.arrays[t.Name] != nil {
			err = errors.New("it is declared twice")
		}
		if err != nil {
			return flaw{"tensors", i, fmt.Errorf("tensor %.200q: %w", t.Name, err)}
		}
		d.arrays[t.Name] = b
	}
	return nil
}

func (d *dag) addNodes(g *Graph) error {
	for i := range g.Nodes {
		s := &vertex{Node: g.Nodes[i], listed: i}
		if err := s.check(); err != nil {
			return nodeFlaw(i, s.Name, err)
		}
		s.kind = s.behavior()
		d.vertices = append(d.vertices, s)
		for at, name := range s.Outputs {
			if slices.Contains(s.Outputs[:at], name) {
				return nodeFlaw(i, s.Name, fmt.Errorf("it writes %.200q twice", name))
			}
			b := d.arrays[name]
			if b == nil {
				b = &array{Tensor: Tensor{Name: name}}
				d.arrays[name] = b
			}
			b.writers++
			b.asListed = b.writers > 1 || slices.Contains(s.Inputs, name)
		}
	}
	return nil
}

func (d *dag) link(from, to *vertex) *link {
	l := d.links[[2]*vertex{from, to}]
	if l == nil {
		l = &link{from: from, to: to}
		d.links[[2]*vertex{from, to}] = l
		from.out, to.in = append(from.out, l), append(to.in, l)
	}
	return l
}

func (d *dag) addEdges(g *Graph) error {
	named := make(map[string]*vertex, len(d.vertices))
	for _, s := range d.vertices {
		if named[s.Name] != nil {
			return nodeFlaw(s.listed, s.Name, errors.New("another node has that name"))
		}
		named[s.Name] = s
	}
	for i, e := range g.Edges {
		err := e.respell()
		for _, name := range []string{e.To, e.From} {
			if named[name] == nil {
				err = fmt.Errorf("there is no node %.200q", name)
			}
		}
		if err != nil {
			return flaw{"edges", i, fmt.Errorf("edge from %.200q to %.200q: %w", e.From, e.To, err)}
		}
		l := d.link(named[e.From], named[e.To])
		l.inferred = l.inferred || e.Inferred
		switch e.Kind {
		case ReadAfterWrite:
			l.flows, l.blind = true, true
		case Control:
			l.control = true
		case WriteAfterWrite:
			l.overwrites = true
		case WriteAfterRead:
			l.overwrites = true
			for _, name := range l.to.Outputs {
				b := d.arrays[name]
				b.asListed = b.asListed || slices.Contains(l.from.Inputs, name)
			}
		}
	}
	return nil
}

func (b *array) latest() *content {
	if len(b.contents) == 0 {
		return b.next()
	}
	return b.contents[len(b.contents)-1]
}

func (b *array) next() *content {
	c := &content{array: b, turn: len(b.contents)}
	b.contents = append(b.contents, c)
	return c
}

// addFlows makes the links that follow from the tensors.
func (d *dag) addFlows(*Graph) error {
	for _, s := range d.vertices {
		for _, name := range s.Inputs {
			b := d.arrays[name]
			if b == nil || b.asListed && !b.shaped && len(b.contents) == 0 {
				return nodeFlaw(s.listed, s.Name, fmt.Errorf("it reads %.200q, which is not declared under tensors, and which no node writes before it", name))
			}
			s.operands = append(s.operands, b)
			if c := b.latest(); !slices.Contains(s.reads, c) {
				s.reads, c.readers = append(s.reads, c), append(c.readers, s)
			}
		}
		for _, name := range s.Outputs {
			b := d.arrays[name]
			if b.asListed && len(b.contents) > 0 {
				old := b.latest()
				for _, user := range append(slices.Clip(old.readers), old.writer) {
					if user != nil && user != s {
						d.link(user, s)
					}
				}
				b.next()
			}
			b.latest().writer = s
			s.writes = append(s.writes, b.latest())
		}
	}
	for _, s := range d.vertices {
		for _, c := range s.reads {
			if c.writer != nil {
				l := d.link(c.writer, s)
				l.flows, l.blind = true, false
			}
		}
		for _, l := range s.in {
			if l.blind {
				l.from.blindReaders++
			}
		}
	}
	return nil
}

func (d *dag) markOutputs(g *Graph) error {
	for i, name := range g.Outputs {
		b := d.arrays[name]
		if b == nil {
			return flaw{"outputs", i, fmt.Errorf("the output %.200q is no tensor of the graph", name)}
		}
		b.latest().output = true
	}
	for _, s := range d.vertices {
		for _, c := range s.writes {
			updatesInput := c == c.latest() && c.contents[0].writer == nil
			c.output = c.output || len(c.readers) == 0 || updatesInput
		}
	}
	return nil
}

// sort puts the vertices in an order in which they can run, which is the listed one if that will do.
func (d *dag) sort() error {
	const entered, done = 1, 2
	state := make([]byte, len(d.vertices))
	var sorted, trail []*vertex
	var visit func(s *vertex) error
	visit = func(s *vertex) error {
		switch state[s.listed] {
		case done:
			return nil
		case entered:
			return cycleFlaw(trail[slices.Index(trail, s):])
		}
		state[s.listed], trail = entered, append(trail, s)
		for _, l := range s.in {
			if err := visit(l.from); err != nil {
				return err
			}
			s.level = max(s.level, l.from.level+1)
		}
		state[s.listed], trail = done, trail[:len(trail)-1]
		s.position, sorted = len(sorted), append(sorted, s)
		return nil
	}
	for _, s := range d.vertices {
		if err := visit(s); err != nil {
			return err
		}
	}
	d.vertices = sorted
	return nil
}

// cycleFlaw names nodes of which each waits for the next, and the last for the first.
func cycleFlaw(ring []*vertex) error {
	const shown = 12
	names := []string{ring[0].Name}
	for _, s := range slices.Backward(ring) {
		names = append(names, s.Name)
	}
	if len(ring) > shown {
		names = append(names[:shown], fmt.Sprintf("%d more", len(ring)-shown), ring[0].Name)
	}
	hint := ""
	for _, s := range ring {
		for _, c := range s.writes {
			if c.shaped && slices.ContainsFunc(c.readers, func(r *vertex) bool { return r.listed < s.listed }) {
				hint = fmt.Sprintf("; if %.200q is updated in place, add a write_after_read edge from its reader to %.200q, or give the result another name", c.Name, s.Name)
			}
		}
	}
	return nodeFlaw(ring[0].listed, ring[0].Name, fmt.Errorf("it is part of a cycle: %s%s", strings.Join(names, " -> "), hint))
}

func byPosition(a, b *vertex) int { return cmp.Compare(a.position, b.position) }

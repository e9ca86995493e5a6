package fusion

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/internal/units"
)

// halfSimple is the complexity that earns half of the score for being simple.
const halfSimple = 20

// planner is the state of one call of Plan.
type planner struct {
	*dag
	Options
	name   string
	sketch sketch
	// arithmeticNS and alone describe each node as a kernel of its own, by position.
	arithmeticNS []float64
	alone        []solo
	// totalNS and totalBytes are those of the whole graph, unfused.
	totalNS, totalBytes float64
	// refused says why two clusters stay apart. A merge makes a new cluster, whose pairs are then tried afresh.
	refused map[[2]*cluster]string
	// costErr is the first bad answer of the user's cost function.
	costErr error

	searches int
	reached  []*cluster
}

type solo struct {
	ns    float64
	needs needs
}

// verdict describes a group that one kernel can run.
type verdict struct {
	price
	strategy Strategy
	score    float64
}

func newPlanner(name string, d *dag, options Options) *planner {
	n := len(d.vertices)
	p := &planner{dag: d, Options: options, name: name, arithmeticNS: make([]float64, n), alone: make([]solo, n), refused: map[[2]*cluster]string{}}
	d.estimateSizes(&p.Rates)
	for i, s := range d.vertices {
		s.cluster = &cluster{members: d.vertices[i : i+1], rank: int64(s.level) * rankGap}
		p.arithmeticNS[i] = arithmeticNS(s, &p.Rates)
		k := &p.sketch
		k.draw(d, s.cluster.members)
		f, _ := k.builtInForm() // for the row that it holds
		p.alone[i] = solo{p.price(k).fusedNS, k.needs(f)}
		p.totalNS += p.alone[i].ns
		for _, list := range [][]*content{s.reads, s.writes} {
			for _, c := range list {
				if c.turn == 0 && (c.writer == s || c.writer == nil && c.readers[0] == s) {
					p.totalBytes += c.size
				}
			}
		}
	}
	return p
}

func (p *planner) price(k *sketch) price {
	total := p.modelPrice(k)
	if p.Cost == nil {
		return total
	}
	total.unfusedNS, total.fusedNS = 0, p.Cost(k.graph(p.dag, p.name))
	if ns := total.fusedNS; (!(ns >= 0) || math.IsInf(ns, 0)) && p.costErr == nil {
		p.costErr = fmt.Errorf("the cost function gave %v ns for the kernel that starts with node %q", ns, k.members[0].Name)
	}
	for _, s := range k.members {
		total.unfusedNS += p.alone[s.position].ns
	}
	return total
}

// judge says what one kernel for connected nodes gains, or why there is to be none. It does not look for cycles.
func (p *planner) judge(members []*vertex) (v verdict, obstacle string) {
	k, limits := &p.sketch, &p.Limits
	if int64(len(members)) > limits.Operations.V {
		return v, fmt.Sprintf("the group would have %d nodes, over the limit of %d (operations)", len(members), limits.Operations.V)
	}
	k.draw(p.dag, members)
	if obstacle = k.orderingObstacle(); obstacle != "" {
		return v, obstacle
	}
	f, obstacle := k.form()
	if obstacle != "" {
		return v, obstacle
	}
	if int64(k.depth) > limits.Depth.V {
		return v, fmt.Sprintf("the longest path would have %d nodes, over the limit of %d (depth)", k.depth, limits.Depth.V)
	}
	complexity := k.complexity()
	if int64(complexity) > limits.Complexity.V {
		return v, fmt.Sprintf("the kernel would have a complexity of %d, over the limit of %d (complexity)", complexity, limits.Complexity.V)
	}
	if obstacle = p.resourceObstacle(k, f); obstacle != "" {
		return v, obstacle
	}
	v = verdict{price: p.price(k), strategy: f.strategy}
	if f.strategy == mixed {
		if v.strategy = FuseMemoryBound; v.computeBound {
			v.strategy = FuseComputeBound
		}
	}
	if !slices.Contains(p.Strategies, v.strategy) {
		return v, fmt.Sprintf("it takes the strategy %s, which is not chosen (strategies)", v.strategy)
	}
	saved := v.savedNS()
	if !(saved > 0) {
		return v, "one kernel would be no faster"
	}
	if gain := saved / v.unfusedNS; gain < limits.LeastGain.V {
		return v, fmt.Sprintf("it would save %s of the time, under the limit of %s (least_gain)", percentText(gain), percentText(limits.LeastGain.V))
	}
	// Every term is a share of the whole graph, so that the scores of groups add up to that of a plan.
	w, time, memory := p.Weights, saved/p.totalNS, k.memorySaved()/max(p.totalBytes, 1)
	simplicity := halfSimple / float64(halfSimple+complexity)
	v.score = 100 * (w.Time.V*time + w.Memory.V*memory + w.Complexity.V*time*simplicity) / w.sum()
	return v, ""
}

func (c *cluster) adopt() {
	for _, s := range c.members {
		s.cluster = c
	}
}

// cutChains finds the paths on which each node has no successor but the next, and cuts each where the scores add up best.
// Such a stretch cannot make a cycle, as all that leaves it leaves from its last node.
func (p *planner) cutChains() {
	onChain := make([]bool, len(p.vertices))
	for _, last := range slices.Backward(p.vertices) {
		var chain []*vertex
		for s := last; s != nil && !onChain[s.position]; s = s.chainedFrom() {
			onChain[s.position], chain = true, append(chain, s)
		}
		if len(chain) > 1 {
			slices.Reverse(chain)
			p.cutChain(chain)
		}
	}
}

// chainedFrom returns the deepest of the nodes whose only successor this is.
func (s *vertex) chainedFrom() (from *vertex) {
	for _, l := range s.in {
		if l.flows && len(l.from.out) == 1 && (from == nil || l.from.level > from.level) {
			from = l.from
		}
	}
	return from
}

func (p *planner) cutChain(chain []*vertex) {
	// best[i] is the best way to cut the first i nodes: its score, and its last stretch.
	type cut struct {
		total float64
		start int
		last  verdict
	}
	best := make([]cut, len(chain)+1)
	longest := int(min(p.Limits.Depth.V, p.Limits.Operations.V))
	for end := 1; end <= len(chain); end++ {
		best[end] = cut{total: best[end-1].total, start: end - 1}
		for start := end - 2; start >= max(end-longest, 0); start-- {
			if v, obstacle := p.judge(chain[start:end]); obstacle == "" && best[start].total+v.score > best[end].total {
				best[end] = cut{best[start].total + v.score, start, v}
			}
		}
	}
	for end := len(chain); end > 0; end = best[end].start {
		(&cluster{members: chain[best[end].start:end], verdict: best[end].last, rank: chain[end-1].cluster.rank}).adopt()
	}
}

// mergeClusters joins clusters along links, those with the most data first, until no merge raises the score.
func (p *planner) mergeClusters() {
	type weighed struct {
		*link
		bytes float64
	}
	var queue []weighed
	for _, s := range p.vertices {
		for _, l := range s.in {
			if l.flows && l.from.cluster != s.cluster {
				queue = append(queue, weighed{l, l.bytes()})
			}
		}
	}
	slices.SortStableFunc(queue, func(a, b weighed) int { return cmp.Compare(b.bytes, a.bytes) })
	// A pair is tried again only once one of them has grown, so the limit on operations bounds the rounds.
	for merged := true; merged; {
		merged = false
		for _, l := range queue {
			pair := [2]*cluster{l.from.cluster, l.to.cluster}
			if pair[0] == pair[1] || p.refused[pair] != "" {
				continue
			}
			if obstacle := p.merge(pair[0], pair[1]); obstacle != "" {
				p.refused[pair] = obstacle
			} else {
				merged = true
			}
		}
	}
}

func (l *link) bytes() (bytes float64) {
	for _, c := range l.to.reads {
		if c.writer == l.from {
			bytes += c.size
		}
	}
	return bytes
}

func (p *planner) merge(first, second *cluster) (obstacle string) {
	members := slices.Concat(first.members, second.members)
	slices.SortFunc(members, byPosition)
	v, obstacle := p.judge(members)
	if obstacle != "" {
		return obstacle
	}
	if v.score <= first.score+second.score {
		more := v.savedNS() - first.savedNS() - second.savedNS()
		if more <= 0 {
			return "one kernel would save no more time"
		}
		return fmt.Sprintf("a saving of %s more does not raise the score of the more complex kernel (complexity_weight)", units.Duration(more))
	}
	rank, obstacle := p.makeRoom(first, second)
	if obstacle == "" {
		(&cluster{members: members, verdict: v, rank: rank}).adopt()
	}
	return obstacle
}

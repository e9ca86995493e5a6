package fusion

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// Result is a plan for a graph.
type Result struct {
	// Candidates share no node, and can all be fused at once. The best score comes first.
	Candidates []Candidate `json:"candidates"`
	// WhyNone has a few sentences if there is no candidate.
	WhyNone []string `json:"why_none"`
	// UnfusedNS and FusedNS are the predicted times of the whole graph. The savings add up those of the candidates.
	UnfusedNS        float64 `json:"unfused_ns"`
	FusedNS          float64 `json:"fused_ns"`
	BytesSaved       int64   `json:"bytes_saved"`
	MemorySavedBytes int64   `json:"memory_saved_bytes"`
	LaunchesSaved    int     `json:"launches_saved"`
	// Rates are those that priced the plan. Assumed names, as in JSON, the ones that Options did not give.
	Rates   schemas.Rates `json:"rates"`
	Assumed []string      `json:"assumed"`
}

// Candidate is a group of nodes to run as one kernel.
type Candidate struct {
	// Nodes names them, in an order in which they can run.
	Nodes    []string `json:"nodes"`
	Strategy Strategy `json:"strategy"`
	// BytesSaved is traffic, and MemorySavedBytes the size of the tensors that no longer exist.
	BytesSaved       int64 `json:"bytes_saved"`
	MemorySavedBytes int64 `json:"memory_saved_bytes"`
	LaunchesSaved    int   `json:"launches_saved"`
	// UnfusedNS and FusedNS are the predicted times of the group, launches included.
	UnfusedNS float64 `json:"unfused_ns"`
	FusedNS   float64 `json:"fused_ns"`
	// Score weighs the shares of the whole graph's time and memory that it saves, and its simplicity, from 0 to 100.
	Score float64 `json:"score"`
	// Confidence is 1, or less where edges are inferred or dims unknown.
	Confidence float64 `json:"confidence"`
	// Kept names the tensors that pass between its nodes and are still stored.
	Kept []Exception `json:"kept"`
	// LeftOut names the other nodes that have an edge to or from one of its own.
	LeftOut []Exception `json:"left_out"`

	// graph is the group alone, with the same order of nodes. Every tensor is declared with its dims, type and
	// layout, and written once at most. Axes are sorted and not negative. Outputs lists all that must be stored.
	graph *Graph
}

// Exception is a tensor or a node that a candidate does not absorb, and why.
type Exception struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// What is left of the confidence in a group whose every link is inferred, whose every tensor has only a count of bytes, or not even that.
const (
	inferredConfidence  = 0.7
	bytesOnlyConfidence = 0.8
	sizelessConfidence  = 0.5
)

// Plan checks a graph, which it does not change, and chooses the groups to fuse. The same input gives the same plan.
func Plan(graph *Graph, options Options) (Result, error) {
	assumed, err := options.complete()
	if err != nil {
		return Result{}, err
	}
	graph = cmp.Or(graph, &Graph{})
	d, err := resolve(graph)
	if err != nil {
		return Result{}, err
	}
	p := newPlanner(graph.Name, d, options)
	p.cutChains()
	p.mergeClusters()
	if p.costErr != nil {
		return Result{}, p.costErr
	}
	result := Result{Candidates: []Candidate{}, WhyNone: []string{}, Rates: options.Rates, Assumed: assumed}
	for _, s := range d.vertices {
		switch c := s.cluster; {
		case len(c.members) == 1:
			result.UnfusedNS += p.alone[s.position].ns
			result.FusedNS += p.alone[s.position].ns
		case c.members[0] == s:
			result.add(p.candidate(c))
		}
	}
	slices.SortStableFunc(result.Candidates, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
	if len(result.Candidates) == 0 {
		result.WhyNone = p.whyNone()
	}
	return result, nil
}

func (r *Result) add(c Candidate) {
	r.Candidates = append(r.Candidates, c)
	r.UnfusedNS += c.UnfusedNS
	r.FusedNS += c.FusedNS
	r.BytesSaved += c.BytesSaved
	r.MemorySavedBytes += c.MemorySavedBytes
	r.LaunchesSaved += c.LaunchesSaved
}

func (p *planner) candidate(group *cluster) Candidate {
	k := &p.sketch
	k.draw(p.dag, group.members)
	c := Candidate{
		Strategy: group.strategy, BytesSaved: int64(group.bytesSaved), MemorySavedBytes: int64(k.memorySaved()), LaunchesSaved: len(group.members) - 1,
		UnfusedNS: group.unfusedNS, FusedNS: group.fusedNS, Score: group.score, Confidence: k.confidence(),
		Kept: k.kept(), LeftOut: p.leftOut(group), graph: k.graph(p.dag, p.name),
	}
	for _, s := range group.members {
		c.Nodes = append(c.Nodes, s.Name)
	}
	return c
}

// confidence multiplies the mean confidence in the group's links by that in its tensors.
func (k *sketch) confidence() float64 {
	var links, sureLinks, tensors, sureTensors float64
	for _, l := range k.links {
		if links++; l.inferred {
			sureLinks += inferredConfidence
		} else {
			sureLinks++
		}
		if l.blind {
			tensors, sureTensors = tensors+1, sureTensors+sizelessConfidence
		}
	}
	for _, c := range slices.Concat(k.loads, k.stores, k.dropped) {
		switch tensors++; {
		case c.sizeless():
			sureTensors += sizelessConfidence
		case c.UnknownDims:
			sureTensors += bytesOnlyConfidence
		default:
			sureTensors++
		}
	}
	return sureLinks / links * sureTensors / tensors
}

func (k *sketch) kept() []Exception {
	kept := []Exception{}
	for _, c := range k.stores {
		if c.readsInside == 0 {
			continue
		}
		reason := "an edge says that a node outside the group reads it"
		if at := slices.IndexFunc(c.readers, func(s *vertex) bool { return !k.has(s) }); at >= 0 {
			reason = c.readers[at].Name + " reads it too"
		} else if c.output {
			reason = "it is an output of the graph"
		}
		kept = append(kept, Exception{c.Name, reason})
	}
	return kept
}

func (p *planner) leftOut(group *cluster) []Exception {
	left, seen := []Exception{}, map[*vertex]bool{}
	for _, s := range group.members {
		for _, l := range slices.Concat(s.in, s.out) {
			other := l.from
			if other == s {
				other = l.to
			}
			if other.cluster == group || seen[other] {
				continue
			}
			reason := p.whyApart(l)
			if len(other.cluster.members) > 1 {
				reason = "it is in another group, and with both, " + reason
			}
			left, seen[other] = append(left, Exception{other.Name, reason}), true
		}
	}
	return left
}

func (p *planner) whyApart(l *link) string {
	return cmp.Or(p.refused[[2]*cluster{l.from.cluster, l.to.cluster}], "no data passes between them: the edge only sets their order")
}

func (p *planner) whyNone() (reasons []string) {
	const shown = 10
	for _, s := range p.vertices {
		for _, l := range s.in {
			if len(reasons) == shown {
				return append(reasons, fmt.Sprintf("and %d more pairs", len(p.links)-shown))
			}
			reasons = append(reasons, fmt.Sprintf("%s and %s: %s", l.from.Name, s.Name, p.whyApart(l)))
		}
	}
	if len(reasons) == 0 {
		return []string{"no node reads the result of another"}
	}
	return reasons
}

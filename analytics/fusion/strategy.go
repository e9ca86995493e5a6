package fusion

import (
	"fmt"
	"slices"
)

// The methods here return why one kernel cannot run a sketch, or "" if it can.

// mixed stands for FuseMemoryBound or FuseComputeBound, until the group has a price.
const mixed Strategy = "mixed"

// tileRows is how many rows of a matrix product a block holds, for a later stage that needs them whole.
const tileRows = 64

// form is how one kernel would run a group.
type form struct {
	strategy Strategy
	// rowBytes stay in L1 between a reduction and the use of its result, and tileBytes in shared memory after a product.
	rowBytes, tileBytes float64
}

func (k *sketch) orderingObstacle() string {
	for _, l := range k.links {
		switch {
		case l.control:
			return fmt.Sprintf("a control edge makes %s wait for all of %s", l.to.Name, l.from.Name)
		case l.forbidden:
			return fmt.Sprintf("a rule forbids fusing %s with %s", l.from.Name, l.to.Name)
		case l.overwrites && !k.inStep(l.from, l.to, l.from.reads):
			return fmt.Sprintf("%s overwrites what %s uses, and not element for element", l.to.Name, l.from.Name)
		}
	}
	for _, c := range k.stores {
		if c.turn == 0 {
			continue
		}
		// Earlier contents that never reach memory cannot be overwritten there.
		overwritten := func(old *content) bool {
			return old.array == c.array && old.turn < c.turn && !slices.Contains(k.dropped, old)
		}
		for _, s := range k.members {
			if (slices.ContainsFunc(s.reads, overwritten) || slices.ContainsFunc(s.writes, overwritten)) && !k.inStep(s, c.writer, []*content{c}) {
				return fmt.Sprintf("%s overwrites %s while other threads could still use it for %s", c.writer.Name, c.Name, s.Name)
			}
		}
	}
	return ""
}

// inStep reports whether the thread that overwrites an element for one member is the only one that uses it for the other.
func (k *sketch) inStep(user, writer *vertex, used []*content) bool {
	target := largest(writer.writes)
	differs := func(c *content) bool { return target != nil && !c.UnknownDims && !slices.Equal(c.Dims, target.Dims) }
	if slices.ContainsFunc(used, differs) {
		return false
	}
	for _, s := range k.members {
		involved := s == user || s == writer || k.feeds(user, s) || k.feeds(writer, s)
		if involved && (s.kind != Elementwise || slices.ContainsFunc(s.writes, differs)) {
			return false
		}
	}
	return true
}

func (k *sketch) form() (form, string) {
	f, obstacle := k.builtInForm()
	if obstacle != "" && slices.ContainsFunc(k.links, func(l *link) bool { return l.allowed }) &&
		!slices.ContainsFunc(k.links, func(l *link) bool {
			return l.flows && !l.allowed && (l.from.kind != Elementwise || l.to.kind != Elementwise)
		}) {
		return form{strategy: FuseByRules}, ""
	}
	return f, obstacle
}

func (k *sketch) builtInForm() (f form, obstacle string) {
	var matrices, reductions []*vertex
	transposes, reshapes := false, false
	for _, s := range k.members {
		switch s.kind {
		case Opaque:
			return f, s.Name + " is an opaque kernel, which only a rule can fuse"
		case Matrix:
			matrices = append(matrices, s)
		case Reduction:
			reductions = append(reductions, s)
		case transposing:
			transposes = true
		}
		// Nothing says how a custom node views its tensors.
		reshapes = reshapes || transposes || s.Op == Custom
	}
	switch {
	case len(matrices) == 1 && len(reductions) == 0:
		f.strategy = FuseMatrix
	case len(matrices) > 0 || transposes:
		f.strategy = mixed
	case len(reductions) > 0:
		f.strategy = FuseReduction
	default:
		f.strategy = FuseElementwise
	}
	if f.rowBytes, obstacle = k.reductionObstacle(reductions); obstacle != "" {
		return f, obstacle
	}
	if len(matrices) > 0 && f.strategy == mixed {
		if f.tileBytes, obstacle = k.stagesObstacle(matrices[0]); obstacle != "" {
			return f, obstacle
		}
	}
	return f, k.domainObstacle(matrices, reductions, reshapes)
}

// reductionObstacle checks that a block can finish its rows without the results of other blocks.
func (k *sketch) reductionObstacle(reductions []*vertex) (rowBytes float64, obstacle string) {
	for _, r := range reductions {
		first, in, out := reductions[0], largest(r.reads), largest(r.writes)
		if r != first && !sameRows(first, r) {
			return 0, fmt.Sprintf("%s and %s are not known to reduce the same shape along the same axes", first.Name, r.Name)
		}
		revisits := r.Op == Normalize || r.Op == BatchNorm
		// Broadcasting lines axes up from the last, so a result finds its own row only if the axes that went were the first.
		aligned := revisits || r.KeepDims || len(r.Axes) > 0 && r.Axes[len(r.Axes)-1] == len(r.Axes)-1
		for _, s := range k.members {
			if !k.feeds(r, s) {
				continue
			}
			result := largest(s.writes)
			widens := result != nil && out != nil && countOf(result.Dims) > countOf(out.Dims)
			if s.kind == Matrix && r.slot < slices.IndexFunc(k.members, isMatrix) {
				return 0, fmt.Sprintf("a reduction such as %s cannot be the prologue of %s, whose blocks each load only a tile", r.Name, s.Name)
			}
			if s.kind == transposing || widens && !aligned && s.kind != Matrix {
				return 0, fmt.Sprintf("%s needs results of %s from other blocks", s.Name, r.Name)
			}
			revisits = revisits || widens
		}
		if revisits && in != nil && r.Op != Custom {
			rowBytes = max(rowBytes, r.rowBytes())
		}
	}
	return rowBytes, ""
}

func isMatrix(s *vertex) bool { return s.kind == Matrix }

func sameRows(a, b *vertex) bool {
	return a.Op != Custom && b.Op != Custom && a.shapesKnown() && b.shapesKnown() &&
		slices.Equal(a.operands[0].Dims, b.operands[0].Dims) && slices.Equal(a.Axes, b.Axes) && a.Groups == b.Groups
}

// rowBytes is the size of the elements that are reduced to one.
func (s *vertex) rowBytes() float64 {
	in := s.operands[0]
	bytes := float64(in.Type.bytes())
	for _, axis := range s.Axes {
		bytes *= float64(in.Dims[axis])
	}
	return bytes / float64(max(s.Groups, 1))
}

// stagesObstacle checks that the reductions and the second product after a first one need only whole rows of it.
func (k *sketch) stagesObstacle(first *vertex) (tileBytes float64, obstacle string) {
	products := 1
	for _, s := range k.members {
		if s == first || s.kind == Elementwise || s.kind == transposing && !k.feeds(first, s) {
			continue
		}
		byRows := first.Op == MatMul && s.Op != Custom && first.shapesKnown() && s.shapesKnown() && k.feeds(first, s) &&
			len(first.writes[0].Dims) > 0 && slices.Equal(s.operands[0].Dims, first.writes[0].Dims)
		if byRows && s.Op == MatMul {
			right := s.readOf(s.operands[1]).writer
			products++
			byRows = right == nil || !k.has(right) || right != first && !k.feeds(first, right)
		} else if byRows {
			byRows = s.kind == Reduction && slices.Equal(s.Axes, []int{len(s.operands[0].Dims) - 1})
		}
		if !byRows {
			return 0, fmt.Sprintf("%s is not known to work on whole rows of the result of %s", s.Name, first.Name)
		}
	}
	if products > 2 {
		return 0, "one kernel holds two matrix products at most"
	}
	out := first.writes[0]
	return tileRows * float64(out.Dims[len(out.Dims)-1]*out.Type.bytes()), ""
}

// domainObstacle checks that the elements of every member lie within those that the kernel loops over.
func (k *sketch) domainObstacle(matrices, reductions []*vertex, reshapes bool) string {
	var domains []*content
	for _, s := range matrices {
		domains = append(domains, largest(s.writes))
	}
	for _, s := range reductions {
		domains = append(domains, largest(s.reads), largest(s.writes))
	}
	if len(domains) == 0 {
		domains = []*content{k.widestResult()}
	}
	if slices.Contains(domains, nil) {
		return ""
	}
	for _, s := range k.members {
		result := largest(s.writes)
		if result == nil || slices.ContainsFunc(matrices, func(m *vertex) bool { return k.feeds(s, m) }) {
			continue
		}
		if !slices.ContainsFunc(domains, func(domain *content) bool {
			return stretches(result.Dims, domain.Dims) || reshapes && int64(countOf(domain.Dims))%int64(countOf(result.Dims)) == 0
		}) {
			return fmt.Sprintf("%s works on %s, which does not fit a kernel over %s", s.Name, dimsText(result.Dims), dimsText(domains[0].Dims))
		}
	}
	return ""
}

func (k *sketch) widestResult() (widest *content) {
	for _, s := range k.members {
		c := largest(s.writes)
		if c != nil && (widest == nil || countOf(c.Dims) > countOf(widest.Dims) || stretches(widest.Dims, c.Dims)) {
			widest = c
		}
	}
	return widest
}

package fusion

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// The launch that a kernel gets without tuning. On an H100 it is within a few percent of the best.
const (
	usualBlock, usualItems = 256, 2
	warp                   = 32
	// A reduction is split until it has enoughBlocks, or its threads would take fewer than leastSteps.
	enoughBlocks, leastSteps = 1024, 8
	// splitRange is how far a search looks on either side of the usual split.
	splitRange = 4
)

// kernel is some nodes of a group, of which the last may reduce, on their way to one __global__ function.
type kernel struct {
	*emitter
	name          string
	nodes         []Node
	reads, writes []Tensor
	loop          loop
	// reduction is nil without one. Its result is not among writes.
	reduction *Node
	result    Tensor
	// width, lanes and splits are the usual ones.
	widest, width, lanes, splits int64
}

func (e *emitter) newKernel(name string, nodes []Node, stored []string) (*kernel, error) {
	k := &kernel{emitter: e, name: name, nodes: nodes}
	var made []Tensor
	var reduced []int
	for n, node := range nodes {
		for _, input := range node.Inputs {
			if same := func(t Tensor) bool { return t.Name == input }; !slices.ContainsFunc(made, same) && !slices.ContainsFunc(k.reads, same) {
				k.reads = append(k.reads, e.tensors[input])
			}
		}
		output := e.tensors[node.Outputs[0]]
		if reduces(node) {
			k.reduction, k.result, reduced = &nodes[n], output, node.Axes
			continue
		}
		if made = append(made, output); slices.Contains(stored, output.Name) {
			k.writes = append(k.writes, output)
		}
	}
	var dims []int64
	for _, t := range made {
		dims = widen(dims, t.Dims)
	}
	if k.reduction != nil {
		dims = e.tensors[k.reduction.Inputs[0]].Dims
	}
	moved := slices.Concat(k.reads, k.writes)
	var err error
	if k.loop, err = newLoop(dims, reduced, moved); err != nil {
		return nil, err
	}
	if k.result.Layout == Blocked {
		return nil, errors.New(k.result.Name + " is blocked")
	}
	byBytes := func(a, b Tensor) int { return int(a.Type.bytes() - b.Type.bytes()) }
	k.widest = k.loop.widest(slices.MinFunc(moved, byBytes).Type.bytes(), k.reduction != nil)
	if k.width = min(k.widest, vectorBytes/slices.MaxFunc(moved, byBytes).Type.bytes()); k.reduction != nil {
		k.share()
	}
	return k, nil
}

// widen gives the larger size on each axis, counted from the last.
func widen(a, b []int64) []int64 {
	if len(a) < len(b) {
		a, b = b, a
	}
	a = slices.Clone(a)
	for n, size := range b {
		at := n + len(a) - len(b)
		a[at] = max(a[at], size)
	}
	return a
}

func powerOfTwoUpTo(n int64) int64 { return 1 << (bits.Len64(uint64(max(1, n))) - 1) }

// share chooses how many threads and blocks work on each result, so that a warp reads neighbours.
func (k *kernel) share() {
	groups, steps := k.loop.count(k.loop.kept), k.loop.count(k.loop.folded)
	if k.loop.along {
		steps /= k.width
		k.lanes = min(usualBlock, max(powerOfTwoUpTo(steps/leastSteps), min(warp, powerOfTwoUpTo(steps))))
	} else {
		groups /= k.width
		k.lanes = min(usualBlock/min(warp, powerOfTwoUpTo(groups)), powerOfTwoUpTo(steps))
	}
	blocks := (groups*k.lanes + usualBlock - 1) / usualBlock
	k.splits = powerOfTwoUpTo(min(enoughBlocks/blocks, steps/k.lanes/leastSteps))
}

// buffer is an argument of a kernel.
type buffer struct {
	name     string
	spelling spelling
	count    int64
	readOnly bool
}

func (e *emitter) buffer(t Tensor, readOnly bool) buffer {
	return buffer{e.identifiers[t.Name], spellings[t.Type], extent(t), readOnly}
}

// workspace is what blocks need to share a result.
func (k *kernel) workspace(prefix string) []buffer {
	if k.splits <= 1 {
		return nil
	}
	arithmetic, kept := k.arithmetic(*k.reduction), k.loop.count(k.loop.kept)
	return []buffer{
		{name: prefix + "partials", spelling: spelling{arithmetic, strings.Replace(arithmetic, wholeNumber, "int64", 1)}, count: kept * k.splits * splitRange},
		{name: prefix + "arrivals", spelling: spelling{"unsigned", "uint32"}, count: kept},
	}
}

func (e *emitter) arithmetic(n Node) string {
	var types []Type
	for _, name := range slices.Concat(n.Inputs, n.Outputs) {
		types = append(types, e.tensors[name].Type)
	}
	return arithmetic(n, types)
}

// parameters are the template's. Each has its name and its usual value.
func (k *kernel) parameters() (names, values []string) {
	if k.reduction == nil {
		return []string{"block_x", "width", "items"}, []string{fmt.Sprint(usualBlock), fmt.Sprint(k.width), fmt.Sprint(usualItems)}
	}
	return []string{"block_x", "width", "lanes", "splits"}, []string{fmt.Sprint(usualBlock), fmt.Sprint(k.width), fmt.Sprint(k.lanes), fmt.Sprint(k.splits)}
}

// grid is an expression over the parameters.
func (k *kernel) grid() string {
	kept := k.loop.count(k.loop.kept)
	switch {
	case k.reduction == nil:
		return fmt.Sprint(kept, " // width / (block_x * items)")
	case k.loop.along:
		return fmt.Sprint("[", kept, " * lanes / block_x, splits]")
	}
	return fmt.Sprint("[", kept, " // width * lanes / block_x, splits]")
}

// write adds the function, which takes the buffers given. Its workspace is among them, under a prefix.
func (k *kernel) write(out *strings.Builder, buffers []buffer, prefix string) {
	names, _ := k.parameters()
	declarations := make([]string, len(buffers))
	for n, b := range buffers {
		if declarations[n] = b.spelling.cuda + "* __restrict__ " + b.name; b.readOnly {
			declarations[n] = "const " + declarations[n]
		}
	}
	fmt.Fprintf(out, "template <int %s>\n__global__ void __launch_bounds__(block_x) %s(\n        %s) {\n",
		strings.Join(names, ", int "), k.name, strings.Join(declarations, ",\n        "))
	index, kept := "unsigned", k.loop.count(k.loop.kept)
	if k.loop.wide {
		index = "size_t"
	}
	if k.reduction == nil {
		fmt.Fprintf(out, "    each<block_x, width, items, %s, %d>([&](auto vector, %[1]s i) {\n", index, kept)
		k.writeBody(out)
		out.WriteString("    });\n}\n")
		return
	}
	f, arithmetic, folded := foldings[k.reduction.Function], k.arithmetic(*k.reduction), k.loop.count(k.loop.folded)
	words, workspace := strings.NewReplacer("A", "a", "B", "b", "N", constant(float64(folded), arithmetic)), "("+arithmetic+"*)nullptr, nullptr"
	if k.splits > 1 {
		workspace = prefix + "partials, " + prefix + "arrivals"
	}
	fmt.Fprintf(out, "    const auto combine = [](%s a, %[1]s b) { return %s; };\n", arithmetic, words.Replace(f.combine))
	fmt.Fprintf(out, "    const auto finish = [&](%s i, %s a) { %s[%s] = %s; };\n",
		index, arithmetic, k.identifiers[k.result.Name], k.resultOffset(), convert(spellings[k.result.Type].cuda, words.Replace(f.finish)))
	fmt.Fprintf(out, "    fold<block_x, width, lanes, splits, %t, %s, %d, %d>(%s, combine, %s, [&](auto vector, %[2]s i, %[2]s j) {\n",
		k.loop.along, index, kept, folded, constant(f.none, arithmetic), workspace)
	k.writeBody(out)
	out.WriteString("        return values;\n    }, finish);\n}\n")
}

// resultOffset places a reduction's result, whose reduced axes are of size 1 or left out.
func (k *kernel) resultOffset() string {
	own, _ := strides(k.result, k.result.Dims) // a tensor fits itself
	steps := make([]int64, len(k.loop.dims))
	for axis := range steps {
		if len(k.result.Dims) == len(steps) || !slices.Contains(k.reduction.Axes, axis) {
			steps[axis], own = own[0], own[1:]
		}
	}
	terms, _ := k.loop.place("i", k.loop.kept, steps)
	return offset(terms)
}

// writeBody loads vectors, computes on each element, and stores. Every result is rounded to its tensor's type, as it is unfused.
func (k *kernel) writeBody(out *strings.Builder) {
	line := func(format string, values ...string) {
		for _, value := range values {
			format = strings.Replace(format, "@", value, 1)
		}
		out.WriteString("        " + format + "\n")
	}
	line("constexpr int n = decltype(vector)::value;")
	variables := map[string]string{}
	for _, t := range k.reads {
		id, a := k.identifiers[t.Name], k.loop.access(t, k.widest)
		if variables[t.Name] = id + "v.at[k]"; a.whole {
			line("const auto @v = load<n>(@ + @);", id, id, a.offset)
		} else {
			line("const auto @v = gather<n>(@ + @, @);", id, id, a.offset, fmt.Sprint(a.stride))
		}
	}
	for _, t := range k.writes {
		line("Vector<@, n> @v;", spellings[t.Type].cuda, k.identifiers[t.Name])
	}
	if k.reduction != nil {
		line("Vector<@, n> values;", k.arithmetic(*k.reduction))
	}
	out.WriteString("#pragma unroll\n")
	line("for (int k = 0; k < n; k++) {")
	for _, node := range k.nodes {
		var operands []string
		for _, input := range node.Inputs {
			operands = append(operands, variables[input])
		}
		output := k.tensors[node.Outputs[0]]
		value := compute(node, k.arithmetic(node), operands, output.Type)
		if reduces(node) {
			line("    values.at[k] = @;", value)
			continue
		}
		variables[output.Name] = k.identifiers[output.Name] + "s"
		rounding := spellings[output.Type].cuda
		if output.Type == BF16 && !slices.ContainsFunc(k.writes, func(t Tensor) bool { return t.Name == output.Name }) {
			rounding = "round_to_bf16" // as a float, which spares unpacking it
		}
		line("    const auto @ = @;", variables[output.Name], convert(rounding, value))
	}
	for _, t := range k.writes {
		line("    @v.at[k] = @;", k.identifiers[t.Name], variables[t.Name])
	}
	line("}")
	for _, t := range k.writes {
		id, a, guard := k.identifiers[t.Name], k.loop.access(t, k.widest), ""
		if a.condition != "" {
			guard = "if (" + a.condition + ") "
		}
		if a.whole {
			line("@store(@ + @, @v);", guard, id, a.offset, id)
		} else {
			line("@scatter(@ + @, @, @v);", guard, id, a.offset, fmt.Sprint(a.stride), id)
		}
	}
}

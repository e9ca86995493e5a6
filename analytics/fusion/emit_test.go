package fusion

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/collector/bench"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

var referenceFunctions = map[string]func(x, y float64) float64{
	"add": func(x, y float64) float64 { return x + y }, "subtract": func(x, y float64) float64 { return x - y },
	"multiply": func(x, y float64) float64 { return x * y }, "divide": func(x, y float64) float64 { return x / y },
	"broadcast": func(x, _ float64) float64 { return x }, "identity": func(x, _ float64) float64 { return x },
	"neg": func(x, _ float64) float64 { return -x }, "square": func(x, _ float64) float64 { return x * x },
	"abs": func(x, _ float64) float64 { return math.Abs(x) }, "relu": func(x, _ float64) float64 { return max(0, x) },
	"exp": func(x, _ float64) float64 { return math.Exp(x) }, "log": func(x, _ float64) float64 { return math.Log(x) },
	"sqrt": func(x, _ float64) float64 { return math.Sqrt(x) }, "rsqrt": func(x, _ float64) float64 { return 1 / math.Sqrt(x) },
	"tanh": func(x, _ float64) float64 { return math.Tanh(x) }, "sigmoid": func(x, _ float64) float64 { return (1 + math.Tanh(x/2)) / 2 },
	"silu": func(x, _ float64) float64 { return x * (1 + math.Tanh(x/2)) / 2 }, "gelu": func(x, _ float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 },
	"gelu_tanh": func(x, _ float64) float64 { return x / (1 + math.Exp(-math.Sqrt(8/math.Pi)*(x+0.044715*x*x*x))) },
}

// randomGroup returns a chain of nodes whose operands have random layouts and broadcast, and which may end in a
// reduction. The given function comes first, where the inputs are still positive.
func randomGroup(r *rand.Rand, function string, types ...Type) *Graph {
	g, dims := &Graph{}, oneOf(r, []int64{1003}, []int64{24, 64}, []int64{3, 5, 7}, []int64{2, 1, 40, 16}, []int64{9000, 4}, []int64{2, 20480}, []int64{3, 5, 131})
	tensor := func(dims []int64) string {
		t := Tensor{Name: fmt.Sprint("*/ int ", len(g.Tensors)), Dims: dims, Type: oneOf(r, types...), Layout: oneOf(r, RowMajor, RowMajor, RowMajor, ColumnMajor, Strided)}
		for step, axis := oneOf[int64](r, 1, 1, 2), len(dims)-1; t.Layout == Strided && axis >= 0; axis-- {
			t.Strides, step = append([]int64{step}, t.Strides...), step*dims[axis]+oneOf[int64](r, 0, 1, 8)
		}
		g.Tensors = append(g.Tensors, t)
		return t.Name
	}
	part := func() []int64 {
		part := slices.Clone(dims[r.IntN(len(dims)+1):])
		for axis := range part {
			part[axis] = oneOf(r, part[axis], part[axis], 1)
		}
		return part
	}
	add := func(n Node, dims []int64) string {
		n.Name, n.Outputs = fmt.Sprint("n", len(g.Nodes)), []string{tensor(dims)}
		if g.Nodes = append(g.Nodes, n); r.IntN(4) == 0 {
			g.Outputs = append(g.Outputs, n.Outputs[0])
		}
		return n.Outputs[0]
	}
	small := oneOf(r, dims, part())
	last := add(Node{Op: Activation, Function: function, Inputs: []string{tensor(small)}}, small)
	last = add(Node{Op: Broadcast, Inputs: []string{last}}, dims)
	last = add(Node{Op: oneOf(r, Add, Subtract, Multiply, Divide), Inputs: []string{last, tensor(oneOf(r, dims, part()))}}, dims)
	last = add(Node{Op: oneOf(r, Subtract, Multiply), Inputs: []string{last}, Scalar: schemas.Some(oneOf(r, -2, 1.5)), ScalarFirst: r.IntN(2) == 0}, dims)
	if n := (Node{Op: Reduce, Function: oneOf(r, "", "", "sum", "mean", "max", "min", "l1", "l2"), Inputs: []string{last}, KeepDims: r.IntN(2) == 0}); n.Function != "" {
		var left []int64
		for axis, size := range dims {
			if r.IntN(2) == 0 && (axis < len(dims)-1 || n.Axes != nil) {
				left = append(left, size)
			} else if n.Axes = append(n.Axes, axis); n.KeepDims {
				left = append(left, 1)
			}
		}
		last = add(n, left)
	}
	if !slices.Contains(g.Outputs, last) {
		g.Outputs = append(g.Outputs, last)
	}
	return g
}

// aroundZero applies a function to numbers from -3 to 3, in bf16, which holds those exactly.
func aroundZero(function string) *Graph {
	g := &Graph{Outputs: []string{"z"}, Nodes: []Node{
		{Name: "a", Op: Subtract, Inputs: []string{"w"}, Outputs: []string{"x"}, Scalar: schemas.Some(2.5)},
		{Name: "b", Op: Add, Inputs: []string{"x", "x"}, Outputs: []string{"y"}},
		{Name: "c", Op: Activation, Function: function, Inputs: []string{"y"}, Outputs: []string{"z"}},
	}}
	for _, name := range []string{"w", "x", "y", "z"} {
		g.Tensors = append(g.Tensors, Tensor{Name: name, Dims: []int64{16}, Type: BF16})
	}
	return g
}

// oddGroup computes (x + bias) * scale on a matrix of one type, and sums it along the axes, if there are any.
func oddGroup(elementType Type, rows, columns int64, axes ...int) *Graph {
	whole := []int64{rows, columns}
	g := &Graph{Outputs: []string{"z"}, Nodes: []Node{
		{Name: "a", Op: Add, Inputs: []string{"x", "bias"}, Outputs: []string{"y"}},
		{Name: "b", Op: Multiply, Inputs: []string{"y", "scale"}, Outputs: []string{"z"}},
	}, Tensors: []Tensor{
		{Name: "x", Dims: whole, Type: elementType}, {Name: "bias", Dims: whole[1:], Type: elementType}, {Name: "scale", Dims: []int64{rows, 1}, Type: elementType},
		{Name: "y", Dims: whole, Type: F32}, {Name: "z", Dims: whole, Type: F32},
	}}
	if axes != nil {
		left := slices.Clone(whole)
		for _, axis := range axes {
			left[axis] = 1
		}
		g.Nodes = append(g.Nodes, Node{Name: "c", Op: Reduce, Function: "sum", Inputs: []string{"z"}, Outputs: []string{"total"}, Axes: axes, KeepDims: true})
		g.Tensors, g.Outputs = append(g.Tensors, Tensor{Name: "total", Dims: left, Type: F32}), []string{"total"}
	}
	return g
}

// everyIndex calls visit with each index of dims.
func everyIndex(dims []int64, visit func(index []int64)) {
	for index := make([]int64, len(dims)); ; {
		visit(index)
		axis := len(dims) - 1
		for ; axis >= 0 && index[axis] == dims[axis]-1; axis-- {
			index[axis] = 0
		}
		if axis < 0 {
			return
		}
		index[axis]++
	}
}

// offsetIn finds the element of t that an index of as many axes or more is broadcast from.
func offsetIn(t Tensor, index []int64) (offset int64) {
	index = index[len(index)-len(t.Dims):]
	for n := range t.Dims {
		switch back := len(t.Dims) - 1 - n; t.Layout {
		case Strided:
			offset += index[n] % t.Dims[n] * t.Strides[n]
		case ColumnMajor:
			offset = offset*t.Dims[back] + index[back]%t.Dims[back]
		default:
			offset = offset*t.Dims[n] + index[n]%t.Dims[n]
		}
	}
	return offset
}

// interpret evaluates a graph in Go on the inputs that testdata/cpu.h generates. It returns the results by tensor
// and offset.
func interpret(g *Graph) map[string]map[int64]float64 {
	written := map[string]map[int64]float64{}
	position := func(name string) int {
		return slices.IndexFunc(g.Tensors, func(t Tensor) bool { return t.Name == name })
	}
	read := func(name string, index []int64) float64 {
		at := offsetIn(g.Tensors[position(name)], index)
		if written[name] == nil {
			return float64((7*at+int64(position(name)))%13)/4 + 1
		}
		return written[name][at]
	}
	for _, n := range g.Nodes {
		out, values := g.Tensors[position(n.Outputs[0])], map[int64]float64{}
		if written[out.Name] = values; n.Op != Reduce {
			everyIndex(out.Dims, func(index []int64) {
				x, y, meaning := read(n.Inputs[0], index), n.Scalar.V, referenceFunctions[string(n.Op)]
				switch {
				case len(n.Inputs) > 1:
					y = read(n.Inputs[1], index)
				case n.ScalarFirst:
					x, y = y, x
				case meaning == nil:
					meaning = referenceFunctions[n.Function]
				}
				values[offsetIn(out, index)] = meaning(x, y)
			})
			continue
		}
		groups := map[int64][]float64{}
		everyIndex(g.Tensors[position(n.Inputs[0])].Dims, func(index []int64) {
			var left []int64
			for axis, at := range index {
				if n.KeepDims || !slices.Contains(n.Axes, axis) {
					left = append(left, at)
				}
			}
			groups[offsetIn(out, left)] = append(groups[offsetIn(out, left)], read(n.Inputs[0], index))
		})
		for at, group := range groups {
			var sum, l1, squares float64
			for _, x := range group {
				sum, l1, squares = sum+x, l1+math.Abs(x), squares+x*x
			}
			values[at] = map[string]float64{
				"sum": sum, "mean": sum / float64(len(group)), "max": slices.Max(group), "min": slices.Min(group), "l1": l1, "l2": math.Sqrt(squares),
			}[n.Function]
		}
	}
	return written
}

// emitToFolder emits a group into a temporary folder, and returns the path of its spec.
func emitToFolder(t *testing.T, g *Graph) string {
	t.Helper()
	emitted, err := Candidate{graph: g}.Emit("1 test")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), emitted.Name)
	for suffix, text := range map[string]string{".cu": emitted.Source, ".yaml": emitted.Spec} {
		if err := os.WriteFile(path+suffix, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return path + ".yaml"
}

// cppHarness returns C++ that runs a spec's reference, its default and another configuration, and prints the outputs
// after each.
func cppHarness(r *rand.Rand, s *spec.Spec) string {
	var out strings.Builder
	var own, all []string
	out.WriteString(s.Source + "void run() {\n")
	for _, a := range s.Arguments {
		seed, _ := strconv.Atoi(a.Name[strings.LastIndex(a.Name, "_")+1:])
		fmt.Fprintf(&out, "Buffer %s{%d, %d, %t};\n", a.Name, a.Count, seed, a.Random)
		if all = append(all, a.Name); !a.Scratch {
			own = all
		}
	}
	run := func(arguments []string, launches ...spec.Launch) {
		for _, l := range launches {
			fmt.Fprintf(&out, "launch(%d, %d, %d, [&] { %s(%s); });\n", l.Grid[0], l.Grid[1], l.Block[0], l.Kernel, strings.Join(arguments, ", "))
		}
		for _, at := range s.Outputs {
			out.WriteString(all[at] + ".take();\n")
		}
	}
	run(all, s.Reference...)
	for config, runs := maps.Clone(s.Default), 0; runs < 2; {
		if launch, err := s.Launch(config); err == nil {
			run(own, launch)
			runs++
		}
		for _, p := range s.Parameters {
			config[p.Name] = oneOf(r, p.Values...)
		}
		config["block_x"] = oneOf[schemas.JSON](r, "64", "128")
	}
	return out.String() + "}\n"
}

func TestEmittedKernelsMatchAnInterpreter(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the CPU emulation of CUDA needs ucontext")
	}
	r := rand.New(rand.NewPCG(1, 2))
	var groups []*Graph
	for _, function := range slices.Repeat(slices.Sorted(maps.Keys(referenceFunctions)), 2) {
		if strings.Contains(formulas[function], "Y") {
			function = "identity"
		}
		groups = append(groups, randomGroup(r, function, F32, F32, F64))
	}
	for _, function := range slices.Sorted(maps.Keys(fastFormulas)) {
		groups = append(groups, aroundZero(function))
	}
	for _, elementType := range []Type{BF16, F32} {
		groups = append(groups, oddGroup(elementType, 7, 331), oddGroup(elementType, 5, 331, 1), oddGroup(elementType, 301, 67, 0), oddGroup(elementType, 11, 331, 0, 1))
	}
	var specs []*spec.Spec
	program, main := "#include \"cpu.h\"\n", ""
	for n, g := range groups {
		s, err := spec.Load(emitToFolder(t, g), nil)
		if err != nil {
			t.Fatal(err)
		}
		program += fmt.Sprintf("namespace case%d {\n%s}\n", n, cppHarness(r, s))
		main += fmt.Sprintf("case%d::run();", n)
		specs = append(specs, s)
	}
	binary := filepath.Join(t.TempDir(), "cpu")
	cxx := exec.Command("c++", "-std=c++20", "-w", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error", "-Itestdata", "-o", binary, "-x", "c++", "-")
	cxx.Stdin = strings.NewReader(program + "int main() {" + main + "}")
	if output, err := cxx.CombinedOutput(); err != nil {
		t.Fatalf("%v: %.3000s", err, output)
	}
	output, err := exec.Command(binary).Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(output), "\n")
	for n, g := range groups {
		want := interpret(g)
		for _, at := range slices.Repeat(specs[n].Outputs, 3) {
			name := specs[n].Arguments[at].Name
			tensor, _ := strconv.Atoi(name[strings.LastIndex(name, "_")+1:])
			for offset, text := range strings.Fields(lines[0]) {
				got, err := strconv.ParseFloat(text, 64)
				right := want[g.Tensors[tensor].Name][int64(offset)]
				allowed := 1e-3 * (1 + math.Abs(right))
				if g.Tensors[tensor].Type == BF16 {
					allowed = math.Abs(right) / 256
				}
				if err != nil || !(math.Abs(got-right) <= allowed) {
					t.Fatalf("case %d: %s[%d] is %s, and should be %g\n%+v\n%s", n, name, offset, text, right, g, specs[n].Source)
				}
			}
			lines = lines[1:]
		}
	}
}

func TestMain(m *testing.M) {
	if !bench.Worker() {
		os.Exit(m.Run())
	}
}

func TestEmittedKernelsOfEveryTypeCompile(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for n, function := range slices.Sorted(maps.Keys(formulas)) {
		if strings.Contains(formulas[function], "Y") {
			continue
		}
		types := [][]Type{{F64, F32, F16, BF16, I32, I16, I8, U8}, {BF16}, {I32, I16, I8, U8}, {F16, F32}}[n%4]
		_, err := bench.Check(t.Context(), emitToFolder(t, randomGroup(r, function, types...)), nil, nil, oneOf[int32](r, 75, 90))
		if err != nil && strings.Contains(err.Error(), "NVRTC not found") {
			t.Skip("needs NVRTC")
		}
		if err != nil {
			t.Errorf("%s of %v: %v", function, types, err)
		}
	}
}

func TestOddRowsKeepWideVectorsUnlessACaveatSaysWhy(t *testing.T) {
	stored, transposed := oddGroup(F32, 4099, 6001, 1), oddGroup(F32, 4096, 4096)
	stored.Outputs, transposed.Tensors[4].Layout = append(stored.Outputs, "z"), ColumnMajor
	for name, test := range map[string]struct {
		graph  *Graph
		width  int64
		caveat string
	}{
		"broadcasts":            {oddGroup(F16, 4099, 6001), 8, ""},
		"a sum of rows":         {oddGroup(F16, 4099, 6001, 1), 8, ""},
		"a sum of columns":      {oddGroup(F32, 4099, 6001, 0), 1, "rows of 6001 elements make this reduction load one element at a time"},
		"a store before a sum":  {stored, 1, "the rows of z have 6001 elements and are stored, so vectors have at most 1"},
		"a sum of short rows":   {oddGroup(F32, 4099, 3, 1), 1, "rows of 3 elements make this reduction load one element at a time"},
		"a column-major result": {transposed, 4, "the layout of z makes the kernel move it one element at a time"},
	} {
		c := Candidate{graph: test.graph}
		k, err := c.fusedKernel("k")
		if err != nil {
			t.Fatal(err)
		}
		if k.maxWidth != test.width || c.Caveat() != test.caveat {
			t.Errorf("%s: vectors of %d, and the caveat %q", name, k.maxWidth, c.Caveat())
		}
	}
}

func TestALeadingScalarKeepsTheTypeAndASumOfBytesIsWidened(t *testing.T) {
	for text, want := range map[string]string{
		"tensors: {x: 'bf16[4096, 4096]'}\nnodes: [y = 1 - x, z = 2 / y]": "bf16(float(2) / float(y_1s))",
		"tensors: {x: 'u8[4096, 4096]'}\nnodes: [y = x * 2, z = sum(y)]":  "int* __restrict__ z_2",
	} {
		g, err := Read("g.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		plan, err := Plan(g, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if emitted, err := plan.Candidates[0].Emit("g"); err != nil || !strings.Contains(emitted.Source, want) {
			t.Errorf("%s lacks %s: %v", emitted.Source, want, err)
		}
	}
}

func TestGroupsThatCannotBeEmittedSayWhy(t *testing.T) {
	for want, change := range map[string]func(*Graph){
		"b is not among":                func(g *Graph) { g.Nodes[1].Op = MatMul },
		"b comes after the reduction a": func(g *Graph) { g.Nodes[0].Op, g.Nodes[0].Function = Reduce, "sum" },
		"w is blocked":                  func(g *Graph) { g.Tensors[0].Layout = Blocked },
		"the dims of y are unknown":     func(g *Graph) { g.Tensors[2].UnknownDims = true },
	} {
		g := aroundZero("relu")
		change(g)
		if _, err := (Candidate{graph: g}).Emit("g"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

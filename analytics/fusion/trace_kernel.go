package fusion

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// widestBlock is the most threads that PyTorch's elementwise kernels have in a block, the last of which may be nearly empty.
	widestBlock = 256
	// briefNS is the time under which a kernel's duration says little of its size.
	briefNS = 5000
	// mostElements keeps damaged shapes within a graph's limit.
	mostElements = maxTensorBytes / 8
	longestLabel = 80
)

var (
	comparePattern = regexp.MustCompile(`^(eq|ne|lt|le|gt|ge|isnan|logical_\w+)$`)
	// libraryPattern matches operators whose shapes are not those of the small kernels that they launch.
	libraryPattern = regexp.MustCompile(`mm$|matmul|linear|convolution|attention`)
)

// operand is what a trace tells of a tensor: its dims, or else the range in which its number of elements lies.
type operand struct {
	dims                  []int64
	elements, least, most float64
	// kind is empty for 64-bit integers, and typed says that it was recorded.
	kind  Type
	typed bool
}

func (o operand) width() float64 { return float64(cmp.Or(o.kind.bytes(), 8)) }

func (o operand) fits(other operand) bool {
	return o.least <= other.most && other.least <= o.most && (!o.typed || !other.typed || o.kind == other.kind)
}

func shapedOperand(dims []int64, kind Type, typed bool) operand {
	elements := countOf(dims)
	return operand{dims: dims, elements: elements, least: elements, most: elements, kind: kind, typed: typed}
}

// tracedKernel is a kernel of a sequence, with what it probably read and wrote.
type tracedKernel struct {
	schemas.SequenceKernel
	nameTraits
	// id names its result, and operator lacks its namespace.
	id, operator string
	// A kernel without operands is connected to nothing.
	operands []operand
	result   operand
	// counted says that its size follows from shapes or from its launch, and not from its time.
	counted bool
}

func (k tracedKernel) label() string {
	return fmt.Sprintf("%.*s", longestLabel, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, cmp.Or(k.Operator, k.short)))
}

func (k tracedKernel) nodeName() string { return k.id + " " + k.label() }

// kernelReader holds what is the same for all the kernels of a run.
type kernelReader struct {
	gbPerS float64
	// perThread is the number of elements that a thread of PyTorch's vectorized kernel takes.
	perThread float64
	traits    map[string]nameTraits
}

func newKernelReader(sequences []schemas.Sequence, gbPerS float64) kernelReader {
	r := kernelReader{gbPerS: gbPerS, perThread: 4, traits: map[string]nameTraits{}}
	var recent, narrow, wide bool
	for _, sequence := range sequences {
		for _, k := range sequence.Kernels {
			if _, known := r.traits[k.Name]; known {
				continue
			}
			t := traitsOf(k.Name)
			if r.traits[k.Name] = t; t.loop == vectorizedLoop {
				recent, narrow, wide = recent || strings.Contains(t.plain, "std::array"), narrow || t.step == 4 && t.kind.bytes() == 2, wide || t.step == 8
			}
		}
	}
	// The versions that take 8 have std::array in their names, and no vectors of only four 16-bit numbers.
	if wide || recent && !narrow {
		r.perThread = 8
	}
	return r
}

func (r kernelReader) read(recorded schemas.SequenceKernel) tracedKernel {
	k := tracedKernel{SequenceKernel: recorded, nameTraits: r.traits[recorded.Name], operator: strings.TrimPrefix(recorded.Operator, "aten::")}
	switch {
	case k.Role == "matrix":
		k.readProduct(k.recordedOperands())
	case libraryPattern.MatchString(k.operator):
	case k.Role == "elementwise":
		r.readElementwise(&k)
	case k.Role == "reduction" || k.Role == "normalization":
		r.readRows(&k)
	}
	return k
}

// recordedOperands lists the inputs of a kernel's operator that are tensors of at least one dimension.
func (k tracedKernel) recordedOperands() (operands []operand) {
	var shapes [][]int64
	var types []string
	if json.Unmarshal([]byte(k.InputDims), &shapes) != nil {
		return nil
	}
	_ = json.Unmarshal([]byte(k.InputTypes), &types) // NVTX has none
	for i, dims := range shapes {
		o := shapedOperand(dims, k.kind, false)
		if i < len(types) {
			o.kind, o.typed = typeIn(types[i]), true
			switch {
			case types[i] == "int":
				o.kind = I32
			case strings.Contains(types[i], "Float8"):
				o.kind = U8
			}
		}
		if len(dims) > 0 && (slices.Min(dims) < 1 || len(dims) > maxTensorRank || o.elements > mostElements) {
			return nil
		} else if len(dims) > 0 {
			operands = append(operands, o)
		}
	}
	return operands
}

func (k *tracedKernel) readProduct(operands []operand) {
	if !slices.Contains([]string{"mm", "addmm", "bmm", "baddbmm"}, k.operator) || len(operands) < 2 {
		return
	}
	a, b := operands[len(operands)-2], operands[len(operands)-1]
	dims := append(slices.Clone(a.dims[:len(a.dims)-1]), b.dims[len(b.dims)-1])
	if result := shapedOperand(dims, a.kind, a.typed); result.elements <= mostElements {
		k.operands, k.result, k.counted = operands, result, true
	}
}

// byTime sizes a kernel that moves each element so many times. It may have run from the L2 cache, or far below the peak.
func (r kernelReader) byTime(k *tracedKernel, moves int) operand {
	o := operand{kind: k.kind}
	atPeak := min(mostElements, max(1, k.MeanNS*r.gbPerS/o.width()/float64(moves)))
	o.elements, o.least, o.most = atPeak, atPeak/5, 2*atPeak
	if k.MeanNS < briefNS {
		o.least = 1
	}
	return o
}

func (r kernelReader) readRows(k *tracedKernel) {
	moves := map[string]int{"reduction": 1, "normalization": 2}[k.Role]
	k.operands = []operand{r.byTime(k, moves)}
	if recorded := k.recordedOperands(); recorded != nil {
		k.operands, k.counted = recorded[:1], true
	}
	k.settleResult()
}

// settleResult sizes the result of a kernel by its first operand, unless the result's shape is known.
func (k *tracedKernel) settleResult() {
	in := k.operands[0]
	switch {
	case k.Role == "reduction":
		k.result = operand{elements: 1, least: 1, most: in.elements / 2, kind: in.kind}
	case k.Role == "normalization":
		k.result = in
	case !k.counted:
		k.result.elements, k.result.least, k.result.most = in.elements, in.least, in.most
	}
}

func (r kernelReader) readElementwise(k *tracedKernel) {
	k.result = r.byTime(k, k.inputs+1)
	threads, perThread := k.Threads.V, k.step
	if k.loop == vectorizedLoop {
		perThread = r.perThread
	} else if k.loop == "" && k.result.least <= threads && threads <= k.result.most {
		perThread = 1
	}
	if k.counted = threads > 0 && perThread > 0 && threads*perThread <= mostElements; k.counted {
		k.result.elements, k.result.least, k.result.most = threads*perThread, max(1, (threads-widestBlock)*perThread), threads*perThread
	}
	k.operands = slices.Repeat([]operand{k.result}, k.inputs)
	if k.loop == stridedLoop && k.inputs > 1 {
		k.operands[1].least = 1
	}
	if strings.Contains(k.plain, "16_copy_kernel") {
		k.operands[0].kind = F32
	}
	k.useShapes(k.counted && k.loop != "")
}

// useShapes replaces what an elementwise kernel's launch suggests by its operator's shapes, unless the launch belies them.
func (k *tracedKernel) useShapes(launchKnown bool) {
	operands := k.recordedOperands()
	if operands == nil {
		return
	}
	result := operands[0]
	for _, o := range operands[1:] {
		dims, broadcasts := jointDims(result.dims, o.dims)
		if !broadcasts {
			return
		}
		if result = shapedOperand(dims, result.kind, result.typed); o.width() > result.width() && !strings.HasSuffix(k.operator, "_") {
			result.kind = o.kind
		}
	}
	if launchKnown && (result.elements < k.result.least/4 || result.elements > 4*k.result.most) || result.elements > mostElements {
		return
	}
	if comparePattern.MatchString(k.operator) {
		result.kind = U8
	}
	if k.operator == "copy_" && len(operands) > 1 {
		operands = operands[1:]
	}
	k.operands, k.result, k.counted = operands, result, true
}

package fusion

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/ianlancetaylor/demangle"
)

var (
	// castPattern matches what Nsight puts before the numbers in a template.
	castPattern = regexp.MustCompile(`\((?:int|unsigned long)\)`)
	// loopPattern matches PyTorch's three elementwise kernels. The plain one's second number is its elements a thread.
	loopPattern  = regexp.MustCompile(`(vectorized_|unrolled_|::)elementwise_kernel<(\d*)(?:, (\d+))?`)
	arrayPattern = regexp.MustCompile(`[aA]rray<char ?\*, (\d)`)
	typePattern  = regexp.MustCompile(`BFloat16|bfloat16|Half|half|float16|double|float64|float|long|int64|short|bool|char(?:$|[^* ]| [^*])`)
	unaryPattern = regexp.MustCompile(`UnaryFunctor|OnSelf|OnOther`)
	// binaryPattern matches the kernels that read two tensors, of those that do not state how many.
	binaryPattern = regexp.MustCompile(`(?i)BinaryFunctor|add|axpy|residual|backward|where|masked|^cupy_\w+__(\w+\d_){2}`)
	// functorPattern finds the operation in the short name of one of PyTorch's generic kernels.
	functorPattern = regexp.MustCompile(`(?:elementwise|reduce)_kernel<(?:CUDAFunctor\w*_|launch_|direct_)?(\w+?)(?:_tensor_|_scalar|_cuda|_kernel|_functor|Functor|Ops|CUDA|>)`)
)

// The kinds of PyTorch's elementwise kernels, as loopPattern captures them. The last is the one that broadcasts.
const (
	vectorizedLoop = "vectorized_"
	unrolledLoop   = "unrolled_"
	stridedLoop    = "::"
)

// nameTraits is what a kernel's name tells.
type nameTraits struct {
	plain, short string
	kind         Type
	inputs       int
	// loop is empty for a kernel that is not PyTorch's. Its step is the width of a vector, or else the elements a thread.
	loop string
	step float64
}

func traitsOf(name string) nameTraits {
	plain := castPattern.ReplaceAllString(demangle.Filter(strings.TrimSuffix(name, ".kd")), "")
	t := nameTraits{plain: plain, short: kernelname.Readable(plain), kind: typeIn(plain), inputs: 1}
	if function := functorPattern.FindStringSubmatch(t.short); function != nil {
		t.short = strings.ToLower(function[1])
	}
	if array := arrayPattern.FindStringSubmatch(plain); array != nil {
		t.inputs = max(1, int(array[1][0])-'1')
	} else if binaryPattern.MatchString(plain) && !unaryPattern.MatchString(plain) {
		t.inputs = 2
	}
	if loop := loopPattern.FindStringSubmatch(plain); loop != nil {
		t.loop = loop[1]
		t.step, _ = strconv.ParseFloat(map[string]string{vectorizedLoop: loop[2], unrolledLoop: "4", stridedLoop: loop[3]}[t.loop], 64) // 0 if the name has none
	}
	return t
}

// typeIn gives the first element type in a kernel's or a type's name.
func typeIn(name string) Type {
	word := typePattern.FindString(name)
	if strings.HasPrefix(word, "char") {
		return U8
	}
	kind, known := map[string]Type{
		"BFloat16": BF16, "bfloat16": BF16, "Half": F16, "half": F16, "float16": F16, "double": F64, "float64": F64, "long": "", "int64": "", "short": I16, "bool": U8,
	}[word]
	if !known {
		return F32
	}
	return kind
}

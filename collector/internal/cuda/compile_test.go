package cuda

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// compilerWithHeaders opens NVRTC. If its own toolkit has no headers, it takes those that CI has for the tracer.
func compilerWithHeaders(t *testing.T) *Compiler {
	t.Helper()
	if includes := filepath.SplitList(os.Getenv("GPUDYNO_TEST_CUDA_INCLUDES")); len(includes) > 0 {
		t.Setenv("CUDA_PATH", filepath.Join(includes[len(includes)-1], "../../.."))
	}
	c, err := OpenCompiler(NewestMajor)
	if err != nil || !strings.Contains(fmt.Sprint(c.options), "--include-path") {
		t.Skipf("needs NVRTC and CUDA's headers: %v", err)
	}
	return c
}

func programWithHeader(t *testing.T, source, header string) Program {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "common.h"), []byte(header), 0o600); err != nil {
		t.Fatal(err)
	}
	return Program{Source: "#define items 4\n#line 1 \"k.cu\"\n" + source, Kernel: "k", IncludeDirs: []string{dir}, Arch: 90}
}

const hostHeader = `#pragma once
#include <cublas_v2.h>
#include <iostream>
#define CHECK(call) do { if (call) { std::cerr << #call; exit(1); } } while (0)
static cublasHandle_t handle;
struct Timer { std::chrono::seconds start; };
struct Pair {
    float a, b;
    void print() const { std::cout << a; }
    __device__ float sum() const { return a + b; }
};
constexpr int twice(int n) { return 2 * n; }
`

func TestCompileTakesFilesWrittenForNVCC(t *testing.T) {
	c := compilerWithHeaders(t)
	for name, source := range map[string]string{
		"host code": `#include "common.h"
#include "./common.h"
#include <opencv2/core.hpp>
const std::string title = "k";
float results[1 << 30];
__global__ void other(cv::Mat m) {}
__global__ void k(Pair* p, float* results) { results[twice(items)] = p->sum(); }
#define LAUNCHER(n) void launch##n() { k<<<n, 1>>>(0, 0); }
LAUNCHER(1)
LAUNCHER(2)
int main() { std::vector<Pair> v(3); CHECK(cudaDeviceSynchronize()); }`,
		"C's names": `#include <cmath>
#include <stdint.h>
#include <cuda.h>
constexpr float lowest = -INFINITY;
static_assert(lowest < -FLT_MAX && NAN != NAN && 1 + FLT_EPSILON > 1 && INT_MIN + INT_MAX == -1 && M_PI > 3.14 && sizeof(int64_t) == 8, "");
__global__ void k(uint* x, uint8_t* y, half* h) { assert(x != NULL); printf("%d", *y); *x = std::max(std::sqrt(lowest), 1.f) + std::uint32_t(INT32_MAX); }`,
		"its own definitions of C's names": `#include <stdio.h>
typedef unsigned long uint64_t;
#define M_PI 3
const float FLT_MAX = 1;
static_assert(M_PI == 3, "");
__global__ void k(uint64_t* x) { *x = FLT_MAX; }`,
		"the C++ library": `#include <limits>
#include <type_traits>
using namespace std;
__global__ void k(int64_t* x) { if constexpr (std::is_same_v<int, int>) *x = min(numeric_limits<int>::max(), 3); }`,
		"using namespace std": `#include <limits>
using namespace std;
template <class T> __device__ T clamp(T x, T low, T high) { return min(max(x, low), high); }
__global__ void k(float* x) { *x = clamp(*x, 0.f, numeric_limits<float>::max()); }`,
		"PyTorch": `#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#if CUDA_VERSION < 12000
#error the branch for an old CUDA
#endif
__global__ void k(torch::PackedTensorAccessor32<at::Half, 2, torch::RestrictPtrTraits> x, c10::BFloat16* y) {
    static_assert(sizeof(x) == 24, "");
    float sum = 0;
    sum += x[1][x.size(1) - 1] * 2.f;
    x[0][0] += x[0][1] * x[0][2] + 1;
    *y = *y > 0 ? *y : c10::BFloat16(sum);
}
torch::Tensor run(torch::Tensor x) { return x; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }`,
	} {
		t.Run(name, func(t *testing.T) {
			p := programWithHeader(t, source, hostHeader)
			first, err := c.Compile(p)
			if err != nil {
				t.Fatal(err)
			}
			if missing := strings.Join(first.MissingHeaders, " "); (missing == "opencv2/core.hpp") != (name == "host code") {
				t.Errorf("the missing headers are %q", missing)
			}
			// The second compilation starts from what the first has learned.
			if second, err := c.Compile(p); err != nil || second.Symbol != first.Symbol {
				t.Errorf("the second time: %v", err)
			}
		})
	}
}

func TestCompileErrorsStartWithTheCauseAtTheUsersLine(t *testing.T) {
	c := compilerWithHeaders(t)
	for _, test := range []struct{ source, header, firstLine, advice string }{
		{"#include <stdio.h>\nint main() {\n}\n__global__ void k() {\nint unused;\noops(); }", "", `k.cu(6): error: identifier "oops"`, ""},
		{"#include \"common.h\"\n__global__ void k() { f(); }", "#include <vector>\nvoid host() {\n}\n__device__ void f() { oops(); }", `common.h(4): error`, ""},
		{"#include <stdio.h>\nstatic_assert(items < 4, \"few\");\n__global__ void k() {}", "", `k.cu(2): error: static assertion`, ""},
		{"__global__ void k(int* x) { int unused; __shared__ int s[1 << 20]; s[*x] = 1; *x = s[2]; }", "", "uses too much shared data", ""},
		{"#include <torch/all.h>\n__global__ void k(at::Tensor t) {}", "", "k.cu(2): error", "as a pointer and its sizes"},
		{"#include <cute/tensor.hpp>\n__global__ void k() { cute::f(); }", "", "k.cu(2): error", "may need cute/tensor.hpp"},
		{"#include <stdio.h>\n#include \"lost.h\"\n__global__ void k() {}", "", "k.cu(2): catastrophic error", "beside the source"},
		{"#include <lib/lost.h>\n__global__ void k(int* x) {\n#if EXACT\n*x = 1;\n#endif\n}", "", "k.cu(3): the kernel depends on the macro EXACT", ""},
		{"#include <stdio.h>\n#define items 2\n__global__ void k() {}", "", "k.cu(2): the source defines the parameter items", ""},
	} {
		_, err := c.Compile(programWithHeader(t, test.source, test.header))
		if first, rest, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.Contains(first, test.firstLine) || !strings.Contains(rest, test.advice) {
			t.Errorf("%s\ngot %v\nwant %s and %s", test.source, err, test.firstLine, test.advice)
		}
	}
}

func TestHeaderDirsKnowsEachLayoutAndPrefersTheCompilersVersion(t *testing.T) {
	t.Chdir(t.TempDir())
	for dir, version := range map[string]int{"toolkit/include": 12040, "conda/targets/x86_64-linux/include": 13020, "nvidia/cuda_runtime/include": 12080} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"cuda_fp16.h", "cuda_runtime_api.h"} {
			if err := os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, "#define CUDART_VERSION  %d\n", version), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	got := []string{
		headerDirs([]string{"", "toolkit/lib64", "conda/lib"}, 12)[0], headerDirs([]string{"toolkit/lib64", "conda/lib"}, 13)[0],
		headerDirs([]string{"toolkit/lib64"}, 13)[0], headerDirs([]string{"nvidia/cuda_nvrtc/lib"}, 12)[2],
	}
	if diff := cmp.Diff([]string{"toolkit/include", "conda/targets/x86_64-linux/include", "toolkit/include", "nvidia/cuda_cccl/include"}, got); diff != "" {
		t.Error(diff)
	}
}

package spec

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func draftOf(t *testing.T, source string) (string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("k.cu", []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return Draft("k.cu", "")
}

func TestDraftFollowsTheSignature(t *testing.T) {
	comments := regexp.MustCompile(`(?m)^#.*\n|  #.*|^source: k.cu\n`)
	for name, c := range map[string][2]string{
		"a thread for each element": {`// __global__ void old(int a) {}
#include <stdlib.h>
extern "C" { __global__ void add(float* __restrict__ out, /* input, (a) */ const float4 *const x, const half* scale, float a, size_t n = 0) {
	size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
	if (i >= n) return;
	out[i] = a * x[i].x * (float)*scale * M_PI;
} }
int main() { add<<<4, THREADS>>>(0, 0, 0, 1); return EXIT_SUCCESS; }`, `kernel: add
size: {n: 2**24}
args:
  - float out[n]
  - float x[n, 4] = random
  - half scale[1] = random
  - float a = FILL_IN
  - size_t n
params:
  block_x: [64, 128, 256, 512, 1024]
default: {block_x: 256}
block: block_x
grid: n / block_x
`},
		"a block for each row": {`namespace ops {
template <class T = double, int BLOCK = 128, int BK, bool fast> __global__ void scale(T y[], const int* at, T a, int rows, int cols);
template <class T = double, int BLOCK = 128, int BK, bool fast> __global__ void __launch_bounds__(BLOCK, 2) scale(T y[], const int* at, T a, int rows, int cols) {
	extern __shared__ T staged[];
	for (int i = threadIdx.x; i < cols; i += BLOCK) y[blockIdx.x * cols + at[i]] *= a;
} }`, `kernel: ops::scale<T, BLOCK, BK, fast>
size: {rows: FILL_IN, cols: FILL_IN}
args:
  - T y[FILL_IN]
  - int at[FILL_IN] = FILL_IN
  - T a = FILL_IN
  - int rows
  - int cols
params:
  T: [double]
  BLOCK: [64, 128, 256, 512, 1024]
  BK: [FILL_IN]
  fast: [false, true]
default: {BLOCK: 128}
block: BLOCK
grid: FILL_IN
shared_bytes: FILL_IN
`},
		"structs": {`struct Shape { int rows, strides[2]; __device__ int area() const { return rows; } };
typedef struct { const float *q, *k; float* o; Shape shape; bool causal = false; } Params;
__global__ void attend(const __grid_constant__ Params p, int2 origin, Mode mode, torch::PackedTensorAccessor32<at::Half, 2> out) {
	int block_x = blockIdx.y * blockDim.y + threadIdx.y + blockDim.x;
}`, `kernel: attend
size: {rows: FILL_IN}
args:
  - Params p:
      - float q[FILL_IN] = random
      - float k[FILL_IN] = random
      - float o[FILL_IN]
      - Shape shape:
          - int rows
          - int strides = [FILL_IN]
      - bool causal = FILL_IN
  - int2 origin:
      - int x = FILL_IN
      - int y = FILL_IN
  - FILL_IN mode = FILL_IN
  - PackedTensorAccessor out:
      - Half data_[FILL_IN]
      - int32 sizes_ = [FILL_IN, FILL_IN]
      - int32 strides_ = [FILL_IN, FILL_IN]
params:
  block_x_: [8, 16, 32, 64]
  block_y: [2, 4, 8, 16]
default: {block_x_: 32, block_y: 8}
block: [block_x_, block_y]
grid: FILL_IN
`},
		"macros, aliases and constants": {`#define RADIUS 3
#ifndef BLOCK_SIZE
#define BLOCK_SIZE 128
#endif
typedef __half real;
#ifdef WIDE
typedef double sum_type;
#else
typedef float sum_type;
#endif
enum Mode { FAST, SLOW };
__constant__ real taps[2 * RADIUS + 1], gain;
__constant__ int unused;
__constant__ int known[2] = {1, 2};
__global__ void blur(real* dst, const Pixel* src, sum_type* sums) {
	int i = blockIdx.x * BLOCK_SIZE + threadIdx.x;
#if use_shared && defined(DEBUG)
	float sum[TILE] = {FLT_MAX, FAST, pad, taps[0], gain, known[0]};
#endif
}`, `kernel: blur
args:
  - __half dst[FILL_IN]
  - FILL_IN src[FILL_IN] = random
  - FILL_IN sums[FILL_IN]
constants:
  - __half taps[7] = random
  - __half gain = FILL_IN
params:
  BLOCK_SIZE: [64, 128, 256, 512, 1024]
  TILE: [1, 2, 4, 8]
  pad: [0, 1]
  use_shared: [0, 1]
default: {BLOCK_SIZE: 128}
block: BLOCK_SIZE
grid: FILL_IN
`},
	} {
		text, err := draftOf(t, c[0])
		if diff := cmp.Diff(c[1], comments.ReplaceAllString(text, "")); diff != "" || err != nil {
			t.Error(name, diff, err)
		}
	}
}

func TestDraftLeavesBlankWhatTheCodeDoesNotShow(t *testing.T) {
	const number = "int i = blockIdx.x * blockDim.x + threadIdx.x; "
	for body, want := range map[string]string{
		number + "if (i < n) y[i] = x[i];":                                    "",
		"for (" + number + "i < n; i += blockDim.x * gridDim.x) y[i] = x[0];": "",
		number + "if (i < n) y[i] = x[i + 1];":                                "size x",
		number + "if (i < n) y[i] = *(x + i);":                                "size x",
		number + "if (i < n) y[i] = ((float4*)&x[i])->w;":                     "size x",
		number + "if (i < n) y[i] = 2 * x[i] * x[n];":                         "size x",
		number + "x += n; if (i < n) y[i] = x[i];":                            "size x",
		number + "y[i] = x[i];":                                               "size y x grid",
		number + "if (i < n / 4) y[i] = x[i];":                                "size y x grid",
		number + "i *= 4; if (i < n) y[i] = x[i];":                            "size y x grid",
		number + "n /= 2; if (i < n) y[i] = x[i];":                            "size y x grid",
		number + "if (i < n) y[i] = x[i]; else y[i] = 0;":                     "size y x grid",
		number + "if (i < n) y[blockIdx.x] = x[i];":                           "size y x grid",
		number + "__shared__ float s[64]; if (i < n) y[i] = x[i];":            "size y x block grid",
		"int i = blockIdx.x * 32 + threadIdx.x / 32; if (i < n) y[i] = x[i];": "size y x block grid",
	} {
		text, err := draftOf(t, "__global__ void k(float* y, const float* x, int n) { "+body+" }")
		var blanks []string
		for _, line := range regexp.MustCompile(`(?m)^(?:  - float )?(\w+).*`+blank).FindAllStringSubmatch(text, -1) {
			blanks = append(blanks, line[1])
		}
		if got := strings.Join(blanks, " "); got != want || err != nil {
			t.Errorf("%s: the blanks are %q, want %q; %v", body, got, want, err)
		}
	}
}

// FuzzDraft checks that whatever is drafted loads and launches, once its blanks are filled.
func FuzzDraft(f *testing.F) {
	f.Add("#ifndef N\n#define N (1 << 4)\n#endif\n__constant__ S s; template <int K> __global__ void k(float**, S s, int n) { x[TILE]; }")
	f.Fuzz(func(t *testing.T, source string) {
		text, err := draftOf(t, source)
		if err != nil && !strings.HasPrefix(err.Error(), "k.cu") {
			t.Fatal(err)
		} else if err == nil {
			launchOf(t, mustLoad(t, withBlanksFilled(text)), nil)
		}
	})
}

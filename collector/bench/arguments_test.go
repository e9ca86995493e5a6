package bench

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/schemas"
)

//go:embed testdata/driver_stub.c
var driverStub string

func TestStructsAndTypesReachTheDriverAsTheCompilerLaysThemOut(t *testing.T) {
	dir := t.TempDir()
	cc := exec.Command("cc", "-shared", "-fPIC", "-o", filepath.Join(dir, "libcuda.so.1"), "-x", "c", "-")
	if cc.Stdin = strings.NewReader(driverStub); cc.Err != nil {
		t.Skipf("needs a C compiler: %v", cc.Err)
	}
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Setenv("LD_LIBRARY_PATH", dir+":"+os.Getenv("LD_LIBRARY_PATH"))
	t.Setenv("STUB_LOG", filepath.Join(dir, "log"))
	kernel := openOnGPU(t, specFile(t, `kernel: log_32<T>
source: |
  #include <stdint.h>
  template <class T> struct Base { const T* x; T scale; };
  template <class T> struct Params : Base<T> { uint8_t unlisted; struct alignas(8) { short sizes[2]; } shape; bool flag; };
  template <class T> __global__ void log_32(Params<T> p, int n) {}
  int main() {}
size: {N: 7}
params: {T: [float, short, char], items: [1, 2]}
restrictions: ["T == 'float' or items == 2"]
args:
  - Params p:
      - bool flag = 1
      - T x[N] = 2
      - T scale = 200
      - Shape shape:
          - short sizes = [N, -1]
  - int N
block: 1
grid: 1
`), Options{})
	float, short := map[string]string{"T": "float"}, map[string]string{"T": "short", "items": "2"}
	for _, changes := range []map[string]string{float, short, float} {
		expectStatus(t, kernel, changes, schemas.StatusOK, "")
	}
	expectStatus(t, kernel, map[string]string{"T": "char", "items": "2"}, schemas.StatusInvalid, "200 does not fit")
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	const rest = "0000000000000000" + "0700ffff00000000" + "0100000000000000"
	want := []string{"40000000 0000484300000000" + rest, "00020002 c800000000000000" + rest, "40000000 0000484300000000" + rest, ""}
	if diff := cmp.Diff(want, slices.Compact(strings.Split(string(log), "\n"))); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestGPUChecksStructsTypesAndEightBitFloats(t *testing.T) {
	kernel := openOnGPU(t, specFile(t, `kernel: quantize<T>
source: |
  #include <stdint.h>
  #include <vector>
  template <class T> struct Params { char unused; const T* x; uint8_t *e4m3, *e5m2; int sizes[2]; };
  template <class T> __global__ void quantize(Params<T> p) {
      const uint i = threadIdx.x;
      if (p.sizes[0] != 32 || p.sizes[1] != 5 || p.x[i] != i) __trap();
      p.e4m3[i] = wrong == 1 && i == 3 ? 0xc4 : 0x38;  // -3 and 1
      p.e5m2[i] = wrong == 2 && i == 4 ? 0x46 : 0x3c;  // 6 and 1
  }
  int main() { quantize<<<1, 32>>>(Params<float>()); }
params: {T: [float, double, short], wrong: [0, 1, 2]}
args:
  - Params p:
      - T x[32] = iota
      - fp8_e4m3 e4m3[32]
      - fp8_e5m2 e5m2[32]
      - int sizes = [32, 5]
block: 32
grid: 1
`), Options{})
	for _, name := range []string{"float", "double", "short", "float"} {
		if got := expectStatus(t, kernel, map[string]string{"T": name}, schemas.StatusOK, ""); got.CheckedAgainst != "default" {
			t.Errorf("%s was checked against %q", name, got.CheckedAgainst)
		}
		expectStatus(t, kernel, map[string]string{"T": name, "wrong": "1"}, schemas.StatusWrongResult, "p.e4m3[3] = -3, and should be 1 ")
		expectStatus(t, kernel, map[string]string{"T": name, "wrong": "2"}, schemas.StatusWrongResult, "p.e5m2[4] = 6, and should be 1 ")
	}
}

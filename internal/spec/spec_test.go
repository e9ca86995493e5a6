package spec

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gpudyno/gpudyno/schemas"
)

var exportedOnly = cmpopts.IgnoreUnexported(Argument{})

const sampleSpec = `kernel: k
source: |
  __global__ void k() {}
size: {N: 1000, M: 2 * N}
args:
  - float x[N][2] = random
  - const unsigned char y[N, M] = 7
  - int N
  - __nv_bfloat16 h = 1.5
params:
  b: [32, 64]
  T: [float, "double"]
  unroll: range(1, 3)
  fast: [true, false]
default: {b: 64}
restrictions:
  - b * unroll <= 64
block: [min(b, N), 2]
grid: N / b
shared_bytes: 4 * b
flops: 2 * N
`

// minimal is all that a spec needs, in four lines.
const minimalSpec = "kernel: k\nsource: k.cu\nblock: 1\ngrid: 1\n"

// loadWith loads the named one of some files, from a new working folder that also has a k.cu.
func loadWith(t testing.TB, name string, files map[string]string, sizes map[string]int64) (*Spec, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	folder := fstest.MapFS{"k.cu": {Data: []byte("__global__ void k() {}\n")}}
	for name, text := range files {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(".", folder); err != nil {
		t.Fatal(err)
	}
	return Load(name, sizes)
}

func load(t testing.TB, text string, sizes map[string]int64) (*Spec, error) {
	t.Helper()
	return loadWith(t, "s.yaml", map[string]string{"s.yaml": text}, sizes)
}

func mustLoad(t testing.TB, text string) *Spec {
	t.Helper()
	s, err := load(t, text, nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestHandWrittenSpecLoadsAndLaunches(t *testing.T) {
	for name, text := range map[string]string{
		"clean":         sampleSpec,
		"from Windows":  "\xef\xbb\xbf" + strings.ReplaceAll(sampleSpec, "\n", "\r\n"),
		"with capitals": "# Title\n---\n\n" + strings.NewReplacer("kernel:", "Kernel:", "grid:", "GRID:", "random", "Random").Replace(sampleSpec),
	} {
		s, err := load(t, text, map[string]int64{"N": 100})
		if err != nil {
			t.Fatal(name, err)
		}
		arguments := []Argument{
			{Name: "x", Type: Type{4, IEEE}, Count: 200, Shape: []int64{100, 2}, Random: true}, {Name: "y", Type: Type{1, Unsigned}, Count: 20000, Shape: []int64{100, 200}, Bits: 7},
			{Name: "N", Type: Type{4, Signed}, Bits: 100}, {Name: "h", Type: Type{2, BFloat}, Bits: uint64(math.Float32bits(1.5) >> 16)},
		}
		if diff := cmp.Diff(arguments, s.Arguments, exportedOnly) + cmp.Diff([]int64{100, 200}, s.ProblemSize); diff != "" {
			t.Error(name, diff)
		}
		config, err := s.Configure(map[string]string{"T": "half"})
		if diff := cmp.Diff(schemas.Config{"b": "64", "T": `"half"`, "unroll": "1", "fast": "true"}, config); diff != "" || err != nil {
			t.Error(name, diff, err)
		}
		launch, err := s.Launch(config)
		want := Launch{Kernel: "k", Grid: [3]int32{2, 1, 1}, Block: [3]int32{64, 2, 1}, SharedBytes: 256, FLOPs: schemas.Some[int64](200), Source: launch.Source}
		if diff := cmp.Diff(want, launch); diff != "" || err != nil || !strings.HasPrefix(launch.Source, "#define b 64\n#define T half\n#define unroll 1\n#define fast true\n#line") {
			t.Error(name, diff, err, launch.Source)
		}
	}
}

func TestWrongSpecNamesTheLineAndTheFix(t *testing.T) {
	for _, c := range [][3]string{
		{"grid:", "gird:", `s.yaml:19: unknown or repeated key "gird"; a spec has: kernel,`},
		{"grid: N / b\n", "", "s.yaml: grid is missing; add a line such as `grid: N / 256`"},
		{"N / b", "N / block", `s.yaml:19: N / block: unknown name "block"; known here: b, T, unroll, fast, N, M`},
		{"unroll <= 64", "unroll <= 64 && fast", `s.yaml:17: b * unroll <= 64 && fast: "&&" is not Python`},
		{"float x[N][2]", "float* x", "s.yaml:6: write an argument as"},
		{"float x", "flaot x", `s.yaml:6: unknown type "flaot"`},
		{"x[N]", "x[b]", "s.yaml:6: b, 2: all configurations share the arguments"},
		{"int N", "int n", "s.yaml:8: n needs a value, as in `int n = 1`"},
		{"int N", "char n = N", "s.yaml:8: N: 1000 does not fit"},
		{"int N", "half n = 1e9", "s.yaml:8: 1e9: 1e+09 does not fit a float"},
		{"int N", "int n[] = 1", "s.yaml:8: n needs a length"},
		{"kernel: k", `kernel: ""`, "s.yaml:1: kernel is empty"},
		{"[32, 64]", "[32 64]", `s.yaml:11: "32 64" is not a number`},
		{"[32, 64]", "[]", "s.yaml:11: parameter b has no values"},
		{"[32, 64]", "[64, 64]", "s.yaml:11: parameter b has 64, but its values must be distinct"},
		{"  b:", "  N:", `s.yaml:11: "N" must be a C name, and differ`},
		{"{b: 64}", "{b: 16}", "s.yaml:15: params does not list b with the value 16"},
		{"N: 1000", "N: 0", "s.yaml:4: size N gives 0, want a number from 1"},
		{"|\n  __global__ void k() {}", "lost.cu", "s.yaml:2: open lost.cu: no such file"},
		{"  - int N", "\t- int N", "s.yaml:8: not valid YAML"},
		{sampleSpec, "__global__ void k();", "s.yaml:1: a spec is one YAML mapping"},
		{sampleSpec, "", "s.yaml:1: a spec is one YAML mapping"},
	} {
		if _, err := load(t, strings.Replace(sampleSpec, c[0], c[1], 1), nil); err == nil || !strings.HasPrefix(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestRestrictionsRuleConfigurationsOut(t *testing.T) {
	s, err := load(t, sampleSpec, nil)
	if err != nil {
		t.Fatal(err)
	}
	restriction := s.Restrictions()[0]
	allowed, _ := restriction.Holds([]int{0, 0, 1, 0})
	refused, _ := restriction.Holds([]int{1, 0, 1, 0})
	if diff := cmp.Diff([]int{0, 2}, restriction.Reads); diff != "" || !allowed || refused {
		t.Error(diff, allowed, refused)
	}
	s.Default["unroll"] = "2"
	if _, err := s.Launch(s.Default); err == nil || !strings.HasPrefix(err.Error(), "s.yaml:17: b * unroll <= 64 does not hold") {
		t.Errorf("got %v", err)
	}
}

func TestRestrictionWithACommaIsRefused(t *testing.T) {
	s, err := load(t, strings.NewReplacer("<= 64", "<= 64, fast", `[float, "double"]`, "float").Replace(sampleSpec), nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Launch(s.Default); err == nil || !strings.Contains(err.Error(), "gives a list") {
		t.Errorf("got %v", err)
	}
}

func TestShippedSpecsLaunchAndTheManualShowsOne(t *testing.T) {
	examples, _ := filepath.Glob("../../examples/*.yaml")
	manual, err := os.ReadFile(referencePage)
	if err != nil || len(examples) == 0 {
		t.Fatal(examples, err)
	}
	for _, name := range append(Presets(), examples...) {
		s, err := Load(name, nil)
		if err == nil {
			_, err = s.Launch(s.Default)
		}
		if err != nil {
			t.Error(err)
		}
	}
	if example, err := os.ReadFile("../../examples/saxpy.yaml"); err != nil || !strings.Contains(string(manual), string(example)) {
		t.Error("docs/reference/spec.md does not show examples/saxpy.yaml", err)
	}
}

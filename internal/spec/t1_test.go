package spec

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/schemas"
)

const blurT1 = `{
"ConfigurationSpace": {
	"TuningParameters": [
		{"Name": "block_size_x", "Type": "int", "Values": "[16] + list(range(32, 97, 32))", "Default": 64},
		{"Name": "tile", "Type": "int", "Values": "[2**i for i in range(3)]", "Default": 2},
		{"Name": "taps", "Type": "int", "Values": "[3, 5]"},
		{"Name": "loop_unroll_factor_i", "Type": "int", "Values": "[0, 2]"}
	],
	"Conditions": [{"Expression": "32 <= block_size_x * tile <= 128", "Parameters": ["tile"]}]
},
"KernelSpecification": {
	"Language": "CUDA", "KernelName": "blur", "KernelFile": "blur.cu", "CompilerOptions": ["-std=c++11"],
	"LocalSize": {"X": "block_size_x", "Y": "2"}, "GlobalSize": {"X": "640", "Y": "8"}, "GlobalSizeType": "OpenCL",
	"ProblemSize": [1000, 6], "GridDivX": ["block_size_x", "tile"],
	"Arguments": [
		{"Name": "out", "Type": "float", "MemoryType": "Vector", "Size": "ProblemSize[0] + max(taps)", "FillType": "Constant", "FillValue": 0.0, "Output": 1},
		{"Name": "weights", "Type": "float2", "MemoryType": "Vector", "MemType": "Constant", "Size": 3, "FillType": "Random", "FillValue": 4},
		{"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 7}
	]
}}`

const blurSource = "__constant__ float2 weights[5];\n  #pragma unroll loop_unroll_factor_i\n// the end\n"

// loadT1 loads blurT1 after replacements, given as pairs.
func loadT1(t testing.TB, sizes map[string]int64, pairs ...string) (*Spec, error) {
	t.Helper()
	text := strings.NewReplacer(pairs...).Replace(blurT1)
	return loadWith(t, "t1/blur", map[string]string{"t1/blur": text, "t1/blur.cu": blurSource, "t1/raw.bin": "abcd"}, sizes)
}

func mustLoadT1(t *testing.T, pairs ...string) *Spec {
	t.Helper()
	s, err := loadT1(t, nil, pairs...)
	if err != nil {
		t.Fatal(pairs, err)
	}
	return s
}

func TestT1FileRunsAsInKernelTuner(t *testing.T) {
	s := mustLoadT1(t)
	arguments := []Argument{
		{Name: "out", Type: Type{4, IEEE}, Count: 1005, Shape: []int64{1005}, Blank: true},
		{Name: "weights", Type: Type{4, IEEE}, Count: 6, Shape: []int64{3, 2}, Random: true, High: 4},
		{Name: "n", Type: Type{4, Signed}, Bits: 7},
	}
	launch, prelude := launchOf(t, s, map[string]string{"loop_unroll_factor_i": "2"})
	want := Launch{Kernel: "blur", Options: []string{"-std=c++11"}, Grid: [3]int32{8, 3, 1}, Block: [3]int32{64, 2, 1}}
	const defined = "#define block_size_x 64\n#define tile 2\n#define taps 3\nconstexpr int loop_unroll_factor_i = 2;\n#define grid_size_x 8\n" +
		"#define block_size_y 2\n#define grid_size_y 3\n#define block_size_z 1\n#define grid_size_z 1\n#define kernel_tuner 1\n"
	if diff := cmp.Diff(arguments, s.Arguments, exportedOnly) + cmp.Diff(arguments[1:2], s.Constants, exportedOnly) + cmp.Diff([]int{0}, s.Outputs) + cmp.Diff([]int64{1000, 6}, s.ProblemSize) +
		cmp.Diff([]schemas.JSON{"16", "32", "64", "96"}, s.Parameters[0].Values) + cmp.Diff(want, launch) + cmp.Diff(defined, prelude); diff != "" {
		t.Error(diff)
	}
	if launch, _ = s.Launch(s.Default); strings.Contains(launch.Source, "unroll") || !strings.HasSuffix(launch.Source, ";\n\n// the end\n") {
		t.Error("a factor of 0 should blank its pragma:", launch.Source)
	}
	if s, err := loadT1(t, map[string]int64{"X": 10}); err != nil || s.Arguments[0].Count != 15 {
		t.Error(s, err)
	}
}

func TestT1WithoutAProblemSizeLaunchesFromGlobalSize(t *testing.T) {
	for kind, want := range map[string][3]int32{"OpenCL": {10, 4, 1}, "CUDA": {640, 8, 1}} {
		s := mustLoadT1(t, `"ProblemSize": [1000, 6],`, "", "ProblemSize[0]", "9", "OpenCL", kind)
		if launch, _ := launchOf(t, s, nil); launch.Grid != want {
			t.Error(kind, launch.Grid)
		}
	}
}

func TestT1ThatBreaksTheSchemaHarmlesslyLoadsTheSame(t *testing.T) {
	plain := mustLoadT1(t)
	for _, pairs := range [][]string{
		{`"Default": 64`, `"Default": [64]`}, {`"[3, 5]"`, `[3, 5], "Default": 9`}, {"[16] +", "[16, 32] +"},
		{`"Output": 1`, `"Output": 1.0`}, {`"Output": 1`, `"output": true`}, {`"Y": "2"`, `"Y": 2`}, {`"Size": 3`, `"Size": "3"`},
		{`"X": "block_size_x", `, ""}, {`"Language": "CUDA"`, `"Stream": null, "SharedMemory": 0`}, {`["-std=c++11"]`, `["", "-std=c++11"]`},
		{`"GridDivX"`, `"GridDivZ": ["block_size_z"], "GridDivX"`}, {`"MemoryType": "Scalar"`, `"MemType": "Constant"`}, {"blur.cu", "t1/blur.cu"},
		{`{"Expression": `, "", `, "Parameters": ["tile"]}`, ""}, {"\n", "\r\n"},
	} {
		s := mustLoadT1(t, pairs...)
		if diff := cmp.Diff(plain.Default, s.Default) + cmp.Diff(plain.Parameters, s.Parameters) + cmp.Diff(plain.Hash(), s.Hash()); diff != "" || len(s.Restrictions()) != 1 {
			t.Error(pairs, diff)
		}
	}
	if s := mustLoadT1(t, `"Default": 2`, `"Default": 4`); s.Default["block_size_x"] != "64" || s.Default["tile"] != "1" {
		t.Error("a default that a condition rules out should give way:", s.Default)
	}
}

func TestT1BuffersAndReferencesComeFromFormulasAndRawFiles(t *testing.T) {
	s := mustLoadT1(t, `"Arguments": [`, `"ReferenceArguments": [{"TargetName": "bytes", "FillType": "Generator", "DataSource": "65 + 2 * i", "ValidationThreshold": 0.5}],
		"Arguments": [{"Name": "bytes", "Type": "uint8", "MemoryType": "Vector", "FillType": "BinaryRaw", "DataSource": "raw.bin"},`)
	if diff := cmp.Diff("abcd", string(readContent(t, s.Arguments[0], 0))) + cmp.Diff("ACEG", string(readContent(t, s.Expected[0], 0))) +
		cmp.Diff([]int{0}, s.Outputs) + cmp.Diff(Tolerance{Absolute: schemas.Some(0.5)}, s.Tolerance); diff != "" {
		t.Error(diff)
	}
}

func TestWrongT1NamesTheLineAndTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{`"Default": 2}`, `"Default": 2,}`, "t1/blur:5: not valid JSON"},
		{`"Default": 2`, `"Values": "[1]"`, "t1/blur:5: the key Values is repeated"},
		{`, "Values": "[3, 5]"`, "", "t1/blur:6: Values is missing"},
		{"tile <= 128", "tiles <= 128", `t1/blur:9: 32 <= block_size_x * tiles <= 128: unknown name "tiles"`},
		{`"KernelSpecification"`, `"Kernel"`, "t1/blur:1: a T1 file needs"},
		{`"CUDA"`, `"OpenCL"`, "t1/blur:12: the kernel's Language is OpenCL"},
		{"blur.cu", "lost.cu", "t1/blur:12: open t1/lost.cu: no such file"},
		{"[1000, 6]", "[1000, 0]", "t1/blur:14: ProblemSize gives 0"},
		{"max(taps)", "taps", "t1/blur:16: ProblemSize[0] + taps: all configurations share the arguments"},
		{`"Size": 3, `, "", "t1/blur:17: Size is missing"},
		{`"Random"`, `"Script"`, "t1/blur:17: weights has the FillType Script"},
		{`"Random"`, `"Generator", "DataSource": "1 / i"`, "t1/blur:17: element 0 of weights: 1 / i: division by zero"},
		{"int32", "custom", `t1/blur:18: n: unknown type "custom"`},
		{"Scalar", "Local", "t1/blur:18: n has the MemoryType Local"},
	} {
		if _, err := loadT1(t, nil, c[0], c[1]); err == nil || !strings.HasPrefix(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %q", c[1], err, c[2])
		}
	}
}

// FuzzLoad checks that a spec either loads and can be used, or is refused by its name.
func FuzzLoad(f *testing.F) {
	f.Add(strings.Replace(blurT1, "blur.cu", "k.cu", 1))
	f.Add(tunableSpec)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := load(t, text, nil)
		if err == nil {
			s.Limits(schemas.Device{})
			_, err = s.Launch(s.Default)
		}
		if err != nil && !strings.Contains(err.Error(), "s.yaml") && !strings.Contains(err.Error(), "line break") {
			t.Error(err)
		}
	})
}

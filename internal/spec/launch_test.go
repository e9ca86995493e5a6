package spec

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner"
)

const tunableSpec = `kernel: scale<T, items, tile_1, N>
source: k.cu
size: {N: 4096}
args:
  - float y[N]
  - float x[N + max(items)] = random(0, 2)
  - int N
constants:
  - float weights[3] = iota
  - int shift = 2
params:
  T: [float, unsigned int]
  items: [2**i for i in range(0, 3)]
  tile: [[4, 4], [8, 2]]
  fast: ["", --use_fast_math]
  prefer: [default, l1]
default: {tile: [8, 2]}
restrictions:
  - tile[0] * items >= 16
block: [tile_0, tile_1]
grid: N / tile[0]
options: [-Xptxas -O3, fast]
max_registers: 16 * items
cache: prefer
outputs: [y]
reference: {kernel: naive<T>, block: 128 * items, grid: N / 256}
tolerance: {absolute: 1e-4}
`

func launchOf(t *testing.T, s *Spec, changes map[string]string) (launch Launch, prelude string) {
	t.Helper()
	config, err := s.Configure(changes)
	if err == nil {
		launch, err = s.Launch(config)
	}
	if err != nil {
		t.Fatal(err)
	}
	prelude, _, _ = strings.Cut(launch.Source, "#line")
	launch.Source = ""
	return launch, prelude
}

func TestParametersReachTheTemplateTheOptionsAndTheSource(t *testing.T) {
	s := mustLoad(t, tunableSpec)
	launch, prelude := launchOf(t, s, map[string]string{"T": "unsigned int", "items": "4", "tile": "[4, 16]", "fast": "--use_fast_math", "prefer": "l1"})
	want := Launch{
		Kernel: "scale<unsigned int, 4, 16, 4096>", Options: []string{"-Xptxas=-O3", "--use_fast_math"}, MaxRegisters: 64, Cache: CacheL1,
		Grid: [3]int32{1024, 1, 1}, Block: [3]int32{4, 16, 1},
	}
	if diff := cmp.Diff(want, launch) + cmp.Diff("#define tile {4, 16}\n#define tile_0 4\n#define fast --use_fast_math\n#define prefer l1\n", prelude); diff != "" {
		t.Error(diff)
	}
	if launch, _ = launchOf(t, s, nil); len(launch.Options) != 1 || launch.Cache != CacheDefault || s.Name != "scale" {
		t.Error(launch, s.Name)
	}
}

func TestDefaultIsTheFirstThatTheRestrictionsAllow(t *testing.T) {
	want := schemas.Config{"T": `"float"`, "items": "2", "tile": "[8,2]", "fast": `""`, "prefer": `"default"`}
	if diff := cmp.Diff(want, mustLoad(t, tunableSpec).Default); diff != "" {
		t.Error(diff)
	}
}

func TestConstantsOutputsReferenceAndToleranceAreRead(t *testing.T) {
	s := mustLoad(t, tunableSpec)
	constants := []Argument{
		{Name: "weights", Type: Type{4, IEEE}, Count: 3, Shape: []int64{3}, Iota: true},
		{Name: "shift", Type: Type{4, Signed}, Count: 1, Shape: []int64{1}, Bits: 2},
	}
	if diff := cmp.Diff(constants, s.Constants, exportedOnly) + cmp.Diff([]int{0}, s.Outputs) + cmp.Diff(Tolerance{Absolute: schemas.Some(1e-4)}, s.Tolerance) +
		cmp.Diff("naive<float>", s.Reference[0].Kernel) + cmp.Diff([3]int32{256, 1, 1}, s.Reference[0].Block) + cmp.Diff(int64(4100), s.Arguments[1].Count); diff != "" {
		t.Error(diff)
	}
	steps := mustLoad(t, minimalSpec+"scratch: [\"float t[4]\"]\nreference: [{kernel: a, block: 1, grid: 1}, {kernel: b, block: 2, grid: 1}]")
	if last := steps.Arguments[len(steps.Arguments)-1]; len(steps.Reference) != 2 || steps.Reference[1].Kernel != "b" || !last.Scratch || last.Count != 4 {
		t.Errorf("the reference is %v, with %v", steps.Reference, last)
	}
	for text, unchecked := range map[string]bool{"": false, "outputs: []": true, "outputs: None": true} {
		if s := mustLoad(t, minimalSpec+text); s.Unchecked != unchecked || s.Outputs != nil {
			t.Error(text, s.Unchecked, s.Outputs)
		}
	}
}

func TestWrongKeyNamesTheLineAndTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"scale<T, items, tile_1, N>", "my kernel", `s.yaml:1: "my kernel" is not a function's name`},
		{"float x[", "float y[", "s.yaml:6: y is declared twice"},
		{"random(0, 2)", "random(2, 0)", "s.yaml:6: 2, 0: random takes two numbers"},
		{"float weights[3] = iota", "char weights[3] = random(0, 300)", "s.yaml:9: 0, 300: 299.0 does not fit"},
		{"[[4, 4], [8, 2]]", "[(4, 4), (8, 2)]", `s.yaml:14: "(4" is not a number; put commas between values, [ ] around an array`},
		{"[[4, 4], [8, 2]]", "[4, [8, 2]]", "s.yaml:14: parameter tile has both arrays and single values"},
		{"[tile_0, tile_1]", "[tile[0], 1]", "put quotes around an expression"},
		{"-O3, fast]", "-O3, T]", "s.yaml:22: T: gives float, want an option"},
		{"-O3, fast]", "-O3, -Ilost]", "s.yaml:22: lost is not a folder"},
		{"cache: prefer", "cache: l2", "cache is default, l1,"},
		{"[y]", "[N]", `s.yaml:25: args has no buffer "N"; it has: y, x`},
		{"[y]", "none", "s.yaml:26: reference has nothing to check"},
		{", grid: N / 256", "", "s.yaml:26: reference needs a kernel, a block and a grid"},
		{"absolute: 1e-4", "atol: 1e-4", `s.yaml:27: unknown or repeated key "atol"; tolerance has: absolute, relative`},
		{"1e-4", "-1", "s.yaml:27: a tolerance is a number from 0"},
	} {
		if _, err := load(t, strings.Replace(tunableSpec, c[0], c[1], 1), nil); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestLimitsRuleOutWhatTheDeviceCannotLaunch(t *testing.T) {
	s := mustLoad(t, `kernel: k
source: k.cu
params: {x: [8, 1024], z: [1, 65], rows: [65535, 65536], kb: [48, 49], divisor: [1, 0]}
block: [x, 1, z]
grid: [2**20 / x, rows, 1 / divisor]
shared_bytes: 1024 * kb
`)
	limits := s.Limits(schemas.Device{ThreadsPerBlock: schemas.Some[int32](1024), SharedBytesPerBlock: schemas.Some[int32](48 << 10)})
	type refusal struct {
		Text  string
		Reads []int
	}
	refusals := func(choice ...int) (refusals []refusal) {
		for _, limit := range limits {
			if holds, err := limit.Holds(choice); !holds || err != nil {
				refusals = append(refusals, refusal{limit.Text, limit.Reads})
			}
		}
		return refusals
	}
	want := []refusal{
		{"s.yaml:4: the limit of 1024 threads per block (block: x, 1, z)", []int{0, 1}},
		{"s.yaml:6: the limit of 49152 bytes of shared memory a block (shared_bytes: 1024 * kb)", []int{3}},
		{"s.yaml:4: the limit of 64 threads along z (block: x, 1, z)", []int{1}},
		{"s.yaml:5: the limit of 65535 blocks along y (grid: 2**20 / x, rows, 1 / divisor)", []int{2}},
	}
	if diff := cmp.Diff(want, refusals(1, 1, 1, 1, 1)) + cmp.Diff([]refusal(nil), refusals(1, 0, 0, 0, 1)); diff != "" {
		t.Error(diff)
	}
}

func TestHashesChangeOnlyWithWhatAffectsAMeasurement(t *testing.T) {
	files := map[string]string{
		"s.yaml": tunableSpec + "include: lib\n", "k.cu": "#include <a.h>\n#include <cuda_fp16.h>\n",
		"lib/a.h": `#include "deep/b.h"`, "lib/deep/b.h": "#include \"c.h\"\n#include <a.h>", "lib/deep/c.h": "// c", "lib/unused.h": "// unused",
	}
	hashes := func(name, old, text string) [2]string {
		changed := maps.Clone(files)
		changed[name] = strings.Replace(files[name], old, text, 1)
		s, err := loadWith(t, "s.yaml", changed, nil)
		if err != nil {
			t.Fatal(err)
		}
		return [2]string{s.SourceHash(), s.Hash()}
	}
	before := hashes("s.yaml", "", "")
	for _, c := range []struct {
		name, old, text string
		source, all     bool
	}{
		{"lib/deep/c.h", "c", "d", true, true}, {"lib/unused.h", "unused", "", false, false},
		{"s.yaml", "[8, 2]]", "[8, 2], [8, 8]]", false, false}, {"s.yaml", ">= 16", ">= 32", false, false}, {"s.yaml", "{tile: [8, 2]}", "{T: unsigned int}", false, false},
		{"s.yaml", "4096", "2048", false, true}, {"s.yaml", "(0, 2)", "(0, 3)", false, true}, {"s.yaml", "shift = 2", "shift = 3", false, true},
		{"s.yaml", "N / tile[0]", "N", false, true}, {"s.yaml", "-O3", "-O2", false, true}, {"s.yaml", "16 * items", "0", false, true},
		{"s.yaml", "cache: prefer", "cache: l1", false, true}, {"s.yaml", "naive", "plain", false, true}, {"s.yaml", "1e-4", "1e-3", false, true},
	} {
		if after := hashes(c.name, c.old, c.text); (after[0] != before[0]) != c.source || (after[1] != before[1]) != c.all {
			t.Errorf("%+v: got %v from %v", c, after, before)
		}
	}
}

func TestManualListsEveryKey(t *testing.T) {
	manual, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	if missing := slices.DeleteFunc(newFileReader("").topLevelKeys(), func(f topLevelKey) bool { return strings.Contains(string(manual), "`"+f.name+"`") }); len(missing) > 0 {
		t.Error("docs/reference/spec.md lacks", missing[0].name)
	}
}

// BenchmarkSpace lists ten million combinations. Every restriction reads the last parameter, so nothing is pruned early.
func BenchmarkSpace(b *testing.B) {
	for name, restrictions := range map[string]string{
		"each reads a few": "[32 <= a * b * g <= 512, c % g == 0 or d > 2, (e + f) * g < 100]",
		"one reads all":    "(a * b + c * 2) * (d * e + f * 2) * (2 + g) * 4 <= 49152",
	} {
		b.Run(name, func(b *testing.B) {
			text := minimalSpec + "restrictions: " + restrictions + "\nparams:\n"
			for _, parameter := range "abcdefg" {
				text += "  " + string(parameter) + ": range(1, 11)\n"
			}
			s := mustLoad(b, text)
			for b.Loop() {
				if _, err := tuner.NewSpace(s.Parameters, s.Restrictions()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestHashIsTheOneThatReleasedVersionsStored(t *testing.T) {
	if got := mustLoad(t, sampleSpec).Hash(); got != "4e37f947a66a94cefd557b34d0036cbd5ecb2f4860f19f83cce7fd68642710cc" {
		t.Errorf("the hash is %s, so stored trials no longer match their specs", got)
	}
}

package render

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/schemas"
)

const awkwardText = "a \"b\" 'c' \\ */ ??/\n#error \"\"\" é😀\\"

// awkwardTable has names and values that are keywords, macros or code in C++ and Python.
func awkwardTable(kernel string) tuning.DispatchTable {
	quoted, _ := json.Marshal(awkwardText)
	config := func(vector string, more schemas.Config) schemas.Config {
		c := schemas.Config{
			"vector": schemas.JSON(vector), "int": "1", "int_": "2", "class": "true", "lambda": `"None"`, "no name": "3", "2d": "4", "": "5",
			"__LINE__": "6", "EOF": "7", "linux": "8", "size": "9", "Config": "10", "defined": "11", "entry_index": "12", "é": "13",
			"T": `"unsigned int"`, awkwardText: schemas.JSON(quoted), "tile": "[[4,8],[1,2.5]]", "huge": "18446744073709551616", "object": `{"a":null}`,
		}
		for name, value := range more {
			c[name] = value
		}
		return c
	}
	entry := func(gpu string, size []int64, config schemas.Config) tuning.DispatchEntry {
		return tuning.DispatchEntry{DeviceName: gpu, ProblemSize: size, Config: config, Grid: &[3]int32{int32(len(gpu)), 2, 1}, Block: &[3]int32{32, 1, 1}, SharedBytes: schemas.Some[int32](64)}
	}
	return tuning.DispatchTable{Kernel: kernel, SizeNames: []string{"m"}, Notes: []string{awkwardText}, Entries: []tuning.DispatchEntry{
		entry("H200", []int64{16, 8}, config("1", schemas.Config{"scale": "1", "mixed": "true", "wide": "1", "ragged": "[1]", "maxnreg": "128"})),
		entry("H200", []int64{1 << 40, 8}, config("2", schemas.Config{"scale": "2.5e-1", "mixed": "2", "wide": "-5000000000", "ragged": "[1,2]", "maxnreg": ""})),
		entry(awkwardText, []int64{24, 8}, config("3", nil)),
		entry("", []int64{}, config("4", nil)),
		entry("H200", []int64{5}, config("5", nil)),
	}}
}

func writeTable(t *testing.T, path string, format Format, table tuning.DispatchTable) {
	t.Helper()
	var out bytes.Buffer
	if err := DispatchTable(&out, slog.New(slog.DiscardHandler), format, table); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, out.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
}

func runIn(t *testing.T, dir, stdin, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stdin = dir, strings.NewReader(stdin)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func TestTheCPPTableCompilesBesideOtherCode(t *testing.T) {
	dir, second, third := t.TempDir(), awkwardTable("a::b"), awkwardTable(awkwardText)
	third.Entries = []tuning.DispatchEntry{{DeviceName: "H200"}}
	writeTable(t, filepath.Join(dir, "first.hpp"), FormatCPP, awkwardTable("a_b"))
	writeTable(t, filepath.Join(dir, "second.hpp"), FormatCPP, second)
	writeTable(t, filepath.Join(dir, "third.hpp"), FormatCPP, third)
	program := `
#include <cstdio>
#include "first.hpp"
#include <vector>
#define vector 77
#include "second.hpp"
static_assert(vector == 77 && EOF == -1, "macros are restored");
#undef vector
#include "third.hpp"
#include "first.hpp"

using namespace gpudyno_a_b;
constexpr bool same(const char* a, const char* b) { return detail::same_text(a, b); }
constexpr const Config& c = find("H200", 16, 8)->config, &d = find("H200", 1LL << 40, 8u)->config;
static_assert(c.vector == 1 && c.int_2 == 1 && c.int_ == 2 && c.class_ && same(c.lambda, "None") && c.no_name == 3 && c.p_2d == 4);
static_assert(c.p_ == 5 && c.p_LINE_ == 6 && c.size == 9 && c.Config_ == 10 && c.defined_ == 11 && c.entry_index_ == 12 && c.p_2 == 13);
static_assert(same(c.T, "unsigned int") && c.tile[0][1] == 8 && c.tile[1][1] == 2.5 && same(c.huge, "18446744073709551616"));
static_assert(d.scale == 0.25 && d.wide == -5000000000 && same(c.mixed, "true") && same(d.mixed, "2") && same(d.ragged, "[1,2]"));
static_assert(c.has_maxnreg && c.maxnreg == 128 && !d.has_maxnreg);
static_assert(find("H200", 16, 8)->grid[0] == 4 && find("H200", 16, 8)->block[0] == 32 && find("H200", 16, 8)->shared_bytes == 64);
static_assert(!find("H200", 17, 8) && !find("H20", 16, 8) && !find("H200", 16) && !find("H200", 16, 8, 1) && find("")->config.vector == 4);
static_assert(nearest("H200", 24, 8).vector == 1 && nearest("B200", 24, 8).vector == 3 && nearest("H200", 64, 8).vector == 1);
static_assert(nearest("H200", 1 << 30, 0).vector == 2 && nearest("B200", 1000).vector == 5 && nearest("H200", 1, 2, 3).vector == 1);
static_assert(` + newCPPTable(second).Namespace + `::nearest("H200", 5).vector == 5);

template <int N> void launch() { std::printf("|%d", N); }

int main() {
  const std::vector<Config> copies{nearest(entries[2].gpu, 16, 8), d};
  std::printf("%s|%s", entries[2].gpu, c.a_b_c_error_);
  for (const Config& copy : copies) dispatch(copy, [](auto i) { launch<entries[decltype(i)::value].config.vector>(); });
}`
	for _, standard := range []string{"-std=c++17", "-std=gnu++20"} {
		runIn(t, dir, program, "g++", standard, "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-I.", "-xc++", "-", "-o", "main")
		if got, want := runIn(t, dir, "", filepath.Join(dir, "main")), awkwardText+"|"+awkwardText+"|3|2"; got != want {
			t.Errorf("%s: got %q, want %q", standard, got, want)
		}
	}
}

func TestThePythonTableHoldsWhatTheJSONDoes(t *testing.T) {
	dir, table := t.TempDir(), awkwardTable(awkwardText)
	table.Entries[3].Grid = nil
	writeTable(t, filepath.Join(dir, "tuned.py"), FormatPython, table)
	writeTable(t, filepath.Join(dir, "tuned.json"), FormatJSON, table)
	out := runIn(t, dir, `
import json, pathlib, tuned
table = json.loads(pathlib.Path("tuned.json").read_bytes())
assert (tuned.KERNEL, tuned.SIZE_NAMES) == (table["kernel"], ("m",))
for want in table["entries"]:
    got = tuned.find(want["device_name"], *want["problem_size"])
    assert json.dumps(got[2:]) == json.dumps([want[key] for key in ("config", "grid", "block", "shared_bytes")]), got
assert tuned.find("H200", 17, 8) is None
asked = [("H200", 24, 8), ("B200", 24, 8), ("H200", 64, 8), ("H200", 1 << 30, 0), ("B200", 1000), ("H200", 1, 2, 3)]
print(len(tuned.ENTRIES), [tuned.nearest(*setting)["vector"] for setting in asked])
`, "python3", "-W", "error", "-")
	if want := "5 [1, 3, 1, 2, 5, 1]\n"; out != want {
		t.Errorf("got %q, want %q", out, want)
	}
}

package devicecode

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// bodyOf returns the text for the compiler without the prelude.
func bodyOf(u *Unit) string {
	source, _ := u.Text()
	_, body, _ := strings.Cut(source, "#line 1 \"k.cu\"\n")
	return body
}

// In this source, each word that starts with gone must be removed, and each that starts with kept must stay.
const mixedSource = `#include <stdio.h>
#include <vector> /* a comment
  that goes on */
#define HD __host__ __device__
#define LAUNCHER(T) void launch_##T(T* x) { k<<<1, 1>>>(x); }
#define BOUNDS(n) __launch_bounds__(n)
static int gone1 = 3, gone2[4] = {1, 2};
const int kept1(4), kept2 = 1'000;
namespace outer { inline namespace v1 {
HD float kept3(float x) { return x; }
template <class T, int n = (1 > 2)> std::vector<T> gone3(T x) { puts("}"); puts(R"x(}")x"); return {'}'}; }
} }
LAUNCHER(kept4)
extern "C" {
void gone4(int);
__constant__ float kept5[2];
}
#ifdef A
void gone5(int a) {
#else
void gone6(float a) {
#endif
#define kept6 1
}
#if 0
it's { not code
#endif
struct Timer { Timer(); int kept7; };
Timer::Timer() : gone7{1}, gone8{2} { gone9(); }
std::ostream& operator<<(std::ostream& gone10, Timer t) { return gone10; }
constexpr int kept8(int n) { return n; }
__global__ void BOUNDS(32) gone11(float* x) {}
__global__ void BOUNDS(32) k(float* kept9) { int gone = outer::kept3(1); }
PYBIND11_MODULE(NAME, m) { gone12(); }
int main() try { gone13(); } catch (...) { gone14(); }
`

func TestExtractRemovesOnlyHostCodeAndKeepsEveryLine(t *testing.T) {
	body := bodyOf(Extract(mixedSource, "k.cu", "k", nil))
	lines := strings.Split(body, "\n")
	for n, line := range strings.Split(mixedSource, "\n") {
		for _, word := range regexp.MustCompile(`(kept|gone)\d+|#include`).FindAllString(line, -1) {
			if strings.Contains(lines[n], word) != strings.HasPrefix(word, "kept") {
				t.Errorf("line %d has become %q, which is wrong for %s", n+1, lines[n], word)
			}
		}
	}
}

func TestRemoveErrorsSparesWhatTheKernelMayNeed(t *testing.T) {
	const source = `#define items 4
#line 11 "spec.yaml"
struct Handle { cublasHandle_t h; };
struct Point { float x;
  void print() { std::cout << x; }
  __device__ float norm() { return oops; } };
#define NORM(p) helper(p)
__device__ float helper(Point p) { return p.norm(); }
static_assert(items < 4, "too many");
#include <lib/fancy.h>
#include "mine.h"
#include <cuda_fp16.h>
__global__ void k(Point p) { NORM(p); }
`
	for _, c := range []struct {
		log     string
		removed string
	}{
		{`spec.yaml(11): error: identifier "cublasHandle_t" is undefined`, "Handle"},
		{`spec.yaml(11): warning #177-D: unused`, ""},
		{`other.h(11): error: something`, ""},
		{`spec.yaml(13): error: namespace "std" has no member "cout"`, "print"},
		{`spec.yaml(14): error: identifier "oops" is undefined`, ""},
		{`spec.yaml(16): error: something`, ""},
		{`spec.yaml(17): error: static assertion failed with "too many"`, ""},
		{`spec.yaml(18): catastrophic error: cannot open source file "lib/fancy.h"`, "fancy"},
		{`spec.yaml(19): catastrophic error: cannot open source file "mine.h"`, ""},
		{`spec.yaml(20): catastrophic error: cannot open source file "cuda_fp16.h"`, ""},
		{`spec.yaml(21): error: something`, ""},
	} {
		u := Extract(source, "k.cu", "k", nil)
		if changed := u.RemoveErrors(c.log); changed != (c.removed != "") || changed && strings.Contains(bodyOf(u), c.removed) || u.RemoveErrors(c.log) {
			t.Errorf("%s: changed is %t, and leaves\n%s", c.log, changed, bodyOf(u))
		}
	}
}

func TestASpecializationFromAMacroIsNotRemoved(t *testing.T) {
	for macro, isRemoved := range map[string]bool{
		"template <> struct scale<T> { static constexpr int value = v; };":                      false,
		"template <> inline constexpr int scale<T> = v;":                                        false,
		"constexpr int scale(T) { return v; }":                                                  false,
		"template <> void launch<T>() { constexpr int scale = v; k<<<scale, 1>>>((float*)0); }": true,
	} {
		u := Extract("#define FOR(T, v) "+macro+"\nFOR(float, UNKNOWN)\n__global__ void k(float* x) { *x = scale<float>; }", "k.cu", "k", nil)
		if u.RemoveErrors(`k.cu(2): error: identifier "UNKNOWN" is undefined`) != isRemoved {
			t.Errorf("%s leaves\n%s", macro, bodyOf(u))
		}
	}
}

func TestCheckConditionsRefusesAMacroThatAHeaderMayHaveDefined(t *testing.T) {
	const missing, kernel = "#include <lib/config.h>\n", "__global__ void k(int* x) { *x = N; }\n"
	for _, c := range []struct{ source, option, want string }{
		{missing + "#ifndef N\n#define N 16\n#endif\n" + kernel, "", "k.cu(2): the kernel depends on the macro N, and lib/config.h"},
		{missing + "#ifndef N\n#define N 16\n#endif\n" + kernel, "-UN", ""},
		{missing + "#define N 4\n#ifndef N\n#define N 16\n#endif\n" + kernel, "", ""},
		{"#include <stdio.h>\n#ifndef N\n#define N 16\n#endif\n" + kernel, "", ""},
		{missing + "__global__ void k(int* x) {\n#if __CUDA_ARCH__ < 700\n#elif EXACT\n*x = 1;\n#endif\n}", "", "k.cu(4): the kernel depends on the macro EXACT"},
		{missing + "#ifdef EXACT\n#define WIDE\n#endif\n#ifdef WIDE\n" + kernel + "#endif", "", "macro EXACT"},
		{missing + "#ifndef K_H\n#define K_H\n" + kernel + "#ifdef VERBOSE\nvoid say() {}\n#endif\n#endif", "", ""},
		{"#include <torch/all.h>\n#if TORCH_VERSION_MAJOR > 1\n#define N 2\n#endif\n" + kernel, "", "macro TORCH_VERSION_MAJOR"},
		{"#include <torch/all.h>\n#if TORCH_VERSION_MAJOR > 1\n#define N 2\n#endif\n" + kernel, "-DTORCH_VERSION_MAJOR=2", ""},
	} {
		u := Extract(c.source, "k.cu", "k", nil)
		u.RemoveErrors(`k.cu(1): catastrophic error: cannot open source file "lib/config.h"`)
		if err := u.CheckConditions([]string{c.option}); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\nwith %q gives %v, want %q", c.source, c.option, err, c.want)
		}
	}
}

func TestHeadersThatIncludeEachOtherAreReadOnce(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a.h": "#include \"./b.h\"\r\nvoid host() {}\r\n", "b.h": "#include \"a.h\"\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	u := Extract("#include <a.h>\n", "k.cu", "k", []string{dir})
	_, headers := u.Text()
	if a := headers[headerName(1)]; len(u.files) != 3 || strings.Contains(a, "host") || !strings.Contains(a, filepath.Join(dir, "a.h")) || !strings.Contains(headers[headerName(2)], headerName(1)) {
		t.Errorf("%d files, and a.h is %q", len(u.files), a)
	}
}

func FuzzExtract(f *testing.F) {
	f.Add(mixedSource, "k.cu(3): error: x")
	f.Fuzz(func(t *testing.T, source, log string) {
		u := Extract(source, "k.cu", "k", nil)
		u.RemoveErrors(log)
		_ = u.CheckConditions(nil) // it must not panic
		if got, want := strings.Count(bodyOf(u), "\n"), strings.Count(source, "\n")+1; got != want {
			t.Errorf("%d lines have become %d", want, got)
		}
	})
}

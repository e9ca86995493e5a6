package bench

import (
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/spec"
)

func TestCheckCompilesEveryPresetAndExplainsFailures(t *testing.T) {
	if _, err := Check(t.Context(), "copy", nil, nil, 90); err != nil && strings.Contains(err.Error(), "NVRTC not found") {
		t.Skipf("needs NVRTC: %v", err)
	}
	for _, name := range spec.Presets() {
		if c, err := Check(t.Context(), name, nil, nil, 75); err != nil || !c.SpillBytes.Valid {
			t.Errorf("%s: %+v, error %v", name, c, err)
		}
	}
	for _, c := range [][3]string{
		{"__global__ void k() { oops; }", "", "spec.yaml(5): error"},
		{"__global__ void other() {}", "", "no __global__ function k "},
		{"int main() { return 0; }", "", "no __global__ function k "},
		{"__global__ void k(int n) {}", "", "args lists 0 arguments"},
		{"__global__ void k(long n) {}", "args: [int n = 1]", `spec.yaml(6): error: static assertion failed with "n has 4 bytes`},
		{"__global__ void k(const float x[2]) {}", "args: ['float x[2]']", ""},
		{"struct P { int a; };\n  __global__ void k(P p) {}", "args: [P p: [int b = 1]]", `spec.yaml(7): error: class "P" has no member "b"`},
		{"struct P { int a; };\n  __global__ void k(P p) {}", "args: [P p: [float a = 1]]", "p.a is float in args, and has another type"},
		{"struct P { long a; };\n  __global__ void k(P p) {}", "args: [P p: ['long a[2]']]", "p.a is a buffer in args"},
		{"template <class T> __global__ void k(T a) {}", "params: {T: [double]}\nargs: [T a = FILL_IN]", "spec.yaml:7: args: T a = FILL_IN"},
		{`#include "mine.h"`, "", "beside the source"},
		{"__global__ void k() {}", "options: [--nonsense]", "nonsense"},
		{"__global__ void k() {}", "options: [-std=c++20, -arch=sm_80]\ncache: write_through\nmax_registers: 32", ""},
		{"__global__ void k() {}", "cache: read_only", ""},
		{"#define T 4\n  __global__ void k() {}", "params: {T: [8]}", "spec.yaml(5): the source defines the parameter T itself"},
		{"__global__ void k() {}", "constants: ['float w[1]']", "constants lists w"},
	} {
		_, err := Check(t.Context(), specFile(t, "kernel: k\nblock: 1\ngrid: 1\nsource: |\n  "+c[0]+"\n"+c[1]), nil, nil, 90)
		if (err == nil) != (c[2] == "") || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

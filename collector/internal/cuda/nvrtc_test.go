package cuda

import (
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/spec"
)

func openCompiler(t *testing.T) *Compiler {
	t.Helper()
	compiler, err := OpenCompiler(13)
	if err != nil {
		t.Skipf("needs NVRTC: %v", err)
	}
	return compiler
}

func TestPresetsCompile(t *testing.T) {
	compiler := openCompiler(t)
	for _, name := range spec.Presets() {
		s, err := spec.Load(name, nil)
		if err != nil {
			t.Fatal(err)
		}
		launch, err := s.Launch(s.Default)
		if err != nil {
			t.Fatal(err)
		}
		binary, err := compiler.Compile(Program{Source: launch.Source, Kernel: s.Kernel, Arch: 90})
		if err != nil || !strings.HasPrefix(string(binary.Cubin), "\x7fELF") || !strings.Contains(binary.Symbol, s.Kernel) {
			t.Errorf("%s: symbol %q, error %v", name, binary.Symbol, err)
		}
	}
}

func TestCompileErrorsNameTheCause(t *testing.T) {
	compiler := openCompiler(t)
	for want, source := range map[string]string{
		"mine.cu(8): error":         "#line 7 \"mine.cu\"\n\n__global__ void k() { oops; }",
		"no __global__ function k ": "__global__ void other() {}",
	} {
		if _, err := compiler.Compile(Program{Source: source, Kernel: "k", Arch: 90}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

package convert_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/gpudyno/gpudyno/analytics/internal/convert"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestGoToolPprofReadsTheProfile(t *testing.T) {
	dir := t.TempDir()
	source, path := filepath.Join(dir, "train.py"), filepath.Join(dir, "run.pprof")
	frame := func(file string, line int32, function string) schemas.ProfileFrame {
		return schemas.ProfileFrame{Place: schemas.Place{File: file, Line: schemas.Some(line), Function: function}}
	}
	from := schemas.Profile{
		Sampled: true,
		Frames: []schemas.ProfileFrame{
			frame(source, 1, "<module>"), frame(source, 2, "<module>"), frame("/lib/conv.py", 9, "forward"), frame("/lib/norm/__init__.py", 9, "forward"),
			{Place: schemas.Place{Function: "gemm<float>"}, Kind: "gpu"},
		},
		Stacks: []schemas.ProfileStack{{Frames: []int32{0}, IdleNS: 7e6, HostNS: 9e6}, {Frames: []int32{1, 2, 4}, GPUNS: 3e6}, {Frames: []int32{1, 3, 4}, GPUNS: 1e6}},
	}
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(convert.Pprof(file, "nightly", from), file.Close(), os.WriteFile(source, []byte("ids = next(loader)\nmodel(ids)\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for want, arguments := range map[string][]string{
		`(?s)^File: nightly\n.*estimates.*Type: gpu\n.* 4ms +100% +gemm<float>\n.* 3ms +75.00% +conv.forward\n.* 1ms +25.00% +norm.forward\n.* 4ms +100% +train.<module>\n`: {"-top"},
		`4ms +2:model\(ids\)`:                {"-list=train"},
		`7ms +7ms +1:ids = next\(loader\)`:   {"-sample_index=gpu_idle", "-list=train"},
		`9ms +100% +train.<module> \S+.py:1`: {"-sample_index=host", "-top", "-lines"},
	} {
		out, err := exec.CommandContext(t.Context(), "go", append(append([]string{"tool", "pprof"}, arguments...), path)...).CombinedOutput()
		if err != nil || !regexp.MustCompile(want).Match(out) {
			t.Errorf("%v: want %s, got %v\n%s", arguments, want, err, out)
		}
	}
}

func TestAProfileHasNoControlCharacters(t *testing.T) {
	var file bytes.Buffer
	frames := []schemas.ProfileFrame{{Place: schemas.Place{File: "a\n.py", Function: "\x1b[2Jlöad\u202e"}}}
	if err := convert.Pprof(&file, "run", schemas.Profile{Frames: frames}); err != nil {
		t.Fatal(err)
	}
	read, err := profile.Parse(&file)
	if err != nil {
		t.Fatal(err)
	}
	if f := read.Function[0]; f.Name != "a\ufffd.\ufffd[2Jlöad\ufffd" || f.Filename != "a\ufffd.py" {
		t.Errorf("the function is %q in %q", f.Name, f.Filename)
	}
}

package stacks

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func newPython(dir string) *Python {
	p := &Python{}
	p.Set("python_minor_version", "12")
	p.Set("python_directory", dir)
	p.Set("python_prefix", "/env")
	return p
}

func TestLibraryIsEmptyOnlyForTheUsersOwnCode(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/target/timm-1.0.dist-info/RECORD", "timm/models/vit.py,sha256=x,1\n")
	for file, want := range map[string]string{
		"/home/me/project/src/model/net.py": "", "train.py": "", "/env/bin/train.py": "", "target/mine.py": "",
		"<stdin>": "", "<ipython-input-3-abc>": "", "/tmp/ipykernel_77/1234.py": "",
		"/env/lib/python3.12/site-packages/torch/nn/module.py":      "torch",
		"/usr/lib/python3/dist-packages/six.py":                     "six",
		"/env/lib/python3.9/site-packages/apex-0.1.egg/apex/amp.py": "apex",
		"target/timm/models/vit.py":                                 "timm",
		"/env/bin/vllm":                                             "vllm",
		"/usr/lib64/python3.9/threading.py":                         "python",
		"<frozen runpy>":                                            "python",
		"<string>":                                                  "python",
		"<eval_with_key>.3":                                         "torch",
		"/tmp/torchinductor_me/ab/x.py":                             "torch",
		"/cache/ab/cab" + strings.Repeat("x", 49) + ".py":           "torch",
	} {
		if frame := newPython(dir).Stack([]PythonFrame{{"1", file, "f"}}).Frames[0]; frame.Library != want || frame.File[0] != '<' && !filepath.IsAbs(frame.File) {
			t.Errorf("%s gives %+v", file, frame)
		}
	}
}

func TestTextIsReadOnlyFromSmallUnchangedFiles(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/train.py", "\uFEFFfirst\r\n\t second \r\n"+strings.Repeat("é ", 300)+"\n\xff\n")
	write(t, dir+"/huge.py", "x\n"+strings.Repeat("\n", maxFileBytes))
	write(t, dir+"/edited.py", "x\n")
	p := newPython(dir)
	edited := time.Now().Add(time.Millisecond)
	if err := errors.Join(syscall.Mkfifo(dir+"/pipe", 0o600), os.Chtimes(dir+"/edited.py", edited, edited)); err != nil {
		t.Fatal(err)
	}
	time.Sleep(time.Until(edited))
	for raw, want := range map[PythonFrame]string{
		{"1", "train.py", "f"}: "first", {"2", "train.py", "f"}: "second", {"3", "train.py", "f"}: strings.Repeat("é ", 99) + "é…", {"4", "train.py", "f"}: "\uFFFD",
		{"0", "train.py", "f"}: "", {"9", "train.py", "f"}: "", {"1", "huge.py", "f"}: "", {"1", "pipe", "f"}: "", {"1", "edited.py", "f"}: "", {"1", "absent.py", "f"}: "",
	} {
		if got := p.Stack([]PythonFrame{raw}).Frames[0].Text; got != want {
			t.Errorf("%v has the text %q", raw, got)
		}
	}
}

const nestedSource = `class Outer(Base):
    """It's
def wrong(): \""" """
    class Inner:
        async def forward(
    self,
):
            x = [1 for _ in "(#"]  # )'
# a comment
            def hook(): pass
            return \
x
    def forward(self): pass
def forward():
    pass
run(lambda: 1)`

func TestNamesAreQualifiedFromTheSource(t *testing.T) {
	scopes := findScopes(strings.Split(nestedSource, "\n"))
	for _, test := range []struct {
		line           int
		function, want string
	}{
		{8, "forward", "Outer.Inner.forward"},
		{8, "<listcomp>", "Outer.Inner.forward.<locals>.<listcomp>"},
		{10, "hook", "Outer.Inner.forward.<locals>.hook"},
		{10, "forward", "Outer.Inner.forward"},
		{12, "forward", "Outer.Inner.forward"},
		{13, "forward", "Outer.forward"},
		{15, "forward", "forward"},
		{1, "<module>", "<module>"},
		{16, "<lambda>", "<lambda>"},
		{13, "renamed", "renamed"},
	} {
		if got := qualify(scopes, test.line, test.function); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func FuzzSource(f *testing.F) {
	f.Add(nestedSource, 10)
	f.Fuzz(func(t *testing.T, source string, line int) {
		file := sourceFile{lines: strings.Split(source, "\n")}
		name, text := qualify(findScopes(file.lines), line, "hook"), file.text(max(1, line))
		if !strings.HasSuffix(name, "hook") || !utf8.ValidString(text) || utf8.RuneCountInString(text) > maxTextRunes {
			t.Error(name, text)
		}
	})
}

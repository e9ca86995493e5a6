package stacks

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAHungFileSystemCostsOneTimeoutAndOnlyTheText(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.py", "b.py"} {
		write(t, dir+"/"+name, "step()\n")
	}
	synctest.Test(t, func(t *testing.T) {
		p, server, start := newPython(dir), make(chan struct{}), time.Now()
		if readGuarded(&p.guard, "nothing", func() string { <-server; return "late" }) != "nothing" {
			t.Error("the hung read gave a result")
		}
		frames := p.Stack([]PythonFrame{{"1", "/env/lib/python3.12/site-packages/torch/x.py", "g"}, {"1", "a.py", "f"}}).Frames
		if frames[0].Text != "" || frames[0].Line.V != 1 || frames[0].Library != "" || frames[1].Library != "torch" || time.Since(start) != fileTimeout {
			t.Errorf("after %v, the frames are %+v and %+v", time.Since(start), frames[0], frames[1])
		}
		close(server)
		synctest.Wait()
		if text := p.Stack([]PythonFrame{{"1", "b.py", "f"}}).Frames[0].Text; text != "step()" {
			t.Errorf("once the file system answers, the text is %q", text)
		}
	})
}

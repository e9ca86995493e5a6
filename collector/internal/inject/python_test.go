package inject

import (
	"testing"
	"unicode/utf8"
)

func FuzzPythonStack(f *testing.F) {
	f.Add([]byte("12\x1f<stdin>\x1fModel.forward\x1e0\x1fa\xff/site-packages/\x1f\x1e"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var python pythonStacks
		python.code.Set("python_directory", t.TempDir())
		python.define(1, text)
		for _, frame := range python.slots[1].Frames {
			if frame.Function == "" || frame.Line.Valid && frame.Line.V < 1 || !utf8.ValidString(frame.File+" "+frame.Function+" "+frame.Library+" "+frame.Text) {
				t.Errorf("the hub would refuse %+v", frame)
			}
		}
	})
}

package convert

import (
	"io"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/google/pprof/profile"
	"github.com/gpudyno/gpudyno/schemas"
)

// Pprof writes the profile of a run in the gzipped format of `go tool pprof`.
func Pprof(out io.Writer, run string, from schemas.Profile) error {
	// These flags keep pprof from looking for a binary in which to find the symbols.
	mapping := &profile.Mapping{ID: 1, File: run, HasFunctions: true, HasFilenames: true, HasLineNumbers: true}
	to := &profile.Profile{DefaultSampleType: "gpu", Mapping: []*profile.Mapping{mapping}}
	for _, name := range []string{"gpu", "gpu_idle", "host"} {
		to.SampleType = append(to.SampleType, &profile.ValueType{Type: name, Unit: "nanoseconds"})
	}
	if from.Sampled {
		to.Comments = append(to.Comments, "The stacks are samples, so the times are estimates.")
	}
	if slices.ContainsFunc(from.Frames, func(f schemas.ProfileFrame) bool { return f.FirstLine }) {
		to.Comments = append(to.Comments, "Where the trace lacks the line that ran, a function's time is on its first line.")
	}
	functions := map[[2]string]*profile.Function{}
	for i, frame := range from.Frames {
		key := [2]string{frame.File, frame.Function}
		function := functions[key]
		if function == nil {
			// With an equal SystemName, pprof would take the name for C++, and cut out all in angle brackets, as of <module>.
			function = &profile.Function{ID: uint64(len(functions) + 1), Name: printable(qualifiedName(frame.Place)), Filename: printable(frame.File)}
			functions[key], to.Function = function, append(to.Function, function)
		}
		line := profile.Line{Function: function, Line: int64(frame.Line.V)}
		to.Location = append(to.Location, &profile.Location{ID: uint64(i + 1), Mapping: mapping, Line: []profile.Line{line}})
	}
	for _, stack := range from.Stacks {
		sample := &profile.Sample{Value: []int64{stack.GPUNS, stack.IdleNS, stack.HostNS}}
		for _, frame := range slices.Backward(stack.Frames) {
			sample.Location = append(sample.Location, to.Location[frame])
		}
		to.Sample = append(to.Sample, sample)
	}
	return to.Write(out)
}

// printable replaces the control characters of a name from a trace, which pprof would send to the terminal.
func printable(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return unicode.ReplacementChar
		}
		return r
	}, name)
}

// qualifiedName puts its module before a Python function, as in train.main, because pprof adds up functions of the same name.
func qualifiedName(place schemas.Place) string {
	module, isPython := strings.CutSuffix(place.File, ".py")
	if !isPython {
		return place.Function
	}
	return path.Base(strings.TrimSuffix(module, "/__init__")) + "." + place.Function
}

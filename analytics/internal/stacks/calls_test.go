package stacks

import (
	"strings"
	"testing"
)

func TestNoLaunchIsPlacedInAContainerOfModules(t *testing.T) {
	tree := NewTree()
	push := func(outer Stack, file, function string, line int32) Stack {
		return tree.Push(outer, tree.Number(Frame{File: "/env/site-packages/torch/nn/modules/" + file, Function: function, Line: line}))
	}
	line := tree.Push(0, tree.Number(Frame{Kind: Own, File: "train.py", Function: "train", Line: 1}))
	container := push(line, "container.py", "Sequential.forward", 1)
	conv, relu := push(container, "conv.py", "Conv2d.forward", 1), push(container, "activation.py", "ReLU.forward", 1)
	norm := push(line, "batchnorm.py", "_BatchNorm.forward", 1)
	var calls []Call
	for i, name := range []int32{1, 2, 3, 2, 4, 1} {
		calls = append(calls, Call{StartNS: int64(i) * 1e6, EndNS: int64(i)*1e6 + 5000, Name: name})
	}
	// The second call has only a sample beside it, in the container. No sample comes near the fifth.
	track := Sampled([]Sample{{1, 1, conv}, {1e6 + 9000, 1, container}, {2e6 + 1, 1, relu}, {3e6 + 1, 1, norm}, {5e6 + 1, 1, conv}})
	located := tree.Locate(calls, Contexts(calls), track)
	if got := tree.Blame(located[1]).Module; got != "BatchNorm" {
		t.Errorf("the second call is in %q, but the other of its name in BatchNorm", got)
	}
	if got := tree.Blame(container).Module; got != unknownModule {
		t.Errorf("a launch whose module is unknown counts for %q", got)
	}
}

func TestOnlySamplesInALaunchsOperatorNameALibrary(t *testing.T) {
	const product, norm, add, apartNS, callNS = 1, 2, 3, 1e6, 5000
	// sample lies this long after the start of a call, in the modules of a path.
	type sample struct {
		call, offsetNS int64
		modules        string
	}
	for name, test := range map[string]struct {
		samples []sample
		want    string // for the second call
	}{
		"in the call":               {[]sample{{1, 100, "MLP Linear"}}, "MLP Linear"},
		"just before it":            {[]sample{{1, -20_000, "MLP Linear"}}, "MLP Linear"},
		"just after it":             {[]sample{{1, callNS + 10_000, "MLP Dropout"}}, unknownModule},
		"long before it":            {[]sample{{1, -100_000, "MLP Dropout"}}, unknownModule},
		"more often after than in":  {[]sample{{1, -20_000, "MLP Linear"}, {1, 9000, "MLP Dropout"}, {1, 9001, "MLP Dropout"}}, "MLP Linear"},
		"between two of one kind":   {[]sample{{0, 100, "LayerNorm"}, {2, 100, "LayerNorm"}}, unknownModule},
		"in another of its name":    {[]sample{{3, 100, "Attention Linear"}}, unknownModule + " Linear"},
		"after another of its name": {[]sample{{3, callNS + 10_000, "Loss"}}, unknownModule},
		"others of its name differ": {[]sample{{3, 100, "Attention Linear"}, {5, 100, "Attention"}}, unknownModule},
	} {
		for _, trainer := range []bool{false, true} {
			tree := NewTree()
			outer, want := tree.Push(0, tree.Number(Frame{Kind: Own, File: "train.py", Function: "train", Line: 1})), test.want
			modules := func(stack Stack, names string) Stack {
				for class := range strings.FieldsSeq(names) {
					stack = tree.Push(stack, tree.Number(Frame{File: "/env/site-packages/zoo/model.py", Function: class + ".forward", Line: 1}))
				}
				return stack
			}
			if trainer {
				outer = modules(tree.Push(outer, tree.Number(Frame{File: "/env/site-packages/zoo/trainer.py", Function: "Trainer.fit", Line: 1})), "Net")
				want = "Net " + want
			}
			var calls []Call
			for i, name := range []int32{norm, product, norm, product, add, product, add} {
				calls = append(calls, Call{StartNS: int64(i) * apartNS, EndNS: int64(i)*apartNS + callNS, Name: name})
			}
			samples := []Sample{{100, 1, modules(outer, "LayerNorm")}, {6*apartNS + 100, 1, modules(outer, "Loss")}}
			for _, s := range test.samples {
				samples = append(samples, Sample{s.call*apartNS + s.offsetNS, 1, modules(outer, s.modules)})
			}
			stack := tree.Locate(calls, Contexts(calls), Sampled(samples))[1]
			var got []string
			for _, number := range tree.Numbers(stack) {
				if module := tree.frames[number].module(); module != "" {
					got = append(got, module)
				}
			}
			if line := tree.Blame(stack).Line; strings.Join(got, " ") != want || line == nil || *line != *tree.Blame(outer).Line {
				t.Errorf("%s: the call is in %s at %v, want %s", name, tree.text(stack), line, want)
			}
		}
	}
}

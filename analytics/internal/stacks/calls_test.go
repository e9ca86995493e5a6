package stacks

import "testing"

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

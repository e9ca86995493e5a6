package stacks

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func (t *Tree) text(s Stack) string {
	var names []string
	for _, number := range t.Numbers(s) {
		names = append(names, t.frames[number].Function)
	}
	return strings.Join(names, ">")
}

func (t *Tree) spans(track Track) (all []string) {
	for span := range track.Spans(math.MinInt64, math.MaxInt64) {
		all = append(all, fmt.Sprintf("%d-%d %s", span.StartNS, span.EndNS, t.text(span.Stack)))
	}
	return all
}

func TestAnAnnotationOutlastsTheFunctionThatBeganIt(t *testing.T) {
	tree := NewTree()
	named := func(name string, start, end int64) Range {
		return Range{StartNS: start, EndNS: end, Frame: tree.Number(Frame{Function: name})}
	}
	track := tree.Nest([]Range{named("work", 30, 40), named("range", 15, 50), named("enter", 10, 20), named("main", 0, 60), named("later", 70, 80)})
	want := []string{"0-10 main", "10-15 main>enter", "15-20 main>enter>range", "20-30 main>range", "30-40 main>range>work", "40-50 main>range", "50-60 main", "70-80 later"}
	if diff := cmp.Diff(want, tree.spans(track)); diff != "" {
		t.Error(diff)
	}
}

func TestRangesThatOverlapWithoutEndMakeFewStacks(t *testing.T) {
	const requests, atOnce = 3000, 300
	tree := NewTree()
	var ranges []Range
	for i := range int64(requests) {
		ranges = append(ranges, Range{StartNS: 10 * i, EndNS: 10*(i+atOnce) + 5, Frame: tree.Number(Frame{Kind: OwnRange, Function: fmt.Sprint(i)})})
	}
	track := tree.Nest(ranges)
	for i := range int64(requests) {
		if line := tree.Blame(track.At(10*i + 7)).Line; line == nil || line.Function != fmt.Sprint(i) {
			t.Fatalf("request %d is taken for %v", i, line)
		}
	}
	if len(tree.nodes) > 10*requests {
		t.Errorf("%d ranges make %d stacks", requests, len(tree.nodes))
	}
}

func TestALateSampleCoversItsPeriodButNoPause(t *testing.T) {
	const ms = 1_000_000
	tree := NewTree()
	stack := func(name string) Stack { return tree.Push(0, tree.Number(Frame{Function: name})) }
	track := Sampled([]Sample{{5 * ms, 5 * ms, stack("a")}, {105 * ms, 100 * ms, stack("late")}, {1005 * ms, 5 * ms, stack("b")}})
	want := []string{"2500000-7500000 a", "7500000-107500000 late", "1002500000-1007500000 b"}
	if diff := cmp.Diff(want, tree.spans(track)); diff != "" {
		t.Error(diff)
	}
}

func TestTheBackwardThreadWorksForItsCaller(t *testing.T) {
	const ms = 1_000_000
	tree := NewTree()
	stack := func(kind Kind, name string) Stack {
		return tree.Push(0, tree.Number(Frame{Kind: kind, Function: name}))
	}
	caller := Sampled([]Sample{{5 * ms, 5 * ms, stack(Own, "train")}, {10 * ms, 5 * ms, stack(Own, "train")}, {15 * ms, 5 * ms, stack(Own, "train")}})
	track := tree.WorkingFor(Sampled([]Sample{{10 * ms, 5 * ms, stack(Library, "hook")}, {15 * ms, 5 * ms, stack(Own, "recompute")}}), caller)
	for ns, want := range map[int64]string{5 * ms: "train", 10 * ms: "train>hook", 15 * ms: "recompute"} {
		if got := tree.text(track.At(ns)); got != want {
			t.Errorf("at %d the stack is %q, want %q", ns, got, want)
		}
	}
}

func TestFramesAreTheUsersOrALibrarys(t *testing.T) {
	for name, want := range map[string]Kind{
		"train.py(3): main":                                      Own,
		"profile.py(1): <module>":                                Own,
		"mylab/data/loader.py(12): read":                         Own,
		"/src/torch/notes.py(12): read":                          Own,
		"<ipython-input-3-1f>(2): <module>":                      Own,
		"threading.py(1032): _bootstrap":                         Library,
		"torch/nn/modules/module.py(1): _call_impl":              Library,
		`C:\Python\Lib\site-packages\mylab\model.py(1): forward`: Library,
		"/tmp/torchinductor_root/ab/cabc.py(90): call":           Library,
		"<frozen os>(680): __getitem__":                          Library,
		"<built-in function len>":                                Library,
		"nn.Module: Linear_12":                                   LibraryRange,
	} {
		if got := ParseFrame(name, true).Kind; got != want {
			t.Errorf("%s is of kind %d, want %d", name, got, want)
		}
	}
}

func FuzzParseStack(f *testing.F) {
	f.Add("torch/utils/data/dataloader.py(7): __next__;train.py(25): step;nn.Module: A_1;<built-in method item of Tensor object at 0x1>;")
	f.Fuzz(func(t *testing.T, text string) {
		tree := NewTree()
		stack := tree.ParseStack(text)
		if (tree.Blame(stack).Line != nil) != tree.HasOwnCode(stack) || len(tree.Numbers(stack)) > strings.Count(text, ";")+1 {
			t.Errorf("%q gives the stack %s", text, tree.text(stack))
		}
	})
}

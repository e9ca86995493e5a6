package stacks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Activity is a kind of work on the host that has advice of its own. The rules know these values.
type Activity string

// The activities.
const (
	Collecting    Activity = "garbage collection"
	Compiling     Activity = "compilation"
	Checkpointing Activity = "checkpoint"
	// AwaitingWorkers is a DataLoader whose workers are late, and Loading one that has none.
	AwaitingWorkers Activity = "loader with workers"
	Loading         Activity = "loader"
	Tokenizing      Activity = "tokenizer"
	Logging         Activity = "logging"
	// Reading is any other library that reads or prepares input.
	Reading Activity = "input"
	// Fetching is JAX's wait for a result, for which it makes no blocking call.
	Fetching Activity = "a result from the GPU"
	// The rest is the framework's own time to prepare launches.
	Optimizing  Activity = "optimizer"
	Generating  Activity = "generate"
	Dispatching Activity = "model"
	// PassingArguments is a call of a function that JAX has compiled. It launches nothing until its arguments are on their way to the GPU.
	PassingArguments Activity = "a jitted call's arguments"
)

// activities are in order of precedence: a tokenizer that runs inside a DataLoader is mended by giving the loader workers.
// frame matches a library's frame as "FILE FUNCTION". text matches the user's line, for calls of compiled code, which has no frames.
var activities = []struct {
	activity    Activity
	frame, text *regexp.Regexp
}{
	{Collecting, regexp.MustCompile(` <garbage collector>$|^ collect$`), regexp.MustCompile(`\bgc\.collect\(`)},
	{Compiling, regexp.MustCompile(`^torch/_dynamo/convert_frame\.py|^torch/_inductor/(compile_fx|async_compile)\.py|^triton/compiler/compiler\.py .*\bcompile$|` +
		`^triton/runtime/autotuner\.py .*_bench$|^jax/_src/compiler\.py|^jax/_src/interpreters/mlir\.py|^jax/_src/pjit\.py .*\b_infer_params|` +
		` (backend_compile\w*|trace_to_jaxpr\w*|lower_sharding_computation)$`), nil},
	{Checkpointing, regexp.MustCompile(`^torch/serialization\.py _?save$|^safetensors/.* save|^torch/distributed/checkpoint/|^orbax/|[ .]_?(save_(checkpoint|pretrained|state)|remove_checkpoint)$`), nil},
	{AwaitingWorkers, regexp.MustCompile(`^torch/utils/data/dataloader\.py (_MultiProcessingDataLoaderIter\.|_(try_)?get_data$)|#_MultiProcessingDataLoaderIter`), nil},
	{Loading, regexp.MustCompile(`^torch/utils/data/dataloader\.py|#_SingleProcessDataLoaderIter`), nil},
	{Tokenizing, regexp.MustCompile(`^transformers/tokenization_|^(tokenizers|tiktoken|sentencepiece)/`), regexp.MustCompile(`\btokenizer(\.(en|de)code\w*)?\(`)},
	{Fetching, regexp.MustCompile(`^jax/_src/array\.py (\w+\.)?(_value|tolist|__(array|float|int|bool|complex|index|str|repr|format)__)$|^jax/_src/api\.py (block_until_ready|device_get)$`),
		regexp.MustCompile(`\.block_until_ready\(`)},
	{Logging, regexp.MustCompile(`^(logging|tqdm|wandb|mlflow|tensorboardX?|rich|loguru|torch/utils/tensorboard)/|lightning\w*/(.*/)?(loggers|progress)/|^ print$`), regexp.MustCompile(`^print\(`)},
	{Reading, regexp.MustCompile(`^(webdataset|grain|torchdata|albumentations|nvidia/dali|tensorflow/python/data|torchvision/(datasets|transforms)|pandas/io/parsers)/|` +
		`^datasets/\w+_dataset\.py (\w+\.)?(__getitems?__|__iter__|iter)$|^PIL/Image(File)?\.py (open|ImageFile\.load)$|^numpy/lib/_?npyio\w*\.py (load|loadtxt)$`), nil},
	{PassingArguments, regexp.MustCompile(`^ PjitFunction\(`), nil},
}

// progressLoop matches the function in which a progress bar waits for the next of the items that it counts.
var progressLoop = regexp.MustCompile(`^(tqdm|rich)/.*[ .](__iter__|track)$`)

// frameworkWork returns the Activity of a library's frame that runs the model, or "".
func frameworkWork(file, function string) Activity {
	switch {
	case strings.HasPrefix(file, "torch/optim/"):
		return Optimizing
	case file == "transformers/generation/utils.py":
		return Generating
	case file == "torch/nn/modules/module.py", function == runsBackward:
		return Dispatching
	}
	return ""
}

// unknownModule stands for a module that no sample has shown.
const unknownModule = "(unknown)"

// unknownFrames stands for the frames inside a model that no sample has shown.
var unknownFrames = Frame{Function: "<unknown>"}

// runsBackward is the function in which PyTorch waits for the backward pass.
const runsBackward = "_engine_run_backward"

// plumbing matches the library functions that only pass a call on.
var plumbing = regexp.MustCompile(`(^|\.)(_call_impl|_wrapped_call_impl|decorate_context|decorate_autocast|_?wrap(per|ped)?\w*|inner|_?fn|func|next|apply|__call__|<\w+>)$`)

// Blame says what is responsible for the time in a stack.
type Blame struct {
	// Line is the user's innermost line, or without one the innermost range that the user named. It is nil if there is neither.
	Line *Frame
	// Caller is the user's line that began the Activity, if that is not Line. A DataLoader calls back into the user's dataset.
	// It is nil for a line that hands the loop to a trainer, as that line begins everything.
	Caller *Frame
	// Inside names the library function that Caller, or else Line, was in. Module is the class of the innermost module.
	Inside, Module string
	Activity       Activity
	// Backward marks the backward pass, whose kernels the lines of the forward pass are responsible for.
	Backward bool
	// place is the part of the stack that lasts for more than one operator: up to the user's line, its Part, or the start of the backward pass.
	place Stack
}

// Blame explains a stack. The result is shared, and must not be changed.
func (t *Tree) Blame(s Stack) *Blame {
	if known := t.blames[s]; known != nil {
		return known
	}
	b, numbers := &Blame{place: s}, t.Numbers(s)
	t.blames[s] = b
	line := t.innermost(numbers, func(f *Frame) bool { return f.Kind == Own })
	if line < 0 {
		line = t.innermost(numbers, func(f *Frame) bool { return f.Kind == OwnRange })
	}
	if line >= 0 {
		b.Line = new(t.frames[numbers[line]])
	}
	if at := t.innermost(numbers, func(f *Frame) bool { return f.module() != "" }); at >= 0 {
		if b.Module = t.frames[numbers[at]].module(); t.betweenModules(s) {
			b.Module = unknownModule
		}
	}
	backward := t.innermost(numbers, func(f *Frame) bool { return f.Kind == Library && f.Function == runsBackward })
	b.Backward = backward >= 0 || b.Line != nil && strings.Contains(b.Line.Text, ".backward(")
	var began, part int
	if b.Activity, began = t.activity(numbers, line); began >= 0 {
		b.Inside = t.frames[numbers[began]].describe()
		if caller := t.innermost(numbers[:began], func(f *Frame) bool { return f.Kind == Own }); caller >= 0 && caller != line {
			if t.trainerAfter(numbers, caller) < 0 {
				b.Caller = new(t.frames[numbers[caller]])
			} else {
				b.Inside = t.inside(numbers[line+1:])
			}
		}
	} else {
		b.Inside = t.inside(numbers[line+1:])
		if at := t.innermost(numbers, func(f *Frame) bool { return t.traitsOf(f).framework != "" }); at > line && b.Activity == "" {
			b.Activity = t.traitsOf(&t.frames[numbers[at]]).framework
		}
	}
	if trainer := t.trainerAfter(numbers, line); trainer >= 0 && b.Line.Kind == Own {
		if began > trainer {
			b.Line.Part, part = t.frames[numbers[began]].qualifiedName(), began
		} else {
			b.Line.Part, part = t.partOfTrainer(numbers, trainer)
		}
	}
	for int(t.nodes[b.place].depth) > max(line, part, backward)+1 {
		b.place = t.nodes[b.place].parent
	}
	return b
}

// inside names the innermost of a library's functions that does more than pass a call on. One with a file says more than
// a built-in function, and that more than a range.
func (t *Tree) inside(numbers []int32) string {
	for _, tells := range []func(*Frame) bool{
		func(f *Frame) bool { return f.Kind == Library && f.File != "" && !t.traitsOf(f).plumbing },
		func(f *Frame) bool { return f.Kind == Library && !t.traitsOf(f).plumbing },
		func(f *Frame) bool { return f.Kind == LibraryRange },
	} {
		if at := t.innermost(numbers, tells); at >= 0 {
			return t.frames[numbers[at]].describe()
		}
	}
	return ""
}

// Activities lists those that any stack was in.
func (t *Tree) Activities() []Activity {
	found := []Activity{}
	for i := range t.frames {
		traits := t.traitsOf(&t.frames[i])
		activity := traits.framework
		if traits.activity < len(activities) {
			activity = activities[traits.activity].activity
		}
		if activity != "" && !slices.Contains(found, activity) {
			found = append(found, activity)
		}
	}
	return found
}

// innermost returns the position of the last frame that matches, or -1.
func (t *Tree) innermost(numbers []int32, matches func(*Frame) bool) int {
	for i, number := range slices.Backward(numbers) {
		if matches(&t.frames[number]) {
			return i
		}
	}
	return -1
}

// frameTraits is what patterns say of a frame. activity is an index into activities, or their number for none.
type frameTraits struct {
	activity  int
	framework Activity
	plumbing  bool
	trainer   bool
}

func (t *Tree) traitsOf(f *Frame) frameTraits {
	traits, known := t.traits[*f]
	if known {
		return traits
	}
	name := f.shortFile() + " " + f.Function
	for _, a := range activities {
		if f.Kind == Own && a.text != nil && a.text.MatchString(f.Text) || f.Kind != Own && f.Kind != OwnRange && a.frame.MatchString(name) {
			break
		}
		traits.activity++
	}
	if f.Kind == Library {
		if progressLoop.MatchString(name) {
			traits.activity = len(activities)
		}
		traits.framework, traits.plumbing = frameworkWork(f.shortFile(), f.Function), plumbing.MatchString(f.Function)
		traits.trainer = trainerLoop.MatchString(name)
	}
	t.traits[*f] = traits
	return traits
}

// activity also returns the position of the library's frame with which it began, or -1. line is the position of the user's line.
func (t *Tree) activity(numbers []int32, line int) (found Activity, began int) {
	best, began := len(activities), -1
	for i, number := range numbers {
		// The text of an outer line says little: print(train()) does not spend its time printing.
		if f := &t.frames[number]; f.Kind != Own || i == line && i == len(numbers)-1 {
			// A logging library that calls the user's code, as a decorator or a sweep's agent does, is not logging then.
			if activity := t.traitsOf(f).activity; activity < best && (i >= line || activities[activity].activity != Logging) {
				best, began = activity, i
			}
		}
	}
	if began < 0 {
		return "", -1
	}
	if began == line {
		began = -1
	}
	return activities[best].activity, began
}

// describe names a library's frame for a reader.
func (f Frame) describe() string {
	switch {
	case f.File == "":
		return f.Function
	case strings.Contains(f.File, "/torchinductor_"):
		return "the code that torch.compile generated"
	case f.Line == 0 || f.FirstLine:
		return f.Function + " (" + f.shortFile() + ")"
	}
	return fmt.Sprintf("%s (%s:%d)", f.Function, f.shortFile(), f.Line)
}

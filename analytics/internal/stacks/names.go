package stacks

import (
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// standardModules is sys.stdlib_module_names of Python 3.11, without most private modules.
//
//go:embed stdlib.txt
var standardModules string

// commonPackages are those that ML programs often have on their stacks. Profilers cut off the folder that a package is
// installed in, so only its name tells it from the user's own.
const commonPackages = `torch torchvision torchaudio torchmetrics torchrec torchao torchtune torchdata torch_geometric torch_xla functorch
	triton apex fairscale deepspeed transformer_engine flash_attn flashinfer xformers bitsandbytes fbgemm_gpu einops timm kornia
	transformers diffusers datasets accelerate peft trl tokenizers safetensors huggingface_hub sentence_transformers tiktoken sentencepiece
	lightning lightning_fabric lightning_utilities pytorch_lightning composer ignite ray vllm sglang tensorrt_llm
	jax jaxlib flax optax orbax haiku equinox chex grain tensorflow keras cupy numba nvidia
	numpy scipy pandas pyarrow sklearn PIL cv2 albumentations webdataset fsspec sympy
	wandb mlflow tensorboard tensorboardX tqdm rich loguru absl hydra omegaconf click typer fire typing_extensions
	IPython ipykernel traitlets tornado zmq uvloop uvicorn starlette fastapi pydantic pytest _pytest pluggy`

var libraries = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(standardModules + " " + commonPackages) {
		names[name] = true
	}
	return names
})

var (
	pythonFrame = regexp.MustCompile(`^(.+)\((\d{1,9})\): (.+)$`)
	builtIn     = regexp.MustCompile(`^<built-in (?:function|method) (\w+)(?: of (\w{1,30}) object)?`)
	installed   = regexp.MustCompile(`^.*/(?:site-packages|dist-packages|lib/python[\d.]*)/`)
	// generated matches the folders in which compilers keep the Python code that they write.
	generated = regexp.MustCompile(`^<|/torchinductor_|/torch_compile_cache/|/\.triton/`)
	// frameworkRange matches the annotations that libraries make by themselves.
	frameworkRange = regexp.MustCompile(`^(?:ProfilerStep#|Optimizer\.|enumerate\(DataLoader\)|DistributedDataParallel\.|DataParallel\.|FSDP::|FullyShardedDataParallel\.|` +
		`Torch-Compiled Region|TorchDynamo |CompiledFunction|CompiledFxGraph|## Call CompiledFxGraph|\[pl\]|nccl|NCCL|gloo:|c10d::|aten::|autograd::|torch::|` +
		`cublas|cuBLAS|cudnn|cuDNN|cub::|thrust::|Xla|TSL:|Thunk:|PjitFunction|H2D Dispatch|backend_compile|trace_to_jaxpr|lower_sharding_|` +
		`execute_(?:\d+_)?(?:context|new)_|gpu_model_runner: )|dynamo_timed\)$`)
	// stepRange matches the annotation of a whole step, which says nothing about where in the step the program is.
	stepRange = regexp.MustCompile(`(?i)^(?:ProfilerStep#\d+|(?:train(?:ing)?[ _])?(?:step|iter|iteration)[ _#:]*\d*)$`)
)

// modulePrefix starts the frame that PyTorch's profiler adds for the call of a module, such as "nn.Module: Linear_3".
const modulePrefix = "nn.Module: "

// ParseFrame reads a frame as PyTorch's profiler names it, such as "model.py(12): forward".
func ParseFrame(name string, firstLine bool) Frame {
	if strings.HasPrefix(name, modulePrefix) {
		// The number tells instances apart, and a profile wants them together.
		return Frame{Kind: LibraryRange, Function: strings.TrimSuffix(strings.TrimRight(name, "0123456789"), "_")}
	}
	if match := builtIn.FindStringSubmatch(name); match != nil {
		if owner := match[2]; owner != "" && owner != "type" && owner != "PyCapsule" {
			return Frame{Function: owner + "." + match[1]}
		}
		return Frame{Function: match[1]}
	}
	match := pythonFrame.FindStringSubmatch(name)
	if match == nil {
		return Frame{Function: name}
	}
	line, _ := strconv.Atoi(match[2]) // the pattern has checked it
	f := Frame{File: match[1], Function: match[3], Line: int32(line), FirstLine: firstLine}
	file := strings.ReplaceAll(f.File, `\`, "/")
	top, _, inFolder := strings.Cut(file, "/")
	// A user's script may be named like a module of Python's, as profile.py is.
	script := !inFolder && f.Function == "<module>"
	notebook := strings.HasPrefix(file, "<ipython-input-")
	if notebook || !generated.MatchString(file) && !installed.MatchString(file) && (script || !libraries()[strings.TrimSuffix(top, ".py")]) {
		f.Kind = Own
	}
	return f
}

// ParseStack reads the argument "Call stack" of an operator, which lists the frames from the innermost.
func (t *Tree) ParseStack(text string) (stack Stack) {
	for _, name := range slices.Backward(strings.Split(text, ";")) {
		if name = strings.TrimSpace(name); name != "" {
			stack = t.Push(stack, t.Number(ParseFrame(name, false)))
		}
	}
	return stack
}

// Annotation returns the frame of a named range. ok is false for a range that only marks a step.
func Annotation(name string) (f Frame, ok bool) {
	if frameworkRange.MatchString(name) {
		return Frame{Kind: LibraryRange, Function: name}, !stepRange.MatchString(name)
	}
	return Frame{Kind: OwnRange, Function: name}, !stepRange.MatchString(name)
}

// shortFile returns a library's file without the folder that the library is installed in.
func (f Frame) shortFile() string {
	return installed.ReplaceAllString(strings.ReplaceAll(f.File, `\`, "/"), "")
}

// module returns the class of the module that a frame is the call of, or "".
func (f Frame) module() string {
	if f == unknownFrames {
		return unknownModule
	}
	if class, found := strings.CutPrefix(f.Function, modulePrefix); found {
		return class
	}
	if class, found := strings.CutSuffix(f.Function, ".forward"); found && !strings.HasSuffix(class, "<locals>") && !strings.HasSuffix(class, "CompiledFunction") {
		// BatchNorm2d, for one, inherits its forward from _BatchNorm.
		return strings.TrimLeft(class[strings.LastIndexByte(class, '.')+1:], "_")
	}
	return ""
}

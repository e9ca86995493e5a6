package analytics_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// script is a Python program whose stack is known at every moment. Its times are microseconds.
type script struct {
	program
	stack   []schemas.StackFrame
	changes []stackChange
}

type stackChange struct {
	at    int64
	stack []schemas.StackFrame
}

func own(line int32, text string) schemas.StackFrame {
	return schemas.StackFrame{File: "/src/train.py", Line: some32(line), Function: "train", Text: text}
}

func library(file, function string) schemas.StackFrame {
	top, _, _ := strings.Cut(file, "/")
	return schemas.StackFrame{File: "/venv/lib/python3.12/site-packages/" + file, Line: some32(100), Function: function, Library: top}
}

// in runs body with more frames on the stack.
func (s *script) in(body func(), frames ...schemas.StackFrame) {
	outer := s.stack
	s.stack = slices.Concat(outer, frames)
	s.changes = append(s.changes, stackChange{s.hostAt, s.stack})
	body()
	s.stack, s.changes = outer, append(s.changes, stackChange{s.hostAt, outer})
}

func (s *script) busy(length int64) func() { return func() { s.hostAt += length } }

func (s *script) launches(length int64, names ...string) func() {
	return func() {
		for _, name := range names {
			s.launch(name, length)
		}
	}
}

// storeScript stores 200 steps as `gpudyno run` would, with a sample about every 5 ms.
func storeScript(t *testing.T, c *client.Client, run string, step func(*script)) schemas.Scope {
	t.Helper()
	s := script{program: program{timeline: &timeline{device: h100}}}
	for n := range 200 {
		s.within(fmt.Sprint("step ", n), func() { step(&s) })
	}
	return s.store(t, c, run)
}

func (s *script) store(t *testing.T, c *client.Client, run string) schemas.Scope {
	t.Helper()
	var samples []schemas.StackSample
	var frames []schemas.StackFrame
	ids, random := map[string]int64{}, rand.New(rand.NewPCG(1, 2))
	for at, previous := int64(5000), int64(0); at < s.hostAt; previous, at = at, at+4500+random.Int64N(1000) {
		next, _ := slices.BinarySearchFunc(s.changes, at+1, func(c stackChange, at int64) int { return cmp.Compare(c.at, at) })
		stack := s.changes[next-1].stack
		if key := fmt.Sprint(stack); ids[key] == 0 {
			ids[key] = int64(len(ids) + 1)
			for depth, frame := range stack {
				frame.StackID, frame.Depth = ids[key], int32(depth)
				frames = append(frames, frame)
			}
		}
		samples = append(samples, schemas.StackSample{TimeNS: 1000 * at, PeriodNS: 1000 * (at - previous), PID: some64(1), StackID: ids[fmt.Sprint(stack)]})
	}
	hubtest.Store(t, c, schemas.Source{Kind: "cupti", Run: run}, func(to *collector.Source) error {
		return cmp.Or(collector.Publish(t.Context(), to, s.device), collector.Publish(t.Context(), to, s.ops...), collector.Publish(t.Context(), to, s.host...),
			collector.Publish(t.Context(), to, frames...), collector.Publish(t.Context(), to, samples...))
	})
	return schemas.Scope{Runs: []string{run}}
}

func mustFind(t *testing.T, r schemas.Report, rule string) schemas.Finding {
	t.Helper()
	f, found := findingOf(r, rule)
	if !found {
		t.Fatalf("there is no finding %s: %s", rule, r.Summary)
	}
	return f
}

func expectWhere(t *testing.T, f schemas.Finding, want ...string) {
	t.Helper()
	var got []string
	for _, c := range f.Where {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s:%d %s %s", c.File, c.Line.V, cmp.Or(c.Part, c.Text, c.Function), c.Inside)))
	}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s: %s", f.Rule, diff)
	}
}

func TestSamplesNameTheLinesOfALiveRun(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeScript(t, c, "live", func(s *script) {
		s.in(s.busy(9000), own(25, "ids = next(loader)"), library("torch/utils/data/dataloader.py", "_BaseDataLoaderIter.__next__"), own(8, "return decode(self.files[i])"))
		// No line but the first and the last lasts as long as the time between two samples.
		s.in(func() {
			for range 20 {
				s.in(s.launches(100, "ampere_sgemm_128x64_nn", "softmax"), library("model/layers.py", "Attention.forward"))
				s.in(s.launches(50, "ampere_sgemm_64x64_nn", "activation"), library("model/layers.py", "MLP.forward"))
			}
		}, own(26, "loss = model(ids)"))
		s.in(s.launches(100, slices.Repeat([]string{"update"}, 20)...), own(27, "optimizer.step()"))
		s.in(func() { s.sync("cudaStreamSynchronize") }, own(28, "log(loss.item())"))
	}))
	stall := mustFind(t, r, "input_stall")
	expectWhere(t, stall, "/src/train.py:25 ids = next(loader) _BaseDataLoaderIter.__next__ (torch/utils/data/dataloader.py:100)",
		"/src/train.py:8 return decode(self.files[i])")
	if !strings.Contains(stall.Evidence, "`train.py:25`") || !strings.Contains(r.Summary, "DataLoader") {
		t.Errorf("the stall is not named: %s %s", r.Summary, stall.Evidence)
	}
	expectWhere(t, mustFind(t, r, "host_sync"), "/src/train.py:28 log(loss.item())")
	expectWhere(t, mustFind(t, r, "no_tensor_cores"), "/src/train.py:26 loss = model(ids) Attention.forward (model/layers.py:100)")

	shares := map[string]float64{}
	for _, line := range r.Lines {
		shares[fmt.Sprint(line.Line.V)] = line.SharePct
	}
	for _, module := range r.Modules {
		shares[module.Module] = module.SharePct
	}
	for name, want := range map[string]float64{"25": 0, "26": 75, "27": 25, "Attention": 50, "MLP": 25} {
		if got, listed := shares[name]; !listed || !near(schemas.Some(got), want, 3) {
			t.Errorf("%s has %.1f%% of the GPU's time, want %v", name, got, want)
		}
	}
	if result, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT activity FROM (" + stall.SQL + ")"}); err != nil || !strings.Contains(fmt.Sprint(result), "train.py:25") {
		t.Errorf("the finding's query gives %v, %v", result, err)
	}
}

func TestASynchronizationHiddenBehindAnotherIsNamedToo(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeScript(t, c, "two", func(s *script) {
		s.in(s.busy(9000), own(25, "ids = next(loader)"))
		s.in(func() { s.busy(6000)(); s.sync("cudaStreamSynchronize"); s.busy(6000)() }, own(26, "assert ids.max() < n"))
		s.in(s.launches(1000, slices.Repeat([]string{"update"}, 30)...), own(27, "loss = model(ids)"))
		s.in(func() { s.sync("cudaStreamSynchronize") }, own(28, "log(loss.item())"))
	}))
	expectWhere(t, mustFind(t, r, "host_sync"), "/src/train.py:28 log(loss.item())", "/src/train.py:26 assert ids.max() < n")
}

func TestStacksChooseTheAdviceForAStall(t *testing.T) {
	c := hubtest.Open(t)
	loader := library("torch/utils/data/dataloader.py", "_BaseDataLoaderIter.__next__")
	tokenizer := library("transformers/tokenization_utils_base.py", "PreTrainedTokenizerBase.__call__")
	for name, test := range map[string]struct {
		frames       []schemas.StackFrame
		rule, advice string
	}{
		"workers":             {[]schemas.StackFrame{loader, library("torch/utils/data/dataloader.py", "_MultiProcessingDataLoaderIter._next_data")}, "input_stall", "do not keep up"},
		"tokenizer":           {[]schemas.StackFrame{tokenizer}, "input_stall", "Tokenize"},
		"tokenizer in loader": {[]schemas.StackFrame{loader, tokenizer}, "input_stall", "Load the"},
		"checkpoint":          {[]schemas.StackFrame{library("torch/serialization.py", "save")}, "input_stall", "async_save"},
		"logging":             {[]schemas.StackFrame{library("wandb/sdk/wandb_run.py", "Run.log")}, "input_stall", "Log once"},
		"collector":           {[]schemas.StackFrame{loader, {Function: schemas.GarbageCollector, Library: "python"}}, "input_stall", "gc.freeze"},
		"compiler":            {[]schemas.StackFrame{library("torch/_dynamo/convert_frame.py", "_compile")}, "startup", "warm-up"},
		"optimizer":           {[]schemas.StackFrame{library("torch/optim/adam.py", "adam")}, "input_stall", "fused=True"},
		"generate":            {[]schemas.StackFrame{library("transformers/generation/utils.py", "GenerationMixin._sample")}, "launch_bound", "cache_implementation"},
		"lightning's logger":  {[]schemas.StackFrame{library("pytorch_lightning/loggers/csv_logs.py", "CSVLogger.save")}, "input_stall", "Log once"},
		"other work":          {[]schemas.StackFrame{library("scipy/linalg.py", "solve")}, "input_stall", "Make this work shorter"},
	} {
		f := mustFind(t, report(t, c, storeScript(t, c, name, func(s *script) {
			s.in(s.busy(3000), append([]schemas.StackFrame{own(5, "work()")}, test.frames...)...)
			s.in(s.launches(500, "first", "second"), own(6, "model(x)"))
		})), test.rule)
		if !strings.Contains(f.Action, test.advice) || len(f.Where) != 1 || f.Where[0].Line != some32(5) {
			t.Errorf("%s: at %v, the advice is %q, want %q", name, f.Where, f.Action, test.advice)
		}
	}
}

// waiting waits for the GPU in each step, inside the ranges that mark adds.
func waiting(mark func(p *program, start int64)) []func(*timeline) {
	return loop(func(p *program) {
		p.hostAt += 900
		p.launch("kernel", 900)
		start := p.hostAt
		p.sync("cudaStreamSynchronize")
		mark(p, start)
	})
}

func TestImportedStacksAndRangesSayWhere(t *testing.T) {
	c := hubtest.Open(t)
	for name, test := range map[string]struct {
		mark func(p *program, start int64)
		want []string
	}{
		"python frames": {func(p *program, start int64) {
			for _, frame := range []string{"train.py(3): <module>", "eval/metrics.py(40): accuracy", "torchmetrics/metric.py(7): compute", "<built-in method item of Tensor object at 0x7f>"} {
				p.call(schemas.HostPython, frame, start, p.hostAt)
			}
		}, []string{"eval/metrics.py:40 accuracy compute (torchmetrics/metric.py)"}},
		"call stack": {func(p *program, start int64) {
			p.call(schemas.HostOperator, "aten::item", start, p.hostAt).Metadata =
				`{"Call stack":"/opt/conda/lib/python3.8/site-packages/torch/_tensor.py(560): __format__;/src/train.py(61): log;/src/train.py(90): <module>;"}`
		}, []string{"/src/train.py:61 log __format__ (torch/_tensor.py:560)"}},
		"ranges": {func(p *program, start int64) {
			p.call(schemas.HostAnnotation, "fetch result", start, p.hostAt)
			p.call(schemas.HostAnnotation, "nccl:barrier", start, p.hostAt)
		}, []string{":0 fetch result nccl:barrier"}},
		"only libraries": {func(p *program, start int64) { p.call(schemas.HostPython, "vllm/engine.py(9): step", start, p.hostAt) }, nil},
		"nothing":        {func(*program, int64) {}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := mustFind(t, report(t, c, storeRun(t, c, name, waiting(test.mark)...)), "host_sync")
			if expectWhere(t, f, test.want...); f.Where == nil {
				t.Error("where is null, want a list")
			}
		})
	}
}

func TestFixingALoaderLeavesTheFrameworksStalls(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeScript(t, c, "both", func(s *script) {
		s.in(s.busy(6000), own(5, "next(loader)"), library("torch/utils/data/dataloader.py", "_BaseDataLoaderIter.__next__"))
		s.in(s.launches(10, "forward"), own(6, "model(x)"))
		s.in(s.busy(4000), own(7, "optimizer.step()"), library("torch/optim/adam.py", "adam"))
		s.in(s.launches(10, "update"), own(7, "optimizer.step()"))
	}))
	if f := mustFind(t, r, "input_stall"); !near(f.SavingPct, 60, 2) {
		t.Errorf("workers are said to save %v%%, want 60", f.SavingPct.V)
	}
}

func TestALineHasTheIdleTimeOfEachGPUOfItsProcess(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeRun(t, c, "two", func(l *timeline) {
		p := &program{timeline: l}
		p.launch("only at the start", 1)
		for range 11 {
			p.call(schemas.HostPython, "train.py(9): load", p.hostAt, p.hostAt+3000)
			p.hostAt += 3000
			p.launch("kernel", 1).Device = 1
		}
	}))
	if len(r.Lines) != 1 || !near(schemas.Some(float64(r.Lines[0].IdleNS)/1e6), 30, 0.1) {
		t.Errorf("the lines are %+v, want one with the 30 ms between the ops of the second GPU", r.Lines)
	}
}

func TestTheQueryOfStallsInManyRangesIsShort(t *testing.T) {
	const requests = 2000
	c := hubtest.Open(t)
	stall := mustFind(t, report(t, c, storeRun(t, c, "server", func(l *timeline) {
		p := &program{timeline: l}
		p.launch("kernel", 50)
		for n := range requests {
			p.work(fmt.Sprint("request ", n), 2000)
			p.launch("kernel", 50)
		}
		p.call(schemas.HostPython, "uvicorn/server.py(1): run", 0, p.hostAt)
	})), "input_stall")
	if len(stall.SQL) > 100_000 {
		t.Errorf("the query has %d bytes", len(stall.SQL))
	}
	result, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT 'in ' || sum(stalls) || ' stalls' FROM (" + stall.SQL + ")"})
	if err != nil || !strings.Contains(stall.Evidence, fmt.Sprint(result.Rows[0][0])) {
		t.Errorf("the query gives %v, %v, but the finding says: %s", result, err, stall.Evidence)
	}
}

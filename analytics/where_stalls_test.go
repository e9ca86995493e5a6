package analytics_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// expectShare checks the percentage that the group of a pattern matches in a text.
func expectShare(t *testing.T, text, pattern string, want float64) {
	t.Helper()
	var got float64
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		got, _ = strconv.ParseFloat(match[1], 64)
	}
	if !near(schemas.Some(got), want, 5) {
		t.Errorf("%s gives %v%%, want %v%%, in: %s", pattern, got, want, text)
	}
}

func TestEachPartOfAStallHasItsShareAndItsAdvice(t *testing.T) {
	c := hubtest.Open(t)
	// The shorter stall has a sample in fewer than half of the steps.
	for _, unit := range []int64{1000, 50} {
		s := script{program: program{timeline: &timeline{device: h100}}}
		for range 200_000 / unit {
			s.in(s.busy(20*unit), own(5, "x = next(it)"), library("torch/utils/data/dataloader.py", "_BaseDataLoaderIter.__next__"))
			s.in(s.busy(15*unit), own(6, "run.log(stats)"), library("wandb/sdk/wandb_run.py", "Run.log"))
			s.in(s.busy(10*unit), own(7, "mask = solve(x)"))
			s.in(s.launches(100, "first", "second"), own(8, "model(x)"))
		}
		r := report(t, c, s.store(t, c, fmt.Sprint(unit)))
		f := mustFind(t, r, "input_stall")
		for _, part := range []struct {
			line, label, advice, step string
			pct                       float64
		}{
			{"train.py:5", "the DataLoader's next batch", "Load the", "load data in workers", 44},
			{"train.py:6", "logging", "Log once", "log less often", 33},
			{"train.py:7", "`train.py:7`", "Make this work shorter", "overlap the host's work", 22},
		} {
			expectShare(t, f.Evidence, "(\\d+)% was in `"+part.line+"`", part.pct)
			expectShare(t, f.Action, "For "+part.label+` \((\d+)%\): `+part.advice, part.pct)
			expectShare(t, r.Summary, part.label+` \((\d+)%\)`, part.pct)
			if !strings.Contains(fmt.Sprint(r.Plan), part.step) {
				t.Errorf("the plan %v lacks %q", r.Plan, part.step)
			}
		}
	}
}

func TestTheProgramsOwnPartsOfAStallTogetherOutweighTheFrameworks(t *testing.T) {
	c := hubtest.Open(t)
	f := mustFind(t, report(t, c, storeScript(t, c, "r", func(s *script) {
		s.in(s.busy(20_000), own(5, "x = next(it)"), library("torch/utils/data/dataloader.py", "_BaseDataLoaderIter.__next__"))
		s.in(s.busy(15_000), own(6, "run.log(stats)"), library("wandb/sdk/wandb_run.py", "Run.log"))
		s.in(func() { s.busy(25_000)(); s.launches(100, "first", "second")() }, own(8, "model(x)"), library("torch/nn/modules/module.py", "Module._call_impl"))
	})), "input_stall")
	expectShare(t, f.Action, `For the DataLoader's next batch \((\d+)%\)`, 33)
	expectShare(t, f.Evidence, "(\\d+)% was in `train.py:8`", 42)
}

func TestARangeHasOnlyThePartOfAStallThatItCovers(t *testing.T) {
	c := hubtest.Open(t)
	f := mustFind(t, report(t, c, storeRun(t, c, "r", loop(func(p *program) {
		p.work("load_batch", 6000)
		p.hostAt += 4000
		p.launch("kernel", 100)
	})...)), "input_stall")
	expectShare(t, f.Evidence, "(\\d+)% was in `load_batch`", 60)
	expectShare(t, f.Action, `For work on the host \((\d+)%\): Make this work shorter`, 40)
}

func TestAdviceComesFromLibrariesAndWholeWords(t *testing.T) {
	const unknown, loads = "Make this work shorter", "Load the"
	at := func(file, function, text string) schemas.StackFrame {
		return schemas.StackFrame{File: "/src/" + file, Line: some32(5), Function: function, Text: text}
	}
	bar := library("tqdm/std.py", "tqdm.__iter__")
	c := hubtest.Open(t)
	for name, test := range map[string]struct {
		frames []schemas.StackFrame
		advice string
	}{
		"file":                   {[]schemas.StackFrame{at("data_loader.py", "solve", "y = x @ x")}, unknown},
		"parts of words":         {[]schemas.StackFrame{at("a.py", "spread_payload", "catalog = unsaved(tokens, thread, metadata)")}, unknown},
		"words of other senses":  {[]schemas.StackFrame{at("a.py", "load_balance", "next_token = decode(batch_norm(input_ids))")}, unknown},
		"strings and comments":   {[]schemas.StackFrame{at("a.py", "run", `plot("load data")  # of the loader`)}, unknown},
		"inside a progress bar":  {[]schemas.StackFrame{own(3, "for x in tqdm(moves()):"), bar, at("a.py", "moves", "yield search()")}, unknown},
		"a progress bar's items": {[]schemas.StackFrame{own(3, "for x in tqdm(items):"), bar, library("scipy/linalg.py", "solve")}, unknown},
		"inside a sweep":         {[]schemas.StackFrame{own(3, "wandb.agent(id, main)"), library("wandb/agents/pyagent.py", "Agent._run_job"), at("a.py", "main", "search()")}, unknown},
		"a progress bar":         {[]schemas.StackFrame{own(3, "for x in tqdm(items):"), bar, library("tqdm/std.py", "tqdm.update")}, "Log once"},
		"library before words":   {[]schemas.StackFrame{at("a.py", "load_batch", "note(x)"), library("logging/__init__.py", "Logger.info")}, "Log once"},
		"a library that reads":   {[]schemas.StackFrame{own(3, "x = f(p)"), library("PIL/ImageFile.py", "ImageFile.load")}, loads},
		"function":               {[]schemas.StackFrame{at("a.py", "Corpus.getBatch", "return x[rows]")}, loads},
		"line":                   {[]schemas.StackFrame{at("a.py", "run", "x = next(train_loader)")}, loads},
	} {
		f := mustFind(t, report(t, c, storeScript(t, c, name, func(s *script) {
			s.in(s.busy(3000), test.frames...)
			s.in(s.launches(500, "first", "second"), own(6, "model(x)"))
		})), "input_stall")
		if !strings.HasPrefix(f.Action, test.advice) {
			t.Errorf("%s: the advice is %q, want %q", name, f.Action, test.advice)
		}
	}
}

func TestAStallThatEndsInLoadingCodeIsCompilation(t *testing.T) {
	const attention = "cudnn_generated_fort_native_sdpa_sm80_flash_fprop"
	c := hubtest.Open(t)
	for name, test := range map[string]struct {
		kernel      string
		loads       bool
		rule, label string
	}{
		"cuDNN":          {attention, true, "startup", "enable_cudnn_sdp(False)"},
		"another kernel": {"generated", true, "startup", "shapes keep changing"},
		"no load":        {attention, false, "launch_bound", "CUDA graph"},
	} {
		r := report(t, c, storeScript(t, c, name, func(s *script) {
			s.in(s.busy(20_000), own(5, "x = next(loader)"))
			s.in(func() {
				s.launch("at::native::gelu_kernel", 10)
				if s.hostAt += 60_000; test.loads {
					s.call(schemas.HostAPI, "cuLibraryLoadData", s.hostAt-2000, s.hostAt-1900)
				}
				s.launch(test.kernel, 10)
			}, own(6, "model(x)"), library("torch/nn/modules/module.py", "Module._call_impl"))
		}))
		f := mustFind(t, r, test.rule)
		if !near(f.SavingPct, 75, 3) || !strings.Contains(f.Action, test.label) || f.Where[0].Line != some32(6) {
			t.Errorf("%s: %s saves %v at %v: %s", name, f.Rule, f.SavingPct, f.Where, f.Action)
		}
		if loader := mustFind(t, r, "input_stall"); !near(loader.SavingPct, 25, 3) {
			t.Errorf("%s: the loader's stall saves %v", name, loader.SavingPct)
		}
	}
}

func TestTheProfilersShortWorkDoesNotEndAStall(t *testing.T) {
	c := hubtest.Open(t)
	f := mustFind(t, report(t, c, storeScript(t, c, "r", func(s *script) {
		s.in(s.busy(20_000), own(5, "x = next(loader)"))
		s.call(schemas.HostOverhead, "Activity Buffer Request", s.hostAt-500, s.hostAt-400)
		s.in(s.launches(500, "first", "second"), own(6, "model(x)"))
	})), "input_stall")
	expectShare(t, f.Evidence, "(\\d+)% was in `train.py:5`", 100)
	if !near(f.SavingPct, 95, 3) {
		t.Errorf("the fix saves %v", f.SavingPct)
	}
}

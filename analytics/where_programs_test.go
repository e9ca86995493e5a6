package analytics_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestUnderATrainerPlacesAreInnerLinesOrWhatTheTrainerCalls(t *testing.T) {
	c := hubtest.Open(t)
	lightning := func(file, function string) schemas.StackFrame { return library("lightning/pytorch/"+file, function) }
	r := report(t, c, storeScript(t, c, "lightning", func(s *script) {
		s.in(func() {
			s.in(func() {
				s.in(s.busy(12_000), own(24, "return decode(self.files[i])"))
				s.in(s.busy(6000), library("torch/utils/data/_utils/collate.py", "default_collate"))
			}, library("torch/utils/data/dataloader.py", "_BaseDataLoaderIter.__next__"))
			launches := func(count int, name string) func() {
				return func() {
					for range count {
						s.hostAt += 100
						s.launch(name, 10)
					}
				}
			}
			s.in(func() {
				s.in(func() {
					s.in(launches(30, "conv"), own(36, "loss = self.net(x)"), library("torch/nn/modules/conv.py", "Conv2d.forward"))
					s.in(launches(50, "dgrad"), library("torch/_tensor.py", "Tensor.backward"), library("torch/autograd/graph.py", "_engine_run_backward"))
				}, lightning("loops/optimization/automatic.py", "Closure.closure"))
				s.in(launches(20, "update"), library("torch/optim/adam.py", "_multi_tensor_adam"))
			}, library("torch/optim/optimizer.py", "_use_grad_for_differentiable.<locals>._use_grad"), library("torch/optim/adam.py", "Adam.step"))
			s.in(func() { s.hostAt += 400; s.launch("copy", 900); s.sync("cudaStreamSynchronize") }, lightning("trainer/result.py", "to_scalars.<locals>.to_item"))
		}, own(51, "trainer.fit(model, loader)"), lightning("trainer/trainer.py", "Trainer.fit"), lightning("loops/fit_loop.py", "_FitLoop.run"))
	}))
	stall := mustFind(t, r, "input_stall")
	expectWhere(t, stall, "/src/train.py:24 return decode(self.files[i])",
		"/src/train.py:51 _BaseDataLoaderIter.__next__ _BaseDataLoaderIter.__next__ (torch/utils/data/dataloader.py:100)")
	if !strings.Contains(stall.Evidence, "`train.py:24`") || !strings.Contains(r.Summary, "DataLoader") {
		t.Errorf("the stall is not named: %s %s", r.Summary, stall.Evidence)
	}
	var places []string
	for _, line := range r.Lines {
		places = append(places, strings.TrimSpace(fmt.Sprint(line.Line.V, " ", line.Part)))
	}
	slices.Sort(places)
	if got := strings.Join(places, ", "); got != "24, 36, 51 Adam.step, 51 Tensor.backward, 51 _BaseDataLoaderIter.__next__, 51 result.to_scalars" {
		t.Error(got)
	}
	if !near(schemas.Some(r.BackwardPct), 100*500.0/1900, 3) {
		t.Errorf("the backward pass has %v%%", r.BackwardPct)
	}
}

func TestWhatComesBeforeTheStepsChoosesNeitherPlaceNorAdvice(t *testing.T) {
	c := hubtest.Open(t)
	s := script{program: program{timeline: &timeline{device: h100}}}
	// The compiler tunes kernels, and waits for longer than all steps do.
	s.in(func() {
		for n := range 40 {
			s.launch(fmt.Sprint("candidate", n), 10)
			s.hostAt += 9000
			s.call(schemas.HostAPI, "cudaDeviceSynchronize", s.hostAt-8000, s.hostAt)
			s.hostAt += 20_000
		}
	}, own(3, "tune(model)"))
	for range 300 {
		s.in(s.busy(2000), own(5, "x = next(loader)"))
		s.in(func() { s.hostAt += 300; s.launches(300, "triton_poi_fused_add_0", "sgemm", "adam_kernel")() }, own(6, "loss = step(x)"))
		s.in(func() { s.sync("cudaStreamSynchronize") }, own(7, "loss.item()"))
	}
	scope := s.store(t, c, "r")
	for _, scope.Steady = range []bool{false, true} {
		r := report(t, c, scope)
		sync, stall := mustFind(t, r, "host_sync"), mustFind(t, r, "input_stall")
		expectWhere(t, sync, "/src/train.py:7 loss.item()")
		if stall.Where[0].Line != some32(5) || strings.Contains(fmt.Sprint(stall.Where, stall.Evidence), "tune") || !strings.Contains(stall.Evidence, "train.py:5") {
			t.Errorf("%v: %s", stall.Where, stall.Evidence)
		}
		if !strings.Contains(sync.Action, "`.item()`") || scope.Steady && strings.Contains(sync.Evidence, "GPU 34") {
			t.Error(sync.Evidence, sync.Action)
		}
	}
}

func TestACompiledProgramIsNotToldToCompile(t *testing.T) {
	c := hubtest.Open(t)
	for kernel, compiled := range map[string]bool{"triton_poi_fused_gelu_1": true, "at::native::gelu_kernel": false} {
		f := mustFind(t, report(t, c, storeRun(t, c, kernel[:2], loop(func(p *program) { p.hostAt += 200; p.launch(kernel, 10) })...)), "launch_bound")
		if strings.Contains(f.Action, "model = torch.compile(") == compiled || !strings.Contains(f.Action, "reduce-overhead") {
			t.Errorf("%s: %s", kernel, f.Action)
		}
	}
}

func TestRangesThatDifferOnlyInAnIDAreOnePlace(t *testing.T) {
	c := hubtest.Open(t)
	for want, name := range map[string]func(n int) string{
		"request *":    func(n int) string { return fmt.Sprint("request ", 1000+n) },
		"batch* of *":  func(n int) string { return fmt.Sprint("batch", n/2, " of 150") },
		"serve id=*":   func(int) string { return "serve id=" + uuid.NewString() },
		"layer 7":      func(n int) string { return fmt.Sprint("layer ", n%20) },
		"stage 0 of 2": func(n int) string { return fmt.Sprint("stage ", n/200, " of 2") },
	} {
		f := mustFind(t, report(t, c, storeRun(t, c, want[:5], func(l *timeline) {
			p := &program{timeline: l}
			p.launch("kernel", 50)
			for n := range 300 {
				if p.work(name(n), 1500); n%20 == 7 {
					p.hostAt -= 1500
					p.work(name(n), 4000)
				}
				p.launch("kernel", 50)
			}
		})), "input_stall")
		if len(f.Where) == 0 || f.Where[0].Function != want || strings.Contains(want, "*") && !strings.Contains(f.Evidence, "`"+want+"`") {
			t.Errorf("want %s, got %v: %s", want, f.Where, f.Evidence)
		}
	}
}

func TestDamagedBlockingCallsStillGiveAReport(t *testing.T) {
	c := hubtest.Open(t)
	for name, length := range map[string]int64{"same id": 1005, "centuries": 4e15} {
		r := report(t, c, storeRun(t, c, name, func(l *timeline) {
			loop(func(p *program) { p.hostAt += 500; p.launch("k", 1000); p.sync("cudaStreamSynchronize") })[0](l)
			for range 2000 {
				l.call(schemas.HostAPI, "cudaStreamSynchronize", 510, 510+length).Correlation = some64(1)
			}
		}))
		if len(r.Devices) != 1 {
			t.Errorf("%s: %s", name, r.Summary)
		}
	}
}

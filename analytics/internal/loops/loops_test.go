package loops_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/analytics/internal/loops"
)

// program builds a sequence of launches, 10 µs apart, and remembers its true steps.
type program struct {
	launches []loops.Launch
	resumed  []int
	want     []loops.Step
	nowNS    int64
	thread   int32
	names    map[string]int32
	random   *rand.Rand
}

var traits = map[string]loops.Traits{
	"gemm": loops.Computes | loops.Multiplies, "adam": loops.Computes | loops.Updates, "argmax": loops.Computes | loops.Picks,
	"upload": loops.Loads, "item": loops.Waits, "graph": loops.Computes | loops.Replays,
}

func (p *program) number(name string) int32 {
	if _, known := p.names[name]; !known {
		p.names[name] = int32(len(p.names))
	}
	return p.names[name]
}

// run launches the kernels a number of times. What follows a dot in a name is not part of its family.
func (p *program) run(times int, kernels string) {
	for range times {
		for name := range strings.FieldsSeq(kernels) {
			family, _, _ := strings.Cut(name, ".")
			launch := loops.Launch{
				StartNS: p.nowNS + 5000, EndNS: p.nowNS + 10_000, BusyNS: 5000, DoneNS: p.nowNS + 15_000,
				Name: p.number(name), Family: p.number(family), Thread: p.thread, Traits: loops.Computes,
			}
			if special, has := traits[family]; has {
				launch.Traits = special
			}
			p.launches, p.nowNS = append(p.launches, launch), launch.EndNS
		}
	}
}

func (p *program) stall(ms int64) { p.nowNS += ms * 1e6 }

func (p *program) steps(count int, body func()) {
	for range count {
		startNS := p.nowNS
		if last := len(p.want) - 1; last >= 0 && p.want[last].EndNS == startNS {
			p.want[last].BeforeBreak = false
		}
		body()
		p.want = append(p.want, loops.Step{StartNS: startNS, EndNS: p.nowNS, BeforeBreak: true})
	}
}

func (p *program) startUp() {
	p.run(40, "normal fill")
	p.run(80, "upload item")
	p.stall(500)
}

func (p *program) forward(layers int, shape string) {
	p.run(1, "embed position mask")
	p.run(layers, "norm gemm.qkv"+shape+" softmax gemm.out"+shape+" add norm gemm.up"+shape+" gelu gemm.down"+shape+" add")
	p.run(1, "norm gemm.head"+shape)
}

func (p *program) gradients(layers int, shape string) {
	p.forward(layers, shape)
	p.run(1, "logsoftmax loss")
	p.thread = 1
	p.run(1, "dloss dlogsoftmax")
	p.run(layers, "gemm.a"+shape+" gemm.b"+shape+" dgelu gemm.a"+shape+" dnorm add gemm.c"+shape+" dsoftmax dnorm add")
	p.thread = 0
}

func (p *program) train() {
	p.stall(3)
	p.run(1, "upload")
	p.gradients(12, "")
	p.run(4, "adam")
	p.run(1, "item")
}

func (p *program) evaluate(batches int) {
	for range batches {
		p.stall(3)
		p.run(1, "upload")
		p.forward(12, "")
		p.run(1, "argmax equal item")
	}
}

func TestFind(t *testing.T) {
	for name, build := range map[string]func(*program){
		"training begins with the loader's stall": func(p *program) { p.startUp(); p.steps(20, p.train) },
		"three steps are enough":                  func(p *program) { p.steps(3, p.train) },
		"slow first steps are warm-up": func(p *program) {
			for range 2 {
				p.stall(900)
				p.train()
			}
			p.steps(20, p.train)
		},
		"a sync in the forward pass does not end the step": func(p *program) {
			p.steps(10, func() { p.run(1, "arange all item"); p.gradients(6, ""); p.run(30, "l2 item"); p.run(9, "adam") })
		},
		"an optimizer's loop over parameters is no step": func(p *program) {
			p.steps(10, func() { p.run(1, "upload"); p.gradients(4, ""); p.run(150, "mul lerp mul sqrt div adam") })
		},
		"accumulated gradients make one step": func(p *program) {
			p.steps(6, func() {
				for range 16 {
					p.stall(2)
					p.run(1, "upload")
					p.gradients(4, "")
					p.run(1, "item")
				}
				p.run(3, "adam")
			})
		},
		"two optimizers that take turns make one step": func(p *program) {
			p.run(1, "fill")
			p.steps(12, func() { p.run(1, "upload"); p.gradients(8, ""); p.run(2, "adam"); p.gradients(5, ""); p.run(2, "adam") })
		},
		"shapes vary": func(p *program) {
			p.startUp()
			p.steps(40, func() {
				p.stall(2)
				p.run(1, "upload")
				p.gradients(8+p.random.IntN(6), string(rune('a'+p.random.IntN(20))))
				p.run(4, "adam")
			})
		},
		"evaluation is no step, and an epoch is not the step": func(p *program) {
			p.startUp()
			for range 5 {
				p.steps(10, p.train)
				p.evaluate(30)
			}
		},
		"a short evaluation is no step either": func(p *program) {
			for range 5 {
				p.steps(10, p.train)
				p.evaluate(1)
			}
		},
		"logging and checkpoints are no steps": func(p *program) {
			for n := range 6 {
				p.steps(10, p.train)
				p.run(1+n%2*100, "mean item")
				p.stall(200)
			}
		},
		"tokens that are fetched together make one step": func(p *program) {
			p.startUp()
			p.steps(30, func() { p.run(24, "embed gemm cell norm gemm cell norm gemm softmax argmax"); p.run(1, "item") })
		},
		"tokens that are fetched one by one are the steps": func(p *program) {
			p.startUp()
			for range 5 {
				p.run(1, "upload ones cumsum")
				p.run(3, "arange fill compare")
				p.steps(32, func() { p.forward(12, ""); p.run(1, "argmax cat max item") })
			}
		},
		"a token that waits twice is one step": func(p *program) {
			p.steps(100, func() { p.forward(12, ""); p.run(1, "argmax cat max item arange all item") })
		},
		"reading each answer is part of a batch": func(p *program) {
			p.steps(10, func() { p.run(1, "upload"); p.forward(6, ""); p.run(1, "argmax"); p.run(64, "item") })
		},
		"batches that never wait are told by their layers": func(p *program) {
			p.startUp()
			p.steps(10, func() { p.forward(12, "") })
		},
		"a graph is a step": func(p *program) {
			for range 5 {
				p.steps(20, func() { p.run(1, "upload graph") })
				p.run(1, "item")
			}
		},
		"a stall alone marks a step": func(p *program) {
			p.run(1, "fill")
			p.steps(8, func() { p.stall(12); p.run(24, "gemm relu") })
		},
		"a long loop of a simulation": func(p *program) { p.steps(1000, func() { p.run(1, "halo flux advance") }) },
		"each window has the same steps": func(p *program) {
			for range 4 {
				p.resumed = append(p.resumed, len(p.launches))
				p.run(5, "dnorm add gemm.c")
				p.run(4, "adam")
				p.run(1, "item")
				p.steps(2, p.train)
				p.stall(3)
				p.run(1, "upload")
				p.forward(12, "")
				p.stall(60_000)
			}
		},
		"one training step has no steps": func(p *program) { p.run(1, "upload"); p.gradients(48, ""); p.run(200, "mul sqrt adam") },
		"one forward pass has no steps":  func(p *program) { p.forward(80, "") },
		"layers that wait are no steps": func(p *program) {
			p.run(1, "embed")
			p.run(32, "norm gemm softmax gemm topk item gemm silu gemm add")
			p.run(1, "norm gemm logsoftmax loss")
		},
		"two steps are not cut into their parts": func(p *program) {
			p.run(2, "gemm item gemm item gemm item gemm item allreduce fill")
		},
		"what does not repeat has no steps": func(p *program) {
			for range 20_000 {
				p.run(1, strings.Fields("gemm add norm item upload relu fill sum")[p.random.IntN(8)])
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := program{names: map[string]int32{}, random: rand.New(rand.NewPCG(1, 2))}
			build(&p)
			steps, _ := loops.Find(p.launches, p.resumed)
			if diff := cmp.Diff(p.want, steps); diff != "" {
				t.Errorf("%.900s", diff)
			}
		})
	}
}

func TestAnotherThreadDoesNotDisturbTheSteps(t *testing.T) {
	p := program{names: map[string]int32{}, random: rand.New(rand.NewPCG(1, 2))}
	for range 30 {
		for layer := range 20 {
			if p.run(1, "norm gemm gelu gemm add"); p.random.IntN(4) == 0 && layer < 19 {
				p.thread = 1
				p.run(1, "upload resize")
				p.thread = 0
			}
		}
		p.run(2, "adam")
	}
	if steps, _ := loops.Find(p.launches, nil); len(steps) < 28 || len(steps) > 30 {
		t.Errorf("found %d of 30 steps", len(steps))
	}
}

func FuzzFind(f *testing.F) {
	f.Add([]byte(strings.Repeat("abcabd\x01\xff", 9)))
	kernels := strings.Fields("gemm adam argmax upload item graph add norm")
	f.Fuzz(func(t *testing.T, codes []byte) {
		p := program{names: map[string]int32{}}
		for _, code := range codes {
			if p.run(1, kernels[code%8]); code == 255 {
				p.resumed = append(p.resumed, len(p.launches))
			} else if code > 240 {
				p.stall(2)
			}
		}
		steps, _ := loops.Find(p.launches, p.resumed)
		for n, step := range steps {
			if step.EndNS <= step.StartNS || n > 0 && step.StartNS < steps[n-1].EndNS {
				t.Fatalf("the steps are out of order: %v", steps)
			}
		}
	})
}

func BenchmarkMillionLaunches(b *testing.B) {
	p := program{names: map[string]int32{}}
	for len(p.launches) < 1e6 {
		p.steps(100, p.train)
		p.evaluate(20)
	}
	for b.Loop() {
		if steps, _ := loops.Find(p.launches, nil); len(steps) != len(p.want) {
			b.Fatalf("found %d of %d steps", len(steps), len(p.want))
		}
	}
}

func TestWarmUpIsCountedFromTheFirstUpdate(t *testing.T) {
	p := program{names: map[string]int32{}}
	p.startUp()
	p.run(1, "upload")
	p.gradients(12, "")
	p.run(100, "zeros") // the optimizer creates its state
	p.run(4, "adam")
	for step := 2; step <= 63; step++ {
		if step == 2 || step == 7 { // a new shape has its kernels compiled
			p.stall(900)
		}
		p.train()
	}
	if steps, warmUp := loops.Find(p.launches, nil); len(steps) != 56 || warmUp != 7 {
		t.Errorf("found %d steps after %d of warm-up, want 56 after 7", len(steps), warmUp)
	}
}

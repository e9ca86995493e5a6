package worker

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestGPUMatmulPresetComputesTheProduct(t *testing.T) {
	// No tile divides these sizes.
	const m, n, k = 301, 277, 131
	s, err := spec.Load("matmul", map[string]int64{"M": m, "N": n, "K": k})
	if err != nil {
		t.Fatal(err)
	}
	runtime.LockOSThread()
	if _, err := cuda.Open(0); err != nil {
		t.Skipf("needs a GPU: %v", err)
	}
	b, err := newBench(Setup{Arguments: s.Arguments}, func() {})
	if err != nil {
		t.Fatal(err)
	}
	compiler, err := cuda.OpenCompiler(int(b.gpu.CUDAVersion / 1000))
	if err != nil {
		t.Skipf("needs NVRTC: %v", err)
	}
	download := func(argument int) []float32 {
		values := make([]float32, s.Arguments[argument].Count)
		if err := b.gpu.Download(arrow.GetBytes(values), b.words[argument]); err != nil {
			t.Fatal(err)
		}
		return values
	}
	left, right, want := download(1), download(2), make([]float64, m*n)
	for i := range want {
		for j := range k {
			want[i] += float64(left[i/n*k+j]) * float64(right[j*n+i%n])
		}
	}
	if want[0] == 0 {
		t.Fatal("the inputs are not filled")
	}

	random := rand.New(rand.NewPCG(1, 1))
	for tried := 0; tried < 30; {
		config := schemas.Config{}
		for _, parameter := range s.Parameters {
			config[parameter.Name] = parameter.Values[random.IntN(len(parameter.Values))]
		}
		launch, err := s.Launch(config)
		if err != nil {
			continue
		}
		tried++
		binary, err := compiler.Compile(cuda.Program{Source: launch.Source, Kernel: s.Kernel, Arch: 10*b.gpu.Device.ComputeMajor.V + b.gpu.Device.ComputeMinor.V})
		if err != nil {
			t.Fatal(err)
		}
		if err := b.gpu.Upload(b.words[0], make([]byte, 4*m*n)); err != nil {
			t.Fatal(err)
		}
		if outcome, err := b.time(Job{Binary: binary, Grid: launch.Grid, Block: launch.Block}); err != nil || outcome.Status != schemas.StatusOK {
			t.Fatal(config, outcome.Error, err)
		}
		for i, got := range download(0) {
			if !(math.Abs(float64(got)-want[i]) < 1e-3) {
				t.Fatalf("%s: element %d is %g, want %g", config, i, got, want[i])
			}
		}
	}
}

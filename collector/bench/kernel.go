// Package bench times CUDA kernels from their specs, and replays recorded timings. Both Kernel
// and Recording are evaluators for the tuner.
package bench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/worker"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
	"golang.org/x/perf/benchmath"
)

// Worker must be called first in the main function of a program that opens a Kernel, which runs
// that program again as its child. In the child, Worker does the child's work and then returns
// true, and main must return. In any other process it returns false at once.
func Worker() bool {
	if worker.Requested() {
		worker.Serve()
	}
	return worker.Requested()
}

// Options configures a Kernel.
type Options struct {
	// Sizes replaces the values of some of the spec's sizes.
	Sizes map[string]int64
	// Device is CUDA's number for the GPU.
	Device int32
	// Duration is how long each configuration is sampled for, from 6 to 20,000 launches.
	Duration time.Duration
	// Timeout is the longest that one launch may take. Zero means 10 seconds.
	Timeout time.Duration
}

const defaultTimeout = 10 * time.Second

// Target says what is being timed.
type Target struct {
	Kernel      string
	DeviceName  string
	ProblemSize []int64
	Parameters  []schemas.Parameter
}

// Kernel is a spec with its arguments on a GPU. It is for one goroutine.
type Kernel struct {
	spec     *spec.Spec
	options  Options
	worker   *worker.Worker
	compiler *cuda.Compiler
}

// Open reads a spec file or a preset, and prepares the GPU. The caller closes the Kernel.
func Open(ctx context.Context, name string, options Options) (*Kernel, error) {
	s, err := spec.Load(name, options.Sizes)
	if err != nil {
		return nil, err
	}
	if options.Timeout < 0 || options.Duration < 0 {
		return nil, errors.New("the duration and the time-out cannot be negative")
	}
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	k := &Kernel{spec: s, options: options}
	if k.worker, err = worker.Start(ctx, worker.Setup{Device: options.Device, Arguments: s.Arguments}); err != nil {
		return nil, err
	}
	if k.compiler, err = cuda.OpenCompiler(int(k.worker.CUDAVersion / 1000)); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// Close frees the GPU.
func (k *Kernel) Close() { k.worker.Stop() }

// Target describes the kernel on this GPU.
func (k *Kernel) Target() Target {
	return Target{Kernel: k.spec.Kernel, DeviceName: k.worker.Device.Name, ProblemSize: k.spec.ProblemSize, Parameters: k.spec.Parameters}
}

// Device describes the GPU.
func (k *Kernel) Device() schemas.Device { return k.worker.Device }

// Restrictions returns the spec's restrictions over the Target's parameters.
func (k *Kernel) Restrictions() []schemas.Restriction { return k.spec.Restrictions() }

// Config returns the spec's default configuration, with some values replaced as a user typed them.
func (k *Kernel) Config(changes map[string]string) (schemas.Config, error) {
	return k.spec.Configure(changes)
}

// Evaluate compiles and times a configuration. One that fails is a Measurement with that status.
func (k *Kernel) Evaluate(ctx context.Context, config schemas.Config) (schemas.Measurement, error) {
	result, err := k.Benchmark(ctx, config)
	return result.Measurement, err
}

// Result is a benchmark with the timeline of its timed launches.
type Result struct {
	schemas.Benchmark
	GPUOps  []schemas.GPUOp
	HostOps []schemas.HostOp
}

// Benchmark is Evaluate, with the median's interval and the timeline.
func (k *Kernel) Benchmark(ctx context.Context, config schemas.Config) (Result, error) {
	device, driver := k.worker.Device, k.worker.CUDAVersion
	var r Result
	r.Measurement = schemas.Measurement{
		TS: time.Now().UTC(), Kernel: k.spec.Kernel, DeviceName: device.Name, UUID: device.UUID, ProblemSize: k.spec.ProblemSize,
		Config: config, Method: "events", CacheMode: "hot", SourceHash: fmt.Sprintf("%x", sha256.Sum256([]byte(k.spec.Source))),
		Compiler: k.compiler.Version, CUDADriver: fmt.Sprintf("%d.%d", driver/1000, driver%1000/10),
	}
	launch, err := k.spec.Launch(config)
	if err != nil {
		return r.failed(schemas.StatusInvalid, err), nil
	}
	r.FLOPs, r.Bytes = launch.FLOPs, launch.Bytes
	binary, err := k.compiler.Compile(cuda.Program{
		Source: launch.Source, Kernel: k.spec.Kernel, IncludeDir: k.spec.IncludeDir, Arch: 10*device.ComputeMajor.V + device.ComputeMinor.V,
	})
	if r.CompileMS = schemas.Some(time.Since(r.TS).Seconds() * 1000); err != nil {
		return r.failed(schemas.StatusCompileFailed, err), nil
	}
	outcome, err := k.worker.Run(ctx, worker.Job{
		Binary: binary, Grid: launch.Grid, Block: launch.Block, SharedBytes: launch.SharedBytes, Budget: k.options.Duration,
	}, k.options.Timeout)
	if err != nil {
		return r, fmt.Errorf("%s: %w", k.spec.Path, err)
	}
	r.Status, r.Error = outcome.Status, outcome.Error
	r.Registers, r.SharedBytes, r.LocalBytes = outcome.Registers, outcome.SharedBytes, outcome.LocalBytes
	if r.Status == schemas.StatusOK {
		r.addLaunches(device.Device, launch, outcome.Launches)
	}
	return r, nil
}

// maxErrorBytes keeps the start of a compiler's log, which is where the cause is.
const maxErrorBytes = 4000

func (r Result) failed(status schemas.Status, err error) Result {
	r.Status, r.Error = status, fmt.Sprintf("%.*s", maxErrorBytes, err)
	return r
}

func (r *Result) addLaunches(device int32, shape spec.Launch, launches []worker.Launch) {
	some := schemas.Some[int32]
	for i, l := range launches {
		correlation := schemas.Some(int64(i + 1))
		r.SamplesMS = append(r.SamplesMS, float64(l.EndNS-l.StartNS)/1e6)
		r.HostOps = append(r.HostOps, schemas.HostOp{
			Kind: schemas.HostAPI, Name: "cuLaunchKernel", StartNS: l.CallStartNS, EndNS: l.CallEndNS, Correlation: correlation,
		})
		r.GPUOps = append(r.GPUOps, schemas.GPUOp{
			Device: device, UUID: r.UUID, Stream: schemas.Some[int64](0), Kind: schemas.OpKernel, Name: r.Kernel,
			StartNS: l.StartNS, EndNS: l.EndNS, TimedBy: r.Method, Correlation: correlation,
			LaunchStartNS: schemas.Some(l.CallStartNS), LaunchEndNS: schemas.Some(l.CallEndNS),
			GridX: some(shape.Grid[0]), GridY: some(shape.Grid[1]), GridZ: some(shape.Grid[2]),
			BlockX: some(shape.Block[0]), BlockY: some(shape.Block[1]), BlockZ: some(shape.Block[2]),
			Registers: r.Registers, SharedBytes: r.SharedBytes, Bytes: r.Bytes,
		})
	}
	// NewSample sorts what it is given.
	median := benchmath.AssumeNothing.Summary(benchmath.NewSample(append([]float64(nil), r.SamplesMS...), &benchmath.DefaultThresholds), 0.95)
	if r.TimeMS = schemas.Some(median.Center); len(median.Warnings) == 0 {
		r.TimeLowMS, r.TimeHighMS = schemas.Some(median.Lo), schemas.Some(median.Hi)
	}
}

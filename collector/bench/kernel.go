// Package bench times workloads. Measure times any Go function or GPU work, and is the part for use in other
// programs.
//
// The rest serves the gpudyno command: a Kernel compiles, checks and times a CUDA kernel from its spec, and a
// Recording replays times that were measured before. Both are evaluators for the tuner.
package bench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/build"
	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/sampling"
	"github.com/gpudyno/gpudyno/collector/internal/worker"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// Worker must be called at the start of main in any program that opens a Kernel or calls Check, because those
// run the same executable again as child processes. In such a child, Worker serves the parent and then returns true, and
// main must return. In any other process it returns false at once.
func Worker() bool {
	switch {
	case build.Requested():
		build.Serve()
	case worker.Requested():
		worker.Serve()
	default:
		return false
	}
	return true
}

// Options configures a Kernel.
type Options struct {
	Sampling
	// Sizes overrides some of the spec's sizes.
	Sizes map[string]int64
	// Devices are the CUDA numbers of the GPUs that run the kernel at the same time. A GPU that is listed
	// again gets another stream, with its own copy of the arguments. The default is GPU 0.
	Devices []int32
	// Timeout is the longest that one launch may take. Zero means 10 seconds.
	Timeout time.Duration
	// Hot keeps the L2 cache as the previous launch left it. By default the cache is flushed.
	Hot bool
	// Energy also measures the energy of a launch, which takes about a second.
	Energy bool
	// Counters makes Benchmark read hardware counters through Nsight Compute.
	Counters bool
	// CacheDir, if set, is a folder in which compiled kernels are cached.
	CacheDir string
	// Logger receives warnings. Nil discards them.
	Logger *slog.Logger
}

const (
	defaultTimeout = 10 * time.Second
	// maxStreamsPerGPU is low enough that each stream gets its own hardware queue.
	maxStreamsPerGPU = 8
)

// Target describes what is being timed.
type Target struct {
	Kernel      string
	DeviceName  string
	ProblemSize []int64
	Parameters  []schemas.Parameter
	// Fingerprint and SourceHash are as in schemas.Measurement. A Recording has neither.
	Fingerprint, SourceHash string
}

// Kernel is a spec whose arguments are allocated on a GPU. It is not safe for concurrent use.
type Kernel struct {
	spec    *spec.Spec
	options Options
	target  Target
	builder *build.Builder
	// tools holds the worker's own kernels, by architecture.
	tools map[int32]cuda.Binary
	// variant is the one in use. variants holds all that have been used, by their types.
	*variant
	variants map[string]*variant
	// compilations holds, by configuration, those that have been started and not yet evaluated.
	compilations map[string]*compilation
	cutoff       sampling.Cutoff
}

// Open reads a spec file or a preset, and prepares the GPU. The caller closes the Kernel.
func Open(ctx context.Context, name string, options Options) (*Kernel, error) {
	s, err := loadSpec(name, options.Sizes)
	if err == nil {
		err = options.Check()
	}
	if err != nil {
		return nil, err
	}
	streams := map[int32]int{}
	for _, device := range options.Devices {
		if streams[device]++; streams[device] > maxStreamsPerGPU {
			return nil, fmt.Errorf("GPU %d is listed more than the limit of %d times", device, maxStreamsPerGPU)
		}
	}
	if options.Timeout < 0 {
		return nil, errors.New("the timeout cannot be negative")
	}
	if len(options.Devices) == 0 {
		options.Devices = []int32{0}
	}
	options.Timeout, options.Logger = cmp.Or(options.Timeout, defaultTimeout), cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	k := &Kernel{spec: s, options: options, compilations: map[string]*compilation{}, variant: &variant{typed: s}}
	k.variants = map[string]*variant{s.TypesOf(s.Default).String(): k.variant}
	if k.worker, err = worker.Start(ctx, options.Devices, options.Timeout); err != nil {
		return nil, err
	}
	if err := k.setUp(ctx); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *Kernel) setUp(ctx context.Context) (err error) {
	s := k.spec
	k.target = Target{Kernel: s.Name, DeviceName: k.Devices()[0].Name, ProblemSize: s.ProblemSize, Parameters: s.Parameters, SourceHash: s.SourceHash()}
	if k.builder, err = build.New(int(k.worker.Members[0].CUDAVersion/1000), k.options.CacheDir, k.target.SourceHash); err != nil {
		return err
	}
	k.target.Fingerprint = k.fingerprint()
	if s.Reference == nil {
		k.Prepare(s.Default)
	}
	tools, err := k.start(spec.Launch{Source: worker.ToolsSource, Kernel: worker.ToolsKernel}).wait(ctx)
	if err != nil {
		return fmt.Errorf("compile gpudyno's own kernels with %s: %w", k.builder.Version, err)
	}
	k.tools = tools.Binaries
	return k.useTypesOf(ctx, s.Default)
}

// fingerprint hashes everything that a time depends on apart from the configuration. Raise the version in its
// prefix whenever a change to this package or the worker changes the measured times.
func (k *Kernel) fingerprint() string {
	hash := sha256.New()
	fmt.Fprintln(hash, k.spec.Hash(), k.builder.Version, methodGated, k.cacheMode(), k.options.statistic(), k.options.Timeout)
	if s := k.spec; s.Reference == nil && len(s.Expected) == 0 && !s.Unchecked {
		fmt.Fprintln(hash, s.Default) // the default configuration defines the expected outputs
	}
	gpuIndexes := map[string]int{} // distinguishes two GPUs from two streams on one GPU
	for _, m := range k.worker.Members {
		d := m.Device
		gpuIndexes[d.UUID] = cmp.Or(gpuIndexes[d.UUID], len(gpuIndexes)+1)
		// The name, the SM count and the memory size together identify a MIG profile.
		fmt.Fprintln(hash, gpuIndexes[d.UUID], d.Name, d.SMs, d.MemoryBytes.V>>30, m.PowerLimitW, d.DriverVersion, m.CUDAVersion)
	}
	return fmt.Sprintf("1:%x", hash.Sum(nil)[:16])
}

func (k *Kernel) cacheMode() string {
	if k.options.Hot {
		return "hot"
	}
	return "cold"
}

// Close frees the GPU.
func (k *Kernel) Close() {
	if k.worker.Stop(); k.builder != nil {
		k.builder.Close()
		k.builder = nil
	}
}

// Target describes the kernel on the first GPU.
func (k *Kernel) Target() Target { return k.target }

// Devices describes the GPUs, without duplicates.
func (k *Kernel) Devices() (devices []schemas.Device) {
	seen := map[int32]bool{}
	for _, m := range k.worker.Members {
		if !seen[m.Device.Device] {
			devices, seen[m.Device.Device] = append(devices, m.Device), true
		}
	}
	return devices
}

// Restrictions returns the spec's restrictions on the Target's parameters, plus those that follow from the
// GPUs' limits.
func (k *Kernel) Restrictions() []schemas.Restriction {
	restrictions := k.spec.Restrictions()
	for _, device := range k.Devices() {
		restrictions = append(restrictions, k.spec.Limits(device)...)
	}
	return restrictions
}

// Config returns the spec's default configuration with the given changes, whose values are as a user typed
// them.
func (k *Kernel) Config(changes map[string]string) (schemas.Config, error) {
	return k.spec.Configure(changes)
}

// setReference makes the worker compute the expected outputs. It uses the spec's reference kernel if there is
// one, otherwise the default configuration, and if that fails, the current configuration. If that fails too,
// its outcome is returned and k.checkedAgainst stays empty.
func (k *Kernel) setReference(ctx context.Context, config schemas.Config, current worker.Program) (outcome worker.Outcome, err error) {
	s, kind := k.typed, "default"
	switch {
	case s.Reference != nil:
		kind = "kernel"
		if outcome, err = k.setReferenceFrom(ctx, k.startReference()); err == nil && outcome.Status != schemas.StatusOK {
			err = errors.New("the reference kernel does not work: " + outcome.Error)
		}
	case k.defaultFailure.Status == "":
		outcome, err = k.setReferenceFrom(ctx, k.compile(s.Default))
	default:
		outcome = k.defaultFailure
	}
	if err == nil && outcome.Status != schemas.StatusOK && config.String() != s.Default.String() {
		k.defaultFailure, kind = outcome, "first"
		outcome, err = k.worker.SetReference(ctx, current)
	} else if outcome.Status != schemas.StatusOK {
		k.defaultFailure = outcome
	}
	if err != nil || outcome.Status != schemas.StatusOK {
		return outcome, err
	}
	if k.checkedAgainst = kind; len(s.Expected) > 0 {
		k.checkedAgainst = "file"
	}
	if k.checkedAgainst == "first" && !s.Unchecked {
		k.options.Logger.Warn(fmt.Sprintf("outputs are compared with those of %s, because the default configuration does not work: %.200s", config, k.defaultFailure.Error))
	}
	return outcome, nil
}

func (k *Kernel) setReferenceFrom(ctx context.Context, c *compilation) (worker.Outcome, error) {
	program, err := c.wait(ctx)
	if err != nil {
		return worker.Outcome{Status: schemas.StatusCompileFailed, Error: err.Error()}, ctx.Err()
	}
	return k.worker.SetReference(ctx, program)
}

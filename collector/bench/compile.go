package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/gpudyno/gpudyno/collector/internal/build"
	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/worker"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// compilation is a configuration that is being compiled for each architecture in use.
type compilation struct {
	launch spec.Launch
	// invalid is set if the spec gives no launch for the configuration.
	invalid error
	jobs    map[int32]*build.Job
	// first is the job for the first GPU's architecture.
	first *build.Job
	// reference is set for the first kernel of the spec's reference. next then holds the reference's other
	// kernels.
	reference bool
	next      []*compilation
}

// Workers returns how many configurations can be compiled at once.
func (*Kernel) Workers() int { return build.Workers() }

// Prepare starts to compile a configuration, and returns a channel that is closed when the compilation ends.
func (k *Kernel) Prepare(config schemas.Config) <-chan struct{} { return k.compile(config).first.Done }

// compile starts to compile a configuration, unless that has been started already.
func (k *Kernel) compile(config schemas.Config) *compilation {
	key := config.String()
	if k.compilations[key] != nil {
		return k.compilations[key]
	}
	if launch, err := k.launchOf(config); err != nil {
		k.compilations[key] = &compilation{invalid: err, first: &build.Job{Done: make(chan struct{})}}
		close(k.compilations[key].first.Done)
	} else {
		k.compilations[key] = k.start(launch)
	}
	return k.compilations[key]
}

func (k *Kernel) start(launch spec.Launch) *compilation {
	c := &compilation{launch: launch, jobs: map[int32]*build.Job{}}
	for _, m := range k.worker.Members {
		if c.jobs[m.Arch()] == nil {
			c.jobs[m.Arch()] = k.builder.Start(programOf(k.spec, launch, m.Arch()))
		}
	}
	c.first = c.jobs[k.worker.Members[0].Arch()]
	return c
}

func (k *Kernel) startReference() *compilation {
	c := k.start(k.typed.Reference[0])
	c.reference = true
	for _, launch := range k.typed.Reference[1:] {
		c.next = append(c.next, k.start(launch))
	}
	return c
}

var (
	cacheOptions     = map[spec.Cache][]string{spec.CacheReadOnly: {"--restrict"}, spec.CacheWriteThrough: {"--ptxas-options=--def-store-cache=wt"}}
	cachePreferences = map[spec.Cache]cuda.CachePreference{spec.CacheL1: cuda.PreferL1, spec.CacheShared: cuda.PreferShared, spec.CacheBalanced: cuda.PreferEqual}
)

func programOf(s *spec.Spec, launch spec.Launch, arch int32) cuda.Program {
	options := slices.Concat(launch.Options, cacheOptions[launch.Cache])
	if launch.MaxRegisters > 0 {
		options = append(options, fmt.Sprint("--maxrregcount=", launch.MaxRegisters))
	}
	return cuda.Program{Source: launch.Source, Probe: launch.Probe, Kernel: launch.Kernel, IncludeDirs: s.IncludeDirs, Options: options, Arch: arch}
}

// wait blocks until the compilation ends, and returns the program for the worker.
func (c *compilation) wait(ctx context.Context) (worker.Program, error) {
	l := c.launch
	program := worker.Program{
		Binaries: map[int32]cuda.Binary{}, LaunchConfig: cuda.LaunchConfig{Grid: l.Grid, Block: l.Block, SharedBytes: l.SharedBytes, Cache: cachePreferences[l.Cache]},
	}
	for arch, job := range c.jobs {
		select {
		case <-ctx.Done():
			return program, ctx.Err()
		case <-job.Done:
		}
		if program.Binaries[arch] = job.Binary; job.Err != nil {
			return program, job.Err
		}
	}
	program.Scratch = c.reference
	for _, later := range c.next {
		step, err := later.wait(ctx)
		if err != nil {
			return program, err
		}
		program.Next = append(program.Next, step)
	}
	return program, c.invalid
}

// loadSpec loads a spec, and rejects a constant whose name is nowhere in the source. The worker cannot do
// that, because it must skip constants that an #if leaves out.
func loadSpec(name string, sizes map[string]int64) (*spec.Spec, error) {
	s, err := spec.Load(name, sizes)
	if err != nil {
		return nil, err
	}
	for _, constant := range s.Constants {
		if !s.Mentions(constant.Name) {
			return nil, fmt.Errorf("%s: constants lists %s, which is neither in the source nor in its headers", name, constant.Name)
		}
	}
	return s, nil
}

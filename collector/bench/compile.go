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

// compile is a configuration on its way to machine code, for each architecture in use.
type compile struct {
	launch spec.Launch
	// invalid is why it has no launch.
	invalid error
	jobs    map[int32]*build.Job
	// first is the job of the first GPU.
	first *build.Job
	// reference marks the first kernel of the spec's reference, and then holds the others.
	reference bool
	then      []*compile
}

// Workers is how many configurations compile at once.
func (*Kernel) Workers() int { return build.Workers() }

// Prepare starts to compile a configuration, and returns a channel that is closed once that is done.
func (k *Kernel) Prepare(config schemas.Config) <-chan struct{} { return k.compile(config).first.Done }

func (k *Kernel) compile(config schemas.Config) *compile {
	key := config.String()
	if k.compiles[key] != nil {
		return k.compiles[key]
	}
	if launch, err := k.spec.Launch(config); err != nil {
		k.compiles[key] = &compile{invalid: err, first: &build.Job{Done: make(chan struct{})}}
		close(k.compiles[key].first.Done)
	} else {
		k.compiles[key] = k.start(launch)
	}
	return k.compiles[key]
}

func (k *Kernel) start(launch spec.Launch) *compile {
	c := &compile{launch: launch, jobs: map[int32]*build.Job{}}
	for _, m := range k.worker.Members {
		if c.jobs[m.Arch()] == nil {
			c.jobs[m.Arch()] = k.builder.Start(programOf(k.spec, launch, m.Arch()))
		}
	}
	c.first = c.jobs[k.worker.Members[0].Arch()]
	return c
}

func (k *Kernel) startReference() *compile {
	c := k.start(k.spec.Reference[0])
	c.reference = true
	for _, launch := range k.spec.Reference[1:] {
		c.then = append(c.then, k.start(launch))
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
	return cuda.Program{Source: launch.Source, Kernel: launch.Kernel, IncludeDirs: s.IncludeDirs, Options: options, Arch: arch}
}

func (c *compile) wait(ctx context.Context) (worker.Program, error) {
	l := c.launch
	program := worker.Program{
		Binaries: map[int32]cuda.Binary{}, Shape: cuda.Shape{Grid: l.Grid, Block: l.Block, SharedBytes: l.SharedBytes, Cache: cachePreferences[l.Cache]},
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
	for _, next := range c.then {
		step, err := next.wait(ctx)
		if err != nil {
			return program, err
		}
		program.Then = append(program.Then, step)
	}
	return program, c.invalid
}

// load also catches a constant that no configuration would find.
func load(name string, sizes map[string]int64) (*spec.Spec, error) {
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

// mostThreads is the limit on a block of every CUDA GPU.
const mostThreads = 1024

// Checked is a configuration that compiles.
type Checked struct {
	Kernel     string             `json:"kernel"`
	Config     schemas.Config     `json:"config"`
	Grid       [3]int32           `json:"grid"`
	Block      [3]int32           `json:"block"`
	SpillBytes schemas.Opt[int32] `json:"spill_bytes"`
	Compiler   string             `json:"compiler"`
}

// Check compiles a spec's default configuration, with some values replaced, and its reference
// kernel. It needs no GPU. Arch is a compute capability without its dot, such as 90.
func Check(name string, sizes map[string]int64, changes map[string]string, arch int32) (c Checked, err error) {
	s, err := load(name, sizes)
	if err != nil {
		return c, err
	}
	config, err := s.Configure(changes)
	if err != nil {
		return c, err
	}
	launch, err := s.Launch(config)
	if err != nil {
		return c, err
	}
	if block := launch.Block; float64(block[0])*float64(block[1])*float64(block[2]) > mostThreads {
		return c, fmt.Errorf("%s: a block of %v is over CUDA's limit of %d threads", name, block, mostThreads)
	}
	compiler, err := cuda.OpenCompiler(cuda.NewestMajor)
	if err != nil {
		return c, err
	}
	binary, err := compiler.Compile(programOf(s, launch, arch))
	for i := 0; err == nil && i < len(s.Reference); i++ {
		_, err = compiler.Compile(programOf(s, s.Reference[i], arch))
	}
	if err != nil {
		return c, fmt.Errorf("%s does not compile:\n%w", name, err)
	}
	return Checked{launch.Kernel, config, launch.Grid, launch.Block, binary.SpillBytes, compiler.Version}, nil
}

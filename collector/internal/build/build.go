// Package build compiles kernels on all cores, and keeps the binaries on disk.
package build

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
)

// Builder is safe for concurrent use.
type Builder struct {
	*cuda.Compiler
	cache cache
	// headers stands for the content of the headers that programs include.
	headers string
	slots   chan struct{}
	closed  chan struct{}
	running sync.WaitGroup
}

// New returns a Builder that keeps binaries in cacheDir, unless that is empty. The caller closes it.
func New(compiler *cuda.Compiler, cacheDir, headersHash string) *Builder {
	b := &Builder{Compiler: compiler, cache: cache(cacheDir), headers: headersHash, slots: make(chan struct{}, Workers()), closed: make(chan struct{})}
	b.running.Go(b.cache.trim)
	return b
}

// Workers is how many programs compile at once.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Job is a compile. Its fields are set once Done is closed.
type Job struct {
	Done    chan struct{}
	Binary  cuda.Binary
	Err     error
	Elapsed time.Duration
}

// Start returns at once. Jobs get a core in the order started.
func (b *Builder) Start(program cuda.Program) *Job {
	job := &Job{Done: make(chan struct{})}
	b.running.Go(func() {
		select {
		case <-b.closed:
			return
		case b.slots <- struct{}{}:
		}
		defer func() { <-b.slots }()
		defer close(job.Done)
		began := time.Now()
		job.Binary, job.Err = b.build(program)
		job.Elapsed = time.Since(began)
	})
	return job
}

func (b *Builder) build(program cuda.Program) (binary cuda.Binary, err error) {
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %#v", b.Version, b.headers, program)))
	if binary, found := b.cache.get(key); found {
		return binary, nil
	}
	if binary, err = b.Compile(program); err == nil {
		b.cache.put(key, binary)
	}
	return binary, err
}

// Close drops the jobs that wait, and waits for those that run, as NVRTC cannot be interrupted.
func (b *Builder) Close() {
	close(b.closed)
	b.running.Wait()
}

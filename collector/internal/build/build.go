// Package build compiles kernels on all cores, and caches the binaries on disk.
package build

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
)

// Builder compiles programs in the background. It is safe for concurrent use.
type Builder struct {
	// Version is the compiler's, such as "NVRTC 13.0".
	Version string
	cache   cache
	// headersHash identifies the content of the headers that programs include. It is part of the cache key.
	headersHash string
	// idle holds the processes that have no job.
	idle    chan *process
	open    context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

// New returns a Builder for a driver of the given CUDA major version. It caches binaries in cacheDir, unless cacheDir is
// empty. It runs this executable again as child processes, which must call Serve. The caller must close the Builder.
func New(driverMajor int, cacheDir, headersHash string) (*Builder, error) {
	compiler, err := cuda.OpenCompiler(driverMajor)
	if err != nil {
		return nil, err
	}
	b := &Builder{Version: compiler.Version, cache: cache(cacheDir), headersHash: headersHash, idle: make(chan *process, Workers())}
	b.open, b.close = context.WithCancel(context.Background())
	for range cap(b.idle) {
		b.idle <- &process{driverMajor: driverMajor}
	}
	b.running.Go(b.cache.trim)
	return b, nil
}

// Workers is how many programs compile at once.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Job is one compilation. Its other fields are valid once Done is closed.
type Job struct {
	Done    chan struct{}
	Binary  cuda.Binary
	Err     error
	Elapsed time.Duration
}

// Start queues a compilation and returns at once. Jobs get a core in the order in which they were started.
func (b *Builder) Start(program cuda.Program) *Job {
	job := &Job{Done: make(chan struct{})}
	b.running.Go(func() {
		var p *process
		select {
		case <-b.open.Done():
			return
		case p = <-b.idle:
		}
		defer func() { b.idle <- p }()
		defer close(job.Done)
		began := time.Now()
		job.Binary, job.Err = b.build(p, program)
		job.Elapsed = time.Since(began)
	})
	return job
}

func (b *Builder) build(p *process, program cuda.Program) (binary cuda.Binary, err error) {
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %#v", b.Version, b.headersHash, program)))
	if binary, found := b.cache.get(key); found {
		return binary, nil
	}
	if binary, err = p.compile(b.open, program); err == nil {
		b.cache.put(key, binary)
	}
	return binary, err
}

// Close drops the queued jobs and ends the running ones.
func (b *Builder) Close() {
	b.close()
	b.running.Wait()
	for range cap(b.idle) {
		(<-b.idle).stop()
	}
}

//go:build gocu

// Package gocu traces, benchmarks and tunes the functions of a program that is written with
// gorgonia.org/cu. It is built with the tag gocu, against the headers of CUDA 12.
//
// Importing it imports cu, which ends the process at its start where there is no GPU.
package gocu

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/ops"
	"github.com/gpudyno/gpudyno/schemas"
	"gorgonia.org/cu"
)

// Kernel is one launch of a function.
type Kernel struct {
	Function cu.Function
	// Grid and Block are the sizes along x, y and z. A y or z of zero is 1.
	Grid, Block [3]int32
	// SharedBytes is the dynamic shared memory.
	SharedBytes int32
	Stream      cu.Stream
	// Args points to each argument. cu reads 8 bytes from each.
	Args []unsafe.Pointer
	// MovedBytes and FLOPs, if known, are the work of the launch.
	MovedBytes, FLOPs int64
}

func (k Kernel) launch() error {
	g, b := k.Grid, k.Block
	err := k.Function.Launch(int(g[0]), int(max(1, g[1])), int(max(1, g[2])), int(b[0]), int(max(1, b[1])), int(max(1, b[2])), int(k.SharedBytes), k.Stream, k.Args)
	if err != nil {
		return fmt.Errorf("launch with grid %v and block %v: %w", g, b, err)
	}
	return nil
}

func (k Kernel) attribute(which cu.FunctionAttribute) schemas.Opt[int32] {
	value, err := k.Function.Attribute(which)
	if which == cu.SharedSizeBytes {
		value += int(k.SharedBytes)
	}
	return schemas.Opt[int32]{V: int32(value), Valid: err == nil}
}

// GPU watches one CUDA context. Its methods may be called from any goroutine: each makes the
// context current while it runs, and then puts back what the thread had.
type GPU struct {
	context  cu.CUContext
	driver   *cuda.GPU
	sensors  *cuda.Sensors
	recorder *ops.Recorder
	tracer   *tracer

	measuring sync.Mutex // two measurements at once would spoil each other
	flag      *uint32    // opens the gate; it is freed with the context
}

// Open prepares to watch a context, which must outlive the GPU. It fills in the options' Devices.
func Open(within cu.CUContext, options ops.Options) (*GPU, error) {
	g := &GPU{context: within}
	var anchors cu.Stream
	err := g.do(func() error {
		device, err := cu.CurrentDevice()
		if err != nil {
			return fmt.Errorf("find the CUDA context's device: %w", err)
		}
		if g.driver, err = cuda.Borrow(int32(device)); err != nil {
			return err
		}
		g.sensors = cuda.OpenSensors(g.driver.Device.UUID)
		g.driver.Device.DriverVersion = g.sensors.DriverVersion
		options.Devices = []schemas.Device{g.driver.Device}
		if anchors, err = cu.MakeStream(cu.NonBlocking); err != nil {
			return fmt.Errorf("create a stream: %w", err)
		}
		if g.recorder, err = ops.Open(options); err != nil {
			return errors.Join(err, anchors.Destroy())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	g.tracer = startTracer(g, anchors)
	return g, nil
}

// do runs work on the caller's goroutine, with the context current.
func (g *GPU) do(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous, err := cu.CurrentContext()
	if err == nil && previous != g.context {
		err = cu.SetCurrentContext(g.context)
		defer func() { _ = cu.SetCurrentContext(previous) }() // it fails only if that one was destroyed meanwhile
	}
	if err != nil {
		return fmt.Errorf("enter the CUDA context: %w", err)
	}
	return work()
}

// Recorder switches tracing on and off, and takes the program's other operations. The GPU closes it.
func (g *GPU) Recorder() *ops.Recorder { return g.recorder }

// Report waits for the launches so far to end, and diagnoses the last window.
func (g *GPU) Report(ctx context.Context, window time.Duration) (schemas.Report, error) {
	if err := g.tracer.settle(ctx); err != nil {
		return schemas.Report{}, err
	}
	return g.recorder.Report(ctx, window)
}

// Close waits for the launches so far to end, and for the hub to store them, until ctx ends.
// No other call may be under way.
func (g *GPU) Close(ctx context.Context) error {
	return errors.Join(g.tracer.close(ctx), g.recorder.Close(ctx))
}

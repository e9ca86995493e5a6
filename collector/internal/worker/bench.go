package worker

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	warmUps = 5
	// minSamples is the fewest that give the median a 95% interval.
	minSamples = 6
	// maxSamples keeps a result within one message.
	maxSamples = 20_000
	// A round is queued whole before it is waited for, which keeps the GPU busy. It has up to
	// roundLaunches launches, or as many as fit roundTime.
	roundLaunches = 64
	roundTime     = 20 * time.Millisecond

	uploadBytes = 4 << 20
)

// bench is a GPU with a kernel's arguments on it.
type bench struct {
	gpu       *cuda.GPU
	arguments []spec.Argument
	words     []uint64
	// events holds an anchor, then a start and an end for each launch of a round.
	events [1 + 2*roundLaunches]cuda.Event
	alive  func()
}

func newBench(setup Setup, alive func()) (*bench, error) {
	gpu, err := cuda.Open(setup.Device)
	if err != nil {
		return nil, err
	}
	b := &bench{gpu: gpu, arguments: setup.Arguments, words: make([]uint64, len(setup.Arguments)), alive: alive}
	for i := range b.events {
		if b.events[i], err = gpu.NewEvent(); err != nil {
			return nil, err
		}
	}
	for i, argument := range setup.Arguments {
		if b.words[i] = argument.Bits; argument.Count > 0 {
			if b.words[i], err = b.buffer(argument, rand.New(rand.NewPCG(uint64(i), 0))); err != nil {
				return nil, fmt.Errorf("argument %s: %w; try a smaller --size", argument.Name, err)
			}
		}
	}
	return b, nil
}

func (b *bench) buffer(argument spec.Argument, random *rand.Rand) (uint64, error) {
	size := argument.Count * int64(argument.Type.Bytes)
	pointer, err := b.gpu.Allocate(size)
	chunk := make([]byte, min(size, uploadBytes))
	for at := int64(0); at < size && err == nil; at += uploadBytes {
		if chunk = chunk[:min(size-at, uploadBytes)]; at == 0 || argument.Random {
			argument.Fill(chunk, random)
		}
		err = b.gpu.Upload(pointer+uint64(at), chunk)
		b.alive()
	}
	return pointer, err
}

// time runs a job. Its error is for a spec that does not fit the kernel.
func (b *bench) time(job Job) (Outcome, error) {
	kernel, err := b.gpu.Load(job.Binary, job.SharedBytes)
	if err != nil {
		return Outcome{Status: schemas.StatusLaunchFailed, Error: err.Error()}, nil
	}
	defer kernel.Unload()
	if err := b.checkSignature(kernel); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{
		Status: schemas.StatusOK, Registers: schemas.Some(kernel.Registers),
		SharedBytes: schemas.Some(kernel.SharedBytes + job.SharedBytes), LocalBytes: schemas.Some(kernel.LocalBytes),
	}
	launch := func() error { return kernel.Launch(job.Grid, job.Block, job.SharedBytes, b.words) }
	// A launch that the driver refuses leaves the context sound, unlike one that faults.
	if err := launch(); err != nil {
		outcome.Status, outcome.Error = schemas.StatusLaunchFailed, fmt.Sprintf("%v, with grid %v and block %v", err, job.Grid, job.Block)
	} else if outcome.Launches, err = b.sample(launch, job.Budget); err != nil {
		outcome.Status, outcome.Error = schemas.StatusRuntimeFailed, err.Error()
	}
	return outcome, nil
}

// checkSignature catches a list of arguments with which the kernel would read rubbish.
func (b *bench) checkSignature(kernel *cuda.Kernel) error {
	sizes, known := kernel.ParameterSizes()
	if !known {
		return nil
	}
	if len(sizes) != len(b.arguments) {
		return fmt.Errorf("the kernel takes %d arguments, and args lists %d", len(sizes), len(b.arguments))
	}
	for i, argument := range b.arguments {
		size := argument.Type.Bytes
		if argument.Count > 0 {
			size = 8
		}
		if size != sizes[i] {
			return fmt.Errorf("the kernel's argument %d has %d bytes, and %s in args has %d; check its type and the order", i+1, sizes[i], argument.Name, size)
		}
	}
	return nil
}

func (b *bench) sample(launch func() error, budget time.Duration) (launches []Launch, err error) {
	for range warmUps {
		if launches, err = b.round(launch, 1, nil); err != nil {
			return nil, err
		}
	}
	each := time.Duration(launches[0].EndNS - launches[0].StartNS)
	perRound := min(max(int(roundTime/cmp.Or(each, 1)), 1), roundLaunches)
	launches = nil
	for began := time.Now(); err == nil && len(launches) < maxSamples && (len(launches) < minSamples || time.Since(began) < budget); {
		launches, err = b.round(launch, min(perRound, maxSamples-len(launches)), launches)
	}
	return launches, err
}

// round times n launches and appends them. Events know only the time between them, so an anchor
// event on the idle GPU ties them to the host's clock, a few microseconds late.
func (b *bench) round(launch func() error, n int, launches []Launch) ([]Launch, error) {
	anchor, events := b.events[0], b.events[1:1+2*n]
	if err := cmp.Or(b.gpu.Record(anchor), b.gpu.Await(anchor)); err != nil {
		return nil, err
	}
	anchorNS, first := time.Now().UnixNano(), len(launches)
	b.alive()
	for i := range n {
		started := b.gpu.Record(events[2*i])
		call := Launch{CallStartNS: time.Now().UnixNano()}
		launched := launch()
		call.CallEndNS = time.Now().UnixNano()
		if err := cmp.Or(started, launched, b.gpu.Record(events[2*i+1])); err != nil {
			return nil, err
		}
		launches = append(launches, call)
	}
	if err := b.gpu.Await(events[2*n-1]); err != nil {
		return nil, err
	}
	b.alive()
	for i := range n {
		offset, err := b.gpu.ElapsedMS(anchor, events[2*i])
		took, failed := b.gpu.ElapsedMS(events[2*i], events[2*i+1])
		if err := cmp.Or(err, failed); err != nil {
			return nil, err
		}
		l := &launches[first+i]
		// Anchors differ in their lateness, which must not make one stream's launches overlap.
		if l.StartNS = anchorNS + int64(math.Round(offset*1e6)); first+i > 0 {
			l.StartNS = max(l.StartNS, launches[first+i-1].EndNS)
		}
		l.EndNS = l.StartNS + int64(math.Round(took*1e6))
	}
	return launches, nil
}

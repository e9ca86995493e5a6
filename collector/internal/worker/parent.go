package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// setupTimeout allows for a driver that has to wake its GPUs first.
const setupTimeout = 2 * time.Minute

// Worker is the parent's handle on a child, which it replaces as needed. It is for one goroutine.
type Worker struct {
	Hardware
	setup Setup

	child             *exec.Cmd // nil while none runs
	requests, replies *os.File
	encoder           *gob.Encoder
	decoder           *gob.Decoder
}

// Start runs this program again as a child, which must call Serve, and waits until the
// arguments are on the GPU.
func Start(ctx context.Context, setup Setup) (*Worker, error) {
	if Requested() {
		return nil, errors.New("this process was started to time kernels; call bench.Worker first thing in main")
	}
	w := &Worker{setup: setup}
	return w, w.start(ctx)
}

func (w *Worker) start(ctx context.Context) error {
	if err := w.spawn(); err != nil {
		return fmt.Errorf("start the process that runs kernels: %w", err)
	}
	_ = w.encoder.Encode(w.setup) // a child that has died shows in its reply
	answer, err := w.receive(ctx, setupTimeout)
	switch {
	case err != nil:
		err = fmt.Errorf("prepare the GPU: %w", err)
	case answer.Hardware == nil:
		err = errors.New(answer.Fatal)
	default:
		w.Hardware = *answer.Hardware
		return nil
	}
	w.Stop()
	return err
}

func (w *Worker) spawn() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	childReads, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childReads.Close()
	replies, childWrites, err := os.Pipe()
	if err != nil {
		return errors.Join(err, requests.Close())
	}
	defer childWrites.Close()
	child := exec.Command(program)
	child.Env, child.ExtraFiles = append(os.Environ(), marker+"=1"), []*os.File{childReads, childWrites}
	child.Stdout, child.Stderr = os.Stderr, os.Stderr
	if err := child.Start(); err != nil {
		return errors.Join(err, requests.Close(), replies.Close())
	}
	w.child, w.requests, w.replies = child, requests, replies
	w.encoder, w.decoder = gob.NewEncoder(requests), gob.NewDecoder(replies)
	return nil
}

// receive returns the next reply that says something. Each one before it renews the timeout.
func (w *Worker) receive(ctx context.Context, timeout time.Duration) (reply, error) {
	replies := w.replies
	defer context.AfterFunc(ctx, func() { replies.Close() })()
	for {
		var r reply
		err := replies.SetReadDeadline(time.Now().Add(timeout))
		if err == nil {
			err = w.decoder.Decode(&r)
		}
		switch {
		case ctx.Err() != nil:
			return r, ctx.Err()
		case err != nil && !errors.Is(err, os.ErrDeadlineExceeded):
			return r, fmt.Errorf("the process that runs kernels died: %s", w.Stop())
		case err != nil || r != reply{}:
			return r, err
		}
	}
}

// Run times a job. A kernel that faults, or takes longer than timeout for one launch, is an
// Outcome with that status.
func (w *Worker) Run(ctx context.Context, job Job, timeout time.Duration) (Outcome, error) {
	if w.child == nil {
		if err := w.start(ctx); err != nil {
			return Outcome{}, err
		}
	}
	_ = w.encoder.Encode(job) // a child that has died shows in its reply
	answer, err := w.receive(ctx, timeout)
	if err != nil || answer.Outcome == nil || answer.Outcome.Status == schemas.StatusRuntimeFailed {
		w.Stop()
	}
	switch {
	case ctx.Err() != nil:
		return Outcome{}, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Outcome{Status: schemas.StatusTimeout, Error: fmt.Sprintf("a launch took more than %s", timeout)}, nil
	case err != nil:
		return Outcome{Status: schemas.StatusRuntimeFailed, Error: err.Error()}, nil
	case answer.Outcome == nil:
		return Outcome{}, errors.New(answer.Fatal)
	}
	return *answer.Outcome, nil
}

// Stop ends the child, if one runs, and says how it ended.
func (w *Worker) Stop() (ending string) {
	if w.child == nil {
		return ""
	}
	w.requests.Close()
	w.replies.Close()
	_ = w.child.Process.Kill() // it may have ended already
	_ = w.child.Wait()         // the state below tells more
	ending, w.child = w.child.ProcessState.String(), nil
	return ending
}

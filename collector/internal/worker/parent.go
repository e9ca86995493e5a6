package worker

import (
	"cmp"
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

// ownQueues gives each stream a hardware queue of its own. In a shared one, a member would wait at another's gate.
// One member goes without, as the driver takes seconds to report a trap with so many.
const ownQueues = "CUDA_DEVICE_MAX_CONNECTIONS=32"

// Worker is the parent's handle on a child, which it replaces as needed. It is for one goroutine.
type Worker struct {
	Members []Hardware
	// Timeout is the longest that one launch may take.
	Timeout time.Duration
	// told holds the requests that bring a new child to where the last one was.
	told    []request
	several bool

	child             *exec.Cmd // nil while none runs
	requests, replies *os.File
	encoder           *gob.Encoder
	decoder           *gob.Decoder
}

// Start runs this program again as a child, which must call Serve, with a member for each of devices.
func Start(ctx context.Context, devices []int32, timeout time.Duration) (*Worker, error) {
	if Requested() {
		return nil, errors.New("this process was started to time kernels; call bench.Worker first thing in main")
	}
	w := &Worker{Timeout: timeout, several: len(devices) > 1}
	answer, err := w.prepare(ctx, request{Devices: devices})
	w.Members = answer.Hardware
	return w, err
}

// SetUp puts the arguments on the GPUs.
func (w *Worker) SetUp(ctx context.Context, setup Setup) error {
	_, err := w.prepare(ctx, request{Setup: &setup})
	return err
}

func (w *Worker) prepare(ctx context.Context, r request) (answer reply, err error) {
	if err = w.revive(ctx); err == nil {
		answer, err = w.ask(ctx, r, setupTimeout)
	}
	if err == nil && answer.Fatal != "" {
		err = errors.New(answer.Fatal)
	}
	if err != nil {
		w.Stop()
		return answer, err
	}
	w.told = append(w.told, r)
	return answer, nil
}

// revive starts a child if none runs.
func (w *Worker) revive(ctx context.Context) error {
	if w.child != nil {
		return nil
	}
	if err := w.spawn(); err != nil {
		return fmt.Errorf("start the process that runs kernels: %w", err)
	}
	for _, r := range w.told {
		answer, err := w.ask(ctx, r, setupTimeout+w.Timeout)
		if problem := cmp.Or(answer.Fatal, answer.Outcome.Error); err == nil && problem != "" {
			err = errors.New(problem)
		}
		if err != nil {
			w.Stop()
			return fmt.Errorf("prepare the GPU again: %w", err)
		}
	}
	return nil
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
	child.Env, child.ExtraFiles = append(os.Environ(), marker+"="+viaPipes), []*os.File{childReads, childWrites}
	if w.several {
		child.Env = append(child.Env, ownQueues)
	}
	child.Stdout, child.Stderr = os.Stderr, os.Stderr
	if err := child.Start(); err != nil {
		return errors.Join(err, requests.Close(), replies.Close())
	}
	w.child, w.requests, w.replies = child, requests, replies
	w.encoder, w.decoder = gob.NewEncoder(requests), gob.NewDecoder(replies)
	return nil
}

// ask sends a request and returns its last reply. Each one before it renews the timeout.
func (w *Worker) ask(ctx context.Context, r request, timeout time.Duration) (reply, error) {
	_ = w.encoder.Encode(r) // a child that has died shows in its reply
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
		case err != nil || r.Done:
			return r, err
		}
	}
}

// Learn makes a program the reference, unless it fails. It comes before the first Run.
func (w *Worker) Learn(ctx context.Context, program Program) (outcome Outcome, err error) {
	for _, poison := range []bool{true, false} {
		r := request{Learn: &Lesson{program, poison}}
		if outcome, err = w.run(ctx, r); outcome.Status == schemas.StatusOK {
			w.told = append(w.told, r)
		}
		if outcome.Status != schemas.StatusRuntimeFailed && outcome.Status != schemas.StatusTimeout {
			break
		}
	}
	return outcome, err
}

// Run checks and times a job. A kernel that faults, takes too long or is wrong is an Outcome with that status.
func (w *Worker) Run(ctx context.Context, job Job) (Outcome, error) {
	outcome, err := w.run(ctx, request{Time: &job})
	if outcome.Doubtful {
		return w.run(ctx, request{Time: &job})
	}
	return outcome, err
}

func (w *Worker) run(ctx context.Context, r request) (Outcome, error) {
	if err := w.revive(ctx); err != nil {
		return Outcome{}, err
	}
	answer, err := w.ask(ctx, r, w.Timeout)
	if err != nil || answer.Fatal != "" || answer.Outcome.Spoiled || answer.Outcome.Status == schemas.StatusRuntimeFailed {
		w.Stop()
	}
	switch {
	case ctx.Err() != nil:
		return Outcome{}, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Outcome{Status: schemas.StatusTimeout, Error: fmt.Sprintf("a launch took more than %s", w.Timeout)}, nil
	case err != nil:
		return Outcome{Status: schemas.StatusRuntimeFailed, Error: err.Error(), Doubtful: true}, nil
	case answer.Fatal != "":
		return Outcome{}, errors.New(answer.Fatal)
	}
	return answer.Outcome, nil
}

// Peaks measures what the first member's GPU can do.
func (w *Worker) Peaks(ctx context.Context) (Peaks, error) {
	if err := w.revive(ctx); err != nil {
		return Peaks{}, err
	}
	answer, err := w.ask(ctx, request{Peaks: true}, setupTimeout)
	if err == nil && answer.Fatal != "" {
		err = errors.New(answer.Fatal)
	}
	return answer.Peaks, err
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

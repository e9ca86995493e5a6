package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/childpipes"
	"github.com/gpudyno/gpudyno/schemas"
)

// setupTimeout is long because the driver may have to wake its GPUs first.
const setupTimeout = 2 * time.Minute

// separateQueuesEnv gives each stream its own hardware queue. In a shared queue, one member would wait behind
// another's gate kernel. It is not set for a single member, because with so many queues the driver takes
// seconds to report a trap.
const separateQueuesEnv = "CUDA_DEVICE_MAX_CONNECTIONS=32"

// Worker is the parent's handle on the child process, which it replaces when needed. It is not safe for
// concurrent use.
type Worker struct {
	Members []Hardware
	// Timeout is the longest that one launch may take.
	Timeout time.Duration
	// setupRequests are sent again to a new child, to restore the state that the previous one had.
	setupRequests []request
	multiMember   bool

	child *exec.Cmd // nil while no child is running
	pipes childpipes.Pipes
}

// Start runs this executable again as a child process, which must call Serve. Each entry of devices becomes
// one member.
func Start(ctx context.Context, devices []int32, timeout time.Duration) (*Worker, error) {
	if Requested() {
		return nil, errors.New("this process was started to time kernels; call bench.Worker first thing in main")
	}
	w := &Worker{Timeout: timeout, multiMember: len(devices) > 1}
	answer, err := w.sendSetup(ctx, request{Devices: devices})
	w.Members = answer.Hardware
	return w, err
}

// SetUp allocates and fills the kernel's arguments on the GPUs.
func (w *Worker) SetUp(ctx context.Context, setup Setup) error {
	_, err := w.sendSetup(ctx, request{Setup: &setup})
	return err
}

// sendSetup sends a request, and saves it for future children if it succeeds.
func (w *Worker) sendSetup(ctx context.Context, r request) (answer reply, err error) {
	if err = w.ensureChild(ctx); err == nil {
		answer, err = w.call(ctx, r, setupTimeout)
	}
	if err == nil && answer.FatalError != "" {
		err = errors.New(answer.FatalError)
	}
	if err != nil {
		w.Stop()
		return answer, err
	}
	w.setupRequests = append(w.setupRequests, r)
	return answer, nil
}

// ensureChild starts and sets up a child if none is running.
func (w *Worker) ensureChild(ctx context.Context) error {
	if w.child != nil {
		return nil
	}
	if err := w.spawn(); err != nil {
		return fmt.Errorf("start the process that runs kernels: %w", err)
	}
	for _, r := range w.setupRequests {
		answer, err := w.call(ctx, r, setupTimeout+w.Timeout)
		if problem := cmp.Or(answer.FatalError, answer.Outcome.Error); err == nil && problem != "" {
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
	child := exec.Command(program)
	child.Env = append(os.Environ(), workerEnv+"="+viaPipes)
	if w.multiMember {
		child.Env = append(child.Env, separateQueuesEnv)
	}
	child.Stdout, child.Stderr = os.Stderr, os.Stderr
	if w.pipes, err = childpipes.Start(child); err != nil {
		return err
	}
	w.child = child
	return nil
}

// call sends a request and returns the final reply. Each heartbeat restarts the timeout.
func (w *Worker) call(ctx context.Context, r request, timeout time.Duration) (reply, error) {
	_ = w.pipes.Encoder.Encode(r) // if the child has died, reading the reply reports it
	replies := w.pipes.Replies
	defer context.AfterFunc(ctx, func() { replies.Close() })()
	for {
		var r reply
		err := replies.SetReadDeadline(time.Now().Add(timeout))
		if err == nil {
			err = w.pipes.Decoder.Decode(&r)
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

// SetReference runs a program and, if it succeeds, keeps its outputs as the expected ones. It must be called
// before the first Run. If the program faults or hangs on poisoned outputs, it is run again without the
// poison.
func (w *Worker) SetReference(ctx context.Context, program Program) (outcome Outcome, err error) {
	for _, poison := range []bool{true, false} {
		r := request{SetReference: &Reference{program, poison}}
		if outcome, err = w.run(ctx, r); outcome.Status == schemas.StatusOK {
			w.setupRequests = append(w.setupRequests, r)
		}
		if outcome.Status != schemas.StatusRuntimeFailed && outcome.Status != schemas.StatusTimeout {
			break
		}
	}
	return outcome, err
}

// Run checks and times a job. If the kernel faults, times out or gives a wrong result, the Outcome has that
// status and there is no error.
func (w *Worker) Run(ctx context.Context, job Job) (Outcome, error) {
	outcome, err := w.run(ctx, request{Time: &job})
	if outcome.Retry {
		return w.run(ctx, request{Time: &job})
	}
	return outcome, err
}

func (w *Worker) run(ctx context.Context, r request) (Outcome, error) {
	if err := w.ensureChild(ctx); err != nil {
		return Outcome{}, err
	}
	answer, err := w.call(ctx, r, w.Timeout)
	if err != nil || answer.FatalError != "" || answer.Outcome.Corrupted || answer.Outcome.Status == schemas.StatusRuntimeFailed {
		w.Stop()
	}
	switch {
	case ctx.Err() != nil:
		return Outcome{}, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Outcome{Status: schemas.StatusTimeout, Error: fmt.Sprintf("a launch took more than %s", w.Timeout)}, nil
	case err != nil:
		return Outcome{Status: schemas.StatusRuntimeFailed, Error: err.Error(), Retry: true}, nil
	case answer.FatalError != "":
		return Outcome{}, errors.New(answer.FatalError)
	}
	return answer.Outcome, nil
}

// Peaks measures the peak rates of the first member's GPU.
func (w *Worker) Peaks(ctx context.Context) (Peaks, error) {
	if err := w.ensureChild(ctx); err != nil {
		return Peaks{}, err
	}
	answer, err := w.call(ctx, request{Peaks: true}, setupTimeout)
	if err == nil && answer.FatalError != "" {
		err = errors.New(answer.FatalError)
	}
	return answer.Peaks, err
}

// Stop kills the child, if one is running, and describes how it exited.
func (w *Worker) Stop() (exitState string) {
	if w.child == nil {
		return ""
	}
	w.pipes.Requests.Close()
	w.pipes.Replies.Close()
	_ = w.child.Process.Kill() // it may have ended already
	_ = w.child.Wait()         // ProcessState has the details
	exitState, w.child = w.child.ProcessState.String(), nil
	return exitState
}

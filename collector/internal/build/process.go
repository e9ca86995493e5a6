package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/childpipes"
	"github.com/gpudyno/gpudyno/collector/internal/cuda"
)

// NVRTC runs in child processes, because a crash in it would end the whole search. The variable childEnv marks a
// child, and holds the argument for cuda.OpenCompiler. The parent sends a cuda.Program as gob, and gets a reply.
const childEnv = "GPUDYNO_COMPILER"

type reply struct {
	Binary cuda.Binary
	Error  string
}

// Requested reports whether this process was started as a child.
func Requested() bool { return os.Getenv(childEnv) != "" }

// Serve is the child's main function. It returns when the parent closes its pipe or dies. The process must then exit,
// because a compilation may still be running.
func Serve() {
	// Ctrl-C reaches the whole process group, but only the parent should act on it.
	signal.Ignore(os.Interrupt)
	decoder, encoder := childpipes.Open()
	major, _ := strconv.Atoi(os.Getenv(childEnv)) // the parent wrote it
	compiler, openErr := cuda.OpenCompiler(major)
	programs := make(chan cuda.Program, 1)
	go func() {
		for program := range programs {
			r, err := reply{}, openErr
			if err == nil {
				r.Binary, err = compiler.Compile(program)
			}
			if err != nil {
				r.Error = err.Error()
			}
			_ = encoder.Encode(r) // if the parent is gone, reading the next program fails
		}
	}()
	for {
		var program cuda.Program
		if decoder.Decode(&program) != nil {
			return
		}
		programs <- program
	}
}

// process is the parent's handle on a child, which it starts when needed. It is not safe for concurrent use.
type process struct {
	driverMajor int
	child       *exec.Cmd // nil while no child is running
	pipes       childpipes.Pipes
	stderr      bytes.Buffer
}

// compile compiles a program in the child. Cancelling ctx kills the child, now or later.
func (p *process) compile(ctx context.Context, program cuda.Program) (cuda.Binary, error) {
	var cause string
	// The first death need not be the program's fault: the system may have killed the child for lack of memory.
	for range 2 {
		if p.child == nil {
			if err := p.start(ctx); err != nil {
				return cuda.Binary{}, fmt.Errorf("start the compiler's process: %w", err)
			}
		}
		_ = p.pipes.Encoder.Encode(program) // if the child has died, reading the reply reports it
		var r reply
		switch err := p.pipes.Decoder.Decode(&r); {
		case err != nil:
			cause = p.stop()
		case r.Error != "":
			return r.Binary, errors.New(r.Error)
		default:
			return r.Binary, nil
		}
	}
	return cuda.Binary{}, fmt.Errorf("the compiler crashed (%s)", cause)
}

func (p *process) start(ctx context.Context) error {
	if Requested() {
		return errors.New("this process was started to compile kernels; call bench.Worker first thing in main")
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	p.stderr.Reset()
	child := exec.CommandContext(ctx, program)
	child.Env = append(os.Environ(), fmt.Sprint(childEnv, "=", p.driverMajor))
	child.Stderr = &p.stderr
	if p.pipes, err = childpipes.Start(child); err != nil {
		return err
	}
	p.child = child
	return nil
}

// stop ends the child, if one is running. It returns the first line of the child's complaints, or else how it exited.
func (p *process) stop() (cause string) {
	if p.child == nil {
		return ""
	}
	p.pipes.Requests.Close()
	p.pipes.Replies.Close()
	_ = p.child.Wait() // ProcessState has the details
	if cause, _, _ = strings.Cut(strings.TrimSpace(p.stderr.String()), "\n"); cause == "" {
		cause = p.child.ProcessState.String()
	}
	p.child = nil
	return cause
}

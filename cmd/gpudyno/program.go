package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// echoTime is how late the signal that ended a program may reach us, when it was sent to the whole group.
const echoTime = 500 * time.Millisecond

// program is the command that `run` stands in for. It shares our streams and process group.
type program struct {
	command *exec.Cmd
	ended   chan struct{}
	endedAt time.Time
	// impatient ends on a signal that comes after the program has ended.
	impatient context.Context
}

// exited ends gpudyno as a program has ended.
type exited struct {
	code   int
	signal syscall.Signal
}

func (e exited) Error() string { return fmt.Sprintf("exit status %d", e.code) }

// imitate dies of the program's signal, where that leaves no core, so that a shell's loop ends on Ctrl-C.
func (e exited) imitate() int {
	switch e.signal {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL:
		signal.Reset(e.signal)
		_ = syscall.Kill(os.Getpid(), e.signal) // if it is ignored, the code says the same
		time.Sleep(time.Second)
	default:
	}
	return e.code
}

// relayed are the signals that are passed on. SIGABRT and SIGXCPU may be of our own trouble, which must not end the program.
var relayed = []os.Signal{
	syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
	syscall.SIGWINCH, syscall.SIGCONT,
}

// startProgram fails with an exited that holds the shell's code for a command that cannot run.
// It starts nothing once ctx has ended; after the start, signals are the program's to act on.
func (a *app) startProgram(ctx context.Context, args, env []string) (*program, error) {
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr, command.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), env...)
	if errors.Is(command.Err, exec.ErrDot) {
		command.Err = nil // a shell with this PATH would run it too
	}
	// SIGPIPE is about our own output. It is caught and dropped, since the program would inherit an Ignore.
	catch(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 16)
	catch(signals, relayed...)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err := command.Start(); err != nil {
		fmt.Fprintln(a.stderr, "gpudyno:", printable(err.Error(), ""))
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return nil, exited{code: 127}
		}
		return nil, exited{code: 126}
	}
	signal.Notify(signals, relayed...) // the ignored ones too, as the program may set handlers of its own
	impatient, interrupt := context.WithCancel(context.Background())
	p := &program{command: command, ended: make(chan struct{}), impatient: impatient}
	go func() {
		_ = command.Wait() // its state says how it ended
		p.endedAt = time.Now()
		close(p.ended)
	}()
	go p.relay(signals, interrupt)
	return p, nil
}

// catch has the signals sent to a channel, but leaves those ignored that a program must inherit so.
func catch(to chan<- os.Signal, signals ...os.Signal) {
	for _, s := range signals {
		if ignoredAtStart(s) {
			signal.Ignore(s)
		} else {
			signal.Notify(to, s)
		}
	}
}

// relay passes signals on for as long as gpudyno runs.
func (p *program) relay(signals <-chan os.Signal, interrupt context.CancelFunc) {
	for s := range signals {
		select {
		case <-p.ended:
			if s != syscall.SIGWINCH && s != syscall.SIGCONT && !ignoredAtStart(s) && time.Since(p.endedAt) > echoTime {
				interrupt()
			}
		default:
			// A terminal sends its keys and its size to the whole group.
			if typed := s == syscall.SIGINT || s == syscall.SIGQUIT || s == syscall.SIGWINCH; !typed || !inForeground() {
				_ = p.command.Process.Signal(s) // it may have just ended
			}
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int32(group) == int32(syscall.Getpgrp())
}

// status waits for the program's end.
func (p *program) status() exited {
	<-p.ended
	if status, ok := p.command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exited{128 + int(status.Signal()), status.Signal()}
	}
	return exited{code: p.command.ProcessState.ExitCode()}
}

package worker

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime"

	"github.com/gpudyno/gpudyno/collector/internal/childpipes"
)

// Requested reports whether this process was started as a child.
func Requested() bool { return os.Getenv(workerEnv) != "" }

// Serve is the child's main function. It returns when the parent closes its pipe or dies. The process must
// then exit, because a kernel may still be running.
func Serve() {
	if path := os.Getenv(workerEnv); path != viaPipes {
		if err := serveFile(path); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	// Ctrl-C reaches the whole process group, but only the parent should act on it.
	signal.Ignore(os.Interrupt)
	decoder, encoder := childpipes.Open()
	send := func(r reply) { _ = encoder.Encode(r) } // if the parent is gone, reading the next request fails
	requests := make(chan request, 1)
	go func() {
		runtime.LockOSThread() // a CUDA context belongs to a thread
		run := runner{heartbeat: func() { send(reply{}) }}
		for r := range requests {
			answer, err := run.handle(r)
			if answer.Done = true; err != nil {
				answer.FatalError = err.Error()
			}
			send(answer)
		}
	}()
	for {
		var r request
		if decoder.Decode(&r) != nil {
			return
		}
		requests <- r
	}
}

// serveFile handles the requests in a file, and sends no replies.
func serveFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var requests []request
	err = gob.NewDecoder(file).Decode(&requests)
	runtime.LockOSThread()
	run := runner{heartbeat: func() {}}
	for i := 0; err == nil && i < len(requests); i++ {
		_, err = run.handle(requests[i])
	}
	return err
}

func (run *runner) handle(r request) (answer reply, err error) {
	switch {
	case r.Devices != nil:
		answer.Hardware, err = run.open(r.Devices)
	case r.Setup != nil:
		err = run.forEachMember(func(m *member) error { return m.setUp(r.Setup) })
	case r.SetReference != nil:
		answer.Outcome, err = run.withProgram(r.SetReference.Program, func(o *Outcome) error {
			return run.forEachMember(func(m *member) error { return m.recordReference(r.SetReference.Poison, o) })
		})
	case r.Time != nil:
		answer.Outcome, err = run.withProgram(r.Time.Program, func(o *Outcome) error { return run.time(r.Time, o) })
	case r.RunOnce != nil:
		answer.Outcome, err = run.withProgram(*r.RunOnce, func(*Outcome) error { return run.forEachMember((*member).runOnce) })
	case r.Peaks:
		answer.Peaks, err = run.members[0].peaks()
	}
	return answer, err
}

package worker

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime"
)

// Requested reports whether this process was started as a child.
func Requested() bool { return os.Getenv(marker) != "" }

// Serve does the child's work, and returns when the parent hangs up or dies. The process must
// then exit, since a kernel may still be running.
func Serve() {
	if path := os.Getenv(marker); path != viaPipes {
		if err := serveFile(path); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	// Ctrl-C reaches the whole process group, and is the parent's to act on.
	signal.Ignore(os.Interrupt)
	decoder, encoder := gob.NewDecoder(os.NewFile(requestFD, "requests")), gob.NewEncoder(os.NewFile(replyFD, "replies"))
	send := func(r reply) { _ = encoder.Encode(r) } // a parent that has left shows in the next request
	requests := make(chan request, 1)
	go func() {
		runtime.LockOSThread() // a CUDA context belongs to a thread
		t := team{alive: func() { send(reply{}) }}
		for r := range requests {
			answer, err := t.handle(r)
			if answer.Done = true; err != nil {
				answer.Fatal = err.Error()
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

func serveFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var requests []request
	err = gob.NewDecoder(file).Decode(&requests)
	runtime.LockOSThread()
	t := team{alive: func() {}}
	for i := 0; err == nil && i < len(requests); i++ {
		_, err = t.handle(requests[i])
	}
	return err
}

func (t *team) handle(r request) (answer reply, err error) {
	switch {
	case r.Devices != nil:
		answer.Hardware, err = t.open(r.Devices)
	case r.Setup != nil:
		err = t.each(func(m *member) error { return m.setUp(r.Setup) })
	case r.Learn != nil:
		answer.Outcome, err = t.with(r.Learn.Program, func(o *Outcome) error {
			return t.each(func(m *member) error { return m.learn(r.Learn.Poison, o) })
		})
	case r.Time != nil:
		answer.Outcome, err = t.with(r.Time.Program, func(o *Outcome) error { return t.time(r.Time, o) })
	case r.Once != nil:
		answer.Outcome, err = t.with(*r.Once, func(*Outcome) error { return t.each((*member).runOnce) })
	case r.Peaks:
		answer.Peaks, err = t.members[0].peaks()
	}
	return answer, err
}

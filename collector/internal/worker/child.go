package worker

import (
	"encoding/gob"
	"os"
	"os/signal"
	"runtime"
)

// Requested reports whether this process was started by Start.
func Requested() bool { return os.Getenv(marker) != "" }

// Serve does the child's work, and returns when the parent hangs up or dies. The process must
// then exit, since a kernel may still be running.
func Serve() {
	// Ctrl-C reaches the whole process group, and is the parent's to act on.
	signal.Ignore(os.Interrupt)
	requests, replies := gob.NewDecoder(os.NewFile(requestFD, "requests")), gob.NewEncoder(os.NewFile(replyFD, "replies"))
	var setup Setup
	if requests.Decode(&setup) != nil {
		return
	}
	jobs := make(chan Job, 1)
	go work(setup, jobs, func(r reply) { _ = replies.Encode(r) }) // a parent that has left shows in the next request
	for {
		var job Job
		if requests.Decode(&job) != nil {
			return
		}
		jobs <- job
	}
}

func work(setup Setup, jobs <-chan Job, send func(reply)) {
	runtime.LockOSThread() // a CUDA context belongs to a thread
	b, err := newBench(setup, func() { send(reply{}) })
	if err != nil {
		send(reply{Fatal: err.Error()})
		return
	}
	send(reply{Hardware: &Hardware{Device: b.gpu.Device, CUDAVersion: b.gpu.CUDAVersion}})
	for job := range jobs {
		if outcome, err := b.time(job); err != nil {
			send(reply{Fatal: err.Error()})
		} else {
			send(reply{Outcome: &outcome})
		}
	}
}

// Package ops lets a Go program record its own GPU operations, and ask for their diagnosis.
// It needs neither cgo nor CUDA, and links no database.
package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// Options configures a Recorder.
type Options struct {
	// Hub gets the operations. Nil is the hub of client.FromEnvironment.
	Hub *client.Client
	// Run labels the run. Empty is a new run.
	Run string
	// Devices describes the GPUs, if the program knows them. Launch sizes are judged only against
	// a GPU's limits, and its UUID joins operations to an agent's samples.
	Devices []schemas.Device
	// Spool keeps what waits for the hub on disk. Without a Dir, it waits in memory.
	Spool collector.Spool
	// Logger gets warnings. Nil discards them.
	Logger *slog.Logger
}

// Recorder sends a program's operations to a hub, in the background. It is safe for concurrent
// use, and must be closed.
type Recorder struct {
	hub    *client.Client
	ownHub bool
	id     string // finds its source in the tables
	run    string
	opened time.Time
	log    *slog.Logger
	source *collector.Source

	enabled atomic.Bool
	mu      sync.Mutex // is never held for more than an append
	backlog backlog
	offAt   time.Time // start of the pause that is not yet in a backlog; zero while enabled
	closed  bool

	sender sender
	full   chan struct{} // says that a batch is ready
	stop   chan struct{}
	sent   sync.WaitGroup
}

// Open starts a Recorder, switched on. It does not wait for the hub, which may start later.
func Open(options Options) (*Recorder, error) {
	r := &Recorder{
		hub: options.Hub, ownHub: options.Hub == nil, id: fmt.Sprintf("%016x", rand.Uint64()), opened: time.Now(),
		log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), full: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	r.run = cmp.Or(options.Run, "operations-"+r.id[:8])
	var err error
	if r.ownHub {
		hub := client.FromEnvironment()
		if hub.URL == "" {
			return nil, errors.New("no hub is given: start one with `gpudyno serve`, and set GPUDYNO_HUB to its address, such as 127.0.0.1:7600")
		}
		if r.hub, err = client.New(hub); err != nil {
			return nil, err
		}
	}
	host, _ := os.Hostname()      // without one, the host is NULL
	program, _ := os.Executable() // and so is the path
	about := schemas.Source{Kind: "operations", Run: r.run, Host: host, Path: program, Metadata: schemas.JSON(`{"recorder":"` + r.id + `"}`)}
	ctx := context.Background() // an unattended source never waits
	if r.source, err = collector.Open(ctx, r.hub, about, collector.Options{Live: true, Unattended: true, Spool: options.Spool, Logger: r.log}); err != nil {
		return nil, err
	}
	r.sender.uuids = map[int32]string{}
	for _, device := range options.Devices {
		r.sender.uuids[device.Device] = device.UUID
	}
	send(r, options.Devices)
	r.enabled.Store(true)
	r.sent.Go(r.keepSending)
	return r, nil
}

// Hub is the client that the Recorder uses.
func (r *Recorder) Hub() *client.Client { return r.hub }

// Run is the label of its run.
func (r *Recorder) Run() string { return r.run }

// Enabled reports whether operations that start now are recorded.
func (r *Recorder) Enabled() bool { return r.enabled.Load() }

// SetEnabled switches recording on or off. An operation that has started is still recorded.
// The time for which it is off is stored as a pause, so that it does not pass for idle time.
func (r *Recorder) SetEnabled(on bool) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.enabled.Swap(on) == on {
		return
	}
	r.notePause(now)
	if r.offAt = now; on {
		r.offAt = time.Time{}
	}
}

// notePause queues the pause so far, if there is one. The caller holds mu.
func (r *Recorder) notePause(now time.Time) {
	if r.offAt.IsZero() {
		return
	}
	if r.backlog.admit(pauseBytes) {
		r.backlog.pauses = append(r.backlog.pauses, schemas.HostOp{Kind: schemas.HostPause, Name: "disabled", StartNS: r.offAt.UnixNano(), EndNS: now.UnixNano()})
	}
	r.offAt = now
}

// Drop counts an operation that the program could not time. Reports then say that some are missing.
func (r *Recorder) Drop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.backlog.dropped++
}

// Close sends what is left, and waits until the hub has stored it. It waits for a hub that is
// away until ctx ends, so ctx should have a deadline. With a spool it gives up sooner, with
// collector.ErrSpooled. Operations that end later are not recorded.
func (r *Recorder) Close(ctx context.Context) error {
	r.mu.Lock()
	r.notePause(time.Now())
	again := r.closed
	r.closed, r.offAt = true, time.Time{}
	r.enabled.Store(false)
	r.mu.Unlock()
	if again {
		return errors.New("the recorder is closed")
	}
	close(r.stop)
	r.sent.Wait()
	r.flush()
	if r.ownHub {
		defer r.hub.Close()
	}
	if _, err := r.source.Close(ctx); err != nil {
		return fmt.Errorf("store the operations of run %s: %w", r.run, err)
	}
	return nil
}

package tracer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/inject"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	defaultInterval = 500 * time.Millisecond
	// When a session closes, it keeps reading for graceAfterExit, as child processes may outlive the program. After a
	// window it reads for graceAfterWindow, a little longer than the library waits for the window's last kernels.
	graceAfterExit, graceAfterWindow = 2 * time.Second, 12 * time.Second
	// When a session closes, the hub must answer within probeTimeout, and then has deliveryTimeout to take the queued
	// events.
	deliveryTimeout, probeTimeout = 2 * time.Minute, 5 * time.Second
	// maxClosingSources limits the memory held by exited processes whose events still wait for the hub. Any further
	// source gets only probeTimeout to close.
	maxClosingSources = 64
)

// sessionResult summarizes a closed session.
type sessionResult struct {
	// Run is the name that the hub gave the run. It is empty if nothing was recorded.
	Run string
	// Processes counts the processes that initialized CUDA. CutOff counts those whose last records never arrived.
	Processes, CutOff int
	// Ops counts the GPU ops that were recorded.
	Ops int64
	// ReportFromNS, if not zero, is where the latest windows of a watched job begin, as all are too many for one report.
	ReportFromNS int64
	// Follower is set if the processes were ranks of a job, and rank 0 was not among them.
	Follower bool
}

// session traces the programs that are started with its Env. It must be ended with Close.
type session struct {
	hub      *client.Client
	options  Options
	id       string
	host     string
	started  time.Time
	dir      string
	env      []string
	listener *net.UnixListener

	// delivering is canceled when the session stops trying to reach the hub.
	delivering     context.Context
	stopDelivering context.CancelFunc
	// reading is canceled to close the connections of the traced processes.
	reading     context.Context
	stopReading context.CancelFunc
	readers     sync.WaitGroup // the accept loop, and one goroutine per connection
	closers     sync.WaitGroup // one goroutine per source that is being closed
	closing     atomic.Int32   // the number of closers
	failed      atomic.Bool
	sampling    *sampling

	mu          sync.Mutex
	result      sessionResult
	hasRankZero bool
	// The first process sets requestedRun, the run name that the session sends to the hub, and firstRecording.
	requestedRun   string
	firstRecording schemas.Recording
	// confirmed is set once result has the name that the hub gave the run.
	confirmed bool
	// namedOutsideJob is set if the process that named the run was not a rank of a job that other sessions share.
	namedOutsideJob bool
	err             error
	// spooledErr is the ErrSpooled error of the latest source that was left on disk.
	spooledErr error
}

// startSession builds the library if needed, and listens for traced processes. It does not contact the hub, so an
// unreachable hub never delays the program.
func startSession(ctx context.Context, hub *client.Client, options Options) (*session, error) {
	if other := os.Getenv(inject.HookVariable); other != "" {
		return nil, fmt.Errorf("another tool has set %s to %s, and the CUDA driver loads only one tool", inject.HookVariable, other)
	}
	library, err := inject.Library(ctx, options.CacheDir)
	if err != nil {
		return nil, err
	}
	options.Logger, options.Interval = cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), cmp.Or(options.Interval, defaultInterval)
	options.Logger = slog.New(&dedupHandler{Handler: options.Logger.Handler()})
	s := &session{hub: hub, options: options, id: uuid.NewString()}
	if s.host, err = os.Hostname(); err != nil {
		return nil, err
	}
	// Ignore TMPDIR, which may be long: a socket's path is limited to about 100 bytes.
	if s.dir, err = os.MkdirTemp("/tmp", "gpudyno-run-"); err != nil {
		return nil, err
	}
	socket := filepath.Join(s.dir, "trace.sock")
	if s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socket}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	// The program's path is only used to look for CUPTI in its Python environment, so a missing program is no error
	// here.
	program, _ := exec.LookPath(options.Command[0])
	cupti := cuda.CUPTIPaths(program)
	s.started = time.Now()
	s.env = inject.Environment(library, socket, cupti, inject.Schedule{Start: s.started.Add(options.Skip), Length: options.For, Period: options.Every, Watch: options.Watch})
	if options.NoStacks {
		s.env = append(s.env, inject.NoStacks)
	}
	s.delivering, s.stopDelivering = context.WithCancel(context.WithoutCancel(ctx))
	s.reading, s.stopReading = context.WithCancel(s.delivering)
	s.readers.Go(s.accept)
	return s, nil
}

// Env lists the variables to add to the program's environment.
func (s *session) Env() []string { return s.env }

// MarkFailed records that the program failed, so that the ranks of a retry do not join its run. Call it before Close.
func (s *session) MarkFailed() { s.failed.Store(true) }

func (s *session) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		if s.sampling == nil {
			s.startSampling()
		}
		s.readers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(s.reading, func() { conn.Close() })()
			newProcess(s).read(conn)
		})
	}
}

// Close reads the processes' remaining records, and waits until the hub has stored them. Call it when the program or
// its only window has ended. A process that keeps running is no longer traced. If events are left on disk, the error is
// collector.ErrSpooled.
func (s *session) Close(ctx context.Context) (sessionResult, error) {
	defer s.stopDelivering()
	defer context.AfterFunc(ctx, s.stopDelivering)()
	grace := graceAfterExit
	if o := s.options; o.For > 0 && o.Every == 0 && time.Since(s.started) >= o.Skip+o.For {
		grace = graceAfterWindow
	}
	defer time.AfterFunc(grace, s.stopReading).Stop()
	// Accept for a moment longer, as a process that has already exited may still be in the listener's backlog.
	_ = s.listener.SetDeadline(time.Now().Add(20 * time.Millisecond)) // fails only if the listener is closed
	s.readers.Wait()
	s.recordError(errors.Join(s.listener.Close(), os.RemoveAll(s.dir)))
	if s.sampling != nil {
		s.stopSampling()
	}
	if s.result.Run != "" {
		defer time.AfterFunc(deliveryTimeout, s.stopDelivering).Stop()
		if err := s.probeHub(ctx); err != nil {
			s.stopDelivering()
			s.closers.Wait()
			if s.spooledErr == nil {
				return s.result, fmt.Errorf("of %d recorded ops, those that had not reached the hub are lost: %w", s.result.Ops, err)
			}
		}
	}
	s.closers.Wait()
	s.result.Follower = s.result.Run != "" && !s.hasRankZero
	switch {
	case s.spooledErr != nil:
		s.recordError(fmt.Errorf("run %s is not stored yet: %w", s.result.Run, s.spooledErr))
	case s.result.Run != "" && !s.confirmed:
		// Without confirmation, a report on that name could describe an earlier run.
		s.recordError(fmt.Errorf("the hub has not confirmed run %s", s.requestedRun))
	case s.result.Run != s.requestedRun && s.options.Run != "":
		s.options.Logger.Warn(fmt.Sprintf("run %s has a timeline already or belongs to another token, so this one is called %s", s.requestedRun, s.result.Run))
	}
	return s.result, s.err
}

// probeHub returns nil once the hub answers. It retries for probeTimeout, in case the hub is restarting.
func (s *session) probeHub(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(probeTimeout / 25) {
		_, failed := s.hub.Info(ctx)
		if failed == nil {
			return nil
		}
		err = cmp.Or(err, failed)
	}
	return cmp.Or(err, ctx.Err())
}

// recordError adds err, which may be nil, to the error that Close returns.
func (s *session) recordError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = errors.Join(s.err, err)
}

// Package tracer runs an unmodified program and records its GPU timeline.
//
// The program gets environment variables that make the CUDA driver load a small C library (package inject).
// The library sends CUPTI's records over a Unix socket to a session, which publishes them to the hub.
package tracer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/priority"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// minWindow is the shortest recording window and the shortest sampling interval. It keeps the cost of
	// switching the recording on and off small.
	minWindow = 100 * time.Millisecond
	// otherRanksTimeout is how long rank 0's report waits for the ranks on other hosts to finish.
	otherRanksTimeout = 10 * time.Second
)

// Options configures Run.
type Options struct {
	// Command is the program and its arguments. It also gives the run its default name, and says where to look for CUPTI.
	Command []string
	// Run is the run's name. By default the ranks of a torchrun or Slurm job share a name, and any other program gets
	// a new name. If the name already has a timeline, the hub adds a number, as in NAME#2.
	Run string
	// Recording starts Skip after the program starts, lasts for For, and is repeated with the period Every.
	// A zero For records until the program ends.
	Skip, For, Every time.Duration
	// Watch records a few steps now and then, from Skip on, so that it costs little over a whole job.
	Watch bool
	// Interval is the time between samples of the GPUs in use. Zero means half a second.
	Interval time.Duration
	// NoStacks turns off call stacks, and with them the storing of source text.
	NoStacks bool
	// IdlePriority runs all of this process at idle priority while the program runs, if the host has cores to spare and
	// the process is allowed to raise its priority again.
	IdlePriority bool
	// CacheDir is the folder that caches the compiled C library.
	CacheDir string
	// Spool queues events on disk until the hub has them. Without a Dir, events are queued in memory.
	Spool collector.Spool
	// Logger receives warnings. Nil discards them.
	Logger *slog.Logger
}

// Validate returns an error if the options are incomplete or contradict each other.
func (o Options) Validate() error {
	switch {
	case len(o.Command) == 0:
		return errors.New("no program to run; name it after --")
	case o.Skip < 0:
		return errors.New("--skip cannot be negative")
	case o.Watch && (o.For != 0 || o.Every != 0):
		return errors.New("--watch chooses its own windows, so leave out --for and --every")
	case o.For != 0 && o.For < minWindow, o.Interval != 0 && o.Interval < minWindow:
		return fmt.Errorf("--for and --interval must be %s or more", minWindow)
	case o.Every != 0 && (o.For == 0 || o.Every < o.For+minWindow):
		return fmt.Errorf("--every needs a --for that is at least %s shorter, such as --for 5s --every 1m", minWindow)
	}
	return nil
}

// Run starts the program, traces it, and waits for it to exit. The program inherits this process's standard streams,
// and from then on this process forwards its signals to the program.
//
// withHub must connect to the hub, call use, and disconnect. Run calls printReport when the program or its only
// recording window ends. A failure of either function or of the tracing is only logged: the program runs regardless.
//
// Run returns an ExitStatus, even if the program succeeds. If ctx ends before the program starts, Run returns ctx's error.
func Run(ctx context.Context, options Options, withHub func(use func(*client.Client) error) error, printReport func(schemas.Report) error) error {
	if err := options.Validate(); err != nil {
		return err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	var p *program
	var startErr error
	traceErr := withHub(func(hub *client.Client) error {
		s, err := startSession(ctx, hub, options)
		if err != nil {
			return err
		}
		if p, startErr = startProgram(ctx, options.Command, s.Env()); startErr != nil {
			_, err := s.Close(ctx)
			return err
		}
		return s.reportWhenDone(p, printReport)
	})
	if p == nil && startErr == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		options.Logger.Warn("the program runs untraced: " + traceErr.Error())
		p, startErr = startProgram(ctx, options.Command, nil)
	} else if traceErr != nil {
		options.Logger.Warn("no report: " + traceErr.Error())
	}
	if startErr != nil {
		return startErr
	}
	return p.wait()
}

// reportWhenDone waits until the program or its only recording window ends, closes the session, and prints the report.
func (s *session) reportWhenDone(p *program, printReport func(schemas.Report) error) error {
	o := s.options
	var windowEnded <-chan time.Time
	if o.For > 0 && o.Every == 0 {
		windowEnded = time.After(o.Skip + o.For)
	}
	restorePriority := func() {}
	if o.IdlePriority {
		restorePriority = priority.IdleWhileCoresAreSpare()
	}
	var stillRunning bool
	select {
	case <-windowEnded:
		stillRunning = true
	case <-p.exited:
		if p.wait().Code != 0 {
			s.MarkFailed()
		}
	}
	restorePriority()
	ctx := p.interrupted
	result, err := s.Close(ctx)
	switch {
	case err != nil:
		return err
	case result.Ops == 0:
		return explainEmptyTrace(result, o, stillRunning)
	case result.Follower:
		o.Logger.Info(fmt.Sprintf("%d ops went into run %s, on which rank 0 reports", result.Ops, result.Run))
		return nil
	}
	// A window that the user placed with Skip and For is analyzed whole. Otherwise the start-up is left out.
	request := schemas.ReportRequest{Scope: schemas.Scope{Runs: []string{result.Run}, Steady: o.Skip == 0 || windowEnded == nil}}
	if result.ReportFromNS != 0 {
		request.Steady, request.From = false, time.Unix(0, result.ReportFromNS)
		o.Logger.Info("the report covers the job's latest windows, from " + request.From.Format(time.DateTime))
	}
	waitForOtherRanks(ctx, s.hub, result.Run)
	report, err := s.hub.Report(ctx, request)
	if err != nil {
		return err
	}
	return printReport(report)
}

// explainEmptyTrace says why a trace has no ops. stillRunning means that the window ended before the program did.
func explainEmptyTrace(result sessionResult, o Options, stillRunning bool) error {
	window := fmt.Sprintf("the window, which lasts from %s to %s after the program starts; --skip moves it", o.Skip, o.Skip+o.For)
	switch {
	case result.Processes == 0 && stillRunning:
		return fmt.Errorf("%s had not initialized CUDA by the end of %s", o.Command[0], window)
	case result.Processes == 0:
		return fmt.Errorf("%s did not initialize CUDA while it was traced; `gpudyno doctor` checks this host", o.Command[0])
	case result.CutOff > 0:
		return fmt.Errorf("no GPU op was recorded; %d of %d processes were killed, or called _exit, before their first records were sent", result.CutOff, result.Processes)
	case o.Every > 0:
		return fmt.Errorf("no GPU op ran in any window of %s; the first begins %s after the program starts", o.For, o.Skip)
	case o.For > 0:
		return errors.New("no GPU op ran in " + window)
	case o.Skip > 0:
		return fmt.Errorf("no GPU op ran after the %s that --skip leaves out", o.Skip)
	}
	return errors.New("no GPU op was recorded")
}

// waitForOtherRanks gives the ranks that are traced on other hosts time to finish. It stops at an error from the hub,
// which the request for the report will meet too.
func waitForOtherRanks(ctx context.Context, hub *client.Client, run string) {
	for deadline := time.Now().Add(otherRanksTimeout); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		if progress, err := hub.Progress(ctx, run); err != nil || progress.LiveRanks == 0 {
			return
		}
	}
}

package tracer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/inject"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// flushInterval is the longest time that rows wait for their batch to fill.
const flushInterval = 500 * time.Millisecond

// process publishes one CUDA process as a source.
type process struct {
	*session
	vars    processVars
	dropped int64
	ops     int64
	recent  recentWindows

	// batchMu guards the fields below.
	batchMu sync.Mutex
	// source is opened at the first GPU op, so that a launcher that only counts the GPUs leaves no source behind.
	source  *collector.Source
	gpuOps  []schemas.GPUOp
	hostOps []schemas.HostOp
	stacks  processStacks
}

func newProcess(s *session) *process { return &process{session: s, vars: processVars{}} }

// read publishes the process's records until its connection closes.
func (p *process) read(stream io.Reader) {
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ticks := time.Tick(flushInterval); ; {
			select {
			case <-ticks:
				p.recordError(errors.Join(p.publishStacks(false), p.add(nil, nil)))
			case <-done:
				return
			}
		}
	})
	err := inject.Read(stream, inject.Handler{
		Sink: timeline.Sink{
			GPUOp:  func(op *schemas.GPUOp) error { p.countOp(op); return p.add(op, nil) },
			HostOp: func(op *schemas.HostOp) error { return p.add(nil, op) },
		},
		Device:  p.addDevice,
		Stack:   p.addStack,
		Setting: func(name, value string) { p.vars[name] = value },
		Dropped: func(records int64) { p.dropped += records },
		Notice:  p.warn,
	})
	close(done)
	ticking.Wait()
	p.finish(errors.Join(err, p.add(nil, nil), p.publishStacks(true)))
}

func (p *process) countOp(op *schemas.GPUOp) {
	if p.ops++; p.ops == 1 {
		_, ranks := p.vars.rankAndWorldSize()
		p.recent.limit = maxWatchedOps / int64(max(1, ranks.V))
	}
	if p.options.Watch {
		p.recent.add(op.StartNS)
	}
}

func (p *process) warn(text string) {
	p.options.Logger.Warn(fmt.Sprintf("tracing process %s: %s", p.vars["pid"], text))
}

// add buffers a GPU op or a host op, and publishes the buffers when one is full. With neither op, it flushes the
// buffers.
func (p *process) add(gpuOp *schemas.GPUOp, hostOp *schemas.HostOp) error {
	p.batchMu.Lock()
	defer p.batchMu.Unlock()
	switch {
	case gpuOp != nil:
		p.gpuOps = append(p.gpuOps, *gpuOp)
	case hostOp != nil:
		p.hostOps = append(p.hostOps, *hostOp)
		if hostOp.Kind == schemas.HostAPI {
			p.stacks.queue.NoteCall(hostOp.Thread.V, hostOp.EndNS)
		}
	}
	full := max(len(p.gpuOps), len(p.hostOps)) >= collector.BatchRows
	if !full && (gpuOp != nil || hostOp != nil || p.source == nil) {
		return nil
	}
	if err := p.open(); err != nil {
		return err
	}
	// Publish the launch calls first, so that a report on the unfinished run finds the launch of every op.
	err := errors.Join(collector.Publish(p.delivering, p.source, p.hostOps...), collector.Publish(p.delivering, p.source, p.gpuOps...))
	p.gpuOps, p.hostOps = p.gpuOps[:0], p.hostOps[:0]
	return err
}

// addDevice publishes a GPU that the process uses, and starts to publish that GPU's samples.
func (p *process) addDevice(device schemas.Device) error {
	p.batchMu.Lock()
	defer p.batchMu.Unlock()
	if err := p.open(); err != nil {
		return err
	}
	p.sampling.watch(device.UUID, device.ParentUUID)
	return collector.Publish(p.delivering, p.source, device)
}

// open opens the process's source unless it is open. The caller holds batchMu.
func (p *process) open() error {
	if p.source != nil {
		return nil
	}
	rank, ranks := p.vars.rankAndWorldSize()
	if err := p.joinRun(p.vars, rank); err != nil {
		return err
	}
	metadata, err := json.Marshal(struct {
		PID       schemas.Opt[int32] `json:"pid"`
		CUPTI     string             `json:"cupti"`
		WorldSize schemas.Opt[int32] `json:"world_size,omitzero"`
		Watch     bool               `json:"watch,omitzero"`
		SlurmJob  string             `json:"slurm_job,omitzero"`
	}{p.vars.number("pid"), p.vars["cupti"], ranks, p.options.Watch, os.Getenv("SLURM_JOB_ID")})
	if err != nil {
		return err
	}
	p.source, err = p.openSource(schemas.Source{Kind: "cupti", Rank: rank, Recording: p.recording(p.vars).JSON(), Metadata: schemas.JSON(metadata)})
	return err
}

// finish adds the process to the session's result, and closes its source. err is the error that ended its stream.
func (p *process) finish(err error) {
	cutOff := errors.Is(err, inject.ErrCutOff)
	p.mu.Lock()
	p.result.Processes++
	p.result.ReportFromNS = max(p.result.ReportFromNS, p.recent.reportFromNS())
	if p.result.Ops += p.ops; cutOff {
		p.result.CutOff++
	}
	p.mu.Unlock()
	if !cutOff {
		p.recordError(err)
	}
	if p.dropped > 0 {
		p.warn(fmt.Sprintf("%d records were dropped, as they came too fast or their work had not finished", p.dropped))
	}
	if cutOff {
		p.warn("its last records are missing, as it was killed, exited without running exit handlers, or is still running")
	}
	if p.source == nil {
		return
	}
	p.source.Describe(func(info *schemas.Source) {
		if info.Dropped += p.dropped; cutOff {
			info.Flaw = "cut off"
		}
	})
	p.closeSource(p.source, fmt.Sprintf("the %d ops of process %s", p.ops, p.vars["pid"]))
}

// joinRun adds a process to the session's run. The first process names the run.
func (s *session) joinRun(process processVars, rank schemas.Opt[int32]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasRankZero = s.hasRankZero || rank.V == 0
	job := process.jobName(os.Getenv, s.host)
	if s.result.Run == "" {
		s.requestedRun, s.firstRecording = s.runName(job), s.recording(process)
		if err := s.openSamples(); err != nil {
			return err
		}
		s.result.Run, s.namedOutsideJob = s.requestedRun, job == ""
	} else if job != "" && s.namedOutsideJob {
		s.options.Logger.Warn("the ranks on other hosts may be in other runs, as a process outside the job used a GPU first; put `gpudyno run` directly around torchrun")
	}
	return nil
}

func (s *session) openSource(info schemas.Source) (*collector.Source, error) {
	info.Run, info.CommandID, info.Host, info.Path = s.requestedRun, s.id, s.host, programOf(s.options.Command)
	return collector.Open(s.delivering, s.hub, info, collector.Options{Live: true, Unattended: true, Spool: s.options.Spool, Logger: s.options.Logger})
}

// closeSource closes a source in the background. contents describes the source in the warning, if closing fails.
func (s *session) closeSource(source *collector.Source, contents string) {
	timeout := time.Duration(math.MaxInt64)
	if s.closing.Add(1) > maxClosingSources {
		timeout = probeTimeout
	}
	s.closers.Go(func() {
		defer s.closing.Add(-1)
		ctx, cancel := context.WithTimeout(s.delivering, timeout)
		defer cancel()
		receipt, err := source.Close(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		if errors.Is(err, collector.ErrSpooled) {
			s.spooledErr = err
			return
		}
		if err != nil {
			s.options.Logger.Warn(fmt.Sprintf("%s may not all be stored: %v", contents, err))
		}
		if receipt.Run != "" {
			s.result.Run, s.confirmed = receipt.Run, true
		}
	})
}

package tracer

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/telemetry"
	"github.com/gpudyno/gpudyno/schemas"
)

// sampling publishes the readings of the GPUs that the program uses, as the session's own source.
type sampling struct {
	cancel context.CancelFunc
	done   sync.WaitGroup

	mu    sync.Mutex
	uuids []string
}

func (s *Session) startSampling(run string) (*sampling, error) {
	metadata := fmt.Sprintf(`{"started_ns":%d,"interval_ns":%d}`, s.started.UnixNano(), s.options.Interval)
	source, err := s.openSource(schemas.Source{Kind: "run", Run: run, Metadata: schemas.JSON(metadata)})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(s.delivering)
	g := &sampling{cancel: cancel}
	g.done.Go(func() {
		defer s.closeSource(source, "the samples")
		if err := g.run(ctx, source, s.options); err != nil {
			s.options.Logger.Warn("the run has no samples of clocks and power: " + err.Error())
		}
	})
	return g, nil
}

func (g *sampling) run(ctx context.Context, source *collector.Source, options Options) error {
	gpus, err := telemetry.Open(slog.New(slog.DiscardHandler)) // the report tells of the faults that concern the run
	if err != nil {
		return err
	}
	defer gpus.Close()
	for ticks := time.Tick(options.Interval); ; {
		if err := g.ofOurs(gpus.Sample()).Publish(ctx, source); err != nil {
			return err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func (g *sampling) watch(uuids ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, uuid := range uuids {
		if uuid != "" && !slices.Contains(g.uuids, uuid) {
			g.uuids = append(g.uuids, uuid)
		}
	}
}

// ofOurs leaves out what was read of other jobs' GPUs. The inventory comes only once, and stays whole.
func (g *sampling) ofOurs(r telemetry.Readings) telemetry.Readings {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.Samples = slices.DeleteFunc(r.Samples, func(s schemas.GPUSample) bool { return !slices.Contains(g.uuids, s.UUID) })
	r.Processes = slices.DeleteFunc(r.Processes, func(p schemas.GPUProcess) bool { return !slices.Contains(g.uuids, p.UUID) })
	r.Events = slices.DeleteFunc(r.Events, func(e schemas.GPUEvent) bool { return !slices.Contains(g.uuids, e.UUID) })
	return r
}

func (g *sampling) stop() {
	g.cancel()
	g.done.Wait()
}

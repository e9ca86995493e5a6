// Package agent samples a host's GPUs through NVML, and publishes the readings.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/telemetry"
	"github.com/gpudyno/gpudyno/schemas"
)

// MinInterval is the shortest time between samples. NVML refreshes few readings any faster.
const MinInterval = 100 * time.Millisecond

// closeTimeout is how long a stopping agent tries to deliver what it still has.
const closeTimeout = 8 * time.Second

// Options configures Run.
type Options struct {
	// Interval is the time between samples. Zero means a second.
	Interval time.Duration
	// Logger gets progress and warnings. Nil discards them.
	Logger *slog.Logger
}

// Run samples every GPU until ctx ends, which is no error. The hub must answer at the start;
// if it goes away later, samples wait in memory.
func Run(ctx context.Context, hub *client.Client, options Options) error {
	interval, log := cmp.Or(options.Interval, time.Second), cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if interval < MinInterval {
		return fmt.Errorf("the interval is %s, and must be %s or more", interval, MinInterval)
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	gpus, err := telemetry.Open(log)
	if err != nil {
		return err
	}
	defer gpus.Close()
	if _, err := hub.Info(ctx); err != nil {
		return err
	}
	source, err := collector.Open(ctx, hub, schemas.Source{Kind: "agent", Host: host}, collector.Options{Live: true, Unattended: true, Logger: log})
	if err != nil {
		return err
	}
	log.Info("sampling", "every", interval)
	for ticks := time.Tick(interval); err == nil && ctx.Err() == nil; {
		err = gpus.Sample().Publish(ctx, source)
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_, failed := source.Close(closing)
	return errors.Join(err, failed)
}

package main

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/recordings"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// demoHost says on every page that its samples are not of the present.
	demoHost = "replayed-h100"
	demoPast = 5 * time.Minute
)

// recorded is the rows of one source in recordings.Live.
type recorded struct {
	Devices   []schemas.Device     `json:"devices"`
	Samples   []schemas.GPUSample  `json:"samples"`
	Processes []schemas.GPUProcess `json:"processes"`
	GPUOps    []schemas.GPUOp      `json:"gpu_ops"`
	HostOps   []schemas.HostOp     `json:"host_ops"`
}

// serveDemo adds recordings to the demo's folder, and serves it until ctx ends.
func (a *app) serveDemo(ctx context.Context, dir, listen string) error {
	var live struct{ Agent, Run recorded }
	file, err := recordings.Files.Open(recordings.Live)
	if err != nil {
		return err
	}
	plain, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(plain).Decode(&live)
	}
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var feeding sync.WaitGroup
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	options := hub.Options{Listen: listen, Watch: hub.Watch{Every: 2 * time.Second, Window: demoPast}}
	options.Dir, options.Logger, options.Token = dir, a.log, a.clientOptions().Token
	options.Ready = func(address net.Addr) {
		feeding.Go(func() {
			defer stopServing() // last, or this would take the folder over
			stop(a.inFolder(dir, func(c *client.Client) error {
				if err := cmp.Or(importRecording(ctx, c, recordings.Training, "training"), live.Run.store(ctx, c, "transformer")); err != nil {
					return err
				}
				return live.Agent.replay(ctx, c, func() { a.openPages("http://" + address.String() + "/run?name=transformer") })
			}))
		})
	}
	err = hub.Serve(serving, options)
	stop(nil)
	feeding.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

func (a *app) openPages(url string) {
	a.log.Info("the pages are at " + url + "; Ctrl-C stops them")
	if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
		_ = exec.Command("xdg-open", url).Start() // without it, the user has the address
	}
}

func (r recorded) store(ctx context.Context, c *client.Client, run string) error {
	source, err := collector.Open(ctx, c, schemas.Source{Kind: "cupti", Run: run, Host: demoHost}, collector.Options{})
	if err != nil {
		return err
	}
	err = cmp.Or(collector.Publish(ctx, source, r.Devices...), collector.Publish(ctx, source, r.Samples...),
		collector.Publish(ctx, source, r.GPUOps...), collector.Publish(ctx, source, r.HostOps...))
	_, closeErr := source.Close(ctx)
	return cmp.Or(err, closeErr)
}

// replay sends an agent's samples in a loop, one a second, until ctx ends. It starts in the past, and tells when it has caught up.
func (r recorded) replay(ctx context.Context, c *client.Client, caughtUp func()) error {
	source, err := collector.Open(ctx, c, schemas.Source{Kind: "agent", Host: demoHost, Metadata: `{"interval_ns": 1000000000, "replayed": true}`}, collector.Options{Live: true})
	if err != nil {
		return err
	}
	defer source.Close(context.WithoutCancel(ctx)) //nolint:errcheck // the folder is on its way out
	err, caughtUp = collector.Publish(ctx, source, r.Devices...), sync.OnceFunc(caughtUp)
	for i, at := 0, time.Now().UTC().Add(-demoPast); err == nil; i, at = i+1, at.Add(time.Second) {
		if time.Until(at) > 0 {
			caughtUp()
		}
		select {
		case <-time.After(time.Until(at)):
		case <-ctx.Done():
			return nil
		}
		sample := r.Samples[i%len(r.Samples)]
		for _, process := range r.Processes {
			if process.TS.Equal(sample.TS) {
				process.TS = at
				err = cmp.Or(err, collector.Publish(ctx, source, process))
			}
		}
		sample.TS = at
		err = cmp.Or(err, collector.Publish(ctx, source, sample))
	}
	return err
}

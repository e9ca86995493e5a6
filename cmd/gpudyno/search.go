package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/bench"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner"
)

// search is a tuning job: the user's options, and a GPU or a recording to run them on.
type search struct {
	tuner.Options
	noHistory bool
	run       string

	path      string
	target    bench.Target
	space     *tuner.Space
	evaluator tuner.Evaluator
	// devices is empty for a replay.
	devices []schemas.Device
}

func (s *search) onGPU(kernel *bench.Kernel, path string) (err error) {
	s.path, s.target, s.evaluator, s.devices = path, kernel.Target(), kernel, kernel.Devices()
	s.Prepare, s.Workers, s.Confirm = kernel.Prepare, kernel.Workers(), kernel.Confirm
	s.Fingerprint, s.SourceHash = s.target.Fingerprint, s.target.SourceHash
	if s.Default, err = kernel.Config(nil); err != nil {
		return err
	}
	s.space, err = tuner.NewSpace(s.target.Parameters, kernel.Restrictions())
	return err
}

func (a *app) replay(s *search, file io.Reader, path string) error {
	recording, err := bench.ReadRecording(file)
	if err == nil {
		s.space, err = tuner.SpaceOf(recording.Target().Parameters, recording.Configs())
	}
	if err != nil {
		return fmt.Errorf("replay %s: %w", path, err)
	}
	for _, warning := range recording.Warnings() {
		a.log.Warn(path + ": " + warning)
	}
	// With a time limit, the path of a replay would depend on the speed of the machine.
	s.path, s.target, s.evaluator, s.MaxTime = path, recording.Target(), recording, 0
	return nil
}

// tune fetches the history into s, runs it, and publishes each trial as it ends.
func (a *app) tune(ctx context.Context, hub *client.Client, s *search) (t tuned, err error) {
	if s.DeviceName, s.ProblemSize = s.target.DeviceName, s.target.ProblemSize; !s.noHistory {
		if a.away(ctx, hub) {
			a.log.Warn("the search has no history, as the hub is away")
		} else if s.History, err = hub.History(ctx, s.target.Kernel); err != nil {
			return t, err
		}
	}
	source, err := a.openSpooled(ctx, hub, measuring("tune", s.path, s.target.Kernel, s.run), true)
	if err != nil {
		return t, err
	}
	// What was measured is stored even after Ctrl-C.
	storing := context.WithoutCancel(ctx)
	live := a.follow(s)
	s.OnTrial = func(trial schemas.Trial) error {
		live.show(trial)
		return collector.Publish(storing, source, trial)
	}
	var result tuner.Result
	if err = collector.Publish(ctx, source, s.devices...); err == nil {
		result, err = tuner.Tune(ctx, s.space, s.evaluator, s.Options)
	}
	live.bar.clear()
	run, failed := a.closeSpooled(storing, source)
	switch err := cmp.Or(err, failed); {
	case err != nil:
		return t, err
	case result.Best != nil:
		return summarize(s, run, result), nil
	case len(result.Trials) == 0:
		return t, cmp.Or(ctx.Err(), fmt.Errorf("%s: all %d configurations have failed before; --no-history tries them again", s.path, result.Reused))
	}
	first := append(result.Finals, result.Trials...)[0]
	return t, fmt.Errorf("%s: none of the %d configurations tried worked; %s gave %s: %s", s.path, len(result.Trials), first.Config, first.Status, first.Error)
}

// follower tells of a search on a GPU as it goes: each gain, and the first failure of each kind.
type follower struct {
	*app
	search *search
	bar    *progressBar
	best   schemas.Trial
	told   map[schemas.Status]bool
}

func (a *app) follow(s *search) *follower {
	return &follower{app: a, search: s, bar: a.progressBar(), told: map[schemas.Status]bool{}}
}

func (f *follower) show(trial schemas.Trial) {
	if len(f.search.devices) == 0 || trial.ProposedBy == "final" {
		return
	}
	gain := trial.TimeMS.Valid && (!f.best.TimeMS.Valid || trial.TimeMS.V < f.best.TimeMS.V)
	if f.search.Objective == tuner.ObjectiveEnergy {
		gain = trial.EnergyJ.Valid && (!f.best.EnergyJ.Valid || trial.EnergyJ.V < f.best.EnergyJ.V)
	}
	switch {
	case gain:
		f.bar.clear()
		f.best = trial
		f.log.Info(fmt.Sprintf("trial %d: %s with %s (%s)", trial.Number, brief(trial).figures(), trial.Config, trial.ProposedBy))
	case trial.Status != schemas.StatusOK && !f.told[trial.Status]:
		f.bar.clear()
		f.told[trial.Status] = true
		cause, _, _ := strings.Cut(trial.Error, "\n")
		f.log.Info(fmt.Sprintf("trial %d: %s with %s: %s", trial.Number, trial.Status, trial.Config, cause))
	}
	f.bar.show(fmt.Sprintf("%d trials, best %s", trial.Number, brief(f.best).figures()), int64(trial.Number), int64(min(f.search.MaxEvals, f.search.space.Len())))
}

package tuning

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/bench"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner"
)

// TrialSampling is the default sampling of each trial in a search.
func TrialSampling() bench.Sampling {
	return bench.Sampling{Duration: 20 * time.Millisecond, Noise: 0.01}
}

// Search is a tuning job. UseKernel and UseRecording fill in what is tuned; to tune anything else,
// set Kernel, Space and Evaluator, and the DeviceName and ProblemSize of the options.
type Search struct {
	// Options are the tuner's. OnTrial is called after the trial has been published.
	tuner.Options

	// Kernel is the name under which the history keeps the trials.
	Kernel string
	Space  *tuner.Space
	// Evaluator measures one configuration. Its Measurement is stored as it is, so it must set TS, Kernel and
	// Config, and should repeat the DeviceName, ProblemSize and Fingerprint of the options.
	Evaluator tuner.Evaluator
	// Devices are stored beside the trials. A replay has none.
	Devices []schemas.Device
	// Path names the spec or the recording, in the stored source and in errors.
	Path string

	// Run is the run that the trials are added to. Empty means a new run.
	Run string
	// NoHistory starts the search without the hub's history. The trials are still stored.
	NoHistory bool
	// Earlier holds the trials of the searches that came before this one in a series, by kernel. They are the history
	// if the hub's is not used. Tune adds this search's trials.
	Earlier map[string][]schemas.PastTrial
	// OnFinish, if set, is called after the last trial, before the wait for the hub to store the trials.
	OnFinish func()
}

// UseKernel makes the search tune a kernel on a GPU. The path is that of the kernel's spec.
func (s *Search) UseKernel(kernel *bench.Kernel, path string) (err error) {
	target := kernel.Target()
	s.setTarget(target, path)
	s.Evaluator, s.Devices = kernel, kernel.Devices()
	s.Prepare, s.Workers, s.Confirm = kernel.Prepare, kernel.Workers(), kernel.Confirm
	if s.Default, err = kernel.Config(nil); err != nil {
		return err
	}
	s.Space, err = tuner.NewSpace(target.Parameters, kernel.Restrictions())
	return err
}

// UseRecording makes the search replay the times in a Kernel Tuner cache file. The warnings say
// what was lost from a damaged file.
func (s *Search) UseRecording(file io.Reader, path string) (warnings []string, err error) {
	recording, err := bench.ReadRecording(file)
	if err == nil {
		s.Space, err = tuner.SpaceOf(recording.Target().Parameters, recording.Configs())
	}
	if err != nil {
		return nil, fmt.Errorf("replay %s: %w", path, err)
	}
	s.setTarget(recording.Target(), path)
	s.Evaluator = recording
	// With a time limit, the trials of a replay would depend on the speed of the machine.
	s.MaxTime = 0
	for _, warning := range recording.Warnings() {
		warnings = append(warnings, path+": "+warning)
	}
	return warnings, nil
}

func (s *Search) setTarget(target bench.Target, path string) {
	s.Path, s.Kernel = path, target.Kernel
	s.DeviceName, s.ProblemSize = target.DeviceName, target.ProblemSize
	s.Fingerprint, s.SourceHash = target.Fingerprint, target.SourceHash
}

// Result is what a search found. Best is nil if no configuration worked.
type Result struct {
	tuner.Result
	// Run is the run that holds the trials.
	Run string
}

// Tune loads the kernel's history into search.History, runs the search, and stores each trial as
// soon as it ends. Cancelling ctx stops the search, and the finished trials are still stored.
// After an error, the result holds the trials that came before it.
func (s Store) Tune(ctx context.Context, search *Search) (result Result, err error) {
	if err := s.loadHistory(ctx, search); err != nil {
		return result, err
	}
	source, err := s.open(ctx, NewSource("tune", search.Path, search.Kernel, search.Run), true)
	if err != nil {
		return result, err
	}
	storeCtx := context.WithoutCancel(ctx)
	options := search.Options
	options.OnTrial = func(trial schemas.Trial) error {
		if err := collector.Publish(storeCtx, source, trial); err != nil || search.OnTrial == nil {
			return err
		}
		return search.OnTrial(trial)
	}
	if err = collector.Publish(storeCtx, source, search.Devices...); err == nil {
		result.Result, err = tuner.Tune(ctx, search.Space, search.Evaluator, options)
	}
	search.remember(result.Trials)
	if search.OnFinish != nil {
		search.OnFinish()
	}
	run, closeErr := s.close(storeCtx, source)
	result.Run = run
	return result, cmp.Or(err, closeErr)
}

// remember adds trials to s.Earlier.
func (s *Search) remember(trials []schemas.Trial) {
	if s.Earlier == nil {
		s.Earlier = map[string][]schemas.PastTrial{}
	}
	for _, t := range trials {
		s.Earlier[s.Kernel] = append(s.Earlier[s.Kernel], schemas.PastTrial{
			DeviceName: s.DeviceName, ProblemSize: s.ProblemSize, Config: t.Config, Fingerprint: s.Fingerprint, SourceHash: s.SourceHash,
			Replayed: t.Method == "replay", Status: t.Status, TimeMS: t.TimeMS, EnergyJ: t.EnergyJ, Trials: 1,
		})
	}
}

func (s Store) loadHistory(ctx context.Context, search *Search) (err error) {
	switch {
	case search.NoHistory:
		search.History = search.Earlier[search.Kernel]
	case s.Offline(ctx):
		search.History = search.Earlier[search.Kernel]
		s.warn("the search has no history, because the hub cannot be reached")
	default:
		search.History, err = s.Hub.History(ctx, search.Kernel)
	}
	return err
}

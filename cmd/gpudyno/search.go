package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/bench"
	"github.com/gpudyno/gpudyno/internal/units"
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
	s.path, s.target, s.evaluator, s.devices = path, kernel.Target(), kernel, []schemas.Device{kernel.Device()}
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
		if s.History, err = hub.History(ctx, s.target.Kernel); err != nil {
			return t, err
		}
	}
	source, err := collector.Open(ctx, hub, measuring("tune", s.path, s.target.Kernel, s.run), collector.Options{Live: true})
	if err != nil {
		return t, err
	}
	// What was measured is stored even after Ctrl-C.
	storing := context.WithoutCancel(ctx)
	var best schemas.Opt[float64]
	s.OnTrial = func(trial schemas.Trial) error {
		if len(s.devices) > 0 && trial.TimeMS.Valid && (!best.Valid || trial.TimeMS.V < best.V) {
			best = trial.TimeMS
			a.log.Info(fmt.Sprintf("trial %d: %s with %s (%s)", trial.Number, milliseconds(best), trial.Config, trial.ProposedBy))
		}
		return collector.Publish(storing, source, trial)
	}
	var result tuner.Result
	if err = collector.Publish(ctx, source, s.devices...); err == nil {
		result, err = tuner.Tune(ctx, s.space, s.evaluator, s.Options)
	}
	receipt, failed := source.Close(storing)
	switch err := cmp.Or(err, failed); {
	case err != nil:
		return t, err
	case len(result.Trials) == 0:
		return t, ctx.Err()
	case result.Best == nil:
		first := result.Trials[0]
		return t, fmt.Errorf("%s: none of the %d configurations tried worked; the first (%s) gave %s: %s",
			s.path, len(result.Trials), first.Config, first.Status, first.Error)
	}
	return summarize(s, receipt.Run, result), nil
}

// tuned is the outcome of a search.
type tuned struct {
	Run               string               `json:"run"`
	Kernel            string               `json:"kernel"`
	DeviceName        string               `json:"device_name"`
	ProblemSize       []int64              `json:"problem_size"`
	SpaceSize         int                  `json:"space_size"`
	Best              tunedTrial           `json:"best"`
	ImprovementFactor schemas.Opt[float64] `json:"improvement_factor"`
	Converged         bool                 `json:"converged"`
	TuningTimeMS      float64              `json:"tuning_time_ms"`
	HistoryTrials     int                  `json:"history_trials"`
	History           []tuner.Donor        `json:"history"`
	StopReason        tuner.StopReason     `json:"stop_reason"`
	Trials            []tunedTrial         `json:"trials"`
}

type tunedTrial struct {
	Number     int32                `json:"number"`
	Config     schemas.Config       `json:"config"`
	Status     schemas.Status       `json:"status"`
	TimeMS     schemas.Opt[float64] `json:"time_ms"`
	ProposedBy string               `json:"proposed_by"`
}

func summarize(s *search, run string, result tuner.Result) tuned {
	brief := func(t schemas.Trial) tunedTrial {
		return tunedTrial{t.Number, t.Config, t.Status, t.TimeMS, t.ProposedBy}
	}
	t := tuned{
		Run: run, Kernel: s.target.Kernel, DeviceName: s.target.DeviceName, ProblemSize: append([]int64{}, s.target.ProblemSize...),
		SpaceSize: s.space.Len(), Best: brief(*result.Best), ImprovementFactor: result.ImprovementFactor,
		Converged: result.StopReason == tuner.StopConverged, StopReason: result.StopReason,
		TuningTimeMS: result.Elapsed.Seconds() * 1000, History: append([]tuner.Donor{}, result.Donors...),
	}
	for _, donor := range result.Donors {
		t.HistoryTrials += donor.Trials
	}
	for _, trial := range result.Trials {
		t.Trials = append(t.Trials, brief(trial))
	}
	return t
}

func (p *page) tuned(t tuned) {
	p.line(describeTarget(t.Kernel, t.DeviceName, t.ProblemSize))
	best := fmt.Sprintf("%s, at trial %d", milliseconds(t.Best.TimeMS), t.Best.Number)
	if t.ImprovementFactor.Valid {
		best += fmt.Sprintf("; %.2fx as fast as the default", t.ImprovementFactor.V)
	}
	failed := 0
	for _, trial := range t.Trials {
		if trial.Status != schemas.StatusOK {
			failed++
		}
	}
	history := "none, a cold start"
	if len(t.History) > 0 {
		history = fmt.Sprintf("%d trials, a warm start; the closest were %s", t.HistoryTrials, describeSetting(t.History[0].DeviceName, t.History[0].ProblemSize))
	}
	p.table("ll", []string{"best", best}, []string{"config", t.Best.Config.String()},
		[]string{"trials", fmt.Sprintf("%d of %d configurations in %s, %d failed; stopped: %s",
			len(t.Trials), t.SpaceSize, units.Duration(t.TuningTimeMS*1e6), failed, t.StopReason)},
		[]string{"history", history}, []string{"run", t.Run})
}

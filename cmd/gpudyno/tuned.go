package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner"
)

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
	// HistoryTrials counts the reused ones and the hints.
	HistoryTrials int              `json:"history_trials"`
	ReusedTrials  int              `json:"reused_trials"`
	History       []tuner.Donor    `json:"history"`
	StopReason    tuner.StopReason `json:"stop_reason"`
	Trials        []tunedTrial     `json:"trials"`
	Finals        []tunedTrial     `json:"finals"`

	checkedAgainst string
	live           bool
}

type tunedTrial struct {
	Number     int32                `json:"number"`
	Config     schemas.Config       `json:"config"`
	Status     schemas.Status       `json:"status"`
	TimeMS     schemas.Opt[float64] `json:"time_ms"`
	EnergyJ    schemas.Opt[float64] `json:"energy_j"`
	ProposedBy string               `json:"proposed_by"`
}

func brief(t schemas.Trial) tunedTrial {
	return tunedTrial{t.Number, t.Config, t.Status, t.TimeMS, t.EnergyJ, t.ProposedBy}
}

func (t tunedTrial) figures() string { return timeAndEnergy(t.TimeMS, t.EnergyJ) }

func summarize(s *search, run string, result tuner.Result) tuned {
	t := tuned{
		Run: run, Kernel: s.target.Kernel, DeviceName: s.target.DeviceName, ProblemSize: append([]int64{}, s.target.ProblemSize...),
		SpaceSize: s.space.Len(), Best: brief(*result.Best), ImprovementFactor: result.ImprovementFactor,
		Converged: result.StopReason == tuner.StopConverged, StopReason: result.StopReason, TuningTimeMS: result.Elapsed.Seconds() * 1000,
		HistoryTrials: result.Reused, ReusedTrials: result.Reused, History: append([]tuner.Donor{}, result.Donors...),
		Trials: []tunedTrial{}, Finals: []tunedTrial{}, checkedAgainst: result.Best.CheckedAgainst, live: len(s.devices) > 0 && result.Best.Method != "",
	}
	for _, donor := range result.Donors {
		t.HistoryTrials += donor.Trials
	}
	for _, trial := range result.Trials {
		t.Trials = append(t.Trials, brief(trial))
	}
	for _, trial := range result.Finals {
		t.Finals = append(t.Finals, brief(trial))
	}
	return t
}

func (p *page) tuned(t tuned) {
	p.line(describeTarget(t.Kernel, t.DeviceName, t.ProblemSize))
	best := t.Best.figures() + ", from an earlier search"
	if t.Best.Number > 0 {
		best = fmt.Sprintf("%s, at trial %d", t.Best.figures(), t.Best.Number)
	}
	if t.ImprovementFactor.Valid {
		best += fmt.Sprintf("; %.2fx as good as the default", t.ImprovementFactor.V)
	}
	rows := [][]string{{"best", best}, {"config", t.Best.Config.String()}}
	if t.live {
		rows = append(rows, []string{"output", describeCheck(t.checkedAgainst)})
	}
	trials := fmt.Sprintf("%d of %d configurations in %s", len(t.Trials), t.SpaceSize, units.Duration(t.TuningTimeMS*1e6))
	statuses := map[schemas.Status]int{}
	for _, trial := range t.Trials {
		statuses[trial.Status]++
	}
	delete(statuses, schemas.StatusOK)
	for _, status := range slices.Sorted(maps.Keys(statuses)) {
		trials += fmt.Sprintf(", %d %s", statuses[status], status)
	}
	rows = append(rows, []string{"trials", trials + "; stopped: " + string(t.StopReason)})
	if t.ReusedTrials > 0 {
		rows = append(rows, []string{"reused", fmt.Sprintf("%d trials with the same fingerprint", t.ReusedTrials)})
	}
	for _, d := range t.History {
		rows = append(rows, []string{"history", fmt.Sprintf("%d trials %s, a warm start; final weight %.2f", d.Trials, describeTarget("", d.DeviceName, d.ProblemSize), d.Weight)})
	}
	if t.HistoryTrials == 0 {
		rows = append(rows, []string{"history", "none, a cold start"})
	}
	p.table("ll", append(rows, []string{"run", t.Run})...)
}

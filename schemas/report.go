package schemas

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// Scope selects what a Report covers. The zero Scope selects what was recorded or imported last.
type Scope struct {
	// Runs lists run labels. If Runs is empty and From or To is set, the Scope covers every run and the fleet's
	// telemetry.
	Runs []string `json:"runs,omitempty"`
	// From and To set a time window, and ops are clipped to it. If one of them is zero, the window extends as far as
	// the ops on that side.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Running says that the program ran for the whole window, so the time before a GPU's first op and after its last op
	// counts as idle. Otherwise that time is left out of the span.
	Running bool `json:"running,omitempty"`
	// SkipNS and ForNS set the window instead of From and To: it starts SkipNS after the start of the first op, and
	// lasts ForNS.
	SkipNS int64 `json:"skip_ns,omitempty"`
	ForNS  int64 `json:"for_ns,omitempty"`
	// Steady sets the window to the steady state, which leaves out start-up and whatever follows the main loop.
	Steady bool `json:"steady,omitempty"`
	// Host and Device, if set, restrict the Scope to the matching GPUs.
	Host   string     `json:"host,omitempty"`
	Device Opt[int32] `json:"device,omitzero"`
}

// ReportRequest is a request for a Report.
type ReportRequest struct {
	Scope
	// Thresholds overrides the rules' default thresholds, by name.
	Thresholds map[string]float64 `json:"thresholds,omitempty"`
	// Rules are the user's own rules, which run in addition to the built-in rules.
	Rules []Rule `json:"rules,omitempty"`
	// Fixes names rules whose fixes are to be priced together, as Report.WhatIf.
	Fixes []string `json:"fixes,omitempty"`
	// Combinations asks for Report.Combinations.
	Combinations bool `json:"combinations,omitempty"`
}

// Rule is a user's rule: a SELECT statement whose header comment gives the text of the finding.
type Rule struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// Report is a diagnosis of GPU timelines and telemetry.
type Report struct {
	// Score is 100 minus the saving of the whole Plan. It is missing if there are no ops, or if much of the time could
	// not be judged, which a note then explains. If the Report covers several runs, each is analyzed separately, and
	// Score, StepMS, Plan, WhatIf, Replay, Phases, Time, Kernels, Copies, Operators, Memory and Collectives describe the run
	// with the lowest score.
	Score   Opt[float64] `json:"score"`
	Summary string       `json:"summary"`
	// StepMS is the mean time of a step without a profiler. It is missing if there are no steps.
	StepMS Opt[float64] `json:"step_ms"`
	// Plan lists the fixes in the order in which to make them.
	Plan []PlanStep `json:"plan"`
	// WhatIf is set if ReportRequest.Fixes was.
	WhatIf *WhatIf `json:"what_if,omitempty"`
	// Combinations is set on request, if the Replay is trusted. It has every set of the fixes that have findings. With many
	// fixes or ops it has only some sets, among them each fix by itself and the Plan up to each of its steps.
	Combinations []WhatIf `json:"combinations,omitempty"`
	// Replay is set if there are ops.
	Replay *Replay     `json:"replay,omitempty"`
	Runs   []ReportRun `json:"runs"`
	Notes  []Note      `json:"notes"`
	// Scores has each run's score, by label, if the Report covers several timelines.
	Scores map[string]float64 `json:"scores,omitempty"`
	// Later maps the label of a run whose name was reused to the label of the latest run with that name, such as
	// NAME#2.
	Later map[string]string `json:"later,omitempty"`
	// Phases is set if Scope.Steady was set.
	Phases *Phases `json:"phases,omitempty"`
	// Sampled is set if there are samples.
	Sampled *SampleCoverage `json:"sampled,omitempty"`
	// Findings are ordered by saving, largest first. Symptoms, which have no saving, come last.
	Findings  []Finding      `json:"findings"`
	Time      []TimeShare    `json:"time"`
	Devices   []DeviceTime   `json:"devices"`
	Steps     []StepTime     `json:"steps"`
	Kernels   []KernelTotal  `json:"kernels"`
	Copies    []CopyRate     `json:"copies"`
	Operators []OperatorRate `json:"operators"`

	// Memory has the GPUs that have memory events, the highest peak first.
	Memory      []MemoryPeak     `json:"memory"`
	Collectives []CollectiveRate `json:"collectives"`

	// Work divides the busy time by the kind of work, largest first. It and the fields below describe the same run as Score.
	Work []WorkShare `json:"work"`
	// Lines and Modules divide the time of the ops by the code that launched them. Lines is ordered by GPUNS plus IdleNS,
	// and Modules by GPUNS. They are empty without stacks.
	Lines   []LineTime   `json:"lines"`
	Modules []ModuleTime `json:"modules"`
	// StacksSampled says that Lines, Modules and the findings' places are estimated from samples. Modules then leaves out the backward pass.
	StacksSampled bool `json:"stacks_sampled,omitempty"`
	// BackwardPct is the share of the ops' time that the backward pass launched, and that Modules therefore lacks.
	BackwardPct float64 `json:"backward_pct,omitempty"`
	// MFU is set if matrix products, convolutions or attention ran.
	MFU *MFU `json:"mfu,omitempty"`
	// SlowestStep is set if there are several steps, and Balance if there are several GPUs.
	SlowestStep *SlowestStep `json:"slowest_step,omitempty"`
	Balance     *Balance     `json:"balance,omitempty"`
	// Serving is set for a trace of vLLM whose steps say what they do.
	Serving []ServingPhase `json:"serving,omitempty"`
}

// ReportRun is a run that a Report covers.
type ReportRun struct {
	Run   string    `json:"run"`
	RunID uuid.UUID `json:"run_id"`
	// Complete is false if any source of the run is still live, is missing batches or was cut off.
	Complete bool `json:"complete"`
}

// Phases divides a run into start-up and steady state. If nothing in the run repeats, there is no steady state, and the
// Report covers the whole run.
type Phases struct {
	// StartupNS is measured from the program's start, or from its first op if the start is unknown.
	StartupNS       Opt[int64] `json:"startup_ns"`
	BeforeFirstOpNS Opt[int64] `json:"before_first_op_ns"`
	StartupOps      int64      `json:"startup_ops"`
	SteadyNS        Opt[int64] `json:"steady_ns"`
	// LaterNS runs from the end of the steady state to the end of the last op.
	LaterNS Opt[int64] `json:"later_ns"`
	// FromNS and ToNS are the Report's window in Unix time: the whole steady state, or its last part if it is long.
	FromNS Opt[int64] `json:"from_ns"`
	ToNS   Opt[int64] `json:"to_ns"`
}

// Note is a caveat on a Report.
type Note struct {
	// Incomplete says that records are missing, so some of the idle time may not be real.
	Incomplete bool   `json:"incomplete"`
	Text       string `json:"text"`
}

// Finding is a rule that fired.
type Finding struct {
	Rule     string   `json:"rule"`
	Priority Priority `json:"priority"`
	// SavingPct is the share of the time without a profiler that this fix removes by itself. It is missing for a
	// symptom, and if the Report's Replay is not trusted.
	SavingPct Opt[float64] `json:"saving_pct"`
	Evidence  string       `json:"evidence"`
	Action    string       `json:"action"`
	// Where lists the places in the user's code that cause the finding, the most responsible first. It is empty if they are unknown.
	Where []Cause `json:"where"`
	// SQL is a query, ready to run, that returns the rows behind the finding.
	SQL string `json:"sql"`
	// Cases lists everything that a telemetry rule fired on, the most serious first.
	Cases []Case `json:"cases,omitempty"`
}

// Priority says how much a Finding matters.
type Priority string

// The values of Priority, from lowest to highest.
const (
	PriorityLow      Priority = "low"
	PriorityMedium   Priority = "medium"
	PriorityHigh     Priority = "high"
	PriorityCritical Priority = "critical"
)

func (p Priority) level() int {
	return slices.Index([]Priority{PriorityLow, PriorityMedium, PriorityHigh, PriorityCritical}, p)
}

// Valid reports whether p is one of the four priorities.
func (p Priority) Valid() bool { return p.level() >= 0 }

// Compare returns a negative number if p is lower than other, and a positive number if p is higher.
func (p Priority) Compare(other Priority) int { return p.level() - other.level() }

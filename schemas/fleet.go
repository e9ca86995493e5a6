package schemas

import (
	"encoding/json"
	"time"
)

// SampleCoverage says how much telemetry a Report is based on.
type SampleCoverage struct {
	GPUs  int64 `json:"gpus"`
	Hosts int64 `json:"hosts"`
	// GPUHours is missing if no sample has a time.
	GPUHours Opt[float64] `json:"gpu_hours"`
	UtilPct  Opt[float64] `json:"util_pct"`
}

// Case is one GPU, host, job, kernel or run that a rule fired on, with the rule's evidence and advice.
type Case struct {
	Subject  string   `json:"subject" column:"required" doc:"What the finding is about: a GPU, a host, a user's job, a kernel or a run"`
	Host     string   `json:"host" doc:"The host, if the finding concerns only one"`
	UUID     string   `json:"gpu_uuid" doc:"The GPU, if the finding concerns only one"`
	Priority Priority `json:"priority" column:"required" doc:"'low', 'medium', 'high' or 'critical'"`
	Evidence string   `json:"evidence" doc:"What the rule saw when the finding opened, or when its priority, action or GPUs last changed"`
	Action   string   `json:"action" doc:"What to do"`
	UUIDs    string   `json:"gpu_uuids" since:"2" doc:"The GPUs, separated by commas, if the finding concerns several"`
}

// Alert is a finding that a hub records and tracks over time. Each event carries the finding's whole state, and
// replaces the earlier events with the same ID.
type Alert struct {
	ID   string `json:"finding_id" column:"required" doc:"Id of the finding. A problem that comes back gets a new id"`
	Rule string `json:"rule" column:"required" doc:"The rule that fired"`
	Case
	RunID    string    `json:"subject_run_id" doc:"For a finding about a run's timeline, that run's 'run_id'"`
	Opened   time.Time `json:"opened" doc:"When the finding opened, UTC"`
	Closed   time.Time `json:"closed" column:"optional" doc:"When the finding closed; NULL while it is open"`
	Revision int32     `json:"revision" doc:"How many times the finding has changed since it opened"`
	User     string    `json:"user_name" since:"5" doc:"The user of the job that the finding is about, or that had its GPU, if that is known"`
	Account  string    `json:"account" since:"5" doc:"That job's account or namespace"`
	JobID    string    `json:"job_id" since:"5" doc:"That job's id"`
}

func (Alert) table() Table {
	return Table{Name: "findings", Doc: "One row for each finding that the hub has recorded, open or closed."}
}

// MarshalJSON writes null for the closing time of a finding that is open.
func (a Alert) MarshalJSON() ([]byte, error) {
	type plain Alert
	var closed *time.Time
	if !a.Closed.IsZero() {
		closed = &a.Closed
	}
	return json.Marshal(struct {
		plain
		Closed *time.Time `json:"closed"`
	}{plain(a), closed})
}

// GPUStatus is the latest state of a GPU that a hub knows. Readings that are too old are left out.
type GPUStatus struct {
	Host   string     `json:"host"`
	Device Opt[int32] `json:"device"`
	UUID   string     `json:"gpu_uuid"`
	Name   string     `json:"name"`
	// State is "live", "stale" if no sample has arrived for a while, or "stopped" if the GPU's agent has reported that
	// it stopped.
	State string `json:"state"`
	// SilentS is the age of the latest sample, or without a sample, the age of the latest message from the host. It is
	// missing for a stale GPU whose agent is still sending.
	SilentS          Opt[float64] `json:"silent_s"`
	UtilPct          Opt[float64] `json:"util_pct"`
	SMActivePct      Opt[float64] `json:"sm_active_pct"`
	MemoryUsedBytes  Opt[int64]   `json:"memory_used_bytes"`
	MemoryTotalBytes Opt[int64]   `json:"memory_total_bytes"`
	PowerW           Opt[float64] `json:"power_w"`
	PowerLimitW      Opt[float64] `json:"power_limit_w"`
	TemperatureC     Opt[float64] `json:"temperature_c"`
	SMClockMHz       Opt[int32]   `json:"sm_clock_mhz"`
	// ThrottledBy says what is limiting the clocks. Users lists who is using the GPU. Findings lists the rules that
	// have an open finding on the GPU or its host. All three are text for display.
	ThrottledBy string `json:"held_by"`
	Users       string `json:"users"`
	Findings    string `json:"findings"`
	// Priority is the highest of those findings, or empty.
	Priority Priority `json:"priority"`
}

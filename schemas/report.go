package schemas

import (
	"time"

	"github.com/google/uuid"
)

// Scope chooses what a Report covers. The zero Scope is the run whose GPU ops arrived last.
type Scope struct {
	// Runs lists labels. With a window and no labels, every run counts.
	Runs []string `json:"runs,omitempty"`
	// From and To bound a window, which clips ops and becomes the span. Both or neither are set.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// Report is a diagnosis of GPU timelines.
type Report struct {
	Runs []ReportRun `json:"runs"`
	// Score is 100 minus the findings' summed savings, and missing without ops.
	Score    Opt[float64]  `json:"score"`
	Devices  []DeviceTime  `json:"devices"`
	Kernels  []KernelTotal `json:"kernels"`
	Findings []Finding     `json:"findings"`
}

// ReportRun is a run that a Report covers.
type ReportRun struct {
	Run   string    `json:"run"`
	RunID uuid.UUID `json:"run_id"`
	// Complete is false while a source of the run is live, lacks batches or was cut off.
	Complete bool `json:"complete"`
}

// DeviceTime says how one device spent a run.
type DeviceTime struct {
	Run    string     `json:"run"`
	Host   *string    `json:"host"`
	Rank   Opt[int32] `json:"rank"`
	Device int32      `json:"device"`
	Name   *string    `json:"name"`
	Ops    int64      `json:"ops"`
	// SpanNS runs from the first op's start to the last op's end. BusyNS is the union of the ops.
	SpanNS         int64        `json:"span_ns"`
	BusyNS         int64        `json:"busy_ns"`
	UtilizationPct Opt[float64] `json:"utilization_pct"`
	// Bytes sums the ops that state a size. BandwidthGBPerS is Bytes over those ops' time.
	Bytes           Opt[int64]   `json:"bytes"`
	BandwidthGBPerS Opt[float64] `json:"bandwidth_gb_per_s"`
}

// KernelTotal sums the launches of one kernel.
type KernelTotal struct {
	// Name is for people to read. FullName is the name in gpu_ops.
	Name     string `json:"name"`
	FullName string `json:"full_name"`
	Calls    int64  `json:"calls"`
	TotalNS  int64  `json:"total_ns"`
	MedianNS int64  `json:"median_ns"`
	// SharePct is of all kernel time in the report.
	SharePct Opt[float64] `json:"share_pct"`
}

// Finding is a rule that fired.
type Finding struct {
	Rule string `json:"rule"`
	// Priority is low, medium, high or critical.
	Priority string `json:"priority"`
	// SavingPct is the share of the span that a fix should remove, and missing for a symptom.
	SavingPct Opt[float64] `json:"saving_pct"`
	Evidence  string       `json:"evidence"`
	Action    string       `json:"action"`
	// SQL is a ready query that returns the rows behind the finding.
	SQL string `json:"sql"`
}

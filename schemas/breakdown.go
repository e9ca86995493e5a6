package schemas

// TimeShare is a part of the devices' summed spans. The parts of a Report add up to the whole.
type TimeShare struct {
	// Cause is compute, communication or copy; or, if Idle, what the GPU waited for.
	Cause    string  `json:"cause"`
	Idle     bool    `json:"idle"`
	TotalNS  int64   `json:"total_ns"`
	SharePct float64 `json:"share_pct"`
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
	// These three add up to BusyNS. Where they overlap, the first counts.
	ComputeNS       int64 `json:"compute_ns"`
	CommunicationNS int64 `json:"communication_ns"`
	CopyNS          int64 `json:"copy_ns"`
	// IdleNS divides the rest of the span by cause.
	IdleNS map[string]int64 `json:"idle_ns"`
	// OverlapPct is the share of the collectives' time that compute hid.
	OverlapPct Opt[float64] `json:"overlap_pct"`
	// The launch delay runs from the end of a launch call to the start of its op.
	LaunchDelayMedianNS Opt[int64] `json:"launch_delay_median_ns"`
	LaunchDelayP99NS    Opt[int64] `json:"launch_delay_p99_ns"`
	// Bytes sums the ops that state a size. BandwidthGBPerS is Bytes over those ops' time.
	Bytes           Opt[int64]   `json:"bytes"`
	BandwidthGBPerS Opt[float64] `json:"bandwidth_gb_per_s"`
	// PeakGBPerS is the memory's bandwidth. PeakFrom is measured, attributes or datasheet.
	PeakGBPerS Opt[float64] `json:"peak_gb_per_s"`
	PeakFrom   *string      `json:"peak_from"`
}

// StepTime is one iteration of a run's loop.
type StepTime struct {
	Run        string  `json:"run"`
	Step       int64   `json:"step"`
	DurationNS int64   `json:"duration_ns"`
	BusyPct    float64 `json:"busy_pct"`
	// With several GPUs, Slowest words the one with the most time outside of collectives, and
	// BehindNS is its lead on the one with the least.
	Slowest  *string    `json:"slowest"`
	Rank     Opt[int32] `json:"rank"`
	BehindNS Opt[int64] `json:"behind_ns"`
}

// KernelTotal sums the launches of one kernel.
type KernelTotal struct {
	// Name is for people to read. FullName is the name in gpu_ops.
	Name     string `json:"name"`
	FullName string `json:"full_name"`
	Calls    int64  `json:"calls"`
	TotalNS  int64  `json:"total_ns"`
	MedianNS int64  `json:"median_ns"`
	P90NS    int64  `json:"p90_ns"`
	P99NS    int64  `json:"p99_ns"`
	MaxNS    int64  `json:"max_ns"`
	// SharePct is of all kernel time in the report.
	SharePct Opt[float64] `json:"share_pct"`
}

// CopyRate sums the copies of one direction and kind of host memory.
type CopyRate struct {
	Direction  string       `json:"direction"`
	HostMemory *string      `json:"host_memory"`
	Calls      int64        `json:"calls"`
	Bytes      Opt[int64]   `json:"bytes"`
	TotalNS    int64        `json:"total_ns"`
	GBPerS     Opt[float64] `json:"gb_per_s"`
}

// OperatorRate is what a framework's operator achieved on inputs of one shape.
type OperatorRate struct {
	Name    string       `json:"name"`
	Shapes  string       `json:"shapes"`
	Type    string       `json:"type"`
	Calls   int64        `json:"calls"`
	TotalNS int64        `json:"total_ns"`
	TFLOPS  Opt[float64] `json:"tflops"`
	GBPerS  float64      `json:"gb_per_s"`
	// The shares of the device's peaks are missing where those are unknown.
	ComputePct   Opt[float64] `json:"compute_pct"`
	BandwidthPct Opt[float64] `json:"bandwidth_pct"`
}

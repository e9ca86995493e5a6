package schemas

import "time"

// JobFilter selects attempts of jobs. An empty field selects all.
type JobFilter struct {
	// ID is a job's id as users type it, or the key of one attempt. In a list, an array's id selects its tasks.
	ID        string `json:"id,omitempty"`
	User      string `json:"user,omitempty"`
	Account   string `json:"account,omitempty"`
	Partition string `json:"partition,omitempty"`
	State     string `json:"state,omitempty"`
	Host      string `json:"host,omitempty"`
	// From and To select the attempts that ran at some time between them. The figures still cover each whole attempt.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// JobListRequest is a request for a list of JobSummary, the latest start first.
type JobListRequest struct {
	JobFilter
	// Waste selects the jobs that left over half of their sampled GPU time unused, and puts the most unused time first.
	Waste bool `json:"waste,omitempty"`
	// Limit is the most jobs to list, or 0 for DefaultListedJobs.
	Limit int `json:"limit,omitempty"`
}

// DefaultListedJobs is the length of a list of jobs, unless the request gives another.
const DefaultListedJobs = 50

// JobReportRequest is a request for a JobReport on the latest attempt that the filter selects. It needs an ID.
type JobReportRequest struct {
	JobFilter
	// Points is the most steps of JobReport.History for each GPU, or 0 for none. A job with many GPUs gets fewer.
	Points int `json:"points,omitempty"`
	// Thresholds overrides the rules' default thresholds, by name.
	Thresholds map[string]float64 `json:"thresholds,omitempty"`
}

// JobInfo is one attempt of a job: a row of the view `jobs`.
type JobInfo struct {
	Key       string    `json:"job_key"`
	ID        string    `json:"job_id"`
	Scheduler string    `json:"scheduler"`
	Cluster   string    `json:"cluster"`
	Name      string    `json:"name"`
	User      string    `json:"user"`
	Account   string    `json:"account"`
	Partition string    `json:"partition"`
	State     string    `json:"state"`
	Start     time.Time `json:"start"`
	// End is nil while the job runs. DurationS then ends when it was last known to run.
	End       *time.Time `json:"end"`
	DurationS float64    `json:"duration_s"`
	Hosts     []string   `json:"hosts"`
	GPUs      int64      `json:"gpus"`
	// RawID is the SLURM_JOB_ID of the job's processes.
	RawID string `json:"raw_job_id"`
	// Recorded is false if the job was only seen on its GPUs. Its times and GPUs are then those that were seen.
	Recorded bool `json:"recorded"`
}

// JobSummary is a job, and how much it used its GPUs.
type JobSummary struct {
	JobInfo
	GPUHours float64 `json:"gpu_hours"`
	// UnknownGPUs counts the job's GPUs that cannot be told from the others of their hosts. The figures below leave them out.
	UnknownGPUs int64 `json:"unknown_gpus"`
	// SampledPct is the share of the known GPUs' time that has samples. The figures below cover only that time.
	SampledPct Opt[float64] `json:"sampled_pct"`
	UtilPct    Opt[float64] `json:"util_pct"`
	// UnusedGPUHours is the sampled time, less the share of it that was utilized.
	UnusedGPUHours Opt[float64] `json:"unused_gpu_hours"`
	EnergyKWh      Opt[float64] `json:"energy_kwh"`
}

// JobReport says how a job used its GPUs, and what to change.
type JobReport struct {
	JobSummary
	Summary string `json:"summary"`
	// Findings has the highest priority first.
	Findings []Finding `json:"findings"`
	// Notes say what the report cannot judge.
	Notes   []string   `json:"notes"`
	Devices []JobGPU   `json:"devices"`
	Faults  []JobFault `json:"faults"`
	// History has the steps in which a known GPU has samples. Each is HistoryStepS long.
	History      []JobStep `json:"history"`
	HistoryStepS int64     `json:"history_step_s"`
	// OtherAttempts lists the other jobs of the same id, the latest first.
	OtherAttempts []JobInfo `json:"other_attempts"`
	// Runs lists what `gpudyno run` recorded in the job, the longest first. Trace is the report on the first of them.
	Runs  []string `json:"runs"`
	Trace *Report  `json:"trace,omitempty"`
	// TraceAdvice says how to get a Trace, if there is none.
	TraceAdvice string `json:"trace_advice,omitempty"`
}

// JobGPU is one GPU of a job. If UUID is empty, it stands for the job's GPUs on a host that cannot be told from the others.
// Host is then empty if they may have been on any of the job's hosts.
type JobGPU struct {
	Host   string     `json:"host"`
	Device Opt[int32] `json:"device"`
	UUID   string     `json:"gpu_uuid"`
	Model  string     `json:"model"`
	GPUs   int64      `json:"gpus"`
	// The readings are means over the sampled time. For unknown GPUs they are missing, and SampledPct is the least that it can be.
	SampledPct       float64      `json:"sampled_pct"`
	UtilPct          Opt[float64] `json:"util_pct"`
	SMActivePct      Opt[float64] `json:"sm_active_pct"`
	TensorActivePct  Opt[float64] `json:"tensor_active_pct"`
	PeakMemoryBytes  Opt[int64]   `json:"peak_memory_bytes"`
	MemoryTotalBytes Opt[int64]   `json:"memory_total_bytes"`
	PowerW           Opt[float64] `json:"power_w"`
	EnergyKWh        Opt[float64] `json:"energy_kwh"`
	// For unknown GPUs, their mean utilization lies between these two, whichever they were.
	LeastUtilPct Opt[float64] `json:"least_util_pct"`
	MostUtilPct  Opt[float64] `json:"most_util_pct"`
	// Shared says that other jobs had the GPU too, or that the job had only a part of it. The readings are those of the whole GPU.
	Shared bool `json:"shared"`
}

// JobFault is one kind of fault of one GPU during a job.
type JobFault struct {
	Host   string     `json:"host"`
	Device Opt[int32] `json:"device"`
	UUID   string     `json:"gpu_uuid"`
	// Kind is "xid", "lost", "hung", "memory_errors" or "slowdown". Text says the same in words.
	Kind  string     `json:"kind"`
	XID   Opt[int32] `json:"xid"`
	Text  string     `json:"text"`
	First time.Time  `json:"first"`
	Last  time.Time  `json:"last"`
	// Certain is false if it is not known whether the GPU was the job's.
	Certain bool `json:"certain"`
}

// JobStep is the mean readings, and the peak memory, of one GPU in one step of a job's history.
type JobStep struct {
	UUID            string       `json:"gpu_uuid"`
	Start           time.Time    `json:"start"`
	UtilPct         Opt[float64] `json:"util_pct"`
	SMActivePct     Opt[float64] `json:"sm_active_pct"`
	TensorActivePct Opt[float64] `json:"tensor_active_pct"`
	PeakMemoryBytes Opt[int64]   `json:"peak_memory_bytes"`
	PowerW          Opt[float64] `json:"power_w"`
}

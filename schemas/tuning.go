package schemas

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Config gives each tunable parameter of a kernel a value.
type Config map[string]JSON

// String lists the parameters as name=value, sorted by name.
func (c Config) String() string {
	pairs := make([]string, 0, len(c))
	for _, name := range slices.Sorted(maps.Keys(c)) {
		pairs = append(pairs, name+"="+c[name].String())
	}
	return strings.Join(pairs, " ")
}

// Parameter is a tunable parameter and the values that it can take.
type Parameter struct {
	Name   string
	Values []JSON
}

// Restriction excludes some combinations of parameter values from a search.
type Restriction struct {
	// Text names the restriction in messages.
	Text string
	// Reads lists the indexes of the parameters that Holds depends on.
	Reads []int
	// Holds reports whether a combination is allowed. choice has, for each parameter, the index of its value. Only the
	// entries listed in Reads are set. Holds is not safe for concurrent use.
	Holds func(choice []int) (bool, error)
}

// Status says whether a configuration could be timed, and if not, why.
type Status string

// The values of Status.
const (
	StatusOK            Status = "ok"
	StatusInvalid       Status = "invalid"
	StatusCompileFailed Status = "compile_failed"
	StatusLaunchFailed  Status = "launch_failed"
	StatusRuntimeFailed Status = "runtime_failed"
	StatusTimeout       Status = "timeout"
	StatusWrongResult   Status = "wrong_result"
)

// Measurement is the result of timing one configuration of a kernel.
type Measurement struct {
	TS             time.Time    `json:"ts" doc:"When the measurement began, UTC"`
	Kernel         string       `json:"kernel" column:"required" doc:"Name of the kernel"`
	DeviceName     string       `json:"device_name" doc:"GPU model"`
	UUID           string       `json:"gpu_uuid" doc:"UUID of the GPU"`
	ProblemSize    []int64      `json:"problem_size" doc:"The problem size, in the order of the spec"`
	Config         Config       `json:"config" doc:"Value of every tunable parameter, keys sorted"`
	Status         Status       `json:"status" column:"required" doc:"'ok', 'invalid', 'compile_failed', 'launch_failed', 'runtime_failed', 'timeout' or 'wrong_result'"`
	Error          string       `json:"error" doc:"Why the configuration failed"`
	TimeMS         Opt[float64] `json:"time_ms" doc:"The 'statistic' of the samples, or the recorded time; NULL unless the status is 'ok'"`
	SamplesMS      []float64    `json:"samples_ms" doc:"Every timed launch, in order"`
	Method         string       `json:"method" column:"required" doc:"'gated' for CUDA events queued behind a gate kernel, 'host' for the host's clock, 'program' for a time that a Python function returned, 'replay' for a search on a recording, 'imported' for another tool's result"`
	CacheMode      string       `json:"cache_mode" doc:"'cold' when the L2 cache is flushed before each launch, 'hot' when it keeps what the previous one left"`
	Statistic      string       `json:"statistic" doc:"'median', 'mean' or 'min'"`
	StoppedBy      string       `json:"stopped_by" doc:"Why sampling stopped: 'noise' was low enough, the 'time' ran out, a fixed 'count' was reached, or even the best sample was over a 'threshold'"`
	CheckedAgainst string       `json:"checked_against" doc:"What the output was compared with: a 'file', a reference 'kernel', the 'default' configuration, or the 'first' configuration that worked if the default failed. 'program' means that a Go program did the check"`
	EnergyJ        Opt[float64] `json:"energy_j" doc:"Energy per launch, for the whole board; measured on request"`
	SMClockMHz     Opt[int32]   `json:"sm_clock_mhz" doc:"Lowest SM clock seen while sampling"`
	EventReasons   Opt[int64]   `json:"event_reasons" doc:"Every reason for lower clocks that was seen while sampling, as in 'gpu_samples'"`
	OccupancyPct   Opt[float64] `json:"occupancy_pct" doc:"The kernel's threads that fit on an SM, as a share of the SM's maximum"`
	SpillBytes     Opt[int32]   `json:"spill_bytes" doc:"Bytes of registers that each thread spills to local memory"`
	Registers      Opt[int32]   `json:"registers" doc:"Registers per thread"`
	SharedBytes    Opt[int32]   `json:"shared_bytes" doc:"Static and dynamic shared memory per block"`
	LocalBytes     Opt[int32]   `json:"local_bytes" doc:"Local memory per thread, including spilled registers"`
	FLOPs          Opt[int64]   `json:"flops" doc:"Floating-point operations per launch, as the spec states them"`
	Bytes          Opt[int64]   `json:"bytes" doc:"Bytes moved per launch, as the spec states them"`
	CompileMS      Opt[float64] `json:"compile_ms" doc:"Time to compile"`
	SourceHash     string       `json:"source_hash" doc:"SHA-256 of the kernel's source and the headers that it includes"`
	Fingerprint    string       `json:"fingerprint" doc:"Versioned hash of everything that the time depends on, except the configuration. A search reuses only trials with its own fingerprint"`
	Compiler       string       `json:"compiler" doc:"Compiler and its version"`
	CUDADriver     string       `json:"cuda_driver" doc:"CUDA version that the driver supports"`
}

// Benchmark is the result of benchmarking a kernel.
type Benchmark struct {
	Measurement
	TimeLowMS     Opt[float64] `json:"time_low_ms" doc:"Lower end of the median's 95% confidence interval; NULL with fewer than six samples"`
	TimeHighMS    Opt[float64] `json:"time_high_ms" doc:"Upper end of that interval"`
	SpreadPct     Opt[float64] `json:"spread_pct" doc:"Interquartile range of the samples, as a share of their median"`
	MembersMS     []float64    `json:"members_ms" doc:"When a kernel is timed on several devices or streams at once, the time on each. Each sample is then the time of the slowest"`
	WallMS        Opt[float64] `json:"wall_ms" doc:"With several devices or streams, the time on the host's clock from their start until the last one ends"`
	PeakGBPerS    Opt[float64] `json:"peak_gb_per_s" doc:"Bytes read and written per second in a large copy on the same GPU. This column and the next three are measured after the benchmark"`
	PeakTFLOPS    Opt[float64] `json:"peak_tflops" doc:"The GPU's rate of 32-bit multiply-adds, without tensor cores"`
	PeakL2GBPerS  Opt[float64] `json:"peak_l2_gb_per_s" doc:"The GPU's rate in a copy that stays within the L2 cache"`
	LaunchNS      Opt[float64] `json:"launch_ns" doc:"Time per kernel when many empty kernels are queued on the GPU"`
	L1HitPct      Opt[float64] `json:"l1_hit_pct" doc:"Share of sectors that hit in L1. This column and the next three are read on request, through Nsight Compute"`
	L2HitPct      Opt[float64] `json:"l2_hit_pct" doc:"Share of sectors that hit in L2"`
	BankConflicts Opt[float64] `json:"bank_conflicts" doc:"Bank conflicts in shared memory, in one launch"`
	CoalescingPct Opt[float64] `json:"coalescing_pct" doc:"Share of the bytes in each accessed sector of global memory that were used"`
}

func (Benchmark) table() Table {
	return Table{Name: "benchmarks", Doc: "One row for each benchmark result."}
}

// Trial is one step of a tuning search.
type Trial struct {
	Number int32 `json:"number" doc:"Position in its search, from 1"`
	Measurement
	ProposedBy string `json:"proposed_by" doc:"What proposed the configuration: 'history', the spec's 'default', the name of the strategy, or 'final' when the best few are timed again at the end"`
}

func (Trial) table() Table {
	return Table{Name: "trials", Doc: "One row for each configuration that a search evaluated."}
}

// PastTrial summarizes the stored trials that share a configuration, a GPU model, a problem size and a fingerprint.
type PastTrial struct {
	DeviceName  string  `json:"device_name"`
	ProblemSize []int64 `json:"problem_size"`
	Config      Config  `json:"config"`
	// Fingerprint and SourceHash are empty for trials that were replayed or imported. Those of a Triton cache
	// have its key as their Fingerprint.
	Fingerprint string `json:"fingerprint"`
	SourceHash  string `json:"source_hash"`
	// Replayed is set for times from a search on a recording. They are never mixed with measured times.
	Replayed bool `json:"replayed"`
	// Status is the status of the latest trial that ran to completion, or of the latest trial if none did.
	Status Status `json:"status"`
	// TimeMS and EnergyJ are medians over the successful trials. Each is missing if no trial has a value for it.
	TimeMS  Opt[float64] `json:"time_ms"`
	EnergyJ Opt[float64] `json:"energy_j"`
	Trials  int          `json:"trials"`
}

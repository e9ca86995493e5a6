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

// Restriction rules some combinations of parameter values out.
type Restriction struct {
	// Text names the restriction in messages.
	Text string
	// Reads lists the positions of the parameters that Holds looks at.
	Reads []int
	// Holds is given, for each parameter, the position of its value. Only the entries in Reads
	// are set. It is not safe for concurrent use.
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

// Measurement is what came of timing one configuration of a kernel.
type Measurement struct {
	TS             time.Time    `json:"ts" doc:"When the measurement began, UTC"`
	Kernel         string       `json:"kernel" column:"required" doc:"Name of the kernel"`
	DeviceName     string       `json:"device_name" doc:"GPU model"`
	UUID           string       `json:"gpu_uuid" doc:"Identifies the device"`
	ProblemSize    []int64      `json:"problem_size" doc:"The spec's sizes, in its order"`
	Config         Config       `json:"config" doc:"Value of every tunable parameter, keys sorted"`
	Status         Status       `json:"status" column:"required" doc:"'ok', 'invalid', 'compile_failed', 'launch_failed', 'runtime_failed', 'timeout' or 'wrong_result'"`
	Error          string       `json:"error" doc:"Why it failed"`
	TimeMS         Opt[float64] `json:"time_ms" doc:"The 'statistic' of the samples, or the recorded time; NULL unless the status is 'ok'"`
	SamplesMS      []float64    `json:"samples_ms" doc:"Every timed launch, in order"`
	Method         string       `json:"method" column:"required" doc:"'gated' for CUDA events queued behind a gate kernel, 'host' for the host's clock, 'replay' for a search on a recording, 'imported' for another tool's result"`
	CacheMode      string       `json:"cache_mode" doc:"'cold' when the L2 cache is flushed before each launch, 'hot' when it keeps what the previous one left"`
	Statistic      string       `json:"statistic" doc:"'median', 'mean' or 'min'"`
	StoppedBy      string       `json:"stopped_by" doc:"What ended the sampling: low 'noise', 'time', a fixed 'count', or a 'threshold' that even the best sample was over"`
	CheckedAgainst string       `json:"checked_against" doc:"What the output was compared with: a 'file', a reference 'kernel', the 'default' configuration, where that fails the 'first' that works, or a Go 'program' did the checking"`
	EnergyJ        Opt[float64] `json:"energy_j" doc:"Energy of a launch, for the whole board; measured on request"`
	SMClockMHz     Opt[int32]   `json:"sm_clock_mhz" doc:"Lowest SM clock seen while sampling"`
	EventReasons   Opt[int64]   `json:"event_reasons" doc:"What held the clocks down at any time meanwhile, as in 'gpu_samples'"`
	OccupancyPct   Opt[float64] `json:"occupancy_pct" doc:"Threads that fit on an SM, over the most that it holds"`
	SpillBytes     Opt[int32]   `json:"spill_bytes" doc:"Bytes of registers that a thread stores to local memory"`
	Registers      Opt[int32]   `json:"registers" doc:"Registers a thread"`
	SharedBytes    Opt[int32]   `json:"shared_bytes" doc:"Static and dynamic shared memory a block"`
	LocalBytes     Opt[int32]   `json:"local_bytes" doc:"Local memory a thread, which includes spilled registers"`
	FLOPs          Opt[int64]   `json:"flops" doc:"Floating-point operations a launch, as the spec states them"`
	Bytes          Opt[int64]   `json:"bytes" doc:"Bytes moved a launch, as the spec states them"`
	CompileMS      Opt[float64] `json:"compile_ms" doc:"Time to compile"`
	SourceHash     string       `json:"source_hash" doc:"SHA-256 of the kernel's source and the headers that it includes"`
	Fingerprint    string       `json:"fingerprint" doc:"Versioned hash of all that a time depends on, the configuration aside. Only trials with the same one are reused"`
	Compiler       string       `json:"compiler" doc:"Compiler and its version"`
	CUDADriver     string       `json:"cuda_driver" doc:"CUDA version that the driver supports"`
}

// Benchmark is the result of benchmarking a kernel.
type Benchmark struct {
	Measurement
	TimeLowMS     Opt[float64] `json:"time_low_ms" doc:"Lower end of the median's 95% interval; NULL under six samples"`
	TimeHighMS    Opt[float64] `json:"time_high_ms" doc:"Upper end of that interval"`
	SpreadPct     Opt[float64] `json:"spread_pct" doc:"Interquartile range of the samples, over their median"`
	MembersMS     []float64    `json:"members_ms" doc:"With several members, the time of each; a sample is then the slowest member's"`
	WallMS        Opt[float64] `json:"wall_ms" doc:"With several members, the time on the host's clock from their start to the last one's end"`
	PeakGBPerS    Opt[float64] `json:"peak_gb_per_s" doc:"Bytes read and written a second in a large copy on that GPU, measured afterwards"`
	PeakTFLOPS    Opt[float64] `json:"peak_tflops" doc:"Its rate of 32-bit multiply-adds without tensor cores, likewise"`
	PeakL2GBPerS  Opt[float64] `json:"peak_l2_gb_per_s" doc:"Its rate in a copy that stays within the L2 cache, likewise"`
	LaunchNS      Opt[float64] `json:"launch_ns" doc:"What each of many queued kernels that do nothing takes there, likewise"`
	L1HitPct      Opt[float64] `json:"l1_hit_pct" doc:"Sectors that hit in L1; this and the next three are read on request, through Nsight Compute"`
	L2HitPct      Opt[float64] `json:"l2_hit_pct" doc:"Sectors that hit in L2"`
	BankConflicts Opt[float64] `json:"bank_conflicts" doc:"Bank conflicts in shared memory, in one launch"`
	CoalescingPct Opt[float64] `json:"coalescing_pct" doc:"Bytes used of each sector of global memory that was accessed"`
}

// Trial is one step of a tuning search.
type Trial struct {
	Number int32 `json:"number" doc:"Position in its search, from 1"`
	Measurement
	ProposedBy string `json:"proposed_by" doc:"'history', the spec's 'default', the name of the strategy, or 'final' for the timing again of the best few"`
}

// PastTrial sums up the stored trials of one configuration on one GPU model and problem size,
// with one fingerprint.
type PastTrial struct {
	DeviceName  string  `json:"device_name"`
	ProblemSize []int64 `json:"problem_size"`
	Config      Config  `json:"config"`
	// Fingerprint and SourceHash are empty for trials that were replayed or imported.
	Fingerprint string `json:"fingerprint"`
	SourceHash  string `json:"source_hash"`
	// Replayed times come from a search on a recording. They are never mixed with measured ones.
	Replayed bool `json:"replayed"`
	// Status is that of the latest trial that ran to its end, or else of the latest.
	Status Status `json:"status"`
	// TimeMS and EnergyJ are medians over the trials that worked, and missing if none has one.
	TimeMS  Opt[float64] `json:"time_ms"`
	EnergyJ Opt[float64] `json:"energy_j"`
	Trials  int          `json:"trials"`
}

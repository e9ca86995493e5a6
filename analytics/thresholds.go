package analytics

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// These thresholds belong to no SQL file.
const (
	minSavingPct      = "min_saving_pct"
	maxReplayErrorPct = "max_replay_error_pct"
	maxUnpricedPct    = "max_unpriced_pct"
	launchLatencyNS   = "launch_latency_ns"
	clockSkewNS       = "clock_skew_ns"
	syncCostNS        = "sync_cost_ns"
	slowStepPct       = "slow_step_pct"
	minLostPct        = "min_lost_pct"
	minRepeats        = "min_repeats"
	maxChain          = "max_chain"
	maxSequences      = "max_sequences"
	slowedPct         = "slowed_pct"
	slowedWindows     = "slowed_windows"
	earlyWindows      = "early_windows"
	windowRanks       = "window_ranks"
	windowOps         = "window_ops"
	wasteWindowNS     = "waste_window_ns"
)

var reportThresholds = []struct {
	name    string
	value   float64
	meaning string
}{
	// This is about the difference between two profiles of the same program.
	{minSavingPct, 3, "The smallest saving that is reported."},
	{maxReplayErrorPct, 5, "How far a replay of the unchanged trace may be off before savings are withheld."},
	{maxUnpricedPct, 30, "The share of the time that may go to causes without a priced fix before the score is withheld."},
	{launchLatencyNS, 20_000, "How long after a late launch the host is still blamed for the GPU being idle. An op that starts later was held up by something else."},
	{clockSkewNS, 10_000, "How far a GPU's timestamps may differ from the host's."},
	{syncCostNS, 100_000, "The host's overhead for a blocking call, in addition to the time that it waits in the call."},
	{slowStepPct, 10, "How much longer than the median step the slowest step must take for the report to say why."},
	// A few records are always cut off at the ends of a trace.
	{minLostPct, 1, "The share of missing kernels that gets a note; 5 times as much is needed for idle time with work queued, and 10 times for missing launches."},
	// What runs only once is start-up.
	{minRepeats, 2, "How often a sequence of kernels must run to be worth fusing."},
	{maxChain, 32, "A chain of fusable kernels that is longer than this is split where it repeats."},
	{maxSequences, 200, "How many sequences the fusion planner examines; those with the most time are used."},
	{slowedPct, 10, "How much longer than early in a job a step must take for `job_slowed`. The difference must also be three times the noise."},
	// One may have fallen into a checkpoint.
	{slowedWindows, 3, "How many of a job's latest windows of tracing must all be slow."},
	{earlyWindows, 8, "How many of a job's first windows with the same work give the earlier time of a step."},
	{windowRanks, 16, "How many of a job's processes `job_slowed` reads, from the lowest rank."},
	{windowOps, 1_000_000, "The most GPU ops of one window that `job_slowed` reads."},
	// Most jobs have started their work by then, and no checkpoint takes as long.
	{wasteWindowNS, 3_600_000_000_000, "For how long a running job must have wasted its GPUs before the hub reports it."},
}

// builtInThresholds returns a new map with the default of every threshold.
func builtInThresholds() map[string]float64 {
	all := map[string]float64{}
	for _, threshold := range reportThresholds {
		all[threshold.name] = threshold.value
	}
	for _, f := range builtInFiles() {
		maps.Copy(all, f.thresholds)
	}
	return all
}

// ValidateThresholds returns an error if a threshold has an unknown name or a value out of range.
func ValidateThresholds(overrides map[string]float64) error {
	return (&snapshot{params: parameters{}, thresholds: builtInThresholds()}).setThresholds(nil, overrides)
}

// setThresholds adds the thresholds that the user's rules declare to the built-in ones, applies the
// overrides from --set, and binds them all as parameters.
func (s *snapshot) setThresholds(userRules []sqlFile, overrides map[string]float64) error {
	for _, rule := range userRules {
		for name, value := range rule.thresholds {
			reserved := slices.Contains(scopeParameters, name) || name == "since_ns" || name == "until_ns"
			if existing, taken := s.thresholds[name]; taken && existing != value || reserved {
				return badRequestf("rule %s: $%s is already defined with another value; choose another name", rule.name, name)
			}
			s.thresholds[name] = value
		}
	}
	for name, value := range overrides {
		if _, exists := s.thresholds[name]; !exists {
			var list []string
			for _, name := range slices.Sorted(maps.Keys(s.thresholds)) {
				list = append(list, fmt.Sprint(name, "=", s.thresholds[name]))
			}
			return badRequestf("no threshold is called %q; these are: %s", name, strings.Join(list, ", "))
		}
		s.thresholds[name] = value
	}
	for name, value := range s.thresholds {
		// The limit leaves the queries room to add to a threshold without overflowing a BIGINT. NaN fails the test too.
		if !(value >= 0 && value < math.MaxInt64>>8) {
			return badRequestf("threshold %s is %v; it must be from 0 to 3e16", name, value)
		}
		s.params.setNumber(name, value)
	}
	return nil
}

package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/sampling"
	"github.com/gpudyno/gpudyno/collector/internal/worker"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// methodGated is the Method of a time that was measured behind a gate kernel; see package worker.
	methodGated = "gated"
	// energyTime is long enough to span several updates of the GPU's energy counter.
	energyTime = 500 * time.Millisecond
	// The finalists of a search take turns, for finalRounds rounds of at least finalTime each, so that a drift
	// of the clocks affects them all alike.
	finalRounds = 3
	finalTime   = 100 * time.Millisecond
	// A finalist that is slower than slowFinalMS gets only two samples per round, because the usual dozen
	// launches would take seconds.
	slowFinalMS = 20
)

// Result is a benchmark with the timeline of its timed launches.
type Result struct {
	schemas.Benchmark
	GPUOps  []schemas.GPUOp
	HostOps []schemas.HostOp
}

// attempt is one measurement of one configuration, with the details behind it.
type attempt struct {
	schemas.Benchmark
	launch  spec.Launch
	program worker.Program
	outcome worker.Outcome
}

// Evaluate compiles, checks and times a configuration as part of a search. If the configuration fails, the
// Measurement has that status and there is no error. A configuration that is more than three times as slow as
// the best so far gets only two samples.
func (k *Kernel) Evaluate(ctx context.Context, config schemas.Config) (schemas.Measurement, error) {
	plan := k.options.plan()
	plan.ThresholdMS = cmp.Or(plan.ThresholdMS, k.cutoff.ThresholdMS())
	a, err := k.attempt(ctx, config, k.compile(config), plan)
	delete(k.compilations, config.String())
	k.cutoff.Observe(a.TimeMS)
	return a.Measurement, err
}

// Confirm times the finalists of a search again, for longer and taking turns.
func (k *Kernel) Confirm(ctx context.Context, configs []schemas.Config) ([]schemas.Measurement, error) {
	k.options.Logger.Info(fmt.Sprintf("timing the best %d configurations again", len(configs)))
	var compilations []*compilation
	for _, config := range configs {
		compilations = append(compilations, k.compile(config))
	}
	return k.measureInterleaved(ctx, configs, compilations)
}

func (k *Kernel) measureInterleaved(ctx context.Context, configs []schemas.Config, compilations []*compilation) ([]schemas.Measurement, error) {
	plan := k.options.plan()
	plan.Budget, plan.Noise, plan.ThresholdMS = max(plan.Budget, finalTime), plan.Noise/2, slowFinalMS
	if k.options.Energy {
		plan.ThresholdMS = 0
	}
	rounds := make([][]schemas.Measurement, len(configs))
	for range finalRounds {
		for i, config := range configs {
			if n := len(rounds[i]); n > 0 && rounds[i][n-1].Status != schemas.StatusOK {
				continue
			}
			a, err := k.attempt(ctx, config, compilations[i], plan)
			if err != nil {
				return nil, err
			}
			rounds[i] = append(rounds[i], a.Measurement)
		}
	}
	finals := make([]schemas.Measurement, len(configs))
	for i := range finals {
		finals[i] = k.options.mergeRounds(rounds[i])
	}
	return finals, nil
}

// Benchmark checks and times a single configuration. Unlike Evaluate, it also returns the timeline of the
// launches, the GPU's peak rates and, if asked, hardware counters. It logs a warning for anything that makes
// the result unreliable.
func (k *Kernel) Benchmark(ctx context.Context, config schemas.Config) (Result, error) {
	a, err := k.attempt(ctx, config, k.compile(config), k.options.plan())
	r := Result{Benchmark: a.Benchmark}
	if err != nil || r.Status != schemas.StatusOK {
		return r, err
	}
	k.addTimeline(&r, a)
	for _, warning := range k.warnings(a) {
		k.options.Logger.Warn(warning)
	}
	peaks, err := k.worker.Peaks(ctx)
	r.PeakL2GBPerS, r.LaunchNS = peaks.L2GBPerS, peaks.LaunchNS
	if r.PeakGBPerS, r.PeakTFLOPS = peaks.GBPerS, peaks.TFLOPS; err != nil || !k.options.Counters {
		return r, err
	}
	c, err := k.worker.ReadCounters(ctx, a.program, k.options.Hot)
	if r.L1HitPct, r.L2HitPct, r.BankConflicts, r.CoalescingPct = c.L1HitPct, c.L2HitPct, c.BankConflicts, c.CoalescingPct; err != nil {
		k.options.Logger.Warn("the hardware counters could not be read: " + err.Error())
	}
	return r, ctx.Err()
}

// Race times the spec's reference and a configuration, taking turns. Neither Measurement is part of a search.
func (k *Kernel) Race(ctx context.Context, config schemas.Config) (reference, configured schemas.Measurement, err error) {
	if k.spec.Reference == nil {
		return reference, configured, errors.New(k.spec.Path + " has no reference")
	}
	if err := k.useTypesOf(ctx, config); err != nil {
		return reference, configured, err
	}
	both, err := k.measureInterleaved(ctx, []schemas.Config{nil, config}, []*compilation{k.startReference(), k.compile(config)})
	if err != nil {
		return reference, configured, err
	}
	return both[0], both[1], nil
}

func (k *Kernel) attempt(ctx context.Context, config schemas.Config, c *compilation, plan sampling.Plan) (a attempt, err error) {
	first := k.worker.Members[0]
	a.Measurement = schemas.Measurement{
		TS: time.Now().UTC(), Kernel: k.target.Kernel, DeviceName: first.Device.Name, UUID: first.Device.UUID, ProblemSize: k.target.ProblemSize,
		Config: config, Method: methodGated, CacheMode: k.cacheMode(), SourceHash: k.target.SourceHash, Fingerprint: k.target.Fingerprint,
		Compiler: k.builder.Version, CUDADriver: fmt.Sprintf("%d.%d", first.CUDAVersion/1000, first.CUDAVersion%1000/10),
		FLOPs: c.launch.FLOPs, Bytes: c.launch.Bytes,
	}
	a.launch = c.launch
	if a.program, err = c.wait(ctx); ctx.Err() != nil {
		return a, ctx.Err()
	}
	if c.invalid != nil {
		a.Status, a.Error = schemas.StatusInvalid, err.Error()
		return a, nil
	}
	if a.CompileMS, a.SpillBytes = schemas.Some(c.first.Elapsed.Seconds()*1000), c.first.Binary.SpillBytes; err != nil {
		a.Status, a.Error = schemas.StatusCompileFailed, err.Error()
		return a, nil
	}
	if a.outcome, err = k.run(ctx, config, worker.Job{Program: a.program, Plan: plan, Hot: k.options.Hot}); err != nil {
		return a, fmt.Errorf("%s: %w", k.spec.Path, err)
	}
	k.record(&a)
	return a, nil
}

// run sends a job to the worker, after setting the reference if that has not been done yet.
func (k *Kernel) run(ctx context.Context, config schemas.Config, job worker.Job) (worker.Outcome, error) {
	if config != nil { // nil stands for the reference, which Race times with the current types
		if err := k.useTypesOf(ctx, config); err != nil {
			return worker.Outcome{}, err
		}
	}
	needsReference := k.checkedAgainst == ""
	if needsReference {
		if outcome, err := k.setReference(ctx, config, job.Program); k.checkedAgainst == "" {
			return outcome, err
		}
	}
	if k.options.Energy {
		job.Energy = energyTime
	}
	outcome, err := k.worker.Run(ctx, job)
	if outcome.Status != schemas.StatusOK {
		return outcome, err
	}
	if missing := job.Binaries[k.worker.Members[0].Arch()].MissingHeaders; needsReference && missing != nil {
		k.options.Logger.Warn(MissingHeadersWarning(missing))
	}
	if needsReference && !outcome.Checked && !k.spec.Unchecked {
		k.options.Logger.Warn("no output is checked, because the kernel changes no buffer; fill its inputs with `= random`")
	}
	if k.options.Energy && !outcome.PowerW.Valid && outcome.StoppedBy != "threshold" {
		return outcome, errors.New("NVML has no energy counter for this GPU")
	}
	return outcome, nil
}

// record copies the worker's outcome into the attempt's Benchmark.
func (k *Kernel) record(a *attempt) {
	o := a.outcome
	a.Status, a.Error, a.StoppedBy = o.Status, o.Error, o.StoppedBy
	a.Registers, a.SharedBytes, a.LocalBytes, a.OccupancyPct = o.Registers, o.SharedBytes, o.LocalBytes, o.OccupancyPct
	if a.SMClockMHz, a.EventReasons = o.Clocks.LowestMHz, o.Clocks.EventReasons; o.Checked {
		a.CheckedAgainst = k.checkedAgainst
	}
	if a.Status == schemas.StatusLaunchFailed {
		a.Error += fmt.Sprintf(", with grid %v and block %v", a.launch.Grid, a.launch.Block)
	}
	if a.Status != schemas.StatusOK {
		return
	}
	members := make([][]float64, len(o.Launches))
	for i, launches := range o.Launches {
		for _, l := range launches {
			members[i] = append(members[i], float64(l.EndNS-l.StartNS)/1e6)
		}
	}
	k.options.summarize(&a.Benchmark, members, o.WallMS)
	a.EnergyJ = schemas.Opt[float64]{V: o.PowerW.V * a.TimeMS.V / 1000, Valid: o.PowerW.Valid}
}

// These are bits of NVML's clock event reasons, and the thresholds for warnings.
const (
	powerReasons     = 0x4 | 0x80
	heatReasons      = 0x8 | 0x20 | 0x40
	boardLimitReason = 0x200
	// maxClockDropPct is more than one step of the clock's frequency, and less than a real slowdown.
	maxClockDropPct = 2
	// noiseWarningFactor is how many times the requested noise the actual noise must be to cause a warning.
	noiseWarningFactor = 4
)

// warnings describes whatever makes the attempt's time unreliable.
func (k *Kernel) warnings(a attempt) (warnings []string) {
	clocks := a.outcome.Clocks
	for bits, cause := range map[int64]string{powerReasons: "the power limit", heatReasons: "heat or a hardware slowdown", boardLimitReason: "the board limit"} {
		if clocks.EventReasons.V&bits != 0 {
			warnings = append(warnings, fmt.Sprintf("%s throttled the SM clock to %d MHz; the kernel would be faster without that", cause, clocks.LowestMHz.V))
		}
	}
	if clocks.DropPct > maxClockDropPct && warnings == nil {
		warnings = append(warnings, fmt.Sprintf("the SM clock changed by %.0f%% during sampling; give a longer --duration or --warmup", clocks.DropPct))
	}
	if noise := sampling.Noise(a.SamplesMS); a.StoppedBy == "time" && noise > noiseWarningFactor*math.Max(k.options.Noise, 0.005) {
		warnings = append(warnings, fmt.Sprintf("the median is uncertain by %.0f%%; give a longer --duration, and check that nothing else uses the GPU", 100*noise))
	}
	return warnings
}

// addTimeline adds a host op and a GPU op to r for each timed launch.
func (k *Kernel) addTimeline(r *Result, a attempt) {
	some, shape := schemas.Some[int32], a.launch
	for member, launches := range a.outcome.Launches {
		device := k.worker.Members[member].Device
		for _, l := range launches {
			correlation := schemas.Some(int64(len(r.GPUOps) + 1))
			r.HostOps = append(r.HostOps, schemas.HostOp{
				Kind: schemas.HostAPI, Name: "cuLaunchKernel", StartNS: l.CallStartNS, EndNS: l.CallEndNS, Correlation: correlation,
			})
			r.GPUOps = append(r.GPUOps, schemas.GPUOp{
				Device: device.Device, UUID: device.UUID, Stream: schemas.Some(int64(member)), Kind: schemas.OpKernel, Name: r.Kernel,
				StartNS: l.StartNS, EndNS: l.EndNS, TimedBy: "events", Correlation: correlation,
				LaunchStartNS: schemas.Some(l.CallStartNS), LaunchEndNS: schemas.Some(l.CallEndNS),
				GridX: some(shape.Grid[0]), GridY: some(shape.Grid[1]), GridZ: some(shape.Grid[2]),
				BlockX: some(shape.Block[0]), BlockY: some(shape.Block[1]), BlockZ: some(shape.Block[2]),
				Registers: r.Registers, SharedBytes: r.SharedBytes, Bytes: r.Bytes,
			})
		}
	}
}

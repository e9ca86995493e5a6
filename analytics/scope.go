package analytics

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// overflowYear is the year in which Unix time in nanoseconds overflows an int64.
const overflowYear = 2262

// timeRange is the row of op_time_range.sql or rollup_cutoff.sql.
type timeRange struct {
	FirstNS schemas.Opt[int64] `json:"first_ns"`
	LastNS  schemas.Opt[int64] `json:"last_ns"`
}

// setScope selects the scope's runs, and sets the parameters that restrict every query to those runs
// and to the scope's host, device and time window. It ignores scope.Steady.
func (s *snapshot) setScope(ctx context.Context, scope schemas.Scope) ([]schemas.ReportRun, error) {
	from, to, err := windowBounds(scope)
	if err != nil {
		return nil, err
	}
	if !scope.From.IsZero() || !scope.To.IsZero() {
		s.setWindow(from, to)
		if len(scope.Runs) == 0 {
			s.setFleetWindow(from, min(to, time.Now().UnixNano()))
		}
	}
	if scope.Running {
		s.params.setInteger("running", 1)
	}
	s.params.setTextOrNull("host", scope.Host)
	if scope.Device.Valid {
		s.params.setInteger("device", int64(scope.Device.V))
	}
	runs, err := s.selectRuns(ctx, scope.Runs)
	if err == nil && s.amounts[amountFleet] == 0 && (scope.Host != "" || scope.Device.Valid) {
		err = s.checkHostAndDevice(ctx)
	}
	if err == nil && (scope.From.IsZero() != scope.To.IsZero() || scope.SkipNS > 0 || scope.ForNS > 0) {
		err = s.resolveWindow(ctx, scope, from, to)
	}
	return runs, err
}

// setScopeAndSteadyState calls setScope, and then restricts the window to the steady state if the scope asks for that.
func (s *snapshot) setScopeAndSteadyState(ctx context.Context, scope schemas.Scope) error {
	_, err := s.setScope(ctx, scope)
	if err == nil && scope.Steady {
		_, err = s.restrictToSteadyState(ctx)
	}
	return err
}

// checkHostAndDevice fails if the selected runs have GPU ops, but none on the scope's host and device.
func (s *snapshot) checkHostAndDevice(ctx context.Context) error {
	ops, err := onlyRow(queryRows[timeRange](ctx, s, "op_time_range"))
	if err != nil || ops.FirstNS.Valid {
		return err
	}
	devices, err := onlyRow(queryRows[schemas.Note](ctx, s, "devices_with_ops"))
	if err != nil || devices.Text == "" {
		return err
	}
	return badRequestf("no op ran on that host and device; the ops ran on: %s", devices.Text)
}

// windowBounds validates the scope's time window and returns it in Unix nanoseconds.
// A missing start is 0, and a missing end is the largest int64.
func windowBounds(scope schemas.Scope) (from, to int64, err error) {
	if scope.Steady && (!scope.From.IsZero() || !scope.To.IsZero() || scope.SkipNS != 0 || scope.ForNS != 0) {
		return 0, 0, badRequestf("ask for the steady state or for a time window, not both")
	}
	for _, t := range []time.Time{scope.From, scope.To} {
		switch {
		case t.IsZero():
		case t.Unix() < 0 || t.UTC().Year() >= overflowYear:
			return 0, 0, badRequestf("a time window must lie between 1970 and %d", overflowYear-1)
		case scope.SkipNS != 0 || scope.ForNS != 0:
			return 0, 0, badRequestf("give a window by its times, or by how much to skip and for how long, not both")
		}
	}
	if to = math.MaxInt64; !scope.To.IsZero() {
		to = scope.To.UnixNano()
	}
	if !scope.From.IsZero() {
		from = scope.From.UnixNano()
	}
	if from >= to || scope.SkipNS < 0 || scope.ForNS < 0 {
		return 0, 0, badRequestf("a time window must end after it starts")
	}
	return from, to, nil
}

func (s *snapshot) setWindow(from, to int64) {
	s.window = &gputime.Range{StartNS: from, EndNS: to}
	s.params.setInteger("from_ns", from)
	s.params.setInteger("to_ns", to)
}

// setFleetWindow selects the telemetry of every source in a window, instead of that of the selected runs.
func (s *snapshot) setFleetWindow(since, until int64) {
	s.amounts[amountFleet] = 1
	s.params.setInteger("since_ns", since)
	s.params.setInteger("until_ns", until)
}

// resolveWindow turns a window that is open at one end, or given by SkipNS and ForNS, into
// absolute times. The first and the last GPU op supply the missing ends.
func (s *snapshot) resolveWindow(ctx context.Context, scope schemas.Scope, from, to int64) error {
	ops, err := onlyRow(queryRows[timeRange](ctx, s, "op_time_range"))
	if err != nil || !ops.FirstNS.Valid {
		return err
	}
	first, last := ops.FirstNS.V, ops.LastNS.V
	if scope.SkipNS > 0 && scope.SkipNS >= last-first {
		return badRequestf("the ops span only %s, so skipping %s leaves none", units.Duration(float64(last-first)), units.Duration(float64(scope.SkipNS)))
	}
	if scope.From.IsZero() {
		from = first + scope.SkipNS
	}
	if scope.To.IsZero() {
		to = last
	}
	if scope.ForNS > 0 {
		to = from + min(scope.ForNS, to-from)
	}
	s.setWindow(from, to)
	return nil
}

// selectedRun is a row of selected_runs.sql.
type selectedRun struct {
	schemas.ReportRun
	Kinds     string `json:"kinds"`
	Later     string `json:"later"`
	HasMemory bool   `json:"has_memory"`
}

// selectRuns looks up runs by label, and sets $run_ids. Without labels, default_runs.sql picks the runs.
func (s *snapshot) selectRuns(ctx context.Context, labels []string) ([]schemas.ReportRun, error) {
	wanted := append([]string{}, labels...)
	if len(labels) == 0 {
		defaults, err := queryRows[runLabel](ctx, s, "default_runs")
		if err != nil {
			return nil, err
		}
		for _, run := range defaults {
			wanted = append(wanted, run.Run)
		}
	}
	if err := s.params.setJSON("labels", wanted); err != nil {
		return nil, err
	}
	selected, err := queryRows[selectedRun](ctx, s, "selected_runs")
	if err != nil {
		return nil, err
	}
	runs, ids := make([]schemas.ReportRun, len(selected)), make([]string, len(selected))
	s.amounts[amountRuns] = float64(len(runs))
	for i, run := range selected {
		runs[i], ids[i] = run.ReportRun, run.RunID.String()
		// A trace of PyTorch or JAX has no samples, and no GPU UUIDs by which to find another source's samples.
		if run.Kinds != "pytorch" && run.Kinds != "xla" {
			s.amounts[amountSampledRuns]++
		}
		if run.HasMemory {
			s.amounts[amountMemoryRuns]++
		}
		if run.Later != "" && len(labels) > 0 {
			s.later[run.Run] = run.Later
		}
	}
	for _, label := range labels {
		if !slices.ContainsFunc(runs, func(r schemas.ReportRun) bool { return r.Run == label || r.Run+"#1" == label }) {
			return nil, badRequestf("no run is called %q; `gpudyno runs` lists them", label)
		}
	}
	s.params.setText("run_ids", "["+strings.Join(ids, ", ")+"]")
	return runs, nil
}

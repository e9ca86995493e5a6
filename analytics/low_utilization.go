package analytics

import (
	"context"
	"fmt"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// idleDevice is a row of rules/low_utilization.sql.
type idleDevice struct {
	schemas.DeviceTime
	LongestGapNS int64  `json:"longest_gap_ns"`
	Priority     string `json:"priority"`
}

// lowUtilization words one finding for all the idle devices, led by the worst.
func lowUtilization(ctx context.Context, s *snapshot) ([]schemas.Finding, error) {
	rule := load("rules/low_utilization")
	devices, err := rowsOf[idleDevice](ctx, s, rule)
	if len(devices) == 0 {
		return []schemas.Finding{}, err
	}
	worst := devices[0]
	where := fmt.Sprintf("Device %d", worst.Device)
	if worst.Rank.Valid {
		where += fmt.Sprintf(" of rank %d", worst.Rank.V)
	}
	evidence := fmt.Sprintf("%s in %s was busy for %.1f%% of its %s span, and idle for %s; the longest gap between two ops was %s.",
		where, worst.Run, worst.UtilizationPct.V, units.Duration(float64(worst.SpanNS)),
		units.Duration(float64(worst.SpanNS-worst.BusyNS)), units.Duration(float64(worst.LongestGapNS)))
	if len(devices) > 1 {
		evidence += fmt.Sprintf(" It is the least busy of %d under-used devices.", len(devices))
	}
	return []schemas.Finding{{
		Rule: rule.name, Priority: worst.Priority, Evidence: evidence, SQL: rule.standalone(s.given),
		Action: "Keep the GPU fed. A few long gaps point to input loading or a host sync: prefetch, and keep .item() out of the step. " +
			"Many short ones point to launch overhead: use larger batches or CUDA graphs. The table host_ops shows what the host did meanwhile.",
	}}, nil
}

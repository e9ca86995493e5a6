package analytics

import (
	"context"
	"fmt"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// stretch is a part of one GPU's timeline: a step, several steps, or the whole run.
type stretch struct {
	GPU     int32              `json:"gpu"`
	Label   string             `json:"label"`
	Rank    schemas.Opt[int32] `json:"rank"`
	StartNS int64              `json:"start_ns"`
	EndNS   int64              `json:"end_ns"`
	Ops     int64              `json:"ops"`
	// WorkNS and CollectiveNS are as in schemas.GPUPace. With IdleNS they add up to the stretch's duration.
	WorkNS       int64 `json:"work_ns"`
	CollectiveNS int64 `json:"collective_ns"`
	IdleNS       int64 `json:"idle_ns"`
}

func (s stretch) durationNS() int64 { return s.ownNS() + s.CollectiveNS }

// ownNS is the time outside collectives. Collectives make a step equally long on every GPU, so only this tells GPUs apart.
func (s stretch) ownNS() int64 { return s.WorkNS + s.IdleNS }

// difference is a row of time_differences.sql.
type difference struct {
	Kind, Name string
	Extra      int64
	ExtraNS    int64 `json:"extra_ns"`
}

// explainStretch says in a clause why one stretch took longer than another. Each covers the given number of steps,
// and the figures are those of one step.
func (s *snapshot) explainStretch(ctx context.Context, slow, usual stretch, steps int64) (string, error) {
	duration := func(ns int64) string { return units.Duration(float64(ns) / float64(steps)) }
	workNS, idleNS := slow.WorkNS-usual.WorkNS, slow.IdleNS-usual.IdleNS
	if ns := slow.CollectiveNS - usual.CollectiveNS; ns > max(workNS, idleNS) {
		return "collectives took " + duration(ns) + " longer, waiting for another rank or the network", nil
	}
	if err := s.params.setJSON("stretches", []stretch{slow, usual}); err != nil {
		return "", err
	}
	differences, err := queryRows[difference](ctx, s, "time_differences")
	if err != nil {
		return "", err
	}
	var op, host difference
	for _, d := range differences {
		if d.Kind == "op" {
			op = d
		} else if d.ExtraNS > host.ExtraNS {
			host = d
		}
	}
	kernel, counts := "`"+kernelname.Readable(op.Name)+"`", fmt.Sprintf("%d ops instead of %d", slow.Ops/steps, usual.Ops/steps)
	moreOps := slow.Ops/steps > usual.Ops/steps
	// A cause is named only if it accounts for half of the difference.
	switch idle := "the GPU was idle for " + duration(idleNS) + " longer"; {
	case idleNS > workNS && 2*host.ExtraNS >= idleNS:
		return idle + ", while " + host.hostActivity(), nil
	case idleNS > workNS && moreOps:
		return idle + ", and the host launched " + counts, nil
	case idleNS > workNS:
		return idle + ", in gaps that no single stall or call explains", nil
	case moreOps && op.Extra > 0:
		return "the GPU ran " + counts + ", with " + duration(op.ExtraNS) + " more in " + kernel, nil
	case 2*op.ExtraNS >= workNS:
		return kernel + " took " + duration(op.ExtraNS) + " longer", nil
	}
	return "many kernels took longer, " + duration(workNS) + " in all and " + duration(op.ExtraNS) + " in " + kernel, nil
}

func (d difference) hostActivity() string {
	switch {
	case d.Kind == "alloc":
		return "the host allocated memory in `" + d.Name + "`"
	case d.Kind == "free":
		return "the host freed memory in `" + d.Name + "`"
	case d.Kind == "driver":
		return "the driver was busy in `" + d.Name + "`"
	case d.Kind == "profiler":
		return "the profiler did work of its own"
	case d.Name == "":
		return "the host made no GPU calls"
	}
	return "the host was in `" + d.Name + "`"
}

package analytics

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"path"
	"time"

	"github.com/gpudyno/gpudyno/analytics/internal/slowdown"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

const jobSlowed = "job_slowed"

// addSlowdown adds the rule job_slowed if it fires on a report's run. It compares the windows up to the end of the scope with
// the first ones, even if the scope begins later. It takes snapshots of its own, so s may be closed.
func (s *snapshot) addSlowdown(ctx context.Context, db *sql.DB, scope schemas.Scope, report *schemas.Report, found *ruleResults) error {
	if s.timeline == nil || len(s.timeline.resumed) < 2 || len(report.Runs) != 1 {
		return nil
	}
	untilNS, budget := int64(math.MaxInt64), math.MaxInt
	if !scope.To.IsZero() || scope.ForNS > 0 {
		untilNS = s.window.EndNS
	}
	// The user's rules may have added thresholds.
	thresholds := builtInThresholds()
	for name := range maps.Keys(thresholds) {
		thresholds[name] = s.thresholds[name]
	}
	job := newWindowedJob(db, report.Runs[0].RunID.String(), scope, thresholds)
	if err := job.loadPauses(ctx); err != nil {
		return err
	}
	if err := job.compare(ctx, untilNS, true, &budget); err != nil || job.slowdown == nil {
		return err
	}
	rule, err := job.fireRule(ctx)
	found.fired = append(found.fired, rule)
	return err
}

// slowdownRow is what job_slowed.sql is given. An empty text becomes NULL.
type slowdownRow struct {
	ThenNS float64       `json:"then_ns"`
	NowNS  float64       `json:"now_ns"`
	Since  string        `json:"since"`
	Reason string        `json:"reason,omitempty"`
	Place  string        `json:"place,omitempty"`
	Kind   slowdown.Kind `json:"kind"`
	// Cause is the cause of idle time that has most of the difference, and OneKernel says that one kernel has.
	Cause     string `json:"cause"`
	OneKernel bool   `json:"one_kernel"`
}

// fireRule runs job_slowed.sql on the job's slowdown.
func (j *windowedJob) fireRule(ctx context.Context) (firedRule, error) {
	e := j.slowdown.Explain()
	row := slowdownRow{
		ThenNS: j.slowdown.ThenNS(), NowNS: j.slowdown.NowNS(), Kind: e.Kind,
		Since: time.Unix(0, j.slowdown.SinceNS).UTC().Format("2006-01-02 15:04:05 UTC"),
	}
	// A cause or a place is named only if it accounts for half of the difference.
	if row.OneKernel = 2*e.NameNS >= e.KindNS; row.OneKernel && e.Kind == slowdown.Idle {
		row.Cause = e.Name
	}
	if row.Reason = describeGrowth(e, row.OneKernel); e.GPU != "" {
		row.Reason = "at " + e.GPU + ", " + row.Reason
	}
	if row.Reason != "" {
		row.Reason = asSentence(row.Reason)
	}
	for i := range e.Where {
		e.Where[i].SharePct = roundPct(e.Where[i].SharePct)
	}
	if len(e.Where) > 0 && e.Where[0].SharePct >= 50 {
		row.Place = describePlace(e.Where[0].Place)
	}
	rule := firedRule{sqlFile: loadSQL(jobSlowed), where: e.Where}
	err := j.inSnapshot(ctx, func(s *snapshot) (err error) {
		if err = s.params.setJSON("slowdown", []slowdownRow{row}); err == nil {
			s.amounts["slowdown"], rule.query = 1, rule.standalone(s.params)
			rule.rows, err = queryRows[untypedRow](ctx, s, jobSlowed)
		}
		return err
	})
	return rule, err
}

// idleClauses says what each cause of idle time is.
var idleClauses = map[string]string{
	"input_stall": ", while the host makes no GPU calls", "host_sync": ", after the host has waited for it",
	"launch_bound": ", because the host launches its ops late", "alloc_churn": ", while the host allocates and frees memory",
	"pageable_copy": ", while the host copies pageable memory", "driver": ", while the driver loads or compiles code",
	"queued": ", although it has ops queued",
}

// describeGrowth says in a clause where a step's extra time is. named is whether e.Name has most of it.
func describeGrowth(e slowdown.Explanation, named bool) string {
	all, kernel := units.Duration(e.KindNS), asCode(e.Name)
	switch {
	case e.Kind == "":
		return ""
	case e.Kind == slowdown.Idle && named:
		return "the GPU is idle for " + all + " longer" + idleClauses[e.Name]
	case e.Kind == slowdown.Idle:
		return "the GPU is idle for " + all + " longer"
	case e.Kind == slowdown.Collective:
		return "collectives, above all " + kernel + ", take " + all + " longer, waiting for another rank or the network"
	case named:
		return kernel + " takes " + units.Duration(e.NameNS) + " longer"
	}
	return "many kernels take longer, " + all + " in all and " + units.Duration(e.NameNS) + " in " + kernel
}

func describePlace(p schemas.Place) string {
	switch {
	case p.File == "":
		return asCode(p.Function)
	case p.Part != "":
		return asCode(p.Part)
	case p.Text == "" || !p.Line.Valid:
		return asCode(p.Function) + " in " + path.Base(p.File)
	}
	return fmt.Sprintf("%s:%d, %s", path.Base(p.File), p.Line.V, asCode(p.Text))
}

func asCode(text string) string { return "`" + shorten(text) + "`" }

package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// windowsPerCheck bounds the work of one check, whatever the number of jobs. A job needs about a dozen windows measured
	// when the hub first sees it, and then each new one.
	windowsPerCheck = 32
	// firstLookBack is how far back a hub that has just started looks for windows. It is longer than the pauses of `run --watch`.
	firstLookBack = 2 * time.Hour
	// maxOverdue is how late a job's next window may be before the job is taken to have died.
	maxOverdue = 15 * time.Minute
)

// JobWatcher finds the running jobs that have become slower. It remembers what it has measured, so that a check reads only
// new windows. The zero JobWatcher is ready to use. It is not safe for concurrent use.
type JobWatcher struct {
	jobs    map[string]*watchedJob
	checked time.Time
}

type watchedJob struct {
	*windowedJob
	// dueSince is when a comparison became necessary, or zero if none is.
	dueSince time.Time
	// alert is nil unless the job has slowed.
	alert *schemas.Alert
}

// liveRun is a row of paused_runs.sql.
type liveRun struct {
	RunID  string `json:"run_id"`
	Run    string
	Paused bool
}

// Check returns an alert for each running job that is slower than it was. open lists the hub's open findings, which last
// until their jobs have been compared. If there is an error, the alerts are still those that were last known.
func (w *JobWatcher) Check(ctx context.Context, db *sql.DB, overrides map[string]float64, open []schemas.Alert) (alerts []schemas.Alert, err error) {
	now := time.Now()
	runs, err := queryFile[liveRun](ctx, db, "paused_runs", func(p parameters) {
		p.setInteger("arrived_from_ns", cmp.Or(w.checked, now.Add(-firstLookBack)).Add(-settleTime).UnixNano())
	})
	if err != nil {
		return nil, err
	}
	thresholds, jobs := builtInThresholds(), map[string]*watchedJob{}
	maps.Copy(thresholds, overrides)
	runs = slices.DeleteFunc(runs, func(run liveRun) bool {
		return !run.Paused && (w.jobs[run.RunID] == nil || w.jobs[run.RunID].hasDied(now))
	})
	for _, run := range runs {
		job := w.jobs[run.RunID]
		if job == nil {
			job = &watchedJob{windowedJob: newWindowedJob(db, run.RunID, schemas.Scope{}, thresholds)}
			if i := slices.IndexFunc(open, func(a schemas.Alert) bool { return a.Rule == jobSlowed && a.RunID == run.RunID }); i >= 0 {
				job.alert = &open[i]
			}
		}
		if jobs[run.RunID] = job; run.Paused {
			job.dueSince = cmp.Or(job.dueSince, now)
		}
	}
	w.jobs, w.checked = jobs, now
	slices.SortStableFunc(runs, func(a, b liveRun) int { return jobs[a.RunID].dueSince.Compare(jobs[b.RunID].dueSince) })
	budget := windowsPerCheck
	for _, run := range runs {
		job := jobs[run.RunID]
		if !job.dueSince.IsZero() && budget > 0 {
			if jobErr := job.update(ctx, run.Run, &budget); !errors.Is(jobErr, errOverBudget) {
				// The job goes to the end of the queue, so that it cannot keep the others waiting.
				if job.dueSince = now; jobErr != nil {
					err = errors.Join(err, fmt.Errorf("run %s: %w", run.Run, jobErr))
				} else if job.settled() {
					job.dueSince = time.Time{}
				}
			}
		}
		if job.alert != nil {
			alerts = append(alerts, *job.alert)
		}
	}
	return alerts, err
}

// hasDied reports whether the job's next window is long overdue. A process that was killed may never close its source.
func (j *watchedJob) hasDied(now time.Time) bool {
	for _, pauses := range j.pauses {
		last := pauses[len(pauses)-1]
		roundNS := last.EndNS - pauses[max(0, len(pauses)-2)].StartNS
		if now.Sub(time.Unix(0, last.ArrivedNS)) < time.Duration(roundNS)+maxOverdue {
			return false
		}
	}
	return len(j.pauses) > 0
}

func (j *watchedJob) update(ctx context.Context, run string, budget *int) error {
	if err := j.loadPauses(ctx); err != nil {
		return err
	}
	if err := j.compare(ctx, math.MaxInt64, false, budget); err != nil {
		return err
	}
	if j.slowdown == nil {
		j.alert = nil
		return nil
	}
	rule, err := j.fireRule(ctx)
	if err != nil {
		return err
	}
	list := newFindingList()
	if err := list.addTimelineFinding(rule, nil, 0); err != nil {
		return err
	}
	finding := list.findings[0]
	// The priority does not fall, or a slowdown near the limit between two would be posted again and again.
	if j.alert != nil && j.alert.Priority.Compare(finding.Priority) > 0 {
		finding.Priority = j.alert.Priority
	}
	j.alert = new(alertOfRun(finding, run, j.runID))
	return nil
}

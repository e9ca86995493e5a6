package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// wasteRules are the job rules that the hub checks on running jobs. A job gets an alert from the first that fires.
func wasteRules() []string {
	return []string{"unused_gpus", "busy_without_work", "uneven_gpus", "low_gpu_use"}
}

// idleAllocated is the fleet's rule that reports a job's waste too.
const idleAllocated = "idle_allocated"

// checksPerWasteWindow is how often running jobs are judged within the time that is judged. More would find the same.
const checksPerWasteWindow = 12

// WasteWatcher finds the running jobs that have wasted their GPUs for the last while. The zero WasteWatcher is ready to
// use. It is not safe for concurrent use.
type WasteWatcher struct {
	checked time.Time
	alerts  []schemas.Alert
	// jobs has the latest attempt of each job that ran in the judged time, by the subject of its findings.
	jobs map[string]schemas.JobInfo
}

// Check returns an alert for each such job. If it is too soon to judge them again, or that fails, it returns the last alerts.
func (w *WasteWatcher) Check(ctx context.Context, db *sql.DB, overrides map[string]float64) ([]schemas.Alert, error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return w.alerts, err
	}
	defer s.close()
	if err := s.setThresholds(nil, overrides); err != nil {
		return w.alerts, err
	}
	now, window := time.Now(), time.Duration(s.thresholds[wasteWindowNS])
	if now.Sub(w.checked) < window/checksPerWasteWindow {
		return w.alerts, nil
	}
	jobs, err := s.chooseJobs(ctx, schemas.JobFilter{From: now.Add(-window)}, math.MaxInt32)
	if err != nil {
		return w.alerts, err
	}
	bySubject := map[string]schemas.JobInfo{}
	for _, job := range slices.Backward(jobs) {
		bySubject[ownerOf(job).subject()] = job
	}
	// A saved file of sacct leaves its jobs running for ever, so a job must have been seen in the second half of the window.
	running := slices.DeleteFunc(jobs, func(job schemas.JobInfo) bool {
		return job.End != nil || now.Sub(job.Start) < window || now.Sub(lastSeen(job)) > window/2
	})
	alerts, err := s.judgeRunningJobs(ctx, running, now, window)
	if err == nil {
		*w = WasteWatcher{now, alerts, bySubject}
	}
	return w.alerts, err
}

func (s *snapshot) judgeRunningJobs(ctx context.Context, jobs []schemas.JobInfo, now time.Time, window time.Duration) (alerts []schemas.Alert, err error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	if err := s.selectJobs(ctx, jobs, now.Add(-window)); err != nil {
		return nil, err
	}
	byKey, reported := map[string]schemas.JobInfo{}, map[string]bool{}
	for _, job := range jobs {
		byKey[job.Key] = job
	}
	for _, name := range wasteRules() {
		rows, err := queryRows[untypedRow](ctx, s, name)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			job := byKey[row["job_key"].String()]
			owner := ownerOf(job)
			// A low priority is advice, and no waste that anyone should be told of.
			if reported[owner.subject()] || row.priority() == schemas.PriorityLow {
				continue
			}
			evidence, evidenceErr := renderTemplate(loadSQL(name).section("Evidence"), []untypedRow{row})
			action, actionErr := renderTemplate(loadSQL(name).section("Action"), []untypedRow{row})
			if err := cmp.Or(evidenceErr, actionErr); err != nil {
				return nil, err
			}
			alert := schemas.Alert{Rule: name, Case: schemas.Case{
				Subject: owner.subject(), Priority: row.priority(), Action: action,
				Evidence: asSentence(owner.words()+" has wasted GPUs for the last "+units.Span(window.Seconds())) + " " + evidence + " `gpudyno job " + job.ID + "` has its report.",
			}}
			if len(job.Hosts) == 1 {
				alert.Host = job.Hosts[0]
			}
			owner.addTo(&alert)
			alerts, reported[alert.Subject] = append(alerts, alert), true
		}
	}
	return alerts, nil
}

// IsJobWaste reports whether an alert is about a job that wastes its GPUs.
func IsJobWaste(alert schemas.Alert) bool {
	return alert.JobID != "" && (alert.Rule == idleAllocated || slices.Contains(wasteRules(), alert.Rule))
}

// Repeats returns a test for those of changes that would name a wasteful job again. The changes must not be stored yet, and
// findings below the priority least do not count.
//
// A job is named by its first finding on waste. If that is an idle_allocated, its later changes pass too, as those of any
// fleet rule do. Of findings that open together, idle_allocated is the first.
func (w *WasteWatcher) Repeats(ctx context.Context, db *sql.DB, changes []schemas.Alert, least schemas.Priority) (func(schemas.Alert) bool, error) {
	var ids []string
	for _, change := range changes {
		if job, found := w.jobs[change.Subject]; found {
			ids = append(ids, job.ID, job.RawID)
		}
	}
	earlier, err := queryFile[schemas.Alert](ctx, db, "reported_jobs", func(p parameters) {
		p.setTexts("waste_rules", append(wasteRules(), idleAllocated))
		p.setTexts("job_ids", ids)
	})
	for _, change := range changes {
		if change.Rule == idleAllocated {
			earlier = append(earlier, change)
		}
	}
	return func(alert schemas.Alert) bool {
		job, found := w.jobs[alert.Subject]
		named := found && slices.ContainsFunc(earlier, func(e schemas.Alert) bool {
			// Before the scheduler's record arrives, a job is known by its raw id, and without its account.
			ofJob := e.JobID != "" && (e.JobID == job.ID || e.JobID == job.RawID) && (e.Account == job.Account || e.Account == "") && e.Opened.After(job.Start)
			return ofJob && e.Priority.Compare(least) >= 0 && (alert.Rule != idleAllocated || e.ID != alert.ID && e.Opened.Before(alert.Opened.Truncate(time.Microsecond)))
		})
		return IsJobWaste(alert) && (named || alert.Rule != idleAllocated && !alert.Closed.IsZero())
	}, err
}

// jobOwner says whose a job is. With its GPU, it is a row of gpu_owners.sql.
type jobOwner struct {
	UUID    string `json:"gpu_uuid"`
	JobID   string `json:"job_id"`
	User    string `json:"user_name"`
	Account string `json:"account"`
	// Job is the Slurm job or pod, as text.
	Job string `json:"job"`
}

func ownerOf(job schemas.JobInfo) jobOwner {
	owner := jobOwner{JobID: job.ID, User: job.User, Account: job.Account, Job: "Slurm job " + job.ID}
	if job.Scheduler != "slurm" {
		owner.Job = "pod " + strings.TrimPrefix(job.Account+"/"+job.ID, "/")
	}
	return owner
}

// subject is that of the job's findings, as idle_allocated.sql writes it.
func (o jobOwner) subject() string { return strings.TrimPrefix(o.User+", "+o.Job, ", ") }

func (o jobOwner) words() string { return strings.TrimSuffix(o.Job+" of user "+o.User, " of user ") }

func (o jobOwner) addTo(alert *schemas.Alert) {
	alert.User, alert.Account, alert.JobID = o.User, o.Account, o.JobID
}

// nameOwners gives its job to each alert that is about a job, or about a GPU that only one job had in the fleet's window.
func (s *snapshot) nameOwners(ctx context.Context, alerts []schemas.Alert) error {
	if !slices.ContainsFunc(alerts, func(a schemas.Alert) bool { return a.UUID != "" || a.UUIDs != "" }) {
		return nil
	}
	owners, err := queryRows[jobOwner](ctx, s, "gpu_owners")
	bySubject, byGPU := map[string]jobOwner{}, map[string][]jobOwner{}
	for _, owner := range owners {
		bySubject[owner.subject()], byGPU[owner.UUID] = owner, append(byGPU[owner.UUID], owner)
	}
	for i := range alerts {
		alert := &alerts[i]
		if ofGPU := byGPU[alert.UUID]; alert.Rule == idleAllocated {
			bySubject[alert.Subject].addTo(alert)
		} else if len(ofGPU) == 1 {
			ofGPU[0].addTo(alert)
			alert.Evidence += " " + asSentence(ofGPU[0].words()+" has had this GPU meanwhile")
		}
	}
	return err
}

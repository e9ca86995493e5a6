package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// ErrNoJob matches the error of a request for a job that is not stored, or that the request's filter leaves out.
var ErrNoJob = errors.New("no job")

const (
	// maxAttempts is the most attempts of one id that a report looks at.
	maxAttempts = 1000
	// A job's history has at most maxHistoryRows, but never fewer than minHistoryPoints for each GPU.
	maxHistoryRows   = 20_000
	minHistoryPoints = 20
)

// jobDevice is a row of job_devices.sql.
type jobDevice struct {
	schemas.JobGPU
	AllocatedS float64 `json:"allocated_s"`
	Choices    int64   `json:"choices"`
	Judged     bool    `json:"judged"`
	IntervalS  float64 `json:"interval_s"`
}

// ReportJob reports on the latest attempt of a job that passes the request's filter.
func ReportJob(ctx context.Context, db *sql.DB, request schemas.JobReportRequest) (schemas.JobReport, error) {
	report, err := reportJobSamples(ctx, db, request)
	if err != nil {
		return report, err
	}
	if len(report.Runs) > 0 {
		trace, err := Analyze(ctx, db, schemas.ReportRequest{Scope: schemas.Scope{Runs: report.Runs[:1], Steady: true}, Thresholds: request.Thresholds})
		if err != nil {
			return report, fmt.Errorf("run %s: %w", report.Runs[0], err)
		}
		if len(trace.Devices) > 0 {
			report.Trace = &trace
			return report, nil
		}
	}
	report.TraceAdvice = traceAdvice(report.JobInfo)
	return report, nil
}

// reportJobSamples makes all of a job's report but its trace.
func reportJobSamples(ctx context.Context, db *sql.DB, request schemas.JobReportRequest) (report schemas.JobReport, err error) {
	if request.ID == "" || request.Points < 0 {
		return report, badRequestf("give a job's id, and no negative number of points")
	}
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return report, err
	}
	defer s.close()
	if err := s.setThresholds(nil, request.Thresholds); err != nil {
		return report, err
	}
	job, others, err := s.findJob(ctx, request.JobFilter)
	if err != nil {
		return report, err
	}
	if err := s.selectJobs(ctx, []schemas.JobInfo{job}, time.Time{}); err != nil {
		return report, err
	}
	if report.JobSummary, err = onlyRow(s.summarizeJobs(ctx, []schemas.JobInfo{job})); err != nil {
		return report, err
	}
	s.params.setText("slurm_job", cmp.Or(job.RawID, job.ID))
	// A job that was only seen starts with its first process on a GPU, which may be long after the tracer's start.
	s.params.setNumber("early_s", map[bool]float64{true: 5, false: 1800}[job.Recorded])
	var devices []jobDevice
	var runs []runLabel
	err = s.materialize(ctx, "job_faults")
	queryInto(ctx, s, "job_faults", &report.Faults, &err)
	queryInto(ctx, s, "job_devices", &devices, &err)
	queryInto(ctx, s, "job_runs", &runs, &err)
	if report.History = []schemas.JobStep{}; request.Points > 0 {
		report.HistoryStepS = historyStepS(job, devices, request.Points)
		s.params.setInteger("history_step_ns", report.HistoryStepS*1e9)
		queryInto(ctx, s, "job_history", &report.History, &err)
	}
	if err != nil {
		return report, err
	}
	list, err := s.runJobRules(ctx)
	report.OtherAttempts, report.Findings, report.Devices, report.Runs = others, list.findings, []schemas.JobGPU{}, []string{}
	for _, device := range devices {
		report.Devices = append(report.Devices, device.JobGPU)
	}
	for _, run := range runs {
		report.Runs = append(report.Runs, run.Run)
	}
	report.Summary, report.Notes = jobSummary(report.JobSummary, list, devices, s.thresholds), jobNotes(job, devices, s.thresholds)
	return report, err
}

// runJobRules returns the findings on the selected job, by priority, and then by the GPU-hours that were lost. One that
// counts none, such as a fault, may explain the others, and comes before them.
func (s *snapshot) runJobRules(ctx context.Context) (*findingList, error) {
	list, lost := newFindingList(), map[string]float64{}
	// Other rules read these two.
	if err := s.materialize(ctx, "rank_behind", "uneven_gpus"); err != nil {
		return list, err
	}
	err := s.runRules(ctx, append(filesIn(jobRulesFolder), xidRuleForJobs()), func(rule sqlFile, rows []untypedRow, query string) error {
		hours, err := sumColumn(rows, "gpu_hours")
		if err != nil {
			return err
		}
		lost[rule.name] = cmp.Or(hours, math.Inf(1))
		return list.addFleetFinding(rule, rows, query)
	})
	for i := range list.findings {
		list.findings[i].Where = []schemas.Cause{}
	}
	slices.SortStableFunc(list.findings, func(a, b schemas.Finding) int {
		return cmp.Or(b.Priority.Compare(a.Priority), cmp.Compare(lost[b.Rule], lost[a.Rule]))
	})
	return list, err
}

// findJob returns the latest attempt that passes a filter, and the other attempts of its id. Of the filter, only the user
// applies to those.
func (s *snapshot) findJob(ctx context.Context, filter schemas.JobFilter) (job schemas.JobInfo, others []schemas.JobInfo, err error) {
	found, err := s.chooseJobs(ctx, filter, maxAttempts)
	if err != nil {
		return job, nil, err
	}
	at := slices.IndexFunc(found, func(j schemas.JobInfo) bool { return j.ID == filter.ID || j.Key == filter.ID })
	if at < 0 {
		at = slices.IndexFunc(found, func(j schemas.JobInfo) bool { return j.RawID == filter.ID })
	}
	sameID := schemas.JobFilter{ID: filter.ID, User: filter.User}
	switch {
	case len(found) == 0 && filter != sameID:
		return job, nil, fmt.Errorf("%w with the id %q passes the filter; `gpudyno jobs` lists the jobs", ErrNoJob, filter.ID)
	case len(found) == 0:
		return job, nil, fmt.Errorf("%w has the id %q; `gpudyno jobs` lists the jobs", ErrNoJob, filter.ID)
	case at < 0 && slices.ContainsFunc(found, func(j schemas.JobInfo) bool { return j.ID != found[0].ID }):
		return job, nil, badRequestf("job %s has several parts; name one, such as %s, or list them with `gpudyno jobs %[1]s`", filter.ID, found[0].ID)
	}
	job = found[max(at, 0)]
	if sameID.ID = job.ID; filter != sameID {
		found, err = s.chooseJobs(ctx, sameID, maxAttempts)
	}
	return job, slices.DeleteFunc(found, func(j schemas.JobInfo) bool { return j.ID != job.ID || j.Key == job.Key }), err
}

// historyStepS returns a whole number of minutes. A step is never shorter than the sampling interval, so that an empty
// step is a gap in the samples.
func historyStepS(job schemas.JobInfo, devices []jobDevice, points int) int64 {
	points = min(points, max(minHistoryPoints, maxHistoryRows/max(1, len(devices))))
	minutes := math.Ceil(lastSeen(job).Sub(job.Start.Truncate(time.Minute)).Minutes() / float64(points))
	for _, device := range devices {
		minutes = max(minutes, math.Round(device.IntervalS/60))
	}
	return 60 * int64(max(1, minutes))
}

// xidRuleForJobs returns the fleet's rule on XIDs, which knows what each means, as a rule on a job's own GPUs. Its
// advice on a serious XID is for operators, and a job's owner can only pass it on.
func xidRuleForJobs() sqlFile {
	rule := loadSQL("xid")
	rule.reads, rule.body = []string{"job_events"}, `WITH faults AS (FROM job_events WHERE known)
SELECT * REPLACE (concat(CASE WHEN priority IN ('critical', 'high') THEN 'Run on another host, and pass this on to the operators: ' END, advice) AS advice)
FROM (
`+rule.body+"\n)"
	rule.header = strings.Replace(rule.header, "-- Only with: faults", "-- Only with: job_events", 1)
	return rule
}

func traceAdvice(job schemas.JobInfo) string {
	command := "gpudyno run --watch -- python train.py"
	if job.Scheduler == "slurm" {
		command = "srun " + command
	}
	return "Samples show how much a job used its GPUs, but not why. To get a plan of fixes and the source lines to change, start the program as in `" +
		command + "`. Set GPUDYNO_HUB to the hub that has this job, and GPUDYNO_TOKEN to a token of the role agent."
}

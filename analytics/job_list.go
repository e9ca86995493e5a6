package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// maxListedJobs keeps a list within what a hub should hold in memory for one answer.
const maxListedJobs = 100_000

// Jobs lists the attempts of jobs that a request selects, with how much each used its GPUs.
func Jobs(ctx context.Context, db *sql.DB, request schemas.JobListRequest) ([]schemas.JobSummary, error) {
	limit := cmp.Or(request.Limit, schemas.DefaultListedJobs)
	if limit < 0 || limit > maxListedJobs {
		return nil, badRequestf("the limit must be between 1 and %d", maxListedJobs)
	}
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, err
	}
	defer s.close()
	choose := s.chooseJobs
	if request.Waste {
		choose = s.chooseWastefulJobs
	}
	jobs, err := choose(ctx, request.JobFilter, limit)
	if err != nil || len(jobs) == 0 {
		return []schemas.JobSummary{}, err
	}
	if err := s.selectJobs(ctx, jobs, time.Time{}); err != nil {
		return nil, err
	}
	summaries, err := s.summarizeJobs(ctx, jobs)
	if request.Waste {
		summaries = slices.DeleteFunc(summaries, func(j schemas.JobSummary) bool { return j.UtilPct.V >= s.thresholds["wasteful_pct"] })
		slices.SortStableFunc(summaries, func(a, b schemas.JobSummary) int { return cmp.Compare(b.UnusedGPUHours.V, a.UnusedGPUHours.V) })
	}
	return summaries[:min(limit, len(summaries))], err
}

// chooseWastefulJobs returns the attempts that pass a filter and seem to have wasted the most. That is an estimate, so it
// returns up to twice the limit.
func (s *snapshot) chooseWastefulJobs(ctx context.Context, filter schemas.JobFilter, limit int) ([]schemas.JobInfo, error) {
	if err := s.setJobFilter(filter, math.MaxInt32); err != nil {
		return nil, err
	}
	if err := s.materialize(ctx, "chosen_jobs"); err != nil {
		return nil, err
	}
	var from, to int64
	const span = `SELECT coalesce(min(epoch_ns(start::TIMESTAMP)), 0), coalesce(max(epoch_ns(start::TIMESTAMP) + ceil(1e9 * duration_s)::BIGINT), 0) FROM chosen_jobs`
	if err := s.scan(ctx, span, nil, &from, &to); err != nil {
		return nil, err
	}
	s.params.setInteger("jobs_from_ns", from)
	s.params.setInteger("jobs_to_ns", to)
	s.params.setInteger("max_jobs", int64(2*limit))
	return queryRows[schemas.JobInfo](ctx, s, "wasteful_jobs")
}

// chooseJobs returns the attempts that pass a filter, the latest start first.
func (s *snapshot) chooseJobs(ctx context.Context, filter schemas.JobFilter, limit int) ([]schemas.JobInfo, error) {
	if err := s.setJobFilter(filter, limit); err != nil {
		return nil, err
	}
	return queryRows[schemas.JobInfo](ctx, s, "chosen_jobs")
}

// setJobFilter sets the parameters of chosen_jobs.sql.
func (s *snapshot) setJobFilter(filter schemas.JobFilter, limit int) error {
	from, to, err := windowBounds(schemas.Scope{From: filter.From, To: filter.To})
	s.params.setInteger("since_ns", from)
	s.params.setInteger("until_ns", to)
	s.params.setInteger("max_jobs", int64(limit))
	for name, value := range map[string]string{
		"job_id": filter.ID, "job_user": filter.User, "job_account": filter.Account, "job_partition": filter.Partition, "job_state": filter.State, "host": filter.Host,
	} {
		s.params.setTextOrNull(name, value)
	}
	return err
}

// lastSeen returns a job's end, or the last time at which it is known to have run.
func lastSeen(job schemas.JobInfo) time.Time {
	return job.Start.Add(time.Duration(math.Round(job.DurationS*1e6)) * time.Microsecond)
}

// selectJobs sets the parameters that limit the files of sql/jobs to some jobs, and to their time from notBefore on.
func (s *snapshot) selectJobs(ctx context.Context, jobs []schemas.JobInfo, notBefore time.Time) error {
	selected, from, to := make([]map[string]any, len(jobs)), int64(math.MaxInt64), int64(0)
	for i, job := range jobs {
		selected[i] = map[string]any{"job_key": job.Key, "hosts": job.Hosts}
		from, to = min(from, job.Start.UnixNano()), max(to, lastSeen(job).UnixNano())
	}
	if !notBefore.IsZero() {
		from = max(from, notBefore.UnixNano())
	}
	s.params.setInteger("jobs_from_ns", from)
	s.params.setInteger("jobs_to_ns", to)
	if err := s.params.setJSON("selected_jobs", selected); err != nil {
		return err
	}
	if err := s.materialize(ctx, "job_choices"); err != nil {
		return err
	}
	var uuids []string
	var uuid string
	err := s.scan(ctx, "SELECT DISTINCT gpu_uuid FROM job_choices WHERE gpu_uuid IS NOT NULL", func() error {
		uuids = append(uuids, uuid)
		return nil
	}, &uuid)
	slices.Sort(uuids)
	s.params.setTexts("job_gpu_uuids", uuids)
	return err
}

// summarizeJobs adds their use to jobs that selectJobs has selected.
func (s *snapshot) summarizeJobs(ctx context.Context, jobs []schemas.JobInfo) ([]schemas.JobSummary, error) {
	totals, err := queryRows[schemas.JobSummary](ctx, s, "job_totals")
	byKey := make(map[string]schemas.JobSummary, len(totals))
	for _, total := range totals {
		byKey[total.Key] = total
	}
	summaries := make([]schemas.JobSummary, len(jobs))
	for i, job := range jobs {
		summaries[i] = byKey[job.Key]
		summaries[i].JobInfo, summaries[i].GPUHours = job, math.Round(float64(job.GPUs)*job.DurationS/3.6)/1000
	}
	return summaries, err
}

package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// jobNameWidth cuts a job's name in a list.
const jobNameWidth = 24

// Jobs writes the list of jobs that a request gave.
func Jobs(out io.Writer, format Format, jobs []schemas.JobSummary, request schemas.JobListRequest) error {
	return Print(out, format, jobs, jobs, func(p *Page) { p.Jobs(jobs, request) })
}

// Jobs adds the list of jobs that a request gave.
func (p *Page) Jobs(jobs []schemas.JobSummary, request schemas.JobListRequest) {
	switch {
	case len(jobs) == 0 && (request.JobFilter != schemas.JobFilter{} || request.Waste):
		p.Line("No job passes the filter.")
		return
	case len(jobs) == 0:
		p.Paragraph("", "No jobs yet. Agents report the jobs that they see, and `gpudyno import` reads the output of sacct; see docs/jobs.md.")
		return
	}
	rows := [][]string{{"JOB", "USER", "ACCOUNT", "PARTITION", "STATE", "START", "TIME", "GPUS", "UTIL", "UNUSED", "SAMPLED", "NAME"}}
	for _, j := range jobs {
		gpus := Count(j.GPUs)
		if j.UnknownGPUs > 0 {
			gpus = "*" + gpus
		}
		rows = append(rows, []string{
			j.ID, cmp.Or(j.User, Missing), cmp.Or(j.Account, Missing), cmp.Or(j.Partition, Missing), cmp.Or(j.State, Missing), j.Start.Local().Format(minuteLayout),
			units.Span(j.DurationS), gpus, wholePercent(j.UtilPct), Figure(j.UnusedGPUHours, " h"), wholePercent(j.SampledPct), Truncate(j.Name, jobNameWidth),
		})
	}
	p.Table("llllllrrrrrl", rows...)
	p.Line("")
	if slices.ContainsFunc(jobs, func(j schemas.JobSummary) bool { return j.UnknownGPUs > 0 }) {
		p.Line("* Not all of the job's GPUs are known. The figures cover only those that are.")
	}
	p.Line("UNUSED is in GPU-hours of the sampled time. `gpudyno job ID` gives a job's report.")
}

func wholePercent(pct schemas.Opt[float64]) string {
	if !pct.Valid {
		return Missing
	}
	return fmt.Sprintf("%.0f%%", pct.V)
}

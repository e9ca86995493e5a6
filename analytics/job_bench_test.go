package analytics_test

import (
	"fmt"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// BenchmarkJob asks for the reports of different jobs, and for lists of jobs, in a month of 1,000 GPUs and 100,000 jobs.
func BenchmarkJob(b *testing.B) {
	folder := hubtest.OpenFolder(b, hubtest.ClusterFolder(b))
	defer folder.Close()
	for _, jobs := range []struct {
		name        string
		first, skip int
	}{{"2 hours", 37_000, 37_001}, {"8 GPUs for the month", hubtest.ClusterLongJob, 0}, {"64 GPUs for 3 days", hubtest.ClusterWideJob, 0}} {
		b.Run("report/"+jobs.name, func(b *testing.B) {
			id, before := jobs.first, cpuTime(b)
			for b.Loop() {
				report, err := folder.Job(b.Context(), schemas.JobReportRequest{JobFilter: schemas.JobFilter{ID: fmt.Sprint(id)}, Points: 200})
				if hubtest.Must(b, err); report.SampledPct.V < 99 || len(report.Devices) != int(report.GPUs) || len(report.History) == 0 {
					b.Fatalf("the report is %+v", report.JobSummary)
				}
				id = (id-1+jobs.skip)%hubtest.ClusterJobs + 1
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
	day := schemas.JobFilter{From: hubtest.ClusterStart().AddDate(0, 0, 10), To: hubtest.ClusterStart().AddDate(0, 0, 11)}
	for _, list := range []struct {
		name    string
		request schemas.JobListRequest
	}{{"latest", schemas.JobListRequest{}}, {"user", schemas.JobListRequest{JobFilter: schemas.JobFilter{User: "user7"}}}, {"waste of a day", schemas.JobListRequest{JobFilter: day, Waste: true}}} {
		b.Run(list.name, func(b *testing.B) {
			before := cpuTime(b)
			for b.Loop() {
				// No job of this cluster is wasteful.
				jobs, err := folder.Jobs(b.Context(), list.request)
				if hubtest.Must(b, err); (len(jobs) == schemas.DefaultListedJobs) == list.request.Waste {
					b.Fatalf("%d jobs are listed", len(jobs))
				}
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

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
	b.Run("report", func(b *testing.B) {
		number, before := 0, cpuTime(b)
		for b.Loop() {
			number = (number + 37_001) % hubtest.ClusterJobs
			report, err := folder.Client.Job(b.Context(), schemas.JobReportRequest{JobFilter: schemas.JobFilter{ID: fmt.Sprint(number + 1)}, Points: 200})
			if hubtest.Must(b, err); report.SampledPct.V < 99 || len(report.Devices) != int(report.GPUs) || len(report.History) == 0 {
				b.Fatalf("the report is %+v", report.JobSummary)
			}
		}
		b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
	})
	day := schemas.JobFilter{From: hubtest.ClusterStart().AddDate(0, 0, 10), To: hubtest.ClusterStart().AddDate(0, 0, 11)}
	for _, list := range []struct {
		name    string
		request schemas.JobListRequest
	}{{"latest", schemas.JobListRequest{}}, {"user", schemas.JobListRequest{JobFilter: schemas.JobFilter{User: "user7"}}}, {"waste of a day", schemas.JobListRequest{JobFilter: day, Waste: true}}} {
		b.Run(list.name, func(b *testing.B) {
			before := cpuTime(b)
			for b.Loop() {
				// No job of this cluster is wasteful.
				jobs, err := folder.Client.Jobs(b.Context(), list.request)
				if hubtest.Must(b, err); (len(jobs) == schemas.DefaultListedJobs) == list.request.Waste {
					b.Fatalf("%d jobs are listed", len(jobs))
				}
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

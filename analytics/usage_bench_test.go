package analytics_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// BenchmarkUsage asks for the month's bill of 1,000 GPUs and 100,000 jobs.
func BenchmarkUsage(b *testing.B) {
	folder := hubtest.OpenFolder(b, hubtest.ClusterFolder(b))
	defer folder.Close()
	request := schemas.UsageRequest{From: hubtest.ClusterStart(), To: hubtest.ClusterStart().AddDate(0, 0, hubtest.ClusterDays), Price: "h100=2"}
	before := cpuTime(b)
	for b.Loop() {
		usage, err := folder.Usage(b.Context(), request)
		hubtest.Must(b, err)
		const hours = hubtest.ClusterHosts * hubtest.ClusterHostGPUs * hubtest.ClusterDays * 24
		total := usage.Total
		if total.Jobs != hubtest.ClusterJobs || int(total.GPUHours+total.UnallocatedGPUHours+0.5) != hours || total.UnsampledGPUHours+total.UnattributedGPUHours > 1 {
			b.Fatalf("the total is %+v", total)
		}
	}
	b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
}

// cpuTime returns the CPU time that the process has used.
func cpuTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	hubtest.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

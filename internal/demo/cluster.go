package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
)

// Nothing in this file was measured, so its run, cluster, hosts and users all have "synthetic" in their names.
const (
	clusterRun   = "synthetic-cluster"
	clusterHosts = 4
	gpusPerHost  = 4
	clusterSpan  = 48 * time.Hour
	// shownJob is the job whose report the demo prints.
	shownJob = "102"
)

// load is what a GPU does. The zero value is an idle GPU.
type load struct{ utilPct, smPct, memoryGiB float64 }

// syntheticJob has whole hosts, from one hour of the cluster's span to another.
type syntheticJob struct {
	id, name, account   string
	user                int
	firstHost, lastHost int
	from, to            float64
	// load gives what the job's nth GPU does, some hours after the job's start.
	load func(n int, hours float64) load
}

// syntheticJobs has one job that is well, and one for each of the common findings. No job ever has the last host.
func syntheticJobs() []syntheticJob {
	training := load{96, 78, 68}
	only := func(isWorking bool) load { return map[bool]load{true: training}[isWorking] }
	return []syntheticJob{
		{"101", "pretrain", "language", 1, 1, 2, 1, 20, func(int, float64) load { return training }},
		{shownJob, "finetune", "vision", 2, 3, 3, 2, 16, func(n int, _ float64) load { return only(n == 0) }},
		{"103", "notebook", "vision", 3, 3, 3, 17, 41, func(int, float64) load { return load{8, 5, 45} }},
		{"104", "preprocess-and-train", "language", 1, 1, 1, 22, 32, func(_ int, hours float64) load { return only(hours >= 3) }},
		{"105", "uneven-shards", "speech", 4, 2, 2, 21, 44, func(n int, _ float64) load {
			return map[bool]load{true: {99, 80, 60}, false: {99, 42, 60}}[n == 2]
		}},
		{"106", "small-model", "speech", 4, 1, 1, 34, 46, func(int, float64) load { return load{60, 15, 3} }},
	}
}

func hostName(number int) string { return fmt.Sprintf("synthetic-%d", number) }

// runCluster stores two days of a made-up cluster that end at the last full hour, and asks about its jobs and usage.
func (r *Result) runCluster(ctx context.Context, hub *client.Client, now time.Time) (err error) {
	start := now.Truncate(time.Hour).Add(-clusterSpan)
	for host := 1; host <= clusterHosts; host++ {
		if err := storeHost(ctx, hub, host, start); err != nil {
			return err
		}
	}
	text := sacctOutput(start)
	file := importer.File{Path: "synthetic-sacct.txt", Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }}
	if _, err := importer.Import(ctx, hub, []importer.File{file}, importer.Options{Run: clusterRun}); err != nil {
		return err
	}
	if r.Synthetic.Jobs, err = hub.Jobs(ctx, schemas.JobListRequest{}); err != nil {
		return err
	}
	if r.Synthetic.Job, err = hub.Job(ctx, schemas.JobReportRequest{JobFilter: schemas.JobFilter{ID: shownJob}, Points: render.JobHistoryPoints}); err != nil {
		return err
	}
	r.Synthetic.Usage, err = hub.Usage(ctx, schemas.UsageRequest{By: schemas.ByAccount, From: start, To: start.Add(clusterSpan), Zone: time.UTC, Price: "2.5"})
	return err
}

func sacctOutput(start time.Time) string {
	var text strings.Builder
	text.WriteString("JobID|Cluster|JobName|User|Account|Partition|State|Start|End|NodeList|AllocTRES\n")
	for _, j := range syntheticJobs() {
		fmt.Fprintf(&text, "%s|synthetic|%s|synthetic-user%d|%s|gpu|COMPLETED|%d|%d|synthetic-[%d-%d]|gres/gpu=%d\n", j.id, j.name, j.user, j.account,
			start.Unix()+int64(3600*j.from), start.Unix()+int64(3600*j.to), j.firstHost, j.lastHost, gpusPerHost*(j.lastHost-j.firstHost+1))
	}
	return text.String()
}

// storeHost stores a sample of each of a host's GPUs for each minute.
func storeHost(ctx context.Context, hub *client.Client, host int, start time.Time) error {
	const memoryBytes = 80 << 30
	var devices []schemas.Device
	var samples []schemas.GPUSample
	jobs := syntheticJobs()
	for gpu := range gpusPerHost {
		uuid := fmt.Sprintf("GPU-%s-%d", hostName(host), gpu)
		devices = append(devices, schemas.Device{Device: int32(gpu), UUID: uuid, Name: "NVIDIA H100 80GB HBM3", MemoryBytes: schemas.Some[int64](memoryBytes)})
		for since := time.Duration(0); since < clusterSpan; since += time.Minute {
			var l load
			for _, j := range jobs {
				if hours := since.Hours(); j.firstHost <= host && host <= j.lastHost && j.from <= hours && hours < j.to {
					l = j.load((host-j.firstHost)*gpusPerHost+gpu, hours-j.from)
				}
			}
			ripple := 0.98 + 0.02*math.Sin(since.Minutes()/37+float64(gpu))
			samples = append(samples, schemas.GPUSample{
				TS: start.Add(since), UUID: uuid, Device: schemas.Some(int32(gpu)), UtilPct: schemas.Some(math.Round(l.utilPct * ripple)),
				SMActivePct: schemas.Some(l.smPct * ripple), TensorActivePct: schemas.Some(l.smPct * ripple / 2), DRAMActivePct: schemas.Some(l.smPct * ripple / 2),
				MemoryUsedBytes: schemas.Some(int64(l.memoryGiB * (1 << 30))), MemoryTotalBytes: schemas.Some[int64](memoryBytes),
				PowerW: schemas.Some(70 + 7*l.smPct*ripple), PowerLimitW: schemas.Some(700.0),
			})
		}
	}
	source, err := collector.Open(ctx, hub, schemas.Source{Kind: "synthetic", Run: clusterRun, Host: hostName(host)}, collector.Options{})
	if err != nil {
		return err
	}
	if err := errors.Join(collector.Publish(ctx, source, devices...), collector.Publish(ctx, source, samples...)); err != nil {
		return errors.Join(err, source.Abort(ctx))
	}
	_, err = source.Close(ctx)
	return err
}

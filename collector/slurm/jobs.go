package slurm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/sacct"
	"github.com/gpudyno/gpudyno/schemas"
)

func attemptOf(job schemas.JobRecord) sacct.Attempt {
	return sacct.Attempt{RawJobID: job.RawJobID, Start: strconv.FormatInt(job.Start.Unix(), 10)}
}

// publishWindow publishes the jobs that ran in a window, unless they were sent as they are. It returns which jobs sacct listed.
func (p *poller) publishWindow(ctx context.Context, from, until time.Time) (map[sacct.Attempt]bool, error) {
	listed := map[sacct.Attempt]bool{}
	for isLast := false; !isLast; from = from.Add(pageSpan) {
		to := earlier(from.Add(pageSpan), until)
		isLast = to.Equal(until)
		// sacct leaves out a job that became eligible in the window's last second.
		file, err := p.sacct(ctx, from, to.Add(time.Second))
		if err != nil {
			return nil, err
		}
		if file.Dropped > 0 {
			p.Logger.Warn(fmt.Sprintf("lines of sacct's output dropped because they are not jobs: %d; %v", file.Dropped, file.FirstDropped))
		}
		var changed []schemas.JobRecord
		for job := range file.Jobs() {
			sent, isKnown := p.sent[attemptOf(job)]
			listed[attemptOf(job)] = true
			if (job.GPUs.Valid || !p.tracksGPUs) && (!isKnown || sent.State != job.State || !sent.End.Equal(job.End) || sent.Account != job.Account) {
				changed = append(changed, job)
			}
		}
		p.addGPUIndexes(ctx, changed)
		if err := p.publishJobs(ctx, changed); err != nil {
			return nil, err
		}
		// A long catch-up that is interrupted resumes from its last page.
		if !isLast && to.After(p.polled) {
			if err := publish(ctx, p, schemas.JobPoll{TS: to, Cluster: p.clusterName}); err != nil {
				return nil, err
			}
		}
	}
	return listed, nil
}

// addGPUIndexes asks the controller which GPUs the running jobs have. It forgets that when a job ends.
func (p *poller) addGPUIndexes(ctx context.Context, jobs []schemas.JobRecord) {
	if !slices.ContainsFunc(jobs, func(job schemas.JobRecord) bool { return job.End.IsZero() }) {
		return
	}
	output, err := p.scontrol(ctx, "--all", "--details", "--oneliner", "show", "job")
	if err != nil {
		p.Logger.Warn("the GPU indexes of new jobs are missing: " + err.Error())
		return
	}
	indexes := sacct.GPUIndexes(output)
	for i := range jobs {
		job := &jobs[i]
		gpus, nodes := indexes[attemptOf(*job)], strings.Split(job.Nodes, ",")
		// A job's name or comment may look like the details, so only a list that agrees with sacct is taken.
		onOtherNode := slices.ContainsFunc(gpus, func(gpu string) bool {
			_, found := slices.BinarySearch(nodes, gpu[:strings.LastIndex(gpu, ":")])
			return !found
		})
		if gpus != nil && !onOtherNode && (!job.GPUs.Valid || int(job.GPUs.V) == len(gpus)) {
			job.GPUs, job.GPUIndexes = schemas.Some(int32(len(gpus))), strings.Join(gpus, ",")
		}
	}
}

// endVanished deals with the jobs that were running, and that sacct no longer lists. Their ends are before the poll's window,
// because they were recorded late or an admin has fixed runaway jobs, or else their records are gone.
func (p *poller) endVanished(ctx context.Context, listed map[sacct.Attempt]bool) error {
	for attempt, job := range p.sent {
		if !job.End.IsZero() || listed[attempt] {
			continue
		}
		atStart, err := p.publishWindow(ctx, job.Start.Add(-time.Second), job.Start)
		if err != nil {
			return err
		}
		if !atStart[attempt] {
			job.State, job.TS = "UNKNOWN", slices.MaxFunc([]time.Time{job.TS, p.polled}, time.Time.Compare)
			job.End = job.TS
			if err := p.publishJobs(ctx, []schemas.JobRecord{job}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *poller) publishJobs(ctx context.Context, jobs []schemas.JobRecord) error {
	for batch := range slices.Chunk(jobs, collector.BatchRows) {
		if err := publish(ctx, p, batch...); err != nil {
			return err
		}
	}
	for _, job := range jobs {
		p.sent[attemptOf(job)] = job
	}
	return nil
}

// publish gives up the source after a failure. The next poll then continues from what the hub has stored.
func publish[T schemas.Event](ctx context.Context, p *poller, rows ...T) error {
	err := collector.Publish(ctx, p.source, rows...)
	if err != nil {
		_ = p.close(ctx) // fails for the same reason
	}
	return err
}

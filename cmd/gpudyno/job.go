package main

import (
	"cmp"
	"context"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// jobPollInterval is the pause between two questions of `job --wait`. Every node of a cluster may be asking.
const jobPollInterval = 10 * time.Second

// jobFilterFlags are the flags that select jobs.
type jobFilterFlags struct {
	schemas.JobFilter
	since    time.Duration
	from, to string
}

// declare adds the flags that `job` and `jobs` share.
func (f *jobFilterFlags) declare(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.User, "user", "", "only jobs of the user of this `name`")
	set.Var((*days)(&f.since), "since", "only jobs that ran within this time before now, such as 24h or 7d")
	set.StringVar(&f.from, "from", "", "only jobs that ran at or after this `time`, such as '2026-03-01 14:00' (local, unless it has a zone)")
	set.StringVar(&f.to, "to", "", "only jobs that had started by this `time`")
	command.MarkFlagsMutuallyExclusive("since", "from")
}

// parse takes the command's arguments, which are at most a job's id.
func (f jobFilterFlags) parse(args []string) (schemas.JobFilter, error) {
	var fromErr, toErr error
	f.From, fromErr = parseTime("--from", f.from)
	f.To, toErr = parseTime("--to", f.to)
	if f.since < 0 {
		return f.JobFilter, errUsage("--since must be a positive duration, such as 24h")
	} else if f.since > 0 {
		f.From = time.Now().Add(-f.since)
	}
	if len(args) > 0 {
		f.ID = args[0]
	}
	return f.JobFilter, cmp.Or(fromErr, toErr)
}

func (a *app) jobsCommand() *cobra.Command {
	var filter jobFilterFlags
	var request schemas.JobListRequest
	command := &cobra.Command{
		Use:   "jobs [ID]",
		Short: "List the scheduler's jobs, and how much each used its GPUs",
		Long: "List the scheduler's jobs, the latest first, and how much each used its GPUs.\n" +
			"With an ID, list that job's attempts, or the tasks of an array. The figures cover each whole job, whatever the window.",
		Example: "  gpudyno jobs --user alice --since 7d\n  gpudyno jobs --state running --waste\n  gpudyno jobs --host gpu03 --from 2026-03-01 --to 2026-03-02 --format csv",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, args []string) (err error) {
			if request.JobFilter, err = filter.parse(args); err != nil {
				return err
			}
			if request.Limit < 1 {
				return errUsage("--limit must be 1 or more")
			}
			jobs, err := hub.Jobs(ctx, request)
			if err != nil {
				return err
			}
			if len(jobs) == request.Limit {
				a.log.Info("the list ends at --limit, so there may be more jobs")
			}
			return render.Jobs(a.stdout, a.format, jobs, request)
		}),
	}
	filter.declare(command)
	set := command.Flags()
	set.StringVar(&filter.Account, "account", "", "only jobs of the account or namespace of this `name`")
	set.StringVar(&filter.Partition, "partition", "", "only jobs in the partition of this `name`")
	set.StringVar(&filter.State, "state", "", "only jobs in this `state`, such as running, completed or failed")
	set.StringVar(&filter.Host, "host", "", "only jobs that ran on the host of this `name`")
	set.BoolVar(&request.Waste, "waste", false, "only jobs with a utilization under 50%, those with the most unused GPU-hours first")
	set.IntVar(&request.Limit, "limit", schemas.DefaultListedJobs, "list at most this `number` of jobs")
	return command
}

func (a *app) jobCommand() *cobra.Command {
	var filter jobFilterFlags
	var wait time.Duration
	var full bool
	thresholds := assignments{}
	command := &cobra.Command{
		Use:   "job ID",
		Short: "Report how a job used its GPUs, and what to change",
		Long: "Report how a Slurm job or a pod used each of its GPUs, which faults hit it, and what to change.\n" +
			"If the job was requeued or its id reused, the report is on the latest attempt, and names the others.",
		Example: "  gpudyno job 4211\n  gpudyno job 4211_7 --format json\n  gpudyno job 4211 --to 2026-03-01 --set low_use_pct=40",
		Args:    cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, args []string) (err error) {
			request := schemas.JobReportRequest{Points: render.JobHistoryPoints}
			if request.JobFilter, err = filter.parse(args); err != nil {
				return err
			}
			if request.Thresholds, err = parseThresholds(thresholds); err != nil {
				return err
			}
			if err := waitForJobEnd(ctx, hub, request.JobFilter, wait); err != nil {
				return err
			}
			report, err := hub.Job(ctx, request)
			if err != nil {
				return err
			}
			return render.Job(a.stdout, a.format, report, full)
		}),
	}
	filter.declare(command)
	set := command.Flags()
	set.BoolVar(&full, "full", false, "print every GPU, fault and attempt, and the full report on the job's trace")
	set.Var(thresholds, "set", "change a threshold of the rules, as `name=value`")
	set.DurationVar(&wait, "wait", 0, "first wait up to this long for the hub to learn that the job has ended, as an epilog must")
	return command
}

// waitForJobEnd returns nil once the latest job that passes the filter has ended, or the time is up.
func waitForJobEnd(ctx context.Context, hub *client.Client, filter schemas.JobFilter, wait time.Duration) error {
	for deadline := time.Now().Add(wait); time.Now().Before(deadline); {
		jobs, err := hub.Jobs(ctx, schemas.JobListRequest{JobFilter: filter, Limit: 1})
		if err != nil || len(jobs) > 0 && jobs[0].End != nil {
			return err
		}
		select {
		case <-time.After(min(jobPollInterval, time.Until(deadline))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

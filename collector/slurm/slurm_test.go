package slurm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/internal/sacct"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// cluster stands in for Slurm over days of made-up time. testdata/check.sh tests against a real one.
type cluster struct {
	*testing.T
	hub *client.Client
	// now and the jobs' times are hours.
	now    int
	jobs   []*job
	isDown bool
	// callsLeft, if positive, takes Slurm down after that many calls of sacct.
	callsLeft int
}

type job struct {
	id, start, end int
	// recorded is when the database learns of the job.
	recorded int
	name     string
}

func hour(n int) time.Time { return time.Date(2026, 3, 1, n, 0, 0, 0, time.UTC) }

func newCluster(t *testing.T, jobs ...*job) *cluster {
	address, _ := hubtest.Start(t, nil)
	return &cluster{T: t, hub: hubtest.Dial(t, client.Options{URL: address, Token: hubtest.AdminToken}), jobs: jobs}
}

func (c *cluster) run(_ context.Context, name string, arguments ...string) ([]byte, error) {
	switch {
	case c.isDown:
		return nil, errors.New("connection refused")
	case slices.Contains(arguments, "config"):
		return []byte("AccountingStorageTRES   = cpu,gres/gpu\nClusterName             = lab\n"), nil
	case name == "scontrol":
		return []byte("No jobs in the system\n"), nil
	}
	c.callsLeft--
	c.isDown = c.callsLeft == 0
	window := func(flag string) time.Time {
		t, err := time.Parse("2006-01-02T15:04:05", arguments[slices.Index(arguments, flag)+1])
		hubtest.Must(c, err)
		return t
	}
	delimiter := arguments[slices.Index(arguments, "--delimiter")+1]
	output := strings.ReplaceAll(sacct.Columns, ",", delimiter) + "\n"
	for _, j := range c.jobs {
		state, end := "COMPLETED", fmt.Sprint(hour(j.end).Unix())
		if j.end > c.now {
			state, end = "RUNNING", "Unknown"
		}
		if max(j.start, j.recorded) <= c.now && hour(j.start).Before(window("--endtime")) && !hour(j.end).Before(window("--starttime")) {
			output += fmt.Sprintf(strings.ReplaceAll("%d|%[1]d|lab|ann|a|p|%s|%d|%s|%d|0|n1|gres/gpu=1|%s\n", "|", delimiter),
				j.id, state, hour(j.start).Unix(), end, 3600*(min(c.now, j.end)-j.start), j.name)
		}
	}
	return []byte(output), nil
}

// start returns a new poller, which has only an agent's token.
func (c *cluster) start(since time.Duration) *poller {
	agent := hubtest.Dial(c, client.Options{URL: c.hub.URL(), Token: hubtest.IssueToken(c, c.hub, schemas.RoleAgent).Secret})
	p := &poller{Options: Options{Since: since, Logger: slog.New(slog.DiscardHandler)}, hub: agent, run: c.run, now: func() time.Time { return hour(c.now) }}
	c.Cleanup(func() { _ = p.close(context.Background()) })
	return p
}

func (c *cluster) pollAt(p *poller, hours ...int) {
	for _, c.now = range hours {
		hubtest.Must(c, p.poll(c.Context()))
	}
}

// expect closes the poller's source, and compares the stored jobs as ID STATE LAST-HOUR.
func (c *cluster) expect(p *poller, want string) {
	c.Helper()
	hubtest.Must(c, p.close(c.Context()))
	hubtest.Expect(c, c.hub, `SELECT job_id, state, datediff('hour', TIMESTAMP '2026-03-01', seen_ts) FROM jobs ORDER BY job_id`, want)
}

func TestEachChangeIsSentOnce(t *testing.T) {
	c := newCluster(t, &job{id: 1, start: -100, end: -90}, &job{id: 2, start: -30, end: 2}, &job{id: 3, start: 1, end: 999})
	p := c.start(48 * time.Hour)
	c.pollAt(p, 0, 1, 2, 3, 30, 60, 61)
	c.expect(p, "2 COMPLETED 2; 3 RUNNING 61")
	hubtest.Expect(t, c.hub, "SELECT count(*) FROM job_records", "3")
}

func TestNoJobIsMissedAcrossOutages(t *testing.T) {
	c := newCluster(t, &job{id: 1, start: 0, end: 5}, &job{id: 2, start: 10, end: 11}, &job{id: 3, start: 110, end: 111},
		// Slurm's controller delivers these late: just after a long outage, and without any outage of sacct.
		&job{id: 4, start: 120, end: 121, recorded: 201}, &job{id: 5, start: 203, end: 204, recorded: 215})
	p := c.start(0)
	c.pollAt(p, 1)
	c.expect(p, "1 RUNNING 1")

	p = c.start(0)
	c.pollAt(p, 100)
	c.now, c.isDown = 150, true
	hubtest.WantError(t, p.poll(t.Context()), "connection refused")
	c.isDown = false
	c.pollAt(p, 200, 201, 205, 210, 214, 215)
	c.expect(p, "1 COMPLETED 5; 2 COMPLETED 11; 3 COMPLETED 111; 4 COMPLETED 121; 5 COMPLETED 204")
}

func TestInterruptedFirstPollResumes(t *testing.T) {
	c := newCluster(t, &job{id: 1, start: 1, end: 2}, &job{id: 2, start: 200, end: 201})
	c.now, c.callsLeft = 240, 4
	p := c.start(240 * time.Hour)
	hubtest.WantError(t, p.poll(t.Context()), "connection refused")
	c.expect(p, "2 COMPLETED 201")
	c.isDown = false
	p = c.start(240 * time.Hour)
	c.pollAt(p, 240)
	c.expect(p, "1 COMPLETED 2; 2 COMPLETED 201")
}

func TestLongerSinceFetchesOnlyWhatTheHubLacks(t *testing.T) {
	c := newCluster(t, &job{id: 1, start: 1, end: 2}, &job{id: 2, start: 130, end: 131})
	for _, step := range []struct {
		since time.Duration
		want  string
	}{{120 * time.Hour, "2 COMPLETED 131"}, {240 * time.Hour, "1 COMPLETED 2; 2 COMPLETED 131"}, {240 * time.Hour, "1 COMPLETED 2; 2 COMPLETED 131"}} {
		p := c.start(step.since)
		c.pollAt(p, 240)
		c.expect(p, step.want)
	}
	hubtest.Expect(t, c.hub, "SELECT count(*) FROM job_records", "2")
}

func TestJobThatSacctStopsListingDoesNotRunForever(t *testing.T) {
	runaway, purged := &job{id: 1, start: 0, end: 999}, &job{id: 2, start: 0, end: 999}
	c := newCluster(t, runaway, purged)
	p := c.start(0)
	c.pollAt(p, 1, 100, 101, 102)
	runaway.end, c.jobs = 3, c.jobs[:1]
	c.pollAt(p, 103, 104)
	c.expect(p, "1 COMPLETED 3; 2 UNKNOWN 102")
}

func TestJobsNameIsNeverReadAsAJob(t *testing.T) {
	c := newCluster(t, &job{id: 1, start: 0, end: 1, name: "a\nJobID|Start|End|AllocTRES\n9|1772323200|1772326800|gres/gpu=8"}, &job{id: 2, start: 0, end: 1})
	p := c.start(5 * time.Hour)
	c.pollAt(p, 2)
	c.expect(p, "1 COMPLETED 1; 2 COMPLETED 1")
}

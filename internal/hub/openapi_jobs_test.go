package hub_test

import (
	"time"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// checkJobRoutes stores a job with a fault and an earlier attempt, and one whose GPUs are unknown.
func checkJobRoutes(d *specChecker) {
	start := time.Date(2026, time.March, 1, 10, 0, 0, 0, time.UTC)
	node := hubtest.Node{Host: "n1", Start: start, GPUs: [][]hubtest.Load{{hubtest.Busy(60)}, {hubtest.Idle(60)}}}
	node.Events = []schemas.GPUEvent{{TS: start.Add(time.Minute), UUID: node.UUID(0), Kind: schemas.EventXID, XID: schemas.Some[int32](13)}}
	node.Store(d, d.admin)
	hubtest.StoreJobs(d, d.admin, hubtest.SlurmJob("7", "n1", 2, start, 30), hubtest.SlurmJob("7", "n2", 1, start.Add(-time.Hour), 5),
		hubtest.StillRunning(hubtest.SlurmJob("8", "n1", 1, start.Add(30*time.Minute), 30)))
	const filters = "user=alice&account=lab&partition=gpu&state=completed&host=n1&from=2026-03-01T00:00:00Z&to=2026-03-02T00:00:00Z"
	for _, target := range []string{"jobs", "jobs?id=7&waste=true&limit=5&" + filters, "job?id=7&points=10&set=low_use_pct=40&" + filters, "job?id=8"} {
		d.send(200, "GET /api/v1/"+target, "")
	}
	for _, target := range []string{"jobs?limit=x", "jobs?limit=-1", "jobs?from=x", "jobs?waste=x", "job", "job?id=7&set=x", "job?id=7&set=x=1", "job?id=7&points=-1"} {
		d.send(400, "GET /api/v1/"+target, "")
	}
	d.send(404, "GET /api/v1/job?id=9", "")
	d.send(404, "GET /api/v1/job?id=7&user=bob", "")
}

package lake

import (
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/schemas"
)

// jobsHub has a node of two GPUs. Job 1 had one of them five days ago, beside job 2, which still runs. Job 3 has not been
// reported for a week. Job 4 was only seen, on a second node.
type jobsHub struct {
	*testHub
	slurm, node1, node2 *testSource
}

const day = 24 * time.Hour

func (h *jobsHub) ago(d time.Duration) time.Time { return h.now().Add(-d).Truncate(time.Second) }

func (h *jobsHub) openSource(kind, host string) *testSource {
	s := h.newSource()
	send(s, schemas.Source{TS: time.Now(), State: schemas.SourceOpen, Kind: kind, Host: host, Batches: 1})
	return s
}

// record is of a running job if length is 0.
func (h *jobsHub) record(id, node string, startedAgo, length time.Duration) schemas.JobRecord {
	r := schemas.JobRecord{TS: h.ago(startedAgo - length), JobID: id, RawJobID: id, User: "ann", State: "RUNNING", Start: h.ago(startedAgo), Nodes: node, GPUs: schemas.Some[int32](1)}
	if length > 0 {
		r.State, r.End = "COMPLETED", r.TS
	}
	return r
}

func (h *jobsHub) see(agent *testSource, gpu, job string, ago time.Duration) {
	send(agent, schemas.GPUSample{TS: h.ago(ago), UUID: gpu})
	if job != "" {
		send(agent, schemas.GPUProcess{TS: h.ago(ago), UUID: gpu, PID: 7, SlurmJob: job})
	}
}

func startJobsHub(t *testing.T) *jobsHub {
	h := &jobsHub{testHub: newTestStore(t).startHub(ingest.Options{})}
	h.slurm, h.node1, h.node2 = h.openSource("slurm", "head"), h.openSource("agent", "node1"), h.openSource("agent", "node2")
	for _, ago := range []time.Duration{9 * day, time.Hour} {
		h.see(h.node1, "GPU-a", "", ago)
		h.see(h.node1, "GPU-b", "", ago)
		h.see(h.node2, "GPU-c", "", ago)
	}
	h.see(h.node2, "GPU-c", "4", 5*day)
	send(h.slurm, h.record("1", "node1", 5*day, time.Hour), h.record("2", "node1", 6*day, 0))
	send(h.slurm, schemas.JobPoll{Cluster: "c", TS: h.ago(time.Hour)})
	send(h.openSource("slurm", "head"), h.record("3", "node2", 7*day, 0))
	h.copy()
	return h
}

// expectJobs compares the lake with the hub's views.
func (h *jobsHub) expectJobs() {
	h.Helper()
	h.expectCopied()
	h.expectInLake("usage_allocations", "list_sort(list((job_key, gpu_uuid, model, start_ms, end_ms)))",
		h.inLake("job_gpus", "list_sort(list((job_key, coalesce(gpu_uuid, ''), coalesce(gpu_model, ''), epoch_ms(start_ts), epoch_ms(end_ts))))"))
}

func TestPastJobsAreNotWorkedOutAgainWhileTheSiteGoesOn(t *testing.T) {
	h := startJobsHub(t)
	h.see(h.node2, "GPU-c", "5", time.Minute)
	h.see(h.node1, "GPU-a", "", time.Minute)
	send(h.slurm, h.record("2", "node1", 6*day, 6*day-time.Minute), h.record("6", "node1", time.Hour, 0))
	send(h.slurm, schemas.JobPoll{Cluster: "c", TS: h.ago(0)})
	h.archive()
	swap := func(statement string) {
		_, err := h.DB().ExecContext(t.Context(), statement)
		must(t, err)
	}
	swap("ALTER VIEW jobs RENAME TO hidden_jobs; ALTER VIEW job_gpus RENAME TO hidden_gpus")
	h.copy()
	swap("ALTER VIEW hidden_jobs RENAME TO jobs; ALTER VIEW hidden_gpus RENAME TO job_gpus")
	h.expectJobs()
}

func TestChangesToPastJobsReachTheLake(t *testing.T) {
	for name, change := range map[string]func(*jobsHub){
		"an old job is imported":              func(h *jobsHub) { send(h.slurm, h.record("7", "node2", 40*day, time.Hour)) },
		"an old sighting arrives late":        func(h *jobsHub) { h.see(h.node1, "GPU-b", "8", 4*day) },
		"an old job is seen again":            func(h *jobsHub) { h.see(h.node2, "GPU-c", "3", time.Minute) },
		"an old job is requeued":              func(h *jobsHub) { send(h.slurm, h.record("3", "node2", time.Hour, 0)) },
		"a running job turns out to be over":  func(h *jobsHub) { send(h.slurm, h.record("2", "node1", 6*day, 2*day)) },
		"a neighbour's GPU becomes known":     func(h *jobsHub) { h.see(h.node1, "GPU-a", "2", time.Minute) },
		"a record explains an old sighting":   func(h *jobsHub) { send(h.slurm, h.record("4", "node2", 5*day, 0)) },
		"a GPU's model becomes known":         func(h *jobsHub) { send(h.node2, schemas.Device{UUID: "GPU-c", Name: "NVIDIA H100"}) },
		"a day passes, and job 2 is past too": func(h *jobsHub) { h.pass(2 * day) },
		"a file of past jobs is lost": func(h *jobsHub) {
			for _, key := range h.keys("default/jobs/") {
				must(h, h.remove(h.Context(), key))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := startJobsHub(t)
			change(h)
			h.copy()
			h.expectJobs()
		})
	}
}

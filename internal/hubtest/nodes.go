package hubtest

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// Load is what a GPU does for some time. Without PowerW it has no samples, and a negative SMPct is not measured.
type Load struct {
	For                              time.Duration
	UtilPct, SMPct, PowerW, MemoryGB float64
	// Change, if set, modifies each sample.
	Change func(*schemas.GPUSample)
}

// Busy is the load of a healthy training job on an H100.
func Busy(minutes float64) Load { return Load{inMinutes(minutes), 98, 80, 600, 60, nil} }

// Idle is the load of a GPU without a process.
func Idle(minutes float64) Load { return Load{For: inMinutes(minutes), PowerW: 70} }

// Unsampled is a gap in the samples.
func Unsampled(minutes float64) Load { return Load{For: inMinutes(minutes)} }

// Using is a load with a utilization and an SM activity, and with the power that goes with those.
func Using(minutes, utilPct, smPct float64) Load {
	return Load{inMinutes(minutes), utilPct, smPct, 110 + 6*smPct, 60, nil}
}

func inMinutes(minutes float64) time.Duration { return time.Duration(minutes * float64(time.Minute)) }

// Node is the telemetry of one host, from one source that does not declare its interval.
type Node struct {
	Host  string
	Start time.Time
	// Every is 30 seconds if it is zero. Model and MemoryGB are those of an H100 if they are zero.
	Every    time.Duration
	Model    string
	MemoryGB int64
	// GPUs has the loads of each GPU, one after the other.
	GPUs      [][]Load
	Events    []schemas.GPUEvent
	Processes []schemas.GPUProcess
}

// UUID returns that of one of the node's GPUs.
func (n Node) UUID(device int) string { return fmt.Sprintf("GPU-%s-%d", n.Host, device) }

// Store stores the node's telemetry.
func (n Node) Store(t testing.TB, c *client.Client) {
	t.Helper()
	var samples []schemas.GPUSample
	var devices []schemas.Device
	total := schemas.Some(cmp.Or(n.MemoryGB, 80) * 1e9)
	for device, loads := range n.GPUs {
		devices = append(devices, schemas.Device{Device: int32(device), UUID: n.UUID(device), Name: cmp.Or(n.Model, "NVIDIA H100 80GB HBM3"), MemoryBytes: total})
		at, end := n.Start, n.Start
		for _, load := range loads {
			for end = end.Add(load.For); at.Before(end); at = at.Add(cmp.Or(n.Every, 30*time.Second)) {
				s := schemas.GPUSample{
					TS: at, UUID: n.UUID(device), Device: schemas.Some(int32(device)), UtilPct: schemas.Some(load.UtilPct),
					SMActivePct: schemas.Opt[float64]{V: load.SMPct, Valid: load.SMPct >= 0}, TensorActivePct: schemas.Opt[float64]{V: load.SMPct / 2, Valid: load.SMPct >= 0},
					PowerW: schemas.Some(load.PowerW), PowerLimitW: schemas.Some(700.0), MemoryUsedBytes: schemas.Some(int64(load.MemoryGB * 1e9)), MemoryTotalBytes: total,
				}
				if load.Change != nil {
					load.Change(&s)
				}
				if load.PowerW > 0 {
					samples = append(samples, s)
				}
			}
		}
	}
	Store(t, c, schemas.Source{Kind: "agent", Host: n.Host}, func(s *collector.Source) error {
		ctx := t.Context()
		return errors.Join(collector.Publish(ctx, s, devices...), collector.Publish(ctx, s, samples...), collector.Publish(ctx, s, n.Events...), collector.Publish(ctx, s, n.Processes...))
	})
}

// SlurmJob returns the record of a completed job of the user alice.
func SlurmJob(id, nodes string, gpus int32, start time.Time, minutes float64) schemas.JobRecord {
	end := start.Add(inMinutes(minutes))
	return schemas.JobRecord{
		TS: end, JobID: id, RawJobID: id, Name: "train", User: "alice", Account: "lab", Partition: "gpu", State: "COMPLETED", Start: start, End: end, Nodes: nodes, GPUs: schemas.Some(gpus),
	}
}

// StillRunning returns the record of a job that was last known to run at its end.
func StillRunning(job schemas.JobRecord) schemas.JobRecord {
	job.State, job.End = "RUNNING", time.Time{}
	return job
}

// StoreJobs stores records of jobs.
func StoreJobs(t testing.TB, c *client.Client, jobs ...schemas.JobRecord) {
	t.Helper()
	Store(t, c, schemas.Source{Kind: "sacct"}, func(s *collector.Source) error { return collector.Publish(t.Context(), s, jobs...) })
}

// StoreStalledRun stores what `gpudyno run` would record of 100 steps on a GPU that waits for a data loader half of the
// time. slurmJob is empty for a run outside Slurm.
func StoreStalledRun(t testing.TB, c *client.Client, run, slurmJob string, node Node, start time.Time) {
	t.Helper()
	const ms = int64(time.Millisecond)
	frames := []schemas.StackFrame{
		{StackID: 1, File: "train.py", Line: schemas.Some[int32](11), Function: "train", Text: "batch = next(loader)"},
		{StackID: 2, File: "train.py", Line: schemas.Some[int32](12), Function: "train", Text: "loss = model(batch).item()"},
	}
	var ops []schemas.GPUOp
	var calls []schemas.HostOp
	var samples []schemas.StackSample
	for step := range int64(100) {
		at, id, one := start.UnixNano()+step*40*ms, schemas.Some(2*step+1), schemas.Some[int64](1)
		launch := schemas.HostOp{Kind: schemas.HostAPI, Name: "cudaLaunchKernel", StartNS: at + 20*ms, EndNS: at + 20*ms + 5000, Correlation: id, PID: one, Thread: one}
		calls = append(calls, launch, schemas.HostOp{Kind: schemas.HostAPI, Name: "cudaStreamSynchronize", StartNS: launch.EndNS, EndNS: at + 40*ms, Correlation: schemas.Some(id.V + 1), PID: one, Thread: one})
		ops = append(ops, schemas.GPUOp{
			Kind: schemas.OpKernel, Name: "forward", UUID: node.UUID(0), StartNS: launch.EndNS, EndNS: at + 40*ms - 5000, TimedBy: "profiler", Correlation: id,
			LaunchStartNS: schemas.Some(launch.StartNS), LaunchEndNS: schemas.Some(launch.EndNS),
		})
		for i := range int64(8) {
			samples = append(samples, schemas.StackSample{TimeNS: at + (5*i+1)*ms, PeriodNS: 5 * ms, PID: one, Thread: one, StackID: 1 + i/4})
		}
	}
	about := schemas.Source{Kind: "cupti", Run: run, Host: node.Host, Recording: schemas.Recording{StartNS: start.UnixNano()}.JSON()}
	if slurmJob != "" {
		about.Metadata = schemas.JSON(fmt.Sprintf(`{"slurm_job": %q}`, slurmJob))
	}
	Store(t, c, about, func(s *collector.Source) error {
		ctx := t.Context()
		return errors.Join(collector.Publish(ctx, s, schemas.Device{UUID: node.UUID(0)}), collector.Publish(ctx, s, ops...), collector.Publish(ctx, s, calls...),
			collector.Publish(ctx, s, frames...), collector.Publish(ctx, s, samples...))
	})
}

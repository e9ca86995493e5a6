package analytics_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// expectNotes checks that there is one note for each text, in order.
func (f fleet) expectNotes(request schemas.UsageRequest, want ...string) {
	f.t.Helper()
	notes := f.usage(request).Notes
	fits := len(notes) == len(want)
	for i := 0; fits && i < len(want); i++ {
		fits = strings.Contains(notes[i].Text, want[i])
	}
	if !fits {
		f.t.Errorf("want notes with %q, got %+v", want, notes)
	}
}

func TestUsageNamesTimeThatSlurmsRecordsDoNotCover(t *testing.T) {
	f := newFleet(t)
	day := func(n int) time.Time { return time.Date(2026, time.March, n, 0, 0, 0, 0, time.UTC) }
	job := func(id string, from, to int) schemas.JobRecord {
		return schemas.JobRecord{TS: day(to), JobID: id, State: "COMPLETED", Start: day(from), End: day(to), Nodes: "node", GPUs: some32(1)}
	}
	march, unsampled := schemas.UsageRequest{From: day(1), To: day(32)}, "have no samples"
	// A file from the 10th to the 20th has a job that started long before.
	running := job("3", 20, 20)
	running.State, running.End, running.TS = "RUNNING", time.Time{}, day(20).Add(time.Hour)
	f.storeJobs(job("1", -5, 10), job("2", 11, 12), running)
	f.expectNotes(march, "cover 2026-03-20 00:00 +00:00 to 2026-04-01 00:00", "count only up to then: 1, the first up to 2026-03-20 01:00", unsampled)
	f.expectNotes(schemas.UsageRequest{From: day(10), To: day(20)}, unsampled)

	poll := func(days ...int) {
		hubtest.Store(t, f.Client, schemas.Source{Kind: "slurm"}, func(s *collector.Source) error {
			for _, n := range days {
				hubtest.Must(t, collector.Publish(t.Context(), s, schemas.JobPoll{TS: day(n), Cluster: "lab"}))
			}
			return collector.Publish(t.Context(), s, job("3", 20, 25))
		})
	}
	poll(19, 40)
	f.expectNotes(march, "cover 2026-03-01 00:00 +00:00 to 2026-03-10 00:00", unsampled)
	poll(1)
	f.expectNotes(march, unsampled)

	// A job that repeats every day is stored twice too, but one file has both.
	f.storeJobs(job("4", 26, 27))
	f.storeJobs(job("4", 26, 27), job("4", 27, 28))
	f.expectNotes(march, unsampled)
	shifted := job("2", 11, 12)
	shifted.Start, shifted.End = shifted.Start.Add(2*time.Hour), shifted.End.Add(2*time.Hour)
	f.storeJobs(shifted)
	f.expectNotes(march, "two times, 2 h apart", unsampled)
}

func TestUsageNamesWorkWithoutAJobAndGuessedPrices(t *testing.T) {
	f := newFleet(t)
	f.store("node", gpusAt("H100", 50))
	f.storeJobs(f.hourJob("ann", "node", 1))
	hour := schemas.UsageRequest{From: f.began, To: f.began.Add(time.Hour), Price: "h100=3, 1"}
	f.expectNotes(hour)

	// The exporter of ben's node reports the name of its container.
	f.store("3f9a1c", gpusAt("H100", 50))
	f.storeJobs(f.hourJob("ben", "other", 1))
	for _, hour.By = range []schemas.UsageGrouping{schemas.ByUser, schemas.ByHost} {
		f.expectNotes(hour, "no job had did 0.50 GPU-hours of work (50% of all)", "have no samples", "whose model is not known")
	}
	hour.User = "ann"
	f.expectNotes(hour)
	f.expectNotes(schemas.UsageRequest{From: f.began.Add(-24 * time.Hour), To: hour.To},
		"GPUs are known only from "+f.began.UTC().Format("2006-01-02 15:04"), "no job had", "jobs of that time may be missing", "have no samples")
}

func TestUnknownGPUsOfAJobGoToTheHostsThatHadRoom(t *testing.T) {
	f := newFleet(t)
	for _, host := range []string{"a", "b", "c", "d", "e"} {
		f.store(host, gpusAt("H100", 0, 0, 0, 0))
	}
	// ann had 1 and 3. cy had 1 and 3 too, and so di, whose equal shares would fit without cy's, 1 and 3.
	f.storeJobs(f.hourJob("ann", "a,b", 4), f.hourJob("ben", "a", 3), f.hourJob("cy", "c,d", 4), f.hourJob("di", "d,e", 4), f.hourJob("ed", "c", 3))
	var want []string
	for host, gpus := range map[string]float64{"a": 4, "b": 3, "c": 4, "d": 4, "e": 3} {
		want = append(want, fmt.Sprintf("%s %.2f/%.2f 0.00 0.40 0.00/0.00", host, gpus, 4-gpus))
	}
	f.expectUsage(schemas.ByHost, want...)
	f.expectNotes(schemas.UsageRequest{By: schemas.ByHost, From: f.began, To: f.began.Add(time.Hour)}, "rows or prices are estimates: 3.")
}

func TestJobsPayForTheGPUsThatSlurmGaveThem(t *testing.T) {
	f := newFleet(t)
	seen := func(job string, pcts ...float64) func(*telemetry) {
		return func(m *telemetry) {
			m.holder = &schemas.GPUProcess{PID: 1, SlurmJob: job}
			gpusAt("H100", pcts[0])(m)
			m.holder, m.gpu = nil, 1
			gpusAt("H100", pcts...)(m)
		}
	}
	// Both jobs run on GPU 0 and leave the other idle. On the second host, a job without GPUs runs on that of cy.
	f.store("both", seen("ann", 80, 0), seen("ben", 80, 0))
	f.store("stray", seen("cpu", 60))
	f.store("stray", seen("cy", 60))
	f.storeJobs(f.hourJob("ann", "both", 1), f.hourJob("ben", "both", 1), f.hourJob("cy", "stray", 1))
	f.expectUsage(schemas.ByUser, "ann 1.00/0.00 0.40 0.30 0.00/0.00", "ben 1.00/0.00 0.40 0.30 0.00/0.00", "cy 1.00/0.00 0.60 0.40 0.00/0.00")
}

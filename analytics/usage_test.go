package analytics_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func (f fleet) storeJobs(records ...schemas.JobRecord) {
	f.t.Helper()
	hubtest.Store(f.t, f.Client, schemas.Source{Kind: "sacct"}, func(s *collector.Source) error { return collector.Publish(f.t.Context(), s, records...) })
}

func (f fleet) usage(request schemas.UsageRequest) schemas.Usage {
	f.t.Helper()
	usage, err := f.Usage(f.t.Context(), request)
	hubtest.Must(f.t, err)
	return usage
}

// hourJob is a job of the fleet's first hour, whose id and account are its user's name.
func (f fleet) hourJob(user, nodes string, gpus int32) schemas.JobRecord {
	end := f.began.Add(time.Hour)
	return schemas.JobRecord{TS: end, JobID: user, User: user, Account: user, State: "COMPLETED", Start: f.began, End: end, Nodes: nodes, GPUs: some32(gpus)}
}

// expectUsage compares rows of the first hour with want, which has lines of "name allocated/unallocated used kWh unsampled/unattributed".
func (f fleet) expectUsage(by schemas.UsageGrouping, want ...string) {
	f.t.Helper()
	got := ""
	for _, r := range f.usage(schemas.UsageRequest{By: by, From: f.began, To: f.began.Add(time.Hour)}).Rows {
		got += fmt.Sprintf("\n%s %.2f/%.2f %.2f %.2f %.2f/%.2f", r.Name, r.GPUHours, r.UnallocatedGPUHours, r.UsedGPUHours, r.EnergyKWh, r.UnsampledGPUHours, r.UnattributedGPUHours)
	}
	for _, line := range want {
		if !strings.Contains(got+"\n", "\n"+line+"\n") {
			f.t.Errorf("by %s, want %s in:%s", by, line, got)
		}
	}
	if strings.Count(got, "\n") != len(want) {
		f.t.Errorf("by %s, want %d rows:%s", by, len(want), got)
	}
}

func atUtil(pct float64) reading {
	return func(s *schemas.GPUSample) { s.UtilPct, s.PowerW = someFloat(pct), someFloat(100+5*pct) }
}

// gpusAt samples a GPU at each utilization, every 30 s for an hour.
func gpusAt(model string, pcts ...float64) func(*telemetry) {
	return func(m *telemetry) {
		m.Metadata, m.every, m.model = "", 30*time.Second, model
		for began := m.at; int(m.gpu) < len(pcts); m.gpu, m.at = m.gpu+1, began {
			m.sampleFor(3600, atUtil(pcts[m.gpu]))
		}
	}
}

// Each case is a host with one GPU that works at 50% and 350 W for an hour.
func TestUsageCountsEachSampledMomentOnce(t *testing.T) {
	f, random := newFleet(t), rand.New(rand.NewPCG(1, 1))
	every := func(interval time.Duration, readings ...reading) func(*telemetry) {
		return func(m *telemetry) {
			m.Metadata, m.every, m.at = "", interval, m.at.Add(-10*time.Minute)
			m.sampleFor(4800, append(readings, atUtil(50))...)
		}
	}
	then := func(first, second func(*telemetry)) func(*telemetry) {
		return func(m *telemetry) { first(m); m.at = f.began; second(m) }
	}
	without := func(lost func(sinceStart time.Duration) bool) func(*telemetry) {
		return func(m *telemetry) {
			m.samples = slices.DeleteFunc(m.samples, func(s schemas.GPUSample) bool { return lost(s.TS.Sub(f.began)) })
		}
	}
	jitter := func(s *schemas.GPUSample) { s.TS = s.TS.Add(time.Duration(random.Int64N(80e6))) }
	const whole = " 0.00/1.00 0.50 0.35 0.00/0.00"
	var want []string
	for host, c := range map[string]struct {
		sources sources
		want    string
	}{
		"jitter": {sources{every(time.Second, jitter)}, whole},
		"a-run": {sources{func(m *telemetry) {
			m.Metadata, m.every = `{"interval_ns": 100000000}`, 100*time.Millisecond
			m.sampleFor(3600, atUtil(50), jitter)
		}}, whole},
		"45-seconds":     {sources{every(45*time.Second, jitter)}, whole},
		"7-minutes":      {sources{every(7*time.Minute, jitter)}, whole},
		"sent-twice":     {sources{then(every(30*time.Second), every(30*time.Second))}, whole},
		"two-scrapers":   {sources{then(every(15*time.Second), every(15*time.Second, func(s *schemas.GPUSample) { s.TS = s.TS.Add(11 * time.Second) }))}, whole},
		"cut-to-minutes": {sources{every(time.Second, func(s *schemas.GPUSample) { s.TS = s.TS.Truncate(time.Minute) })}, whole},
		"slowed-down": {sources{func(m *telemetry) {
			m.Metadata, m.every = "", 15*time.Second
			m.sampleFor(1800, atUtil(50)).every = 2 * time.Minute
			m.sampleFor(1800, atUtil(50))
		}}, whole},
		"finer-wins": {sources{every(time.Minute), every(5*time.Minute, jitter), then(every(2*time.Minute), func(m *telemetry) {
			for i := range m.samples {
				atUtil(90)(&m.samples[i])
			}
		})}, whole},
		"outage":         {sources{then(every(15*time.Second), without(func(d time.Duration) bool { return d >= 10*time.Minute && d < 22*time.Minute }))}, " 0.00/1.00 0.40 0.28 0.20/0.00"},
		"short-breaks":   {sources{then(func(m *telemetry) { m.sampleFor(3600, atUtil(50)) }, without(func(d time.Duration) bool { return d%time.Minute/(12*time.Second) == 2 }))}, " 0.00/1.00 0.40 0.28 0.20/0.00"},
		"missed-scrapes": {sources{then(every(30*time.Second), without(func(d time.Duration) bool { return d%(150*time.Second) == time.Minute }))}, " 0.00/1.00 0.40 0.28 0.20/0.00"},
		"only-power": {sources{func(m *telemetry) {
			m.sampleFor(3600, atUtil(50), func(s *schemas.GPUSample) { s.UtilPct = schemas.Opt[float64]{} })
		}}, " 0.00/1.00 0.00 0.35 1.00/0.00"},
		"log-by-index": {sources{every(30 * time.Second), func(m *telemetry) {
			every(10*time.Second, func(s *schemas.GPUSample) { s.UUID = "" })(m)
			m.Kind, m.Run, m.Metadata, m.devices = "smi", "log", `{"indexed": true}`, nil
		}}, whole},
		"log-without-host": {sources{every(30 * time.Second), func(m *telemetry) { every(10 * time.Second)(m); m.Kind, m.Run, m.Host = "smi", "other", "" }}, whole},
		"renamed": {sources{func(m *telemetry) {
			m.sampleFor(1800, atUtil(50)).Host = "exporter-x7k2p"
		}, func(m *telemetry) { m.at = m.at.Add(30 * time.Minute); m.sampleFor(1800, atUtil(50)) }}, whole},
	} {
		f.store(host, c.sources...)
		want = append(want, host+c.want)
	}
	f.expectUsage(schemas.ByHost, want...)
}

// An outage that spans the end of a month counts in both months, and Slurm's indexes hold for Prometheus's history.
func TestUsageOfImportedHistoryWithAnOutage(t *testing.T) {
	f := newFleet(t)
	for _, kind := range []string{"prometheus", "smi"} {
		f.store(kind, func(m *telemetry) {
			m.Kind, m.Run, m.Metadata, m.every = kind, kind, "", 30*time.Second
			for ; m.gpu < 2; m.gpu++ {
				m.at = f.began.Add(-time.Hour)
				m.sampleFor(600, atUtil(0)).at = f.began.Add(30 * time.Minute)
				m.sampleFor(1800, atUtil(float64(80*m.gpu)))
			}
		})
	}
	job := f.hourJob("ann", "prometheus", 1)
	job.GPUIndexes = "prometheus:1"
	f.storeJobs(job)
	f.expectUsage(schemas.ByUser, "ann 1.00/0.00 0.40 0.25 0.50/0.00", "(no job) 0.00/3.00 0.40 0.35 1.50/0.00")
}

func TestUsageOfUnknownGPUsIsNotGuessed(t *testing.T) {
	f := newFleet(t)
	f.store("one-user", gpusAt("H100", 10, 20, 30, 40))
	f.store("two-users", gpusAt("H100", 0, 0, 100, 100))
	f.store("idle", gpusAt("H100", 0, 0, 0, 0))
	f.store("uneven1", gpusAt("H100", 100, 100))
	f.store("uneven2", gpusAt("H100", 100, 0))
	second := f.hourJob("ann", "one-user", 3)
	second.JobID = "second"
	ben, cy := f.hourJob("ben", "two-users", 2), f.hourJob("cy", "two-users", 2)
	ben.Account, cy.Account = "lab", "lab"
	f.storeJobs(f.hourJob("ann", "one-user", 1), second, ben, cy, f.hourJob("di", "idle", 1), f.hourJob("ed", "uneven1,uneven2", 3), f.hourJob("flo", "unsampled", 8))
	same := []string{"ann 4.00/0.00 1.00 0.90 0.00/0.00", "di 1.00/0.00 0.00 0.10 0.00/0.00", "ed 3.00/0.00 0.00 0.00 0.00/3.00", "flo 8.00/0.00 0.00 0.00 8.00/0.00",
		"(no job) 0.00/4.00 0.00 0.30 0.00/1.00"}
	f.expectUsage(schemas.ByUser, append(same, "ben 2.00/0.00 0.00 0.00 0.00/2.00", "cy 2.00/0.00 0.00 0.00 0.00/2.00", "(unknown GPUs) 0.00/0.00 5.00 3.30 0.00/0.00")...)
	f.expectUsage(schemas.ByAccount, append(same, "lab 4.00/0.00 2.00 1.40 0.00/0.00", "(unknown GPUs) 0.00/0.00 3.00 1.90 0.00/0.00")...)
}

func TestUsageOfHostsWithSeveralModels(t *testing.T) {
	f := newFleet(t)
	f.store("mixed", gpusAt("NVIDIA A100-SXM4-80GB", 10, 30), func(m *telemetry) { m.gpu = 2; gpusAt("NVIDIA A10", 0, 0, 50, 70)(m) })
	ann, ben, cy := f.hourJob("ann", "mixed", 2), f.hourJob("ben", "mixed", 2), f.hourJob("cy", "unsampled", 1)
	ann.GPUType, ben.GPUType, cy.GPUType = "a100", "a10", "a100"
	f.storeJobs(ann, ben, cy)
	f.expectUsage(schemas.ByUser, "ann 2.00/0.00 0.40 0.40 0.00/0.00", "ben 2.00/0.00 1.20 0.80 0.00/0.00", "cy 1.00/0.00 0.00 0.00 1.00/0.00")
	f.expectUsage(schemas.ByModel, "NVIDIA A100-SXM4-80GB 3.00/0.00 0.40 0.40 1.00/0.00", "NVIDIA A10 2.00/0.00 1.20 0.80 0.00/0.00")

	request := schemas.UsageRequest{From: f.began, To: f.began.Add(time.Hour), Price: "a10=1, a100=2, A100 80gb=4, h100=9"}
	if got := f.usage(request); got.Total.Cost.V != 14 || !strings.Contains(fmt.Sprint(got.Notes), `"h100" applied to no GPU`) {
		t.Errorf("the total is %+v, with the notes %v", got.Total, got.Notes)
	}
	for price, want := range map[string]string{"a10=1": `"NVIDIA A100-SXM4-80GB", which has no price`, "a100=1,80gb=2, 1": "both match", "2,5": "ambiguous"} {
		request.Price = price
		_, err := f.Usage(t.Context(), request)
		hubtest.WantError(t, err, want)
	}
}

func TestUsageOfMIGInstances(t *testing.T) {
	f := newFleet(t)
	// A GPU has a busy instance of 4 slices, an idle one of 2, and a slice to spare.
	divided := func(measured bool) func(*telemetry) {
		return func(m *telemetry) {
			gpusAt("NVIDIA H100", 400.0/7)(m)
			m.gpu = 0
			for id, profile := range []string{"4g.40gb", "2g.20gb"} {
				uuid := fmt.Sprint("MIG-", m.Host, id)
				m.at, m.holder = f.began, &schemas.GPUProcess{PID: 1, MIGInstance: some32(int32(id)), SlurmJob: fmt.Sprint(m.Host, id)}
				m.sampleFor(3600, func(s *schemas.GPUSample) {
					*s = schemas.GPUSample{TS: s.TS, UUID: uuid, ParentUUID: s.UUID, GraphicsActivePct: schemas.Opt[float64]{V: float64(100 - 100*id), Valid: measured}}
				})
				m.devices = append(m.devices, schemas.Device{UUID: uuid, ParentUUID: m.uuid(), MIGInstance: some32(int32(id)), Name: "NVIDIA H100 MIG " + profile})
			}
			for i := range m.holders {
				m.holders[i].UUID = m.uuid()
			}
		}
	}
	f.store("a", divided(true))
	f.store("b", divided(false))
	f.store("c", gpusAt("NVIDIA A30", 50))
	var jobs []schemas.JobRecord
	for _, id := range []string{"a0", "a1", "b0", "b1", "c0"} {
		job := f.hourJob(id, id[:1], 1)
		if job.RawJobID, job.Sharing = id, schemas.SharingMIG; id == "c0" {
			job.GPUType = "1g.6gb"
		}
		jobs = append(jobs, job)
	}
	f.storeJobs(jobs...)
	f.expectUsage(schemas.ByUser, "a0 0.57/0.00 0.57 0.22 0.00/0.00", "a1 0.29/0.00 0.00 0.11 0.00/0.00", "b0 0.57/0.00 0.00 0.22 0.00/0.57", "b1 0.29/0.00 0.00 0.11 0.00/0.29",
		"c0 0.25/0.00 0.00 0.09 0.00/0.25", "(unknown GPUs) 0.00/0.00 1.07 0.00 0.00/0.00", "(no job) 0.00/1.04 0.00 0.37 0.00/0.75")
	f.expectUsage(schemas.ByHost, "a 0.86/0.14 0.57 0.39 0.00/0.00", "b 0.86/0.14 0.57 0.39 0.00/0.00", "c 0.25/0.75 0.50 0.35 0.00/0.00")
}

func TestMonthsFollowTheClocksOfTheirZone(t *testing.T) {
	f := newFleet(t)
	job := f.hourJob("ann", "node", 1)
	job.Start, job.End = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	job.TS = job.End
	f.storeJobs(job)
	for _, c := range []struct {
		zone, month, start string
		hours              float64
		days               int
	}{
		{"Europe/Berlin", "2025-03", "2025-03-01T00:00:00+01:00", 743, 31},
		{"Europe/Berlin", "2025-10", "2025-10-01T00:00:00+02:00", 745, 31},
		{"Australia/Lord_Howe", "2025-10", "2025-10-01T00:00:00+10:30", 743.5, 31},
		{"UTC", "2024-02", "2024-02-01T00:00:00Z", 696, 29},
		// In these two, the month's first midnight was skipped, or came twice.
		{"America/Asuncion", "2023-10", "2023-10-01T01:00:00-03:00", 743, 31},
		{"America/Havana", "2020-11", "2020-11-01T00:00:00-04:00", 721, 30},
	} {
		zone, err := time.LoadLocation(c.zone)
		hubtest.Must(t, err)
		from, to, err := schemas.ParseMonth(c.month, time.Now().In(zone))
		hubtest.Must(t, err)
		got := f.usage(schemas.UsageRequest{From: from, To: to, Zone: zone})
		if got.Total.GPUHours != c.hours || len(got.Trend) != c.days || got.From.Format(time.RFC3339) != c.start {
			t.Errorf("%s in %s starts at %s, and has %v hours in %d days", c.month, c.zone, got.From, got.Total.GPUHours, len(got.Trend))
		}
	}
	from, to, err := schemas.ParseMonth("Last", time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC))
	if got := fmt.Sprint(from.Format(time.DateOnly), " ", to.Format(time.DateOnly)); got != "2025-12-01 2026-01-01" {
		t.Errorf("the last month is %s (%v)", got, err)
	}
	for want, request := range map[string]schemas.UsageRequest{
		"in the future": {From: time.Now().Add(time.Hour)}, "end after it starts": {From: job.End, To: job.Start}, "longer than 1100 days": {From: job.Start},
		"cannot be grouped": {By: "job"}, "price of a kWh": {KWhPrice: someFloat(-1)},
	} {
		_, err := f.Usage(t.Context(), request)
		hubtest.WantError(t, err, want)
	}
}

// The first half hour is archived as format 4 did it, without sample_hours. The rest is split within a minute.
func TestUsageOfAnOlderArchiveWhoseSamplesHaveExpired(t *testing.T) {
	dir := t.TempDir()
	f := fleet{t: t, began: time.Now().Add(-3 * time.Hour).Truncate(time.Minute)}
	store := func(from, seconds int, then string) {
		folder := hubtest.OpenFolder(t, dir)
		f.Client = folder.Client
		f.store("node", func(m *telemetry) {
			m.at = m.at.Add(time.Duration(from) * time.Second)
			m.sampleFor(seconds, atUtil(50))
		})
		hubtest.Must(t, cmp.Or(f.Backup(t.Context(), io.Discard), folder.Close()))
		pipeline, err := ingest.Open(t.Context(), ingest.Options{Dir: dir})
		hubtest.Must(t, err)
		_, err = pipeline.DB().ExecContext(t.Context(), then)
		hubtest.Must(t, cmp.Or(err, pipeline.Close()))
	}
	store(0, 1800, `DELETE FROM raw.archive WHERE table_name <> 'sample_minutes'; UPDATE raw.archive SET format = 4`)
	store(1800, 915, `DELETE FROM raw.archive WHERE table_name = 'gpu_samples'`)
	folder := hubtest.OpenFolder(t, dir)
	defer folder.Close()
	f.Client = folder.Client
	f.store("node", func(m *telemetry) { m.at = m.at.Add(2715 * time.Second); m.sampleFor(885, atUtil(50)) })
	f.storeJobs(f.hourJob("ann", "node", 1))
	hubtest.Expect(t, f.Client, "SELECT (SELECT count(*) FROM gpu_samples), (SELECT sum(samples) FROM sample_hours)", "885 1800")
	f.expectUsage(schemas.ByUser, "ann 1.00/0.00 0.50 0.35 0.00/0.00")
}

package analytics_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func minutesIn(minutes float64) time.Time {
	return jobStart.Add(time.Duration(minutes * float64(time.Minute)))
}

func wantText(t *testing.T, got any, want ...string) {
	t.Helper()
	for _, part := range want {
		if text := fmt.Sprintf("%+v", got); !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}

func jobRules(report schemas.JobReport) (rules []string) {
	for _, f := range report.Findings {
		rules = append(rules, f.Rule)
	}
	return rules
}

// storeJobBetweenOthers stores job 1, which starts and ends within a minute, between two jobs that fill both GPUs. It uses
// only GPU 0, and a quarter of it has no samples.
func storeJobBetweenOthers(t *testing.T, c *client.Client, every time.Duration) {
	other := func(minutes float64) load { return withMemory(79, busyFor(minutes)) }
	hubtest.Node{Host: "N1.example.org", Start: jobStart, Every: every, GPUs: []loads{
		{other(10.5), using(29.5, 80, 50), unsampledFor(30), using(60.5, 80, 50), other(10)},
		{other(10.5), idleFor(29.5), unsampledFor(30), idleFor(60.5), other(10)},
	}}.Store(t, c)
	hubtest.StoreJobs(t, c, hubtest.SlurmJob("1", "n1", 2, minutesIn(10.5), 120))
}

func TestJobReportMeasuresOnlyTheJobsSampledTimeAndCountsAGPUOnce(t *testing.T) {
	t.Parallel()
	c := hubtest.Open(t)
	gpu := func(device int32, util, sm, power, gb float64) schemas.JobGPU {
		return schemas.JobGPU{
			Host: "N1.example.org", Device: some32(device), UUID: fmt.Sprint("GPU-N1.example.org-", device), Model: "NVIDIA H100 80GB HBM3", GPUs: 1, SampledPct: 75,
			UtilPct: someFloat(util), SMActivePct: someFloat(sm), TensorActivePct: someFloat(sm / 2), PeakMemoryBytes: some64(int64(gb * 1e9)), MemoryTotalBytes: some64(80e9),
			PowerW: someFloat(power), EnergyKWh: someFloat(power * 1.5 / 1000),
		}
	}
	for _, every := range []time.Duration{30 * time.Second, 30 * time.Second, 5 * time.Second, time.Minute} {
		storeJobBetweenOthers(t, c, every)
		report := reportJob(t, c, "1")
		if diff := cmp.Diff([]schemas.JobGPU{gpu(0, 80, 50, 410, 60), gpu(1, 0, 0, 70, 0)}, report.Devices, cmpopts.EquateApprox(0.005, 0)); diff != "" {
			t.Errorf("with a further source of every %s: %s", every, diff)
		}
		got := []float64{report.GPUHours, report.SampledPct.V, report.UtilPct.V, report.UnusedGPUHours.V, report.EnergyKWh.V}
		if diff := cmp.Diff([]float64{4, 75, 40, 1.8, 0.72}, got, cmpopts.EquateApprox(0.005, 0)); diff != "" {
			t.Error(diff)
		}
		wantText(t, report.Notes, "25% of the job's GPU time has no samples")
		wantText(t, report.Summary, "The job left 1 of its 2 GPUs unused.")
		wantText(t, report.TraceAdvice, "`srun gpudyno run --watch -- python train.py`")
		// Of the 18 steps of 7 minutes, 3 lie wholly in the gap.
		if report.HistoryStepS != 420 || len(report.History) != 2*15 {
			t.Errorf("the history has %d steps of %d s", len(report.History), report.HistoryStepS)
		}
	}
}

func TestJobReportIsTheSameOnceItsSamplesHaveExpired(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	folder := hubtest.OpenFolder(t, dir)
	storeJobBetweenOthers(t, folder.Client, 7*time.Second)
	hubtest.Node{Host: "n2", Start: jobStart, GPUs: []loads{
		{idleFor(30), changed(using(60, 100, 90), throttledBy(32, 900))}, {idleFor(30), using(60, 100, 55)}, {idleFor(30), using(60, 100, 55)},
	}}.Store(t, folder.Client)
	hubtest.StoreJobs(t, folder.Client, hubtest.SlurmJob("2", "n2", 3, jobStart, 90))
	before := []schemas.JobReport{reportJob(t, folder.Client, "1"), reportJob(t, folder.Client, "2")}
	wantText(t, jobRules(before[1]), "[gpu_fault rank_behind idle_start]")
	hubtest.Must(t, folder.Close())

	address, _ := hubtest.Start(t, func(o *hub.Options) {
		o.Dir, o.Retention = dir, &ingest.Retention{ArchiveAfter: time.Millisecond, Ages: map[string]time.Duration{"telemetry": time.Nanosecond}}
	})
	c := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.AdminToken})
	for left := schemas.JSON(""); left != "0"; time.Sleep(100 * time.Millisecond) {
		rows, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT count(*) FROM gpu_samples"})
		hubtest.Must(t, err)
		left = rows.Rows[0][0]
	}
	if diff := cmp.Diff(before, []schemas.JobReport{reportJob(t, c, "1"), reportJob(t, c, "2")}); diff != "" {
		t.Error(diff)
	}
}

func TestJobReportFindsTheAttempt(t *testing.T) {
	t.Parallel()
	c := hubtest.Open(t)
	reused, requeued := hubtest.SlurmJob("5", "n1", 1, minutesIn(-9000), 10), hubtest.SlurmJob("5", "n1", 1, jobStart, 10)
	reused.User, requeued.State = "bob", "REQUEUED"
	task, pod := hubtest.SlurmJob("8_1", "n1", 1, minutesIn(60), 10), hubtest.Node{Host: "k", Start: jobStart, GPUs: steady(busyFor(20))}
	task.RawJobID = "9"
	for minute := range 20 {
		pod.Processes = append(pod.Processes, schemas.GPUProcess{TS: minutesIn(float64(minute)), UUID: pod.UUID(0), Namespace: "ml", Pod: "it's"})
	}
	pod.Store(t, c)
	hubtest.StoreJobs(t, c, reused, requeued, hubtest.SlurmJob("5", "n1", 1, minutesIn(20), 10), task, hubtest.SlurmJob("55", "n1", 0, jobStart, 10),
		hubtest.SlurmJob("8_0", "n1", 1, minutesIn(50), 5), hubtest.SlurmJob("7_3", "n1", 1, minutesIn(80), 5))
	latest := reportJob(t, c, "5")
	for _, test := range []struct {
		filter schemas.JobFilter
		want   string
	}{
		{schemas.JobFilter{ID: "5"}, "5 alice COMPLETED, and [REQUEUED alice COMPLETED bob]: There are no samples of the job's GPUs"},
		{schemas.JobFilter{ID: latest.OtherAttempts[0].Key}, "5 alice REQUEUED, and [COMPLETED alice COMPLETED bob]"},
		{schemas.JobFilter{ID: "5", To: minutesIn(15)}, "5 alice REQUEUED, and [COMPLETED alice COMPLETED bob]"},
		{schemas.JobFilter{ID: "5", User: "bob"}, "5 bob COMPLETED, and []"},
		{schemas.JobFilter{ID: latest.Key, User: "bob"}, "no job has the id"},
		{schemas.JobFilter{ID: "5", From: minutesIn(31)}, `no job with the id "5" passes the filter`},
		{schemas.JobFilter{ID: "9"}, "8_1 alice"},
		{schemas.JobFilter{ID: "8"}, "job 8 has several parts; name one, such as 8_1"},
		{schemas.JobFilter{ID: "7"}, "7_3 alice"},
		{schemas.JobFilter{ID: "55"}, "The job is not known to have had a GPU"},
		{schemas.JobFilter{ID: "it's"}, "The scheduler's record of the job is not stored"},
		{schemas.JobFilter{ID: "' OR true --"}, "no job has the id"},
	} {
		report, err := c.Job(t.Context(), schemas.JobReportRequest{JobFilter: test.filter})
		others := []string{}
		for _, other := range report.OtherAttempts {
			others = append(others, other.State, other.User)
		}
		wantText(t, fmt.Sprintf("%s %s %s, and %s: %s %s %v", report.ID, report.User, report.State, others, report.Summary, report.Notes, err), test.want)
	}
}

func TestJobReportOnSharedHosts(t *testing.T) {
	t.Parallel()
	c := hubtest.Open(t)
	for _, host := range []string{"n1", "n2", "n3", "n4", "n5"} {
		node := hubtest.Node{Host: host, Start: jobStart, GPUs: steady(busyFor(60), busyFor(60), idleFor(60), idleFor(60), idleFor(60))}
		for minute := 0; minute < 60 && host == "n1"; minute++ {
			for device, job := range []string{"1", "2"} {
				node.Processes = append(node.Processes, schemas.GPUProcess{TS: minutesIn(float64(minute)), UUID: node.UUID(device), PID: 1, SlurmJob: job})
			}
		}
		node.Store(t, c)
	}
	slices := hubtest.SlurmJob("5", "n5", 4, jobStart, 60)
	slices.Sharing = schemas.SharingMIG
	hubtest.StoreJobs(t, c, hubtest.SlurmJob("1", "n1", 3, jobStart, 60), hubtest.SlurmJob("2", "n1", 1, jobStart, 60), hubtest.SlurmJob("3", "n2", 4, jobStart, 60),
		hubtest.SlurmJob("4", "n3,n4", 7, jobStart, 60), slices)

	// The other busy GPU is known to be that of job 2.
	wantText(t, reportJob(t, c, "1").Summary, "The job left 2 of its 3 GPUs unused")
	unknown := reportJob(t, c, "3")
	want := []schemas.JobGPU{{Host: "n2", Model: "NVIDIA H100 80GB HBM3", GPUs: 4, SampledPct: 100, LeastUtilPct: someFloat(24.5), MostUtilPct: someFloat(49)}}
	if diff := cmp.Diff(want, unknown.Devices); diff != "" || len(unknown.History) > 0 || unknown.UtilPct.Valid || unknown.EnergyKWh.Valid || unknown.UnknownGPUs != 4 {
		t.Errorf("the report has readings that may be of other jobs: %+v\n%s", unknown, diff)
	}
	wantText(t, unknown.Notes, "It is not known which 4 of the GPUs of n2 the job had")
	wantText(t, reportJob(t, c, "4").Summary, "at least 3 of its 7 GPUs")
	// Four MIG instances may all lie in the busy GPUs.
	wantText(t, reportJob(t, c, "5").Summary, "Too little is known")
}

func TestJobReportListsTheFaultsThatHitIt(t *testing.T) {
	t.Parallel()
	c, node := hubtest.Open(t), hubtest.Node{Host: "n1", Start: jobStart, GPUs: steady(busyFor(120), busyFor(120))}
	event := func(minute float64, device int, kind schemas.EventKind, xid int32) schemas.GPUEvent {
		return schemas.GPUEvent{TS: minutesIn(minute), UUID: node.UUID(device), Kind: kind, XID: schemas.Opt[int32]{V: xid, Valid: xid > 0}, Count: 1, Detail: "pid=1, name=secret"}
	}
	node.Events = []schemas.GPUEvent{event(5, 0, "xid", 48), event(20, 0, "xid", 31), event(22, 0, "xid", 31), event(40, 1, "xid", 79), event(40.1, 1, "lost", 0), event(90, 0, "xid", 13)}
	node.Store(t, c)
	node.Store(t, c)
	hubtest.StoreJobs(t, c, hubtest.SlurmJob("1", "n1", 2, minutesIn(10), 30), hubtest.SlurmJob("2", "n1", 1, minutesIn(60), 60), hubtest.SlurmJob("3", "n1", 2, minutesIn(41), 19))
	for id, want := range map[string]string{
		"1": "[0 XID 31, 2 times true 1 XID 79 true 1 fell off the bus or needed a reset true] [xid gpu_fault] GPU 1 on n1 had XID 79, a fall off the bus.",
		"2": "[0 XID 13 false] [] No waste",
		"3": "[] [] The samples show no clear waste",
	} {
		report, faults := reportJob(t, c, id), []any{}
		for _, f := range report.Faults {
			faults = append(faults, f.Device.V, f.Text, f.Certain)
		}
		wantText(t, fmt.Sprintln(faults, jobRules(report), report.Summary), want)
	}
	wantText(t, reportJob(t, c, "1").Findings, "Action:Run on another host, and pass this on to the operators: Drain the host")
}

func TestJobReportHasThePlanOfItsOwnRun(t *testing.T) {
	t.Parallel()
	c, node := hubtest.Open(t), hubtest.Node{Host: "n1", Start: jobStart, GPUs: steady(busyFor(180), busyFor(180))}
	node.Store(t, c)
	hubtest.StoreJobs(t, c, hubtest.SlurmJob("1", "n1", 1, jobStart, 60), hubtest.SlurmJob("2", "n1", 1, jobStart, 60), hubtest.SlurmJob("3", "n1", 2, minutesIn(60), 60),
		hubtest.SlurmJob("1", "n1", 2, minutesIn(120), 60))
	hubtest.StoreStalledRun(t, c, "by id", "2", node, minutesIn(1))
	hubtest.StoreStalledRun(t, c, "of the first attempt", "1", node, minutesIn(1))
	hubtest.StoreStalledRun(t, c, "by GPU", "", node, minutesIn(70))
	for id, want := range map[string]string{"1": "[]", "2": "[by id]", "3": "[by GPU]"} {
		report := reportJob(t, c, id)
		if traced := want != "[]"; fmt.Sprint(report.Runs) != want || (report.Trace != nil) != traced || (report.TraceAdvice == "") != traced {
			t.Errorf("job %s has the runs %v, want %s; its advice is %q", id, report.Runs, want, report.TraceAdvice)
		} else if traced {
			wantText(t, report.Trace.Plan, "host_sync")
			wantText(t, report.Trace.Lines, "train.py")
		}
	}
}

func TestJobsAreListedAndFiltered(t *testing.T) {
	t.Parallel()
	c := hubtest.Open(t)
	hubtest.Node{Host: "n1", Start: jobStart, GPUs: []loads{{busyFor(60), using(60, 10, 8), using(120, 45, 30), using(600, 55, 40)}}}.Store(t, c)
	bobs, task := hubtest.SlurmJob("2", "n1", 1, minutesIn(60), 60), hubtest.SlurmJob("9_1", "n2,n3", 2, minutesIn(1), 5)
	bobs.User, bobs.Account, bobs.Partition, bobs.State = "bob", "other", "debug", "FAILED"
	hubtest.StoreJobs(t, c, hubtest.SlurmJob("1", "n1", 1, jobStart, 60), bobs, hubtest.SlurmJob("3", "n1", 1, minutesIn(120), 120),
		hubtest.StillRunning(hubtest.SlurmJob("4", "n1", 1, minutesIn(240), 600)), task, hubtest.SlurmJob("5", "cpu1", 0, jobStart, 60))
	type list = schemas.JobListRequest
	type filter = schemas.JobFilter
	for _, test := range []struct {
		request list
		want    string
	}{
		{list{}, "4:55 3:45 2:10 9_1:0 1:98"}, {list{Limit: 2}, "4:55 3:45"}, {list{JobFilter: filter{User: "bob"}}, "2:10"}, {list{JobFilter: filter{User: "bo"}}, ""},
		{list{JobFilter: filter{Account: "other"}}, "2:10"}, {list{JobFilter: filter{Partition: "debug"}}, "2:10"}, {list{JobFilter: filter{State: "running"}}, "4:55"},
		{list{JobFilter: filter{Host: "N3.example.org"}}, "9_1:0"}, {list{JobFilter: filter{ID: "9"}}, "9_1:0"}, {list{JobFilter: filter{From: minutesIn(90), To: minutesIn(130)}}, "3:45 2:10"},
		{list{Waste: true}, "3:45 2:10"}, {list{Waste: true, Limit: 1}, "3:45"}, {list{Waste: true, JobFilter: filter{User: "bob"}}, "2:10"}, {list{Waste: true, JobFilter: filter{User: "none"}}, ""},
	} {
		jobs, err := c.Jobs(t.Context(), test.request)
		hubtest.Must(t, err)
		var got []string
		for _, job := range jobs {
			got = append(got, fmt.Sprint(job.ID, ":", job.UtilPct.V))
			if test.request == (list{}) && !cmp.Equal(job, reportJob(t, c, job.Key).JobSummary) {
				t.Errorf("the list and the report of job %s differ", job.ID)
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v gives %q, want %q", test.request, got, test.want)
		}
	}
}

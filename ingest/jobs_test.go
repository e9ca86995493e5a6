package ingest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
)

// minute is a time on the test's day.
func minute(n int) time.Time { return time.Date(2026, 3, 1, 0, n, 0, 0, time.UTC) }

// record is a job of ann's from one minute to another.
func record(id, nodes string, gpus int32, from, to int) schemas.JobRecord {
	return schemas.JobRecord{TS: minute(to), JobID: id, RawJobID: id, User: "ann", State: "COMPLETED", Start: minute(from), End: minute(to), Nodes: nodes, GPUs: schemas.Some(gpus)}
}

func running(job schemas.JobRecord) schemas.JobRecord {
	job.State, job.End = "RUNNING", time.Time{}
	return job
}

func with(job schemas.JobRecord, change func(*schemas.JobRecord)) schemas.JobRecord {
	change(&job)
	return job
}

func (r *testRig) sendJobs(jobs ...schemas.JobRecord) uuid.UUID {
	source := uuid.Must(uuid.NewV7())
	send(r, source, 1, jobs...)
	send(r, source, 2, sourceEvent(schemas.SourceClosed, 2, source.String(), ""))
	return source
}

// testHost is an agent's source. Its GPUs have UUIDs such as n1/0.
type testHost struct {
	r       *testRig
	name    string
	source  uuid.UUID
	batches int64
}

// sendHost starts an agent, whose GPUs were sampled at the start and the end of two days.
func (r *testRig) sendHost(host, name string, gpus int) *testHost {
	h := &testHost{r, name, uuid.Must(uuid.NewV7()), 1}
	about := sourceEvent(schemas.SourceOpen, 1, "", "")
	about.Host = host
	send(r, h.source, 1, about)
	for device := range gpus {
		h.sample(fmt.Sprint(name, "/", device), int32(device), 0, 2880)
	}
	return h
}

func (h *testHost) sample(gpu string, device int32, from, to int) {
	send(h.r, h.source, h.batches+1, schemas.Device{Device: device, UUID: gpu, Name: "H100"})
	send(h.r, h.source, h.batches+2, schemas.GPUSample{TS: minute(from), UUID: gpu, Device: schemas.Some(device)}, schemas.GPUSample{TS: minute(to), UUID: gpu, Device: schemas.Some(device)})
	h.batches += 2
}

// sees publishes a process in each minute from one to another.
func (h *testHost) sees(process schemas.GPUProcess, device, from, to int) {
	var rows []schemas.GPUProcess
	for process.UUID = fmt.Sprint(h.name, "/", device); from <= to; from++ {
		process.TS = minute(from)
		rows = append(rows, process)
	}
	h.batches++
	send(h.r, h.source, h.batches, rows...)
}

func process(job string) schemas.GPUProcess {
	return schemas.GPUProcess{PID: 7, SlurmJob: job, User: "ann"}
}

const (
	jobsQuery = `SELECT job_id, state, strftime(start_ts, '%H:%M'), coalesce(strftime(end_ts, '%H:%M'), 'seen ' || strftime(seen_ts, '%H:%M')), gpus FROM jobs ORDER BY ALL`
	gpusQuery = `SELECT job_id, string_agg(coalesce(gpu_uuid, concat(gpus, ' on ', coalesce(host, '?'))), ',' ORDER BY gpu_uuid, host), coalesce(known_by, 'unknown')
		FROM job_gpus GROUP BY job_key, job_id, known_by ORDER BY ALL`
)

// expectJobs checks both views, before and after the samples have moved to the archive and expired.
func (r *testRig) expectJobs(jobs, gpus string) {
	r.Helper()
	for range 2 {
		r.expect(jobsQuery, jobs)
		r.expect(gpusQuery, gpus)
		r.expect(`SELECT count(*) - count(DISTINCT job_key), count(*) FILTER (NOT regexp_full_match(job_key, '[\w.-]+')) FROM jobs`, "0 0")
		r.moveWith(archive.Policy{Tables: map[string]archive.Limit{"gpu_samples": {Bytes: 1}, "gpu_processes": {Bytes: 1}, "process_minutes": {Bytes: 1}}})
	}
	r.expect(`SELECT count(*) FROM gpu_processes`, "0")
	r.expectScopesToAgree()
}

// expectScopesToAgree checks that the macros for a time and for a job give the views' rows.
func (r *testRig) expectScopesToAgree() {
	r.Helper()
	for view, end := range map[string]string{"jobs": "seen_ts", "job_gpus": "end_ts"} {
		for _, at := range []int{5, 55} {
			ts := store.Timestamp(minute(at))
			r.expect(fmt.Sprintf("FROM %s_between(%s, %[2]s) ORDER BY ALL", view, ts), r.query(fmt.Sprintf("FROM %s WHERE %s BETWEEN start_ts AND %s ORDER BY ALL", view, ts, end)))
		}
		for key := range strings.SplitSeq(r.query("SELECT unnest([min(job_key), max(job_key)]) FROM jobs"), "; ") {
			r.expect(fmt.Sprintf("FROM %s_between(TIMESTAMP '-infinity', TIMESTAMP 'infinity', only_job := '%s') ORDER BY ALL", view, key), r.query(fmt.Sprintf("FROM %s WHERE job_key = '%s' ORDER BY ALL", view, key)))
		}
	}
}

func TestRecordsOfAJobMergeInAnyOrder(t *testing.T) {
	named := func(cluster string) func(*schemas.JobRecord) {
		return func(j *schemas.JobRecord) { j.Cluster = cluster }
	}
	records := []schemas.JobRecord{
		// It runs, is suspended, and ends. One file has no nodes, and only one has the cluster.
		running(record("1", "n1", 2, 0, 10)), with(running(record("1", "", 2, 0, 20)), func(j *schemas.JobRecord) { j.State = "SUSPENDED" }), with(record("1", "n1", 2, 0, 30), named("a")),
		running(record("2", "n2", 1, 0, 10)), running(record("2", "n2", 1, 0, 20)),
		// A requeue, and one whose first attempt was only reported as running.
		with(record("3", "n3", 1, 0, 10), func(j *schemas.JobRecord) { j.State = "REQUEUED" }), record("3", "n3", 1, 10, 30),
		running(record("4", "n4", 1, 0, 10)), record("4", "n5", 1, 20, 30),
		// Two clusters give one id at one time.
		with(record("5", "a1", 1, 0, 10), named("a")), with(record("5", "b1", 2, 0, 20), named("b")), record("5", "b1", 2, 0, 20),
		// sacct --truncate has moved the start and the end in several files.
		record("6", "n6", 1, 0, 60), record("6", "n6", 1, 30, 90), record("6", "n6", 1, 70, 100), running(record("6", "n6", 1, 10, 20)),
		// One file has only the raw id of an array's task.
		with(record("7_1", "n7", 1, 0, 10), func(j *schemas.JobRecord) { j.RawJobID = "8" }), record("8", "n7", 1, 0, 10),
	}
	for range 2 {
		r := start(t, Options{})
		for _, job := range records {
			r.sendJobs(job)
		}
		r.expect(jobsQuery, "1 COMPLETED 00:00 00:30 2; 2 RUNNING 00:00 seen 00:20 1; 3 COMPLETED 00:10 00:30 1; 3 REQUEUED 00:00 00:10 1; "+
			"4 COMPLETED 00:20 00:30 1; 4 UNKNOWN 00:00 00:10 1; 5 COMPLETED 00:00 00:10 1; 5 COMPLETED 00:00 00:20 2; 6 COMPLETED 00:00 01:40 1; 7_1 COMPLETED 00:00 00:10 1")
		r.expect(`SELECT job_key, cluster, hosts FROM jobs WHERE job_id = '1'`, "1-1772323200 a [n1]")
		slices.Reverse(records)
	}
}

func TestPollsExtendOnlyTheirOwnSourcesRunningJobs(t *testing.T) {
	r := start(t, Options{})
	inLab := func(j *schemas.JobRecord) { j.Cluster = "lab" }
	r.sendJobs(with(running(record("1", "n1", 1, 0, 5)), inLab))
	poller := uuid.Must(uuid.NewV7())
	send(r, poller, 1, sourceEvent(schemas.SourceOpen, 1, "", ""))
	send(r, poller, 2, with(running(record("2", "n2", 1, 0, 5)), inLab), with(running(record("3", "n3", 1, 0, 5)), inLab), with(record("3", "n3", 1, 0, 8), inLab))
	send(r, poller, 3, schemas.JobPoll{TS: minute(30), Cluster: "lab"})
	r.expect(jobsQuery, "1 RUNNING 00:00 seen 00:05 1; 2 RUNNING 00:00 seen 00:30 1; 3 COMPLETED 00:00 00:08 1")
}

func TestWholeNodesAreKnownByAnySpellingOfTheHost(t *testing.T) {
	r := start(t, Options{})
	r.sendHost("N1.example.org", "n1", 2)
	r.sendHost("n1:9400", "n1", 2)
	r.sendHost("n2:9400", "n2", 2)
	replaced := r.sendHost("n3", "n3", 1)
	replaced.sample("old", 1, 0, 100)
	replaced.sample("new", 1, 200, 300)
	r.sendJobs(record("1", "n1,n2", 4, 0, 10), record("2", "n3", 2, 0, 10), record("3", "n3", 2, 210, 220), record("4", "n1,unsampled", 4, 10, 20))
	r.expectJobs("1 COMPLETED 00:00 00:10 4; 2 COMPLETED 00:00 00:10 2; 3 COMPLETED 03:30 03:40 2; 4 COMPLETED 00:10 00:20 4",
		"1 n1/0,n1/1,n2/0,n2/1 whole node; 2 n3/0,old whole node; 3 n3/0,new whole node; 4 2 on n1:9400,2 on unsampled unknown")
}

func TestGPUsOfASharedNodeAreNeverGuessed(t *testing.T) {
	r := start(t, Options{})
	r.sendHost("a", "a", 4)
	r.sendHost("partly", "partly", 1)
	b, c, d := r.sendHost("b", "b", 4), r.sendHost("c", "c", 4), r.sendHost("d", "d", 4)
	b.sees(process("3"), 1, 0, 5)
	c.sees(schemas.GPUProcess{SlurmJob: "5"}, 2, 0, 5)
	d.sees(process("6"), 0, 0, 5)
	d.sees(process("6"), 1, 0, 5)
	r.sendJobs(record("1", "a", 2, 0, 10), record("2", "a", 2, 0, 10), record("3", "b", 1, 0, 60), record("4", "b", 3, 50, 90),
		record("5", "c", 2, 0, 10), record("6", "d", 1, 0, 10), record("7", "partly", 1, 0, 10), record("8", "partly", 1, 5, 15),
		record("9", "a,b", 3, 100, 110), with(record("90", "a", 4, 200, 210), func(j *schemas.JobRecord) { j.Sharing = schemas.SharingMIG }))
	r.expect(gpusQuery, "1 2 on a unknown; 2 2 on a unknown; 3 b/1 process; 4 b/0,b/2,b/3 elimination; 5 1 on c unknown; 5 c/2 label; 6 1 on d unknown; "+
		"7 1 on partly unknown; 8 1 on partly unknown; 9 3 on ? unknown; 90 4 on a unknown")
	r.expectScopesToAgree()
}

func TestSchedulersIndexesCountUnlessAProcessContradictsThem(t *testing.T) {
	r := start(t, Options{})
	r.sendHost("a", "a", 4).sees(process("1"), 1, 0, 5)
	r.sendHost("b", "b", 4).sees(process("2"), 3, 0, 5)
	at := func(indexes string) func(*schemas.JobRecord) {
		return func(j *schemas.JobRecord) { j.GPUIndexes = indexes }
	}
	r.sendJobs(with(running(record("1", "a", 2, 0, 1)), at("a:1,a:2")), record("1", "a", 2, 0, 10),
		with(record("2", "b", 1, 0, 10), at("b:0")), with(record("3", "b", 1, 0, 30), at("b:3")))
	r.expectJobs("1 COMPLETED 00:00 00:10 2; 2 COMPLETED 00:00 00:10 1; 3 COMPLETED 00:00 00:30 1", "1 a/1,a/2 scheduler; 2 b/3 process; 3 1 on b unknown")
}

func TestSeenJobsMergeWithTheirRecords(t *testing.T) {
	r := start(t, Options{})
	h := r.sendHost("h", "h", 4)
	h.sees(process("1"), 0, 0, 40)
	h.sees(process("12"), 1, 1, 9)
	// The label of a requeued job's first attempt lingers into its second.
	h.sees(schemas.GPUProcess{SlurmJob: "2"}, 2, 0, 11)
	h.sees(schemas.GPUProcess{SlurmJob: "2"}, 3, 11, 20)
	// Another cluster has used the id.
	r.sendHost("far", "far", 2).sees(process("2"), 0, 0, 5)
	r.expect(jobsQuery, "1 UNKNOWN 00:00 00:40 1; 12 UNKNOWN 00:01 00:09 1; 2 UNKNOWN 00:00 00:20 3")
	file := r.sendJobs(running(record("1", "h", 1, 0, 10)), record("2", "h", 1, 0, 10), record("2", "h", 1, 10, 20),
		with(record("10_2", "h", 1, 0, 10), func(j *schemas.JobRecord) { j.RawJobID = "" }))
	r.expectJobs("1 RUNNING 00:00 seen 00:40 1; 10_2 COMPLETED 00:00 00:10 1; 2 COMPLETED 00:00 00:10 1; 2 COMPLETED 00:10 00:20 1; 2 UNKNOWN 00:00 00:05 1",
		"1 h/0 process; 10_2 h/1 process; 2 far/0 process; 2 h/2 label; 2 h/3 label")
	r.deleteRun(file)
	r.expect(jobsQuery, "1 UNKNOWN 00:00 00:40 1; 12 UNKNOWN 00:01 00:09 1; 2 UNKNOWN 00:00 00:20 3")
}

func TestLabelThatOutlivesItsJobIsNoJob(t *testing.T) {
	r := start(t, Options{})
	h := r.sendHost("h", "h", 2)
	h.sees(schemas.GPUProcess{SlurmJob: "1"}, 0, 0, 200)
	h.sees(schemas.GPUProcess{SlurmJob: "1"}, 0, 400, 410)
	r.sendJobs(record("1", "h", 1, 0, 20))
	r.expectJobs("1 COMPLETED 00:00 00:20 1; 1 UNKNOWN 06:40 06:50 1", "1 h/0 label; 1 h/0 label")
}

func TestLabelStandsForTheTimeUntilTheNextScrape(t *testing.T) {
	r := start(t, Options{})
	h := &testHost{r, "h", uuid.Must(uuid.NewV7()), 1}
	about := sourceEvent(schemas.SourceOpen, 1, "", "")
	about.Host, about.Kind, about.Metadata = "h", "remote_write", `{"interval_ns": 300000000000}`
	send(r, h.source, 1, about)
	h.sees(schemas.GPUProcess{Pod: "once"}, 0, 10, 10)
	r.expectJobs("once UNKNOWN 00:10 00:15 1", "once h/0 label")
}

func TestSeenJobsAreTheSameWheneverTheirRowsMove(t *testing.T) {
	r := start(t, Options{})
	a, b := r.sendHost("a", "a", 2), r.sendHost("b", "b", 2)
	pod := schemas.GPUProcess{Pod: "train-0", Namespace: "vision"}
	a.sees(process("1"), 0, 50, 70)
	r.move()
	a.sees(process("1"), 0, 100, 130)
	b.sees(process("1"), 1, 60, 90)
	a.sees(pod, 1, 0, 10)
	r.move()
	a.sees(process("1"), 0, 600, 610)
	b.sees(pod, 0, 11, 20)
	a.sees(schemas.GPUProcess{PID: 9, User: "ann"}, 0, 700, 710)
	r.expectJobs("1 UNKNOWN 00:50 02:10 2; 1 UNKNOWN 10:00 10:10 1; train-0 UNKNOWN 00:00 00:10 1; train-0 UNKNOWN 00:11 00:20 1",
		"1 a/0 process; 1 a/0,b/1 process; train-0 a/1 label; train-0 b/0 label")
	r.expect(`SELECT DISTINCT scheduler, account FROM jobs WHERE job_id = 'train-0'`, "kubernetes vision")
	r.expect(`SELECT count(*) FROM raw.job_spans`, "5")
	before := r.query(`FROM job_gpus ORDER BY ALL`)
	r.reopenWithOnlyTheArchive()
	r.expect(`FROM job_gpus ORDER BY ALL`, before)

	a.batches++
	send(r, a.source, a.batches, schemas.GPUProcess{TS: time.Now(), UUID: "a/0", PID: 1, SlurmJob: "2"})
	r.expect(`SELECT state, end_ts IS NULL FROM jobs WHERE job_id = '2'`, "RUNNING true")
}

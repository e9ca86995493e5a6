package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// march is 2026-03-01 10:00 UTC.
const march = 1772359200

// dcgmSeries is a series with a value every step seconds, from start seconds after march. A nil value is a gap.
func dcgmSeries(name, host string, gpu int, labels string, start, step int, values ...any) string {
	var points []string
	for i, value := range values {
		if value != nil {
			points = append(points, fmt.Sprintf(`[%d, "%v"]`, march+start+i*step, value))
		}
	}
	if !strings.HasPrefix(name, "PROF_") {
		name = "DEV_" + name
	}
	return fmt.Sprintf(`{"metric": {"__name__": "DCGM_FI_%s", "Hostname": %q, "gpu": "%d", "UUID": "GPU-%[2]s-%[3]d", "modelName": "NVIDIA A100"%s}, "values": [%s]}`,
		name, host, gpu, labels, strings.Join(points, ", "))
}

func answer(series ...string) string {
	return `{"status": "success", "data": {"resultType": "matrix", "result": [` + strings.Join(series, ",\n") + `]}}`
}

func repeated(value any, n int) []any { return slices.Repeat([]any{value}, n) }

func TestSeriesBecomeRows(t *testing.T) {
	c := hubtest.Open(t)
	const exporter = `, "pod": "nvidia-dcgm-exporter-x7", "namespace": "gpu-operator", "container": "nvidia-dcgm-exporter"`
	const pod = exporter + `, "exported_pod": "train-0", "exported_namespace": "lab", "exported_container": "main"`
	const small, large = `, "GPU_I_ID": "7", "GPU_I_PROFILE": "1g.10gb"`, `, "GPU_I_ID": "1", "GPU_I_PROFILE": "3g.40gb", "hpc_job": "9"`
	result := mustImport(t, c, "range.json", answer(
		dcgmSeries("GPU_UTIL", "a", 0, exporter, 0, 30, 0),
		dcgmSeries("GPU_UTIL", "a", 0, pod, 30, 30, 90, 2147483634),
		dcgmSeries("POWER_USAGE", "a", 0, exporter, 0, 30, 70.5, "NaN", "140737488355330"),
		dcgmSeries("FB_USED", "a", 0, exporter, 0, 30, 1, 2, 3),
		dcgmSeries("FB_FREE", "a", 0, exporter, 0, 30, 9, 8, 7),
		dcgmSeries("TOTAL_ENERGY_CONSUMPTION", "a", 0, exporter, 0, 30, 1500),
		dcgmSeries("PROF_SM_ACTIVE", "a", 0, exporter, 0, 30, 0.25, 1.01, 7),
		dcgmSeries("XID_ERRORS", "a", 0, exporter+`, "err_code": "79"`, 30, 30, 79, 79),
		dcgmSeries("GPU_UTIL", "b", 1, `, "hpc_job": "7"`, 0, 30, 40),
		dcgmSeries("GPU_UTIL", "b", 1, `, "hpc_job": "8"`, 0, 30, 40),
		dcgmSeries("XID_ERRORS", "b", 1, "", 0, 30, 13),
		dcgmSeries("PROF_SM_ACTIVE", "b", 2, small, 0, 30, 0.25), dcgmSeries("PROF_SM_ACTIVE", "b", 2, large, 0, 30, 0.5),
		dcgmSeries("FB_USED", "b", 2, small, 0, 30, 1), dcgmSeries("FB_USED", "b", 2, large, 0, 30, 4),
		dcgmSeries("POWER_USAGE", "b", 2, small, 0, 30, 200), dcgmSeries("POWER_USAGE", "b", 2, large, 0, 30, 200),
		`{"metric": {"__name__": "dcgm_gpu_utilization", "uuid": "GPU-old", "gpu": "3", "instance": "c:9400", "pod_name": "p", "pod_namespace": "n"}, "value": [1772359200, "5"]}`,
		`{"metric": {"__name__": "up", "instance": "c:9400"}, "values": [[1772359200, "1"]]}`,
	), importer.Options{})
	if result.RowCounts["gpu_samples"] != 8 || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "XID 13 on GPU 1 of b") {
		t.Errorf("got %+v", result)
	}
	hubtest.Expect(t, c, `SELECT concat_ws(',', host, device, second(ts), 'u' || util_pct, 'p' || power_w, 'm' || memory_used_bytes // 1048576, 't' || memory_total_bytes // 1048576,
		'e' || energy_j, 's' || sm_active_pct, 'x' || last_xid) FROM gpu_samples ORDER BY host, device, ts, gpu_uuid`,
		"a,0,0,u0.0,p70.5,m1,t10,e1.5,s25.0; a,0,30,u90.0,m2,t10,s100.0,x79; a,0,0,m3,t10,x79; b,1,0,u40.0,x13; b,2,0,p200.0,m5,s25.0; b,2,0,m4,s50.0; b,2,0,m1,s25.0; c,3,0,u5.0")
	hubtest.Expect(t, c, `SELECT concat_ws(',', gpu_uuid, second(ts), mig_instance, slurm_job, namespace, pod, container) AS p FROM gpu_processes ORDER BY p`,
		"GPU-a-0,30,lab,train-0,main; GPU-b-1,0,7; GPU-b-1,0,8; GPU-b-2,0,1,9; GPU-old,0,n,p")
	hubtest.Expect(t, c, `SELECT host, xid, second(ts) FROM gpu_events`, "a 79 30")
	hubtest.Expect(t, c, `SELECT host, device, name, memory_bytes FROM devices WHERE gpu_uuid = 'GPU-a-0'`, "a 0 NVIDIA A100 10485760")
	gpus, err := c.GPUs(t.Context(), "")
	if err != nil || len(gpus) != 0 {
		t.Errorf("history is shown as current: %+v, %v", gpus, err)
	}
}

const coveredSeconds = `SELECT sum((metadata->>'interval_ns')::BIGINT // 1000000000)::BIGINT FROM gpu_samples JOIN sources USING (source_id)`

func TestOverlappingHistoryCountsOnce(t *testing.T) {
	c := hubtest.Open(t)
	history := func(start, step, points int) string {
		xids := make([]any, points)
		for i := range xids {
			if start+i*step >= 1200 {
				xids[i] = 48
			}
		}
		return answer(dcgmSeries("GPU_UTIL", "a", 0, "", start, step, repeated(50, points)...), dcgmSeries("XID_ERRORS", "a", 0, "", start, step, xids...))
	}
	first := mustImport(t, c, "first.json", history(600, 30, 20), importer.Options{})
	if copied := mustImport(t, c, "copy.json", history(600, 30, 20)+"\n", importer.Options{}); copied.Run != first.Run || copied.RowCounts["gpu_samples"] != 0 {
		t.Errorf("a copy gave %+v", copied)
	}
	// The XID comes with the first sample of this file, and the stored samples show that it is new.
	mustImport(t, c, "next.json", history(1200, 30, 20), importer.Options{})
	mustImport(t, c, "around.json", history(7, 15, 160), importer.Options{})
	hubtest.Expect(t, c, coveredSeconds, "2400")
	hubtest.Expect(t, c, `SELECT xid, minute(ts) FROM gpu_events`, "48 20")
}

func TestGapsInHistoryCanBeFilled(t *testing.T) {
	c := hubtest.Open(t)
	mustImport(t, c, "gap.json", answer(dcgmSeries("GPU_UTIL", "a", 0, "", 0, 60, slices.Concat(repeated(1, 5), repeated(nil, 50), repeated(1, 5))...)), importer.Options{})
	hubtest.Expect(t, c, coveredSeconds, "600")
	mustImport(t, c, "whole.json", answer(dcgmSeries("GPU_UTIL", "a", 0, "", 0, 60, repeated(1, 60)...)), importer.Options{})
	hubtest.Expect(t, c, coveredSeconds, "3600")
}

func TestFilesOfOneReadingEachAreJoined(t *testing.T) {
	c := hubtest.Open(t)
	util := answer(dcgmSeries("GPU_UTIL", "a", 0, "", 0, 30, repeated(50, 5000)...))
	power := answer(dcgmSeries("POWER_USAGE", "a", 0, "", 2, 30, repeated(300, 5000)...))
	_, err := importer.Import(t.Context(), c, []importer.File{file("util.json", []byte(util)), file("power.json", []byte(power))}, importer.Options{})
	hubtest.Must(t, err)
	hubtest.Expect(t, c, `SELECT count(*), count(util_pct + power_w) FROM gpu_samples`, "5000 5000")
	_, err = importOne(t, c, "memory.json", []byte(answer(dcgmSeries("FB_USED", "a", 0, "", -300, 30, repeated(1, 20)...))), importer.Options{})
	hubtest.WantError(t, err, "without DCGM_FI_DEV_FB_USED")
	hubtest.Expect(t, c, `SELECT count(*) FROM gpu_samples`, "5000")
}

func TestGPUSeenByAgentAndPrometheusCountsOnce(t *testing.T) {
	c := hubtest.Open(t)
	mustImport(t, c, "range.json", answer(dcgmSeries("GPU_UTIL", "a", 0, "", 0, 60, repeated(0, 120)...), dcgmSeries("FB_USED", "a", 0, "", 0, 60, repeated(9000, 120)...)), importer.Options{})
	hubtest.Store(t, c, schemas.Source{Kind: "agent", Host: "a", Metadata: `{"interval_ns": 10000000000}`}, func(s *collector.Source) error {
		var samples []schemas.GPUSample
		for at := int64(3); at < 3600; at += 10 {
			samples = append(samples, schemas.GPUSample{TS: time.Unix(march+at, 0), UUID: "GPU-a-0", UtilPct: schemas.Some(0.0), MemoryUsedBytes: schemas.Some[int64](9000 << 20)})
		}
		return collector.Publish(t.Context(), s, samples...)
	})
	report, err := c.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{From: time.Unix(march-60, 0), To: time.Unix(march+9000, 0)}})
	hubtest.Must(t, err)
	if text := fmt.Sprint(report.Findings); !strings.Contains(text, "That is 2 GPU-hours") && !strings.Contains(text, "That is 2.0") {
		t.Errorf("got %s", text)
	}
}

func TestJobOnAMIGInstanceIsChargedItsShareAndItsOwnUse(t *testing.T) {
	c := hubtest.Open(t)
	const small = `, "GPU_I_ID": "9", "GPU_I_PROFILE": "1g.10gb", "pod": "p", "namespace": "small"`
	const large = `, "GPU_I_ID": "2", "GPU_I_PROFILE": "3g.40gb", "pod": "q", "namespace": "large"`
	const hours = 7
	mustImport(t, c, "range.json", answer(
		dcgmSeries("PROF_GR_ENGINE_ACTIVE", "a", 0, small, 0, 60, repeated(0, 60*hours+1)...),
		dcgmSeries("PROF_GR_ENGINE_ACTIVE", "a", 0, large, 0, 60, repeated(0.7, 60*hours+1)...),
	), importer.Options{})
	usage, err := c.Usage(t.Context(), schemas.UsageRequest{By: "account", From: time.Unix(march, 0), To: time.Unix(march+3600*hours, 0)})
	hubtest.Must(t, err)
	var got []string
	for _, row := range usage.Rows {
		got = append(got, fmt.Sprintf("%s %.2f %.2f", row.Name, row.GPUHours, row.UsedGPUHours))
	}
	if want := []string{"large 3.00 2.10", "small 1.00 0.00"}; !slices.Equal(got[:2], want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReplicasInOneAnswerAreNotMixed(t *testing.T) {
	c := hubtest.Open(t)
	const first, second = `, "replica": "a"`, `, "replica": "b"`
	mustImport(t, c, "range.json", answer(
		dcgmSeries("GPU_UTIL", "a", 0, second, 0, 60, 100, 0, 30), dcgmSeries("GPU_UTIL", "a", 0, first, 0, 60, 0, 100),
		dcgmSeries("FB_USED", "a", 0, second, 0, 60, 9, 1, 5), dcgmSeries("FB_USED", "a", 0, first, 0, 60, 1, 9),
		dcgmSeries("FB_FREE", "a", 0, second, 0, 60, 1, 9, 5), dcgmSeries("FB_FREE", "a", 0, first, 0, 60, 9, 1),
	), importer.Options{})
	hubtest.Expect(t, c, "SELECT util_pct::INTEGER, memory_total_bytes // 1048576 FROM gpu_samples ORDER BY ts", "0 10; 100 10; 30 10")
}

func TestXIDSeenByAgentAndPrometheusCountsOnce(t *testing.T) {
	c := hubtest.Open(t)
	const job = `, "hpc_job": "7"`
	mustImport(t, c, "range.json", answer(
		dcgmSeries("GPU_UTIL", "a", 0, job, 0, 60, repeated(90, 20)...), dcgmSeries("XID_ERRORS", "a", 0, job, 0, 60, 0, 0, 48, 48, 0, 0, 0, 0, 0, 48),
	), importer.Options{})
	hubtest.Store(t, c, schemas.Source{Kind: "agent", Host: "a"}, func(s *collector.Source) error {
		return collector.Publish(t.Context(), s, schemas.GPUEvent{TS: time.Unix(march+80, 0), UUID: "GPU-a-0", Kind: schemas.EventXID, XID: schemas.Some[int32](48), Count: 1})
	})
	report, err := c.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{From: time.Unix(march-60, 0), To: time.Unix(march+9000, 0)}})
	hubtest.Must(t, err)
	if text := fmt.Sprint(report.Findings); !strings.Contains(text, "corrected: 2 in all") {
		t.Errorf("the fleet's report has %s", text)
	}
	ofJob, err := c.Job(t.Context(), schemas.JobReportRequest{JobFilter: schemas.JobFilter{ID: "7"}})
	hubtest.Must(t, err)
	if text := fmt.Sprint(ofJob); !strings.Contains(text, "XID 48, 2 times") {
		t.Errorf("the job's report has %s", text)
	}
}

func TestBadAnswersAreExplained(t *testing.T) {
	c := hubtest.Open(t)
	good := answer(dcgmSeries("GPU_UTIL", "a", 0, "", 0, 30, 1, 2), dcgmSeries("GPU_UTIL", "b", 0, "", 0, 30, 1, 2))
	for content, want := range map[string]string{
		`{"status":"error","errorType":"bad_data","error":"exceeded maximum resolution"}`: "exceeded maximum resolution",
		answer(): "it has no readings",
		answer(`{"metric": {"gpu": "0"}, "values": [[1772359200, "1"]]}`):                         "no metric name",
		answer(`{"metric": {"__name__": "up"}, "values": [[1772359200, "1"]]}`):                   "none of its series",
		answer(`{"metric": {"__name__": "DCGM_FI_DEV_GPU_UTIL"}, "values": [[1772359200, "1"]]}`): "no UUID label",
		good[:len(good)-20]:                         "cut off",
		good + "curl: (18)":                         "not an answer",
		strings.Replace(good, `"2"`, `"two"`, 1):    `"two" is not a number`,
		strings.Replace(good, "200,", "200000,", 1): "not a Unix time in seconds",
	} {
		_, err := importOne(t, c, "bad.json", []byte(content), importer.Options{})
		hubtest.WantError(t, err, want)
	}
	_, err := importOne(t, c, "two.json", []byte(good), importer.Options{Host: "a"})
	hubtest.WantError(t, err, "several hosts")
	hubtest.Expect(t, c, `SELECT count(*) FROM gpu_samples`, "0")
}

package analytics_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// syntheticFleet fills the tables with hosts of eight GPUs whose agents have sampled every second until now. One GPU in 50 spins,
// singleKernel is held idle and one is hot; the others work at the power cap. Every tenth sample has the costly readings and a process.
func syntheticFleet(t testing.TB, gpus, seconds int, now time.Time) *ingest.Pipeline {
	t.Helper()
	pipeline, err := ingest.Open(t.Context(), ingest.Options{Dir: t.TempDir()})
	hubtest.Must(t, err)
	t.Cleanup(func() { hubtest.Must(t, pipeline.Close()) })
	_, err = pipeline.DB().ExecContext(t.Context(), fmt.Sprintf(`
		CREATE VIEW made AS SELECT g, md5((g // 8)::VARCHAR)::UUID AS source_id, 'node' || g // 8 AS host, 'GPU-' || md5(g::VARCHAR)::UUID AS gpu_uuid, g %% 8 AS device,
			make_timestamp(%[3]d) AS now FROM range(%[1]d) AS r(g);
		CREATE VIEW ticks AS SELECT source_id, gpu_uuid, device, g, s, now - to_seconds(%[2]d - 1 - s) AS ts, hash(s, g) %% 100 / 10 AS noise
			FROM (SELECT i // %[1]d AS s, i %% %[1]d AS g FROM range(%[1]d::BIGINT * %[2]d) AS r(i)) JOIN made USING (g);
		INSERT INTO raw.sources BY NAME SELECT DISTINCT source_id, host, 'agent' AS kind, 'open' AS state, now AS arrived, '{"interval_ns": 1000000000}' AS metadata FROM made;
		INSERT INTO raw.shown BY NAME SELECT DISTINCT source_id, host FROM made;
		INSERT INTO raw.ledger BY NAME SELECT DISTINCT source_id, now AS arrived FROM made;
		INSERT INTO raw.devices BY NAME SELECT source_id, gpu_uuid, device, now AS arrived, 'H100' AS name, 1980 AS max_sm_clock_mhz FROM made;
		INSERT INTO raw.gpu_samples BY NAME SELECT source_id, gpu_uuid, device, ts, ts AS arrived, if(g %% 50 = 1, 0, 100) AS util_pct, if(g %% 50 < 2, 0.5, 80 + noise) AS sm_active_pct,
			40e9 AS memory_used_bytes, 690 + noise AS power_w, 700 AS power_limit_w, if(g %% 50 = 2, 1200, 1950) + noise AS sm_clock_mhz, [0, 1, 32, 4][least(g %% 50, 3) + 1] AS event_reasons,
			5 AS pcie_generation, 16 AS pcie_width, if(s %% 10 = 0, 0, NULL) AS ecc_corrected, if(s %% 10 = 0, 0, NULL) AS ecc_uncorrected FROM ticks;
		INSERT INTO raw.gpu_processes BY NAME SELECT source_id, gpu_uuid, ts, ts AS arrived, 1 AS pid, 'u' AS user_name, g // 64 AS slurm_job FROM ticks WHERE s %% 10 = 0;
		CHECKPOINT`, gpus, seconds, now.UnixMicro()))
	hubtest.Must(t, err)
	return pipeline
}

func gpuStatuses(ctx context.Context, db *sql.DB, host string, now time.Time) (gpus []schemas.GPUStatus, err error) {
	text, err := analytics.GPUStatuses(ctx, db, host, now)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &gpus)
	return gpus, err
}

// The hub passes the rows on, so they must be what its documented type encodes to, with no null for a text.
func TestStatusHasExactlyTheFieldsOfItsType(t *testing.T) {
	now := time.Now()
	db := syntheticFleet(t, 3, 1, now).DB()
	_, err := db.ExecContext(t.Context(), "UPDATE raw.devices SET name = NULL; DELETE FROM raw.gpu_samples WHERE device = 1")
	hubtest.Must(t, err)
	text, err := analytics.GPUStatuses(t.Context(), db, "", now)
	hubtest.Must(t, err)
	var typed []schemas.GPUStatus
	var got, want []map[string]any
	hubtest.Must(t, errors.Join(json.Unmarshal(text, &typed), json.Unmarshal(text, &got)))
	again, err := json.Marshal(typed)
	hubtest.Must(t, errors.Join(err, json.Unmarshal(again, &want)))
	if diff := cmp.Diff(want, got); diff != "" || len(got) != 3 {
		t.Error(len(got), diff)
	}
}

func TestStatusHasTheLatestOfEachGPUAndMarksTheStale(t *testing.T) {
	now := time.Now()
	db := syntheticFleet(t, 11, 30, now).DB()
	_, err := db.ExecContext(t.Context(), `
		INSERT INTO raw.findings BY NAME SELECT source_id, gpu_uuid, 'a' AS finding_id, 'xid' AS rule, 'critical' AS priority FROM made WHERE g = 9;
		INSERT INTO raw.findings BY NAME SELECT source_id, host, host AS subject, 'b' AS finding_id, 'host_silent' AS rule, 'high' AS priority FROM made WHERE g = 8`)
	hubtest.Must(t, err)
	_, err = db.ExecContext(t.Context(), "UPDATE raw.gpu_samples SET event_reasons = 512 | 1024 WHERE device = 0")
	hubtest.Must(t, err)
	for _, test := range []struct {
		host  string
		later time.Duration
		want  []string
	}{
		{"node0", 0, []string{"node0 0 H100 live 0 100 [board limit, reliability limit] [u job 0] [] ", "node0 1 H100 live 0 0 [] [u job 0] [] ", "node0 2 H100 live 0 100 [heat] [u job 0] [] "}},
		{"NODE1", time.Minute, []string{
			"node1 0 H100 stale 60 0 [] [] [host_silent] high", "node1 1 H100 stale 60 0 [] [] [xid, host_silent] critical", "node1 2 H100 stale 60 0 [] [] [host_silent] high",
		}},
	} {
		gpus, err := gpuStatuses(t.Context(), db, test.host, now.Add(test.later))
		hubtest.Must(t, err)
		var got []string
		for _, g := range gpus[:3] {
			got = append(got, fmt.Sprintf("%s %d %s %s %v %v [%s] [%s] [%s] %s", g.Host, g.Device.V, g.Name, g.State, g.SilentS.V, g.UtilPct.V, g.ThrottledBy, g.Users, g.Findings, g.Priority))
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAStaleGPUHasAnAgeOnlyOnceItsAgentIsSilentToo(t *testing.T) {
	now := time.Now()
	db := syntheticFleet(t, 2, 1, now).DB()
	_, err := db.ExecContext(t.Context(), `
		DELETE FROM raw.gpu_samples WHERE device = 1;
		UPDATE raw.sources SET metadata = '{"interval_ns": 60000000000}'`)
	hubtest.Must(t, err)
	for later, want := range map[time.Duration][2]schemas.Opt[float64]{
		40 * time.Second: {schemas.Some(40.0), {}},
		3 * time.Minute:  {schemas.Some(180.0), schemas.Some(180.0)},
	} {
		gpus, err := gpuStatuses(t.Context(), db, "", now.Add(later))
		hubtest.Must(t, err)
		if len(gpus) != 2 || gpus[1].State != "stale" || gpus[0].SilentS != want[0] || gpus[1].SilentS != want[1] {
			t.Errorf("after %s the ages should be %v: %+v", later, want, gpus)
		}
	}
}

func TestStatusListsLostGPUsAndMarksEachGPUOfAFinding(t *testing.T) {
	now := time.Now()
	db := syntheticFleet(t, 24, 1, now).DB()
	// node0 lost GPU 7 before its agent began. An earlier agent lost GPU 7 of node1, which is still gone, and of node2, which has been replaced.
	_, err := db.ExecContext(t.Context(), `
		CREATE VIEW earlier AS SELECT * REPLACE (md5(host)::UUID AS source_id, if(g = 23, 'GPU-replaced', gpu_uuid) AS gpu_uuid, now - INTERVAL 1 HOUR AS now) FROM made WHERE g >= 8;
		DELETE FROM raw.devices WHERE gpu_uuid IN (SELECT gpu_uuid FROM made WHERE g IN (7, 15));
		DELETE FROM raw.gpu_samples WHERE gpu_uuid IN (SELECT gpu_uuid FROM made WHERE g IN (7, 15));
		INSERT INTO raw.sources BY NAME SELECT DISTINCT source_id, host, 'agent' AS kind, 'closed' AS state, now AS arrived FROM earlier;
		INSERT INTO raw.shown BY NAME SELECT DISTINCT source_id, host FROM earlier;
		INSERT INTO raw.ledger BY NAME SELECT DISTINCT source_id, now AS arrived FROM earlier;
		INSERT INTO raw.devices BY NAME SELECT source_id, gpu_uuid, device, now AS arrived FROM earlier;
		INSERT INTO raw.gpu_events BY NAME SELECT source_id, gpu_uuid, device, 'lost' AS kind, now AS ts, now AS arrived FROM earlier WHERE device = 7;
		INSERT INTO raw.gpu_events BY NAME SELECT source_id, device, 'lost' AS kind, now AS ts, now AS arrived FROM made WHERE g = 7;
		INSERT INTO raw.findings BY NAME SELECT source_id, host, 'node0:7' AS subject, 'a' AS finding_id, 'gpu_lost' AS rule, 'critical' AS priority FROM made WHERE g = 7;
		INSERT INTO raw.findings BY NAME SELECT min(source_id) AS source_id, string_agg(gpu_uuid, ',') AS gpu_uuids, 'u, job' AS subject, 'b' AS finding_id, 'idle_allocated' AS rule, 'low' AS priority
			FROM made WHERE g IN (1, 10)`)
	hubtest.Must(t, err)
	gpus, err := gpuStatuses(t.Context(), db, "", now)
	hubtest.Must(t, err)
	var got []string
	for _, g := range gpus {
		if g.State != "live" || g.Findings != "" {
			got = append(got, fmt.Sprintf("%s %d %s [%s]", g.Host, g.Device.V, g.State, g.Findings))
		}
	}
	want := []string{"node0 1 live [idle_allocated]", "node0 7 stale [gpu_lost]", "node1 2 live [idle_allocated]", "node1 7 stale []"}
	if diff := cmp.Diff(want, got); diff != "" || len(gpus) != 24 {
		t.Error(len(gpus), diff)
	}
}

// The plain scan is the baseline: the cheapest possible pass over the samples. With GPUDYNO_BENCH_GPUS=10000, filling the tables takes minutes.
func BenchmarkAnHourOfAFleet(b *testing.B) {
	gpus, err := strconv.Atoi(os.Getenv("GPUDYNO_BENCH_GPUS"))
	if err != nil {
		gpus = 1000
	}
	now := time.Now()
	db := syntheticFleet(b, gpus, 3600, now).DB()
	b.Run("scan", func(b *testing.B) {
		for b.Loop() {
			_, err := db.ExecContext(b.Context(), "SELECT max(u) FROM (SELECT avg(util_pct) AS u FROM gpu_samples GROUP BY gpu_uuid, date_trunc('minute', ts))")
			hubtest.Must(b, err)
		}
	})
	b.Run("rules", func(b *testing.B) {
		for b.Loop() {
			r, err := analytics.Analyze(b.Context(), db, schemas.ReportRequest{Scope: schemas.Scope{From: now.Add(-time.Hour), To: now}, Thresholds: map[string]float64{"silent_ns": 1e15}})
			if err != nil || len(r.Findings) != 3 || r.Sampled.GPUHours.V != float64(gpus) {
				b.Fatalf("%s, of %+v: %v", r.Summary, r.Sampled, err)
			}
		}
	})
	b.Run("top", func(b *testing.B) {
		for b.Loop() {
			if status, err := gpuStatuses(b.Context(), db, "", now); err != nil || len(status) != gpus || status[0].State != "live" {
				b.Fatal(len(status), err)
			}
		}
	})
}

package dcgm_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/dcgm"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/promwrite"
	"github.com/gpudyno/gpudyno/schemas"
)

// The history starts at 22:00 UTC and lasts four hours, so it crosses midnight. Prometheus was down for its second hour.
var historyStart = time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC)

// startWithHistory runs a Prometheus that has scraped two hosts of two GPUs every 30 s, and allows only small queries.
func startWithHistory(t *testing.T) *url.URL {
	hubtest.NeedProgram(t, "promtool")
	var text strings.Builder
	for name, value := range map[string]int{"GPU_UTIL": 0, "POWER_USAGE": 70, "FB_USED": 9000, "XID_ERRORS": 79} {
		for gpu := range 4 {
			for second := int64(7); second < 4*3600; second += 30 {
				if second/3600 != 1 && (name != "XID_ERRORS" || gpu == 3 && second > 9000) {
					fmt.Fprintf(&text, "DCGM_FI_DEV_%s{Hostname=\"node%d\",gpu=\"%d\",UUID=\"GPU-%d\",hpc_job=\"7\"} %d %d\n", name, gpu/2, gpu%2, gpu, value, historyStart.Unix()+second)
				}
			}
		}
	}
	dir := t.TempDir()
	input := filepath.Join(dir, "history.txt")
	hubtest.Must(t, os.WriteFile(input, []byte(text.String()+"# EOF\n"), 0o600))
	if out, err := exec.Command("promtool", "tsdb", "create-blocks-from", "openmetrics", input, filepath.Join(dir, "data")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	address, err := url.Parse(hubtest.Prometheus(t, dir, "", "--query.max-samples=300"))
	hubtest.Must(t, err)
	return address
}

func TestBackfillFromARealPrometheus(t *testing.T) {
	forward := httputil.NewSingleHostReverseProxy(startWithHistory(t))
	var queries, failAt atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch isQuery := strings.HasSuffix(r.URL.Path, "query_range"); {
		case password != "hunter2" && r.Header.Get("Authorization") != "Bearer hunter3":
			w.WriteHeader(http.StatusUnauthorized)
		case isQuery && queries.Add(1) == failAt.Load():
			w.WriteHeader(http.StatusNotFound)
		case isQuery && queries.Load() == 2:
			w.WriteHeader(http.StatusBadGateway) // retried
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	defer proxy.Close()
	c := hubtest.Open(t)
	backfill := dcgm.Backfill{
		URL:  strings.Replace(proxy.URL, "//", "//ann:hunter2@", 1) + "/graph?key=hunter4",
		From: historyStart.AddDate(0, -3, 0), To: historyStart.AddDate(0, 1, 0), Step: time.Minute,
	}
	fail := func(b dcgm.Backfill, want string) {
		t.Helper()
		_, err := b.Import(t.Context(), c)
		if hubtest.WantError(t, err, want); strings.Contains(fmt.Sprint(err), "hunter") {
			t.Errorf("the error has a secret: %v", err)
		}
	}
	for address, want := range map[string]string{
		strings.Replace(backfill.URL, "hunter2", "hunter", 1):    "401",
		strings.Replace(backfill.URL, "hunter2", "hunter/2", 1):  "special characters",
		strings.Replace(backfill.URL, "hunter2", "12/hunter", 1): "special characters",
		strings.Replace(backfill.URL, "/graph", "/wrong", 1):     "check the URL",
	} {
		wrong := backfill
		wrong.URL = address
		fail(wrong, want)
	}
	nothing := backfill
	nothing.Match = `Hostname="none"`
	fail(nothing, "it has no readings")
	nothing.Match = "gpu=0"
	fail(nothing, "--match must look like")

	// Stop in the third hour, and continue with a token instead of the password.
	queries.Store(0)
	backfill.Progress = func(_ string, done, _ int64) {
		if backfill.From.Add(time.Duration(done)*time.Millisecond).After(historyStart.Add(130*time.Minute)) && failAt.Load() == 0 {
			failAt.Store(queries.Load() + 1)
		}
	}
	fail(backfill, "the same command continues")
	hubtest.Expect(t, c, "SELECT count(*) BETWEEN 280 AND 719 FROM gpu_samples", "true")
	backfill.URL, backfill.Token = proxy.URL, "hunter3"
	result, err := backfill.Import(t.Context(), c)
	if err != nil || result.Status != schemas.SourceStored || result.Run != "prometheus-127.0.0.1" {
		t.Fatalf("got %+v, %v", result, err)
	}
	hubtest.Expect(t, c, "SELECT count(*), count(DISTINCT (gpu_uuid, ts)), count(util_pct + power_w + memory_used_bytes) FROM gpu_samples", "720 720 720")
	hubtest.Expect(t, c, "SELECT host, device, xid, strftime(ts, '%H:%M') FROM gpu_events", "node1 1 79 00:31")
	hubtest.Expect(t, c, "SELECT count(*) FROM sources AS s WHERE s::VARCHAR LIKE '%hunter%'", "0")

	before := queries.Load()
	if result, err = backfill.Import(t.Context(), c); err != nil || result.Status != schemas.SourceDuplicate || queries.Load() != before {
		t.Errorf("a third import made %d queries, and gave %+v, %v", queries.Load()-before, result, err)
	}
	// Another selection is fetched again, and its samples are recognized.
	backfill.Match, backfill.Step = `{Hostname="node0"}`, 30*time.Second
	backfill.From, backfill.To = historyStart.Add(10*time.Minute), historyStart.Add(50*time.Minute)
	_, err = backfill.Import(t.Context(), c)
	hubtest.Must(t, err)
	report, err := c.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{From: historyStart.AddDate(0, 0, -20), To: historyStart.AddDate(0, 0, 1)}})
	hubtest.Must(t, err)
	if text := fmt.Sprint(report.Findings); !strings.Contains(text, "Slurm job 7 held 4 GPUs on 2 hosts idle") || !strings.Contains(text, "That is 12") {
		t.Errorf("got %s", text)
	}
}

// A job ends 20 s into a step, and Prometheus marks its series as stale.
func TestBackfillDoesNotMixAJobWithWhatFollowed(t *testing.T) {
	address := hubtest.Prometheus(t, t.TempDir(), "", "--web.enable-remote-write-receiver")
	var r promwrite.Request
	for second := 5; second < 180; second += 15 {
		write := func(job string, util, used, free float64) {
			for name, value := range map[string]float64{"GPU_UTIL": util, "FB_USED": used, "FB_FREE": free} {
				r.Add(historyStart.UnixMilli()+1000*int64(second), value, promwrite.Labels("UUID", "g", "__name__", "DCGM_FI_DEV_"+name, "hpc_job", job))
			}
		}
		if second < 80 {
			write("7", 100, 70, 10)
		} else {
			write("8", 0, 1, 79)
		}
		if stale := math.Float64frombits(0x7ff0000000000002); second == 80 {
			write("7", stale, stale, stale)
		}
	}
	if status, text := hubtest.Request(t, "POST", address+"/api/v1/write", string(r.Take()), func(*http.Request) {}); status != http.StatusNoContent {
		t.Fatal(status, text)
	}
	c := hubtest.Open(t)
	_, err := dcgm.Backfill{URL: address, From: historyStart, To: historyStart.Add(time.Hour), Step: time.Minute}.Import(t.Context(), c)
	hubtest.Must(t, err)
	hubtest.Expect(t, c, `SELECT minute(ts), slurm_job, util_pct::INTEGER, memory_total_bytes // 1048576 FROM gpu_samples JOIN gpu_processes USING (gpu_uuid, ts) ORDER BY ALL`,
		"1 7 100 80; 2 8 0 80; 3 8 0 80")

	// Under another name the same server adds no run, so that deleting the history lets either name import it anew.
	other := dcgm.Backfill{URL: strings.Replace(address, "127.0.0.1", "localhost", 1), From: historyStart, To: historyStart.Add(time.Hour), Step: time.Minute}
	result, err := other.Import(t.Context(), c)
	if err != nil || result.Run != "prometheus-127.0.0.1" {
		t.Fatalf("got %+v, %v", result, err)
	}
	runs, err := c.Runs(t.Context())
	if err != nil || len(runs) != 1 {
		t.Fatalf("the runs are %+v, %v", runs, err)
	}
	hubtest.Store(t, c, schemas.Source{Kind: "delete"}, func(s *collector.Source) error {
		return collector.Publish(t.Context(), s, schemas.Deletion{TS: time.Now(), RunID: runs[0].RunID.String()})
	})
	_, err = other.Import(t.Context(), c)
	hubtest.Must(t, err)
	hubtest.Expect(t, c, "SELECT run, count(*) FROM gpu_samples GROUP BY run", "prometheus-localhost 3")
}

package remotewrite_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/promwrite"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	gpus, scrapes = 4, 80
	// These are the scrapes at which the job changes, GPU 1 gets an XID, and GPU 2 has no power reading.
	newJobAt, xidAt, noPowerAt = 30, 40, 50
)

// exporter serves readings that give the number of the scrape, and fails after the last scrape.
func exporter(count *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		n := count.Add(1)
		if n > scrapes {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		for gpu := range gpus {
			labels := fmt.Sprintf(`gpu="%d",UUID="GPU-%[1]d",modelName="NVIDIA A100",Hostname="node1",hpc_job="%d"`, gpu, 100+min(n/newJobAt, 1))
			power := fmt.Sprint(100 + n)
			if n == noPowerAt && gpu == 2 {
				power = "NaN"
			}
			fmt.Fprintf(w, "DCGM_FI_DEV_GPU_UTIL{%s} %d\nDCGM_FI_DEV_POWER_USAGE{%[1]s} %[3]s\nDCGM_FI_DEV_FB_USED{%[1]s} %[2]d\nDCGM_FI_DEV_GPU_TEMP{%[1]s} %[2]d\n", labels, n, power)
			if n >= xidAt && gpu == 1 {
				fmt.Fprintf(w, "DCGM_FI_DEV_XID_ERRORS{%s,err_code=\"48\"} 48\n", labels)
			}
		}
	}
}

func cell(t *testing.T, c *client.Client, query string) string {
	t.Helper()
	result, err := c.SQL(t.Context(), schemas.Query{SQL: query})
	hubtest.Must(t, err)
	return result.Rows[0][0].String()
}

// A real Prometheus sends in four queues through a proxy that loses some answers, and the hub restarts on the way.
func TestRealPrometheusLosesAndRepeatsNothing(t *testing.T) {
	dir := t.TempDir()
	var target atomic.Pointer[url.URL]
	start := func() (*client.Client, func()) {
		address, stop := hubtest.Start(t, func(o *hub.Options) { o.Dir = dir })
		target.Store(&url.URL{Scheme: "http", Host: address})
		return hubtest.Dial(t, client.Options{URL: address, Token: hubtest.AdminToken}), stop
	}
	c, stop := start()
	token := hubtest.IssueToken(t, c, schemas.RoleAgent)
	var scraped, answers, refused atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target.Load()) },
		ModifyResponse: func(r *http.Response) error {
			if answers.Add(1)%5 == 0 && r.StatusCode == http.StatusOK {
				r.StatusCode = http.StatusBadGateway
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			refused.Add(1)
			w.WriteHeader(http.StatusBadGateway)
		},
	})
	t.Cleanup(proxy.Close)
	source := httptest.NewServer(exporter(&scraped))
	t.Cleanup(source.Close)
	// A scrape's timeout cannot be longer than its interval. If a busy machine misses it, that scrape has no samples.
	prometheus := hubtest.Prometheus(t, t.TempDir(), fmt.Sprintf(`
scrape_configs: [{job_name: dcgm, scrape_interval: 250ms, static_configs: [{targets: [%q]}]}]
remote_write:
  - url: %s/api/v1/write
    authorization: {credentials: %q}
    queue_config: {min_shards: 4, max_shards: 4, max_samples_per_send: 7, batch_send_deadline: 300ms, max_backoff: 500ms}
`, source.Listener.Addr(), proxy.URL, token.Secret))

	hubtest.Eventually(t, "the first rows are stored", func() bool { return cell(t, c, "SELECT count(*) > 0 FROM gpu_samples") == "true" })
	hubtest.Eventually(t, "top shows the GPUs and their job", func() bool {
		shown, err := c.GPUs(t.Context(), "node1")
		return err == nil && len(shown) == gpus && shown[0].State == "live" && shown[0].Name == "NVIDIA A100" && strings.HasPrefix(shown[0].Users, "job 10")
	})
	stop()
	hubtest.Eventually(t, "Prometheus has had to retry", func() bool { return refused.Load() > 8 })
	c, _ = start()

	hubtest.Eventually(t, "the exporter is down", func() bool { return scraped.Load() > scrapes+1 })
	// Prometheus's own count and sum of the readings are what the hub must have.
	ask := func(query string) string {
		_, text := hubtest.Request(t, "GET", prometheus+"/api/v1/query?query="+url.QueryEscape(query), "", func(*http.Request) {})
		parts := strings.Split(text, `"`)
		return parts[len(parts)-2]
	}
	want := ask("sum(count_over_time(DCGM_FI_DEV_GPU_UTIL[1h]))") + " " + ask("sum(sum_over_time(DCGM_FI_DEV_GPU_UTIL[1h]))")
	const got = "SELECT concat(count(*), ' ', sum(util_pct)::BIGINT) FROM gpu_samples"
	hubtest.Eventually(t, "the hub's count and sum are "+want, func() bool { return cell(t, c, got) == want })
	hubtest.Expect(t, c, fmt.Sprintf(`SELECT count(*) FROM gpu_samples WHERE (power_w, memory_used_bytes, temperature_c, host, gpu_uuid) IS DISTINCT FROM
		(CASE WHEN (util_pct, device) <> (%d, 2) THEN 100 + util_pct END, util_pct * 1048576, util_pct, 'node1', 'GPU-' || device)`, noPowerAt), "0")
	hubtest.Expect(t, c, fmt.Sprintf(`SELECT bool_and(slurm_job IS NOT DISTINCT FROM CASE WHEN util_pct < %d THEN '100' ELSE '101' END)
		FROM gpu_samples LEFT JOIN gpu_processes USING (gpu_uuid, ts)`, newJobAt), "true")
	hubtest.Expect(t, c, "SELECT gpu_uuid, xid FROM gpu_events", "GPU-1 48")
	hubtest.Expect(t, c, "SELECT DISTINCT kind, publisher, dropped FROM sources WHERE host = 'node1'", "remote_write "+token.ID+" 0")
}

func TestStatusTellsPrometheusWhetherToRetry(t *testing.T) {
	address, _ := hubtest.Start(t, nil)
	body := func(at time.Time, labels ...string) string {
		var r promwrite.Request
		r.Add(at.UnixMilli(), 1, promwrite.Labels(labels...))
		return string(r.Take())
	}
	const name, util = "__name__", "DCGM_FI_DEV_GPU_UTIL"
	good := body(time.Now(), name, util, "UUID", "g")
	for _, test := range []struct {
		body, header, value string
		status              int
		text                string
	}{
		{good, "Content-Type", "application/x-protobuf", 200, ""},
		{body(time.Now(), name, "up"), "Content-Encoding", "snappy", 200, ""},
		{good, "Content-Type", "application/x-protobuf;proto=io.prometheus.write.v2.Request", 415, "remote write 1.0"},
		{good, "Content-Encoding", "zstd", 415, "snappy"},
		{good[:len(good)-3], "", "", 400, "Snappy"},
		{"\x02\x04\x0a\x7f", "", "", 400, "not a WriteRequest"},
		{body(time.Now(), name, util), "", "", 400, "no UUID label"},
		{body(time.Now(), name, util, "UUID", strings.Repeat("g", 2000)), "", "", 400, "longer than 1024"},
		{body(time.Now().Add(2*time.Hour), name, util, "UUID", "g"), "", "", 400, "check both clocks"},
		{string(binary.AppendUvarint(nil, 1<<30)), "", "", 413, "32 MiB"},
		{body(time.Now(), name, util, "UUID", "g", "note", strings.Repeat("x", 1<<20)), "", "", 413, "768 KiB"},
	} {
		status, text := hubtest.Request(t, "POST", "http://"+address+"/api/v1/write", test.body, func(r *http.Request) {
			if r.Header.Set("Authorization", "Bearer "+hubtest.AdminToken); test.header != "" {
				r.Header.Set(test.header, test.value)
			}
		})
		if status != test.status || !strings.Contains(text, test.text) {
			t.Errorf("want %d %s; got %d %s", test.status, test.text, status, text)
		}
	}
}

func TestFullFolderAsksForARetry(t *testing.T) {
	address, _ := hubtest.Start(t, func(o *hub.Options) { o.Retention = &ingest.Retention{MaxBytes: 1} })
	c := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.AdminToken})
	hubtest.Store(t, c, schemas.Source{Kind: "smi", Run: "log"}, func(s *collector.Source) error {
		return collector.Publish(t.Context(), s, schemas.GPUSample{TS: time.Now()})
	})
	var r promwrite.Request
	r.Add(time.Now().UnixMilli(), 1, promwrite.Labels("__name__", "DCGM_FI_DEV_GPU_UTIL", "UUID", "g"))
	status, text := hubtest.Request(t, "POST", "http://"+address+"/api/v1/write", string(r.Take()), func(r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+hubtest.AdminToken)
	})
	if status != http.StatusServiceUnavailable || !strings.Contains(text, "--max-disk") {
		t.Errorf("got %d %s", status, text)
	}
}

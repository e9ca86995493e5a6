package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/ingest"
	server "github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func load(t *testing.T, args string) (string, error) {
	var out strings.Builder
	c := command(&out)
	c.SetArgs(strings.Fields(args))
	err := c.ExecuteContext(t.Context())
	return out.String(), err
}

func TestFleetIsStoredCompletelyAndItsFaultsAreFound(t *testing.T) {
	t.Setenv("GPUDYNO_TOKEN", "")
	address := hubtest.Serve(t, server.Options{Options: ingest.Options{Dir: t.TempDir()}})
	out, err := load(t, fmt.Sprintf("--hub %s --hosts 5 --gpus 2 --interval 500ms --backfill 1m --for 1s --hub-pid %d", address, os.Getpid()))
	hubtest.Must(t, err)
	for _, want := range []string{
		`gpu_samples: sent 1220 rows, checksum \d+; stored 1220 rows`, `sample to queryable: median .* of 10 batches`,
		`dashboard, top, .*; 0 errors`, `dashboard, chart, .*; 0 errors`, `receiver over .* [1-9]\d* MB at its peak`,
	} {
		if !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}

	h, err := newHub(options{hub: address})
	hubtest.Must(t, err)
	defer h.reader.Close()
	hubtest.Expect(t, h.reader, "SELECT count(*), min(host), bool_and((metadata->>'synthetic')::BOOLEAN) FROM sources WHERE kind = 'agent'", "5 synthetic-0001 true")
	hubtest.Expect(t, h.reader, "SELECT DISTINCT name FROM devices", "Synthetic H100")
	expectFleetFindings(t, address)

	// The check fails if a single reading differs from what was sent.
	from := newHost(0, options{gpus: 1, interval: time.Second})
	l, err := h.connect(t.Context(), from)
	hubtest.Must(t, err)
	a, now := &agent{host: from, connection: l}, time.Now()
	a.sample(&a.batch, now)
	changed := a.batch.samples[0]
	hubtest.Must(t, a.flush(t.Context()))
	hubtest.Must(t, a.close(t.Context()))
	claim := sent{samples: a.samples, processes: a.processes, from: now, to: now}
	hubtest.Must(t, h.verify(t.Context(), claim, io.Discard))
	changed.PowerW.V += 0.001
	claim.samples = tally{}
	claim.samples.count(now, readings(&changed))
	if h.verify(t.Context(), claim, io.Discard) == nil {
		t.Error("a changed reading passes the check")
	}
}

func TestTheSeedDecidesTheReadings(t *testing.T) {
	first := func(seed uint64) []schemas.GPUSample {
		var b batch
		newHost(0, options{gpus: 2, interval: time.Second, seed: seed}).sample(&b, time.Unix(1, 0))
		return b.samples
	}
	if diff := cmp.Diff(first(1), first(1)); diff != "" || first(1)[0].PowerW == first(2)[0].PowerW {
		t.Errorf("one seed gives two sets of readings, or two give one: %s", diff)
	}
}

func TestWrongFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"": "[hub victoria]", "--hosts 0": "--hosts must", "--interval 1ms": "--interval must", "--for 0": "at least --interval",
		"--poll -1s": "negative", "--victoria-format csv": "influx or remote-write",
	} {
		if args != "" {
			args += " --hub ftp://"
		}
		if _, err := load(t, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestRemoteWriteIsStoredCompletelyAndItsFaultsAreFound(t *testing.T) {
	t.Setenv("GPUDYNO_TOKEN", "")
	address := hubtest.Serve(t, server.Options{Options: ingest.Options{Dir: t.TempDir()}})
	out, err := load(t, "--hub "+address+" --remote-write 3 --hosts 5 --gpus 2 --interval 1s --backfill 1m --for 1s")
	hubtest.Must(t, err)
	if !regexp.MustCompile(`gpu_samples: sent 610 rows, checksum \d+; stored 610 rows`).MatchString(out) {
		t.Error(out)
	}
	expectFleetFindings(t, address)
}

// expectFleetFindings checks that the rules find the faults of the first five hosts, and nothing else.
func expectFleetFindings(t *testing.T, address string) {
	t.Helper()
	c := hubtest.Dial(t, client.Options{URL: address})
	report, err := c.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{From: time.Now().Add(-time.Hour)}})
	hubtest.Must(t, err)
	found := map[string]bool{}
	for _, finding := range report.Findings {
		found[finding.Rule] = true
	}
	if diff := cmp.Diff(map[string]bool{"idle_allocated": true, "hollow_utilization": true, "throttled": true}, found); diff != "" {
		t.Error(diff)
	}
}

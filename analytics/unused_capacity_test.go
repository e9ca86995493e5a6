package analytics_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestCapacityThatStandsUnusedIsNamed(t *testing.T) {
	const day = 24 * 3600
	f := newFleet(t)
	f.began = f.began.Add(-30 * day * time.Second)
	store := func(host string, gpus int32, sample func(*telemetry)) {
		f.store(host, func(m *telemetry) {
			for m.Metadata, m.every, m.model = "", 10*time.Minute, "NVIDIA H100"; m.gpu < gpus; m.gpu, m.at = m.gpu+1, f.began {
				sample(m)
			}
		})
	}
	store("forgotten", 4, func(m *telemetry) { m.sampleFor(30*day, free) })
	store("seldom", 1, func(m *telemetry) { m.sampleFor(day).sampleFor(4*day, free) })
	store("office hours", 1, func(m *telemetry) {
		for range 30 {
			m.sampleFor(day/3).sampleFor(2*day/3, free)
		}
	})
	store("new", 1, func(m *telemetry) { m.sampleFor(day/2, free) })
	store("held", 1, func(m *telemetry) { m.sampleFor(2*day, held) })
	store("not measured", 1, func(m *telemetry) {
		m.sampleFor(2*day, free, func(s *schemas.GPUSample) { s.UtilPct = schemas.Opt[float64]{} })
	})
	want := []string{
		"high: 4 GPUs on forgotten stood unused for 100% of the time sampled. That is 2880 GPU-hours of NVIDIA H100.",
		"low: GPU 0 on seldom stood unused for 80.0% of the time sampled. That is 96 GPU-hours of NVIDIA H100.",
	}
	for range 2 {
		var got []string
		found, _ := findingOf(report(t, f.Client, f.window()), "unused_capacity")
		for _, c := range found.Cases {
			got = append(got, fmt.Sprint(c.Priority, ": ", c.Evidence))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		hubtest.Must(t, f.Backup(t.Context(), io.Discard))
	}
	if r := report(t, f.Client, schemas.Scope{From: f.began.Add(20 * day * time.Second), To: f.began.Add((20*day + 3*3600) * time.Second)}); len(r.Findings) > 0 {
		t.Errorf("in three hours: %s", r.Summary)
	}
}

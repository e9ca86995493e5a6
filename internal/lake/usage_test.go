package lake

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/schemas"
)

// usageInLake has DuckDB stand in for Trino.
func (h *testHub) usageInLake(request schemas.UsageRequest, now time.Time, sites ...schemas.SiteAge) schemas.Usage {
	h.Helper()
	tables := "WITH nothing AS (SELECT 1)"
	for _, name := range []string{"usage_sources", "usage_gpus", "usage_unpacked", "usage_allocations", "sample_hours", "sample_minutes"} {
		relation, files := h.download(h.load(name))
		if files == 0 {
			h.Fatal("the lake has no " + name)
		}
		tables += ", " + name + " AS (FROM " + relation + ")"
	}
	scan := func(ctx context.Context, query string, use func() error, cells ...any) error {
		rows, err := h.DB().QueryContext(ctx, tables+" "+query)
		must(h, err)
		defer rows.Close()
		for rows.Next() {
			must(h, rows.Scan(cells...))
			must(h, use())
		}
		return rows.Err()
	}
	request.AllSites = true
	usage, err := analytics.UsageOfSites(h.Context(), scan, sites, request, now)
	must(h, err)
	return usage
}

func TestUsageOfSitesIsThatOfTheirHubs(t *testing.T) {
	s, now := newTestStore(t), noon().Add(time.Hour)
	old, east := s.startHub(ingest.Options{}), s.startHub(ingest.Options{Site: "east"})
	// Before format 5, minutes were archived without their hours.
	old.fill()
	old.archive()
	_, err := old.DB().ExecContext(t.Context(), "DELETE FROM raw.archive WHERE table_name = 'sample_hours'; UPDATE raw.archive SET format = 4")
	must(t, err)
	old.sample()
	old.archive()
	east.fill()
	east.archive()
	east.sample()
	east.copy()
	old.copy()
	if old.inLake("usage_unpacked", "count(last_ns)") != "1" {
		t.Fatal("the old folder has only packed minutes")
	}
	request := schemas.UsageRequest{From: noon().Add(-time.Hour), Price: "2", KWhPrice: schemas.Some(0.3)}
	for _, h := range []*testHub{old, east} {
		for _, request.By = range []schemas.UsageGrouping{schemas.ByUser, schemas.ByModel} {
			want, err := analytics.Usage(t.Context(), h.DB(), request, now)
			must(t, err)
			got := h.usageInLake(request, now, schemas.SiteAge{Site: h.Site(), AsOf: now})
			if diff := cmp.Diff(want.Rows, got.Rows) + cmp.Diff(want.Trend, got.Trend); diff != "" || want.Total.EnergyKWh == 0 {
				t.Errorf("%s by %s, with %+v: %s", h.Site(), request.By, want.Total, diff)
			}
		}
	}

	// Two sites have a host, a GPU and a job of the same names.
	west := s.startHub(ingest.Options{Site: "west"})
	west.fill()
	west.copy()
	both := []schemas.SiteAge{{Site: "east", AsOf: now}, {Site: "west", AsOf: noon().Add(30 * time.Minute)}}
	request.User = "ann"
	for by, want := range map[schemas.UsageGrouping][]string{schemas.ByUser: {"ann"}, schemas.ByHost: {"east/node1", "west/node1"}, schemas.BySite: {"east", "west"}} {
		request.By = by
		got := east.usageInLake(request, now, both...)
		var names []string
		for _, row := range got.Rows {
			names = append(names, row.Name)
		}
		if !cmp.Equal(names, want) || got.Total.Jobs != 2 || got.Total.GPUHours != 0.03333 {
			t.Errorf("by %s: %+v", by, got.Rows)
		}
		if note := got.Notes[len(got.Notes)-1]; note != (schemas.Note{Incomplete: true, Text: "The lake has the site west only up to 2026-03-01 12:30 +00:00."}) {
			t.Errorf("the last note is %+v", note)
		}
	}
}

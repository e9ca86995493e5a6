package alerts_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hub/alerts"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestWebhookNamesTheOwnerOfRunningWasteOnce(t *testing.T) {
	posted := make(chan schemas.Alert, 64)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post struct{ Findings []schemas.Alert }
		if err := json.NewDecoder(r.Body).Decode(&post); err != nil {
			t.Error(err)
		}
		for _, finding := range post.Findings {
			posted <- finding
		}
	}))
	defer receiver.Close()
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for range want {
			a := <-posted
			got = append(got, fmt.Sprintf("%s %s/%s/%s: %s", a.Rule, a.User, a.Account, a.JobID, a.Evidence))
		}
		slices.Sort(got)
		if !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Fatal(cmp.Diff(want, got))
		}
	}
	dir, now := t.TempDir(), time.Now()
	start, holding := now.Add(-3*time.Hour), hubtest.Idle(180)
	holding.MemoryGB = 40
	folder := hubtest.OpenFolder(t, dir)
	running := func(id string, gpus ...[]hubtest.Load) schemas.JobRecord {
		hubtest.Node{Host: "n" + id, Start: start, GPUs: gpus}.Store(t, folder.Client)
		return hubtest.StillRunning(hubtest.SlurmJob(id, "n"+id, int32(len(gpus)), start, 180))
	}
	busy, idle := []hubtest.Load{hubtest.Busy(180)}, []hubtest.Load{hubtest.Idle(180)}
	wasteful, young, ended := running("1", busy, idle), running("4", idle), running("5", idle)
	young.Start, ended.End, ended.State = now.Add(-30*time.Minute), ended.TS, "COMPLETED"
	hubtest.StoreJobs(t, folder.Client, wasteful, running("2", []hubtest.Load{holding}), running("3", []hubtest.Load{hubtest.Idle(120), hubtest.Busy(60)}), young, ended)
	hubtest.Must(t, folder.Close())
	checks := alerts.Options{Interval: time.Millisecond, Window: 15 * time.Minute, Webhook: receiver.URL, WebhookPriority: schemas.PriorityMedium}
	serve := func() (stop func()) {
		_, stop = hubtest.Start(t, func(o *hub.Options) { o.Dir, o.Token, o.Alerts = dir, "", checks })
		return stop
	}

	// Job 2 wastes its GPU by two rules, and is named once.
	stop := serve()
	expect("idle_allocated alice/lab/2: Slurm job 2 of user alice held GPU 0 on n2 idle",
		"unused_gpus alice/lab/1: Slurm job 1 of user alice has wasted GPUs for the last 60.0 min. The job left 1 of its 2 GPUs unused")
	stop()

	// The finding of job 1 has closed, and opens again after the restart. Had it been posted, it would come with job 6 or before.
	folder = hubtest.OpenFolder(t, dir)
	open, err := folder.Findings(t.Context(), time.Time{})
	hubtest.Must(t, err)
	first := open[slices.IndexFunc(open, func(a schemas.Alert) bool { return a.JobID == "1" })]
	first.Closed, first.Revision = time.Now(), first.Revision+1
	hubtest.Store(t, folder.Client, schemas.Source{Kind: "findings"}, func(s *collector.Source) error { return collector.Publish(t.Context(), s, first) })
	hubtest.StoreJobs(t, folder.Client, running("6", []hubtest.Load{hubtest.Using(180, 8, 6)}))
	hubtest.Must(t, folder.Close())
	stop = serve()
	expect("low_gpu_use alice/lab/6: Slurm job 6 of user alice has wasted")
	folder = hubtest.OpenFolder(t, dir)
	defer folder.Close()
	hubtest.Node{Host: "n3", Events: []schemas.GPUEvent{{TS: time.Now(), UUID: "GPU-n3-0", Kind: schemas.EventXID, XID: schemas.Some[int32](79)}}}.Store(t, folder.Client)
	if fault := <-posted; fault.JobID != "3" || !strings.HasSuffix(fault.Evidence, "Slurm job 3 of user alice has had this GPU meanwhile.") {
		t.Errorf("got %+v, want the XID of job 3", fault)
	}
	stop()
	hubtest.Expect(t, folder.Client, "SELECT job_id, rule, closed IS NULL FROM findings ORDER BY ALL",
		"1 unused_gpus false; 1 unused_gpus true; 2 idle_allocated true; 2 unused_gpus true; 3 xid true; 6 low_gpu_use true")
}

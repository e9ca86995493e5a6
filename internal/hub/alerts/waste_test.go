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

// receiveFindings returns the URL of a webhook that passes on the findings that it gets.
func receiveFindings(t *testing.T, posted chan<- schemas.Alert) string {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post struct {
			Findings []schemas.Alert
			Omitted  int
		}
		if err := json.NewDecoder(r.Body).Decode(&post); err != nil || post.Omitted > 0 {
			t.Errorf("%d findings are omitted: %v", post.Omitted, err)
		}
		for _, finding := range post.Findings {
			posted <- finding
		}
	}))
	t.Cleanup(receiver.Close)
	return receiver.URL
}

func TestWebhookNamesTheOwnerOfRunningWasteOnce(t *testing.T) {
	posted := make(chan schemas.Alert, 64)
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
	checks := alerts.Options{Interval: time.Millisecond, Window: 15 * time.Minute, Webhook: receiveFindings(t, posted), WebhookPriority: schemas.PriorityMedium}
	serve := func() (stop func()) {
		_, stop = hubtest.Start(t, func(o *hub.Options) { o.Dir, o.Token, o.Alerts = dir, "", checks })
		return stop
	}

	// Job 2 wastes its GPU by two rules, and is named once.
	stop := serve()
	expect("idle_allocated alice/lab/2: Slurm job 2 of user alice held GPU 0 on n2 idle",
		"unused_gpus alice/lab/1: Slurm job 1 of user alice has wasted GPUs for the last 60.0 min. The job left 1 of its 2 GPUs unused")
	stop()

	// The findings of jobs 1 and 2 have closed, and open again after the restart. Had they been posted, they would come with
	// job 6 or before.
	folder = hubtest.OpenFolder(t, dir)
	open, err := folder.Findings(t.Context(), time.Time{})
	hubtest.Must(t, err)
	for i := range open {
		open[i].Closed, open[i].Revision = time.Now(), open[i].Revision+1
	}
	hubtest.Store(t, folder.Client, schemas.Source{Kind: "findings"}, func(s *collector.Source) error { return collector.Publish(t.Context(), s, open...) })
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
		"1 unused_gpus false; 1 unused_gpus true; 2 idle_allocated false; 2 idle_allocated true; 2 unused_gpus false; 2 unused_gpus true; 3 xid true; 6 low_gpu_use true")
}

func TestWebhookNamesMoreWastefulJobsThanFitIntoAPost(t *testing.T) {
	const jobs = 250
	posted := make(chan schemas.Alert, 2*jobs)
	checks := alerts.Options{Interval: time.Millisecond, Window: 15 * time.Minute, Webhook: receiveFindings(t, posted), WebhookPriority: schemas.PriorityMedium}
	dir, start := t.TempDir(), time.Now().Add(-2*time.Hour)
	folder := hubtest.OpenFolder(t, dir)
	node := hubtest.Node{Host: "n", Start: start, Every: 5 * time.Minute, GPUs: slices.Repeat([][]hubtest.Load{{hubtest.Idle(120)}}, jobs)}
	node.Store(t, folder.Client)
	var records []schemas.JobRecord
	for id := range jobs {
		records = append(records, hubtest.StillRunning(hubtest.SlurmJob(fmt.Sprint(id+1), "n", 1, start, 120)))
		records[id].GPUIndexes = fmt.Sprint("n:", id)
	}
	hubtest.StoreJobs(t, folder.Client, records...)
	hubtest.Must(t, folder.Close())
	hubtest.Start(t, func(o *hub.Options) { o.Dir, o.Alerts = dir, checks })
	for named := map[string]bool{}; len(named) < jobs; {
		id := (<-posted).JobID
		if named[id] {
			t.Fatalf("job %q is named twice", id)
		}
		named[id] = true
	}
}

package alerts_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hub/alerts"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestHubPostsEachSlowdownOnceAndClosesIt(t *testing.T) {
	posts := make(chan string, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post struct{ Text string }
		if err := json.NewDecoder(r.Body).Decode(&post); err != nil {
			t.Error(err)
		}
		for line := range strings.Lines(post.Text) {
			if strings.Contains(line, "job_slowed") {
				posts <- line
			}
		}
	}))
	defer receiver.Close()
	expect := func(start string) {
		t.Helper()
		if text := <-posts; !strings.HasPrefix(text, start) {
			t.Fatalf("got %q, want %q", text, start)
		}
	}
	dir, ctx := t.TempDir(), t.Context()
	checks := alerts.Options{Interval: time.Millisecond, Window: time.Hour, Webhook: receiver.URL, WebhookPriority: schemas.PriorityMedium}
	_, stop := hubtest.Start(t, func(o *hub.Options) { o.Dir, o.Token, o.Alerts = dir, "", checks })
	defer stop()
	folder := hubtest.OpenFolder(t, dir)
	defer folder.Close()
	run, err := collector.Open(ctx, folder.Client, schemas.Source{Kind: "test", Run: "job"}, collector.Options{Live: true})
	hubtest.Must(t, err)
	var at, launches int64
	// send publishes a window of three steps for each length of a step, in milliseconds.
	send := func(lengths ...int64) {
		var ops []schemas.GPUOp
		var host []schemas.HostOp
		for _, ms := range lengths {
			for range 3 {
				launches++
				id, end := schemas.Some(launches), at+ms*1e6
				ops = append(ops, schemas.GPUOp{Kind: schemas.OpKernel, Name: "k", TimedBy: "profiler", StartNS: at + 9, EndNS: end,
					Correlation: id, LaunchStartNS: schemas.Some(at + 1), LaunchEndNS: schemas.Some(at + 5)})
				host = append(host, schemas.HostOp{Kind: schemas.HostAnnotation, Name: "step", StartNS: at, EndNS: end},
					schemas.HostOp{Kind: schemas.HostAPI, Name: "cudaLaunchKernel", StartNS: at + 1, EndNS: at + 5, Correlation: id})
				at = end
			}
			host = append(host, schemas.HostOp{Kind: schemas.HostPause, Name: "pause", StartNS: at + 1, EndNS: at + 100e9})
			at += 100e9 + 1
		}
		hubtest.Must(t, collector.Publish(ctx, run, ops...))
		hubtest.Must(t, collector.Publish(ctx, run, host...))
	}
	send(100, 100, 100, 150, 150, 150)
	expect("Opened: job_slowed (high). Run job: A step took 100 ms early in the job, and takes 150 ms now: 50.0% longer")
	send(150, 115, 115)
	send(100, 100, 100)
	expect("Closed: job_slowed")
	send(120, 120, 120)
	expect("Opened: job_slowed (medium). Run job: A step took 100 ms early in the job, and takes 120 ms now")
	_, err = run.Close(ctx)
	hubtest.Must(t, err)
	expect("Closed: job_slowed")
	hubtest.Expect(t, folder.Client, "SELECT run, priority, revision, closed > opened FROM findings WHERE rule = 'job_slowed' ORDER BY opened", "job high 1 true; job medium 1 true")
}

package pages_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// storeJobs stores a wasteful job with a fault and an earlier attempt, a traced job whose ranks wait for one, and a job on a shared host.
func (b *browser) storeJobs(name string) {
	type loads = []hubtest.Load
	start := time.Date(2026, time.March, 1, 10, 0, 0, 0, time.UTC)
	idle, waiting := loads{hubtest.Idle(100), hubtest.Unsampled(20), hubtest.Idle(120)}, loads{hubtest.Idle(10), hubtest.Using(110, 100, 52), hubtest.Using(120, 100, 48)}
	n1 := hubtest.Node{Host: "gpu01", Start: start, GPUs: []loads{{hubtest.Idle(45), hubtest.Busy(55), hubtest.Unsampled(20), hubtest.Using(120, 70, 55)}, idle, idle, idle}}
	n1.Events = []schemas.GPUEvent{{TS: start.Add(3 * time.Hour), UUID: n1.UUID(0), Kind: schemas.EventXID, XID: schemas.Some[int32](31), Count: 1}}
	n2 := hubtest.Node{Host: "gpu02", Start: start, GPUs: append(slices.Repeat([]loads{waiting}, 7), loads{hubtest.Idle(10), hubtest.Using(230, 99, 88)})}
	for _, node := range []hubtest.Node{n1, n2, {Host: "gpu03", Start: start, GPUs: []loads{{hubtest.Busy(240)}, {hubtest.Idle(240)}, {hubtest.Idle(240)}, {hubtest.Idle(240)}}}} {
		node.Store(b, b.hub)
	}
	first, wasteful := hubtest.SlurmJob("4211", "gpu09", 4, start.Add(-time.Hour), 12), hubtest.SlurmJob("4211", "gpu01", 4, start, 240)
	traced, shared := hubtest.SlurmJob("4212", "gpu02", 8, start.Add(time.Second), 239), hubtest.SlurmJob("4213", "gpu03", 2, start.Add(time.Hour), 120)
	first.State, traced.User, traced.State, wasteful.Name, wasteful.Account = "NODE_FAIL", "bob", "TIMEOUT", name, name
	hubtest.StoreJobs(b, b.hub, first, wasteful, traced, shared)
	hubtest.StoreStalledRun(b, b.hub, "slurm-4212.0", "4212", n2, start.Add(time.Minute))
}

func TestJobPages(t *testing.T) {
	b := newBrowser(t, hub.Options{}, http.StatusNotFound)
	b.inZone("UTC")
	b.open("jobs", "No jobs yet")
	b.storeJobs("finetune")
	b.open("jobs", "4213", "GPUs unknown", "Not all of the job’s GPUs are known")
	b.checkLayout("jobs")
	b.checkPhoneLayout("jobs")
	ids := each("td:first-child", "e.innerText")
	for _, filter := range [][3]string{
		{"User", "bob", "4212"}, {"Host", "gpu03", "4213"}, {"State", "node_fail", "4211"}, {"Job", "4211", "4211 | 4211"},
		{"Account", "finetune", "4211"}, {"From", "2026-03-02", ""}, {"to", "2026-03-01", "4213 | 4212 | 4211 | 4211"},
	} {
		b.open("jobs", "4213")
		b.set(filter[0], filter[1])
		b.equal(ids, filter[2])
	}
	b.open("jobs?waste=true", "finetune")
	b.equal(ids, "4211")

	b.press("4211")
	b.waitForText("Job 4211 · finetune", "The job left 3 of its 4 GPUs unused.", "8% of the job's GPU time has no samples", "XID 31", "gpudyno run --watch", "node fail")
	b.equal(each("[data-rule]", "e.dataset.rule"), "unused_gpus | idle_start | xid")
	b.equal(each(".pair h2", "e.innerText.split(':')[0]"), "Utilization | SM activity | Tensor cores at work | Peak memory | Power")
	// Each of the four lines has two parts, as it breaks where there are no samples.
	b.equal(each(".pair .card:first-child .line", "e.getAttribute('d').split('M').length - 1"), "2 | 2 | 2 | 2")
	b.checkLayout("job")
	b.checkPhoneLayout("job")

	b.open("job?id=4212", "seem to wait for GPU 7 on gpu02", "Mean of 8 GPUs", "Plan:", "train.py:11", "GPU time by source line")
	b.checkLayout("job-traced")
	b.set("Charts of", "GPU-gpu02-7")
	b.equal(each(".pair .card:first-child .legend li", "e.innerText"), "gpu02, GPU 7")
	b.open("job?id=4213", "at least 1 of its 2 GPUs", "2 unknown GPUs", "0 to 49%")
	b.checkLayout("job-unknown")
	b.open("job?id=1", `no job has the id "1"`)
	b.open("job", "No job is chosen")
}

func TestNamesOfJobsStayText(t *testing.T) {
	const name = "<img src=x onerror=alert(1)> `a` &b=#"
	b := newBrowser(t, hub.Options{})
	b.storeJobs(name)
	for _, page := range []string{"jobs?account=" + url.QueryEscape(name), "job?id=4211"} {
		b.open(page, name)
		b.equal("Boolean("+node("img[src=x]")+")", "false")
	}
	b.press("<img")
	b.equal(each("td:first-child", "e.innerText"), "4211")
}

func TestUsersTokenLeadsToTheirJobs(t *testing.T) {
	var options hub.Options
	options.Token = "the admin's"
	b := newBrowser(t, options, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound)
	b.storeJobs("finetune")
	bob, err := b.hub.CreateToken(t.Context(), schemas.TokenRequest{Role: schemas.RoleUser, User: "bob"})
	hubtest.Must(t, err)
	b.do(chromedp.Navigate(b.url), chromedp.SendKeys("dialog[open] [type=password]", bob.Secret+kb.Enter), chromedp.WaitVisible(`td a[href^="job?"]`))
	b.equal(each("td:first-child", "e.innerText"), "4212")
	b.equal(each("nav a", "e.innerText"), "Jobs | Usage")
	b.press("4212")
	b.waitForText("seem to wait for GPU 7 on gpu02", "Plan:", "train.py:11")
	b.open("job?id=4211", `no job has the id "4211"`)
	b.open("usage?month=2026-03", "bob")
	b.equal("document.body.innerText.includes('alice')", "false")
	b.open("runs", "this token shows only the jobs and usage of bob")
}

package pages_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

const markupUser = `=<img src=x onerror="alert(1)">&amp; #?%'`

// storeMarch stores March 2025 in Berlin for two hosts of two GPUs. The samples of March 10 are missing.
func (b *browser) storeMarch() {
	berlin, err := time.LoadLocation("Europe/Berlin")
	hubtest.Must(b, err)
	day := func(number int) time.Time { return time.Date(2025, time.March, number, 0, 0, 0, 0, berlin) }
	job := func(user, account, host string, gpus int32, from, to int) schemas.JobRecord {
		return schemas.JobRecord{TS: day(to), JobID: fmt.Sprint(from), User: user, Account: account, State: "COMPLETED", Start: day(from), End: day(to), Nodes: host, GPUs: schemas.Some(gpus)}
	}
	jobs := []schemas.JobRecord{job("user1", "vision", "node1", 2, 1, 21), job("user2", "vision", "node2", 2, 25, 35), job(markupUser, "speech", "node2", 1, 3, 5)}
	hubtest.Store(b, b.hub, schemas.Source{Kind: "sacct"}, func(s *collector.Source) error { return collector.Publish(b.Context(), s, jobs...) })
	for host, model := range map[string]string{"node1": "NVIDIA H100 80GB HBM3", "node2": "NVIDIA A100-SXM4-80GB"} {
		var devices []schemas.Device
		var samples []schemas.GPUSample
		for gpu := range int32(2) {
			devices = append(devices, schemas.Device{Device: gpu, UUID: fmt.Sprint("GPU-", host, gpu), Name: model})
			for at := day(1); at.Before(day(32)); at = at.Add(15 * time.Minute) {
				util := 0.0
				for _, j := range jobs {
					if j.Nodes == host && gpu < j.GPUs.V && !at.Before(j.Start) && at.Before(j.End) {
						util = 75
					}
				}
				if at.Day() != 10 {
					samples = append(samples, schemas.GPUSample{TS: at, UUID: devices[gpu].UUID, UtilPct: schemas.Some(util), PowerW: schemas.Some(100 + 4*util)})
				}
			}
		}
		hubtest.Store(b, b.hub, schemas.Source{Kind: "agent", Host: host}, func(s *collector.Source) error {
			return cmp.Or(collector.Publish(b.Context(), s, devices...), collector.Publish(b.Context(), s, samples...))
		})
	}
}

func TestUsagePageShowsAMonthsBill(t *testing.T) {
	b := newBrowser(t, hub.Options{}, http.StatusBadRequest)
	b.inZone("Europe/Berlin")
	b.storeMarch()
	column := func(title string) string { return each(fmt.Sprintf("td[data-label=%q]", title), "e.innerText") }
	b.open("runs", "No runs yet")
	b.press("Usage")
	b.waitForText("There are no such jobs or samples")

	b.open("usage?month=2025-03", "Totals from 2025-03-01 00:00 to 2025-04-01 00:00", "96.00 GPU-hours (3.2% of the time) have no samples", "By day")
	b.equal(column("User"), "user1 | user2 | "+markupUser+" | (unknown GPUs) | (no job)")
	b.equal(column("Allocated"), "960.00 | 334.00 | 48.00 | 0.00 | 0.00") // the clocks skipped an hour of the second job
	b.equal(column("Used"), "684.00 | 250.50 | – | 36.00 | 0.00")
	b.equal(node("img[src=x]"), "null")
	b.set("Price of a GPU-hour", "h100=3")
	b.waitForText(`the model "NVIDIA A100-SXM4-80GB", which has no price`)
	b.set("Price of a GPU-hour", "h100=3,a100=2")
	b.set("Price of a kWh", "0.25")
	b.equal(column("GPU cost"), "2,880.00 | 668.00 | 96.00 | 0.00 | 0.00")
	b.equal(each(".legend li", "e.innerText"), "All GPUs | Allocated | Used | Without samples")
	b.checkLayout("usage")
	b.checkPhoneLayout("usage")
	b.set("Show", "cost")
	b.equal(each(".legend li", "e.innerText"), "Cost")

	b.set("By", "account")
	b.press("vision")
	b.equal(column("User"), "user1 | user2")
	b.equal(column("Cost"), "2,971.20 | 701.40")
	b.set("Only account", "speech")
	b.press(markupUser)
	b.equal(column("Model"), "A100-SXM4-80GB")

	b.open("usage?month=2025-03", "user2")
	b.set("Time zone", "UTC")
	b.equal(column("Allocated"), "958.00 | 338.00 | 48.00 | 0.00 | 0.00")
	b.set("Month", "dates")
	b.set("First day", "2025-03-03")
	b.set("Last day", "2025-03-03")
	b.waitForText("Totals from 2025-03-03 00:00 to 2025-03-04 00:00", "By hour")
	b.checkLayout("usage-day")
	if csv := b.download("Download CSV"); !strings.HasPrefix(csv, "user,jobs,gpu_hours,") || !strings.Contains(csv, "\nuser1,1,48,36,") || !strings.Contains(csv, "\n\"'=<img") {
		t.Errorf("the file is:\n%s", csv)
	}
}

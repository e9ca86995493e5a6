package pages_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/recordings"
	"github.com/gpudyno/gpudyno/internal/recordings/live"
	"github.com/gpudyno/gpudyno/schemas"
)

// view waits until the timeline has moved, and gives the middle and the width of what it shows.
func (b *browser) view(move func()) (middle, width float64) {
	b.Helper()
	before := evaluate[string](b, "location.search")
	move()
	b.waitUntil("location.search !== " + strconv.Quote(before))
	left, _ := strconv.ParseFloat(b.urlParameter("left"), 64)
	right, _ := strconv.ParseFloat(b.urlParameter("right"), 64)
	return (left + right) / 2, right - left
}

// pointsAt moves the pointer down the middle of the timeline until its tip has a text.
func (b *browser) pointsAt(text string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf(`(canvas => Array.from({length: canvas.clientHeight / 6}).some((_, i) => {
		const {left, top, width} = canvas.getBoundingClientRect();
		canvas.dispatchEvent(new PointerEvent('pointermove', {clientX: left + 75 + width / 2, clientY: top + 6 * i}));
		return document.querySelector('.tip:not([hidden])')?.innerText.includes(%q);
	}))(%s)`, text, node("canvas")))
}

// verdictOf returns the summary of a scope's report, and the saving of its first finding, as a page shows them.
func (b *browser) verdictOf(scope schemas.Scope) (summary, saving string) {
	b.Helper()
	report, err := b.hub.Report(b.Context(), schemas.ReportRequest{Scope: scope})
	hubtest.Must(b, err)
	return strings.ReplaceAll(report.Summary, "`", ""), fmt.Sprintf("saves %.3g%%", report.Findings[0].SavingPct.V)
}

func TestRunShowsItsVerdictAndTheEvidenceOnTheTimeline(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	hubtest.Must(t, live.StoreRun(t.Context(), b.hub, "transformer"))
	b.open("runs", "7,774")
	b.checkLayout("runs")
	b.checkPhoneLayout("runs")
	b.press("transformer")
	summary, saving := b.verdictOf(schemas.Scope{Steady: true})
	b.waitForText(summary, saving, "of this run is the GPU waiting for", "fixes are worth", "Compute 39.5%", "nvjet_sm90", "This run has no shapes", "use torch.compile")

	_, width := b.view(func() { b.press("Show evidence") })
	b.waitForText("Stretch 1, of 21.3 ms. Red marks all 105.")
	if width > 0.2e9 || b.urlParameter("finding") != "input_stall" {
		t.Errorf("the view is %v ns wide", width)
	}
	b.checkLayout("run")
	b.pointsAt("load batch")
	b.pointsAt("1,965 MHz, throttled")
	b.do(chromedp.Reload())
	b.waitForText("Red marks all 105.")
	b.press("Longer")
	b.waitForText("Stretch 1, of")
	b.pointsAt("load batch")

	middle, zoomed := b.view(func() { b.do(chromedp.KeyEvent("w")) })
	panned, _ := b.view(func() { b.do(chromedp.KeyEvent("d")) })
	at := evaluate[[2]float64](b, "(box => [box.left + 600, box.top + 60])((c => (c.scrollIntoView(), c.getBoundingClientRect()))("+node("canvas")+"))")
	dragged, _ := b.view(func() { b.do(chromedp.DragAndDropXY(at[0], at[1], at[0]+200, at[1], 4)) })
	_, widened := b.view(func() {
		evaluate[bool](b, fmt.Sprintf("%s.dispatchEvent(new WheelEvent('wheel', {deltaY: 400, clientX: %v, clientY: %v}))", node("canvas"), at[0], at[1]))
	})
	if zoomed >= width || panned <= middle || dragged >= panned || widened <= zoomed {
		t.Errorf("widths of %v, %v and %v; middles of %v, %v and %v", width, zoomed, widened, middle, panned, dragged)
	}

	if trace := b.download("Export to Perfetto"); !strings.Contains(trace, `"traceEvents"`) || !strings.Contains(trace, "load batch") {
		t.Errorf("the export starts %.80s", trace)
	}
	b.open("sql?run=transformer&rule=input_stall&steady=yes", "longest_ns", "load batch")

	b.store(recordings.InputStall, "other")
	b.open("compare?before=transformer&after=other", summary, "after a start-up of")
}

func TestTimelineOpensAProcessThroughAZoom(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	for rank, name := range []string{"first_kernel", "second_kernel"} {
		hubtest.Store(t, b.hub, schemas.Source{Kind: "test", Run: "ranks", Rank: schemas.Some(int32(rank))}, func(s *collector.Source) error {
			return collector.Publish(t.Context(), s, schemas.GPUOp{Kind: schemas.OpKernel, Name: name, EndNS: 1e9, TimedBy: "profiler"})
		})
	}
	b.open("run?name=ranks", "Timeline")
	sources := evaluate[[]string](b, "[..."+node(".timeline select")+".options].map(option => option.value)")
	b.set("Process", sources[1])
	b.waitForText()
	b.delayChart("marks")
	b.set("Process", sources[2])
	b.press("Zoom in")
	b.press("Zoom in")
	b.urlParameter("left") // the URL follows a zoom later than the request for its marks would
	evaluate[bool](b, "release(); true")
	b.waitForText()
	b.pointsAt("second_kernel")
}

func TestEvidenceSaysThatItLoadsOrFailed(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	b.store(recordings.InputStall, "slow")
	b.open("run?name=slow", "Show evidence")
	b.delayChart("evidence")
	evaluate[bool](b, node("main [type=checkbox]")+".click(); true")
	b.waitUntil(node(".card .part[aria-busy=true]"))
	b.press("Show evidence")
	b.waitUntil(node(".evidence .loading") + " && window.waiting")
	evaluate[bool](b, "fail(); true")
	b.do(chromedp.Click(".evidence .error button"))
	b.waitForText("Stretch 1")
}

func TestDroppedFolderSkipsStrayFilesAndOpensItsPage(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	cache, err := recordings.Files.ReadFile(recordings.RowSumH100)
	hubtest.Must(t, err)
	b.open("runs", "No runs yet")
	// A script cannot drop a folder, and so the item is given one, which lists an entry at a time.
	evaluate[bool](b, fmt.Sprintf(`{
		const file = (name, content) => ({name, isFile: true, file: give => give(new File([content], name))});
		const folder = (name, ...entries) => ({name, isDirectory: true, createReader: () => ({readEntries: give => give(entries.splice(0, 1))})});
		DataTransferItem.prototype.webkitGetAsEntry = () =>
			folder('results', file('README', 'no trace'), folder('deeper', file('tuned.json.gz', Uint8Array.from(atob(%q), c => c.charCodeAt(0)))));
		true
	}`, base64.StdEncoding.EncodeToString(cache)))
	b.drop("results", nil)
	b.waitForText("README: skipped")
	b.press("Open tuned-")
	b.waitForText("Best configurations")
}

// drop simulates dropping a file on the page.
func (b *browser) drop(name string, content []byte) {
	b.Helper()
	evaluate[bool](b, fmt.Sprintf(`(files => {
		files.items.add(new File([Uint8Array.from(atob(%q), c => c.charCodeAt(0))], %q));
		return dispatchEvent(new DragEvent('drop', {dataTransfer: files}));
	})(new DataTransfer())`, base64.StdEncoding.EncodeToString(content), name))
}

func TestDroppedTracesAreImportedAndCompared(t *testing.T) {
	b := newBrowser(t, hub.Options{}, http.StatusBadRequest)
	b.open("runs", "No runs yet", "Drop a trace here")
	b.drop("notes.txt", []byte("no trace"))
	b.waitForText("import notes.txt: not a PyTorch profiler trace")
	b.open("compare", "Comparing takes two runs")
	b.open("run?name=absent", `no run is called "absent"`, "Try again")

	trace, err := recordings.Files.ReadFile(recordings.Training)
	hubtest.Must(t, err)
	b.drop("after.json.gz", trace)
	b.waitForText("1,180 ops on 1 GPU", "Roof for BFloat16", "FLOP a byte", "aten::addmm", "aten::native_dropout")
	b.checkLayout("roofline")
	b.checkPhoneLayout("roofline")
	b.store(recordings.InputStall, "before")
	b.press("Compare")
	b.set("Before", "before")
	b.waitForText("% of this run is the GPU waiting", "% of this run could be saved by fusing kernels", "97.9% less", "By kernel, each step")
	b.checkLayout("compare")
	b.checkPhoneLayout("compare")
}

// openSaved shows a report from a file.
func (b *browser) openSaved(request schemas.ReportRequest, texts ...string) {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "report.html"))
	hubtest.Must(b, err)
	hubtest.Must(b, cmp.Or(b.hub.ReportHTML(b.Context(), request, file), file.Close()))
	b.do(chromedp.Navigate("file://" + file.Name()))
	b.waitForText(texts...)
}

func TestSavedReportNeedsNoHub(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	b.openSaved(schemas.ReportRequest{}, "No GPU ops or samples to report on.")
	b.store(recordings.InputStall, "slow")
	summary, saving := b.verdictOf(schemas.Scope{})
	b.openSaved(schemas.ReportRequest{}, summary, saving, "waiting for load_batch", "Roofline", "Saved on")
	b.press("Show evidence")
	b.waitForText("Stretch 1")
	b.checkLayout("saved")
	b.pointsAt("ProfilerStep")
	if fetched := evaluate[[]string](b, "performance.getEntriesByType('resource').map(entry => entry.name).filter(name => !name.startsWith('data:'))"); len(fetched) > 0 {
		t.Errorf("it fetched %v", fetched)
	}
	b.openSaved(schemas.ReportRequest{Scope: schemas.Scope{SkipNS: 5e6, ForNS: 1e7}}, "Saved on")
	if window := evaluate[[2]int64](b, "JSON.parse("+node("#saved")+".textContent).window_ns"); window != [2]int64{5e6, 15e6} {
		t.Errorf("it opens on %v", window)
	}
}

func TestSavedReportKeepsTheRankWithTheEvidence(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	for rank := range int32(12) {
		// Rank 10 alone launches its second kernel 50 ms late.
		second := schemas.GPUOp{Kind: schemas.OpKernel, Name: "k", StartNS: 1e6, EndNS: 2e6, TimedBy: "profiler", LaunchStartNS: schemas.Some[int64](0), LaunchEndNS: schemas.Some[int64](1)}
		first := second
		if first.StartNS, first.EndNS = 0, 1e6; rank == 10 {
			second.Name, second.StartNS, second.EndNS, second.LaunchStartNS.V, second.LaunchEndNS.V = "late_kernel", 51e6, 52e6, 50.99e6, 51e6
		}
		hubtest.Store(t, b.hub, schemas.Source{Kind: "test", Run: "ranks", Rank: schemas.Some(rank)}, func(s *collector.Source) error {
			return collector.Publish(t.Context(), s, first, second)
		})
	}
	b.openSaved(schemas.ReportRequest{}, "timelines of 8 of the 12 processes")
	b.equal(each(".timeline option", "e.textContent.replace('rank ', '')"), "All | 0 | 1 | 2 | 3 | 4 | 5 | 6 | 10")
	b.press("Show evidence")
	b.waitForText("Stretch 1, of 50 ms")
	b.checkLayout("saved-ranks")
}

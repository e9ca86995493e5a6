package pages_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hub/pages"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

const markup = `</script><img src=x onerror="alert(1)">`

func lineOf(file string, line int32, function, text string) schemas.Place {
	return schemas.Place{File: file, Line: schemas.Some(line), Function: function, Text: text}
}

// openEdited opens the saved report of a loop, after edit has changed its data.
func (b *browser) openEdited(edit func(*pages.Saved), texts ...string) {
	b.Helper()
	b.storeLoop("loop", loop{stallUS: 4000, model: "H100"})
	var html strings.Builder
	hubtest.Must(b, b.hub.ReportHTML(b.Context(), schemas.ReportRequest{}, &html))
	var saved pages.Saved
	hubtest.Must(b, json.Unmarshal([]byte(regexp.MustCompile(`id="saved">(.*?)</script>`).FindStringSubmatch(html.String())[1]), &saved))
	edit(&saved)
	file, err := os.Create(filepath.Join(b.TempDir(), "report.html"))
	hubtest.Must(b, err)
	hubtest.Must(b, cmp.Or(saved.Write(file), file.Close()))
	b.do(chromedp.Navigate("file://" + file.Name()))
	b.waitForText(texts...)
}

func (b *browser) typeInto(selector, keys string) {
	b.Helper()
	evaluate[bool](b, node(selector)+".focus(); true")
	b.do(chromedp.KeyEvent(keys))
}

// onFlame is an expression that sends an event to a row of the flame graph, at a share of its width, and gives the tooltip.
func onFlame(event string, row int, share float64) string {
	return fmt.Sprintf(`(canvas => {
		const {left, top, width} = canvas.parentNode.getBoundingClientRect();
		canvas.dispatchEvent(new PointerEvent(%q, {clientX: left + %v * width, clientY: top + 22 * %d + 10}));
		return %s;
	})(%s)`, event, share, row, tooltip, node(".flames canvas"))
}

var tooltip = each(".tip:not([hidden]) div", "e.textContent")

func TestFindingsPlanAndTablesNameTheLine(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	load, forward := lineOf("/job/train.py", 25, "main", "  ids = next(loader)"), lineOf("/job/a/model.py", 12, "forward", "def forward():")
	forward.FirstLine = true
	b.openEdited(func(saved *pages.Saved) {
		report := &saved.Report
		report.Findings = []schemas.Finding{{Rule: "input_stall", Priority: "high", SavingPct: schemas.Some(1.0), Where: []schemas.Cause{
			{Place: load, Inside: "torch: __next__", SharePct: 70}, {Place: forward, SharePct: 25}, {Place: schemas.Place{Function: "save"}, SharePct: 5},
		}}}
		report.Plan = []schemas.PlanStep{{Rule: "small_grid", TotalSavingPct: 30}, {Rule: "input_stall", TotalSavingPct: 70}}
		report.Lines = []schemas.LineTime{{Place: lineOf("/job/b/model.py", 3, "f", markup), GPUNS: 3e6, SharePct: 100}, {Place: load, IdleNS: 4e6}}
		report.Modules = []schemas.ModuleTime{{Module: markup, GPUNS: 3e6, SharePct: 100}}
	}, "saves 40% in the plan, 1% alone", "GPU time by module")
	b.equal(each(".where li", "e.textContent"), "train.py:25 ids = next(loader) 70%, inside torch: __next__ | a/model.py:12 somewhere in forward, which begins here 25%")
	b.equal(each(".chooser .place", "e.textContent + e.firstChild.title"), "train.py:25 ids = next(loader)/job/train.py:25")
	b.press("1 more place")
	b.waitForText("in the range save 5%", "b/model.py:3 "+markup, markup+"\t3 ms")
	b.equal(node("img[src=x]"), "null")
	b.checkLayout("where")
	b.checkPhoneLayout("where")
}

func TestFlameGraphZoomsSearchesAndFolds(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	profile := schemas.Profile{Sampled: true,
		Frames: []schemas.ProfileFrame{
			{Place: lineOf("/job/train.py", 25, "main", "ids = next(loader)"), Kind: "own"}, {Place: lineOf("/job/train.py", 26, "main", "model(ids)"), Kind: "own"},
			{Place: lineOf("/torch/module.py", 7, "__call__", ""), Kind: "library"}, {Place: lineOf("/torch/linear.py", 9, "forward", ""), Kind: "library"},
			{Place: schemas.Place{Function: "gemm"}, Kind: "gpu"}, {Place: schemas.Place{Function: markup}, Kind: "gpu"},
		},
		Stacks: []schemas.ProfileStack{{Frames: []int32{0}, IdleNS: 4e6, HostNS: 5e6}, {Frames: []int32{1, 2, 3, 4}, GPUNS: 6e6}, {Frames: []int32{1, 2, 5}, GPUNS: 2e6}},
	}
	b.openEdited(func(saved *pages.Saved) { saved.Profile = pages.NewCallTree(profile, 1e6) }, "≈ 8 ms of GPU time", "the times are estimates")
	const line, gemm, other = "main | /job/train.py:26 | model(ids) | ≈ 8 ms, 100% of the GPU time", "gemm | ≈ 6 ms, 75% of the GPU time", markup + " | ≈ 2 ms, 25% of the GPU time"
	b.equal(onFlame("pointermove", 1, 0.5), line)
	b.equal(onFlame("pointermove", 3, 0.74), gemm)
	b.equal(onFlame("pointermove", 3, 0.76), other)
	b.checkLayout("flame")
	b.checkPhoneLayout("flame")

	b.equal(onFlame("pointermove", 3, 0.9), other) // the graph is laid out for the wide window again
	evaluate[string](b, onFlame("click", 3, 0.9))
	b.urlParameter("zoom")
	b.do(chromedp.Reload())
	b.waitForText("Zoomed to " + markup)
	b.equal(onFlame("pointermove", 3, 0.1), other)
	b.equal(node("img[src=x]"), "null")
	b.press("Reset zoom")

	evaluate[string](b, onFlame("pointerleave", 0, 0))
	b.typeInto(".flames canvas", kb.ArrowDown)
	b.equal(tooltip, line)
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown + kb.ArrowRight + kb.ArrowLeft + kb.Enter))
	b.waitForText("Zoomed to gemm")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.waitForText("Zoomed to __call__")

	b.set("Find frames", "LINEAR.py")
	b.waitForText("No frame of this graph matches. Folded frames are not counted.")
	b.typeInto(".flame [type=checkbox]", " ")
	b.waitForText("Matches have 75% of the time.")
	b.typeInto(".flame [type=search]", kb.Enter)
	b.waitForText("Zoomed to forward")
	b.equal(onFlame("pointermove", 4, 0.9), gemm)

	b.set("Show", "idle")
	b.urlParameter("flame")
	b.do(chromedp.Reload())
	b.waitForText("≈ 4 ms of GPU idle time")
	b.equal(onFlame("pointermove", 1, 0.5), "main | /job/train.py:25 | ids = next(loader) | ≈ 4 ms, 100% of the GPU idle time")
	b.equal(node(".flame [type=checkbox]")+".checked + "+node(".flame [type=search]")+".value", "falseLINEAR.py")
	b.set("Show", "host")
	b.waitForText("≈ 5 ms of host time")
}

func TestFlameGraphOfARecordingFollowsTheTimeline(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	const path = "../../../analytics/testdata/h100/vit_serve.stack.json.gz"
	file := importer.File{Path: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }}
	_, err := importer.Import(t.Context(), b.hub, []importer.File{file}, importer.Options{Run: "vit"})
	hubtest.Must(t, err)
	const whole, place = "120 ms of GPU time in the report.", "vit_serve.py:11 somewhere in step, which begins here"
	b.openSaved(schemas.ReportRequest{}, whole, place)
	b.open("run?name=vit", whole, place, "GPU time by module")
	b.checkLayout("stacks")
	b.checkPhoneLayout("stacks")
	b.press("Zoom in")
	b.waitForText("of GPU time between ")
	b.open("run?name=vit&left=20000000&right=30000000")
	b.waitUntil("/^9\\.\\d+ ms of GPU time between 20 ms and 30 ms/.test(" + node(".flame-summary") + ".innerText)")
	b.typeInto(".flame label:nth-of-type(3) input", " ")
	b.waitForText(whole)
	b.equal("new URLSearchParams(location.search).get('follow')", "no")

	b.storeLoop("bare", loop{stallUS: 4000, model: "H100"})
	b.open("run?name=bare", "This run has no call stacks")
}

func TestDeepFlameGraphScrollsWithTheKeys(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	profile := schemas.Profile{
		Frames: []schemas.ProfileFrame{{Place: lineOf("a.py", 1, "recurse", ""), Kind: "own"}, {Place: schemas.Place{Function: "gemm"}, Kind: "gpu"}},
		Stacks: []schemas.ProfileStack{{Frames: append(make([]int32, 4000), 1), GPUNS: 1000}},
	}
	b.openEdited(func(saved *pages.Saved) { saved.Profile = pages.NewCallTree(profile, 1e6) }, "1 µs of GPU time")
	b.set("Find frames", "gemm")
	b.typeInto(".flame [type=search]", kb.Enter)
	b.waitForText("Zoomed to gemm")
	// The last row is in view, and has the colour of a match.
	b.equal(`(canvas => [canvas.getBoundingClientRect().bottom - canvas.parentNode.getBoundingClientRect().bottom,
		'rgb(' + canvas.getContext('2d').getImageData(500, canvas.height - 10, 1, 1).data.slice(0, 3).join(', ') + ')'].join(' '))(`+node(".flames canvas")+")",
		"0 "+evaluate[string](b, "import('theme.js').then(theme => theme.resolve('frame-match'))"))
	before := evaluate[float64](b, node(".flames")+".scrollTop")
	b.typeInto(".flames canvas", strings.Repeat(kb.ArrowUp, 60))
	b.waitUntil(fmt.Sprintf("%s.scrollTop < %v", node(".flames"), before))
	b.checkLayout("deep")
}

func TestSavedFlameGraphSaysThatItIsCut(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	b.openEdited(func(saved *pages.Saved) { saved.Profile = pages.NewCallTree(largeProfile(5000), 100_000) }, "5 ms of GPU time", "leaves out the smallest frames")
	b.set("Show", "idle")
	b.waitForText("There is no GPU idle time")
}

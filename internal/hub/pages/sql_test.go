package pages_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/gpudyno/gpudyno/collector/owntable"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/recordings"
)

func TestSQLAnswersAsATableAChartAndAFile(t *testing.T) {
	b := newBrowser(t, hub.Options{}, http.StatusBadRequest)
	b.store(recordings.Training, "training")
	b.open("sql", "12 rows", "nvjet_sm90")
	b.checkPhoneLayout("sql")
	b.press("Chart")
	b.set("Find a table or column", "power cap")
	b.waitForText("total_ms", "event_reasons", "the reasons for lower clocks")
	b.waitUntil(node(".bars"))
	b.checkLayout("sql")
	for _, question := range evaluate[[]string](b, "[...document.querySelector('select').options].map(option => option.value).slice(1)") {
		b.set("Ready questions", question)
		b.waitForText()
		if refusal := evaluate[string](b, node(".error")+"?.innerText ?? ''"); refusal != "" {
			t.Errorf("%s\n%s", question, refusal)
		}
	}

	run := func(query string, texts ...string) {
		t.Helper()
		b.set("SQL", query)
		b.do(chromedp.Focus("textarea"), chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
		b.waitForText(texts...)
	}
	run("SELECT TIMESTAMP '2026-03-01' + INTERVAL (range) DAY AS day, range AS jobs FROM range(3)", "Mar 2")
	b.press("Table")
	run("DELETE FROM gpu_ops", "read-only")
	run("SELECT 9007199254740992 + 1 AS exact, '=1' AS text", "9007199254740993")
	if file := b.download("Download CSV"); file != "exact,text\n9007199254740993,'=1\n" {
		t.Errorf("the file holds %q", file)
	}
	evaluate[bool](b, "history.back(); true")
	b.waitForText("read-only")
}

func TestSQLPageListsOwnTablesAndViews(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	_, err := owntable.SaveView(t.Context(), b.hub, "budgets", `SELECT 1 AS "<b>cost</b>"`)
	hubtest.Must(t, err)
	b.open("sql", "budgets", "gpu_ops")
	b.set("Find a table or column", "budgets")
	b.waitForText("Your own view.", "<b>cost</b>", "INTEGER")
}

func TestSQLFromAnotherSiteWaitsForTheUser(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<a href="%ssql?q=SELECT+6*7">follow</a>`, b.url)
	}))
	defer site.Close()
	b.do(chromedp.Navigate(strings.Replace(site.URL, "127.0.0.1", "localhost", 1)))
	b.press("follow")
	b.waitForText("This query came in a link")
	b.do(chromedp.Click("main .primary"))
	b.waitForText("42")
	b.do(chromedp.Reload())
	b.waitForText("42")
	evaluate[bool](b, "location.assign('sql?q=SELECT+7*8'); true")
	b.waitForText("56")
}

func TestSQLResultOverTheLimitCanBeDownloaded(t *testing.T) {
	b := newBrowser(t, hub.Options{}, http.StatusBadRequest)
	b.runQuery("FROM range(200000)", "rows; add a LIMIT, aggregate, or download it as a file")
	if file := b.download("Download CSV"); !strings.HasSuffix(file, "\n199999\n") {
		t.Errorf("the file has %d bytes", len(file))
	}
}

func TestChartTicksCountFromTheStartOfANarrowRange(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	b.runQuery("SELECT 1766741021000000000 + 1000000 * range AS start_ns, -100 - range / 100 AS level FROM range(100)", "100 rows")
	b.press("Chart")
	b.waitForText("start_ns, from 1,766,741,021,000,000,000", "+20M", "level, from -101", "+0.2")
}

func TestSQLChartsDrawTheValuesAsTheyAre(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	b.inZone("America/New_York")
	chart := func(query string, texts ...string) {
		t.Helper()
		b.runQuery(query, "Chart")
		b.press("Chart")
		b.waitForText(texts...)
	}
	// Each bar's start and end, in hundredths of the longest.
	const bars = `(all => all.map(([left, width]) => [left, left + width].map(x => Math.round(100 * x / Math.max(...all.map(bar => bar[1]))))).join(' | '))(
		[...document.querySelectorAll('.bars dd > div')].map(bar => getComputedStyle(bar, '::before')).map(style => [parseFloat(style.marginLeft), parseFloat(style.width)]))`
	chart("FROM (VALUES ('loss', -40), ('gain', 80)) AS v(name, change)", "-40")
	b.equal(bars, "0,50 | 50,150")
	b.checkLayout("bars")
	chart("SELECT 'a' AS gpu, 100 AS util, 10 AS sm")
	b.equal(bars, "0,100 | 0,10")
	chart("FROM (VALUES ('a', 2), ('b', 'inf'::DOUBLE), ('c', 1), ('d', 'nan'::DOUBLE)) AS v(name, ratio)", "Infinity", "infinite or not a number: 2 values")
	b.equal(bars, "0,100 | 0,0 | 0,50 | 0,0")
	chart("FROM (VALUES ('in', 'pinned', 4), ('in', 'pageable', 1), ('out', 'pinned', 2)) AS v(direction, memory, rate)")
	b.equal(each(".bars dt, .legend li", "e.innerText"), "in | out | pinned | pageable")
	b.checkPhoneLayout("bars")

	pointsOfLines := each(".plot .line", "e.getAttribute('d').match(/[ML]/g).length")
	chart("SELECT range AS x, 1 / (range - 4) AS y FROM range(5)", "infinite or not a number: 1 value")
	b.equal(pointsOfLines, "4")
	for _, columns := range []string{"day, host", "host, day"} {
		chart("SELECT "+columns+", range * len(host) AS util FROM (SELECT range, DATE '2026-03-01' + range::INTEGER AS day FROM range(4)), (VALUES ('a'), ('bb')) AS v(host) ORDER BY day DESC, host", "day (UTC)", "Mar 4")
		b.equal(pointsOfLines+" + ' ' + "+each(".legend li", "e.innerText"), "4 | 4 a | bb")
	}
	b.checkLayout("series")
}

package pages_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/recordings"
)

func TestSQLAnswersAsATableAChartAndAFile(t *testing.T) {
	b := newBrowser(t, hub.Options{}, http.StatusBadRequest)
	b.store(recordings.Training, "training")
	b.open("sql", "12 rows", "nvjet_sm90")
	b.press("Chart")
	b.set("Find a table or column", "power cap")
	b.reads("total_ms", "event_reasons", "what holds the clocks down")
	b.until(node(".bars"))
	b.look("sql")
	for _, question := range evaluate[[]string](b, "[...document.querySelector('select').options].map(option => option.value).slice(1)") {
		b.set("Ready questions", question)
		b.reads()
		if refusal := evaluate[string](b, node(".error")+"?.innerText ?? ''"); refusal != "" {
			t.Errorf("%s\n%s", question, refusal)
		}
	}

	run := func(query string, texts ...string) {
		t.Helper()
		b.set("SQL", query)
		b.do(chromedp.Focus("textarea"), chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
		b.reads(texts...)
	}
	run("SELECT TIMESTAMP '2026-03-01' + INTERVAL (range) DAY AS day, range AS jobs FROM range(3)", "Mar 2")
	b.press("Table")
	run("DELETE FROM gpu_ops", "read-only")
	run("SELECT 9007199254740992 + 1 AS exact, '=1' AS text", "9007199254740993")
	if file := b.download("Download CSV"); file != "exact,text\n9007199254740993,'=1\n" {
		t.Errorf("the file holds %q", file)
	}
	evaluate[bool](b, "history.back(); true")
	b.reads("read-only")
}

func TestSQLFromAnotherSiteWaitsForTheUser(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<a href="%ssql?q=SELECT+6*7">follow</a>`, b.url)
	}))
	defer site.Close()
	b.do(chromedp.Navigate(strings.Replace(site.URL, "127.0.0.1", "localhost", 1)))
	b.press("follow")
	b.reads("This query came in a link")
	b.do(chromedp.Click("main .primary"))
	b.reads("42")
	b.do(chromedp.Reload())
	b.reads("42")
	evaluate[bool](b, "location.assign('sql?q=SELECT+7*8'); true")
	b.reads("56")
}

func TestSQLResultOverTheLimitCanBeDownloaded(t *testing.T) {
	b := newBrowser(t, hub.Options{}, http.StatusBadRequest)
	b.ask("FROM range(200000)", "rows; add a LIMIT, aggregate, or download it as a file")
	if file := b.download("Download CSV"); !strings.HasSuffix(file, "\n199999\n") {
		t.Errorf("the file has %d bytes", len(file))
	}
}

func TestChartTicksCountFromTheStartOfANarrowRange(t *testing.T) {
	b := newBrowser(t, hub.Options{})
	b.ask("SELECT 1766741021000000000 + 1000000 * range AS start_ns, -100 - range / 100 AS level FROM range(100)", "100 rows")
	b.press("Chart")
	b.reads("start_ns, from 1,766,741,021,000,000,000", "+20M", "level, from -101", "+0.2")
}

package pages_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
)

func TestSQLPageAsksAllSitesAndSaysHowFreshTheyAre(t *testing.T) {
	trino := hubtest.StartTrino(t, func(string) string { return hubtest.TrinoRows(`[["from Trino"]]`, "answer varchar") })
	b := newBrowser(t, hub.Options{Trino: trino.URL})
	b.runQuery("SELECT 'from here' AS answer", "from here", "All sites", "DuckDB’s SQL")
	b.do(chromedp.Click(".controls [type=checkbox]"), chromedp.Click("main .primary"))
	b.waitForText("from Trino", "Sites as of: east Mar", "Trino’s SQL")
	b.equal("String(document.querySelector('main').innerText.includes('Download'))", "false")
	b.checkPhoneLayout("all-sites")
}

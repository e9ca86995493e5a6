package trino

import (
	"os"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/schemas"
)

func TestOnlyStatementsThatReadPass(t *testing.T) {
	for text, want := range map[string]string{
		"select 1;\n":                             "select 1",
		"-- why\r/* a * b **/ ( (SELECT 1))":      "-- why\r/* a * b **/ ( (SELECT 1))",
		"\nExplain analyze\nWITH a AS (TABLE b)":  "\n\nWITH a AS (TABLE b)",
		"SHOW/**/TABLES":                          "SHOW/**/TABLES",
		"SELECT 1; -- it's done":                  "SELECT 1",
		"SELECT '; -- a' -- it's;\n;;":            "SELECT '; -- a' -- it's;\n",
		"DESCRIBE jobs":                           "DESCRIBE jobs",
		"":                                        "",
		"DELETE FROM jobs":                        "",
		"EXPLAIN ANALYZE DELETE FROM jobs":        "",
		"SELECT * FROM table/**/(other.s.f())":    "",
		"ANALYZE jobs":                            "",
		"CALL system.runtime.kill_query('q')":     "",
		"EXECUTE IMMEDIATE 'DROP TABLE jobs'":     "",
		"SET SESSION query_max_run_time = '9d'":   "",
		"SHOW CREATE TABLE other.s.t":             "",
		"-- SELECT\nDROP TABLE jobs":              "",
		"-- a\rINSERT INTO jobs\nSELECT 1":        "",
		"/* a */ INSERT INTO t /* b */ SELECT 1":  "",
		"/* /* */ INSERT INTO t -- */\n SELECT 1": "",
	} {
		if _, got, err := readingStatement(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

// firstWord skips spaces, comments and parentheses without a regular expression.
func firstWord(text string) string {
	for {
		text = strings.TrimLeft(text, " \t\r\n(")
		if rest, found := strings.CutPrefix(text, "/*"); found {
			_, text, _ = strings.Cut(rest, "*/")
		} else if end := strings.IndexAny(text, "\r\n"); strings.HasPrefix(text, "--") && end > 0 {
			text = text[end:]
		} else {
			return strings.ToUpper(text)
		}
	}
}

func FuzzReadingStatement(f *testing.F) {
	f.Add("/* a */ EXPLAIN -- b\n ANALYZE (SELECT 1);")
	f.Fuzz(func(t *testing.T, text string) {
		_, explained, err := readingStatement(text)
		for _, word := range []string{"SELECT", "WITH", "VALUES", "TABLE", "DESCRIBE", "SHOW"} {
			if err != nil || strings.HasPrefix(firstWord(explained), word) {
				return
			}
		}
		t.Errorf("%q passed", text)
	})
}

func TestBadURLsAreNamedAndNotQuoted(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:1": "must be a URL", "http://u:hunter2@127.0.0.1:1": "only over https", "https://u:hunter2@127.0.0.1:1/ui/query.html": "name of a catalog",
		"https://u:hunter2%@127.0.0.1:1": "must be a URL",
	} {
		if _, err := Open(address, "s"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestComposeHasTheCatalogFileOfItsHub(t *testing.T) {
	text, err := os.ReadFile("../../../deploy/trino/gpudyno.properties")
	_, got, _ := strings.Cut(string(text), "\n")
	if want := CatalogFile("http://hub:7600/iceberg", schemas.LakeStatus{Endpoint: "http://store:8333"}, true); err != nil || got != want {
		t.Errorf("%v; want:\n%s", err, want)
	}
}

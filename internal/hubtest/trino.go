package hubtest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Trino is a mock of Trino's HTTP protocol whose lake has one site, "east". internal/lake/testdata/check.sh uses a real one.
type Trino struct {
	URL string
	// Cancelled receives a value for each query that its client has stopped.
	Cancelled chan struct{}

	mu      sync.Mutex
	queries []string
}

// TrinoRows returns the fields of an answer. Each column is "NAME TYPE", and data is a JSON list of rows.
func TrinoRows(data string, columns ...string) string {
	described := make([]string, len(columns))
	for i, column := range columns {
		name, sqlType, _ := strings.Cut(column, " ")
		described[i] = fmt.Sprintf(`{"name": %q, "type": %q, "typeSignature": {"rawType": %[2]q, "arguments": []}}`, name, sqlType)
	}
	return `"columns": [` + strings.Join(described, ",") + `], "data": ` + data
}

// StartTrino serves until the test ends. A query's plan reads the catalog "other" if the query has that word. answer
// returns the fields of any other answer, or "" for a query that never ends.
func StartTrino(t testing.TB, answer func(query string) string) *Trino {
	m, mux := &Trino{Cancelled: make(chan struct{}, 100)}, http.NewServeMux()
	mux.HandleFunc("POST /v1/statement", func(w http.ResponseWriter, r *http.Request) {
		query, _ := io.ReadAll(r.Body) // a cut-off query fails the test
		m.mu.Lock()
		defer m.mu.Unlock()
		m.queries = append(m.queries, string(query))
		fmt.Fprintf(w, `{"id": "q", "nextUri": "%s/v1/statement/%d"}`, m.URL, len(m.queries)-1)
	})
	mux.HandleFunc("GET /v1/statement/{number}", func(w http.ResponseWriter, r *http.Request) {
		var number int
		_, _ = fmt.Sscan(r.PathValue("number"), &number)
		var fields string
		switch query := m.Queries()[number]; {
		case strings.HasSuffix(query, "FROM sites ORDER BY site"):
			fields = TrinoRows(`[["east", "2026-03-01 12:00:00.000000 UTC"]]`, "site varchar", "as_of timestamp with time zone")
		case strings.HasPrefix(query, "EXPLAIN (TYPE IO"):
			catalog := "gpudyno"
			if strings.Contains(query, "other") {
				catalog = "other"
			}
			fields = TrinoRows(fmt.Sprintf("[[%q]]", `{"inputTableColumnInfos": [{"table": {"catalog": "`+catalog+`"}}]}`), "plan varchar")
		default:
			fields = answer(query)
		}
		if fields == "" {
			<-r.Context().Done()
			return
		}
		fmt.Fprintf(w, `{"id": "q", %s}`, fields)
	})
	mux.HandleFunc("DELETE /", func(w http.ResponseWriter, _ *http.Request) {
		m.Cancelled <- struct{}{}
		w.WriteHeader(http.StatusNoContent)
	})
	server := httptest.NewUnstartedServer(mux)
	m.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return m
}

// Queries returns the queries so far.
func (m *Trino) Queries() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.queries
}

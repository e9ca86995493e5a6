package hub_test

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestQueryOfAllSitesHasExactValuesAndAges(t *testing.T) {
	trino := hubtest.StartTrino(t, func(query string) string {
		switch query {
		case "SELECT mistake":
			return `"error": {"message": "line 1:39: no such column", "errorName": "COLUMN_NOT_FOUND", "errorType": "USER_ERROR"}`
		case "SELECT failure":
			return `"error": {"message": "a worker is gone", "errorName": "REMOTE_HOST_GONE", "errorType": "INTERNAL_ERROR"}`
		}
		const row = `[9007199254740993, "1.50", "-Infinity", "2026-03-29 02:30:00.500000", "2026-03-01", null]`
		return hubtest.TrinoRows("["+row+","+row+"]", "a bigint", "a decimal", "b double", "c timestamp", "d date", "e varchar")
	})
	_, c := startHub(t, func(o *hub.Options) { o.Trino = trino.URL })
	rows, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT values;", AllSites: true})
	hubtest.Must(t, err)
	row := []schemas.JSON{"9007199254740993", "1.50", `"-Infinity"`, `"2026-03-29 02:30:00.5"`, `"2026-03-01"`, ""}
	asOf := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	want := schemas.Rows{Columns: strings.Fields("a a_1 b c d e"), Rows: [][]schemas.JSON{row, row}, Sites: []schemas.SiteAge{{Site: "east", AsOf: asOf, LagS: rows.Sites[0].LagS}}}
	if diff := cmp.Diff(want, rows); diff != "" || rows.Sites[0].LagS < 86400 {
		t.Error(diff, rows.Sites)
	}
	for query, want := range map[string]string{
		"SELECT mistake": "line 1: no such column", "SELECT failure": "failed in Trino: a worker is gone", "SELECT two": "more than 1 rows",
		"DROP TABLE jobs": "read-only", "SELECT * FROM other.s.t": "only the catalog gpudyno, not other",
	} {
		_, err := c.SQL(t.Context(), schemas.Query{SQL: query, AllSites: true, MaxRows: 1})
		hubtest.WantError(t, err, want)
	}
	if sent := strings.Join(trino.Queries(), "\n"); strings.Count(sent, "\nSELECT failure") != 1 {
		t.Errorf("a query that failed was run again: %s", sent)
	}
	if sent := trino.Queries(); slices.Contains(sent, "DROP TABLE jobs") || slices.Contains(sent, "SELECT * FROM other.s.t") {
		t.Errorf("Trino ran %q", sent)
	}
}

func TestRowValuesKeepTheirFields(t *testing.T) {
	const double = `{"rawType": "double", "arguments": []}`
	const row = `{"rawType": "row", "arguments": [{"kind": "NAMED_TYPE", "value": {"fieldName": {"name": "x"}, "typeSignature": ` + double + `}},
		{"kind": "NAMED_TYPE", "value": {"typeSignature": ` + double + `}}]}`
	trino := hubtest.StartTrino(t, func(string) string {
		return `"data": [[[1.5, "NaN"], [[2, 3], null]]], "columns": [{"name": "one", "type": "row(x double, double)", "typeSignature": ` + row + `},
			{"name": "list", "type": "array(row(x double, double))", "typeSignature": {"rawType": "array", "arguments": [{"kind": "TYPE", "value": ` + row + `}]}}]`
	})
	_, c := startHub(t, func(o *hub.Options) { o.Trino = trino.URL })
	rows, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT rows", AllSites: true})
	hubtest.Must(t, err)
	if diff := cmp.Diff([][]schemas.JSON{{`{"field1":"NaN","x":1.5}`, `[{"field1":3,"x":2},null]`}}, rows.Rows); diff != "" {
		t.Error(diff)
	}
}

func TestATrinoThatIsDownIsNamedAndItsPasswordIsNot(t *testing.T) {
	stopped := httptest.NewServer(nil)
	stopped.Close()
	_, c := startHub(t, func(o *hub.Options) {
		o.Trino, o.SQL = "https://ann:hunter2@"+stopped.Listener.Addr().String(), hub.SQLLimits{Timeout: time.Minute}
	})
	_, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT 1", AllSites: true})
	if hubtest.WantError(t, err, "connection refused"); strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestAllSitesNeedTrino(t *testing.T) {
	_, c := startHub(t, nil)
	_, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT 1", AllSites: true})
	hubtest.WantError(t, err, "started with --trino")
	_, err = c.Usage(t.Context(), schemas.UsageRequest{AllSites: true})
	hubtest.WantError(t, err, "started with --trino")
}

func TestTrinosQueriesHaveTheHubsLimits(t *testing.T) {
	running := make(chan struct{}, 10)
	trino := hubtest.StartTrino(t, func(string) string {
		running <- struct{}{}
		return ""
	})
	_, c := startHub(t, func(o *hub.Options) {
		o.Trino, o.SQL = trino.URL, hub.SQLLimits{Timeout: 3 * time.Second, Concurrency: 1, Wait: time.Millisecond}
	})
	ended := make(chan error)
	go func() {
		_, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT forever", AllSites: true})
		ended <- err
	}()
	<-running
	_, err := c.Usage(t.Context(), schemas.UsageRequest{AllSites: true})
	hubtest.WantError(t, err, "--sql-concurrency")
	hubtest.WantError(t, <-ended, "--sql-timeout")
	<-trino.Cancelled
	_, err = c.Usage(t.Context(), schemas.UsageRequest{AllSites: true, From: time.Unix(0, 0), To: time.Unix(7200, 0)})
	hubtest.WantError(t, err, "Trino sent nothing for 3s")
}

func TestAUserSeesOnlyTheirOwnUsageOfAllSites(t *testing.T) {
	trino := hubtest.StartTrino(t, func(query string) string {
		if !strings.Contains(query, "FROM usage_allocations") {
			return hubtest.TrinoRows("[]", "a varchar")
		}
		job := func(user string) string {
			return `["` + user + `", "` + user + `", "", "", false, "node1", "", "", "h100", 2.0, false, false, true, 0, 3600000]`
		}
		types := strings.Split("a varchar,a varchar,a varchar,a varchar,a boolean,a varchar,a varchar,a varchar,a varchar,a double,a boolean,a boolean,a boolean,a bigint,a bigint", ",")
		return hubtest.TrinoRows("["+job("ann")+","+job("ben")+"]", types...)
	})
	address, admin := startHub(t, func(o *hub.Options) { o.Trino = trino.URL })
	token, err := admin.CreateToken(t.Context(), schemas.TokenRequest{Role: schemas.RoleUser, User: "ann"})
	hubtest.Must(t, err)
	ann := hubtest.Dial(t, client.Options{URL: address, Token: token.Secret})
	request := schemas.UsageRequest{AllSites: true, By: schemas.BySite, From: time.Unix(0, 0), To: time.Unix(7200, 0)}
	for c, want := range map[*client.Client]float64{admin: 4, ann: 2} {
		usage, err := c.Usage(t.Context(), request)
		if hubtest.Must(t, err); usage.Total.GPUHours != want || usage.Rows[0].Name != "east" || len(usage.Sites) != 1 {
			t.Errorf("want %g hours: %+v", want, usage)
		}
	}
	request.User = "ben"
	_, err = ann.Usage(t.Context(), request)
	hubtest.WantError(t, err, "only the jobs and usage of ann")
	_, err = ann.SQL(t.Context(), schemas.Query{SQL: "SELECT 1", AllSites: true})
	hubtest.WantError(t, err, "only the jobs and usage of ann")
}

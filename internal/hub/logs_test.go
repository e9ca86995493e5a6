package hub_test

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/promwrite"
	"github.com/gpudyno/gpudyno/schemas"
)

func importLog(t *testing.T, c *client.Client, run string) importer.Result {
	t.Helper()
	const log = "timestamp, index, utilization.gpu [%]\n2026/03/17 10:00:00.100, 0, 50 %\n2026/03/17 10:00:01.100, 0, [GPU is lost]\n"
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(log)), nil }
	results, err := importer.Import(t.Context(), c, []importer.File{{Path: "smi.csv", Open: open}}, importer.Options{Run: run})
	hubtest.Must(t, err)
	return results[0]
}

// checkLogRoutes needs the run "cache".
func checkLogRoutes(d *specChecker) {
	importLog(d.T, d.admin, "log")
	logOf := func(run string) string {
		return d.cell("SELECT metadata->>'log' FROM sources WHERE run = '" + run + "'")
	}
	for _, target := range []string{"?kind=smi", "/rows?from=0&to=9000000000000000&limit=9&basic=true&log=" + logOf("log"), "/trials?log=" + logOf("cache")} {
		d.send(200, "GET /api/v1/logs"+target, "")
	}
	d.send(400, "GET /api/v1/logs/rows?from=0&to=1&limit=0", "")
	const answer = `{"resultType": "matrix", "result": [{"metric": {"__name__": "DCGM_FI_DEV_GPU_UTIL", "UUID": "GPU-p"}, "values": [[1772359200, "5"]]}]}`
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(answer)), nil }
	_, err := importer.Import(d.Context(), d.admin, []importer.File{{Path: "answer.json", Open: open}}, importer.Options{})
	hubtest.Must(d.T, err)
	d.send(200, "GET /api/v1/logs/spans?from=0&to=9000000000000000000", "")
	d.send(200, "GET /api/v1/logs/spans?processes=true", "")
	d.send(400, "GET /api/v1/logs/spans?from=yesterday&to=0", "")
	openapi3filter.RegisterBodyDecoder("application/x-protobuf", openapi3filter.FileBodyDecoder)
	d.send(200, "POST /api/v1/write", string(new(promwrite.Request).Take()), "Content-Type", "application/x-protobuf")
}

func TestAgentSeesOnlyItsOwnLogs(t *testing.T) {
	address, c := startHub(t, nil)
	mine := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, c, schemas.RoleAgent).Secret})
	theirs := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, c, schemas.RoleAgent).Secret})
	importLog(t, theirs, "theirs")
	logs, err := c.StoredLogs(t.Context(), "smi")
	hubtest.Must(t, err)
	for who, want := range map[*client.Client]int{mine: 0, theirs: 2, c: 2} {
		if rows, err := who.LogRows(t.Context(), schemas.LogRowsRequest{Log: logs[0].Log, To: math.MaxInt64, Limit: 9}); err != nil || len(rows.Positions) != want {
			t.Errorf("got %+v, want %d rows; error %v", rows, want, err)
		}
	}
	for _, want := range []schemas.SourceStatus{schemas.SourceStored, schemas.SourceDuplicate} {
		if got := importLog(t, mine, "mine"); got.Status != want || got.Run != "mine" || strings.Contains(strings.Join(append(got.Notes, got.Warnings...), ""), "theirs") {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

package analytics_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// The larger run is swept by several threads, and spans more than one of DuckDB's row groups.
func TestReportsOfAnySizeAddUpAndLeaveTheThreadsAsTheyWere(t *testing.T) {
	c := hubtest.Open(t)
	const threads = "SELECT concat(current_setting('threads'), ' threads, without ', current_setting('disabled_optimizers'))"
	before, err := c.SQL(t.Context(), schemas.Query{SQL: threads})
	hubtest.Must(t, err)
	for _, count := range []int64{70_000, 10} {
		var ops []schemas.GPUOp
		for i := count - 1; i >= 0; i-- {
			ops = append(ops, op(0, 100*i, 100*i+30), op(1, 100*i+10, 100*i+80))
		}
		run := fmt.Sprint("r", count)
		storeOps(t, c, schemas.Source{Run: run}, ops...)
		expectDevices(t, report(t, c, schemas.Scope{Runs: []string{run}}),
			fmt.Sprintf("%s/0 %d of %d", run, 30*count, 100*count-70), fmt.Sprintf("%s/1 %d of %d", run, 70*count, 100*count-30))
		hubtest.Expect(t, c, threads, before.Rows[0][0].String())
	}
}

func TestTextOfAScopeStaysText(t *testing.T) {
	c := hubtest.Open(t)
	storeOps(t, c, schemas.Source{Run: "r", Host: "a"}, op(0, 100, 200))
	for _, host := range []string{"a' OR 'x' = 'x", "a\x00", "a'); SELECT ('", `a\`, "$host -- /*"} {
		_, err := c.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{Host: host}})
		if err == nil || !strings.Contains(err.Error(), "no op ran on that host") {
			t.Errorf("host %q: %v", host, err)
		}
	}
}

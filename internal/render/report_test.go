package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestEachCaseKeepsItsPriorityAndFix(t *testing.T) {
	report := schemas.Report{Summary: "Summary.", Findings: []schemas.Finding{{Rule: "xid", Priority: "critical", Evidence: "4 GPUs had XIDs. A had 79.", Action: "Drain.", Cases: []schemas.Case{
		{Subject: "a", Priority: "critical", Evidence: "A had 79.", Action: "Drain."},
		{Subject: "b", Priority: "low", Evidence: "B had 13.", Action: "Debug."},
		{Subject: "c", Priority: "low", Evidence: "C had 45.", Action: "Ignore."},
		{Subject: "d", Priority: "low", Evidence: "D had 13.", Action: "Debug."},
	}}}}
	const start = "Summary.\n\nxid (critical)\n  4 GPUs had XIDs. A had 79.\n  Fix: Drain.\n\nxid (low)\n  B had 13.\n"
	for _, test := range []struct {
		format render.Format
		full   bool
		want   string
	}{
		{render.FormatTable, true, start + "  D had 13.\n  Fix: Debug.\n\nxid (low)\n  C had 45.\n  Fix: Ignore.\n"},
		{render.FormatTable, false, start + "  Fix: Debug.\n\nxid (low)\n  C had 45.\n  Fix: Ignore.\n  --full shows 1 more.\n"},
		{render.FormatCSV, false, "rule,saving_pct,subject,host,gpu_uuid,priority,evidence,action,gpu_uuids,file,line,function,text,first_line,inside\n" +
			"xid,,a,,,critical,A had 79.,Drain.,,,,,,,\nxid,,b,,,low,B had 13.,Debug.,,,,,,,\nxid,,c,,,low,C had 45.,Ignore.,,,,,,,\nxid,,d,,,low,D had 13.,Debug.,,,,,,,\n"},
	} {
		for _, scope := range []schemas.Scope{{From: time.Now()}, {Runs: []string{"a log"}}} {
			var out strings.Builder
			if err := render.Report(&out, test.format, report, scope, test.full); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, out.String()); diff != "" {
				t.Error(diff)
			}
		}
	}
}

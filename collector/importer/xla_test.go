package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

const xlaTrace = `{"displayTimeUnit":"ns","metadata":{"highres-ticks":true},"traceEvents":[
{"ph":"M","pid":1,"name":"process_name","args":{"name":"/device:GPU:0"}},
{"ph":"X","pid":701,"tid":7,"ts":10,"dur":5,"name":"k","args":{"correlation_id":"1"}},
{"ph":"X","pid":1,"tid":14,"ts":20,"dur":100,"name":"k","args":{"correlation_id":"1","kernel_details":"regs:28"}},{}]}`

func TestJAXFolderGivesARunForEachProfileWithItsHosts(t *testing.T) {
	c := hubtest.Open(t)
	var files []importer.File
	for i, name := range []string{
		"2026_01_02_03_04_05/a.trace.json.gz", "2026_01_02_03_04_05/b.trace.json.gz", "2026_01_02_03_04_05/perfetto_trace.json.gz",
		"2026_01_02_03_09_00/a.trace.json.gz", "2026_01_02_03_09_00/b.trace.json.gz",
	} {
		files = append(files, file("logs/plugins/profile/"+name, []byte(strings.Replace(xlaTrace, "100", fmt.Sprint(100+i), 1))))
		files[i].Optional = true
	}
	_, err := importer.Import(t.Context(), c, files, importer.Options{Run: "job"})
	hubtest.Must(t, err)
	rows, err := c.SQL(t.Context(), schemas.Query{SQL: "SELECT string_agg(concat_ws(' ', run, host, duration_ns), ', ' ORDER BY duration_ns) FROM gpu_ops"})
	hubtest.Must(t, err)
	if got := rows.Rows[0][0].String(); got != "job a 100000, job b 101000, job#2 a 103000, job#2 b 104000" {
		t.Error(got)
	}
}

func TestJAXFolderWithoutGPUWorkSaysWhy(t *testing.T) {
	c := hubtest.Open(t)
	for plane, want := range map[string]string{"/host:CPU": "no work on a GPU", "/device:TPU:0": "a trace of TPUs"} {
		trace := file("logs/a.trace.json.gz", []byte(`{"traceEvents":[{"ph":"M","pid":1,"name":"process_name","args":{"name":"`+plane+`"}},
			{"ph":"X","pid":1,"tid":1,"ts":1,"dur":1,"name":"fusion"}]}`))
		trace.Optional = true
		if _, err := importer.Import(t.Context(), c, []importer.File{trace}, importer.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", plane, err)
		}
	}
}

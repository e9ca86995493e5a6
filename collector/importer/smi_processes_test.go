package importer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

const processLog = `timestamp, gpu_uuid, pid, process_name, used_gpu_memory [MiB]
2026/03/01 10:00:00.120, GPU-a, 4711, /usr/bin/python3, 9000 MiB
2026/03/01 10:00:00.120, GPU-b, 4712, ray::Worker(a,b), [N/A]
timestamp, gpu_uuid, pid, process_name, used_gpu_memory [MiB]
2026/03/01 10:01:00.120, GPU-a, 4711, /usr/bin/python3, 9001 MiB
`

func TestProcessLogNamesWhoHeldAGPU(t *testing.T) {
	c, utc := hubtest.Open(t), importer.Options{Zone: time.UTC}
	first := mustImport(t, c, "apps.csv", processLog+"2026/03/01 10:02:00.120, GPU-a, 4711, /usr/bin/python3, 90", utc)
	if len(first.Warnings) != 1 || !strings.Contains(first.Warnings[0], "line 6: it is cut off") {
		t.Errorf("got %+v", first)
	}
	const saved = "Processes of node7\n\nPID;Used Memory [GiB];GPU UUID;Timestamp;\n4.711;1,5;GPU-a;2026-03-01 10:03:00;\n;;;\n"
	mustImport(t, c, "saved.csv", saved, utc)
	if grown := mustImport(t, c, "apps.csv", processLog+"2026/03/01 10:02:00.120, GPU-a, 4711, /usr/bin/python3, 9002 MiB\n", utc); grown.Run != first.Run {
		t.Errorf("a longer copy went into run %s", grown.Run)
	}
	hubtest.Expect(t, c, "SELECT concat_ws(',', minute(ts), gpu_uuid, pid, name, memory_bytes // 1048576) FROM gpu_processes ORDER BY ts, pid",
		"0,GPU-a,4711,python3,9000; 0,GPU-b,4712,ray::Worker(a,b); 1,GPU-a,4711,python3,9001; 2,GPU-a,4711,python3,9002; 3,GPU-a,4711,1536")

	gpuLog := "timestamp, uuid, utilization.gpu [%], memory.used [MiB]\n"
	for second := 0; second < 180; second += 10 {
		gpuLog += fmt.Sprintf("2026/03/01 10:%02d:%02d.000, GPU-a, 0 %%, 9010 MiB\n", second/60, second%60)
	}
	report, err := c.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{Runs: []string{mustImport(t, c, "gpu.csv", gpuLog, utc).Run}}})
	hubtest.Must(t, err)
	if text := fmt.Sprint(report.Findings); !strings.Contains(text, "process 4711 (python3)") {
		t.Errorf("got %s", text)
	}
}

func TestProcessLogThatCannotBeUsedSaysWhy(t *testing.T) {
	c := hubtest.Open(t)
	for content, want := range map[string]string{
		"pid, process_name, used_gpu_memory [MiB]\n7, python, 5 MiB\n": "needs the columns timestamp and gpu_uuid",
		"timestamp, gpu_uuid, pid\n":                                   "lists no process",
		"timestamp, gpu_uuid, pid\n03/04/2026 10:00:00, GPU-a, 7\n":    "day or the month first",
		"timestamp, gpu_uuid, pid\n2026/03/04 10:00:00, 0, 7\n":        "not a GPU's UUID",
	} {
		_, err := importOne(t, c, "apps.csv", []byte(content), importer.Options{})
		hubtest.WantError(t, err, want)
	}
}

func TestProcessLogsFillEachOthersPausesAndCountOnce(t *testing.T) {
	c, utc := hubtest.Open(t), importer.Options{Zone: time.UTC}
	log := func(hours ...int) string {
		text := "timestamp, gpu_uuid, pid\n"
		for _, hour := range hours {
			text += fmt.Sprintf("2026/03/01 %02d:00:00.000, GPU-a, 7\n2026/03/01 %02[1]d:01:00.000, GPU-a, 7\n", hour)
		}
		return text
	}
	mustImport(t, c, "ends.csv", log(1, 9), utc)
	_, err := importer.Import(t.Context(), c, []importer.File{file("a.csv", []byte(log(1, 2, 4))), file("b.csv", []byte(log(2, 3, 4, 9)))}, utc)
	hubtest.Must(t, err)
	hubtest.Expect(t, c, "SELECT hour(ts), count(*) FROM gpu_processes GROUP BY ALL ORDER BY ALL", "1 2; 2 2; 3 2; 4 2; 9 2")
}

package sacct

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/schemas"
)

func berlin(t testing.TB) *time.Location {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// saved returns a file that collector/slurm/testdata/check.sh saved from Slurm 22.05.
func saved(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func describe(f File, format func(schemas.JobRecord) string) string {
	var lines []string
	for job := range f.Jobs() {
		lines = append(lines, strings.TrimSpace(format(job)))
	}
	return strings.Join(lines, "; ")
}

func inFull(j schemas.JobRecord) string {
	return fmt.Sprint(j.JobID, " ", j.User, " ", j.State, " ", times(j), " ", j.Nodes, " ", j.GPUs.V)
}

func times(j schemas.JobRecord) string {
	if j.End.IsZero() {
		return j.Start.Format("15:04") + ".." + j.TS.Format("15:04")
	}
	return j.Start.Format("15:04") + "-" + j.End.Format("15:04")
}

func TestRealOutputInEachFormGivesTheSameJobs(t *testing.T) {
	var times []string
	for _, name := range []string{"unix-times.txt", "steps.txt", "commas.txt", "wide.txt"} {
		file, err := Read(strings.NewReader(saved(t, name)), Options{Zone: berlin(t)})
		if err != nil || file.Dropped > 0 || file.WithoutGPUs != 1 || !Recognize(saved(t, name)) {
			t.Fatalf("%s: %+v, %v", name, file, err)
		}
		got := describe(file, func(j schemas.JobRecord) string {
			return fmt.Sprint(j.JobID, " ", j.Name, " ", j.State, " ", j.Nodes, " ", j.GPUs.V, j.GPUType, j.Sharing)
		})
		const want = "1 whole CANCELLED gpu01,gpu02 8h100; 2 first CANCELLED gpu03 1h100; 3 requeued REQUEUED gpu03 2h100; 3 requeued RUNNING gpu03 2h100; 6 shard FAILED gpu03 0shard; " +
			"8+0 het COMPLETED gpu01 1h100; 8+1 het COMPLETED gpu02 2h100; 4_0 a|b COMPLETED gpu03 1h100; 4_1 a|b COMPLETED gpu01 1h100; 11 meanwhile COMPLETED gpu03 1h100"
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
		times = append(times, describe(file, func(j schemas.JobRecord) string { return fmt.Sprint(j.Start, j.End) }))
	}
	if len(slices.Compact(times)) != 1 {
		t.Errorf("the times differ: %q", times)
	}
}

const (
	header = "JobID|User|State|Start|End|NodeList|AllocTRES\n"
	line   = "7|ann|COMPLETED|2026-03-01T11:00:00|2026-03-01T12:30:00|gpu[1-2]|cpu=8,gres/gpu=4\n"
)

func TestSpellingsOfOneJob(t *testing.T) {
	const tail = "|COMPLETED|2026-03-01T11:00:00|2026-03-01T12:30:00|gpu[1-2]|gres/gpu=4"
	for name, text := range map[string]string{
		"a command, a title and empty rows": "$ sacct -P -o JobID,User,State,Start,End\nMarch\n\n" + header + "||||||\n" + line + "\n",
		"Windows":                           strings.ReplaceAll(header+line, "\n", "\r\n"),
		"lower case and spaces":             "job id | user | state | start | end | nodelist | alloctres\n7 | ann | completed | 2026-03-01 11:00 | 2026-03-01 12:30 | gpu[1-2] | GRES/GPU=4",
		"a spreadsheet's quotes":            `JobID,User,State,Start,End,NodeList,AllocTRES,,` + "\n" + `7,ann,COMPLETED,2026/03/01 11:00:00,2026/03/01 12:30:00,"gpu[1,2]","cpu=8,gres/gpu=4",,`,
		"semicolons and German dates":       "JobID;User;State;Start;End;NodeList;AllocTRES\n7;ann;COMPLETED;01.03.2026 11:00;01.03.2026 12:30;gpu[1-2];gres/gpu=4",
		"tabs":                              strings.ReplaceAll(header+line, "|", "\t"),
		"a long delimiter":                  strings.ReplaceAll(header+line, "|", "^|^"),
		"commas without quotes":             "AllocTRES,ReqTRES,JobID,User,State,Start,End,NodeList\ncpu=8,gres/gpu=4,cpu=1,gres/gpu=1,7,ann,COMPLETED,1772359200,1772364600,gpu1,gpu2",
		"offsets":                           header + "7|ann|COMPLETED|2026-03-01T05:00:00-0500|2026-03-01T11:30:00Z|gpu[1-2]|gres/gpu=4",
		"Elapsed instead of End":            "JobIDRaw|User|State|Start|Elapsed|Suspended|NodeList|AllocTRES\n7|ann|COMPLETED|2026-03-01T11:00:00|01:20:00|10:00|gpu[1-2]|gres/gpu=4",
		"Elapsed instead of Start":          "User|State|End|ElapsedRaw|NodeList|AllocTRES|JobID\nann|COMPLETED|2026-03-01T12:30:00|5400|gpu[1-2]|gres/gpu=4|7",
		"AllocGRES":                         "JobID|User|State|Start|End|NodeList|AllocTRES|AllocGRES\n" + strings.Replace(line, ",gres/gpu=4", "|gpu:v100:4,mic:1", 1),
		"the delimiter in two cells":        "JobID|JobName|User|State|Start|End|NodeList|AllocTRES|Constraints\n7|a|b|ann" + tail + "|a100|h100",
		"a name with a line break":          "JobID|JobName|User|State|Start|End|NodeList|AllocTRES\n7|a\nb|ann" + tail,
		"a name with a quote":               "JobID|JobName|User|State|Start|End|NodeList|AllocTRES\n7|\"a|ann" + tail,
		"steps and jobs that never ran": header + line + "7.batch|" + tail + "\n7|" + tail + "\n8_[1-9%2]|ann|PENDING|Unknown|Unknown|None assigned|\n" +
			"9|ann|CANCELLED by 5|None|2026-03-01T11:00:00|None assigned|\n10|ann|CANCELLED|2026-03-01T11:00:00|2026-03-01T11:00:00|None assigned|\n",
		"two outputs and a message": "JobID|Start|End\nsacct: error: try again\n" + header + line,
	} {
		file, err := Read(strings.NewReader(text), Options{Zone: berlin(t)})
		if got := describe(file, inFull); err != nil || file.Dropped > 0 || got != "7 ann COMPLETED 10:00-11:30 gpu1,gpu2 4" || !Recognize(text) {
			t.Errorf("%s: got %q, %v, %v; recognized: %v", name, got, err, file.FirstDropped, Recognize(text))
		}
	}
	file, err := Read(strings.NewReader(line), Options{Zone: berlin(t), Columns: strings.Split("jobid,user,state,start,end,nodelist,alloctres%60", ",")})
	if got := describe(file, inFull); err != nil || got != "7 ann COMPLETED 10:00-11:30 gpu1,gpu2 4" || !Recognize(line) {
		t.Errorf("without a header: got %q, %v", got, err)
	}
}

func TestTimesAcrossAChangeOfTheClocks(t *testing.T) {
	// On that day in Berlin, 02:30 was both 00:30 and 01:30 UTC.
	for _, c := range []struct {
		submit, start, end, elapsed, want string
		inRepeatedHour, offByAnHour       int
	}{
		{"01:00", "01:30", "03:30", "03:00:00", "23:30-02:30", 0, 0},
		{"01:00", "01:30", "02:30", "02:00:00", "23:30-01:30", 0, 0},
		{"01:00", "02:30", "03:30", "01:00:00", "01:30-02:30", 0, 0},
		{"01:00", "02:40", "02:10", "", "00:40-01:10", 0, 0},
		{"02:50", "02:30", "04:00", "", "01:30-03:00", 0, 0},
		{"01:00", "02:30", "04:00", "", "00:30-03:00", 1, 0},
		{"01:00", "01:30", "03:30", "02:00:00", "23:30-02:30", 0, 1},
	} {
		text := fmt.Sprintf("JobID|Submit|Start|End|Elapsed\n1|2026-10-25 %s|2026-10-25 %s|2026-10-25 %s|%s", c.submit, c.start, c.end, c.elapsed)
		file, err := Read(strings.NewReader(text), Options{Zone: berlin(t)})
		if got := describe(file, times); err != nil || got != c.want || file.InRepeatedHour != c.inRepeatedHour || file.OffByAnHour != c.offByAnHour {
			t.Errorf("%+v: got %s, %+v, %v", c, got, file, err)
		}
	}
}

func TestRunningJobsRanUntilTheirElapsedOrTheFilesLastTime(t *testing.T) {
	text := "JobID|State|Start|End|Elapsed\n1|RUNNING|2026-03-01T10:00:00|Unknown|1-02:00:00\n2|SUSPENDED|2026-03-01T10:00:00|Unknown|\n3|FAILED|2026-03-01T10:00:00|2026-03-01T10:45:00|"
	file, err := Read(strings.NewReader(text), Options{Zone: time.UTC})
	if got := describe(file, times); err != nil || got != "10:00..12:00; 10:00..10:45; 10:00-10:45" || file.HasGPUs {
		t.Errorf("got %s, %v", got, err)
	}
	file, err = Read(strings.NewReader(text), Options{Zone: time.UTC, Saved: time.Date(2026, 3, 1, 11, 0, 0, 0, time.UTC)})
	if got := describe(file, times); err != nil || got != "10:00..12:00; 10:00..11:00; 10:00-10:45" || file.RanUntil.Hour() != 11 {
		t.Errorf("saved at 11:00: got %s, %v", got, err)
	}
}

func TestResources(t *testing.T) {
	for text, want := range map[string]allocation{
		"cpu=8,gres/gpumem=40G,gres/gpuutil=90": {},
		"gres/gpu:a100=2":                       {2, "a100", ""},
		"gres/gpu:a100=2,gres/gpu:h100=1":       {3, "", ""},
		"gres/gpu:a100=2,gres/gpu=4":            {4, "", ""},
		"gres/gpu:a100_3g.20gb=2,gres/gpu=2":    {2, "a100_3g.20gb", schemas.SharingMIG},
		"gres/mps=50":                           {0, "", schemas.SharingMPS},
	} {
		if got, err := parseTRES(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]allocation{"gpu": {1, "", ""}, "gpu:0": {}, "gpu:2": {2, "", ""}, "7696487:8": {8, "", ""}, "gpu:k80": {1, "k80", ""}, "gpu_mem:16": {}} {
		if got, err := parseGRES(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestHostLists(t *testing.T) {
	for list, want := range map[string]string{
		"a,gpu[08-10,099]": "a gpu08 gpu09 gpu10 gpu099", "n[9-11]-ib.lab": "n9-ib.lab n10-ib.lab n11-ib.lab", "r[1-2]n[1,3]": "r1n1 r1n3 r2n1 r2n3",
	} {
		if got, err := expandNodes(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, %v", list, got, err)
		}
	}
}

func TestBadFilesNameTheirCause(t *testing.T) {
	change := func(from, to string) string { return header + strings.Replace(line, from, to, 1) }
	for text, want := range map[string]string{
		saved(t, "truncated.txt"): `line 3: sacct has cut off the value "billing=2+"`,
		line:                      "name its columns with --columns",
		"JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n":            "two of Start, End and Elapsed",
		change("2026-03-01T11:00:00", "Ystday 11:00"):                           "SLURM_TIME_FORMAT",
		change("2026-03-01T11:00:00", "01/03/2026 11:00"):                       "the day or the month first",
		change("T12:30", "T09:00"):                                              "ends before it starts",
		change("[1-2]", "[1-4000000000]"):                                       "more than 20000 nodes",
		change("[1-2]", "[1-999]n[1-999]"):                                      "more than 20000 nodes",
		change("[1-2]", "[2-1]"):                                                "bad range",
		change("gpu=4", "gpu=-4"):                                               "number of GPUs",
		change("2026-03-01T12:30:00", "Unknown"):                                "neither End nor Elapsed",
		"JobID|JobName|User|Comment|Start|End\n7|a|b|c|d|1772359200|1772364600": "unclear which",
	} {
		if _, err := Read(strings.NewReader(text), Options{Zone: time.UTC}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %s", text, err, want)
		}
	}
	file, err := Read(strings.NewReader(header+"6|ann|COMP\n"+line+line[:30]), Options{Zone: time.UTC})
	if err != nil || len(file.jobs) != 1 || file.Dropped != 2 || file.FirstDropped.Error() != "line 2: it has fewer columns than the header" {
		t.Errorf("damaged lines: %+v, %v", file, err)
	}
}

func TestGPULogsAreNotTakenForSacct(t *testing.T) {
	for _, text := range []string{
		"timestamp,job_id,user,state,utilization.gpu\n2026/03/01 10:00:00,7,ann,RUNNING,50\n",
		"AllocTRES=cpu=8,node=1,gres/gpu=1\ntimestamp, utilization.gpu [%]\n2026/03/01 10:00:00, 50 %\n",
	} {
		if Recognize(text) {
			t.Errorf("%q is recognized", text)
		}
	}
}

func TestGPUIndexes(t *testing.T) {
	got := map[string]string{}
	for attempt, gpus := range GPUIndexes(saved(t, "scontrol.txt") + "JobId=9 StartTime=5 Nodes=a CPU_IDs=0-3,8 Mem=9 GRES=gpu:a:1(IDX:0),gpu:b:2(IDX:2,5),nic:1(IDX:1) Nodes=b CPU_IDs=0 Mem=9 GRES=gpu(IDX:7)") {
		got[attempt.RawJobID] = strings.Join(gpus, " ")
	}
	want := map[string]string{"1": "gpu01:0 gpu01:1 gpu01:2 gpu01:3 gpu02:0 gpu02:1 gpu02:2 gpu02:3", "2": "gpu03:0", "3": "gpu03:1 gpu03:2", "9": "a:0 a:2 a:5 b:7"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"unix-times.txt", "steps.txt", "commas.txt", "wide.txt", "scontrol.txt"} {
		f.Add(saved(f, name)[:700])
	}
	f.Add(header + line)
	zone := berlin(f)
	f.Fuzz(func(t *testing.T, text string) {
		Recognize(text)
		GPUIndexes(text)
		for _, columns := range [][]string{nil, {"JobID", "Start", "End"}} {
			file, _ := Read(strings.NewReader(text), Options{Zone: zone, Columns: columns})
			for job := range file.Jobs() {
				if !startedID.MatchString(job.JobID) || job.Start.IsZero() || job.TS.Before(job.Start) || !job.End.IsZero() && !job.End.Equal(job.TS) || job.GPUs.V < 0 {
					t.Errorf("%+v", job)
				}
			}
		}
	})
}

package render_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
)

func lineOf(file string, line int32, text string) schemas.Place {
	return schemas.Place{File: file, Line: schemas.Some(line), Function: "main", Text: text}
}

// reportWith returns a report whose only finding has the given places.
func reportWith(where ...schemas.Cause) schemas.Report {
	return schemas.Report{
		Runs: []schemas.ReportRun{{Run: "r"}}, Devices: []schemas.DeviceTime{{}},
		Findings: []schemas.Finding{{Rule: "input_stall", Priority: schemas.PriorityHigh, SavingPct: schemas.Some(50.0), Evidence: "It waits.", Where: where}},
	}
}

func textOf(report schemas.Report, full bool) string {
	var page render.Page
	page.Report(report, full)
	return page.String()
}

// placesOf returns the lines between the title and the evidence of the finding of reportWith.
func placesOf(report schemas.Report, full bool) string {
	_, text, _ := strings.Cut(textOf(report, full), "saves 50.0%)\n")
	text, _, _ = strings.Cut(text, "  It waits.")
	return text
}

func TestPlaceIsShownSoThatItCanBeOpened(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(root+"/job", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("job", root+"/link"); err != nil {
		t.Fatal(err)
	}
	t.Chdir(root + "/link")
	begins := func(function string) schemas.Place {
		return schemas.Place{File: "model.py", Line: schemas.Some[int32](12), Function: function, Text: "def forward():", FirstLine: true}
	}
	for want, place := range map[string]schemas.Place{
		"train.py:25  ids = next(loader)":                      lineOf(root+"/link/train.py", 25, "    ids = next(loader)"),
		"my  data/load.py:3  in main":                          lineOf(root+"/job/my  data/load.py", 3, ""),
		root + "/job2/train.py:1  in main":                     lineOf(root+"/job2/train.py", 1, ""),
		"../train.py:1  " + strings.Repeat("x", 82) + "…":      lineOf("../train.py", 1, strings.Repeat("x", 200)),
		`a\x1b[2J.py:1  x\n\u202ey`:                            lineOf("a\x1b[2J.py", 1, "x\n\u202ey"),
		"model.py:12  somewhere in forward, which begins here": begins("forward"),
		"model.py  somewhere in its top-level code":            begins("<module>"),
		"/opt/solver  in step":                                 {File: "/opt/solver", Function: "step"},
		"in the range load_batch":                              {Function: "load_batch"},
	} {
		if diff := cmp.Diff("  "+want+"\n", placesOf(reportWith(schemas.Cause{Place: place, SharePct: 100}), false)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBriefReportShowsOnlyThePlacesThatMatter(t *testing.T) {
	report := reportWith(
		schemas.Cause{Place: lineOf("a.py", 1, "next(loader)"), Inside: "torch: __next__", SharePct: 70},
		schemas.Cause{Place: lineOf("a.py", 2, "save()"), Inside: "torch: save", SharePct: 25},
		schemas.Cause{Place: lineOf("a.py", 3, "log()"), SharePct: 5})
	const start = "  a.py:1  next(loader)  (70.0%)\n    inside torch: __next__\n  a.py:2  save()  (25.0%)\n"
	for full, want := range map[bool]string{false: start, true: start + "    inside torch: save\n  a.py:3  log()  (5.00%)\n"} {
		if diff := cmp.Diff(want, placesOf(report, full)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestPlanGivesEachFixItsFirstPlace(t *testing.T) {
	report := reportWith(schemas.Cause{Place: lineOf("a.py", 1, "next(loader)")}, schemas.Cause{Place: lineOf("a.py", 2, "save()")})
	report.StepMS = schemas.Some(40.0)
	report.Plan = []schemas.PlanStep{
		{Rule: "input_stall", Fix: "prefetch", TotalSavingPct: 50, StepMS: schemas.Some(20.0)}, {Rule: "layout", Fix: "transpose it", TotalSavingPct: 75, StepMS: schemas.Some(10.0)},
	}
	want := "Plan: 40.0 ms a step. Both fixes are worth 4.00x.\n  1. prefetch      → 20.0 ms  a.py:1  next(loader)\n  2. transpose it  → 10.0 ms\n"
	if got := textOf(report, false); !strings.HasPrefix(got, want) {
		t.Errorf("want it to start with\n%sgot\n%s", want, got)
	}
	report.Runs = append(report.Runs, schemas.ReportRun{Run: "the finding's"})
	if got := textOf(report, false); !strings.HasPrefix(got, "Plan: 40.0 ms a step; prefetch → 20.0 ms; transpose") {
		t.Errorf("the plan has a place that may be of another run:\n%s", got)
	}
}

func TestTimeByLineAndModuleIsShortUnlessFull(t *testing.T) {
	report := reportWith()
	for i, name := range []string{"Linear", "Attention", "Norm", "Loss", "Dropout"} {
		ns, pct := int64(5-i)*1e6, float64(30-5*i)
		report.Lines = append(report.Lines, schemas.LineTime{Place: lineOf("a.py", int32(i+1), name+"()"), GPUNS: ns, SharePct: pct, IdleNS: 2000})
		report.Modules = append(report.Modules, schemas.ModuleTime{Module: name, GPUNS: ns, SharePct: pct})
	}
	for full, wants := range map[bool][]string{
		false: {"By module: Linear 30%, Attention 25%, Norm 20%, Loss 15%.\n", "GPU TIME  SHARE  GPU IDLE  SOURCE LINE\n 5.00 ms  30.0%   2.00 µs  a.py:1  Linear()\n", "a.py:3  Norm()\nFor more"},
		true:  {"a.py:5  Dropout()\n", "\nDropout     1.00 ms  10.0%\n"},
	} {
		for _, want := range wants {
			if got := textOf(report, full); !strings.Contains(got, want) {
				t.Errorf("want %q in\n%s", want, got)
			}
		}
	}
}

func TestBriefReportListsALineThatOnlyMakesTheGPUWait(t *testing.T) {
	report := reportWith()
	report.Lines = []schemas.LineTime{{Place: lineOf("a.py", 1, "load()"), IdleNS: 1e9}, {Place: lineOf("a.py", 2, "tiny()"), GPUNS: 1000}}
	if got := textOf(report, false); !strings.Contains(got, "1.00 s  a.py:1  load()") || strings.Contains(got, "tiny") {
		t.Errorf("want only load() in\n%s", got)
	}
	report.Lines = []schemas.LineTime{{Place: schemas.Place{Function: "load"}, IdleNS: 1e9}}
	if strings.Contains(textOf(report, false), "SOURCE LINE") || !strings.Contains(textOf(report, true), "1.00 s  in the range load") {
		t.Error("want a table of only ranges in the full report alone")
	}
}

func TestCSVHasTheFirstPlaceAsInertText(t *testing.T) {
	var out strings.Builder
	report := reportWith(schemas.Cause{Place: lineOf("=a\x1b.py", 7, "  @jit"), Inside: "+f"}, schemas.Cause{Place: lineOf("b.py", 1, "")})
	if err := render.Report(&out, render.FormatCSV, report, schemas.Scope{From: time.Now()}, false); err != nil {
		t.Fatal(err)
	}
	if want := `,'=a\x1b.py,7,main,'@jit,false,'+f` + "\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("want it to end in %s, got\n%s", want, &out)
	}
}

func TestModulesSayHowMuchTheBackwardPassHas(t *testing.T) {
	report := reportWith()
	report.StacksSampled, report.BackwardPct, report.Modules = true, 62, []schemas.ModuleTime{{Module: "Linear", GPUNS: 1e6, SharePct: 30}}
	for full, want := range map[bool]string{false: "only the forward pass: another 62% is the backward pass", true: "and the backward pass of all modules 62.0%"} {
		if got := textOf(report, full); !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}

func TestATrainersLineIsShownByWhatTheTrainerCalls(t *testing.T) {
	report, place := reportWith(), lineOf("a.py", 51, "trainer.fit(model)")
	place.Part = "Adam.step"
	report.Lines = []schemas.LineTime{{Place: place, GPUNS: 1e6}}
	if got := textOf(report, false); !strings.Contains(got, "a.py:51  the trainer calls Adam.step\n") {
		t.Error(got)
	}
}

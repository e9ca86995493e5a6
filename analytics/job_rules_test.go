package analytics_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

type (
	load  = hubtest.Load
	loads = []hubtest.Load
)

var (
	busyFor, idleFor, unsampledFor, using = hubtest.Busy, hubtest.Idle, hubtest.Unsampled, hubtest.Using
	jobStart                              = time.Date(2026, time.March, 1, 10, 0, 0, 0, time.UTC)
)

func withMemory(gb float64, l load) load { l.MemoryGB = gb; return l }

func withoutSMs(l load) load { l.SMPct = -1; return l }

// onlyDefaults leaves out what dcgm-exporter does not report by default.
func onlyDefaults(l load) load {
	return changed(withoutSMs(l), func(s *schemas.GPUSample) { s.PowerLimitW.Valid = false })
}

func changed(l load, change reading) load { l.Change = change; return l }

// steady gives each GPU one load.
func steady(each ...load) (gpus []loads) {
	for _, l := range each {
		gpus = append(gpus, loads{l})
	}
	return gpus
}

// jobCase is a job on a host of its own, which lasts as long as the loads of the first GPU.
type jobCase struct {
	gpus []loads
	// had is how many of the host's GPUs the job had, if not all.
	had   int32
	every time.Duration
	// want lists all findings, as "rule priority: part of the evidence or the fix". Without any, it is part of the summary.
	want []string
}

const noWaste, notAllJudged, notJudged = "The samples show no clear waste", "not all of the job's GPUs could be judged", "Too little is known"

var jobCases = map[string]jobCase{
	"healthy": {gpus: []loads{{idleFor(5), busyFor(115)}, {idleFor(5), busyFor(115)}}, want: []string{noWaste}},

	"one GPU of four": {gpus: steady(busyFor(180), idleFor(180), idleFor(180), idleFor(180)), want: []string{
		"unused_gpus high: left 3 of its 4 GPUs unused, throughout 3.00 h of samples. No work ran on GPUs 1, 2, 3 of HOST. That is 9 GPU-hours. Ask for 1 GPU,"}},
	"a context on the other GPU":  {gpus: []loads{{busyFor(120)}, {using(0.5, 5, 1), withMemory(0.5, idleFor(119.5))}}, want: []string{"unused_gpus medium: 1 of its 2 GPUs"}},
	"a GPU that only evaluates":   {gpus: []loads{{busyFor(120)}, {idleFor(60), busyFor(5), idleFor(55)}}, want: []string{"uneven_gpus medium: and GPU 1 on HOST only 4.08%."}},
	"no GPU is used":              {gpus: steady(idleFor(60), idleFor(60)), want: []string{"unused_gpus medium: both of its GPUs unused, throughout 60.0 min of samples. That is 2 GPU-hours. Check that the program finds a GPU"}},
	"an open notebook":            {gpus: steady(withMemory(30, idleFor(60))), want: []string{"unused_gpus medium: The program allocated GPU memory"}},
	"just long enough to judge":   {gpus: steady(busyFor(10), idleFor(10)), every: 7 * time.Second, want: []string{"unused_gpus medium: 1 of its 2 GPUs"}},
	"too few samples to judge":    {gpus: steady(busyFor(30), idleFor(30)), every: 15 * time.Minute, want: []string{notJudged}},
	"too short to judge":          {gpus: steady(busyFor(8), idleFor(8)), want: []string{"The job is too short to judge, which takes 10.0 min."}},
	"a GPU without samples":       {gpus: []loads{{busyFor(120)}, {idleFor(20), unsampledFor(100)}}, want: []string{notAllJudged}},
	"a GPU without a utilization": {gpus: steady(busyFor(60), changed(idleFor(60), func(s *schemas.GPUSample) { s.UtilPct.Valid = false })), want: []string{notAllJudged}},
	"samples every five minutes":  {gpus: steady(busyFor(120), idleFor(120)), every: 5 * time.Minute, want: []string{"unused_gpus medium: throughout 2.00 h of samples"}},

	"unknown, with one busy GPU on the host": {gpus: steady(idleFor(60), busyFor(60), idleFor(60), idleFor(60)), had: 3, want: []string{
		"unused_gpus medium: left at least 2 of its 3 GPUs unused, throughout 60.0 min of samples. That is 2 GPU-hours. Ask for at most 1 GPU,"}},
	"unknown, with enough busy GPUs":      {gpus: steady(idleFor(60), busyFor(60), busyFor(60), idleFor(60)), had: 2, want: []string{notAllJudged}},
	"unknown, with a GPU without samples": {gpus: steady(idleFor(60), busyFor(60), unsampledFor(60), idleFor(60)), had: 2, want: []string{notJudged}},
	"unknown, all lightly used":           {gpus: steady(using(60, 8, 6), using(60, 12, 9), using(60, 5, 4)), had: 1, want: []string{"low_gpu_use medium: were 12.0% utilized at most"}},
	"unknown, one well used":              {gpus: steady(using(60, 8, 6), using(60, 8, 6), using(60, 8, 6), using(60, 40, 30)), had: 3, want: []string{notAllJudged}},
	"unknown, one starts at once":         {gpus: []loads{{idleFor(60), busyFor(60)}, {busyFor(120)}}, had: 1, want: []string{notAllJudged}},
	"unknown, all start late":             {gpus: []loads{{idleFor(60), busyFor(60)}, {idleFor(40), busyFor(80)}}, had: 1, want: []string{"idle_start medium: idle for at least 40.0 min before its work began. That is 33.3% of the job, and 0.667 GPU-hours. Download"}},

	"8% for a month": {gpus: steady(using(30*24*60, 8, 6)), every: 5 * time.Minute, want: []string{"low_gpu_use high: were 8.00% utilized, over 720 h of samples. That left 662 GPU-hours unused"}},
	"30% throughout": {gpus: steady(using(120, 30, 26)), want: []string{"No single cause stands out, but the job's GPUs were only 30% utilized."}},

	"three ranks end early": {gpus: append(steady(busyFor(360)), slices.Repeat([]loads{{busyFor(30), idleFor(330)}}, 3)...), want: []string{
		"uneven_gpus high: its busiest GPU was 98.0% utilized, and 3 of its GPUs only 8.17% on average. The difference is 16.2 GPU-hours."}},
	"seven GPUs are barely used":    {gpus: append(steady(busyFor(60)), slices.Repeat(steady(using(60, 3, 2)), 7)...), want: []string{"uneven_gpus medium: 7 of its GPUs only 3.00%"}},
	"two GPUs that differ a little": {gpus: steady(busyFor(60), using(60, 75, 60)), want: []string{noWaste}},

	"a long idle start": {gpus: []loads{{idleFor(100), busyFor(20)}, {idleFor(101), busyFor(19)}}, want: []string{
		"idle_start medium: idle for 100 min before its work began. That is 83.3% of the job, and 3.33 GPU-hours. The work began at 2026-03-01 11:40 UTC"}},
	"a model is loaded first":          {gpus: []loads{{busyFor(1), idleFor(59), busyFor(60)}}, want: []string{"idle_start medium: idle for 59.0 min before its work began"}},
	"a short idle start":               {gpus: []loads{{idleFor(15), busyFor(45)}}, want: []string{noWaste}},
	"a small share of a long job":      {gpus: []loads{{idleFor(30), busyFor(570)}}, want: []string{noWaste}},
	"a start without samples":          {gpus: []loads{{unsampledFor(40), idleFor(25), busyFor(115)}}, want: []string{noWaste}},
	"the longer idle time comes first": {gpus: []loads{{idleFor(90), busyFor(210), idleFor(60)}}, want: []string{"idle_start medium: 90.0 min", "idle_end medium: 60.0 min"}},
	"an idle end in coarse steps":      {gpus: []loads{{busyFor(60), idleFor(60)}}, every: 10 * time.Minute, want: []string{"idle_end medium: The work stopped at 2026-03-01 11:00 UTC"}},
	"a long idle end": {gpus: []loads{{busyFor(60), idleFor(540)}}, want: []string{
		"idle_end high: idle for 9.00 h after its work stopped. That is 90.0% of the job, and 9 GPU-hours. The work stopped at 2026-03-01 11:00 UTC"}},
	"a pause in the middle":    {gpus: []loads{{busyFor(45), idleFor(30), busyFor(45)}}, want: []string{noWaste}},
	"one GPU works to the end": {gpus: []loads{{busyFor(60), idleFor(60)}, {busyFor(120)}}, want: []string{"uneven_gpus low: GPU 0 on HOST only 49.0%"}},

	"a rank with more work": {gpus: steady(using(60, 100, 50), using(60, 100, 52), using(60, 99, 85), using(60, 100, 49)), want: []string{
		"rank_behind medium: other 3 GPUs seem to wait for GPU 2 on HOST. They were 100% utilized, as GPUs that wait in a collective are, and it was 99.0% utilized. " +
			"Yet their SMs were only 50.3% active, and its SMs 85.0%. That rank has more work"}},
	"a starved rank": {gpus: steady(using(60, 60, 50), using(60, 100, 58), using(60, 100, 57)), want: []string{"rank_behind medium: That rank waits for its host"}},
	"a hot rank": {gpus: steady(changed(using(60, 100, 90), throttledBy(32, 900)), using(60, 100, 55), using(60, 100, 55)), want: []string{
		"gpu_fault medium: clocks lowered by heat or a power fault for 60 min", "rank_behind medium: Heat or a power fault lowered the clocks"}},
	"a rank with more work, by power": {gpus: steady(withoutSMs(using(60, 100, 85)), withoutSMs(using(60, 100, 45)), withoutSMs(using(60, 100, 47))), want: []string{
		"rank_behind medium: Yet they drew only 386 W, and it drew 620 W."}},
	"a starved rank, by power": {gpus: steady(withoutSMs(using(60, 60, 50)), withoutSMs(using(60, 100, 53)), withoutSMs(using(60, 100, 53))), want: []string{
		"rank_behind medium: That rank waits for its host"}},
	"a GPU with less to do":           {gpus: steady(using(60, 50, 40), using(60, 100, 80), using(60, 100, 80)), want: []string{"uneven_gpus low: GPU 0 on HOST only 50.0%"}},
	"a GPU with less to do, by power": {gpus: steady(withoutSMs(using(60, 70, 56)), withoutSMs(using(60, 100, 80)), withoutSMs(using(60, 100, 80))), want: []string{"uneven_gpus low: GPU 0 on HOST only 70.0%"}},
	"ranks that differ a little":      {gpus: steady(using(60, 100, 85), using(60, 100, 74), using(60, 100, 72)), want: []string{noWaste}},
	"unrelated tasks":                 {gpus: steady(using(60, 100, 90), using(60, 100, 60), using(60, 100, 30)), want: []string{noWaste}},
	"others that do not spin":         {gpus: steady(using(60, 100, 85), using(60, 60, 30), using(60, 60, 30)), want: []string{"uneven_gpus low: 2 of its GPUs only 60.0%"}},

	"a collective that hangs": {gpus: slices.Repeat([]loads{{withMemory(5, busyFor(5)), withMemory(5, using(115, 100, 2))}}, 2), want: []string{
		"busy_without_work medium: For 95.8% of their sampled time"}},
	"tiny kernels":                              {gpus: steady(withMemory(2, using(60, 90, 4))), want: []string{"busy_without_work medium: use larger batches", "fits_smaller_gpu low: the fleet's Tiny"}},
	"a hang before Hopper":                      {gpus: []loads{{withoutSMs(busyFor(60)), withoutSMs(using(60, 100, 2))}}, want: []string{"busy_without_work medium: far less power"}},
	"a hang in dcgm-exporter's default metrics": {gpus: []loads{{onlyDefaults(busyFor(60)), onlyDefaults(using(60, 100, 2))}}, want: []string{"busy_without_work medium: For 50.0% of their sampled time"}},
	"lighter work in those metrics":             {gpus: []loads{{onlyDefaults(busyFor(60)), onlyDefaults(using(60, 100, 25))}}, want: []string{noWaste}},
	"pauses in those metrics":                   {gpus: []loads{{onlyDefaults(busyFor(40)), onlyDefaults(idleFor(40)), onlyDefaults(busyFor(40))}}, want: []string{noWaste}},
	"some time in a hang":                       {gpus: []loads{{busyFor(100), using(20, 100, 2)}}, want: []string{noWaste}},

	"a small model": {gpus: steady(withMemory(9, using(60, 60, 15))), want: []string{
		"fits_smaller_gpu low: at most 9.00 GB of a GPU's 80.0 GB. In 9 of 10 minutes of its work it kept at most 15.0% of a GPU at work. Try the fleet's Small, which has 24.0 GB"}},
	"too close to the small model's memory": {gpus: steady(withMemory(22, using(60, 60, 15))), want: []string{"fits_smaller_gpu low: the fleet's Medium, which has 48.0 GB"}},
	"too large for either":                  {gpus: steady(withMemory(45, using(60, 60, 15))), want: []string{noWaste}},
	"little memory and much compute":        {gpus: steady(withMemory(9, busyFor(60))), want: []string{noWaste}},
	"compute in bursts":                     {gpus: []loads{{withMemory(9, using(48, 60, 12)), withMemory(9, busyFor(12))}}, want: []string{noWaste}},
	"little memory and much bandwidth": {gpus: steady(changed(withMemory(9, using(60, 60, 15)), func(s *schemas.GPUSample) { s.DRAMActivePct = someFloat(60) })),
		want: []string{noWaste}},
	"SM activity is not measured": {gpus: steady(withoutSMs(withMemory(9, using(60, 60, 15)))), want: []string{noWaste}},
	"a peak that may be in a gap": {gpus: []loads{{withMemory(9, using(40, 60, 15)), unsampledFor(20)}}, want: []string{noWaste}},

	"new memory errors": {gpus: []loads{{changed(busyFor(30), ecc(0, 1)), changed(busyFor(30), ecc(0, 3))}}, want: []string{"gpu_fault high: uncorrected memory errors: 2."}},
	"old memory errors": {gpus: steady(changed(busyFor(60), ecc(5, 3))), want: []string{noWaste}},
	"the power cap":     {gpus: steady(changed(busyFor(60), throttledBy(4, 1400))), want: []string{noWaste}},
}

// storeJobCases returns the name of each case by the id of its job, which is also the name of its host.
func storeJobCases(t *testing.T, c *client.Client) map[string]string {
	names := map[string]string{}
	var records []schemas.JobRecord
	for i, name := range slices.Sorted(maps.Keys(jobCases)) {
		id, job, minutes := fmt.Sprint("j", i), jobCases[name], 0.0
		for _, l := range job.gpus[0] {
			minutes += l.For.Minutes()
		}
		if job.had == 0 {
			job.had = int32(len(job.gpus))
		}
		hubtest.Node{Host: id, Start: jobStart, Every: job.every, GPUs: job.gpus}.Store(t, c)
		names[id], records = name, append(records, hubtest.SlurmJob(id, id, job.had, jobStart, minutes))
	}
	hubtest.StoreJobs(t, c, records...)
	for model, gb := range map[string]int64{"Tiny": 8, "Small": 24, "Medium": 48, "Same": 79} {
		hubtest.Node{Host: model, Model: model, MemoryGB: gb, GPUs: []loads{nil}}.Store(t, c)
	}
	return names
}

func TestSmallJobInAFleetOfOneModelIsToldToShare(t *testing.T) {
	t.Parallel()
	c := hubtest.Open(t)
	hubtest.Node{Host: "n1", Start: jobStart, GPUs: []loads{{withMemory(9, using(60, 60, 15)), withMemory(22, using(60, 60, 15))}}}.Store(t, c)
	hubtest.StoreJobs(t, c, hubtest.SlurmJob("1", "n1", 1, jobStart, 60), hubtest.SlurmJob("2", "n1", 1, minutesIn(60), 60))
	wantText(t, reportJob(t, c, "1").Findings, "Action:No GPU of this fleet is smaller and large enough. Ask for a share of a GPU")
	wantText(t, reportJob(t, c, "2").Summary, noWaste)
}

func TestJobThatUsesOnlyItsFirstHostIsToldOfSrun(t *testing.T) {
	t.Parallel()
	c := hubtest.Open(t)
	hubtest.Node{Host: "n1", Start: jobStart, GPUs: steady(busyFor(60), busyFor(60))}.Store(t, c)
	hubtest.Node{Host: "n2", Start: jobStart, GPUs: steady(idleFor(60), idleFor(60))}.Store(t, c)
	hubtest.StoreJobs(t, c, hubtest.SlurmJob("1", "n1,n2", 4, jobStart, 60))
	wantText(t, reportJob(t, c, "1").Findings, "No work ran on GPUs 0, 1 of n2.", "Action:Ask for fewer hosts")
}

func reportJob(t *testing.T, c *client.Client, id string) schemas.JobReport {
	t.Helper()
	report, err := c.Job(t.Context(), schemas.JobReportRequest{JobFilter: schemas.JobFilter{ID: id}, Points: 20})
	hubtest.Must(t, err)
	return report
}

func TestJobRules(t *testing.T) {
	t.Parallel()
	c, reproduced := hubtest.Open(t), map[string]bool{}
	stored := storeJobCases(t, c)
	plain := plainDuckDB(t, c)
	for id, name := range stored {
		report, want := reportJob(t, c, id), jobCases[name].want
		got := []string{report.Summary}
		if len(report.Findings) > 0 {
			got = nil
		}
		for _, f := range report.Findings {
			got = append(got, strings.ReplaceAll(fmt.Sprintf("%s %s: %s %s", f.Rule, f.Priority, f.Evidence, f.Action), id, "HOST"))
			if !reproduced[f.Rule] {
				reproduced[f.Rule] = true
				hubtest.Expect(t, c, "SELECT priority FROM ("+f.SQL+")", string(f.Priority))
				var priority string
				if err := plain.QueryRowContext(t.Context(), "SELECT priority FROM ("+f.SQL+")").Scan(&priority); err != nil || priority != string(f.Priority) {
					t.Errorf("%s: on an export its query gives %q, %v", f.Rule, priority, err)
				}
			}
		}
		matches := func(got, want string) bool {
			rule, text, isFinding := strings.Cut(want, ": ")
			return isFinding && strings.HasPrefix(got, rule) && strings.Contains(got, text) || !isFinding && strings.Contains(got, want)
		}
		if !slices.EqualFunc(got, want, matches) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}

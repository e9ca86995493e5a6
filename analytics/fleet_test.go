package analytics_test

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func oneSource(build func(*telemetry)) sources { return sources{build} }

func asRun(m *telemetry) *telemetry {
	m.Kind, m.Run, m.Metadata, m.every = "run", "of "+m.Host, "", 100*time.Millisecond
	return m
}

func driverChange(before, after []float64) sources {
	return sources{
		func(m *telemetry) { m.driver = "570.1"; m.bench(before...) },
		func(m *telemetry) { m.driver, m.at = "580.2", m.at.Add(time.Hour); m.bench(after...) },
	}
}

// addLinkedGPU adds a busy GPU of a model, whose link has that many lanes.
func addLinkedGPU(m *telemetry, model string, lanes int32) {
	m.model = model
	m.sampleFor(30, link(5, lanes)).gpu++
}

// Each case is a host of its own. want lists all that is found there, as "rule priority: part of the evidence".
var fleetCases = map[string]struct {
	sources sources
	want    []string
}{
	"healthy": {oneSource(func(m *telemetry) {
		m.sampleFor(60, free, link(1, 16)).sampleFor(4, held).sampleFor(120, link(5, 16), ecc(7, 0))
	}), nil},

	"a job on two GPUs": {oneSource(func(m *telemetry) {
		m.holder = &schemas.GPUProcess{PID: 1, User: "u1", SlurmJob: "42"}
		for began := m.at; m.gpu < 2; m.gpu, m.at = m.gpu+1, began {
			m.sampleFor(1800, held)
		}
		m.sampleFor(1800)
	}), []string{"idle_allocated medium: Slurm job 42 of user u1 held 2 GPUs on a job on two GPUs idle for 100% of the time, with up to 40.0 GB allocated. That is 1 GPU-hours"}},
	"a pod's long pause": {oneSource(func(m *telemetry) {
		m.holder = &schemas.GPUProcess{PID: 1, Namespace: "ml", Pod: "notebook"}
		m.sampleFor(1800, held).sampleFor(7200)
	}), []string{"idle_allocated medium: Pod ml/notebook held GPU 0 on a pod's long pause idle for 20.0%"}},
	"pages that a GH200 keeps": {oneSource(func(m *telemetry) { m.model = "NVIDIA GH200 480GB"; m.sampleFor(600, held) }), nil},
	"an idle job on a GH200": {oneSource(func(m *telemetry) {
		m.model, m.holder = "NVIDIA GH200 480GB", &schemas.GPUProcess{PID: 1, SlurmJob: "43"}
		m.sampleFor(360, held)
	}), []string{"idle_allocated low: Slurm job 43 held"}},
	"checkpoints": {oneSource(func(m *telemetry) {
		for range 160 {
			m.sampleFor(48).sampleFor(12, held)
		}
	}), nil},
	"MIG": {oneSource(func(m *telemetry) {
		m.sampleFor(60, func(s *schemas.GPUSample) {
			held(s)
			s.UtilPct, s.GraphicsActivePct = schemas.Opt[float64]{}, someFloat(0)
		})
		m.at = m.at.Add(-time.Minute)
		m.sampleFor(60, held, func(s *schemas.GPUSample) { s.UUID, s.ParentUUID = "MIG-1", s.UUID })
	}), []string{"idle_allocated low: An unknown process held GPU 0 on MIG idle for 100% of the time, with up to 40.0 GB allocated. That is 0.0167 GPU-hours"}},

	"a spin and matrix products": {oneSource(func(m *telemetry) {
		m.sampleFor(20, free).sampleFor(10, throttledBy(4, 1400)).sampleFor(4, spinning).sampleFor(6, free)
	}), []string{
		"hollow_utilization low: for 10.0% of the time sampled. That is 4.00 s. Its SMs were as little as 0.700% active",
		"throttled low: capped for 25.0% of the time sampled, by the power cap. That is 10.0 s. They ran at 1400 MHz instead of 1980 MHz, which cost the GPU 20.9%",
	}},
	"a spin before Hopper":      {oneSource(func(m *telemetry) { m.sampleFor(600, spinning, withoutGPM) }), []string{"hollow_utilization medium: That is 10.0 min. Its SM activity was not measured, but it drew as little as 123 W"}},
	"frugal work":               {oneSource(func(m *telemetry) { m.sampleFor(60, func(s *schemas.GPUSample) { s.PowerW = someFloat(150) }) }), nil},
	"some waits in collectives": {oneSource(func(m *telemetry) { m.sampleFor(54).sampleFor(6, spinning) }), nil},
	"two sources at once": {sources{
		func(m *telemetry) { m.sampleFor(50).sampleFor(20, spinning).sampleFor(30) },
		func(m *telemetry) { m.at = m.at.Add(45 * time.Second); asRun(m).sampleFor(5).sampleFor(20, spinning) },
	}, []string{"hollow_utilization low: for 20.0% of the time sampled. That is 20.0 s"}},
	"an agent restarted, with a gap": {sources{
		func(m *telemetry) { m.sampleFor(10, spinning) },
		func(m *telemetry) {
			m.at = m.at.Add(20 * time.Second)
			m.sampleFor(5, spinning)
			m.at = m.at.Add(30 * time.Second)
			m.sampleFor(5, spinning)
		},
	}, []string{"hollow_utilization low: That is 20.0 s"}},
	"a log of every five minutes": {oneSource(func(m *telemetry) { asRun(m).every = 5 * time.Minute; m.sampleFor(7200, spinning) }), []string{"hollow_utilization high: That is 2.00 h"}},

	"a log that a spreadsheet cut to minutes": {oneSource(func(m *telemetry) {
		asRun(m).every = time.Second
		m.sampleFor(600, spinning, func(s *schemas.GPUSample) { s.TS = s.TS.Truncate(time.Minute) })
	}), []string{"hollow_utilization medium: That is 10.0 min"}},

	"heat":                    {oneSource(func(m *telemetry) { m.sampleFor(300, throttledBy(32, 990)) }), []string{"throttled high: by heat"}},
	"a light cap":             {oneSource(func(m *telemetry) { m.sampleFor(300, throttledBy(4, 1900)) }), nil},
	"the board limit":         {oneSource(func(m *telemetry) { m.sampleFor(300, throttledBy(0x200, 1400)) }), []string{"throttled low: by the board limit."}},
	"the reliability limit":   {oneSource(func(m *telemetry) { m.sampleFor(300, throttledBy(0x404, 1400)) }), []string{"throttled low: by the power cap and the reliability limit."}},
	"limits at the top clock": {oneSource(func(m *telemetry) { m.sampleFor(300, throttledBy(0x600, 1980)) }), nil},
	"clocks were set":         {oneSource(func(m *telemetry) { m.sampleFor(60, throttledBy(2, 990)).sampleFor(60, free, throttledBy(4, 345)) }), nil},

	"hardware XID": {sources{
		func(m *telemetry) {
			m.event(schemas.EventXID, 45).event(schemas.EventXID, 48).event(schemas.EventXID, 48).event(schemas.EventXID, 63)
		},
		func(m *telemetry) { asRun(m).event(schemas.EventXID, 48) },
	}, []string{"xid critical: XID 48, a memory error that could not be corrected: 2 in all", "xid critical: also had XID 45, 63."}},
	"a program's XID": {oneSource(func(m *telemetry) { m.event(schemas.EventXID, 31) }), []string{"xid low: illegal memory access"}},
	"an unknown XID":  {oneSource(func(m *telemetry) { m.event(schemas.EventXID, 999) }), []string{"xid medium: XID 999"}},
	"a fatal link error": {oneSource(func(m *telemetry) {
		m.event(schemas.EventXID, 145).withDetail("RLW_REMAP Nonfatal XC0 i0 Link 00").event(schemas.EventXID, 145).withDetail("RLW_REMAP Fatal XC0 i0 Link 00")
	}), []string{"xid critical: XID 145, an NVLink error: 2 in all"}},
	"a harmless link error": {oneSource(func(m *telemetry) { m.event(schemas.EventXID, 145).withDetail("RLW_REMAP Nonfatal XC0 i0 Link 00") }), []string{"xid medium: XID 145"}},
	"a reset is asked for":  {oneSource(func(m *telemetry) { m.event(schemas.EventXID, 154).needs("gpu_reset") }), []string{"needs_recovery critical: needs a reset."}},
	"a reboot was asked for long ago": {oneSource(func(m *telemetry) {
		m.at = m.at.Add(-time.Hour)
		m.needs("drain_p2p").needs("node_reboot")
	}), []string{"needs_recovery critical: needs a reboot of its host."}},
	"an unknown action":  {oneSource(func(m *telemetry) { m.needs("99") }), []string{"needs_recovery high: needs recovery action 99."}},
	"no action any more": {oneSource(func(m *telemetry) { m.needs("drain_p2p").event(schemas.EventXID, 154).needs(schemas.NoRecovery) }), nil},
	"rebooted as asked":  {sources{func(m *telemetry) { m.needs("node_reboot") }, func(m *telemetry) { m.sampleFor(5) }}, nil},
	"old events": {oneSource(func(m *telemetry) {
		m.at = m.at.Add(-time.Hour)
		m.event(schemas.EventXID, 79).event(schemas.EventLost, 0).event(schemas.EventRecovered, 0)
	}), nil},

	"new errors":           {oneSource(func(m *telemetry) { m.sampleFor(30, ecc(0, 1)).sampleFor(60).sampleFor(30, ecc(0, 3)) }), []string{"memory_errors critical: New uncorrected errors: 2."}},
	"errors after a reset": {oneSource(func(m *telemetry) { m.sampleFor(60, ecc(5000, 0)).sampleFor(60, ecc(150, 0)) }), []string{"memory_errors medium: New corrected errors: 150."}},
	"a reset":              {oneSource(func(m *telemetry) { m.sampleFor(30, ecc(5000, 2)).sampleFor(90, ecc(0, 0)) }), nil},
	"old errors":           {oneSource(func(m *telemetry) { m.sampleFor(90, ecc(5000, 2)) }), []string{"memory_errors low: since the driver was loaded: 2."}},
	"a row to replace":     {oneSource(func(m *telemetry) { m.sampleFor(5, func(s *schemas.GPUSample) { s.RemapPending = some32(1) }) }), []string{"memory_errors high: next reset"}},

	"a narrow link": {oneSource(func(m *telemetry) { m.sampleFor(30, link(4, 8)) }), []string{"pcie_degraded high: generation 4 x8, which is 25.0% of the bandwidth of its generation 5 x16"}},
	"a link wakes": {oneSource(func(m *telemetry) {
		m.sampleFor(58, free, link(1, 16)).sampleFor(2, link(1, 16)).sampleFor(30, link(5, 16))
	}), nil},
	"always half the lanes":         {oneSource(func(m *telemetry) { m.lanes = some32(8); addLinkedGPU(m, "L4", 8); addLinkedGPU(m, "L4", 8) }), nil},
	"always a quarter of the lanes": {oneSource(func(m *telemetry) { addLinkedGPU(m, "L4", 4) }), []string{"pcie_degraded high: generation 5 x4, which is 25.0%"}},
	"a link narrows":                {oneSource(func(m *telemetry) { m.sampleFor(60, link(5, 16)).sampleFor(60, link(5, 8)) }), []string{"pcie_degraded medium: has also run at x16."}},
	"a link narrowed before the window": {sources{
		func(m *telemetry) { m.model, m.lanes = "L4", some32(16); m.describeGPU() },
		func(m *telemetry) { m.lanes = some32(8); addLinkedGPU(m, "L4", 8) },
	}, []string{"pcie_degraded medium: generation 5 x8, which is 50.0% of the bandwidth of its generation 5 x16. The same link has also run at x16."}},
	"narrower than its neighbour": {oneSource(func(m *telemetry) { addLinkedGPU(m, "L4", 16); addLinkedGPU(m, "L4", 8) }), []string{"pcie_degraded medium: same model on that host runs at x16."}},
	"narrower than another model": {oneSource(func(m *telemetry) { addLinkedGPU(m, "A100", 16); addLinkedGPU(m, "L4", 8) }), nil},
	"one lane beside Grace":       {oneSource(func(m *telemetry) { addLinkedGPU(m, "NVIDIA GB200", 1) }), nil},
	"replays": {oneSource(func(m *telemetry) {
		m.sampleFor(60, func(s *schemas.GPUSample) { s.PCIeReplays = some64(1000 + int64(s.TS.Second())) })
	}), []string{"pcie_degraded medium: up to 59 packets"}},

	"lost long ago":  {oneSource(func(m *telemetry) { m.at = m.at.Add(-time.Hour); m.event(schemas.EventLost, 0) }), []string{"gpu_lost critical: is lost"}},
	"hung, and back": {oneSource(func(m *telemetry) { m.event(schemas.EventHung, 0).event(schemas.EventRecovered, 0) }), []string{"gpu_lost medium: is back"}},
	"lost before a restart": {sources{
		func(m *telemetry) { m.at = m.at.Add(-time.Hour); m.event(schemas.EventLost, 0) },
		func(m *telemetry) { m.sampleFor(5) },
	}, nil},

	"a slow GPU":     {oneSource(func(m *telemetry) { m.bench(1, 1.02, 1.3, 0.99) }), []string{"slow_gpu high: slow GPU-2 on a slow GPU takes 1.30 ms for `of a slow GPU`, 30.0% more"}},
	"one bad result": {oneSource(func(m *telemetry) { m.bench(1, 1.08, 1); m.at = m.at.Add(time.Minute); m.bench(1, 1.08, 2) }), nil},
	"a bad driver":   {driverChange([]float64{1, 1.05}, []float64{1.2, 1.26}), []string{"regression medium: with driver 580.2 and took 1.02 ms with 570.1: 20.0% more, on 2 of 2 GPUs"}},
	"a fair driver":  {driverChange([]float64{1, 1, 1}, []float64{1.04, 1.01, 1.09}), nil},
}

func TestEachFleetRuleFiresAndItsNearMissesStayQuiet(t *testing.T) {
	f := newFleet(t)
	for host, test := range fleetCases {
		f.store(host, test.sources...)
	}
	r, found := report(t, f.Client, f.window()), map[string][]string{}
	plain := plainDuckDB(t, f.Client)
	for _, finding := range r.Findings {
		for _, c := range finding.Cases {
			found[c.Host] = append(found[c.Host], fmt.Sprint(finding.Rule, " ", c.Priority, ": ", c.Evidence))
		}
		var rows int
		if err := plain.QueryRowContext(t.Context(), "SELECT count(*) FROM ("+finding.SQL+")").Scan(&rows); err != nil || rows != len(finding.Cases) || finding.SavingPct.Valid {
			t.Errorf("%s: on an export its query gives %d rows of %d, %v", finding.Rule, rows, len(finding.Cases), err)
		}
	}
	for host, test := range fleetCases {
		matches := func(got, want string) bool {
			title, evidence, _ := strings.Cut(want, ": ")
			return strings.HasPrefix(got, title) && strings.Contains(got, evidence)
		}
		for _, want := range test.want {
			if !slices.ContainsFunc(found[host], func(got string) bool { return matches(got, want) }) {
				t.Errorf("%s: missing %s", host, want)
			}
		}
		for _, got := range found[host] {
			if !slices.ContainsFunc(test.want, func(want string) bool { return matches(got, want) }) {
				t.Errorf("%s: unwanted %s", host, got)
			}
		}
	}
	files, _ := filepath.Glob("sql/fleet/rules/*.sql")
	for _, file := range files {
		// Two rules need another window, and have tests of their own.
		if _, fired := findingOf(r, strings.TrimSuffix(filepath.Base(file), ".sql")); !fired && !strings.Contains(file, "host_silent") && !strings.Contains(file, "unused_capacity") {
			t.Errorf("%s has no case", file)
		}
	}
	if idle, _ := findingOf(r, "idle_allocated"); r.Score.Valid || r.Findings[0].Priority != schemas.PriorityCritical || !strings.HasPrefix(idle.Evidence, "4 jobs or processes left GPUs idle. They lost 1.62 GPU-hours") {
		t.Errorf("%s %s", r.Summary, idle.Evidence)
	}

	scope := f.window()
	scope.Host = "HEAT"
	if r = report(t, f.Client, scope); len(r.Findings) != 1 || r.Sampled.GPUs != 1 || r.Sampled.GPUHours.V != 300.0/3600 {
		t.Errorf("one host has %d findings, of %+v", len(r.Findings), r.Sampled)
	}
	scope.From, scope.To = f.began.Add(100*time.Second), f.began.Add(109*time.Second)
	if r = report(t, f.Client, scope); !strings.Contains(r.Findings[0].Evidence, "That is 10.0 s") {
		t.Errorf("in a window of ten samples: %s", r.Findings[0].Evidence)
	}
}

func TestHostIsSilentUnlessItsAgentStoppedOrWasReplaced(t *testing.T) {
	f := newFleet(t)
	for host, interval := range map[string]time.Duration{"died": 1, "restarted": 1, "unhurried": time.Hour} {
		about := schemas.Source{Kind: "agent", Host: host, Metadata: schemas.JSON(fmt.Sprintf(`{"interval_ns": %d}`, interval))}
		source, err := collector.Open(t.Context(), f.Client, about, collector.Options{Live: true})
		hubtest.Must(t, err)
		defer source.Close(t.Context())
	}
	f.store("restarted", func(*telemetry) {})
	if r := report(t, f.Client, f.window()); len(r.Findings) > 0 {
		t.Errorf("at once: %s", r.Summary)
	}
	r, err := f.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{From: f.began}, Thresholds: map[string]float64{"silent_ns": 1}})
	hubtest.Must(t, err)
	if len(r.Findings) != 1 || len(r.Findings[0].Cases) != 1 || !strings.HasPrefix(r.Summary, "Host died has been silent") {
		t.Errorf("found %+v", r.Findings)
	}
}

func TestFleetWindowIsOnTheHubsClock(t *testing.T) {
	f := newFleet(t)
	now := time.Now()
	for i, offset := range []time.Duration{-time.Hour, time.Hour} {
		id, m := [16]byte{byte(i + 1)}, telemetry{at: now.Add(offset - time.Minute), every: time.Second}
		m.Source = schemas.Source{TS: now, Kind: "agent", State: schemas.SourceOpen, Host: offset.String(), ClockOffsetNS: some64(int64(offset))}
		opening, err := schemas.Encode(id, 1, []schemas.Source{m.Source})
		hubtest.Must(t, err)
		samples, err := schemas.Encode(id, 2, m.sampleFor(30, spinning).samples)
		hubtest.Must(t, err)
		hubtest.Must(t, f.Publish(t.Context(), schemas.TableOf[schemas.Source](), opening))
		hubtest.Must(t, f.Publish(t.Context(), schemas.TableOf[schemas.GPUSample](), samples))
		_, err = f.Receipt(t.Context(), id)
		hubtest.Must(t, err)
	}
	if r := report(t, f.Client, schemas.Scope{From: now.Add(-2 * time.Minute), To: now}); len(r.Findings) != 1 || len(r.Findings[0].Cases) != 2 {
		t.Errorf("found %+v", r.Findings)
	}
	if r := report(t, f.Client, schemas.Scope{From: now.Add(-20 * time.Second), To: now}); r.Sampled != nil {
		t.Errorf("after the samples there are %+v", r.Sampled)
	}
}

func TestFleetWindowFindsALogWhoseTimesLieAfterItsImport(t *testing.T) {
	f := newFleet(t)
	began := time.Now().Add(5 * time.Hour)
	f.store("east", func(m *telemetry) {
		m.Kind, m.Run, m.at = "smi", "log", began
		m.sampleFor(600, spinning).event(schemas.EventXID, 48)
	})
	for length, want := range map[time.Duration]int{time.Hour: 2, 6 * time.Minute: 1} {
		if r := report(t, f.Client, schemas.Scope{From: began.Add(-time.Minute), To: began.Add(length)}); len(r.Findings) != want {
			t.Errorf("the first %v have %+v, want %d findings", length, r.Findings, want)
		}
	}
	if r := report(t, f.Client, schemas.Scope{From: began.Add(-time.Hour), To: began.Add(-time.Minute)}); r.Sampled != nil || len(r.Findings) > 0 {
		t.Errorf("before the log there are %+v and %+v", r.Sampled, r.Findings)
	}
}

func TestRunUsesEverySourcesSamplesOfItsGPU(t *testing.T) {
	f := newFleet(t)
	f.store("h", func(m *telemetry) {
		m.event(schemas.EventXID, 79).sampleFor(59, spinning).sampleFor(20, throttledBy(4, 1400)).sampleFor(30, held).event(schemas.EventXID, 13).sampleFor(60, spinning)
		m.gpu, m.at = 1, f.began
		m.sampleFor(200, spinning)
	})
	kernel := op(0, f.began.Add(time.Minute).UnixNano(), f.began.Add(110*time.Second).UnixNano())
	kernel.UUID = "GPU-h-0"
	storeOps(t, f.Client, schemas.Source{Run: "r"}, kernel)
	r := report(t, f.Client, schemas.Scope{})
	if len(r.Findings) != 2 || r.Score.V != 100 || r.Summary != "The clocks of GPU 0 on h were capped for 40.0% of this run, by the power cap." || !strings.Contains(r.Findings[1].Evidence, "XID 13") {
		t.Errorf("%s %+v", r.Summary, r.Findings)
	}
	f.store("h", func(m *telemetry) {
		m.Kind, m.Run, m.at = "run", "r", m.at.Add(time.Hour)
		m.event(schemas.EventLost, 0)
	})
	if r = report(t, f.Client, schemas.Scope{}); r.Findings[0].Rule != "gpu_lost" {
		t.Errorf("after what ended the run: %s", r.Summary)
	}
	if r = report(t, f.Client, schemas.Scope{ForNS: 10e9}); len(r.Findings) != 1 || !strings.Contains(r.Summary, "capped for 100%") {
		t.Errorf("in its first seconds: %s %+v", r.Summary, r.Findings)
	}
}

func TestLogWithoutTimesOrUUIDsIsDiagnosedByItsShares(t *testing.T) {
	f := newFleet(t)
	bare := func(s *schemas.GPUSample) { s.TS, s.UUID = time.Time{}, "" }
	f.store("", func(m *telemetry) {
		asRun(m).Kind, m.every = "smi", time.Second
		m.sampleFor(10, bare).sampleFor(30, bare, throttledBy(4, 1400))
	})
	r := report(t, f.Client, schemas.Scope{Runs: []string{"of "}})
	if len(r.Findings) != 1 || r.Sampled.GPUHours.Valid || !strings.Contains(r.Findings[0].Evidence, "75.0% of this run, by the power cap. They ran at") {
		t.Errorf("%+v, of %+v", r.Findings, r.Sampled)
	}
	if r := report(t, f.Client, schemas.Scope{From: time.Unix(1, 0)}); r.Sampled != nil {
		t.Errorf("a window holds %+v", r.Sampled)
	}
}

func TestLogWithoutUUIDsUsesItsOwnLinkLimits(t *testing.T) {
	f := newFleet(t)
	f.store("", func(m *telemetry) {
		asRun(m).Kind, m.every = "smi", 10*time.Second
		m.sampleFor(300, link(1, 4), func(s *schemas.GPUSample) { s.UUID = "" })
		m.devices[0].UUID = ""
	})
	if found, _ := findingOf(report(t, f.Client, schemas.Scope{Runs: []string{"of "}}), "pcie_degraded"); !strings.Contains(found.Evidence, "of its generation 5 x16") {
		t.Errorf("found %+v", found)
	}
}

func TestOldLinkWidthIsIgnored(t *testing.T) {
	f := newFleet(t)
	f.store("h", func(m *telemetry) { m.model, m.lanes = "L4", some32(16); m.describeGPU() })
	f.store("h", func(m *telemetry) { m.at = time.Now().Add(time.Hour); addLinkedGPU(asRun(m), "L4", 8) })
	for recent, want := range map[time.Duration]bool{2 * time.Hour: true, time.Minute: false} {
		r, err := f.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{Runs: []string{"of h"}}, Thresholds: map[string]float64{"recent_ns": float64(recent)}})
		if _, fired := findingOf(r, "pcie_degraded"); err != nil || fired != want {
			t.Errorf("remembering %s: fired is %t, %v", recent, fired, err)
		}
	}
}

func TestFleetRulesFindTheSameInRollupsAsInSamples(t *testing.T) {
	f := newFleet(t)
	for host, test := range fleetCases {
		f.store(host, test.sources...)
	}
	before := report(t, f.Client, f.window())
	hubtest.Must(t, f.Backup(t.Context(), io.Discard))
	after, plain := report(t, f.Client, f.window()), plainDuckDB(t, f.Client)
	if diff := cmp.Diff(before.Findings, after.Findings, cmpopts.IgnoreFields(schemas.Finding{}, "SQL")); diff != "" || before.Sampled.GPUHours != after.Sampled.GPUHours {
		t.Error(diff, before.Sampled, after.Sampled)
	}
	_, err := plain.ExecContext(t.Context(), "DELETE FROM gpu_samples; DELETE FROM gpu_processes")
	hubtest.Must(t, err)
	idle, _ := findingOf(after, "idle_allocated")
	var users string
	if err := plain.QueryRowContext(t.Context(), "SELECT string_agg(user_name) FROM ("+idle.SQL+")").Scan(&users); err != nil || users != "u1" {
		t.Errorf("without the samples it finds %q: %v", users, err)
	}

	// Other thresholds need the samples.
	strict, err := f.Report(t.Context(), schemas.ReportRequest{Scope: f.window(), Thresholds: map[string]float64{"held_bytes": 1e15}})
	if _, fired := findingOf(strict, "idle_allocated"); err != nil || fired {
		t.Errorf("%s: %v", strict.Summary, err)
	}
}

package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/internal/hub/pages"
	"github.com/gpudyno/gpudyno/schemas"
)

// These keep a saved report to a few MB.
const (
	// savedPixels is the resolution that the timeline is summarized to. It is divided among the saved processes.
	savedPixels = 40_000
	// savedProcesses is how many processes are saved, unless the findings need more.
	savedProcesses = 8
	// savedProfileBytes is the room for the flame graph.
	savedProfileBytes = 1_500_000
)

// savedReport replies with a report as one self-contained HTML file. A report on a single run includes its timeline
// and its flame graph.
func (a api) savedReport(w http.ResponseWriter, r *http.Request) {
	var page bytes.Buffer
	saved := pages.Saved{Made: time.Now().UTC()}
	request, err := readJSON[schemas.ReportRequest](r)
	if err == nil {
		request.Combinations = true // the file cannot ask for one later
		saved.Report, err = a.analyze(r, request)
	}
	if err == nil && len(saved.Report.Runs) == 1 && len(saved.Report.Devices) > 0 {
		err = a.addCharts(r.Context(), &saved, request)
	}
	if err == nil {
		err = saved.Write(&page)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	sendFile(w, r, bytes.NewReader(page.Bytes()), octetStream)
}

// timelineRows is the part of the charts' data that is needed to choose which processes to save.
type timelineRows struct {
	Processes []process `json:"processes"`
	Evidence  []struct {
		Rule     string `json:"rule"`
		Source   string `json:"source_id"`
		LengthNS int64  `json:"length_ns"`
	} `json:"evidence"`
	Stragglers []struct {
		Source string `json:"source_id"`
	} `json:"stragglers"`
}

type process struct {
	Source  string `json:"source_id"`
	Origin  int64  `json:"origin,string"`
	FirstNS int64  `json:"first_ns"`
	LastNS  int64  `json:"last_ns"`
}

// addCharts adds the data of the run's timeline and flame graph to a saved report.
func (a api) addCharts(ctx context.Context, saved *pages.Saved, request schemas.ReportRequest) error {
	request.Runs = []string{saved.Report.Runs[0].Run}
	var found timelineRows
	parameters := url.Values{}
	add := func(names ...string) error {
		rows, err := analytics.Charts(ctx, a.pipeline.DB(), request, names, parameters)
		if err != nil {
			return err
		}
		return errors.Join(json.Unmarshal(rows, &found), json.Unmarshal(rows, &saved.Charts))
	}
	if err := add("processes"); err != nil || len(found.Processes) == 0 {
		saved.Charts = nil
		return err
	}
	origin := found.Processes[0].Origin
	parameters.Set("origin_ns", strconv.FormatInt(origin, 10))
	if err := add("evidence", "stragglers", "candidates", "critical_path"); err != nil {
		return err
	}
	shown := found.processesToSave(saved.Report.Findings)
	left, right, sources := shown[0].FirstNS, shown[0].LastNS, []string{}
	for _, p := range shown {
		left, right, sources = min(left, p.FirstNS), max(right, p.LastNS), append(sources, p.Source)
	}
	saved.WindowNS = windowOf(request.Scope, origin, right)
	saved.StepNS = 1 + (right-left)/(savedPixels/int64(len(shown)))
	parameters.Set("source_id", strings.Join(sources, ","))
	for name, ns := range map[string]int64{"left_ns": left, "right_ns": right, "step_ns": saved.StepNS} {
		parameters.Set(name, strconv.FormatInt(ns, 10))
	}
	profile, err := analytics.Profile(ctx, a.pipeline.DB(), request.Scope)
	if err != nil {
		return err
	}
	saved.Profile = pages.NewCallTree(profile, savedProfileBytes)
	return add("marks", "sensors")
}

// processesToSave chooses the processes that show the findings best. For each finding, those are the process
// with its longest interval of evidence, the process with the most evidence in total, and for a straggler
// the process that the others wait for. Other processes are then added in order, up to savedProcesses.
func (t timelineRows) processesToSave(findings []schemas.Finding) []process {
	kept := map[string]bool{}
	for _, finding := range findings {
		totals, largest := map[string]int64{}, ""
		for _, interval := range t.Evidence {
			if interval.Rule != finding.Rule {
				continue
			}
			if len(totals) == 0 { // a rule's intervals are sorted longest first
				kept[interval.Source] = true
			}
			if totals[interval.Source] += interval.LengthNS; totals[interval.Source] > totals[largest] {
				largest = interval.Source
			}
		}
		if largest != "" {
			kept[largest] = true
		}
		if finding.Rule == "straggler" && len(t.Stragglers) > 0 {
			kept[t.Stragglers[0].Source] = true
		}
	}
	for _, p := range t.Processes {
		if len(kept) < savedProcesses {
			kept[p.Source] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(t.Processes), func(p process) bool { return !kept[p.Source] })
}

// windowOf converts a scope's time window to offsets on a timeline that starts at originNS and lasts for lastNS.
// It returns nil if the window is empty or covers the whole timeline.
func windowOf(scope schemas.Scope, originNS, lastNS int64) *[2]int64 {
	left, right := scope.SkipNS, lastNS
	if !scope.From.IsZero() {
		left = scope.From.UnixNano() - originNS
	}
	if !scope.To.IsZero() {
		right = scope.To.UnixNano() - originNS
	}
	if scope.ForNS > 0 {
		right = left + min(scope.ForNS, right-left)
	}
	if left >= right || left == 0 && right == lastNS {
		return nil
	}
	return &[2]int64{left, right}
}

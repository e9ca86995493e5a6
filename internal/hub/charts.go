package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/internal/hub/pages"
	"github.com/gpudyno/gpudyno/schemas"
)

// A saved timeline is summed up as for a screen so many pixels wide, shared among its processes. That keeps its file to a few MB.
const savedPixels, savedProcesses = 40_000, 8

func (a api) charts(r *http.Request) (json.RawMessage, error) {
	scope, err := body[schemas.Scope](r)
	if err != nil {
		return nil, err
	}
	view := r.URL.Query()
	return analytics.Charts(r.Context(), a.pipeline.DB(), scope, view["chart"], view)
}

func (a api) savedReport(w http.ResponseWriter, r *http.Request) {
	var page bytes.Buffer
	saved := pages.Saved{Made: time.Now().UTC()}
	request, err := body[schemas.Analysis](r)
	if err == nil {
		saved.Report, err = a.analyze(r, request)
	}
	if err == nil && len(saved.Report.Runs) == 1 && len(saved.Report.Devices) > 0 {
		err = a.addCharts(r.Context(), &saved, request.Scope)
	}
	if err == nil {
		err = saved.Write(&page)
	}
	if err != nil {
		fail(w, err)
		return
	}
	sendFile(w, r, bytes.NewReader(page.Bytes()))
}

func (a api) addCharts(ctx context.Context, saved *pages.Saved, scope schemas.Scope) error {
	scope.Runs = []string{saved.Report.Runs[0].Run}
	var found struct {
		Processes []struct {
			Source  string `json:"source_id"`
			Origin  int64  `json:"origin,string"`
			FirstNS int64  `json:"first_ns"`
			LastNS  int64  `json:"last_ns"`
		} `json:"processes"`
	}
	rows, err := analytics.Charts(ctx, a.pipeline.DB(), scope, []string{"processes"}, nil)
	if err == nil {
		err = json.Unmarshal(rows, &found)
	}
	if err != nil || len(found.Processes) == 0 {
		return err
	}
	shown := found.Processes
	view := url.Values{"origin_ns": {strconv.FormatInt(shown[0].Origin, 10)}}
	if len(shown) > savedProcesses {
		shown = shown[:1]
		view.Set("source_id", shown[0].Source)
	}
	left, right := shown[0].FirstNS, shown[0].LastNS
	for _, process := range shown {
		left, right = min(left, process.FirstNS), max(right, process.LastNS)
	}
	saved.WindowNS = windowOf(scope, shown[0].Origin, right)
	saved.StepNS = 1 + (right-left)/(savedPixels/int64(len(shown)))
	for name, ns := range map[string]int64{"left_ns": left, "right_ns": right, "step_ns": saved.StepNS} {
		view.Set(name, strconv.FormatInt(ns, 10))
	}
	saved.Charts, err = analytics.Charts(ctx, a.pipeline.DB(), scope, []string{"processes", "marks", "sensors", "evidence", "candidates"}, view)
	return err
}

// windowOf places a scope's window on a timeline that counts from originNS and goes on for lastNS. Without a window it is nil.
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

package analytics

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/schemas"
)

// viewParameters are the URL parameters that a web page can pass to the files in sql/charts.
// A name that ends in _ns is an integer, and any other is text.
var viewParameters = []string{"source_id", "gpu", "run", "kernel", "search", "origin_ns", "left_ns", "right_ns", "step_ns"}

// Charts returns the data that the hub's web pages draw: a JSON object with the rows of each named
// file in sql/charts, all read from the same state of the tables. The special name "cases" gives
// the cases that the fleet rules find. The request supplies the scope and the thresholds, and view
// the viewParameters. Chart names, parameters and columns are not a stable interface: they only
// serve the pages of the same version.
func Charts(ctx context.Context, db *sql.DB, request schemas.ReportRequest, names []string, view url.Values) (json.RawMessage, error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, err
	}
	defer s.close()
	userRules, err := parseUserRules(request.Rules)
	if err != nil {
		return nil, err
	}
	if err := s.setThresholds(userRules, request.Thresholds); err != nil {
		return nil, err
	}
	if err := s.setView(view); err != nil {
		return nil, err
	}
	s.params.setText("run_ids", "[]")
	// setScope would search for the latest run if the scope is empty. The tuning charts have such a scope, and need no run.
	if scope := request.Scope; scope.Runs != nil || !scope.From.IsZero() {
		if err := s.setScopeAndSteadyState(ctx, scope); err != nil {
			return nil, err
		}
	}
	if err := s.enableRollups(ctx); err != nil {
		return nil, err
	}
	charts := map[string][]untypedRow{}
	for _, name := range names {
		switch chart := builtInFiles()[name]; {
		case chart.folder == chartsFolder:
			charts[name], err = s.chartRows(ctx, chart)
		case name == "cases":
			charts[name], err = s.fleetCaseRows(ctx)
		default:
			err = badRequestf("no chart is called %q", name)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(charts)
}

// fleetCaseRows returns a row for each case that the fleet rules find in the scope, with its rule and the fields of schemas.Case.
func (s *snapshot) fleetCaseRows(ctx context.Context) (rows []untypedRow, err error) {
	list := newFindingList()
	if err := s.runFleetRules(ctx, list, &schemas.Report{}); err != nil {
		return nil, err
	}
	text, err := json.Marshal(append([]schemas.Alert{}, alertsOfCases(list.findings)...))
	if err == nil {
		err = json.Unmarshal(text, &rows)
	}
	for _, row := range rows {
		delete(row, "opened") // only the findings that the hub stores have times
	}
	return rows, err
}

// chartRows runs one chart. If a row has the column full_name, it also gets a shortened copy called name.
func (s *snapshot) chartRows(ctx context.Context, chart sqlFile) ([]untypedRow, error) {
	if err := s.bindChart(ctx, chart); err != nil {
		return nil, err
	}
	rows, err := queryRows[untypedRow](ctx, s, chart.name)
	for _, row := range rows {
		if fullName, found := row["full_name"]; found {
			row["name"] = jsonText(kernelname.Readable(fullName.String()))
		}
	}
	return rows, err
}

// bindChart binds the parameters of a chart that take a whole analysis to compute.
func (s *snapshot) bindChart(ctx context.Context, chart sqlFile) error {
	if chart.name != "evidence" && chart.name != "critical_path" && chart.name != "candidates" {
		return nil
	}
	if err := s.materialize(ctx, "gpu_sources"); err != nil || s.amounts["gpu_sources"] == 0 {
		return err
	}
	switch chart.name {
	case "evidence":
		return s.bindBlamed(ctx)
	case "critical_path":
		return s.bindCriticalPath(ctx)
	}
	return s.planFusion(ctx)
}

// setView binds $now_ns and the viewParameters. A parameter that the view lacks is NULL.
func (s *snapshot) setView(view url.Values) error {
	s.params.setInteger("now_ns", time.Now().UnixNano())
	s.params.setText("blamed", "[]") // until bindChart sets it, as it does $path
	s.params.setText("path", "[]")
	for _, name := range viewParameters {
		text := view.Get(name)
		number, err := strconv.ParseInt(text, 10, 64)
		switch {
		case text == "" || !strings.HasSuffix(name, "_ns"):
			s.params.setTextOrNull(name, text)
		case err != nil || name == "step_ns" && number <= 0:
			return badRequestf("%s cannot be %q", name, text)
		default:
			s.params.setInteger(name, number)
		}
	}
	return nil
}

package analytics

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/schemas"
)

// Charts gives what a hub's pages draw: a JSON object with the rows of each named file of sql/charts, from one state of the tables.
// The view holds their own parameters. Those, the names and the columns serve the pages of the same version only.
func Charts(ctx context.Context, db *sql.DB, scope schemas.Scope, names []string, view url.Values) (json.RawMessage, error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, err
	}
	defer s.end()
	if err := s.setView(view); err != nil {
		return nil, err
	}
	// An empty scope is the latest run, which the charts of tuning need not look for.
	if s.given.setText("run_ids", "[]"); scope.Runs != nil || !scope.From.IsZero() {
		if err := s.enter(ctx, scope); err != nil {
			return nil, err
		}
	}
	if err := s.useMinutes(ctx); err != nil {
		return nil, err
	}
	charts := map[string][]ruleRow{}
	for _, name := range names {
		chart, found := library()["charts/"+name]
		if !found {
			return nil, refuse("no chart is called %q", name)
		}
		if charts[name], err = s.chart(ctx, chart); err != nil {
			return nil, err
		}
	}
	return json.Marshal(charts)
}

func (s *snapshot) chart(ctx context.Context, chart relation) ([]ruleRow, error) {
	if !s.computed["sequences"] && slices.ContainsFunc(chart.needs(), func(r relation) bool { return r.name == "sequences" }) {
		if err := s.planFusion(ctx); err != nil {
			return nil, err
		}
	}
	rows, err := rowsOf[ruleRow](ctx, s, chart)
	for _, row := range rows {
		if full, has := row["full_name"]; has {
			name, _ := json.Marshal(kernelname.Readable(full.String())) // any string can be written
			row["name"] = schemas.JSON(name)
		}
	}
	return rows, err
}

// setView gives the charts their parameters, which are NULL where the view lacks them.
func (s *snapshot) setView(view url.Values) error {
	for _, name := range []string{"source_id", "gpu", "kernel", "search", "origin_ns", "left_ns", "right_ns", "step_ns"} {
		text := view.Get(name)
		number, err := strconv.ParseInt(text, 10, 64)
		switch {
		case text == "":
			s.given.setNull(name)
		case !strings.HasSuffix(name, "_ns"):
			s.given.setText(name, text)
		case err != nil || name == "step_ns" && number <= 0:
			return refuse("%s cannot be %q", name, text)
		default:
			s.given.setInteger(name, number)
		}
	}
	return nil
}

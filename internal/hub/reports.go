package hub

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/schemas"
)

func (a api) report(r *http.Request) (report schemas.Report, err error) {
	request, err := readJSON[schemas.ReportRequest](r)
	if err != nil {
		return report, err
	}
	return a.analyze(r, request)
}

// analyze makes a report. A report that includes the user's own rules runs under the limits on users' SQL.
func (a api) analyze(r *http.Request, request schemas.ReportRequest) (report schemas.Report, err error) {
	if err := a.checkAccess(r, request); err != nil {
		return report, err
	}
	if len(request.Rules) == 0 {
		return analytics.Analyze(r.Context(), a.pipeline.DB(), request)
	}
	// After a timeout the query may still be running, so its result is read only on success.
	var withRules schemas.Report
	err = a.userSQL.run(r.Context(), func(ctx context.Context) (err error) {
		withRules, err = analytics.Analyze(ctx, a.pipeline.DB(), request)
		return err
	})
	if err != nil {
		return report, err
	}
	return withRules, nil
}

// checkAccess limits an agent to the built-in rules, on its own runs.
func (a api) checkAccess(r *http.Request, request schemas.ReportRequest) error {
	caller := auth.Caller(r)
	return auth.CheckAnalysis(caller, request, func() ([]string, error) {
		return analytics.RunsStartedBy(r.Context(), a.pipeline.DB(), caller.ID)
	})
}

func (a api) compare(r *http.Request) (schemas.Comparison, error) {
	request, err := readJSON[schemas.CompareRequest](r)
	if err != nil {
		return schemas.Comparison{}, err
	}
	return analytics.Compare(r.Context(), a.pipeline.DB(), request)
}

func (a api) profile(r *http.Request) (schemas.Profile, error) {
	scope, err := readJSON[schemas.Scope](r)
	if err == nil {
		err = a.checkAccess(r, schemas.ReportRequest{Scope: scope})
	}
	if err != nil {
		return schemas.Profile{}, err
	}
	return analytics.Profile(r.Context(), a.pipeline.DB(), scope)
}

func (a api) sequences(r *http.Request) ([]schemas.Sequence, error) {
	scope, err := readJSON[schemas.Scope](r)
	if err != nil {
		return nil, err
	}
	if err := a.checkAccess(r, schemas.ReportRequest{Scope: scope}); err != nil {
		return nil, err
	}
	return analytics.KernelSequences(r.Context(), a.pipeline.DB(), scope)
}

func (a api) runs(r *http.Request) ([]schemas.Run, error) {
	return analytics.Runs(r.Context(), a.pipeline.DB())
}

// deleteRuns deletes the named runs, as `gpudyno runs delete` does. It returns them once they are gone from the tables.
func (a api) deleteRuns(r *http.Request) ([]schemas.Run, error) {
	if a.publisher == nil {
		return nil, httpserver.Errorf(http.StatusNotFound, "only `gpudyno serve` deletes runs over HTTP; use `gpudyno runs delete`")
	}
	request, err := readJSON[deleteRequest](r)
	if err != nil {
		return nil, err
	}
	if len(request.Runs) == 0 {
		return nil, httpserver.Errorf(http.StatusBadRequest, `name the runs to delete, as in {"runs": ["nightly"]}`)
	}
	ctx := r.Context()
	runs, err := analytics.Runs(ctx, a.pipeline.DB())
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run schemas.Run) bool { return !slices.Contains(request.Runs, run.Run) })
	for _, name := range request.Runs {
		if !slices.ContainsFunc(runs, func(run schemas.Run) bool { return run.Run == name }) {
			return nil, httpserver.Errorf(http.StatusNotFound, "no run is called %q, so none was deleted", name)
		}
	}
	deletions := make([]schemas.Deletion, len(runs))
	for i, run := range runs {
		deletions[i] = schemas.Deletion{TS: time.Now(), RunID: run.RunID.String()}
	}
	source, err := collector.Open(ctx, a.publisher, schemas.Source{Kind: "delete"}, collector.Options{})
	if err != nil {
		return nil, err
	}
	if err := collector.Publish(ctx, source, deletions...); err != nil {
		return nil, cmp.Or(err, source.Abort(ctx))
	}
	_, err = source.Close(ctx)
	return runs, err
}

type deleteRequest struct {
	Runs []string `json:"runs"`
}

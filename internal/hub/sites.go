package hub

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net/http"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/datadir"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/internal/hub/trino"
	"github.com/gpudyno/gpudyno/internal/lake"
	"github.com/gpudyno/gpudyno/schemas"
)

// CatalogPath is where a hub serves the lake's Iceberg REST catalog.
const CatalogPath = "/iceberg"

// sites is what a hub shares with the hubs of other sites. With the zero value, it shares nothing.
type sites struct {
	lake  *lake.Lake
	trino *trino.Client
}

func openSites(options Options) (s sites, err error) {
	if options.Lake.URL != "" {
		s.lake, err = lake.Open(options.Lake)
	}
	if err == nil && options.Trino != "" {
		s.trino, err = trino.Open(options.Trino, lake.Namespace)
	}
	return s, err
}

func (s sites) close() {
	if s.trino != nil {
		s.trino.Close()
	}
}

// start begins to copy to the lake, and adds its catalog to the routes.
func (s sites) start(locked *datadir.Locked, routes *http.ServeMux, log *slog.Logger) (stop func()) {
	if s.lake == nil {
		return func() {}
	}
	routes.Handle(CatalogPath+"/", auth.Authenticate(locked.Tokens, auth.RequireRole(readers, http.StripPrefix(CatalogPath, s.lake.Catalog()))))
	return s.lake.Start(locked.Pipeline, log)
}

// hubStatus is the pipeline's status, with the lake's.
func (a api) hubStatus(ctx context.Context) schemas.HubStatus {
	status := a.pipeline.Status(ctx)
	if a.lake != nil {
		status.Lake = a.lake.Status()
	}
	return status
}

func errNoTrino() error {
	return httpserver.Errorf(http.StatusBadRequest, "to ask all sites, use a hub that was started with --trino; see docs/sites.md")
}

// query runs a user's query on this hub's tables, or on those of all sites.
func (a api) query(ctx context.Context, query schemas.Query) (schemas.Rows, error) {
	switch {
	case !query.AllSites:
		return analytics.Query(ctx, a.pipeline.DB(), query)
	case a.trino == nil:
		return schemas.Rows{}, errNoTrino()
	}
	return a.trino.Query(ctx, query)
}

// measureUsage counts this hub's usage, or that of all sites. The latter takes one of the slots of users' SQL, as all that
// goes to Trino does. Its time grows with the fleet and the window, so the timeout counts from Trino's latest row.
func (a api) measureUsage(ctx context.Context, request schemas.UsageRequest, now time.Time) (schemas.Usage, error) {
	switch {
	case !request.AllSites:
		return analytics.Usage(ctx, a.pipeline.DB(), request, now)
	case a.trino == nil:
		return schemas.Usage{}, errNoTrino()
	}
	var usage schemas.Usage
	err := a.userSQL.runWhileProgressing(ctx, func(ctx context.Context, progress func()) error {
		ages, err := a.trino.Sites(ctx)
		if err != nil {
			return err
		}
		usage, err = analytics.UsageOfSites(ctx, func(ctx context.Context, query string, use func() error, cells ...any) error {
			defer progress()
			return a.trino.Scan(ctx, query, func() error {
				progress()
				return use()
			}, cells...)
		}, ages, request, now)
		return err
	})
	if err != nil {
		return schemas.Usage{}, err
	}
	return usage, nil
}

// runWhileProgressing is run with a timeout that starts again at each call of progress.
func (l sqlLimiter) runWhileProgressing(ctx context.Context, query func(ctx context.Context, progress func()) error) error {
	timeout := cmp.Or(l.Timeout, math.MaxInt64)
	l.Timeout = 0
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(timeout, func() {
		cancel(httpserver.Errorf(http.StatusFailedDependency, "Trino sent nothing for %s, the hub's --sql-timeout", timeout))
	})
	defer timer.Stop()
	return l.run(ctx, func(ctx context.Context) error { return query(ctx, func() { timer.Reset(timeout) }) })
}

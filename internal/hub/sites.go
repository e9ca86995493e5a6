package hub

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/datadir"
	"github.com/gpudyno/gpudyno/internal/lake"
	"github.com/gpudyno/gpudyno/schemas"
)

// catalogPath is where a hub serves the lake's Iceberg REST catalog.
const catalogPath = "/iceberg"

// sites is what a hub shares with the hubs of other sites. With the zero value, it shares nothing.
type sites struct {
	lake *lake.Lake
}

func openSites(options Options) (s sites, err error) {
	if options.Lake.URL != "" {
		s.lake, err = lake.Open(options.Lake)
	}
	return s, err
}

// start begins to copy to the lake, and adds its catalog to the routes.
func (s sites) start(locked *datadir.Locked, routes *http.ServeMux, log *slog.Logger) (stop func()) {
	if s.lake == nil {
		return func() {}
	}
	readers := []schemas.Role{schemas.RoleReader, schemas.RoleAdmin}
	routes.Handle(catalogPath+"/", auth.Authenticate(locked.Tokens, auth.RequireRole(readers, http.StripPrefix(catalogPath, s.lake.Catalog()))))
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

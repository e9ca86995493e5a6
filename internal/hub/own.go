package hub

import (
	"context"
	"net/http"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/schemas"
)

// ownTables lists users' own tables and views. Finding a view's columns binds its SQL, so the limits on queries apply.
func (a api) ownTables(r *http.Request) ([]schemas.OwnTable, error) {
	var tables []schemas.OwnTable
	err := a.userSQL.run(r.Context(), func(ctx context.Context) (err error) {
		tables, err = analytics.OwnTables(ctx, a.pipeline.DB())
		return err
	})
	if err != nil {
		return nil, err
	}
	return tables, nil
}

// checkProposal lets a client refuse a table or a view with a clear message, before it publishes the events.
func (a api) checkProposal(r *http.Request) (schemas.OwnProposal, error) {
	proposal, err := readJSON[schemas.OwnProposal](r)
	if err != nil {
		return proposal, err
	}
	return proposal, a.userSQL.run(r.Context(), func(ctx context.Context) error {
		return analytics.CheckProposal(ctx, a.pipeline.DB(), proposal)
	})
}

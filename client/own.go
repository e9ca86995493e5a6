package client

import (
	"context"

	"github.com/gpudyno/gpudyno/schemas"
)

// OwnTables lists the tables and views that users have saved.
func (c *Client) OwnTables(ctx context.Context) ([]schemas.OwnTable, error) {
	return call[[]schemas.OwnTable](ctx, c, request{path: "tables"})
}

// CheckProposal returns an error that says why a table or a view cannot be saved. It changes nothing.
func (c *Client) CheckProposal(ctx context.Context, proposal schemas.OwnProposal) error {
	_, err := post[schemas.OwnProposal](ctx, c, request{path: "tables/check"}, proposal)
	return err
}

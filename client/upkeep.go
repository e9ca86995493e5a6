package client

import (
	"context"
	"io"

	"github.com/gpudyno/gpudyno/schemas"
)

// Status says how the hub's storage is doing, and what was lost.
func (c *Client) Status(ctx context.Context) (schemas.HubStatus, error) {
	return call[schemas.HubStatus](ctx, c, request{path: "status"})
}

// Rebuild has the hub make its tables again from the log and the archive, and returns its status after that.
func (c *Client) Rebuild(ctx context.Context) (schemas.HubStatus, error) {
	return call[schemas.HubStatus](ctx, c, request{path: "rebuild", body: []byte{}})
}

// Replay has the hub try its rejected messages again.
func (c *Client) Replay(ctx context.Context) (schemas.Replayed, error) {
	return call[schemas.Replayed](ctx, c, request{path: "replay", body: []byte{}})
}

// Backup writes a tar file that unpacks to a data folder. After an error, out may hold a part of it.
func (c *Client) Backup(ctx context.Context, out io.Writer) error {
	return c.download(ctx, request{path: "backup", body: []byte{}}, out)
}

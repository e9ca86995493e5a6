package main

import (
	"context"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// announce publishes events from a source of their own, and returns once the tables have taken them in.
func announce[T schemas.Deletion | schemas.Forgetting](ctx context.Context, hub *client.Client, kind string, events ...T) error {
	source, err := collector.Open(ctx, hub, schemas.Source{Kind: kind}, collector.Options{})
	if err != nil {
		return err
	}
	if err := collector.Publish(ctx, source, events...); err != nil {
		_ = source.Abort(ctx) // fails for the same cause
		return err
	}
	_, err = source.Close(ctx)
	return err
}

package main

import (
	"context"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/tuning/session"
	"github.com/spf13/cobra"
)

// sessionRetryTimeout is short, because the user's program waits while a lost hub is retried.
const sessionRetryTimeout = 3 * time.Second

func (a *app) sessionCommand() *cobra.Command {
	serve := a.connected(func(ctx context.Context, hub *client.Client, _ []string) error {
		return session.Serve(ctx, a.store(hub), a.stdin, a.stdout)
	})
	return a.withSpoolFlags(&cobra.Command{
		Use:    "session",
		Short:  "Run searches for the Python package, which talks to it on standard input and output",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, args []string) error {
			a.retryTimeout = sessionRetryTimeout
			return serve(command, args)
		},
	})
}

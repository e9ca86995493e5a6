package main

import (
	"context"
	"errors"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/spf13/cobra"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the state of the hub's storage, and whether any data was lost",
		Long: "Show the state of the hub's storage, and whether any data was lost.\n" +
			"The exit status is 1 if the hub cannot ingest, archive or copy to its lake, if an archive file is missing, or if new data is refused.",
		Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, hub *client.Client, _ []string) error {
			status, err := hub.Status(ctx)
			if err != nil {
				return err
			}
			switch err := render.Status(a.stdout, a.format, status); {
			case err != nil:
				return err
			case status.Problem != "":
				return errors.New(status.Problem)
			case status.Lake != nil && status.Lake.Problem != "":
				return errors.New("copy to the lake: " + status.Lake.Problem)
			}
			return nil
		}),
	}
}

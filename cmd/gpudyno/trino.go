package main

import (
	"context"
	"errors"
	"io"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hub/trino"
	"github.com/spf13/cobra"
)

func (a *app) trinoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "trino",
		Short: "Print the file that declares the tables of all sites to Trino",
		Long: "Print the catalog file that declares the tables of all sites to Trino. Give --hub as Trino's machines reach it.\n" +
			"The file has no secrets. Trino takes a reader's token from GPUDYNO_TOKEN, and the store's credentials from\n" +
			"AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
		Example: "  gpudyno trino --hub http://hub.example:7600 >/etc/trino/catalog/gpudyno.properties",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if a.clientOptions().URL == "" {
				return errUsage("name the hub that Trino is to ask, with --hub")
			}
			return nil
		},
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			if status.Lake == nil {
				return errors.New("this hub has no lake; start it with --lake")
			}
			_, err = io.WriteString(a.stdout, trino.CatalogFile(c.URL()+hub.CatalogPath, *status.Lake, a.clientOptions().Token != ""))
			return err
		}),
	}
}

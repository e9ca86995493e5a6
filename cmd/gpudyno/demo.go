package main

import (
	"context"
	"errors"
	"os"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/demo"
	"github.com/spf13/cobra"
)

// demoFlags holds the flags of `gpudyno demo`.
type demoFlags struct {
	keep, serve bool
	listen      string
}

func (a *app) demoCommand() *cobra.Command {
	var flags demoFlags
	command := &cobra.Command{
		Use:   "demo",
		Short: "Try gpudyno on bundled recordings; needs no GPU",
		Long: "Diagnose a trace, query it and tune a kernel, all on bundled recordings from an H100 and an H200.\n" +
			"Then report on the jobs and the usage of a synthetic cluster.\n" +
			"The demo needs no GPU. It uses a temporary data folder, and ignores --data and --hub.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			flags.serve = flags.serve || command.Flags().Changed("listen")
			return a.demo(command.Context(), flags)
		},
	}
	set := command.Flags()
	set.BoolVar(&flags.keep, "keep", false, "keep the temporary data folder, to query it afterwards")
	set.BoolVar(&flags.serve, "serve", false, "show the recordings in the browser instead of printing, until Ctrl-C")
	set.StringVar(&flags.listen, "listen", "127.0.0.1:7600", "`address` to serve the pages on; implies --serve")
	return command
}

func (a *app) demo(ctx context.Context, flags demoFlags) error {
	dir, err := os.MkdirTemp("", "gpudyno-demo-")
	if err != nil {
		return err
	}
	withClient := func(use func(*client.Client) error) error { return a.inFolder(dir, use) }
	var result demo.Result
	err = withClient(func(hub *client.Client) (err error) {
		result, err = demo.Run(ctx, hub, a.log)
		return err
	})
	if err == nil && flags.serve {
		err = demo.Server{Dir: dir, Listen: flags.listen, Token: a.clientOptions().Token, Log: a.log, WithClient: withClient}.Serve(ctx)
	} else if err == nil {
		err = result.AverageOverSeeds(ctx)
	}
	keptDir := ""
	if err == nil && flags.keep {
		keptDir = dir
		a.log.Info("the demo's data is kept in " + dir)
	} else {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	if err != nil || flags.serve {
		return err
	}
	return result.Print(a.stdout, a.format, keptDir)
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/inputs"
	"github.com/gpudyno/gpudyno/internal/outputs"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/sharedheap"
	"github.com/gpudyno/gpudyno/internal/terminal"
	"github.com/spf13/cobra"
)

// app holds what all commands share: the standard streams, the logger and the global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *slog.Logger

	dataFlag, hubFlag string
	caFlag, credsFlag string
	format            render.Format
	// retryTimeout is how long the client retries a hub that does not answer. Zero means the client's default.
	retryTimeout time.Duration
	// replaceDamagedDB allows a damaged database to be replaced. Only rebuild sets it.
	replaceDamagedDB bool
	// importsFiles is set by import and analyze if they are given files.
	importsFiles bool
	// parsed is set once cobra has accepted the command line. Any error before that is wrong usage.
	parsed bool
	// helpErr is set if help was asked for a command that does not exist.
	helpErr error
	// spool is where a command keeps its events while the hub is unreachable. It is zero for a command that does not.
	spool collector.Spool
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	return &app{stdin: stdin, stdout: stdout, stderr: stderr, log: render.NewLogger(stderr), format: render.FormatTable}
}

// root builds the tree of commands.
func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "gpudyno",
		Short: "See what your GPUs do, where their time is lost, and which kernel configuration is fastest",
		Long: "gpudyno records what GPUs do, finds where their time is lost, and tunes CUDA kernels.\n" +
			"Start with `gpudyno demo`, which needs no GPU. A hub's token is read from GPUDYNO_TOKEN.\n" +
			"The manual is in docs/. Start with profile.md, tune.md or fleet.md.",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			err := command.ValidateFlagGroups()
			a.parsed = err == nil
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.dataFlag, "data", "", "local data `folder` to store in and read from (default $GPUDYNO_DATA, else ~/.local/share/gpudyno)")
	flags.StringVar(&a.hubFlag, "hub", "", "`URL` of a hub to use instead of a local data folder (default $GPUDYNO_HUB)")
	flags.StringVar(&a.caFlag, "ca", "", "PEM `file` of certificate authorities to trust, in addition to the system's (default $GPUDYNO_CA)")
	flags.StringVar(&a.credsFlag, "nats-creds", "", "NATS credentials `file`, for a hub that uses an external NATS cluster (default $GPUDYNO_NATS_CREDS)")
	flags.Var(&a.format, "format", "output format: table, json or csv")
	a.addVersion(root)
	root.MarkFlagsMutuallyExclusive("data", "hub")
	a.addCommands(root)
	eachCommand(root, explainArgumentErrors)
	a.addCompletions(root)
	a.rejectUnknownHelpTopics(root)
	return root
}

// clientOptions says how to reach the hub. The URL is empty if the user chose a data folder.
// Flags override the environment, and GPUDYNO_HUB overrides GPUDYNO_DATA.
func (a *app) clientOptions() client.Options {
	options := client.FromEnvironment()
	if options.URL = cmp.Or(a.hubFlag, options.URL); a.dataFlag != "" {
		options.URL = ""
	}
	options.CA, options.NATSCreds, options.Patience = cmp.Or(a.caFlag, options.CA), cmp.Or(a.credsFlag, options.NATSCreds), a.retryTimeout
	return options
}

func (a *app) dataDir() (string, error) {
	if dir := cmp.Or(a.dataFlag, os.Getenv("GPUDYNO_DATA")); dir != "" {
		return dir, nil
	}
	if home := os.Getenv("XDG_DATA_HOME"); home != "" {
		return filepath.Join(home, "gpudyno"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a data folder with --data", err)
	}
	return filepath.Join(home, ".local", "share", "gpudyno"), nil
}

// connected makes a command's RunE from a function that needs a client. The client talks to the hub that
// the user chose, or else to the local data folder, and is closed when run returns.
func (a *app) connected(run func(context.Context, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		use := func(c *client.Client) error { return run(command.Context(), c, args) }
		if options := a.clientOptions(); options.URL != "" {
			c, err := client.New(options)
			if err != nil {
				return usageError{err}
			}
			defer c.Close()
			return use(c)
		}
		dir, err := a.dataDir()
		if err != nil {
			return err
		}
		return a.inFolder(dir, use)
	}
}

// inFolder calls use with a client of a local data folder.
func (a *app) inFolder(dir string, use func(*client.Client) error) error {
	if a.importsFiles {
		delayCollections(importBytes)
	} else {
		delayCollections(commandBytes)
	}
	runtime.MemProfileRate = 0 // nothing reads the samples, and each takes a stack trace
	sharedheap.Enable()
	folder, err := hub.OpenFolder(dir, a.clientOptions(), a.log)
	if err != nil {
		return err
	}
	if a.replaceDamagedDB {
		folder.Salvage()
	}
	if a.importsFiles {
		folder.ExpectImport()
	}
	err = use(folder.Client)
	// If ingest failed, use and Close report the same cause, so one of the errors is enough.
	return cmp.Or(err, folder.Close())
}

// open opens a file that the user named, or standard input for "-".
func (a *app) open(path string) (io.ReadCloser, error) { return inputs.Open(path, a.stdin) }

// importer imports the paths that the user named, and shows its progress.
func (a *app) importer(hub *client.Client) inputs.Importer {
	return inputs.Importer{Hub: hub, Stdin: a.stdin, Log: a.log, Progress: terminal.NewProgressBar(a.stderr)}
}

// output is a file that the user asked for. force is the value of --force.
func (a *app) output(path string, force bool) outputs.Target {
	return outputs.Target{Path: path, Overwrite: force, Log: a.log}
}

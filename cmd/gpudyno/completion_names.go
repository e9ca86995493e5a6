package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// completionTimeout is about as long as somebody waits after pressing Tab. A data folder opens in a tenth of that.
const completionTimeout = 2 * time.Second

// nameLister asks a hub for names.
type nameLister func(context.Context, *client.Client) ([]string, error)

// storedNames offers names from the hub or the data folder that the command line selects. After any error it offers none, silently.
func (a *app) storedNames(list nameLister) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var names []string
		if a.hasStore() {
			names = a.listWithTimeout(command, list)
		}
		slices.Sort(names)
		names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !safeToOffer.MatchString(name) })
		return oneOf(names...)(command, args, typed)
	}
}

// hasStore reports whether there is a hub or a data folder to ask. Completion must not create a data folder.
func (a *app) hasStore() bool {
	if a.clientOptions().URL != "" {
		return true
	}
	dir, err := a.dataDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, "folder.json"))
	}
	return err == nil
}

// listWithTimeout gives up after completionTimeout, and leaves its goroutine to end with the process. A data folder that
// is catching up with its log cannot be interrupted, but it loses nothing when the process that has it open dies.
func (a *app) listWithTimeout(command *cobra.Command, list nameLister) []string {
	a.log = slog.New(slog.DiscardHandler)
	answer := make(chan []string, 1)
	go func() {
		var names []string
		_ = a.connected(func(ctx context.Context, hub *client.Client, _ []string) (err error) {
			names, err = list(ctx, hub)
			return err
		})(command, nil)
		answer <- names
	}()
	select {
	case names := <-answer:
		return names
	case <-time.After(completionTimeout):
		return nil
	}
}

func runNames(ctx context.Context, hub *client.Client) (names []string, err error) {
	runs, err := hub.Runs(ctx)
	for _, run := range runs {
		names = append(names, run.Run)
	}
	return names, err
}

// ownNames lists the user's own tables or views.
func ownNames(kinds ...schemas.OwnKind) nameLister {
	return func(ctx context.Context, hub *client.Client) (names []string, err error) {
		tables, err := hub.OwnTables(ctx)
		for _, t := range tables {
			if slices.Contains(kinds, t.Kind) {
				names = append(names, t.Name)
			}
		}
		return names, err
	}
}

func tunedKernels(ctx context.Context, hub *client.Client) (names []string, err error) {
	known, err := hub.Known(ctx, schemas.Setting{})
	for _, k := range known {
		names = append(names, k.Kernel)
	}
	return names, err
}

func reportingHosts(ctx context.Context, hub *client.Client) (names []string, err error) {
	gpus, err := hub.GPUs(ctx, "")
	for _, gpu := range gpus {
		names = append(names, gpu.Host)
	}
	return names, err
}

// ofJobs lists one field of the latest jobs.
func ofJobs(field func(schemas.JobInfo) string) nameLister {
	return func(ctx context.Context, hub *client.Client) (names []string, err error) {
		jobs, err := hub.Jobs(ctx, schemas.JobListRequest{})
		for _, job := range jobs {
			names = append(names, field(job.JobInfo))
		}
		return names, err
	}
}

func activeTokens(ctx context.Context, hub *client.Client) (names []string, err error) {
	tokens, err := hub.Tokens(ctx)
	for _, token := range tokens {
		if token.Revoked == nil {
			names = append(names, cmp.Or(token.Name, token.ID))
		}
	}
	return names, err
}

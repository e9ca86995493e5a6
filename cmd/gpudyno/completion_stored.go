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

// completionWait is about as long as somebody waits after a tab. A data folder opens in a tenth of it.
const completionWait = 2 * time.Second

// lookUp asks a hub for names.
type lookUp func(context.Context, *client.Client) ([]string, error)

// stored offers names from the hub or the data folder of the command line. After any trouble it offers none, silently.
func (a *app) stored(list lookUp) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var names []string
		if a.hasStore() {
			names = a.namesInTime(command, list)
		}
		slices.Sort(names)
		names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !offerable.MatchString(name) })
		return oneOf(names...)(command, args, typed)
	}
}

// hasStore is false where a command would first make a data folder.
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

// namesInTime leaves a late answer behind, for the process's exit to end: a folder that is catching up with its log cannot
// be interrupted, and loses nothing when its holder dies.
func (a *app) namesInTime(command *cobra.Command, list lookUp) []string {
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
	case <-time.After(completionWait):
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

func liveTokens(ctx context.Context, hub *client.Client) (names []string, err error) {
	tokens, err := hub.Tokens(ctx)
	for _, token := range tokens {
		if token.Revoked == nil {
			names = append(names, cmp.Or(token.Name, token.ID))
		}
	}
	return names, err
}

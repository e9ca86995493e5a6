package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// imported is what became of one file.
type imported struct {
	Path     string               `json:"path"`
	Run      string               `json:"run"`
	SourceID uuid.UUID            `json:"source_id"`
	Status   schemas.SourceStatus `json:"status"`
	GPUOps   int64                `json:"gpu_ops"`
	HostOps  int64                `json:"host_ops"`
}

func (a *app) importCommand() *cobra.Command {
	var run string
	command := &cobra.Command{
		Use:   "import PATH...",
		Short: "Store PyTorch profiler traces, plain or gzipped",
		Long: "Store PyTorch profiler traces, plain or gzipped. A path of - is standard input.\n" +
			"A file shows all at once or not at all, and content that a run has already changes nothing.",
		Example: "  gpudyno import trace.json.gz\n  gpudyno import rank*.json --run baseline",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, paths []string) error {
			files, err := a.importAll(ctx, hub, paths, run)
			if len(files) == 0 {
				return err
			}
			return errors.Join(err, printResult(a, files, files, func(p *page) {
				rows := [][]string{{"FILE", "RUN", "GPU OPS", "HOST OPS", "STATUS"}}
				for _, f := range files {
					rows = append(rows, []string{f.Path, f.Run, strconv.FormatInt(f.GPUOps, 10), strconv.FormatInt(f.HostOps, 10), string(f.Status)})
				}
				p.table("llrrl", rows...)
			}))
		}),
	}
	command.Flags().StringVar(&run, "run", "", "`name` of the run to add the files to (default: a run for each file)")
	return command
}

// importAll stops at the first file that fails, and returns those before it.
func (a *app) importAll(ctx context.Context, hub *client.Client, paths []string, run string) (files []imported, err error) {
	// A mistyped path should not leave half of a run's ranks stored.
	for _, path := range paths {
		if err := checkFile(path); err != nil {
			return nil, err
		}
	}
	for _, path := range paths {
		file, err := a.open(path)
		if err != nil {
			return files, err
		}
		stored, err := a.importOne(ctx, hub, file, importer.Options{Path: displayName(path), Run: run})
		if file.Close(); err != nil {
			return files, err
		}
		files = append(files, stored)
	}
	return files, nil
}

func (a *app) importOne(ctx context.Context, hub *client.Client, file io.Reader, options importer.Options) (imported, error) {
	result, err := importer.Import(ctx, hub, file, options)
	for _, warning := range result.Warnings {
		a.log.Warn(options.Path + ": " + warning)
	}
	return imported{options.Path, result.Run, result.SourceID, result.Status, result.RowCounts["gpu_ops"], result.RowCounts["host_ops"]}, err
}

func checkFile(path string) error {
	if path == "-" {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("cannot read %s: %w; check the path", path, errors.Unwrap(err))
	case info.IsDir():
		return fmt.Errorf("%s is a folder; name the files in it, as in %[1]s/*.json", path)
	}
	return nil
}

// open opens a file that the user named, or standard input for "-".
func (a *app) open(path string) (io.ReadCloser, error) {
	if err := checkFile(path); err != nil || path == "-" {
		return io.NopCloser(a.stdin), err
	}
	return os.Open(path)
}

func displayName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

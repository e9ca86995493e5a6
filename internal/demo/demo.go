// Package demo shows gpudyno without a GPU. It puts the bundled recordings through the same import, diagnosis,
// SQL and tuning as a user's own data, and a synthetic cluster through the reports on jobs and usage.
package demo

import (
	"context"
	_ "embed"
	"io"
	"log/slog"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/recordings"
	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/schemas"
)

// annotationsQuery is an example of a user's query: the demo sends it as `gpudyno sql` would, and prints it as it is.
//
//go:embed annotations.sql
var annotationsQuery string

// Result is what the demo found.
type Result struct {
	Report schemas.Report `json:"report"`
	// Cold is a search on an H200 without history, and Warm the same search after one on an H100.
	Cold tuning.Summary `json:"cold"`
	Warm tuning.Summary `json:"warm"`
	// Progress is set by AverageOverSeeds.
	Progress []Progress `json:"progress"`
	// Synthetic is about a made-up cluster. All else is from recordings.
	Synthetic struct {
		Jobs  []schemas.JobSummary `json:"jobs"`
		Job   schemas.JobReport    `json:"job"`
		Usage schemas.Usage        `json:"usage"`
	} `json:"synthetic"`

	annotations            schemas.Rows
	coldSearch, warmSearch tuning.Search
}

// Run imports a trace into an empty hub, diagnoses and queries it, and then stores three replayed searches and a synthetic cluster.
func Run(ctx context.Context, hub *client.Client, log *slog.Logger) (result Result, err error) {
	if err := importRecording(ctx, hub, recordings.InputStall, "slow-loop"); err != nil {
		return result, err
	}
	if result.Report, err = hub.Report(ctx, schemas.ReportRequest{}); err != nil {
		return result, err
	}
	if result.annotations, err = hub.SQL(ctx, schemas.Query{SQL: annotationsQuery}); err != nil {
		return result, err
	}
	if err = result.runSearches(ctx, tuning.Store{Hub: hub, Logger: log}); err == nil {
		err = result.runCluster(ctx, hub, time.Now())
	}
	return result, err
}

func importRecording(ctx context.Context, hub *client.Client, name, run string) error {
	trace := importer.File{Path: name, Open: func() (io.ReadCloser, error) { return recordings.Files.Open(name) }}
	_, err := importer.Import(ctx, hub, []importer.File{trace}, importer.Options{Run: run})
	return err
}

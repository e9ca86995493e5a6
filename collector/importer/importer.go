// Package importer streams other tools' files into the log. It reads PyTorch profiler traces.
package importer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/kineto"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/schemas"
)

// Options configures Import.
type Options struct {
	// Path names the file in messages and in the sources table.
	Path string
	// Run is the label of the run to add the file to. Without one, the file gets a run of its
	// own, named after its path and content.
	Run string
}

// Result says what an import stored.
type Result struct {
	schemas.Receipt
	// Warnings tell what was dropped from a damaged file.
	Warnings []string
}

const (
	// labelHashDigits keeps files of the same name and different content in different runs.
	labelHashDigits = 10
	// abortTimeout is short: a source that is not withdrawn only takes up space.
	abortTimeout = 2 * time.Second
)

// Import reads a file, plain or gzipped, and returns once its rows are stored. They show all at
// once or not at all. Content that the run has already changes nothing.
func Import(ctx context.Context, hub *client.Client, file io.Reader, options Options) (Result, error) {
	source, err := collector.Open(ctx, hub, schemas.Source{Kind: "pytorch", Path: options.Path, Run: options.Run}, collector.Options{})
	if err != nil {
		return Result{}, err
	}
	var result Result
	if result.Warnings, err = read(ctx, source, file, options); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = source.Abort(ctx) // the rows never show either way, and err is the one to tell
	} else {
		result.Receipt, err = source.Close(ctx)
	}
	if err != nil {
		return Result{}, fmt.Errorf("import %s: %w", options.Path, err)
	}
	return result, nil
}

func read(ctx context.Context, source *collector.Source, file io.Reader, options Options) (warnings []string, err error) {
	content, err := textfile.Decompress(file)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	gpuOps, hostOps := batcher[schemas.GPUOp]{source: source}, batcher[schemas.HostOp]{source: source}
	trace, err := kineto.Read(textfile.Decode(io.TeeReader(content, hash)), kineto.Sink{
		GPUOp:  func(op *schemas.GPUOp) error { return gpuOps.add(ctx, op) },
		HostOp: func(op *schemas.HostOp) error { return hostOps.add(ctx, op) },
	})
	if errors.Is(err, kineto.ErrNotTrace) {
		return nil, fmt.Errorf("%w, or one without events; export one with torch.profiler's export_chrome_trace", err)
	}
	if err != nil {
		return nil, err
	}
	// The rest belongs to the content too, and gzip checks its sum only at the end.
	if _, err := io.Copy(hash, content); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	for _, finish := range []func(context.Context) error{gpuOps.flush, hostOps.flush} {
		if err := finish(ctx); err != nil {
			return nil, err
		}
	}
	source.Describe(func(about *schemas.Source) {
		about.ContentHash = hex.EncodeToString(hash.Sum(nil))
		about.Host, about.Rank, about.TimeBaseNS = trace.Host, trace.Rank, trace.TimeBaseNS
		about.Metadata, about.Dropped = trace.Metadata, int64(trace.Damaged)
		if about.Run == "" {
			about.Run = stem(options.Path) + "-" + about.ContentHash[:labelHashDigits]
		}
	})
	return warningsOf(trace), collector.Publish(ctx, source, trace.Devices...)
}

func stem(path string) string {
	name := filepath.Base(path)
	for _, suffix := range []string{".gz", ".json", ".trace", ".pt"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

func warningsOf(trace kineto.Trace) (warnings []string) {
	if trace.Damaged > 0 {
		warnings = append(warnings, fmt.Sprintf("damaged events dropped: %d, the first near line %d", trace.Damaged, trace.FirstDamage))
	}
	if trace.CutOff {
		warnings = append(warnings, "the file is cut off; the events before the cut are stored")
	}
	if trace.LateLaunches > 0 {
		warnings = append(warnings, fmt.Sprintf("%d launches come too far after their GPU ops, whose launch times are NULL; sort the events by time", trace.LateLaunches))
	}
	return warnings
}

// batcher gathers rows into full batches.
type batcher[T schemas.Event] struct {
	source *collector.Source
	rows   []T
}

func (b *batcher[T]) add(ctx context.Context, row *T) error {
	if b.rows = append(b.rows, *row); len(b.rows) < collector.BatchRows {
		return nil
	}
	return b.flush(ctx)
}

func (b *batcher[T]) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := collector.Publish(ctx, b.source, b.rows...)
	b.rows = b.rows[:0]
	return err
}

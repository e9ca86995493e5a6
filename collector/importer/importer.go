// Package importer reads other tools' files, such as profiler traces, GPU logs and tuning results, and publishes their
// rows to a hub. It recognizes each file by its content, plain or gzipped. The table in formats.go lists the formats.
package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// File is one input to Import.
type File struct {
	// Path names the file in messages and in the sources table.
	Path string
	// Open returns the content from its start. It may be called more than once.
	Open func() (io.ReadCloser, error)
	// Modified is when the file was last written, if that is known.
	Modified time.Time
	// Optional makes Import skip the file, with a warning, if its format is unknown. Otherwise such a file fails the
	// import.
	Optional bool

	// host selects one host's rows from a log that has several hosts.
	host string
}

// Options configures Import.
type Options struct {
	// Run is the label of the run to add the files to. If Run is empty, the files get a new run, whose label is made
	// from Name and a hash of their content.
	Run string
	// Name is the path that the new run is named after. The default is the path of the earliest trace, or of the first
	// file if there is no trace.
	Name string
	// Host, if set, is the host that the files were recorded on. It overrides any host that the files name.
	Host string
	// Columns names the fields of an nvidia-smi log without a header.
	Columns []string
	// Zone is the time zone of an nvidia-smi log. Nil means the local zone.
	Zone *time.Location
	// Setting says what a tuner's files measured. Each field that is set overrides what the files say.
	// Setting.DeviceName also sets the model of a trace's GPUs.
	Setting schemas.Setting
	// Progress, if set, is called with the number of bytes that have been read from a file.
	Progress func(path string, bytes int64)
}

// Result is the outcome of importing one file. A file that was skipped has an empty Receipt.
type Result struct {
	Path string
	schemas.Receipt
	// Warnings say what was dropped, repaired or stored elsewhere than requested.
	Warnings []string
	// Notes say what was assumed where the file does not say.
	Notes []string
	// EarlierRuns lists the other runs in which earlier imports stored some of the file's rows.
	EarlierRuns []string
}

const (
	// labelHashDigits is enough to give different labels to files that have the same name but different content.
	labelHashDigits = 10
	// maxRefusals is how many files the error for a folder with nothing to import explains.
	maxRefusals = 3
)

// Import reads files into a run, and returns once their rows are stored. Either all the files are stored, or none is.
// Importing content that the run already has changes nothing. A trace that was not recorded together with the run's
// other traces goes into a separate numbered run, such as NAME#2, which its Result names.
func Import(ctx context.Context, hub *client.Client, files []File, options Options) (results []Result, err error) {
	var imports []*fileImport
	var sources []*collector.Source
	var prometheus prometheusFiles
	defer func() { collector.AbortAll(ctx, append(sources, prometheus.rows.TakeSources("")...)) }()
	var refusals []string
	for queue := slices.Clone(files); len(queue) > 0; queue = queue[1:] {
		file := queue[0]
		imp := &fileImport{File: file, hub: hub, options: options, prometheus: &prometheus, incrementalState: incrementalState{earlierFiles: imports}}
		if imp.source, err = collector.Open(ctx, hub, schemas.Source{Kind: "import", Path: file.Path}, collector.Options{}); err != nil {
			return nil, err
		}
		imports, sources = append(imports, imp), append(sources, imp.source)
		if err := imp.read(ctx); errors.Is(err, errUnknownFormat) && file.Optional {
			results = append(results, Result{Path: file.Path, Warnings: []string{"skipped: " + err.Error()}})
			if _, explained := errors.AsType[unsupportedError](err); explained {
				refusals = append(refusals, fmt.Sprintf("; skipped %s: %v", file.Path, err))
			}
			imports, sources = imports[:len(imports)-1], sources[:len(sources)-1]
			_ = imp.source.Abort(ctx) // the source has published nothing
		} else if err != nil {
			return nil, fmt.Errorf("import %s: %w", file.Path, err)
		}
		queue = append(queue, imp.otherHosts...)
	}
	if len(imports) == 0 {
		return nil, fmt.Errorf("import %s: it holds no trace, log or tuning results%s", cmp.Or(options.Name, "this set of files"),
			strings.Join(refusals[:min(len(refusals), maxRefusals)], ""))
	}
	if err := prometheus.publish(ctx); err != nil {
		return nil, err
	}
	label := cmp.Or(options.Run, defaultRunLabel(imports, options.Name))
	for _, imp := range imports {
		imp.sourceRow.Path, imp.sourceRow.Host, imp.sourceRow.Run = imp.Path, cmp.Or(options.Host, imp.sourceRow.Host), cmp.Or(imp.sourceRow.Run, label)
		imp.source.Describe(func(about *schemas.Source) { *about = imp.sourceRow })
	}
	sources = append(sources, prometheus.rows.TakeSources(label)...)
	receipts, err := collector.CloseAll(ctx, sources[:len(imports)], sources[len(imports):]...)
	if err != nil {
		return nil, fmt.Errorf("import %s: %w", cmp.Or(options.Name, files[0].Path), err)
	}
	prometheus.countRows(imports, receipts)
	explained := map[string]bool{}
	for i, imp := range imports {
		run := receipts[i].Run
		imp.warnIf(run != imp.sourceRow.Run && !explained[run], imp.explainOtherRun(receipts[i]))
		explained[run] = true
		results = append(results, imp.result(receipts[i]))
	}
	return results, nil
}

// explainOtherRun says why the hub stored the file in a different run than the one requested.
func (imp *fileImport) explainOtherRun(receipt schemas.Receipt) string {
	switch {
	case receipt.Status == schemas.SourceDuplicate:
		return "it is stored already, in run " + receipt.Run
	case imp.sourceRow.Recording != "":
		return fmt.Sprintf("it is in run %s, because run %s has a timeline that was not recorded together with it, or belongs to another token", receipt.Run, imp.sourceRow.Run)
	}
	return fmt.Sprintf("it is in run %s, because run %s belongs to another token, or because the traces imported with it went there", receipt.Run, imp.sourceRow.Run)
}

func (imp *fileImport) result(receipt schemas.Receipt) Result {
	imp.warnIf(receipt.Status == schemas.SourceDuplicate && imp.pending == nil && (imp.options.Host != "" || imp.options.Zone != nil && imp.options.Zone != time.Local),
		"the run has this content already, and keeps the host and times of its first import; to change those, delete the run first")
	imp.warnIf(receipt.Status == schemas.SourceDuplicate && imp.sourceRow.Recording != "" && imp.options.Setting.DeviceName != "",
		"the run has this trace already, and keeps the GPU model of its first import; to change that, delete the run first")
	if receipt.Status == schemas.SourceDuplicate && imp.pending == nil {
		imp.notes = nil // nothing was stored, so the assumptions had no effect
	}
	return Result{imp.Path, receipt, imp.warnings, imp.notes, imp.earlierRuns}
}

// earliest returns the trace that starts first. If the files turn out to belong to several runs, that trace's run gets
// the label without a number.
func earliest(files []*fileImport) *fileImport {
	start := func(imp *fileImport) int64 {
		recording := schemas.Recording{StartNS: math.MaxInt64}
		_ = json.Unmarshal([]byte(imp.sourceRow.Recording), &recording) // only a trace has a Recording
		return recording.StartNS
	}
	return slices.MinFunc(files, func(a, b *fileImport) int { return cmp.Compare(start(a), start(b)) })
}

// defaultRunLabel returns the label for files that were given no run: a file or folder name, followed by a hash that
// depends only on the files' content, not on their names or order.
func defaultRunLabel(files []*fileImport, name string) string {
	hashes := make([]string, len(files))
	for i, imp := range files {
		hashes[i] = imp.sourceRow.ContentHash
	}
	slices.Sort(hashes)
	hash := hashes[0]
	if len(hashes) > 1 {
		hash = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(hashes, ""))))
	}
	name = filepath.Base(cmp.Or(name, earliest(files).Path))
	for _, suffix := range []string{".gz", ".json", ".trace", ".pt", ".sqlite", ".csv", ".cache", ".t4", ".T4"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name + "-" + hash[:min(len(hash), labelHashDigits)]
}

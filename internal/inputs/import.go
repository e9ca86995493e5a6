package inputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/dcgm"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/terminal"
	"github.com/gpudyno/gpudyno/schemas"
)

// Importer imports paths into a hub.
type Importer struct {
	Hub *client.Client
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Log gets each file's warnings and notes.
	Log      *slog.Logger
	Progress *terminal.ProgressBar
	// Backfill says what to import from a path that is a Prometheus URL. If it has no Step, URLs are refused.
	Backfill dcgm.Backfill
}

// bareAddress matches HOST:PORT, as in a URL without its scheme.
var bareAddress = regexp.MustCompile(`^[^/]+:\d+(/|$)`)

// Import imports each path into a run of its own, or all of them together if options names a run.
// It stops at the first import that fails, and returns the results up to there with the error. Skipped files have no result.
func (im Importer) Import(ctx context.Context, paths []string, options importer.Options) (done []importer.Result, err error) {
	files := slices.DeleteFunc(slices.Clone(paths), dcgm.IsURL)
	if len(files) < len(paths) && im.Backfill.Step == 0 {
		return nil, errors.New("only `gpudyno import` reads from a URL, which must be that of a Prometheus server")
	}
	for _, path := range files {
		// The message leaves out the path, which may hold a password.
		if _, err := os.Stat(path); err != nil && im.Backfill.Step != 0 && bareAddress.MatchString(path) {
			return nil, errors.New("the URL of Prometheus must start with http:// or https://")
		}
	}
	done, err = im.importFiles(ctx, files, options)
	for _, path := range paths {
		if err != nil || !dcgm.IsURL(path) {
			continue
		}
		backfill := im.Backfill
		backfill.URL, backfill.Run, backfill.Host, backfill.Progress = path, options.Run, options.Host, im.Progress.Show
		var got dcgm.Backfilled
		got, err = backfill.Import(ctx, im.Hub)
		done = im.report(done, importer.Result{Path: got.Name, Receipt: got.Receipt, Warnings: got.Warnings, Notes: got.Notes})
	}
	return done, err
}

// report logs the warnings and notes of results, and appends to done those that were not skipped.
func (im Importer) report(done []importer.Result, results ...importer.Result) []importer.Result {
	im.Progress.Clear()
	for _, result := range results {
		for _, warning := range result.Warnings {
			im.Log.Warn(result.Path + ": " + warning)
		}
		for _, note := range result.Notes {
			im.Log.Info(result.Path + ": " + note)
		}
		if skipped := result.Status == ""; !skipped {
			done = append(done, result)
		}
	}
	return done
}

func (im Importer) importFiles(ctx context.Context, paths []string, options importer.Options) (done []importer.Result, err error) {
	set := fileSet{stdin: im.Stdin, sizes: map[string]int64{}}
	defer set.close()
	groups := make([][]importer.File, len(paths))
	for i, path := range paths {
		if groups[i], err = set.add(path); err != nil {
			return nil, err
		}
	}
	if options.Run != "" && len(groups) > 0 {
		groups = [][]importer.File{slices.Concat(groups...)}
	}
	joinPrometheusAnswers(groups)
	options.Progress = func(path string, bytes int64) { im.Progress.Show(path, bytes, set.sizes[path]) }
	for i, files := range groups {
		if files == nil {
			continue
		}
		options.Name = runNameSource(paths[i])
		results, err := importer.Import(ctx, im.Hub, files, options)
		if done = im.report(done, results...); err != nil {
			return done, err
		}
	}
	return done, nil
}

// joinPrometheusAnswers moves all files that are answers of Prometheus into the group of the first, and leaves their own
// groups nil. Each may have another reading of the same samples.
func joinPrometheusAnswers(groups [][]importer.File) {
	first := -1
	for i, files := range groups {
		switch {
		case len(groups) == 1 || len(files) != 1 || !importer.IsPrometheusAnswer(files[0]):
		case first < 0:
			first = i
		default:
			groups[first], groups[i] = append(groups[first], files...), nil
		}
	}
}

// runNameSource returns the path that a new run is named after. It is absolute, so that "." gives the folder's own name.
func runNameSource(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && path != "-" {
		return absolute
	}
	return DisplayName(path)
}

// RunsToAnalyze imports paths, into run if that is not empty, and returns all the runs that hold their rows.
// Without paths it returns just run, or nothing if run is empty too.
func (im Importer) RunsToAnalyze(ctx context.Context, paths []string, run string) (runs []string, err error) {
	results, err := im.Import(ctx, paths, importer.Options{Run: run})
	if errors.Is(err, fs.ErrNotExist) && run == "" && len(paths) == 1 && filepath.Ext(paths[0]) == "" {
		return nil, fmt.Errorf("%w; for a stored run, say --run %s", err, paths[0])
	}
	if err != nil {
		return nil, err
	}
	if run != "" && len(results) == 0 {
		return []string{run}, nil
	}
	for _, result := range results {
		for _, name := range append([]string{result.Run}, result.EarlierRuns...) {
			if !slices.Contains(runs, name) {
				runs = append(runs, name)
			}
		}
	}
	return runs, nil
}

// RunsOrPaths returns one run for each argument. An argument that is a path, and not the name of a stored run, is
// imported and must give a single run. Any other argument is returned as it is.
func (im Importer) RunsOrPaths(ctx context.Context, args []string) ([]string, error) {
	stored, err := im.Hub.Runs(ctx)
	if err != nil {
		return nil, err
	}
	runs := slices.Clone(args)
	for i, arg := range args {
		isRun := slices.ContainsFunc(stored, func(r schemas.Run) bool { return r.Run == arg })
		if _, err := os.Stat(arg); err != nil || isRun {
			continue
		}
		results, err := im.Import(ctx, []string{arg}, importer.Options{})
		if err != nil {
			return nil, err
		}
		runs[i] = results[0].Run
		if other := slices.IndexFunc(results, func(r importer.Result) bool { return r.Run != runs[i] }); other >= 0 {
			return nil, fmt.Errorf("%s holds several runs, such as %s and %s; name the one to compare", arg, runs[i], results[other].Run)
		}
	}
	return runs, nil
}

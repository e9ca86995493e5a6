package outputs

import (
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/schemas"
)

// ExportFormat returns the format with the given name, or without a name the format that the suffix of path stands for.
// The format is empty if it is unknown. gzipped says that path ends in .gz, and that the format is not compressed already.
func ExportFormat(name, path string) (format schemas.ExportFormat, gzipped bool) {
	path, gzipped = strings.CutSuffix(strings.ToLower(path), ".gz")
	if strings.HasSuffix(path, ".t4.json") {
		path = strings.TrimSuffix(path, ".json")
	}
	if gzipped && strings.HasSuffix(path, ".pb") {
		path = ".pprof"
	}
	byNameOrSuffix := map[string]schemas.ExportFormat{
		"chrome": schemas.ExportChrome, "json": schemas.ExportChrome,
		"parquet": schemas.ExportParquet,
		"csv":     schemas.ExportCSV,
		"arrow":   schemas.ExportArrow, "feather": schemas.ExportArrow,
		"duckdb": schemas.ExportDuckDB, "db": schemas.ExportDuckDB,
		"t4":    schemas.ExportT4,
		"pprof": schemas.ExportPprof,
	}
	format = byNameOrSuffix[strings.ToLower(strings.TrimPrefix(cmp.Or(name, filepath.Ext(path)), "."))]
	return format, gzipped && format != schemas.ExportPprof
}

// NeedsFolder reports whether an export is of all tables, in a format that holds only one table in a file.
func NeedsFolder(export schemas.ExportRequest) bool {
	oneTablePerFile := export.Format == schemas.ExportParquet || export.Format == schemas.ExportCSV || export.Format == schemas.ExportArrow
	return oneTablePerFile && export.Table == "" && export.SQL == ""
}

// Export downloads an export from the hub. The target becomes a folder with a file for each table if NeedsFolder says so,
// and otherwise one file, which is compressed if gzipped is set.
func (t Target) Export(ctx context.Context, hub *client.Client, export schemas.ExportRequest, gzipped bool) error {
	if NeedsFolder(export) {
		return t.withTempDir(func(tempDir string) error { return t.exportTables(ctx, hub, export, tempDir) })
	}
	return t.Save(0o666, func(out io.Writer) error {
		if !gzipped {
			return hub.Export(ctx, export, out)
		}
		compressor := gzip.NewWriter(out)
		if err := hub.Export(ctx, export, compressor); err != nil {
			return err
		}
		return compressor.Close()
	})
}

// exportTables downloads all the tables before it moves the first into place, so that a failed download leaves no files.
func (t Target) exportTables(ctx context.Context, hub *client.Client, export schemas.ExportRequest, tempDir string) error {
	var names []string
	for _, table := range schemas.Tables() {
		export.Table = table.Name
		name := table.Name + "." + string(export.Format)
		if err := writeFile(filepath.Join(tempDir, name), 0o666, func(out io.Writer) error { return hub.Export(ctx, export, out) }); err != nil {
			return err
		}
		names = append(names, name)
	}
	if err := os.MkdirAll(t.Path, 0o777); err != nil {
		return err
	}
	for _, name := range names {
		if err := t.moveIntoPlace(filepath.Join(tempDir, name), filepath.Join(t.Path, name)); err != nil {
			return err
		}
	}
	return nil
}

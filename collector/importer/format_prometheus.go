package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gpudyno/gpudyno/collector/dcgm"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/schemas"
)

var hasPrometheusKeys = hasText(`"resultType"\s*:\s*"|"metric"\s*:\s*\{[^{}]*"__name__"|"errorType"\s*:\s*"`)

func isPrometheusAnswer(start fileStart) bool { return mayBeJSON(start) && hasPrometheusKeys(start) }

// IsPrometheusAnswer reports whether a file is a saved answer of Prometheus. Such files must be passed to Import
// together, because each may have another reading of the same samples.
func IsPrometheusAnswer(file File) bool {
	content, err := (&fileImport{File: file}).open()
	if err != nil {
		return false
	}
	defer content.Close()
	start, err := peekStart(content.Reader, file.Path)
	return err == nil && isPrometheusAnswer(start)
}

// prometheusFiles is the state that the saved answers of Prometheus in one call of Import share. Their rows go into a
// source for each host, and each file's own source only records that the file was imported.
type prometheusFiles struct {
	history dcgm.History
	// files lists those that were read. The first reports for all.
	files []*fileImport
	rows  dcgm.Import
}

func readPrometheus(_ context.Context, imp *fileImport, content io.Reader) error {
	imp.prometheus.files = append(imp.prometheus.files, imp)
	return imp.prometheus.history.Read(textfile.Decode(content))
}

// publish joins the files' series into rows, and publishes those that are new.
func (p *prometheusFiles) publish(ctx context.Context) error {
	if p.files == nil {
		return nil
	}
	first := p.files[0]
	p.rows = dcgm.Import{Hub: first.hub, Path: first.Path, Host: first.options.Host}
	if err := errors.Join(p.history.WhyEmpty(), p.rows.Add(ctx, &p.history)); err != nil {
		return fmt.Errorf("import %s: %w", first.Path, err)
	}
	first.warnings, first.notes, first.earlierRuns = p.rows.Warnings(), p.rows.Notes(), p.rows.EarlierRuns
	if p.rows.Added == 0 && first.options.Run == "" && first.earlierRuns != nil {
		for _, imp := range p.files {
			imp.sourceRow.Run = first.earlierRuns[0] // instead of a new, empty run
		}
	}
	return nil
}

// countRows adds the samples of the hosts' sources to the receipt of the first file.
func (p *prometheusFiles) countRows(imports []*fileImport, receipts []schemas.Receipt) {
	if p.rows.Added > 0 {
		first := &receipts[slices.Index(imports, p.files[0])]
		first.Status, first.RowCounts = schemas.SourceStored, p.rows.RowCounts()
	}
}

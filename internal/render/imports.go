package render

import (
	"io"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/schemas"
)

// importedFile is what became of one file, as JSON and CSV give it.
type importedFile struct {
	Path      string               `json:"path"`
	Run       string               `json:"run"`
	SourceID  uuid.UUID            `json:"source_id"`
	Status    schemas.SourceStatus `json:"status"`
	GPUOps    int64                `json:"gpu_ops"`
	HostOps   int64                `json:"host_ops"`
	Samples   int64                `json:"gpu_samples"`
	Trials    int64                `json:"trials"`
	Jobs      int64                `json:"jobs"`
	Processes int64                `json:"gpu_processes"`
}

// Imports writes which run each imported file went to, and how many rows it added.
func Imports(out io.Writer, format Format, results []importer.Result) error {
	files := make([]importedFile, len(results))
	for i, r := range results {
		counts := r.RowCounts
		files[i] = importedFile{r.Path, r.Run, r.SourceID, r.Status, counts["gpu_ops"], counts["host_ops"], counts["gpu_samples"], counts["trials"], counts["job_records"], counts["gpu_processes"]}
	}
	return Print(out, format, files, files, func(p *Page) {
		rows := [][]string{{"FILE", "RUN", "STATUS", "ROWS"}}
		for _, f := range files {
			rows = append(rows, []string{f.Path, f.Run, string(f.Status), f.rowsAdded()})
		}
		p.Table("llll", rows...)
	})
}

func (f importedFile) rowsAdded() string {
	switch {
	case f.Status == schemas.SourceDuplicate:
		return "none new"
	case f.Samples > 0:
		return Count(f.Samples) + " samples"
	case f.Trials > 0:
		return Count(f.Trials) + " trials"
	case f.Jobs > 0:
		return Count(f.Jobs) + " jobs"
	case f.Processes > 0:
		return Count(f.Processes) + " rows of processes"
	case f.GPUOps+f.HostOps == 0:
		return "no new samples"
	}
	return Count(f.GPUOps) + " GPU ops, " + Count(f.HostOps) + " host ops"
}

package importer

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/gpudyno/gpudyno/collector/internal/smi"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/schemas"
)

func isProcessLog(start fileStart) bool { return !mayBeJSON(start) && smi.IsProcessLog(start.text) }

// readProcessLog imports a log of `nvidia-smi --query-compute-apps`, without the times that earlier logs cover.
func readProcessLog(ctx context.Context, imp *fileImport, content io.Reader) error {
	spans, err := imp.hub.ProcessSpans(ctx)
	if err != nil {
		return err
	}
	stored := map[string][]schemas.SampleSpan{}
	for _, span := range spans {
		stored[span.UUID] = append(stored[span.UUID], span)
	}
	processes, added, skipped := batcher[schemas.GPUProcess]{source: imp.source}, 0, 0
	log, err := smi.ReadProcesses(textfile.Decode(content), imp.zone(), func(p *schemas.GPUProcess) error {
		for _, span := range stored[p.UUID] {
			if at := p.TS.UnixMilli(); at >= span.FirstMS && at <= span.LastMS {
				if skipped++; !slices.Contains(imp.earlierRuns, span.Run) {
					imp.earlierRuns = append(imp.earlierRuns, span.Run)
				}
				return nil
			}
		}
		added++
		return processes.add(ctx, p)
	})
	if err != nil {
		return err
	}
	imp.sourceRow.Dropped = int64(log.Dropped)
	imp.warnIf(log.Dropped > 0, fmt.Sprintf("lines dropped because they are not processes: %d; %v", log.Dropped, log.FirstDropped))
	if skipped > 0 {
		imp.notes = append(imp.notes, fmt.Sprintf("%d of its %d rows are at times that run %s covers, and are not added", skipped, skipped+added, imp.earlierRuns[0]))
		if imp.options.Run == "" {
			imp.sourceRow.Run = imp.earlierRuns[0]
		}
	}
	return processes.flush(ctx)
}

package importer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/gpudyno/gpudyno/collector/internal/smi"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/schemas"
)

func isProcessLog(start fileStart) bool { return !mayBeJSON(start) && smi.IsProcessLog(start.text) }

// processSpans holds the times that logs of processes cover, by the GPU's UUID and in order of time.
type processSpans map[string][]schemas.SampleSpan

// maxProcessPauseMS is the longest pause within a span, as in process_spans.sql.
const maxProcessPauseMS = 5 * 60 * 1000

// add appends a span, or joins it to the GPU's last one if at most pauseMS lie between them.
func (s processSpans) add(span schemas.SampleSpan, pauseMS int64) {
	own := s[span.UUID]
	if last := len(own) - 1; last < 0 || span.FirstMS-own[last].LastMS > pauseMS {
		s[span.UUID] = append(own, span)
	} else {
		own[last].LastMS = max(own[last].LastMS, span.LastMS)
	}
}

func (s processSpans) find(uuid string, atMS int64) (span schemas.SampleSpan, found bool) {
	at, _ := slices.BinarySearchFunc(s[uuid], atMS, func(span schemas.SampleSpan, ms int64) int { return cmp.Compare(span.LastMS, ms) })
	if at == len(s[uuid]) {
		return span, false
	}
	return s[uuid][at], s[uuid][at].FirstMS <= atMS
}

// readProcessLog imports a log of `nvidia-smi --query-compute-apps`, without the times that earlier logs cover.
func readProcessLog(ctx context.Context, imp *fileImport, content io.Reader) error {
	spans, err := imp.hub.ProcessSpans(ctx)
	if err != nil {
		return err
	}
	covered := []processSpans{{}}
	for _, span := range spans {
		covered[0].add(span, 0)
	}
	for _, earlier := range imp.earlierFiles {
		if earlier.processSpans != nil {
			covered = append(covered, earlier.processSpans)
		}
	}
	imp.processSpans = processSpans{}
	processes, added, skipped := batcher[schemas.GPUProcess]{source: imp.source}, 0, 0
	log, err := smi.ReadProcesses(textfile.Decode(content), imp.zone(), func(p *schemas.GPUProcess) error {
		for _, spans := range covered {
			if span, found := spans.find(p.UUID, p.TS.UnixMilli()); found {
				if skipped++; span.Run != "" && !slices.Contains(imp.earlierRuns, span.Run) {
					imp.earlierRuns = append(imp.earlierRuns, span.Run)
				}
				return nil
			}
		}
		added++
		imp.processSpans.add(schemas.SampleSpan{UUID: p.UUID, FirstMS: p.TS.UnixMilli(), LastMS: p.TS.UnixMilli()}, maxProcessPauseMS)
		return processes.add(ctx, p)
	})
	if err != nil {
		return err
	}
	imp.sourceRow.Dropped = int64(log.Dropped)
	imp.warnIf(log.Dropped > 0, fmt.Sprintf("lines dropped because they are not processes: %d; %v", log.Dropped, log.FirstDropped))
	if skipped > 0 {
		imp.notes = append(imp.notes, fmt.Sprintf("%d of its %d rows are at times that an earlier log covers, and are not added", skipped, skipped+added))
	}
	if imp.earlierRuns != nil && imp.options.Run == "" {
		imp.sourceRow.Run = imp.earlierRuns[0]
	}
	return processes.flush(ctx)
}

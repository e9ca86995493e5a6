package analytics

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// noteList collects what a reader should know before trusting a report.
type noteList []schemas.Note

func (n *noteList) add(format string, arguments ...any) {
	*n = append(*n, schemas.Note{Text: fmt.Sprintf(format, arguments...)})
}

// addIncomplete adds a note which says that records are missing, so that some idle time may not be real.
func (n *noteList) addIncomplete(format string, arguments ...any) {
	*n = append(*n, schemas.Note{Incomplete: true, Text: fmt.Sprintf(format, arguments...)})
}

// notes returns the warnings and limitations of the scope's data, those about missing records first.
func (s *snapshot) notes(ctx context.Context) ([]schemas.Note, error) {
	notes := noteList{}
	sources, err := queryRows[sourceRow](ctx, s, "run_sources")
	if err != nil || len(sources) == 0 {
		return notes, err
	}
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return nil, err
	}
	notes.addLosses(sources)
	notes.addRanks(sources, timeline.gpus)
	// XLA chooses the grids of its kernels, so no rule checks them.
	notes.addUnknownLimits(timeline.gpus, slices.ContainsFunc(sources, func(source sourceRow) bool { return source.Kind != "xla" }))
	if err := s.addTimelineNotes(ctx, timeline, &notes); err != nil {
		return nil, err
	}
	slices.SortFunc(notes, func(a, b schemas.Note) int {
		switch {
		case a.Incomplete == b.Incomplete:
			return cmp.Compare(a.Text, b.Text)
		case a.Incomplete:
			return -1
		}
		return 1
	})
	return slices.Compact(notes), nil
}

// sourceRow is a row of run_sources.sql.
type sourceRow struct {
	Run, Kind, Status, Path, Flaw string
	Dropped, Sent, Readable       int64
	Rank                          schemas.Opt[int32]
	WorldSize                     int `json:"world_size"`
	Merged                        bool
}

func (n *noteList) addLosses(sources []sourceRow) {
	var unfinished, dropped, sent, readable int64
	var paths, flaws []string
	for _, source := range sources {
		// A program that times its own operations asks for a report after they are stored, so its open source lacks nothing.
		if source.Status == "stored" {
			sent += source.Sent
		} else if source.Status != "live" || source.Kind != "operations" {
			unfinished++
		}
		if source.Flaw != "" {
			paths, flaws = append(paths, cmp.Or(source.Path, "A source")), append(flaws, source.Flaw)
		}
		dropped, readable = dropped+source.Dropped, readable+source.Readable
	}
	if unfinished > 0 {
		n.addIncomplete("%d of its sources are still sending, died, or lost some of their data.", unfinished)
	}
	if len(paths) == 1 {
		n.addIncomplete("%s was %s.", paths[0], flaws[0])
	} else if len(paths) > 1 {
		n.addIncomplete("%s, among others, was %s.", slices.Min(paths), flaws[slices.Index(paths, slices.Min(paths))])
	}
	if dropped > 0 {
		n.addIncomplete("%d events were dropped.", dropped)
	}
	if readable < sent {
		n.addIncomplete("%d of its %d GPU ops cannot be read, because they have expired or a file of the archive is missing; see `gpudyno status`.", sent-readable, sent)
	}
}

func (n *noteList) addRanks(sources []sourceRow, gpus map[int64]gpuRow) {
	type runRanks struct {
		ranks     map[int32]bool
		worldSize int
		merged    bool
	}
	runs := map[string]*runRanks{}
	for _, gpu := range gpus {
		runs[gpu.Run] = &runRanks{ranks: map[int32]bool{}}
	}
	var merged []string
	for _, source := range sources {
		if source.Merged {
			merged = append(merged, source.Path)
		}
		if run := runs[source.Run]; run != nil {
			if run.worldSize, run.merged = max(run.worldSize, source.WorldSize), run.merged || source.Merged; source.Rank.Valid {
				run.ranks[source.Rank.V] = true
			}
		}
	}
	for label, run := range runs {
		if !run.merged && len(run.ranks) < run.worldSize {
			n.add("%s has %d of %d ranks; a straggler may be among the others.", label, len(run.ranks), run.worldSize)
		}
	}
	if merged != nil {
		n.add("%s holds several ranks, so its device numbers may differ from those that the ranks used; see merged_gpus in sources.metadata.", slices.Min(merged))
	}
}

func (n *noteList) addUnknownLimits(gpus map[int64]gpuRow, checksGrids bool) {
	for _, gpu := range gpus {
		model := cmp.Or(gpu.Model, "this GPU")
		if checksGrids && (!gpu.ComputeCapability.Valid || !gpu.SMs.Valid || !gpu.ThreadsPerSM.Valid) {
			n.add("Grid and block sizes are not checked, because the hardware limits of %s are unknown.", model)
		}
		if !gpu.FP16TFLOPS.Valid && gpu.MemoryGBPerS.V > 0 {
			n.add("The peak FLOP rate of %s is unknown.", model)
		} else if !gpu.FP16TFLOPS.Valid {
			n.add("The peak FLOP rate and bandwidth of %s are unknown.", model)
		}
	}
}

func (s *snapshot) addTimelineNotes(ctx context.Context, t *loadedTimeline, n *noteList) error {
	minPct := s.thresholds[minLostPct]
	notable := func(count int, pct float64) bool { return count > 0 && 100*float64(count) >= pct*float64(len(t.Ops)) }
	// A launch's op may only lie outside the report, which takes a search to rule out.
	if notable(t.launchesWithoutOp, minPct) {
		kernels, err := onlyRow(queryRows[struct{ Lost int }](ctx, s, "lost_kernels"))
		if err != nil {
			return err
		}
		if notable(kernels.Lost, minPct) {
			n.addIncomplete("%d kernel launches have no matching kernel in the trace.", kernels.Lost)
		}
	}
	if notable(t.opsWithoutLaunch, 10*minPct) {
		n.add("%d of %d ops have no launch record, so the cause of the idle time before them is unknown.", t.opsWithoutLaunch, len(t.Ops))
	}
	if t.hasInferredSteps() {
		n.add("%s", t.noteOnInferredSteps())
	}
	if t.opsTimedOnHost > 0 {
		n.add("Its operations were timed on the host, so they include waiting and overstate the busy time.")
	}
	err := s.loadDevices(ctx)
	var queuedNS, spanNS float64
	for _, device := range s.devices {
		queuedNS, spanNS = queuedNS+float64(device.LongQueuedNS), spanNS+float64(device.SpanNS)
	}
	if pct := 100 * queuedNS / spanNS; pct >= 5*minPct {
		n.addIncomplete("For %.0f%% of the time a GPU was idle although it had work queued. "+
			"Either records were lost, or it was running another process or waiting for another GPU.", pct)
	}
	return err
}

package dcgm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// HistoryKind is the kind of the sources that hold imported history.
const HistoryKind = "prometheus"

// xidMemory is for how long a GPU's last XID reading is compared with its next one. After a longer gap in the samples,
// the time of a new XID is too uncertain to blame a job.
const xidMemory = time.Hour

// Import publishes Histories, without the times for which the hub has a GPU's samples from Prometheus already. A source
// has one host and one interval, so an Import opens as many as it needs. The caller closes them.
type Import struct {
	Hub *client.Client
	// Path names the origin in the sources table.
	Path string
	// Host, if set, replaces the name of the series' only host.
	Host string

	// Added and Skipped count the samples that were published, and those that were stored already.
	Added, Skipped int64
	// instances and processes count the other rows of the added samples.
	instances, processes int64
	// EarlierRuns lists the runs that hold the skipped samples.
	EarlierRuns []string

	sources map[sourceKey]*hostSource
	// latest holds each GPU's last scrape, for the next History.
	latest map[string]lastScrape
	// onlyHost is the series' own name for Host.
	onlyHost string
	// undatedXIDs describes the XIDs that GPUs had before their first sample.
	undatedXIDs []string
	unusable    int
	// firstUnusable and serverWarning are as in History.
	firstUnusable error
	serverWarning string
}

type sourceKey struct {
	host     string
	interval time.Duration
}

type hostSource struct {
	*collector.Source
	devices described
	rows    Rows
}

type lastScrape struct {
	unixMS int64
	xid    schemas.Opt[int32]
}

// Add publishes a History, which should follow the previous one in time.
func (im *Import) Add(ctx context.Context, h *History) error {
	im.unusable, im.firstUnusable = im.unusable+h.unusable, cmp.Or(im.firstUnusable, h.firstUnusable)
	if im.serverWarning = cmp.Or(im.serverWarning, h.serverWarning); h.points == 0 {
		return nil
	}
	if im.latest == nil {
		im.sources, im.latest = map[sourceKey]*hostSource{}, map[string]lastScrape{}
	}
	spans, err := im.Hub.SampleSpans(ctx, time.UnixMilli(h.firstMS).Add(-xidMemory), time.UnixMilli(h.lastMS).Add(xidMemory))
	if err != nil {
		return err
	}
	stored := map[string][]schemas.SampleSpan{}
	for _, span := range spans {
		stored[span.UUID] = append(stored[span.UUID], span)
	}
	// Go host by host, so that each host's rows fill whole batches, and only one host's rows are in memory.
	uuids := slices.SortedFunc(maps.Keys(h.byGPU), func(a, b string) int {
		return cmp.Or(cmp.Compare(h.byGPU[a][0].gpu.host, h.byGPU[b][0].gpu.host), cmp.Compare(a, b))
	})
	writer := historyWriter{Import: im, missing: map[string]fieldSet{}, present: map[string]fieldSet{}}
	for _, uuid := range uuids {
		writer.stored = stored[uuid]
		if err := joinSeries(h.byGPU[uuid], func(s *scrape, interval time.Duration) error { return writer.write(ctx, s, interval) }); err != nil {
			return err
		}
	}
	if err := writer.checkNothingLost(); err != nil {
		return err
	}
	return writer.flush(ctx)
}

// historyWriter is the state of one call of Add.
type historyWriter struct {
	*Import
	// stored has the spans of the current GPU that do not end before its current scrape, in order of their start.
	stored []schemas.SampleSpan
	// current is the only source that may have unpublished rows.
	current *hostSource
	// missing and present hold, by run, the fields of the skipped scrapes and of the stored samples that they overlap.
	missing, present map[string]fieldSet
}

func (w *historyWriter) write(ctx context.Context, s *scrape, interval time.Duration) error {
	before := w.latest[s.gpu.uuid]
	// A stored sample stands for half an interval before and after its time.
	for len(w.stored) > 0 && s.unixMS > w.stored[0].LastMS+w.stored[0].IntervalMS/2 {
		if passed := w.stored[0]; passed.LastMS > before.unixMS {
			before = lastScrape{passed.LastMS, passed.LastXID}
		}
		w.stored = w.stored[1:]
	}
	if s.unixMS-before.unixMS > max(xidMemory, 2*interval).Milliseconds() {
		before.xid = schemas.Opt[int32]{}
	}
	w.latest[s.gpu.uuid] = lastScrape{s.unixMS, schemas.Some(s.xid())}
	if len(w.stored) > 0 && s.unixMS >= w.stored[0].FirstMS-max(w.stored[0].IntervalMS-1, 0)/2 {
		w.skip(s, w.stored[0])
		return nil
	}
	if s.xid() != 0 && !before.xid.Valid {
		w.undatedXIDs = append(w.undatedXIDs, fmt.Sprintf("XID %d on GPU %d of %s", s.xid(), s.gpu.index.V, cmp.Or(s.gpu.host, "an unknown host")))
	}
	source, err := w.sourceFor(ctx, s.gpu.host, interval)
	if err != nil {
		return err
	}
	if source != w.current || len(source.rows.Samples) >= collector.BatchRows {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	w.current = source
	source.rows.add(s, before.xid, source.devices)
	w.Added, w.instances, w.processes = w.Added+1, w.instances+int64(len(s.instances)), w.processes+int64(len(s.users))
	return nil
}

// mainFields maps the columns that a SampleSpan reports on to their fields.
var mainFields = map[string]field{
	"util_pct": util, "power_w": power, "memory_used_bytes": memoryUsed, "temperature_c": temperature,
	"sm_active_pct": smActive, "tensor_active_pct": tensorActive,
}

func (w *historyWriter) skip(s *scrape, span schemas.SampleSpan) {
	if w.Skipped++; span.Run == "" {
		return
	}
	if !slices.Contains(w.EarlierRuns, span.Run) {
		w.EarlierRuns = append(w.EarlierRuns, span.Run)
	}
	w.missing[span.Run] |= s.has
	for _, column := range span.Columns {
		w.present[span.Run] |= mainFields[column].bit()
	}
}

// checkNothingLost fails if the skipped scrapes have a reading that the stored samples lack. That happens when each
// metric was saved to a file of its own, and the files are imported one by one.
func (w *historyWriter) checkNothingLost() error {
	for _, run := range w.EarlierRuns {
		for _, column := range slices.Sorted(maps.Keys(mainFields)) {
			if f := mainFields[column]; w.missing[run]&^w.present[run]&f.bit() != 0 {
				return fmt.Errorf("run %s has samples of the same GPUs and times without %s, and a stored sample cannot gain a reading; "+
					"delete that run with `gpudyno runs delete`, and import all the readings with one command", run, fields[f].names[0])
			}
		}
	}
	return nil
}

func (im *Import) sourceFor(ctx context.Context, host string, interval time.Duration) (*hostSource, error) {
	if im.Host != "" {
		if im.onlyHost = cmp.Or(im.onlyHost, host); host != "" && host != im.onlyHost {
			return nil, fmt.Errorf("it has series of several hosts, such as %.40q and %.40q; leave out --host", im.onlyHost, host)
		}
		host = im.Host
	}
	key := sourceKey{host, interval}
	if im.sources[key] == nil {
		source, err := collector.Open(ctx, im.Hub, schemas.Source{Kind: HistoryKind, Host: host, Path: im.Path, Metadata: intervalMetadata(interval)}, collector.Options{})
		if err != nil {
			return nil, err
		}
		im.sources[key] = &hostSource{Source: source, devices: described{}}
	}
	return im.sources[key], nil
}

func (w *historyWriter) flush(ctx context.Context) error {
	if w.current == nil {
		return nil
	}
	source, rows := w.current.Source, w.current.rows
	w.current.rows = Rows{}
	err := ctx.Err()
	if err == nil {
		err = collector.Publish(ctx, source, rows.Devices...)
	}
	if err == nil {
		err = collector.Publish(ctx, source, rows.Events...)
	}
	if err == nil {
		err = collector.Publish(ctx, source, rows.Processes...)
	}
	if err == nil {
		err = collector.Publish(ctx, source, rows.Samples...)
	}
	return err
}

// TakeSources returns the open sources, labelled with a run. The next call of Add opens new ones.
func (im *Import) TakeSources(run string) (sources []*collector.Source) {
	for _, source := range im.sources {
		// The samples' times are Prometheus's, so this host's clock does not matter.
		source.Describe(func(about *schemas.Source) { about.Run, about.ClockOffsetNS = run, schemas.Opt[int64]{} })
		sources = append(sources, source.Source)
	}
	clear(im.sources)
	return sources
}

// RowCounts returns the rows that have been published, as a receipt gives them.
func (im *Import) RowCounts() map[string]int64 {
	return map[string]int64{"gpu_samples": im.Added + im.instances, "gpu_processes": im.processes}
}

// Warnings says what was left out.
func (im *Import) Warnings() (warnings []string) {
	if im.unusable > 0 {
		warnings = append(warnings, fmt.Sprintf("series left out: %d; the first is %v", im.unusable, im.firstUnusable))
	}
	if im.serverWarning != "" {
		warnings = append(warnings, fmt.Sprintf("Prometheus's answer has a warning: %.300q", im.serverWarning))
	}
	if len(im.undatedXIDs) > 0 {
		warnings = append(warnings, fmt.Sprintf("XIDs from before a GPU's first sample have no time, and are only in the column last_xid of gpu_samples: %d; the first is %s",
			len(im.undatedXIDs), im.undatedXIDs[0]))
	}
	return warnings
}

// Notes says which samples were stored already.
func (im *Import) Notes() []string {
	if im.Skipped == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of its %d samples are at times for which the hub has their GPUs' samples from Prometheus, and are not added", im.Skipped, im.Skipped+im.Added)}
}

// Package lake keeps a copy of a hub's tables in S3-compatible storage, where engines read the copies of all sites as
// one set of Iceberg tables.
//
// # Layout
//
//	_sites/SITE.json                       the site's state, which lists its current files
//	SITE/TABLE/gpudyno-HASH.parquet        rows
//	SITE/_metadata/gpudyno-HASH.*          Iceberg's manifests, manifest lists and table metadata
//
// # Copying
//
// A part is a set of rows with an id that changes when the rows do: a file of the archive, or an hour or a month of the
// rows in the database (tables.go). Each file of the lake holds whole parts. A round lists the parts in one transaction,
// keeps the files whose parts all still exist, and packs the other parts into new files (plan.go). Retention, deletions
// and compaction need nothing more. The round uploads the new files, and then replaces the site's state with one
// conditional write, so a reader sees all of a round or none of it (round.go). Files that no state lists are deleted
// after a grace period (sweep.go).
//
// One hub of a site writes at a time (writer.go). A hub keeps nothing about the lake on its disk. A file's name is a
// hash of its parts, so after a kill the next round finds what was uploaded already.
//
// # Reading
//
// Sites never write to each other's objects. A table of all sites exists only when an engine asks for it: the catalog
// reads every site's state, and writes a manifest list that names each site's manifest (catalog.go).
package lake

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/schemas"
)

// retryAfter is the longest wait after a round has failed.
const retryAfter = 30 * time.Second

// Lake is one hub's access to the lake. It is safe for concurrent use.
type Lake struct {
	options  Options
	bucket   *bucket
	pipeline *ingest.Pipeline
	site     string
	now      func() time.Time
	// process tells this hub from one that runs on a copy of its data folder.
	process string

	// Only the rounds use these. unusedSince has the time at which each object was first found to be in no state. It is
	// about the state whose ETag is committed.
	unusedSince map[string]time.Time
	committed   string
	watch       watch
	pastJobs    pastJobs

	mu     sync.Mutex
	status schemas.LakeStatus
	// states and snapshots are the catalog's caches, by site and by table.
	states    map[string]*siteState
	snapshots map[string]snapshot
}

// Open returns the lake that the options name. It makes no request.
func Open(options Options) (*Lake, error) {
	b, err := openBucket(options)
	if err != nil {
		return nil, err
	}
	l := &Lake{options: options, bucket: b, now: time.Now, process: rand.Text(), states: map[string]*siteState{}, snapshots: map[string]snapshot{}}
	l.status = schemas.LakeStatus{URL: b.url(""), Endpoint: options.Store.Endpoint, Region: options.Store.Region}
	return l, nil
}

func (l *Lake) attach(pipeline *ingest.Pipeline) {
	l.pipeline, l.site = pipeline, cmp.Or(l.options.Site, pipeline.Site())
	l.updateStatus(func(s *schemas.LakeStatus) { s.Site = l.site })
}

// Start copies the tables of a serving hub in the background. Until it has returned, only Status may be called. Call
// stop before closing the pipeline.
func (l *Lake) Start(pipeline *ingest.Pipeline, log *slog.Logger) (stop func()) {
	l.attach(pipeline)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { l.run(ctx, log) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (l *Lake) run(ctx context.Context, log *slog.Logger) {
	for failing := false; ; {
		wait, err := l.options.Every, l.copyOnce(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			if wait = min(wait, retryAfter); !failing {
				log.Warn("copy to the lake: " + err.Error())
			}
		case failing:
			log.Info("copying to the lake works again")
		}
		failing = err != nil
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// Status says how far this site's copy is behind. It makes no request.
func (l *Lake) Status() *schemas.LakeStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	status := l.status
	if status.AsOf != nil {
		status.LagS = schemas.Some(max(0, l.now().Sub(*status.AsOf).Seconds()))
	}
	return &status
}

func (l *Lake) updateStatus(change func(*schemas.LakeStatus)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.status)
}

// showState puts the site's state, which may be nil, into the status.
func (l *Lake) showState(state *siteState, self ingest.Identity) {
	l.updateStatus(func(s *schemas.LakeStatus) {
		if s.AsOf, s.OtherWriter, s.Files, s.Bytes = nil, "", 0, 0; state == nil {
			return
		}
		if s.AsOf = &state.AsOf; state.Hub != self.Hub {
			s.OtherWriter = state.Host
		}
		for _, table := range state.Tables {
			for _, f := range table.Files {
				s.Files, s.Bytes = s.Files+1, s.Bytes+f.Bytes
			}
		}
	})
}

package lake

import (
	"context"
	"errors"
	"time"
)

// ownKey matches the keys that gpudyno gives to a site's objects.
var ownKey = lazyPattern(`^` + sitePattern + `/\w+/gpudyno-[0-9a-f]{32}\.(parquet|avro|metadata\.json)$`)

// sweep deletes the site's objects that no state has listed for the grace period: replaced files, the uploads of rounds
// that failed, and the catalog's files. The period starts again with the hub, which errs on the side of the readers.
func (r *round) sweep(ctx context.Context) error {
	if r.previous.etag != r.committed {
		// A state that was written in between may have listed any of them.
		r.unusedSince = nil
	}
	used := map[string]bool{}
	for _, t := range r.state.Tables {
		used[t.Manifest] = true
		for _, f := range t.Files {
			used[f.Key] = true
		}
	}
	now, unused := r.now(), map[string]time.Time{}
	for key := range r.stored {
		if used[key] || !ownKey().MatchString(key) {
			continue
		}
		if unused[key] = now; !r.unusedSince[key].IsZero() {
			unused[key] = r.unusedSince[key]
		}
	}
	r.unusedSince, r.committed = unused, r.state.etag
	for key, since := range unused {
		if now.Sub(since) < r.options.Grace {
			continue
		}
		metadata, err := r.bucket.metadata(ctx, key)
		if metadata != nil {
			err = r.bucket.remove(ctx, key)
		}
		if err != nil && !errors.Is(err, errNotFound) {
			return err
		}
		delete(unused, key)
	}
	return nil
}

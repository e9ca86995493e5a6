package lake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/ingest"
)

// takeOverDelay is how long a site's other hubs wait for the writer's next round. A hub that takes over must upload
// most files again, because its archive has other files, so it does not do that for a mere restart.
func takeOverDelay(every time.Duration) time.Duration { return max(3*every, 5*time.Minute) }

// watch records since when a hub has found another's copy to be as of the same time.
type watch struct{ asOf, since time.Time }

// mayReplace decides whether this hub may replace its site's state, which may be nil. A replica or a restored backup may
// once the writer has stopped. A hub that lacks the writer's data may not, because it would wipe out rows.
func (l *Lake) mayReplace(ctx context.Context, state *siteState, self ingest.Identity) (bool, error) {
	if state == nil {
		return true, l.checkIsNewSite(ctx, self)
	}
	if state.Hub == self.Hub && (state.Process == l.process || l.committed == "") {
		return true, nil
	}
	if !l.watch.asOf.Equal(state.AsOf) {
		l.watch = watch{state.AsOf, l.now()}
	}
	hasStopped := l.now().Sub(l.watch.since) > takeOverDelay(l.options.Every)
	var owner string
	switch {
	case state.Hub == self.Hub && !hasStopped:
		return false, fmt.Errorf("a hub on %s, with a copy of this data folder, writes the lake's site %s too; stop one of the two", state.Host, l.site)
	case !slices.Contains(self.ReadLogs, state.Log):
		owner = "a hub with other data, on %s; give this hub another --lake-site"
	case state.Log != self.Log && state.AsOf.UnixNano() > self.Log:
		owner = "a hub on %s that still ran after this one was restored from its backup; start this hub without --lake"
	case state.Log == self.Log && state.Lost < self.Lost && hasStopped:
		owner = "a hub on %s that has stopped, and has messages that this one has missed; start that hub, or restore its backup"
	default:
		return hasStopped, nil
	}
	return false, fmt.Errorf("the lake's site %s belongs to "+owner+", or to replace that hub's rows, delete %s", l.site, state.Host, l.bucket.url(stateKey(l.site)))
}

// checkIsNewSite fails if the lake has the hub's rows under another name. Queries would count them twice.
func (l *Lake) checkIsNewSite(ctx context.Context, self ingest.Identity) error {
	states, err := l.sites(ctx)
	for _, other := range states {
		if other.Site != l.site && (other.Hub == self.Hub || slices.Contains(self.ReadLogs, other.Log)) {
			return fmt.Errorf("the lake already has this hub's rows as the site %s; give --lake-site %[1]s, or to rename the site, delete %s and %s",
				other.Site, l.bucket.url(stateKey(other.Site)), l.bucket.url(other.Site+"/"))
		}
	}
	return err
}

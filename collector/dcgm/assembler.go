package dcgm

import (
	"cmp"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// settleTime is how long a scrape waits if its set of series has changed, since more new series may be on their way.
	// It is twice Prometheus's defaults for both batch_send_deadline and max_backoff.
	settleTime = 10 * time.Second
	// maxWait is how long a scrape waits for a series that has sent neither a sample nor a stale marker. Only time in which
	// requests arrive counts, so that an outage in the middle of a scrape does not split it.
	maxWait = time.Minute
	// maxCountedPause is the longest pause between two requests that counts in full toward maxWait.
	maxCountedPause = 15 * time.Second
	// maxSilence is how long a scrape waits, or a GPU is remembered, while nothing arrives at all.
	maxSilence = time.Hour
	// endedMemory is how long a series is remembered after its stale marker.
	endedMemory = 10 * time.Minute
	// maxPending keeps the waiting scrapes to about 300 MB. Beyond it, none waits.
	maxPending = 500_000
	// maxHeldBytes is how much of the inbox, which has 256 MiB, may follow a request that is still needed. When Prometheus
	// catches up after an outage, it fills the inbox in less than maxWait, and then nothing could arrive to end the wait.
	maxHeldBytes = 128 << 20
	// timesKept is how many scrapes the interval is computed from.
	timesKept = 9
)

// Assembler joins the series of remote write into whole scrapes.
//
// Prometheus spreads series over parallel queues, so the readings of one scrape come in several requests, and a request
// may come twice. Each series is in order of time, though. A scrape is therefore whole once every series of its GPU has
// reached its time.
//
// An Assembler must be given the times at which requests arrived, and not those at which they are read, or a backlog
// would look like series that are overdue. It is not safe for concurrent use.
type Assembler struct {
	gpus  map[string]*liveGPU
	seed  maphash.Seed
	hosts map[string]*LiveHost
	// last is the arrival of the last request.
	last    moment
	pending int
}

// liveGPU is what an Assembler knows of one GPU.
type liveGPU struct {
	feeds []*feed
	// stored is the last scrape that became a row, storedAt is when, and storedFrom is the feed that it came from.
	stored     lastScrape
	storedAt   time.Time
	storedFrom *feed
	// inheritedMS is the last scrape that an earlier Assembler stored. Up to it, the log may have only parts of scrapes.
	inheritedMS int64
}

// feed holds the series of one GPU from one scraper.
type feed struct {
	scraper   scraper
	publisher string
	// series is keyed by the hash of the labels.
	series map[uint64]progress
	// pending is in order of time. It has only scrapes after doneMS.
	pending []*pendingScrape
	doneMS  int64
	// doneSequence is the first request that had a part of the scrape at doneMS, and doneBegan is its arrival.
	doneSequence uint64
	doneBegan    moment
	doneFields   fieldSet
	times        []int64
	heard        moment
}

// progress says how far a series has come.
type progress struct {
	unixMS int64
	// isLive is cleared by a stale marker. The series is then remembered for a while, to recognize a retry.
	isLive bool
}

// moment is a time on each of an Assembler's clocks.
type moment struct {
	wall time.Time
	// busy runs only while requests arrive, and bytes is the size of all requests so far.
	busy  time.Duration
	bytes int64
}

func (m moment) isOverdue(now moment) bool {
	return now.busy-m.busy >= maxWait || now.wall.Sub(m.wall) >= maxSilence || now.bytes-m.bytes >= maxHeldBytes
}

type pendingScrape struct {
	scrape
	began    moment
	sequence uint64
	// changed is when a series was last seen to begin or end with this scrape, or zero.
	changed time.Time
	// hasNewSeries is set if a series began. reported has the fields of all series that have not ended, even if blank.
	hasNewSeries bool
	reported     fieldSet
}

// NewAssembler returns an Assembler that continues after the given spans, and ignores any earlier scrape of their GPUs.
func NewAssembler(stored []schemas.SampleSpan, now time.Time) *Assembler {
	a := &Assembler{gpus: map[string]*liveGPU{}, hosts: map[string]*LiveHost{}, seed: maphash.MakeSeed(), last: moment{wall: now}}
	for _, span := range stored {
		a.gpus[span.UUID] = &liveGPU{stored: lastScrape{span.LastMS, span.LastXID}, storedAt: now, inheritedMS: span.LastMS}
	}
	return a
}

// Add takes a part from Select. The sequence numbers must ascend. publisher is the id of the sender's token.
func (a *Assembler) Add(part []byte, sequence uint64, publisher string, now time.Time) error {
	a.last = moment{now, a.last.busy + min(now.Sub(a.last.wall), maxCountedPause), a.last.bytes + int64(len(part))}
	return eachSeries(part, func(w *writtenSeries) error {
		s, err := w.labels.series()
		if err != nil {
			return err
		}
		g := a.gpus[s.gpu.uuid]
		if g == nil {
			g = &liveGPU{}
			a.gpus[s.gpu.uuid] = g
		}
		f, id := g.feedOf(&s, publisher), maphash.Bytes(a.seed, w.allLabels)
		f.heard = a.last
		for _, p := range w.points {
			before, isStale := f.series[id], math.Float64bits(p.value) == staleMarker
			if p.unixMS > before.unixMS {
				f.series[id] = progress{p.unixMS, !isStale}
			}
			value, isReading := s.field.convert(p.value)
			if p.unixMS <= f.doneMS {
				// This is a retry, unless the series has not come so far yet. The next scrape repeats an XID.
				if isReading && p.unixMS > max(before.unixMS, g.inheritedMS) && s.field != lastXID {
					a.host(s.gpu.host).Dropped++
				}
				continue
			}
			into := a.scrapeAt(f, p.unixMS, sequence)
			if isRetry := p.unixMS <= before.unixMS; !isRetry && (isStale || !before.isLive) {
				into.changed, into.hasNewSeries = now, into.hasNewSeries || !isStale && p.unixMS > g.inheritedMS
			}
			if !isStale {
				into.reported |= s.field.bit()
			}
			if isReading {
				into.add(&s, value)
			}
		}
		return nil
	})
}

func (g *liveGPU) feedOf(s *series, publisher string) *feed {
	for _, f := range g.feeds {
		if f.scraper == s.scraper && f.publisher == publisher {
			return f
		}
	}
	f := &feed{scraper: s.scraper, publisher: publisher, series: map[uint64]progress{}}
	g.feeds = append(g.feeds, f)
	return f
}

func (a *Assembler) scrapeAt(f *feed, unixMS int64, sequence uint64) *pendingScrape {
	at, found := slices.BinarySearchFunc(f.pending, unixMS, func(s *pendingScrape, ms int64) int { return cmp.Compare(s.unixMS, ms) })
	if !found {
		f.pending = slices.Insert(f.pending, at, &pendingScrape{scrape: scrape{unixMS: unixMS}, began: a.last, sequence: sequence})
		a.pending++
	}
	return f.pending[at]
}

// Take turns the scrapes that are whole into rows, given that all requests up to a time have been added. It returns
// the hosts that have something to publish, and the lowest sequence number that a new Assembler would need to continue,
// or math.MaxUint64 for none. That includes each GPU's last whole scrape, which tells it what series to wait for.
func (a *Assembler) Take(wall time.Time) (hosts []*LiveHost, needed uint64) {
	now, isFull, needed := moment{wall, a.last.busy, a.last.bytes}, a.pending > maxPending, uint64(math.MaxUint64)
	for uuid, g := range a.gpus {
		for _, f := range g.feeds {
			for len(f.pending) > 0 && f.isWhole(f.pending[0], now, isFull) {
				a.finish(g, f)
			}
			if f.doneMS > 0 && !f.heard.isOverdue(now) && now.bytes-f.doneBegan.bytes < maxHeldBytes {
				needed = min(needed, f.doneSequence)
			}
			for _, s := range f.pending {
				needed = min(needed, s.sequence)
			}
		}
		g.feeds = slices.DeleteFunc(g.feeds, func(f *feed) bool { return len(f.pending) == 0 && wall.Sub(f.heard.wall) >= maxSilence })
		if len(g.feeds) == 0 && wall.Sub(g.storedAt) >= maxSilence {
			delete(a.gpus, uuid)
		}
	}
	for _, h := range a.hosts {
		if h.hasNews() {
			hosts = append(hosts, h)
		}
	}
	return hosts, needed
}

// isWhole reports whether a feed's oldest scrape need not wait any longer. It forgets the series that are overdue.
func (f *feed) isWhole(s *pendingScrape, now moment, cannotWait bool) bool {
	if cannotWait || s.began.isOverdue(now) {
		maps.DeleteFunc(f.series, func(_ uint64, p progress) bool { return p.unixMS < s.unixMS })
		return true
	}
	// When a job starts or ends, every series of the GPU ends, and begins again with other labels.
	isBeingRelabelled := s.hasNewSeries && f.doneFields&^s.reported != 0
	if isBeingRelabelled || !s.changed.IsZero() && now.wall.Sub(s.changed) < settleTime {
		return false
	}
	for id, p := range f.series {
		if p.isLive && p.unixMS < s.unixMS {
			return false
		} else if s.unixMS-p.unixMS > endedMemory.Milliseconds() {
			delete(f.series, id)
		}
	}
	return true
}

// finish removes a feed's oldest scrape, and makes it a row unless the GPU has one for that time.
func (a *Assembler) finish(g *liveGPU, f *feed) {
	s := f.pending[0]
	interval := f.interval()
	f.pending[0], f.pending = nil, f.pending[1:]
	f.doneMS, f.doneSequence, f.doneBegan, f.doneFields = s.unixMS, s.sequence, s.began, s.reported
	if a.pending--; s.gpu.uuid == "" {
		return // it has only stale markers and blanks
	}
	f.times = append(f.times[max(0, len(f.times)+1-timesKept):], s.unixMS)
	host := a.host(s.gpu.host)
	interval = cmp.Or(interval, host.interval)
	// Another replica of Prometheus scrapes at other moments. It takes over only when its scrape is the next one due.
	sinceStored := time.Duration(s.unixMS-g.stored.unixMS) * time.Millisecond
	if sinceStored <= 0 || f != g.storedFrom && g.storedFrom != nil && sinceStored < cmp.Or(interval, maxWait)*3/4 {
		return
	}
	xidBefore := g.stored.xid
	if sinceStored > xidMemory {
		xidBefore = schemas.Opt[int32]{}
	}
	source := host.sourceFor(f.publisher, interval)
	source.rows.add(&s.scrape, xidBefore, source.devices)
	g.stored, g.storedAt, g.storedFrom = lastScrape{s.unixMS, schemas.Some(s.xid())}, s.began.wall, f
}

// interval returns the time between a feed's scrapes, or 0 before the third. The first two may have an outage between them.
func (f *feed) interval() time.Duration {
	times := slices.Clone(f.times)
	for _, s := range f.pending[:min(len(f.pending), timesKept)] {
		times = append(times, s.unixMS)
	}
	if len(times) < 3 {
		return 0
	}
	return usualInterval(times)
}

func (a *Assembler) host(name string) *LiveHost {
	if a.hosts[name] == nil {
		a.hosts[name] = &LiveHost{name: name}
	}
	return a.hosts[name]
}

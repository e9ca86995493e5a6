package store

import (
	"slices"
	"sort"

	"github.com/google/uuid"
)

// span is the batch numbers from first to last.
type span struct{ first, last int64 }

// ledger holds the batch numbers seen from each source, as sorted spans that do not touch.
type ledger map[uuid.UUID][]span

// add records the numbers of s. If any was seen before, it records nothing and returns false.
func (l ledger) add(source uuid.UUID, s span) bool {
	spans := l[source]
	at := sort.Search(len(spans), func(i int) bool { return spans[i].last >= s.first })
	if at < len(spans) && spans[at].first <= s.last {
		return false
	}
	from, to := at, at
	if at > 0 && spans[at-1].last == s.first-1 {
		from, s.first = at-1, spans[at-1].first
	}
	if at < len(spans) && spans[at].first-1 == s.last {
		to, s.last = at+1, spans[at].last
	}
	l[source] = slices.Replace(spans, from, to, s)
	return true
}

func (l ledger) covers(other ledger) bool {
	for source, spans := range other {
		own := l[source]
		for _, s := range spans {
			at := sort.Search(len(own), func(i int) bool { return own[i].last >= s.last })
			if at == len(own) || own[at].first > s.first {
				return false
			}
		}
	}
	return true
}

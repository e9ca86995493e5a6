package lake

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/gpudyno/gpudyno/internal/lake/iceberg"
)

// ErrNoTable means that no site has a table of the name.
var ErrNoTable = errors.New("the lake has no such table")

var stateName = lazyPattern(`^` + stateFolder + `(` + sitePattern + `)\.json$`)

// Table is the current state of a table of all sites, as Iceberg's REST catalog gives it.
type Table struct {
	MetadataLocation string          `json:"metadata-location"`
	Metadata         json.RawMessage `json:"metadata"`
}

// snapshot is a Table whose files the catalog has written.
type snapshot struct {
	Table
	id      int64
	written time.Time
}

// sites returns the state of every site, sorted by name. A state that cannot be read is an error, because a query
// would otherwise miss that site's rows.
func (l *Lake) sites(ctx context.Context) (states []*siteState, err error) {
	objects, err := l.bucket.list(ctx, stateFolder)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		match := stateName().FindStringSubmatch(key)
		if match == nil {
			continue
		}
		l.mu.Lock()
		state := l.states[match[1]]
		l.mu.Unlock()
		if state == nil || state.etag != objects[key].ETag {
			if state, err = l.bucket.readState(ctx, match[1]); err != nil {
				return nil, err
			}
			l.mu.Lock()
			l.states[match[1]] = state
			l.mu.Unlock()
		}
		if state != nil {
			states = append(states, state)
		}
	}
	return states, nil
}

// TableNames lists the tables that any site has.
func (l *Lake) TableNames(ctx context.Context) (names []string, err error) {
	states, err := l.sites(ctx)
	for _, state := range states {
		names = slices.AppendSeq(names, maps.Keys(state.Tables))
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Table returns a table with the latest rows of every site. It has every column that any site has.
func (l *Lake) Table(ctx context.Context, name string) (Table, error) {
	states, err := l.sites(ctx)
	if err != nil {
		return Table{}, err
	}
	var columns []iceberg.Column
	var manifests []iceberg.Manifest
	for _, state := range states {
		t, has := state.Tables[name]
		if !has {
			continue
		}
		for _, c := range t.Columns {
			if !slices.ContainsFunc(columns, func(known iceberg.Column) bool { return known.Name == c.Name }) {
				columns = append(columns, c)
			}
		}
		m := iceberg.Manifest{URL: l.bucket.url(t.Manifest), Site: state.Site, Bytes: t.ManifestBytes, Files: int32(len(t.Files))}
		for _, f := range t.Files {
			m.Rows += f.Rows
		}
		manifests = append(manifests, m)
	}
	if manifests == nil {
		return Table{}, ErrNoTable
	}
	id, _ := strconv.ParseInt("1"+digest(fmt.Sprint(manifests))[:15], 16, 64) // 61 bits always fit
	l.mu.Lock()
	s := l.snapshots[name]
	l.mu.Unlock()
	// No state lists a snapshot's files, so they are deleted a grace period after they were written.
	if s.id != id || l.now().Sub(s.written) > l.options.Grace/10 {
		if s, err = l.writeSnapshot(ctx, name, id, columns, manifests); err != nil {
			return Table{}, err
		}
		l.mu.Lock()
		l.snapshots[name] = s
		l.mu.Unlock()
	}
	return s.Table, nil
}

func (l *Lake) writeSnapshot(ctx context.Context, name string, id int64, columns []iceberg.Column, manifests []iceberg.Manifest) (snapshot, error) {
	s, key := snapshot{id: id, written: l.now()}, l.site+metadataFolder+"gpudyno-"+digest(rand.Text())
	list, err := iceberg.EncodeManifestList(id, manifests)
	if err != nil {
		return s, err
	}
	if err := l.bucket.write(ctx, key+".avro", list); err != nil {
		return s, err
	}
	// Nothing is stored at the table's own location. An engine that was told to drop the table would empty it.
	s.Metadata = iceberg.EncodeMetadata(l.bucket.url("_tables/"+name), columns, iceberg.Snapshot{ID: id, Time: s.written, ManifestList: l.bucket.url(key + ".avro")})
	s.MetadataLocation = l.bucket.url(key + ".metadata.json")
	return s, l.bucket.write(ctx, key+".metadata.json", s.Metadata)
}

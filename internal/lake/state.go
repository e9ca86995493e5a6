package lake

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gpudyno/gpudyno/internal/lake/iceberg"
)

const (
	stateFormat = 1
	stateFolder = "_sites/"
	// metadataFolder is beneath a site's folder. No table has that name.
	metadataFolder = "/_metadata/"
)

// siteState is the content of _sites/SITE.json, which docs/reference/storage.md describes.
type siteState struct {
	Format int    `json:"gpudyno_lake"`
	Site   string `json:"site"`
	// AsOf is a time up to which the tables have every event that the hub had received.
	AsOf time.Time `json:"as_of"`
	// Written makes each state differ from the last, even if AsOf does not.
	Written time.Time `json:"written"`
	// Process stands for the writer's process. Hub, Host, Log and Lost are its ingest.Identity.
	Process string                `json:"process"`
	Hub     string                `json:"hub"`
	Host    string                `json:"host"`
	Log     int64                 `json:"log"`
	Lost    int64                 `json:"lost"`
	Tables  map[string]tableState `json:"tables"`

	etag string
}

type tableState struct {
	Columns []iceberg.Column `json:"columns"`
	// Manifest is the key of the Iceberg manifest of Files.
	Manifest      string `json:"manifest"`
	ManifestBytes int64  `json:"manifest_bytes"`
	Files         []file `json:"files"`
}

// file is a Parquet file in the lake.
type file struct {
	Key string `json:"key"`
	contents
	// Parts has the ids of the parts whose rows the file holds.
	Parts []string `json:"parts"`
}

// contents describes a file as iceberg.DataFile does.
type contents struct {
	Rows  int64               `json:"rows"`
	Bytes int64               `json:"bytes"`
	Times map[string][2]int64 `json:"times"`
}

func stateKey(site string) string { return stateFolder + site + ".json" }

// readState returns nil if the lake does not have the site.
func (b *bucket) readState(ctx context.Context, site string) (*siteState, error) {
	text, etag, err := b.read(ctx, stateKey(site))
	if errors.Is(err, errNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	state, err := parseState(site, text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", b.url(stateKey(site)), err)
	}
	state.etag = etag
	return state, nil
}

func parseState(site string, text []byte) (*siteState, error) {
	var state siteState
	switch err := json.Unmarshal(text, &state); {
	case state.Format > stateFormat:
		return nil, errors.New("is from a newer gpudyno; upgrade this hub")
	case err != nil || state.Format != stateFormat || state.Site != site:
		return nil, errors.New("is damaged, or was not written by gpudyno; move it away")
	}
	return &state, nil
}

// digest returns 32 hexadecimal digits that stand for some texts.
func digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return fmt.Sprintf("%x", sum[:16])
}

package lake

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/lake/iceberg"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/minio/minio-go/v7"
)

// round brings a site's copy up to date once.
type round struct {
	*Lake
	// previous may be empty. state is what will replace it.
	previous, state siteState
	// stored lists the site's objects at the round's start.
	stored map[string]minio.ObjectInfo
	// dir holds the files that wait for their upload.
	dir     string
	pending []pendingFile
}

// pendingFile is a file that the new state needs and the previous one lacks.
type pendingFile struct {
	file
	table *table
	query string
	// written is set once the file is in the round's folder.
	written bool
}

var errArchive = errors.New("read the archive")

// copyOnce updates the copy, and puts the outcome into the status.
func (l *Lake) copyOnce(ctx context.Context) (err error) {
	// It is no failure if a move has deleted a file since the round's plan, or a replica has committed first.
	for range attempts {
		if err = l.tryRound(ctx); !errors.Is(err, errArchive) && !errors.Is(err, errChanged) {
			break
		}
	}
	l.updateStatus(func(s *schemas.LakeStatus) {
		if s.Problem, s.WaitingFiles = "", 0; err != nil {
			s.Problem = err.Error()
		}
	})
	return err
}

// tryRound runs a round, unless another hub of the site writes the copy.
func (l *Lake) tryRound(ctx context.Context) error {
	asOf, hadSpace := l.now().UTC().Truncate(time.Microsecond), l.pipeline.SpaceError() == nil
	self, previous, err := l.catchUp(ctx)
	if err != nil {
		// What fails for this hub may fail for the writer too, which then gets its full time to continue.
		l.watch = watch{}
		return err
	}
	mayWrite, err := l.mayReplace(ctx, previous, self)
	if err != nil {
		l.showState(nil, self)
		return err
	}
	if l.showState(previous, self); !mayWrite {
		return nil
	}
	r := &round{Lake: l, previous: *cmp.Or(previous, &siteState{})}
	// A hub without space stores no new rows. Its deletions must still reach the lake, but its copy gets no fresher.
	if !hadSpace || l.pipeline.SpaceError() != nil {
		if asOf = r.previous.AsOf; r.previous.Hub != self.Hub {
			return errors.New("the data folder has no space, so this hub lacks the latest rows")
		}
	}
	r.state = siteState{
		Format: stateFormat, Site: l.site, AsOf: asOf, Process: l.process, Hub: self.Hub, Host: self.Host, Log: self.Log, Lost: self.Lost, Tables: map[string]tableState{},
	}
	return r.run(ctx, self)
}

// catchUp waits until the tables have all of the log, and then reads the site's state, which may be nil.
func (l *Lake) catchUp(ctx context.Context) (self ingest.Identity, state *siteState, err error) {
	if err := l.pipeline.SyncDeferred(ctx); err != nil {
		return self, nil, err
	}
	if self, err = l.pipeline.Identity(ctx); err != nil {
		return self, nil, err
	}
	state, err = l.bucket.readState(ctx, l.site)
	return self, state, err
}

func (r *round) run(ctx context.Context, self ingest.Identity) (err error) {
	if r.stored, err = r.bucket.list(ctx, r.site+"/"); err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp(r.pipeline.ScratchDir(), "lake"); err != nil {
		return err
	}
	defer os.RemoveAll(r.dir)
	if err := r.readTables(ctx); err != nil {
		return err
	}
	for i, p := range r.pending {
		r.updateStatus(func(s *schemas.LakeStatus) { s.WaitingFiles = int64(len(r.pending) - i) })
		if err := r.upload(ctx, &p); err != nil {
			return err
		}
		t := r.state.Tables[p.table.Name]
		t.Files = append(t.Files, p.file)
		r.state.Tables[p.table.Name] = t
	}
	// A replica with another name for the site may have finished its first round meanwhile.
	if r.previous.etag == "" {
		if err := r.checkIsNewSite(ctx, self); err != nil {
			return err
		}
	}
	if err := r.commit(ctx); err != nil {
		return err
	}
	r.showState(&r.state, self)
	return r.sweep(ctx)
}

// readTables plans the round in one transaction, so that a row that moves to the archive meanwhile is found exactly
// once. It writes the files that need the transaction. It asks nothing of the store, which could keep the transaction
// open for long.
func (r *round) readTables(ctx context.Context) error {
	conn, err := r.pipeline.DB().Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// A cancelled BEGIN may still take effect, and the connection would then return to the pool inside a transaction.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	tables, err := r.tables(ctx, conn, tx)
	if err != nil {
		return err
	}
	for i := range tables {
		if err := r.planTable(ctx, tx, &tables[i]); err != nil {
			return fmt.Errorf("read the table %s: %w", tables[i].Name, err)
		}
	}
	return nil
}

// intactFiles returns a table's previous files, without those that have vanished from the store and must be written again.
func (r *round) intactFiles(name string) []file {
	return slices.DeleteFunc(slices.Clone(r.previous.Tables[name].Files), func(f file) bool { return r.stored[f.Key].Size != f.Bytes })
}

func (r *round) planTable(ctx context.Context, tx *sql.Tx, t *table) error {
	parts, err := t.inspect(ctx, tx, r.now())
	if err != nil {
		return err
	}
	if t.hasJobs {
		r.pastJobs.remember(t.Name, parts)
	}
	kept, fresh := plan(parts, r.intactFiles(t.Name))
	state := tableState{Files: append([]file{}, kept...)}
	for _, c := range t.columns {
		state.Columns = append(state.Columns, c.Column)
	}
	r.state.Tables[t.Name] = state
	for _, group := range fresh {
		p := pendingFile{table: t, query: t.query(group)}
		for _, member := range group {
			p.Parts = append(p.Parts, member.id)
		}
		// Replicas would write different bytes for the same rows, so each has its own names.
		p.Key = r.site + "/" + t.Name + "/gpudyno-" + digest(append([]string{r.state.Hub, t.Name}, p.Parts...)...) + ".parquet"
		if group[0].query != "" {
			if err := r.writeLocally(ctx, tx, &p); err != nil {
				return err
			}
		}
		r.pending = append(r.pending, p)
	}
	return nil
}

func (r *round) localPath(p *pendingFile) string { return filepath.Join(r.dir, path.Base(p.Key)) }

func (r *round) writeLocally(ctx context.Context, db rowQuerier, p *pendingFile) (err error) {
	p.contents, err = writeParquet(ctx, db, r.localPath(p), r.site, p.table.columns, p.query)
	p.written = err == nil
	return err
}

// upload puts a file into the store, unless an earlier round has.
func (r *round) upload(ctx context.Context, p *pendingFile) error {
	defer os.Remove(r.localPath(p))
	if object, exists := r.stored[p.Key]; exists {
		metadata, err := r.bucket.metadata(ctx, p.Key)
		if err != nil {
			return err
		}
		var earlier contents
		if text, err := base64.StdEncoding.DecodeString(metadata[aboutHeader]); err == nil && json.Unmarshal(text, &earlier) == nil && earlier.Bytes == object.Size {
			p.contents = earlier
			return nil
		}
	}
	if !p.written {
		if err := r.writeLocally(ctx, r.pipeline.DB(), p); err != nil {
			return fmt.Errorf("%w of %s: %w", errArchive, p.table.Name, err)
		}
	}
	about, err := json.Marshal(p.contents)
	if err != nil {
		return err
	}
	local, err := os.Open(r.localPath(p))
	if err != nil {
		return err
	}
	defer local.Close()
	_, err = r.bucket.upload(ctx, p.Key, local, p.Bytes, minio.PutObjectOptions{UserMetadata: map[string]string{aboutHeader: base64.StdEncoding.EncodeToString(about)}})
	return err
}

// commit writes the manifests, and then the state, which makes the round visible.
func (r *round) commit(ctx context.Context) error {
	for name, t := range r.state.Tables {
		if err := r.writeManifest(ctx, name, &t); err != nil {
			return err
		}
		r.state.Tables[name] = t
	}
	r.state.Written = r.now().UTC()
	text, err := json.Marshal(r.state)
	if err != nil {
		return err
	}
	r.state.etag, err = r.bucket.replace(ctx, stateKey(r.site), r.previous.etag, text)
	return err
}

func (r *round) writeManifest(ctx context.Context, name string, t *tableState) error {
	slices.SortFunc(t.Files, func(a, b file) int { return cmp.Compare(a.Key, b.Key) })
	files := make([]iceberg.DataFile, len(t.Files))
	for i, f := range t.Files {
		files[i] = iceberg.DataFile{URL: r.bucket.url(f.Key), Rows: f.Rows, Bytes: f.Bytes, Times: f.Times}
	}
	t.Manifest = r.site + metadataFolder + "gpudyno-" + digest(r.state.Hub, name, fmt.Sprint(t.Columns, files)) + ".avro"
	if t.ManifestBytes = r.stored[t.Manifest].Size; t.ManifestBytes > 0 {
		return nil
	}
	manifest, err := iceberg.EncodeManifest(r.site, t.Columns, files)
	if err != nil {
		return err
	}
	t.ManifestBytes = int64(len(manifest))
	return r.bucket.write(ctx, t.Manifest, manifest)
}

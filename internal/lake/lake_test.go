package lake

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/lake/iceberg"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/minio/minio-go/v7"
)

func TestSitesFormOneTable(t *testing.T) {
	s := newTestStore(t)
	east, west := s.startHub(ingest.Options{Site: "east"}), s.startHub(ingest.Options{Site: "west"})
	east.fill()
	east.archive()
	east.sample()
	west.fill()
	for _, h := range []*testHub{east, west} {
		h.copy()
		h.expectCopied()
	}
	west.expectInLake("gpu_samples", "histogram(site)", "{east=180, west=90}")
	for _, name := range []string{"jobs", "job_gpus", "findings", "trials", "sites"} {
		east.expectInLake(name, "histogram(site)", "{east=1, west=1}")
	}
	east.expectInLake("host_ops", "list(DISTINCT (typeof(run_id), typeof(input_dims)))", "[(VARCHAR, VARCHAR)]")

	s.takeUploads()
	s.pass(time.Minute)
	if status := east.lake.Status(); status.LagS.V < 60 || status.LagS.V > 61 || status.Files == 0 || status.Problem != "" {
		t.Errorf("%+v", status)
	}
	east.copy()
	if uploads := s.takeUploads(); len(uploads) != 1 || !strings.Contains(uploads[0], "/east/sites/") {
		t.Errorf("a round without news uploaded %q", uploads)
	}
	west.expectInLake("sites", "max(as_of) - min(as_of)", "00:01:00")
}

func TestFoldersOfEveryFormatAreCopied(t *testing.T) {
	folders, _ := filepath.Glob("../../ingest/testdata/format*.tar.gz")
	if len(folders) < 5 {
		t.Fatalf("found only %q", folders)
	}
	for _, path := range folders {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := os.Open(path)
			must(t, err)
			defer file.Close()
			packed, err := gzip.NewReader(file)
			must(t, err)
			s := newTestStore(t)
			h := s.startHub(ingest.Options{Dir: s.unpack(packed)})
			h.archive() // after this, no move runs between the round and the comparison
			h.sample()
			h.archive()
			h.copy()
			h.expectCopied()
		})
	}
}

func TestFieldIDsAreDistinctAndInTheFiles(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.fill()
	h.copy()
	state, err := h.readState(t.Context(), "default")
	must(t, err)
	for name, table := range state.Tables {
		owners := map[int32]string{}
		for _, c := range table.Columns {
			_, element := c.Element()
			for _, id := range []int32{c.ID(), element} {
				if owners[id] != "" {
					t.Errorf("%s: %s and %s have the same id", name, c.Name, owners[id])
				}
				owners[id] = c.Name
			}
		}
	}
	// Files that are in users' lakes have these ids.
	relation, _ := h.download(h.load("trials"))
	schema := strings.NewReplacer("read_parquet", "parquet_schema", ", union_by_name = true", "").Replace(relation)
	sizes := iceberg.Column{Name: "problem_size"}
	_, element := sizes.Element()
	got := h.value(fmt.Sprintf("SELECT list(name) FROM %s WHERE field_id IN (233078652, %d, %d)", schema, sizes.ID(), element))
	if got != "[site, problem_size, element]" {
		t.Errorf("got %s", got)
	}
	micros := noon().UnixMicro()
	if times := state.Tables["gpu_samples"].Files[0].Times["ts"]; times != [2]int64{micros + 1e6, micros + 90e6} {
		t.Errorf("the bounds of ts are %v", times)
	}
}

func TestOnlyVisibleRowsAreCopied(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.trace("archived")
	h.trace("kept")
	h.archive() // the two runs share a file
	h.trace("recent")
	unfinished := h.beginTrace()
	// This import has closed, but a batch is missing.
	incomplete := h.beginTrace()
	incomplete.batches++
	incomplete.finish("test", "incomplete", "")
	h.copy()
	const runs = "list(DISTINCT run ORDER BY run)"
	for _, name := range []string{"gpu_ops", "runs", "sources"} {
		h.expectInLake(name, runs, "[archived, kept, recent]")
	}
	h.deleteRun("archived")
	h.deleteRun("recent")
	unfinished.finish("test", "late", "")
	h.copy()
	for _, name := range []string{"gpu_ops", "runs", "sources"} {
		h.expectInLake(name, runs, "[kept, late]")
	}
	h.expectCopied()
}

func TestRetentionIsFollowed(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.fill()
	h.archive()
	h.copy()
	h.expectInLake("gpu_samples", "count(*)", "90")
	h.ingest.Retention = &ingest.Retention{Ages: map[string]time.Duration{"telemetry": time.Second}}
	h.restart()
	for deadline := time.Now().Add(time.Minute); h.value("SELECT count(*) FROM gpu_samples") != "0"; {
		if time.Now().After(deadline) {
			t.Fatal("the samples did not expire")
		}
	}
	h.copy()
	h.expectInLake("gpu_samples", "count(*)", "no files")
	h.expectInLake("sample_minutes", "sum(samples)", "90")
}

func TestReadersSeeEachRowOnceWhileFilesAreMerged(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	var snapshots []Table
	const moves = maxSmallFiles + 2
	for range moves {
		h.sample()
		h.copy()
		h.archive()
		h.copy()
		snapshots = append(snapshots, h.load("gpu_samples"))
		h.pass(time.Minute)
	}
	for i, snapshot := range snapshots {
		relation, files := h.download(snapshot)
		want := fmt.Sprintf("[%d, %[1]d]", 90*(i+1))
		// The test may run across midnight, which starts a second group.
		if got := h.value("SELECT [count(*), count(DISTINCT ts)] FROM " + relation); got != want || files > maxSmallFiles+1 {
			t.Errorf("snapshot %d has %s rows in %d files, want %s", i, got, files, want)
		}
	}
	h.pass(48 * time.Hour)
	h.copy()
	h.pass(h.options.Grace)
	h.copy()
	days := h.value("SELECT count(DISTINCT arrived::DATE) FROM gpu_samples")
	if keys := h.keys("default/gpu_samples/"); fmt.Sprint(len(keys)) != days {
		t.Errorf("%s days left %q", days, keys)
	}
	h.expectCopied()
}

func TestOnlyOwnUnusedObjectsAreDeleted(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.trace("run")
	h.copy()
	ours := h.keys("default/gpu_ops/")[0]
	lookalike := "default/gpu_ops/gpudyno-" + strings.Repeat("0", 32) + ".parquet"
	foreign := []string{lookalike, "default/gpu_ops/notes.txt"}
	for _, key := range foreign {
		_, err := h.client.PutObject(t.Context(), "lake", h.prefix+key, strings.NewReader("x"), 1, minio.PutObjectOptions{DisableContentSha256: true})
		must(t, err)
	}
	// A copy has the metadata of its original.
	foreign = append(foreign, strings.Replace(lookalike, "-0", "-1", 1))
	_, err := h.client.CopyObject(t.Context(), minio.CopyDestOptions{Bucket: "lake", Object: h.prefix + foreign[2]}, minio.CopySrcOptions{Bucket: "lake", Object: h.prefix + ours})
	must(t, err)
	slices.Sort(foreign)

	h.deleteRun("run")
	h.copy()
	h.pass(h.options.Grace - time.Second)
	if h.copy(); !slices.Contains(h.keys("default/gpu_ops/"), ours) {
		t.Error("a file was deleted within the grace period")
	}
	h.pass(time.Second)
	h.copy()
	if diff := cmp.Diff(foreign, h.keys("default/gpu_ops/")); diff != "" {
		t.Error(diff)
	}
}

func TestUploadsResumeAfterAFailureAtAnyWrite(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.sample()
	h.copy()
	h.fill()
	h.archive()
	h.sample()
	h.takeUploads()
	failures := 0
	for ; ; failures++ {
		// Each attempt gets one write further.
		writes := make(chan struct{}, 1)
		h.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodPut {
				return false
			}
			select {
			case writes <- struct{}{}:
				return false
			default:
				http.Error(w, "no", http.StatusForbidden)
				return true
			}
		})
		err := h.lake.copyOnce(t.Context())
		if h.setIntercept(nil); err == nil {
			break
		}
		if status := h.lake.Status(); status.Problem != err.Error() || failures > 60 {
			t.Fatalf("after %d failures, %v gave %+v", failures, err, status)
		}
		h.expectInLake("gpu_samples", "count(*)", "90")
		h.expectInLake("gpu_ops", "count(*)", "no files")
		if failures == 3 {
			h.restart()
		}
	}
	h.expectCopied()
	uploads := h.takeUploads()
	if slices.Sort(uploads); failures < 10 || len(slices.Compact(slices.Clone(uploads))) != len(uploads) {
		t.Errorf("with %d failures, these were uploaded: %q", failures, uploads)
	}
}

func TestAVanishedFileIsWrittenAgain(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.fill()
	h.archive()
	h.copy()
	for _, key := range h.keys("default/") {
		must(t, h.remove(t.Context(), key))
	}
	h.copy()
	h.expectCopied()
}

func TestAMissingArchiveFileKeepsItsRowsInTheLake(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.sample()
	h.archive()
	h.copy()
	must(t, os.Remove(filepath.Join(h.ingest.Dir, "archive", h.value("SELECT path FROM archive_files WHERE table_name = 'gpu_samples'"))))
	h.copy()
	h.expectInLake("gpu_samples", "count(*)", "90")
}

func TestAHangingStoreHoldsUpNeitherIngestNorTheArchive(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.sample()
	h.copyAround(func() {
		h.sample()
		h.archive()
		must(t, h.Rebuild(t.Context()))
		if got, waiting := h.value("SELECT count(*) FROM gpu_samples"), h.lake.Status().WaitingFiles; got != "180" || waiting == 0 {
			t.Errorf("%s samples are stored, and %d files wait", got, waiting)
		}
	})
	h.expectInLake("gpu_samples", "count(*)", "90")
}

func TestARoundStartsAgainIfTheArchiveChangesUnderIt(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.trace("deleted")
	h.trace("kept")
	h.archive()
	h.copyAround(func() {
		h.deleteRun("deleted")
		h.archive()
	})
	h.expectInLake("gpu_ops", "list(DISTINCT run)", "[kept]")
	h.expectCopied()
}

func TestErrorsHaveNoCredentials(t *testing.T) {
	h := newTestStore(t).startHub(ingest.Options{})
	h.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>Refused</Code><Message>you sent %s and %s</Message></Error>", r.Header.Get("Authorization"), r.Header.Get("X-Amz-Security-Token"))
		return true
	})
	wantError(t, h.lake.copyOnce(t.Context()), "you sent")
	_, catalogErr := h.lake.Table(t.Context(), "jobs")
	wantError(t, catalogErr, "you sent")
	status, err := json.Marshal(h.lake.Status())
	if must(t, err); strings.Contains(string(status)+catalogErr.Error(), "the-") {
		t.Errorf("%s\n%v", status, catalogErr)
	}
}

func TestALakeOfNewerColumnsStaysReadable(t *testing.T) {
	s := newTestStore(t)
	h := s.startHub(ingest.Options{})
	h.sample()
	h.copy()
	state, err := s.readState(t.Context(), schemas.DefaultSite)
	must(t, err)
	samples := state.Tables["gpu_samples"]
	samples.Columns = append(samples.Columns, iceberg.Column{Name: "novelty", Type: "long"})
	state.Site, state.Tables = "newer", map[string]tableState{"gpu_samples": samples}
	text, err := json.Marshal(state)
	must(t, err)
	must(t, s.write(t.Context(), stateKey("newer"), text))
	if metadata := string(h.load("gpu_samples").Metadata); strings.Count(metadata, `"novelty"`) != 1 || strings.Count(metadata, `"util_pct"`) != 1 {
		t.Errorf("got %s", metadata)
	}
	// A query must fail rather than leave a site out.
	for content, want := range map[string]string{`{"gpudyno_lake": 2, "site": 7}`: "from a newer gpudyno", string(text[:100]): "newer.json is damaged"} {
		must(t, s.write(t.Context(), stateKey("newer"), []byte(content)))
		_, err = h.lake.Table(t.Context(), "gpu_samples")
		wantError(t, err, want)
	}
}

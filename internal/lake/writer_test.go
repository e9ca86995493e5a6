package lake

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/ingest"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// startLog returns the options of a hub on a new external NATS server.
func startLog(t *testing.T) ingest.Options {
	log, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	must(t, err)
	log.Start()
	t.Cleanup(func() {
		log.Shutdown()
		log.WaitForShutdown()
	})
	if !log.ReadyForConnections(time.Minute) {
		t.Fatal("NATS is not ready")
	}
	return ingest.Options{NATSURL: log.ClientURL()}
}

func startReplicas(t *testing.T) (first, second *testHub) {
	s, options := newTestStore(t), startLog(t)
	return s.startHub(options), s.startHub(options)
}

func TestAReplicaWritesOnlyOnceTheWriterHasStopped(t *testing.T) {
	first, second := startReplicas(t)
	first.sample()
	first.copy()
	first.sample()
	second.copy()
	first.pass(takeOverDelay(first.options.Every))
	if second.copy(); second.lake.Status().OtherWriter == "" {
		t.Errorf("%+v", second.lake.Status())
	}
	second.expectInLake("gpu_samples", "count(*)", "90")
	first.pass(time.Second)
	second.copy()
	second.expectCopied()

	// The first hub returns, and leaves the copy to the second, which clears away the first's files.
	first.sample()
	first.copy()
	first.expectInLake("gpu_samples", "count(*)", "180")
	first.pass(first.options.Grace)
	if second.copy(); len(second.keys("default/devices/")) != 1 {
		t.Errorf("left: %q", second.keys("default/devices/"))
	}
	second.expectCopied()
}

func TestOfTwoReplicasThatStartTogetherOneWins(t *testing.T) {
	first, second := startReplicas(t)
	first.sample()
	first.copyAround(func() {
		first.sample()
		second.copy()
	})
	if status := first.lake.Status(); status.OtherWriter == "" {
		t.Errorf("the older round ended with %+v", status)
	}
	second.expectCopied()
}

func TestAnotherHubCannotWipeOutASite(t *testing.T) {
	s := newTestStore(t)
	owner, other := s.startHub(ingest.Options{}), s.startHub(ingest.Options{})
	owner.sample()
	owner.copy()
	s.pass(24 * time.Hour)
	wantError(t, other.lake.copyOnce(t.Context()), "give this hub another --lake-site")
	owner.expectCopied()

	s.options.Site = "other"
	other.restart()
	other.sample()
	other.copy()
	owner.expectInLake("gpu_samples", "histogram(site)", "{default=90, other=90}")
}

func TestARestoredBackupContinuesItsSite(t *testing.T) {
	s := newTestStore(t)
	original := s.startHub(ingest.Options{})
	original.fill()
	backup := original.archive()
	original.copy()
	restored := s.startHub(ingest.Options{Dir: s.unpack(backup)})
	restored.trace("after")
	restored.copy()
	original.expectCopied()
	s.pass(time.Hour)
	s.takeUploads()
	restored.copy()
	restored.expectCopied()
	if uploads := strings.Join(s.takeUploads(), " "); strings.Contains(uploads, "gpu_samples") {
		t.Errorf("the backup's files were uploaded again: %s", uploads)
	}
}

func TestATrialOfABackupNeverTakesTheSiteOfARunningHub(t *testing.T) {
	s := newTestStore(t)
	original := s.startHub(ingest.Options{})
	original.sample()
	restored := s.startHub(ingest.Options{Dir: s.unpack(original.archive())})
	s.pass(time.Hour)
	original.sample()
	original.copy()
	for range 2 {
		wantError(t, restored.lake.copyOnce(t.Context()), "still ran after this one was restored")
		s.pass(time.Hour)
	}
	original.copy()
	original.expectInLake("gpu_samples", "count(*)", "180")
}

func TestAnOutageOfTheStoreIsNoReasonToTakeOver(t *testing.T) {
	first, second := startReplicas(t)
	first.sample()
	first.copy()
	second.copy()
	first.setIntercept(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "no", http.StatusForbidden)
		return true
	})
	first.pass(time.Hour)
	wantError(t, second.lake.copyOnce(t.Context()), "read s3://")
	first.setIntercept(nil)
	if second.copy(); second.lake.Status().OtherWriter == "" {
		t.Error("the replica took over")
	}
}

func TestAReplicaThatMissedMessagesDoesNotTakeOver(t *testing.T) {
	s, options := newTestStore(t), startLog(t)
	first := s.startHub(options)
	first.sample()
	first.copy()
	connection, err := nats.Connect(options.NATSURL)
	must(t, err)
	defer connection.Close()
	_, err = connection.Request("$JS.API.STREAM.PURGE.GPUDYNO_BULK", nil, time.Minute)
	must(t, err)
	first.sample()
	first.copy()
	late := s.startHub(options)
	if got := late.value("SELECT count(*) FROM gpu_samples"); got != "90" {
		t.Fatalf("the late replica has %s samples", got)
	}
	late.copy()
	s.pass(time.Hour)
	wantError(t, late.lake.copyOnce(t.Context()), "messages that this one has missed")
	first.expectCopied()
}

func TestACopyOfTheDataFolderIsNoticed(t *testing.T) {
	s := newTestStore(t)
	original, dir := s.startHub(ingest.Options{}), t.TempDir()
	original.sample()
	must(t, original.Close())
	must(t, os.CopyFS(dir, os.DirFS(original.ingest.Dir)))
	original.open()
	original.copy()
	s.startHub(ingest.Options{Dir: dir}).copy()
	original.sample()
	wantError(t, original.lake.copyOnce(t.Context()), "with a copy of this data folder")
	s.pass(time.Hour)
	original.copy()
	original.expectCopied()
}

func TestRowsAreNeverInTheLakeUnderTwoNames(t *testing.T) {
	first, second := startReplicas(t)
	first.sample()
	first.options.Site = "east"
	second.restart()
	// The two replicas start together, with different names for their site.
	wantError(t, second.tryCopyAround(first.copy), "already has this hub's rows as the site default")
	first.restart()
	wantError(t, first.lake.copyOnce(t.Context()), "to rename the site, delete s3://lake/all/_sites/default.json and s3://lake/all/default/")
	first.expectInLake("gpu_samples", "histogram(site)", "{default=90}")
	must(t, first.remove(t.Context(), stateKey("default")))
	first.copy()
	first.expectInLake("gpu_samples", "histogram(site)", "{east=90}")
}

func TestAFullHubFollowsDeletionsButDoesNotPassForFresh(t *testing.T) {
	h := newTestStore(t).startHub(startLog(t))
	h.trace("deleted")
	h.trace("kept")
	h.copy()
	asOf := h.inLake("sites", "max(as_of)")
	h.ingest.Retention = &ingest.Retention{MaxBytes: 1}
	h.restart()
	for deadline := time.Now().Add(time.Minute); h.SpaceError() == nil; h.CheckSpace(t.Context()) {
		if time.Now().After(deadline) {
			t.Fatal("the folder is not full")
		}
	}
	h.deleteRun("deleted")
	h.pass(time.Hour)
	h.copy()
	h.expectInLake("sites", "max(as_of)", asOf)
	h.expectInLake("runs", "list(run)", "[kept]")
}

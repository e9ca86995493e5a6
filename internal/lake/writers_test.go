package lake

import (
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/ingest"
	"github.com/nats-io/nats-server/v2/server"
)

func startReplicas(t *testing.T) (first, second *testHub) {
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
	s := newTestStore(t)
	return s.startHub(ingest.Options{NATSURL: log.ClientURL()}), s.startHub(ingest.Options{NATSURL: log.ClientURL()})
}

func TestAReplicaWritesOnlyOnceTheWriterHasStopped(t *testing.T) {
	first, second := startReplicas(t)
	first.sample()
	first.copy()
	first.sample()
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
	restored := s.startHub(ingest.Options{Dir: s.unpack(original.archive())})
	original.sample()
	original.copy()
	// While the original runs, a restored copy changes nothing.
	restored.copy()
	original.expectCopied()
	s.pass(time.Hour)
	restored.trace("after")
	restored.copy()
	restored.expectCopied()
}

package lake

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// testStore is an S3 server in memory, with the clock of the hubs that use it. testdata/check.sh uses a real one.
type testStore struct {
	*testing.T
	*bucket
	options Options

	mu   sync.Mutex
	time time.Time
	// intercept, if set, may answer a request itself. uploads has the path of each Parquet file that was stored.
	intercept func(http.ResponseWriter, *http.Request) (answered bool)
	uploads   []string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

func newTestStore(t *testing.T) *testStore {
	t.Parallel()
	backend := s3mem.New()
	must(t, backend.CreateBucket("lake"))
	s, s3 := &testStore{T: t, time: time.Now()}, gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		if intercept != nil && intercept(w, r) {
			return
		}
		if isUpload(r) {
			s.mu.Lock()
			s.uploads = append(s.uploads, r.URL.Path)
			s.mu.Unlock()
		}
		s3.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.options = Options{URL: "s3://lake/all", Every: time.Minute, Grace: time.Hour}
	s.options.Store = Store{Endpoint: server.URL, Region: "us-east-1", AccessKey: "the-access-key", SecretKey: "the-secret-key", SessionToken: "the-session-token"}
	var err error
	s.bucket, err = openBucket(s.options)
	must(t, err)
	return s
}

func isUpload(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".parquet")
}

func (s *testStore) now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.time
}

func (s *testStore) pass(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.time = s.time.Add(d)
}

func (s *testStore) setIntercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// takeUploads returns the Parquet files that were stored since the last call.
func (s *testStore) takeUploads() (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths, s.uploads = s.uploads, nil
	return paths
}

func (s *testStore) keys(prefix string) []string {
	s.Helper()
	objects, err := s.list(s.Context(), prefix)
	must(s, err)
	return slices.Sorted(maps.Keys(objects))
}

func (s *testStore) get(url string) []byte {
	s.Helper()
	content, _, err := s.read(s.Context(), strings.TrimPrefix(url, s.url("")))
	must(s, err)
	return content
}

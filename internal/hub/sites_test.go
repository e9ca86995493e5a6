package hub_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/lake"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

func TestOnlyReadersReadTheLakesCatalogAndNobodyWritesIt(t *testing.T) {
	backend := s3mem.New()
	hubtest.Must(t, backend.CreateBucket("lake"))
	store := httptest.NewServer(gofakes3.New(backend).Server())
	t.Cleanup(store.Close)
	address, admin := startHub(t, func(o *hub.Options) {
		o.Lake = lake.Options{URL: "s3://lake", Every: time.Hour, Grace: time.Hour, Store: lake.Store{Endpoint: store.URL, Region: "r", AccessKey: "a", SecretKey: "s"}}
		o.Retention = &ingest.Retention{}
	})
	for copied := false; !copied; {
		status, err := admin.Status(t.Context())
		if hubtest.Must(t, err); status.Lake.Problem != "" {
			t.Fatal(status.Lake.Problem)
		}
		copied = status.Lake.LagS.Valid
	}
	user, err := admin.CreateToken(t.Context(), schemas.TokenRequest{Role: schemas.RoleUser, User: "ann"})
	hubtest.Must(t, err)
	reader, agent := hubtest.IssueToken(t, admin, schemas.RoleReader).Secret, hubtest.IssueToken(t, admin, schemas.RoleAgent).Secret
	const tables = "namespaces/gpudyno/tables"
	for _, c := range []struct {
		token, method, path string
		status              int
		text                string
	}{
		{reader, "GET", "config", 200, `"GET /v1/{prefix}/namespaces"`},
		{reader, "GET", "namespaces", 200, `[["gpudyno"]]`},
		{reader, "GET", "namespaces?parent=gpudyno", 200, `[]`},
		{reader, "GET", tables, 200, `"name":"jobs"`},
		{reader, "GET", tables + "/jobs", 200, `"manifest-list":"s3://lake/default/_metadata/`},
		{reader, "GET", tables + "/tokens", 404, "NoSuchTableException"},
		{reader, "GET", "namespaces/other/tables/jobs", 404, "NoSuchNamespaceException"},
		{hubtest.AdminToken, "DELETE", tables + "/jobs", 403, "read-only"},
		{hubtest.AdminToken, "POST", tables, 403, "read-only"},
		{agent, "GET", tables + "/jobs", 403, "role reader"},
		{user.Secret, "GET", tables + "/jobs", 403, "only the jobs and usage of ann"},
		{"", "GET", "config", 401, "token"},
	} {
		status, body := hubtest.Request(t, c.method, "http://"+address+"/iceberg/v1/"+c.path, "", func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+c.token) })
		if status != c.status || !strings.Contains(body, c.text) {
			t.Errorf("%s %s: %d %.200s", c.method, c.path, status, body)
		}
	}
}

package hub_test

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"mime/multipart"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/recordings"
	"github.com/gpudyno/gpudyno/schemas"
)

// specChecker checks requests and responses against the OpenAPI description that a hub serves.
type specChecker struct {
	*testing.T
	admin    *client.Client
	doc      *openapi3.T
	routes   map[string]*routers.Route // by pattern
	patterns *http.ServeMux
	// answered has the routes that have returned 200. seen has the schemas that a request or a response has used.
	answered map[string]bool
	seen     map[*openapi3.Schema]bool
}

func startSpecChecker(t *testing.T) *specChecker {
	address, c := startHub(t, nil)
	_, text := hubtest.Request(t, "GET", "http://"+address+"/api/v1/openapi.yaml", "", func(r *http.Request) { r.Header.Set("Authorization", "Bearer secret") })
	doc, err := openapi3.NewLoader().LoadFromData([]byte(text))
	hubtest.Must(t, err)
	hubtest.Must(t, doc.Validate(t.Context()))
	// Clients should expect new fields, but the hub must give none that is not described.
	for _, schema := range doc.Components.Schemas {
		if schema.Value.Properties != nil {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	d := &specChecker{t, c, doc, map[string]*routers.Route{}, http.NewServeMux(), map[string]bool{}, map[*openapi3.Schema]bool{}}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			d.routes[method+" "+path] = &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: operation}
			d.patterns.Handle(method+" "+path, http.NotFoundHandler())
		}
	}
	return d
}

// send sends "METHOD TARGET" with pairs of headers. It checks the answer against the description, and the request too if it is to succeed.
func (d *specChecker) send(status int, line, body string, headers ...string) (http.Header, []byte) {
	d.Helper()
	method, target, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(d.Context(), method, d.admin.URL()+target, strings.NewReader(body))
	hubtest.Must(d, err)
	for pair := range slices.Chunk(append([]string{"Authorization", "Bearer secret", "Content-Type", "application/json"}, headers...), 2) {
		r.Header.Set(pair[0], pair[1])
	}
	_, pattern := d.patterns.Handler(r)
	route := d.routes[pattern]
	asked := &openapi3filter.RequestValidationInput{
		Request: r, Route: route, PathParams: map[string]string{"id": target[strings.LastIndex(target, "/")+1:]},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	}
	if status == http.StatusOK {
		if err := openapi3filter.ValidateRequest(d.Context(), asked); err != nil {
			d.Errorf("%s: %.600s", line, err)
		}
		for name := range r.URL.Query() {
			if route.Operation.Parameters.GetByInAndName("query", name) == nil {
				d.Errorf("%s: %s is not described", line, name)
			}
		}
		if route.Operation.RequestBody != nil {
			d.markSchemas(route.Operation.RequestBody.Value.Content, []byte(body))
		}
		d.answered[pattern] = true
	}
	response, err := http.DefaultClient.Do(r)
	hubtest.Must(d, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	hubtest.Must(d, err)
	declared := route.Operation.Responses.Status(status)
	if response.StatusCode != status || declared == nil {
		d.Fatalf("%s: want %d, and that described; got %d %.300s", line, status, response.StatusCode, text)
	}
	answer := &openapi3filter.ResponseValidationInput{RequestValidationInput: asked, Status: status, Header: response.Header}
	if err := openapi3filter.ValidateResponse(d.Context(), answer.SetBodyBytes(text)); err != nil {
		d.Errorf("%s: %.600s", line, err)
	}
	d.markSchemas(declared.Value.Content, text)
	return response.Header, text
}

func (d *specChecker) markSchemas(content openapi3.Content, text []byte) {
	if media := content["application/json"]; media != nil {
		d.walk(media.Schema.Value, text)
	}
}

// walk marks the schemas that a value reaches, so not those under an empty list or a null.
func (d *specChecker) walk(schema *openapi3.Schema, value json.RawMessage) {
	var items []json.RawMessage
	var fields map[string]json.RawMessage
	if string(value) == "null" {
		return
	}
	d.seen[schema] = true
	for _, choice := range schema.OneOf {
		d.walk(choice.Value, value)
	}
	if schema.Items != nil && json.Unmarshal(value, &items) == nil {
		for _, item := range items {
			d.walk(schema.Items.Value, item)
		}
	} else if json.Unmarshal(value, &fields) == nil {
		for name, field := range fields {
			if property := schema.Properties[name]; property != nil {
				d.walk(property.Value, field)
			}
		}
	}
}

func (d *specChecker) upload(run string, files fs.FS, name string) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("file", name)
	hubtest.Must(d, err)
	content, err := fs.ReadFile(files, name)
	hubtest.Must(d, err)
	_, _ = part.Write(content) // a buffer takes all
	hubtest.Must(d, form.Close())
	d.send(200, "POST /api/v1/import?timezone=UTC&run="+run, body.String(), "Content-Type", form.FormDataContentType())
}

func (d *specChecker) cell(query string) string {
	rows, err := d.admin.SQL(d.Context(), schemas.Query{SQL: query})
	hubtest.Must(d, err)
	return rows.Rows[0][0].String()
}

func TestOpenAPIHasTheRoutesAndTheirRoles(t *testing.T) {
	want, got := hub.Roles(), map[string][]schemas.Role{}
	want["GET /healthz"] = nil
	delete(want, "POST /charts")
	for pattern, route := range startSpecChecker(t).routes {
		got[pattern] = nil
		for _, requirement := range *route.Operation.Security {
			got[pattern] = append(got[pattern], schemas.Role(strings.Join(requirement["token"], " and ")))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-table +openapi.yaml:\n%s", diff)
	}
}

// storeFleet adds what the recordings lack: an agent with a fault, findings, and a run without a host or shapes.
func storeFleet(t *testing.T, c *client.Client) {
	ctx, now := t.Context(), time.Now()
	hubtest.Store(t, c, schemas.Source{Kind: "agent", Host: "h"}, func(s *collector.Source) error {
		open := schemas.Alert{ID: "1", Rule: "xid", Case: schemas.Case{Subject: "a", Priority: schemas.PriorityHigh}, Opened: now}
		closed := open
		closed.ID, closed.Closed = "2", now
		hubtest.Must(t, collector.Publish(ctx, s, open, closed))
		hubtest.Must(t, collector.Publish(ctx, s, schemas.Device{UUID: "a", Name: "H100"}))
		hubtest.Must(t, collector.Publish(ctx, s, schemas.GPUEvent{TS: now, UUID: "a", Kind: schemas.EventXID, XID: schemas.Some[int32](79), Count: 1}))
		return collector.Publish(ctx, s, schemas.GPUSample{TS: now.Add(-time.Minute), UUID: "a"}, schemas.GPUSample{TS: now, UUID: "a", UtilPct: schemas.Some(50.0)})
	})
	storeRun(t, c, "bare")
}

func TestResponsesMatchOpenAPI(t *testing.T) {
	d := startSpecChecker(t)
	lists := strings.Fields("hub openapi.yaml runs tables gpus usage findings known status tokens logs?kind=kernel_tuner progress?run=stall attempt?job=j&rank=0 last-poll?cluster=c")
	for _, list := range lists {
		d.send(200, "GET /api/v1/"+list, "")
	}
	d.upload("stall", recordings.Files, recordings.InputStall)
	d.upload("training", recordings.Files, recordings.Training)
	d.upload("cache", recordings.Files, recordings.RowSumH100)
	d.upload("stacks", os.DirFS("../../analytics/testdata/h100"), "vit_serve.stack.json.gz")
	storeFleet(t, d.admin)
	storeRanks(t, d.admin, "ranks")
	checkLogRoutes(d)
	checkJobRoutes(d)
	checkOwnRoutes(d)

	kernel, hourAgo := d.cell("SELECT min(kernel) FROM trials"), time.Now().UTC().Add(-time.Hour).Format(time.RFC3339)
	for _, target := range append(lists, "gpus?host=h", "usage?by=host&price=2&kwh_price=0.2&timezone=UTC&from="+hourAgo, "usage?month=last&user=u&account=a&format=csv", "findings?closed_since="+hourAgo, "history?kernel="+kernel, "finalists?fingerprint=f&kernel="+kernel, "rates?gpu=H100", "best?kernel="+kernel,
		"best?gpu=H100&size=64,64&objective=time&kernel="+kernel, "known?gpu=H100&size=1&kernel="+kernel, "winners?kernel="+kernel, "sources/"+d.cell("SELECT min(source_id) FROM sources")) {
		d.send(200, "GET /api/v1/"+target, "")
	}
	d.send(200, "GET /healthz", "", "Authorization", "")
	d.send(200, "GET /metrics", "")
	const rule = `{"name": "r", "sql": "-- Evidence: e\n-- Action: a\nSELECT 'low' AS priority"}`
	for _, post := range [][2]string{
		{"sql", `{"sql": "FROM gpu_ops LIMIT 2", "max_rows": 2}`}, {"sql?shape=table&format=json", `{"sql": "FROM gpu_ops LIMIT 2"}`},
		{"report", `{"runs": ["stall"], "steady": true, "thresholds": {"idle_util_pct": 2}, "rules": [` + rule + `]}`},
		{"report", `{"runs": ["training"], "combinations": true, "skip_ns": 1, "for_ns": 1000000000, "device": 0}`},
		{"report", `{"runs": ["bare"], "steady": true}`}, {"report", `{"runs": ["cache"]}`}, {"report", `{"runs": ["ranks"], "fixes": ["exposed_communication"]}`},
		{"report", `{"from": "` + hourAgo + `", "to": "` + time.Now().Add(time.Minute).Format(time.RFC3339) + `", "host": "h"}`},
		{"report", `{"runs": ["stacks"]}`}, {"profile", `{"runs": ["stacks"]}`}, {"profile", `{"runs": ["cache"]}`}, {"export", `{"format": "pprof", "run": "stacks", "steady": true}`},
		{"report/html", `{"runs": ["stall"]}`}, {"compare", `{"before": "stall", "after": "training"}`}, {"sequences", `{"runs": ["training"]}`},
		{"export", `{"format": "t4", "run": "cache", "setting": {"device_name": "H100"}}`}, {"export", `{"format": "csv", "table": "runs"}`},
		{"tokens", `{"role": "reader", "name": "once"}`}, {"tokens/revoke", `{"token": "once"}`}, {"tokens", `{"role": "agent", "name": "taken"}`},
		{"tokens", `{"role": "user", "user": "ann"}`},
		{"runs/delete", `{"runs": ["bare"]}`}, {"replay"}, {"backup"}, {"rebuild"},
	} {
		d.send(200, "POST /api/v1/"+post[0], post[1])
	}
	d.send(200, "GET /api/v1/tokens", "")

	agent := "Bearer " + hubtest.IssueToken(t, d.admin, schemas.RoleAgent).Secret
	d.send(403, "POST /api/v1/report", `{"runs": ["stall"]}`, "Authorization", agent)
	d.send(404, "POST /api/v1/runs/delete", `{"runs": ["stall", "bare"]}`)
	d.send(404, "POST /api/v1/tokens/revoke", `{"token": "none"}`)
	d.send(409, "POST /api/v1/tokens", `{"role": "agent", "name": "taken"}`)
	for _, target := range strings.Fields("findings?closed_since=x usage?month=x best known?size=x history finalists sources/x attempt winners") {
		d.send(400, "GET /api/v1/"+target, "")
	}
	for pattern, route := range d.routes {
		if route.Operation.RequestBody != nil {
			d.send(400, pattern, `{"unknown": 1}`)
		}
		if len(*route.Operation.Security) > 0 {
			d.send(401, pattern, "", "Authorization", "")
		}
		if !d.answered[pattern] {
			t.Errorf("%s was not tried", pattern)
		}
	}

	// A real replica would need a second hub, so check the schema against a made-up status.
	status, err := d.admin.Status(t.Context())
	hubtest.Must(t, err)
	status.Replicas, status.Lake = []schemas.Replica{{}}, &schemas.LakeStatus{}
	var value any
	text, _ := json.Marshal(status)
	hubtest.Must(t, json.Unmarshal(text, &value))
	hubtest.Must(t, d.doc.Components.Schemas["HubStatus"].Value.VisitJSON(value))
	d.walk(d.doc.Components.Schemas["HubStatus"].Value, text)
	// An answer for all sites would need Trino.
	text, _ = json.Marshal(schemas.SiteAge{})
	hubtest.Must(t, json.Unmarshal(text, &value))
	hubtest.Must(t, d.doc.Components.Schemas["SiteAge"].Value.VisitJSON(value))
	d.walk(d.doc.Components.Schemas["SiteAge"].Value, text)
	for _, name := range slices.Sorted(maps.Keys(d.doc.Components.Schemas)) {
		schema := d.doc.Components.Schemas[name].Value
		if schema.Properties != nil && !slices.ContainsFunc(slices.Collect(maps.Values(schema.Properties)), func(p *openapi3.SchemaRef) bool { return d.seen[p.Value] }) {
			t.Errorf("no exchange had a %s", name)
		}
	}
}

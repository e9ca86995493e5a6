package hub_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go"
)

// storeTwoUsers stores a job of ann's, and jobs of another user on the same host, on another host, and with the same id.
// Everything of the other user's has "secret" in its name.
func storeTwoUsers(t *testing.T, c *client.Client) {
	start := time.Unix(1772359200, 0)
	for host, holders := range map[string][]string{"shared": {"7", "8"}, "secret-host": {"9"}} {
		hubtest.Store(t, c, schemas.Source{Kind: "agent", Host: host}, func(s *collector.Source) error {
			for device, job := range holders {
				gpu, name, number := "GPU-own", "ann", schemas.Some(int32(device))
				if job != "7" {
					gpu, name = "GPU-secret-"+job, "secret-user"
				}
				var samples []schemas.GPUSample
				var processes []schemas.GPUProcess
				for ts := start; ts.Before(start.Add(time.Hour)); ts = ts.Add(time.Minute) {
					samples = append(samples, schemas.GPUSample{TS: ts, UUID: gpu, Device: number, UtilPct: schemas.Some(0.0), PowerW: schemas.Some(100.0)})
					processes = append(processes, schemas.GPUProcess{TS: ts, UUID: gpu, PID: 1, Name: name, User: name, SlurmJob: job})
				}
				hubtest.Must(t, collector.Publish(t.Context(), s, schemas.Device{Device: number.V, UUID: gpu, Name: "H100"}))
				hubtest.Must(t, collector.Publish(t.Context(), s, schemas.GPUEvent{TS: start.Add(time.Minute), UUID: gpu, Kind: schemas.EventXID, XID: schemas.Some[int32](79), Count: 1, Detail: name}))
				hubtest.Must(t, collector.Publish(t.Context(), s, samples...))
				hubtest.Must(t, collector.Publish(t.Context(), s, processes...))
			}
			return nil
		})
	}
	const jobs = `JobID|JobName|User|Account|Partition|State|Start|End|NodeList|AllocTRES
7|own|ann|lab|batch|COMPLETED|1772359200|1772362800|shared|gres/gpu=1
8|secret-name|secret-user|secret-account|secret-partition|COMPLETED|1772359200|1772362800|shared|gres/gpu=1
7|secret-name|secret-user|lab|batch|COMPLETED|1772459200|1772462800|secret-host|gres/gpu=1
`
	file := importer.File{Path: "sacct.txt", Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(jobs)), nil }}
	_, err := importer.Import(t.Context(), c, []importer.File{file}, importer.Options{})
	hubtest.Must(t, err)
}

func TestUsersTokenShowsOnlyThatUsersJobs(t *testing.T) {
	address, c := startHub(t, nil)
	storeTwoUsers(t, c)
	token, err := c.CreateToken(t.Context(), schemas.TokenRequest{Role: schemas.RoleUser, User: "ann"})
	hubtest.Must(t, err)
	get := func(secret, target string) (int, string) {
		return hubtest.Request(t, "GET", "http://"+address+target, "", func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+secret) })
	}
	const march = "/api/v1/usage?month=2026-03"
	// Each of these shows an admin something of the other user. A user must get ann's part, or the given refusal.
	targets := map[string]int{
		"/api/v1/jobs": 200, "/api/v1/jobs?waste=true": 200, "/api/v1/jobs?id=7&user=": 200, "/api/v1/jobs?user=secret-user": 403,
		"/api/v1/job?id=7&points=5": 200, "/api/v1/job?id=8": 404, "/api/v1/job?id=9": 404, "/api/v1/job?id=8-1772359200": 404, "/api/v1/job?id=8&user=secret-user": 403,
		march: 200, march + "&by=account": 200, march + "&by=partition": 200, march + "&by=host": 200, march + "&format=csv": 200, march + "&user=secret-user": 403,
	}
	walked := []string{"GET /api/v1/hub"}
	for target, want := range targets {
		if _, text := get(hubtest.AdminToken, target); !strings.Contains(text, "secret") {
			t.Errorf("%s shows an admin nothing to hide: %.300s", target, text)
		}
		status, text := get(token.Secret, target)
		if leak := regexp.MustCompile(`.{0,80}(secret|no job\)|unknown GPUs\)).{0,40}`).FindString(text); status != want || leak != "" || want == 200 && len(text) < 100 {
			t.Errorf("%s: %d, want %d; leaks %q: %.300s", target, status, want, leak, text)
		}
		path, _, _ := strings.Cut(target, "?")
		walked = append(walked, "GET "+path)
	}
	// TestEveryRouteAdmitsOnlyItsRoles shows that all other routes refuse the token.
	for pattern, roles := range hub.Roles() {
		if slices.Contains(roles, schemas.RoleUser) && !slices.Contains(walked, pattern) {
			t.Errorf("%s admits a user's token, and is not tested here", pattern)
		}
	}
	user := hubtest.Dial(t, client.Options{URL: address, Token: token.Secret})
	usage, err := user.Usage(t.Context(), schemas.UsageRequest{By: schemas.ByHost, From: time.Unix(1772300000, 0), To: time.Unix(1772500000, 0), Zone: time.UTC})
	if total := usage.Total; err != nil || total.GPUHours != 1 || total.UnallocatedGPUHours != 0 || total.EnergyKWh > 0.11 {
		t.Errorf("the total is not ann's: %+v, %v", total, err)
	}

	// The pages have no data of their own: each is the same with an admin's token as with none.
	for page := range strings.FieldsSeq("/ /fleet /gpu /jobs /job?id=8 /usage /runs /run /compare /tuning /sql") {
		status, text := get("", page)
		if _, forAdmin := get(hubtest.AdminToken, page); status != 200 || text != forAdmin || strings.Contains(text, "secret") {
			t.Errorf("%s: %d %.300s", page, status, text)
		}
	}

	hubtest.WantError(t, hubtest.PublishOne(t, user), "role user may not publish")
	if info, err := user.Info(t.Context()); err != nil || info.NATSURL != "" {
		t.Errorf("the hub tells a user %+v, %v", info, err)
	}
	info, err := c.Info(t.Context())
	hubtest.Must(t, err)
	_, err = nats.Connect(info.NATSURL, nats.Token(token.Secret))
	hubtest.WantError(t, err, "Authorization Violation")
}

func TestOnlyTheRoleUserHasAUser(t *testing.T) {
	_, c := startHub(t, nil)
	for _, request := range []schemas.TokenRequest{{Role: schemas.RoleUser}, {Role: schemas.RoleReader, User: "ann"}, {Role: schemas.RoleUser, User: " "}} {
		_, err := c.CreateToken(t.Context(), request)
		hubtest.WantError(t, err, "user's name")
	}
}

package hub_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/ops"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestEveryRouteAdmitsOnlyItsRoles(t *testing.T) {
	address, c := startHub(t, nil)
	revoked := hubtest.IssueToken(t, c, schemas.RoleAdmin)
	_, err := c.RevokeToken(t.Context(), revoked.ID)
	hubtest.Must(t, err)
	agent, reader, other := hubtest.IssueToken(t, c, schemas.RoleAgent), hubtest.IssueToken(t, c, schemas.RoleReader), hubtest.IssueToken(t, c, schemas.RoleAdmin)
	user, err := c.CreateToken(t.Context(), schemas.TokenRequest{Role: schemas.RoleUser, User: "ann"})
	hubtest.Must(t, err)
	userRoutes := strings.Fields("hub jobs job usage")
	agentRoutes := strings.Fields("openapi.yaml hub sources/{id} logs logs/rows logs/trials logs/spans write attempt last-poll progress history finalists best known winners rates report report/html profile sequences")
	readOnlyPosts := strings.Fields("sql report report/html profile sequences compare export /charts")
	for pattern := range hub.Roles() {
		method, path, _ := strings.Cut(pattern, " ")
		name := strings.TrimPrefix(path, "/api/v1/")
		for _, who := range []struct {
			name, secret string
			may          bool
			otherwise    int
		}{
			{"nobody", "", false, 401},
			{"a stranger", agent.Secret + "X", false, 401},
			{"a revoked admin", revoked.Secret, false, 401},
			{"a user", user.Secret, slices.Contains(userRoutes, name), 403},
			{"an agent", agent.Secret, slices.Contains(agentRoutes, name), 403},
			{"a reader", reader.Secret, method == "GET" && name != "tokens" || slices.Contains(readOnlyPosts, name), 403},
			{"an issued admin", other.Secret, true, 0},
			{"the admin", "secret", true, 0},
		} {
			status, text := hubtest.Request(t, method, "http://"+address+path, "no JSON", func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+who.secret) })
			if who.may && status != 200 && status != 400 || !who.may && status != who.otherwise {
				t.Errorf("%s, for %s: %d %s", pattern, who.name, status, text)
			}
		}
	}
}

// Otherwise a check in CI would pass on the old run once its token was replaced.
func TestReportSaysThatAnotherTokenUsedTheRunsName(t *testing.T) {
	address, c := startHub(t, nil)
	for range 2 {
		storeRun(t, hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, c, schemas.RoleAgent).Secret}), "nightly")
	}
	report, err := c.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{Runs: []string{"nightly"}}})
	hubtest.Must(t, err)
	if report.Later["nightly"] != "nightly#2" {
		t.Errorf("the later runs are %v", report.Later)
	}
}

func TestAgentReadsOnlyTheRunsThatItStarted(t *testing.T) {
	address, c := startHub(t, nil)
	token := hubtest.IssueToken(t, c, schemas.RoleAgent)
	mine := hubtest.Dial(t, client.Options{URL: address, Token: token.Secret})
	theirs := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, c, schemas.RoleAgent).Secret})
	storeRun(t, mine, "mine")
	storeRun(t, theirs, "theirs")
	storeRun(t, c, "the admin's")
	storeRun(t, mine, "theirs")
	storeRun(t, mine, "the admin's")
	hubtest.Expect(t, c, "SELECT run FROM sources WHERE publisher = '"+token.ID+"' ORDER BY run", "mine; the admin's#2; theirs#2")
	operator := hubtest.IssueToken(t, c, schemas.RoleAdmin)
	storeRun(t, hubtest.Dial(t, client.Options{URL: address, Token: operator.Secret}), "theirs")
	hubtest.Expect(t, c, "SELECT run FROM sources WHERE publisher = '"+operator.ID+"'", "theirs")
	storeRun(t, theirs, "theirs#2#1")

	own := schemas.Scope{Runs: []string{"mine#1"}}
	if report, err := mine.Report(t.Context(), schemas.ReportRequest{Scope: own}); err != nil || len(report.Devices) != 1 {
		t.Errorf("its own run: %+v, %v", report, err)
	}
	_, err := mine.Sequences(t.Context(), own)
	hubtest.Must(t, err)
	_, err = mine.Profile(t.Context(), own)
	hubtest.Must(t, err)
	for _, scope := range []schemas.Scope{
		{Runs: []string{"theirs"}}, {Runs: []string{"mine", "the admin's"}}, {Runs: []string{"none"}}, {Runs: []string{"theirs#1"}}, {Runs: []string{"theirs#2#1"}}, {}, {From: time.Unix(1, 0)},
	} {
		_, err := mine.Report(t.Context(), schemas.ReportRequest{Scope: scope})
		hubtest.WantError(t, err, "only its own")
		_, err = mine.Profile(t.Context(), scope)
		hubtest.WantError(t, err, "only its own")
		_, err = mine.Sequences(t.Context(), scope)
		hubtest.WantError(t, err, "only its own")
	}
	_, err = mine.Report(t.Context(), schemas.ReportRequest{Scope: own, Rules: []schemas.Rule{{Name: "r", SQL: "FROM sources"}}})
	hubtest.WantError(t, err, "may not send its own rules")
	hubtest.WantError(t, mine.Publish(t.Context(), schemas.TableOf[schemas.Deletion](), nil), "may not publish deletions")

	reader := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, c, schemas.RoleReader).Secret})
	_, err = reader.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{Runs: []string{"theirs"}}})
	hubtest.Must(t, err)
	hubtest.WantError(t, hubtest.PublishOne(t, reader), "role reader may not publish")
}

func TestCollectorsNeedNoMoreThanAnAgentsToken(t *testing.T) {
	address, c := startHub(t, nil)
	agent := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, c, schemas.RoleAgent).Secret})
	stranger := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, c, schemas.RoleAgent).Secret})

	const job = "it's"
	first := schemas.Source{Kind: "cupti", Run: job, Rank: schemas.Some[int32](0), Metadata: `{"world_size": 2}`}
	rank, err := collector.Open(t.Context(), agent, first, collector.Options{Live: true})
	hubtest.Must(t, err)
	storeRun(t, agent, "waits for the tables")
	for rank, want := range map[int32]int64{-1: 2, 0: 2, 1: 1, 2: 2} {
		if got, err := agent.Attempt(t.Context(), job, rank); err != nil || got.Number != want {
			t.Errorf("rank %d joins attempt %d, want %d: %v", rank, got.Number, want, err)
		}
	}
	wantLive := func(c *client.Client, want int64) {
		t.Helper()
		if got, err := c.Progress(t.Context(), job); err != nil || got.LiveRanks != want {
			t.Errorf("%d ranks are live, want %d: %v", got.LiveRanks, want, err)
		}
	}
	wantLive(agent, 1)
	wantLive(stranger, 0)
	_, err = rank.Close(t.Context())
	hubtest.Must(t, err)
	wantLive(agent, 0)

	recorder, err := ops.Open(ops.Options{Hub: agent})
	hubtest.Must(t, err)
	if report, err := recorder.Report(t.Context(), time.Minute); err != nil || len(report.Runs) != 1 {
		t.Errorf("a recorder's report: %+v, %v", report, err)
	}
	hubtest.Must(t, recorder.Close(t.Context()))
}

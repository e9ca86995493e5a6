package hub

import (
	"net/http"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/schemas"
)

// readers lists the roles that may read everything, and so run SQL.
var readers = []schemas.Role{schemas.RoleReader, schemas.RoleAdmin}

// api has the handlers of the HTTP routes, which answer from one data folder's pipeline.
type api struct {
	pipeline *ingest.Pipeline
	tokens   *auth.Tokens
	// natsURL returns the NATS URL at which the sender of a request can publish.
	natsURL func(*http.Request) string
	// userSQL limits the queries that users write themselves.
	userSQL sqlLimiter
	// publisher is the client through which `serve` publishes its own events. It is nil on a folder's Unix socket.
	publisher *client.Client
	sites
}

// route is a pattern of http.ServeMux, the roles that may use it (least privileged first), and its handler.
type route struct {
	pattern string
	roles   []schemas.Role
	handle  http.HandlerFunc
}

// routeTable lists every route that needs a token. All except /charts are also described in openapi.yaml.
func (a api) routeTable() []route {
	admins := []schemas.Role{schemas.RoleAdmin}
	everyone := []schemas.Role{schemas.RoleAgent, schemas.RoleReader, schemas.RoleAdmin}
	// A route that admits the role user must show nothing but what auth.UserFilter allows.
	usersAndReaders := append([]schemas.Role{schemas.RoleUser}, readers...)
	everyoneAndUsers := append([]schemas.Role{schemas.RoleUser}, everyone...)
	return []route{
		{"GET /api/v1/openapi.yaml", everyone, serveOpenAPI},
		{"GET /api/v1/hub", everyoneAndUsers, jsonHandler(a.info)},
		{"GET /api/v1/sources/{id}", everyone, jsonHandler(a.receipt)},
		{"GET /api/v1/logs", everyone, jsonHandler(a.logs)},
		{"GET /api/v1/logs/rows", everyone, jsonHandler(a.logRows)},
		{"GET /api/v1/logs/trials", everyone, jsonHandler(a.logTrials)},
		{"GET /api/v1/logs/spans", everyone, jsonHandler(a.logSpans)},
		{"GET /api/v1/attempt", everyone, jsonHandler(a.attempt)},
		{"GET /api/v1/last-poll", everyone, jsonHandler(a.lastPoll)},
		{"GET /api/v1/history", everyone, jsonHandler(a.history)},
		{"GET /api/v1/finalists", everyone, jsonHandler(a.finalists)},
		{"GET /api/v1/best", everyone, jsonHandler(a.best)},
		{"GET /api/v1/winners", everyone, jsonHandler(a.winners)},
		{"GET /api/v1/known", everyone, jsonHandler(a.known)},
		{"GET /api/v1/rates", everyone, jsonHandler(a.rates)},
		// The next five limit an agent to its own runs.
		{"GET /api/v1/progress", everyone, jsonHandler(a.progress)},
		{"POST /api/v1/report", everyone, jsonHandler(a.report)},
		{"POST /api/v1/report/html", everyone, a.savedReport},
		{"POST /api/v1/profile", everyone, jsonHandler(a.profile)},
		{"POST /api/v1/sequences", everyone, jsonHandler(a.sequences)},

		{"POST /api/v1/sql", readers, a.sql},
		{"POST /api/v1/compare", readers, jsonHandler(a.compare)},
		{"POST /api/v1/export", readers, a.export},
		{"GET /api/v1/runs", readers, jsonHandler(a.runs)},
		{"GET /api/v1/tables", readers, jsonHandler(a.ownTables)},
		{"GET /api/v1/findings", readers, jsonHandler(a.findings)},
		{"GET /api/v1/gpus", readers, a.gpus},
		{"GET /api/v1/jobs", usersAndReaders, jsonHandler(a.jobs)},
		{"GET /api/v1/job", usersAndReaders, jsonHandler(a.job)},
		{"GET /api/v1/usage", usersAndReaders, a.usage},
		{"GET /api/v1/status", readers, jsonHandler(a.status)},
		{"GET /metrics", readers, a.metrics},
		{"POST /charts", readers, jsonHandler(a.charts)},

		{"POST /api/v1/write", []schemas.Role{schemas.RoleAgent, schemas.RoleAdmin}, a.remoteWrite},

		{"POST /api/v1/import", admins, jsonHandler(a.upload)},
		{"POST /api/v1/runs/delete", admins, jsonHandler(a.deleteRuns)},
		{"POST /api/v1/tables/check", admins, jsonHandler(a.checkProposal)},
		{"POST /api/v1/rebuild", admins, jsonHandler(a.rebuild)},
		{"POST /api/v1/replay", admins, jsonHandler(a.replay)},
		{"POST /api/v1/backup", admins, a.backup},
		{"GET /api/v1/tokens", admins, jsonHandler(a.listTokens)},
		{"POST /api/v1/tokens", admins, jsonHandler(a.createToken)},
		{"POST /api/v1/tokens/revoke", admins, jsonHandler(a.revokeToken)},
	}
}

// routes returns a handler for the route table. Wrap it in auth.Authenticate or auth.AsAdmin, which set the caller.
func (a api) routes() *http.ServeMux {
	mux := http.NewServeMux()
	for _, r := range a.routeTable() {
		mux.Handle(r.pattern, auth.RequireRole(r.roles, r.handle))
	}
	return mux
}

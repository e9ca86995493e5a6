package ingest

import (
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Access says who may use the embedded NATS server, and how the hub proves itself to an outside one.
type Access struct {
	// Token is required by the embedded server, and offered to an outside one.
	Token string
}

// secure is called each time that the embedded server starts.
func (a Access) secure(options *server.Options) { options.Authorization = a.Token }

// credentials are for the hub's own connection.
func (a Access) credentials() []nats.Option { return []nats.Option{nats.Token(a.Token)} }

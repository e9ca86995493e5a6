package ingest

import (
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"math"

	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// greetingSeconds is how long a connection has for its handshake and its token. The server's own 2
// are too few when a whole fleet comes back at once.
const greetingSeconds = 10

// Access says who may use the embedded NATS server, and how the hub proves itself to an outside one.
type Access struct {
	// Token is the admin's. It is offered to an outside server, unless there are NATSCreds.
	Token string
	// Identify decides whom the embedded server lets in. Nil lets in the Token, or without one anybody.
	Identify func(secret string) (schemas.Token, error)
	// ServerTLS, if set, is required on the embedded server's port.
	ServerTLS *tls.Config
	// ClientTLS, if set, is required of an outside server.
	ClientTLS *tls.Config
	// NATSCreds is a .creds file for an outside server.
	NATSCreds string
}

// secure is called each time that the embedded server starts.
func (a Access) secure(options *server.Options) {
	options.CustomClientAuthentication, options.TLSConfig = doorman(a), a.ServerTLS
	options.AuthTimeout, options.TLSTimeout = greetingSeconds, greetingSeconds
}

// credentials are for the hub's own connection.
func (a Access) credentials() []nats.Option {
	proof := nats.Token(a.Token)
	if a.NATSCreds != "" {
		proof = nats.UserCredentials(a.NATSCreds)
	}
	if a.ClientTLS == nil {
		return []nats.Option{proof}
	}
	return []nats.Option{proof, nats.Secure(a.ClientTLS)}
}

// doorman checks each connection to the embedded server.
type doorman Access

func (d doorman) Check(c server.ClientAuthentication) bool {
	// A pipe is this process, or a command on one of the folder's sockets.
	if from := c.RemoteAddress(); from != nil && from.Network() == "pipe" {
		return true
	}
	offered := c.GetOpts()
	if d.Identify == nil {
		return d.Token == "" || subtle.ConstantTimeCompare([]byte(offered.Token), []byte(d.Token)) == 1
	}
	token, err := d.Identify(offered.Token)
	// The server lists a connection under its nkey before its user, where Disconnect would miss it.
	if err != nil || offered.Nkey != "" {
		return false
	}
	user := &server.User{Username: token.ID}
	if token.Role != schemas.RoleAdmin {
		if user.Permissions = permissions(token); user.Permissions == nil {
			return false
		}
	}
	c.RegisterUser(user)
	// A revocation since the first look may have come too early to find the connection by its user.
	_, err = d.Identify(offered.Token)
	return err == nil
}

// permissions confine a token to the subjects that end in its id, and to its own inboxes. They are
// nil for a token that may publish nothing.
func permissions(token schemas.Token) *server.Permissions {
	var subjects []string
	for _, table := range schemas.Tables() {
		if token.Role.MayPublish(table) {
			subjects = append(subjects, table.Subject("*")+"."+token.ID)
		}
	}
	if subjects == nil {
		return nil
	}
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: subjects},
		Subscribe: &server.SubjectPermission{Allow: []string{nats.InboxPrefix + token.ID + ".>"}},
	}
}

// Disconnect closes the connections that a token has to the embedded server. Identify must refuse it by then.
func (p *Pipeline) Disconnect(tokenID string) error {
	broker := p.embedded()
	if broker == nil {
		return nil
	}
	if tokenID == "" {
		return errors.New("disconnect: no token is named")
	}
	found, err := broker.Connz(&server.ConnzOptions{Username: true, User: tokenID, Limit: math.MaxInt32})
	if err != nil {
		return err
	}
	for _, conn := range found.Conns {
		_ = broker.DisconnectClientByID(conn.Cid) // fails only for one that has just left
	}
	return nil
}

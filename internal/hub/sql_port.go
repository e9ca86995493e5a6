package hub

import (
	"database/sql"
	"fmt"
	"net"
	"slices"

	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/pages"
	"github.com/gpudyno/gpudyno/internal/hub/pgwire"
)

// startSQLPort serves PostgreSQL's protocol if SQLListen is set, with the tokens, the roles and the limiter of SQL over HTTP.
func (o *Options) startSQLPort(db *sql.DB, tokens *auth.Tokens, limiter sqlLimiter) (stop func() error, err error) {
	if o.SQLListen == "" {
		return func() error { return nil }, nil
	}
	listener, err := net.Listen("tcp", o.SQLListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --sql-listen", err)
	}
	authorize := func(secret string) error {
		token, err := tokens.Identify(secret)
		if err == nil && !slices.Contains(readers, token.Role) {
			err = fmt.Errorf("a token of the role %s may not run SQL; that takes the role %s", token.Role, readers[0])
		}
		return err
	}
	stop, err = pgwire.Start(listener, pgwire.Options{DB: db, Comments: pages.TableComments(), TLS: o.ServerTLS, Authorize: authorize, Limit: limiter.run, Logger: o.Logger})
	if err == nil && o.SQLReady != nil {
		o.SQLReady(listener.Addr())
	}
	return stop, err
}

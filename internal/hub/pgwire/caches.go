package pgwire

import (
	"context"

	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"
	"github.com/jeroenrinzema/psql-wire/pkg/types"
)

const (
	// maxKeptBytes limits a session's prepared statements, and separately the parameters of its portals.
	maxKeptBytes = 16 << 20
	// entryBytes is counted for each statement or portal, beside its text.
	entryBytes = 4 << 10
)

// budget holds the size of each thing that a session keeps, by its name.
type budget map[string]int

func (b budget) take(name string, bytes int) error {
	bytes += len(name) + entryBytes
	total := bytes - b[name]
	for _, size := range b {
		total += size
	}
	if total > maxKeptBytes {
		return withCode(codes.ProgramLimitExceeded, "a session may keep %d MiB of prepared statements, and as much of portals; close some", maxKeptBytes>>20)
	}
	b[name] = bytes
	return nil
}

// statementCache is the library's cache with a limit.
type statementCache struct {
	wire.DefaultStatementCache
	sizes budget
}

func (c *statementCache) Set(ctx context.Context, name string, statement *wire.PreparedStatement) error {
	if err := c.sizes.take(name, sessionOf(ctx).parsedBytes); err != nil {
		return err
	}
	return c.DefaultStatementCache.Set(ctx, name, statement)
}

func (c *statementCache) Delete(ctx context.Context, name string) error {
	delete(c.sizes, name)
	return c.DefaultStatementCache.Delete(ctx, name)
}

func (c *statementCache) Close() {
	clear(c.sizes)
	c.DefaultStatementCache.Close()
}

// portalCache is the library's cache with a limit.
type portalCache struct {
	wire.DefaultPortalCache
	sizes budget
}

func (c *portalCache) Bind(ctx context.Context, name string, statement *wire.Statement, parameters []wire.Parameter, formats []wire.FormatCode) error {
	bytes := 0
	for _, parameter := range parameters {
		bytes += len(parameter.Value())
	}
	if err := c.sizes.take(name, bytes); err != nil {
		// The library closes the connection without a word when Bind fails.
		_ = wire.WriteUnterminatedError(sessionOf(ctx).writer, fatal(codes.ProgramLimitExceeded, err))
		return err
	}
	return c.DefaultPortalCache.Bind(ctx, name, statement, parameters, formats)
}

func (c *portalCache) Delete(ctx context.Context, name string) error {
	delete(c.sizes, name)
	return c.DefaultPortalCache.Delete(ctx, name)
}

func (c *portalCache) Close() {
	clear(c.sizes)
	c.DefaultPortalCache.Close()
}

// closeEndedPortals closes all portals but the cursors, unless a transaction is open. A client that wants only the first
// rows of a result leaves its portal to this, and the query would keep its place among the hub's queries.
func (s *session) closeEndedPortals(protocol *wire.Session) {
	portals := protocol.Portals.(*portalCache)
	for name := range portals.sizes {
		if s.transaction == types.ServerIdle && s.cursors[name] == nil {
			_ = portals.Delete(context.Background(), name) // never fails
		}
	}
}

package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"time"

	"github.com/duckdb/duckdb-go/v2"
)

// ErrUnavailable means that the database is being reopened. The caller can retry.
var ErrUnavailable = errors.New("the hub's tables are unavailable")

const (
	// reopenTimeout is how long a new connection waits for a Store. It is longer than the usual time between Detach and
	// Attach.
	reopenTimeout   = 3 * time.Second
	idleConnections = 2
)

// Pool provides a *sql.DB that stays valid while the Store behind it is closed and reopened. Calls to Attach and Detach
// must alternate.
type Pool struct {
	DB *sql.DB

	mu       sync.Mutex
	attached *attachment
	ready    chan struct{} // closed by the next Attach
}

// attachment is the Pool's link to one Store. Its context is cancelled by Detach.
type attachment struct {
	connector   driver.Connector
	alive       context.Context
	end         context.CancelFunc
	connections sync.WaitGroup
}

// NewPool returns a Pool with no Store.
func NewPool() *Pool {
	p := &Pool{ready: make(chan struct{})}
	p.DB = sql.OpenDB(p)
	return p
}

// Attach sends the Pool's queries to a Store.
func (p *Pool) Attach(s *Store) {
	p.DB.SetMaxIdleConns(idleConnections)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attached = &attachment{connector: s.connector}
	p.attached.alive, p.attached.end = context.WithCancel(context.Background())
	close(p.ready)
}

// Detach interrupts the queries on the Store, and waits for their connections to close. DuckDB keeps a database open,
// even an invalidated one, as long as it has any connection.
func (p *Pool) Detach() {
	p.mu.Lock()
	a := p.attached
	p.attached, p.ready = nil, make(chan struct{})
	p.mu.Unlock()
	a.end()
	p.DB.SetMaxIdleConns(0)
	a.connections.Wait()
}

// Driver implements driver.Connector.
func (*Pool) Driver() driver.Driver { return duckdb.Driver{} }

// Connect implements driver.Connector. If no Store is attached, it waits up to reopenTimeout for one.
func (p *Pool) Connect(ctx context.Context) (driver.Conn, error) {
	for timeout := time.After(reopenTimeout); ; {
		p.mu.Lock()
		a, ready := p.attached, p.ready
		if a != nil {
			a.connections.Add(1)
		}
		p.mu.Unlock()
		if a != nil {
			conn, err := a.connect(ctx)
			if err != nil {
				a.connections.Done()
				return nil, errors.Join(ErrUnavailable, err)
			}
			return &pooledConn{conn, a}, nil
		}
		select {
		case <-ready:
		case <-timeout:
			return nil, ErrUnavailable
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (a *attachment) connect(ctx context.Context) (*duckdb.Conn, error) {
	opened, err := a.connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := opened.(*duckdb.Conn)
	if _, err := conn.ExecContext(context.WithoutCancel(ctx), searchPath, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// pooledConn is a connection whose statements are interrupted when its Store is detached.
type pooledConn struct {
	*duckdb.Conn
	to *attachment
}

func (c *pooledConn) QueryContext(ctx context.Context, query string, arguments []driver.NamedValue) (rows driver.Rows, err error) {
	err = c.RunStatement(ctx, func(ctx context.Context) error {
		rows, err = c.Conn.QueryContext(ctx, query, arguments)
		return err
	})
	return rows, err
}

func (c *pooledConn) ExecContext(ctx context.Context, query string, arguments []driver.NamedValue) (result driver.Result, err error) {
	err = c.RunStatement(ctx, func(ctx context.Context) error {
		result, err = c.Conn.ExecContext(ctx, query, arguments)
		return err
	})
	return result, err
}

// RunStatement calls statement with a context that Detach cancels. It is exported for code that bypasses the driver.
func (c *pooledConn) RunStatement(ctx context.Context, statement func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.to.alive, cancel)()
	err := statement(ctx)
	if err != nil && c.to.alive.Err() != nil {
		return ErrUnavailable
	}
	return err
}

func (c *pooledConn) Close() error {
	defer c.to.connections.Done()
	return c.Conn.Close()
}

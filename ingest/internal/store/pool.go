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

// ErrUnavailable says that the tables are being opened again. A later try may work.
var ErrUnavailable = errors.New("the hub's tables are unavailable")

const (
	// reopenWait covers the usual time between Detach and Attach.
	reopenWait      = 3 * time.Second
	idleConnections = 2
)

// Pool is a database handle that outlives the Stores behind it. Attach and Detach take turns.
type Pool struct {
	DB *sql.DB

	mu       sync.Mutex
	attached *attachment
	ready    chan struct{} // closed by the next Attach
}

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

// Attach lets queries through to a Store.
func (p *Pool) Attach(s *Store) {
	p.DB.SetMaxIdleConns(idleConnections)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attached = &attachment{connector: s.connector}
	p.attached.alive, p.attached.end = context.WithCancel(context.Background())
	close(p.ready)
}

// Detach interrupts the queries on the Store, and waits for their connections: DuckDB keeps a
// database, even an invalidated one, while any is open.
func (p *Pool) Detach() {
	p.mu.Lock()
	a := p.attached
	p.attached, p.ready = nil, make(chan struct{})
	p.mu.Unlock()
	a.end()
	p.DB.SetMaxIdleConns(0)
	a.connections.Wait()
}

// Driver is for database/sql.
func (*Pool) Driver() driver.Driver { return duckdb.Driver{} }

// Connect is for database/sql.
func (p *Pool) Connect(ctx context.Context) (driver.Conn, error) {
	for patience := time.After(reopenWait); ; {
		p.mu.Lock()
		a, ready := p.attached, p.ready
		if a != nil {
			a.connections.Add(1)
		}
		p.mu.Unlock()
		if a != nil {
			conn, err := a.connector.Connect(ctx)
			if err != nil {
				a.connections.Done()
				return nil, errors.Join(ErrUnavailable, err)
			}
			return &pooled{conn.(*duckdb.Conn), a}, nil
		}
		select {
		case <-ready:
		case <-patience:
			return nil, ErrUnavailable
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// pooled is a connection whose statements end with its attachment.
type pooled struct {
	*duckdb.Conn
	to *attachment
}

func (c *pooled) QueryContext(ctx context.Context, query string, arguments []driver.NamedValue) (rows driver.Rows, err error) {
	err = c.run(ctx, func(ctx context.Context) error {
		rows, err = c.Conn.QueryContext(ctx, query, arguments)
		return err
	})
	return rows, err
}

func (c *pooled) ExecContext(ctx context.Context, query string, arguments []driver.NamedValue) (result driver.Result, err error) {
	err = c.run(ctx, func(ctx context.Context) error {
		result, err = c.Conn.ExecContext(ctx, query, arguments)
		return err
	})
	return result, err
}

func (c *pooled) run(ctx context.Context, statement func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.to.alive, cancel)()
	err := statement(ctx)
	if err != nil && c.to.alive.Err() != nil {
		return ErrUnavailable
	}
	return err
}

func (c *pooled) Close() error {
	defer c.to.connections.Done()
	return c.Conn.Close()
}

package pgwire

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/jeroenrinzema/psql-wire/pkg/types"
)

const (
	// acceptRetry is the wait after a failure to accept, such as for lack of file descriptors.
	acceptRetry = 100 * time.Millisecond
	// A connection is read ahead by this many chunks of at most chunkBytes, and then waits. A client that leaves during a
	// query first sends Terminate, and only the read after that shows that it has gone.
	readAheadChunks, chunkBytes = 16, 32 << 10
)

// connListener accepts connections that are closed when ctx ends.
type connListener struct {
	net.Listener
	ctx    context.Context
	server *server
}

func (l *connListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	for ; err != nil; socket, err = l.Listener.Accept() {
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		time.Sleep(acceptRetry)
	}
	_ = socket.SetDeadline(time.Now().Add(loginTimeout)) // fails only if the socket is closed
	c := &conn{Conn: socket, stream: socket, received: make(chan []byte, readAheadChunks), log: l.server.Logger}
	c.ctx, c.end = context.WithCancel(l.ctx)
	context.AfterFunc(c.ctx, func() { _ = socket.Close() })
	l.server.workers.Go(func() { c.readAhead(l.server.TLS) })
	return c, nil
}

// conn is a client's connection. A goroutine reads it all the time, so that a query ends when its client goes away.
type conn struct {
	net.Conn
	// ctx ends when either side closes the connection.
	ctx context.Context
	end context.CancelFunc
	// stream is the socket, or TLS over it. It and encrypted are set before the first read returns.
	stream    io.ReadWriter
	encrypted bool
	// received is closed after the last chunk. unread is what Read has left of a chunk.
	received chan []byte
	unread   []byte
	log      *slog.Logger
}

func (c *conn) readAhead(config *tls.Config) {
	defer c.end()
	defer close(c.received)
	chunk, err := c.negotiate(config)
	for buffer := make([]byte, chunkBytes); len(chunk) > 0; {
		select {
		case c.received <- chunk:
		case <-c.ctx.Done():
			return
		}
		if err != nil {
			return
		}
		var n int
		n, err = c.stream.Read(buffer)
		chunk = bytes.Clone(buffer[:n])
	}
}

// negotiate answers the client's requests for encryption, and returns the bytes that it has read of the next message.
// The library could do this too, but not with a certificate that is reloaded.
func (c *conn) negotiate(config *tls.Config) (start []byte, err error) {
	start = make([]byte, 8) // a message's length and code
	for range 3 {           // a client may ask for GSSAPI, and then for TLS
		if _, err := io.ReadFull(c.stream, start); err != nil {
			return nil, err
		}
		switch code := types.Version(binary.BigEndian.Uint32(start[4:])); {
		case code == types.VersionSSLRequest && config != nil && !c.encrypted:
			_, err = c.stream.Write([]byte("S"))
			c.stream, c.encrypted = tls.Server(c.Conn, config), true
		case code == types.VersionSSLRequest || code == types.VersionGSSENC:
			_, err = c.stream.Write([]byte("N"))
		default:
			return start, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("too many requests for encryption")
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.unread = <-c.received; c.unread == nil {
			return 0, net.ErrClosed
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *conn) Write(p []byte) (int, error) { return c.stream.Write(p) }

// Close also stops a panic. The library panics on some malformed messages, and this is the only call that it defers
// on a connection's goroutine.
func (c *conn) Close() error {
	if cause := recover(); cause != nil {
		c.log.Warn("closed a SQL client's connection", "client", c.Conn.RemoteAddr(), "cause", cause)
	}
	if encrypted, ok := c.stream.(*tls.Conn); ok {
		_ = encrypted.CloseWrite() // without TLS's closing alert, libpq reports that a request to cancel has failed
	}
	c.end()
	return nil
}

// connAddress carries a connection to login, to which the library passes only the address.
type connAddress struct {
	net.Addr
	conn *conn
}

func (c *conn) RemoteAddr() net.Addr { return connAddress{c.Conn.RemoteAddr(), c} }

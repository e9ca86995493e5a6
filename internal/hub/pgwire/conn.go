package pgwire

import (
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

// acceptRetry is the wait after a failure to accept, such as for lack of file descriptors.
const acceptRetry = 100 * time.Millisecond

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
	received, receiver := io.Pipe()
	c := &conn{Conn: socket, stream: socket, received: received, log: l.server.Logger}
	c.ctx, c.end = context.WithCancel(l.ctx)
	context.AfterFunc(c.ctx, func() { _, _ = socket.Close(), received.Close() })
	l.server.workers.Go(func() {
		defer c.end()
		if start, err := c.negotiate(l.server.TLS); err == nil {
			_, _ = receiver.Write(start)
			_, _ = io.Copy(receiver, c.stream)
		}
	})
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
	received  io.Reader
	log       *slog.Logger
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

func (c *conn) Read(p []byte) (int, error) { return c.received.Read(p) }

func (c *conn) Write(p []byte) (int, error) { return c.stream.Write(p) }

// Close also stops a panic. The library panics on some malformed messages, and this is the only call that it defers
// on a connection's goroutine.
func (c *conn) Close() error {
	if cause := recover(); cause != nil {
		c.log.Warn("closed a SQL client's connection", "client", c.Conn.RemoteAddr(), "cause", cause)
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

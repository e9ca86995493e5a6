// Package broker runs a NATS server with JetStream inside this process.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Start starts a server that keeps its streams in dir. With an empty listen address it opens no
// port; port 0 takes any free one. configure sets the rest.
func Start(dir, listen string, configure func(*server.Options), log *slog.Logger) (*server.Server, error) {
	options := &server.Options{
		ServerName: "gpudyno", JetStream: true, StoreDir: dir, DisableJetStreamBanner: true,
		DontListen: listen == "", NoSigs: true,
	}
	configure(options)
	if listen != "" {
		address, err := net.ResolveTCPAddr("tcp", listen)
		if err != nil {
			return nil, fmt.Errorf("listen for NATS: %w", err)
		}
		if options.Port = address.Port; address.Port == 0 {
			options.Port = server.RANDOM_PORT
		}
		if address.IP != nil {
			options.Host = address.IP.String()
		}
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	problems := logger{log: log, fatal: make(chan error, 1)}
	s.SetLogger(problems, false, false)
	s.Start()
	select {
	case err = <-problems.fatal:
	default:
		if s.ReadyForConnections(time.Minute) {
			return s, nil
		}
		err = errors.New("not ready after a minute")
	}
	s.Shutdown()
	s.WaitForShutdown()
	if strings.Contains(err.Error(), "listen") {
		err = fmt.Errorf("%w; choose another address with --nats-listen", err)
	}
	return nil, fmt.Errorf("start NATS: %w", err)
}

// logger passes the server's errors on. The server reports a failed start only through Fatalf.
type logger struct {
	log   *slog.Logger
	fatal chan error
}

func (logger) Tracef(string, ...any)  {}
func (logger) Debugf(string, ...any)  {}
func (logger) Noticef(string, ...any) {}
func (logger) Warnf(string, ...any)   {}

func (l logger) Errorf(format string, args ...any) {
	l.log.Warn("NATS: " + fmt.Sprintf(format, args...))
}

func (l logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

package hubtest

import (
	"context"
	"log/slog"
	"net"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hub"
)

// Serve runs a quiet hub on a free port of loopback until the test ends, and returns its address.
func Serve(t testing.TB, options hub.Options) string {
	t.Helper()
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	ready, ended := make(chan net.Addr, 1), make(chan error, 1)
	options.Listen, options.Logger, options.Ready = "127.0.0.1:0", slog.New(slog.DiscardHandler), func(a net.Addr) { ready <- a }
	go func() { ended <- hub.Serve(ctx, options) }()
	select {
	case address := <-ready:
		t.Cleanup(func() {
			stop()
			Must(t, <-ended)
		})
		return address.String()
	case err := <-ended:
		stop()
		t.Fatal(err)
		return ""
	}
}

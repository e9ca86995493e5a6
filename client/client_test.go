package client

import (
	"net"
	"strings"
	"testing"
	"time"
)

func TestSilentHubFailsACall(t *testing.T) {
	// The system completes connections to a listener that never accepts, as to a suspended process.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	c, err := New(Options{URL: listener.Addr().String(), Patience: 20 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Info(t.Context()); err == nil || !strings.Contains(err.Error(), "says nothing") {
		t.Errorf("got %v", err)
	}
}

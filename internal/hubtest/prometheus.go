package hubtest

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// NeedProgram skips the test if a program is not installed, except in CI, where it fails the test.
func NeedProgram(t testing.TB, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	} else {
		Must(t, err)
	}
}

// Prometheus runs a real Prometheus on loopback until the test ends, and returns its URL once it is ready. Its database
// is the folder data in dir.
func Prometheus(t testing.TB, dir, config string, flags ...string) string {
	t.Helper()
	NeedProgram(t, "prometheus")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, free.Close())
	configFile := filepath.Join(dir, "prometheus.yml")
	Must(t, os.WriteFile(configFile, []byte(config), 0o600))
	ctx, kill := context.WithCancel(context.Background())
	server := exec.CommandContext(ctx, "prometheus", append(flags, "--config.file="+configFile, "--web.listen-address="+free.Addr().String(),
		"--storage.tsdb.path="+filepath.Join(dir, "data"), "--storage.tsdb.retention.time=100y", "--log.level=error")...)
	server.Stderr = t.Output()
	t.Cleanup(func() {
		kill()
		_ = server.Wait() // it was killed
	})
	Must(t, server.Start())
	url := "http://" + free.Addr().String()
	Eventually(t, "Prometheus is ready", func() bool {
		response, err := http.Get(url + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return url
}

// Eventually polls until holds returns true, and fails the test if that takes minutes.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

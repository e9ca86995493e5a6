package hub_test

import (
	"bytes"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go"
)

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	hubtest.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

// captureLog returns a logger, and what it wrote, which may be read once the hub has stopped.
func captureLog() (*slog.Logger, *bytes.Buffer) {
	var text bytes.Buffer
	return slog.New(slog.NewTextHandler(&text, nil)), &text
}

func TestTLSCoversHTTPAndNATSAndReloadsARenewedCertificate(t *testing.T) {
	dir := t.TempDir()
	cert, key := hubtest.NewCertificate(t)
	address, _ := hubtest.Start(t, func(o *hub.Options) { o.Dir, o.TLSCert, o.TLSKey = dir, cert, key })
	with := func(url, ca string) *client.Client {
		return hubtest.Dial(t, client.Options{URL: url, Token: hubtest.AdminToken, CA: ca})
	}
	c := with("https://"+address, cert)
	storeRun(t, hubtest.Dial(t, client.Options{URL: "https://" + address, Token: hubtest.IssueToken(t, c, schemas.RoleAgent).Secret, CA: cert}), "over TLS")
	folder := hubtest.OpenFolder(t, dir)
	defer folder.Close()
	storeRun(t, folder.Client, "over the sockets")
	hubtest.Expect(t, c, "SELECT count(*) FROM runs", "2")

	url := natsURL(t, c)
	conn, _ := connect(t, url, nats.Token("secret"), nats.RootCAs(cert))
	if !strings.HasPrefix(url, "tls://") || !conn.TLSRequired() {
		t.Errorf("NATS at %s does not require TLS", url)
	}
	hubtest.WantError(t, hubtest.PublishOne(t, with(address, cert)), "uses TLS; give its address as https://"+address)
	hubtest.WantError(t, hubtest.PublishOne(t, with("https://"+address, "")), "with --ca or GPUDYNO_CA")
	_, port, _ := net.SplitHostPort(address)
	hubtest.WantError(t, hubtest.PublishOne(t, with("https://localhost:"+port, cert)), "must match the host name in the address")
	plain, _ := hubtest.Start(t, nil)
	hubtest.WantError(t, hubtest.PublishOne(t, with("https://"+plain, cert)), "has no TLS")

	// While a renewal has replaced only one of the two files, the old certificate stays in use.
	newCert, newKey := hubtest.NewCertificate(t)
	before, after := with("https://"+address, cert), with("https://"+address, newCert)
	hubtest.Must(t, os.Rename(newCert, cert))
	hubtest.Must(t, hubtest.PublishOne(t, before))
	hubtest.Must(t, os.Rename(newKey, key))
	hubtest.Must(t, hubtest.PublishOne(t, after))
}

func TestBadFilesAndURLsAreNamedWithoutTheirSecrets(t *testing.T) {
	cert, key := hubtest.NewCertificate(t)
	for want, change := range map[string]func(*hub.Options){
		"read the certificate":     func(o *hub.Options) { o.TLSCert, o.TLSKey = key, cert },
		"holds no certificate":     func(o *hub.Options) { o.NATSURL, o.CA = "tls://127.0.0.1:0", key },
		"read --nats-creds":        func(o *hub.Options) { o.NATSURL, o.NATSCreds = "nats://127.0.0.1:0", key+"x" },
		"--nats must be URLs":      func(o *hub.Options) { o.NATSURL = "nats://hub:hunter2 x@127.0.0.1:0" },
		"comma or slash":           func(o *hub.Options) { o.NATSURL = "nats://hunter2,x@127.0.0.1:0" },
		"%2F":                      func(o *hub.Options) { o.NATSURL = "nats://hunter2/x@127.0.0.1:0" },
		"--nats-advertise must be": func(o *hub.Options) { o.NATSAdvertise = "http://hunter2@127.0.0.1:0" },
	} {
		options := hub.Options{Options: ingest.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}, Listen: "127.0.0.1:0"}
		change(&options)
		if err := hub.Serve(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

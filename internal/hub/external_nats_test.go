package hub_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// startExternalNATS starts a NATS server of its own, and returns its address.
func startExternalNATS(t *testing.T, options *server.Options) string {
	t.Helper()
	options.Host, options.Port, options.JetStream, options.StoreDir = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir()
	options.NoSigs, options.AuthTimeout, options.TLSTimeout = true, 60, 60
	s, err := server.NewServer(options)
	hubtest.Must(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS is not ready")
	}
	return s.Addr().String()
}

// operatorMode gives the options of a server in operator mode, and makes the .creds files of its one account.
func operatorMode(t *testing.T) (*server.Options, func(jwt.Permissions) string) {
	pair := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		key, err := create()
		hubtest.Must(t, err)
		public, err := key.PublicKey()
		hubtest.Must(t, err)
		return key, public
	}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		text, err := claims.Encode(by)
		hubtest.Must(t, err)
		return text
	}
	operator, operatorID := pair(nkeys.CreateOperator)
	account, accountID := pair(nkeys.CreateAccount)
	_, systemID := pair(nkeys.CreateAccount)
	claims, accounts := jwt.NewAccountClaims(accountID), &server.MemAccResolver{}
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, Streams: -1, Consumer: -1}
	hubtest.Must(t, errors.Join(accounts.Store(accountID, sign(claims, operator)), accounts.Store(systemID, sign(jwt.NewAccountClaims(systemID), operator))))
	options := &server.Options{TrustedKeys: []string{operatorID}, AccountResolver: accounts, SystemAccount: systemID}
	return options, func(permissions jwt.Permissions) string {
		user, userID := pair(nkeys.CreateUser)
		claims := jwt.NewUserClaims(userID)
		claims.Permissions = permissions
		seed, err := user.Seed()
		hubtest.Must(t, err)
		creds, err := jwt.FormatUserConfig(sign(claims, account), seed)
		hubtest.Must(t, err)
		return writeFile(t, creds)
	}
}

// agentPermissions are those of docs/reference/api.md.
func agentPermissions(id string) jwt.Permissions {
	return jwt.Permissions{
		Pub: jwt.Permission{
			Allow: []string{"gpudyno.*.*.*." + id},
			Deny:  []string{"gpudyno.*.*.deletions.*", "gpudyno.*.*.forgettings.*", "gpudyno.*.*.findings.*", "gpudyno.*.*.own_definitions.*", "gpudyno.*.*.own_rows.*"},
		},
		Sub: jwt.Permission{Allow: []string{"_INBOX." + id + ".>"}},
	}
}

func TestExternalClusterTakesCredentialsFilesOverTLS(t *testing.T) {
	cert, key := hubtest.NewCertificate(t)
	pair, err := tls.LoadX509KeyPair(cert, key)
	hubtest.Must(t, err)
	options, user := operatorMode(t)
	options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}}
	// The first server of the list is down: nothing can listen on port 0.
	urls := "tls://127.0.0.1:0,tls://" + startExternalNATS(t, options)
	address, c := startHub(t, func(o *hub.Options) {
		o.NATSURL, o.NATSListen, o.CA, o.NATSCreds = urls, "", cert, user(jwt.Permissions{})
	})
	token, other := hubtest.IssueToken(t, c, schemas.RoleAgent), hubtest.IssueToken(t, c, schemas.RoleAgent)
	creds := user(agentPermissions(token.ID))
	with := func(secret, ca, creds string) *client.Client {
		return hubtest.Dial(t, client.Options{URL: address, Token: secret, CA: ca, NATSCreds: creds})
	}
	agent := with(token.Secret, cert, creds)
	storeRun(t, agent, "r")
	_, err = agent.Report(t.Context(), schemas.ReportRequest{Scope: schemas.Scope{Runs: []string{"r"}}})
	hubtest.Must(t, err)

	hubtest.WantError(t, hubtest.PublishOne(t, with(other.Secret, cert, creds)), "does not let this user publish sources")
	hubtest.WantError(t, hubtest.PublishOne(t, with(token.Secret, cert, creds+"x")), "read the NATS credentials")
	hubtest.WantError(t, hubtest.PublishOne(t, with(token.Secret, "", creds)), "with --ca or GPUDYNO_CA")
	hubtest.WantError(t, hubtest.PublishOne(t, with(token.Secret, cert, "")), "GPUDYNO_NATS_CREDS")
}

func TestOnlyAnAdminLearnsTheHubsNATSPassword(t *testing.T) {
	host := startExternalNATS(t, &server.Options{Users: []*server.User{{Username: "hub", Password: "hunter2"}, {Username: "fleet", Password: "swordfish"}}})
	own, advertised := "nats://hub:hunter2@"+host, "nats://fleet:swordfish@"+host
	log, logged := captureLog()
	for advertise, want := range map[string][3]string{
		"":         {own + "," + own, "nats://" + host + ",nats://" + host, ""},
		advertised: {advertised, advertised, ""},
	} {
		address, stop := hubtest.Start(t, func(o *hub.Options) {
			o.NATSURL, o.NATSListen, o.NATSAdvertise, o.Logger = own+","+own, "", advertise, log
		})
		for i, role := range []schemas.Role{schemas.RoleAdmin, schemas.RoleAgent, schemas.RoleReader} {
			c := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.IssueToken(t, hubtest.Dial(t, client.Options{URL: address, Token: hubtest.AdminToken}), role).Secret})
			if got := natsURL(t, c); got != want[i] {
				t.Errorf("the %s is told %q, want %q", role, got, want[i])
			}
			if err := hubtest.PublishOne(t, c); (err == nil) != strings.Contains(want[i], "@") {
				t.Errorf("the %s publishes: %v", role, err)
			}
		}
		stop()
	}

	address, stop := hubtest.Start(t, func(o *hub.Options) {
		o.NATSAdvertise, o.Logger = "nats://hub:hunter3@"+host+",nats://hunter4@"+host, log
	})
	refused := hubtest.PublishOne(t, hubtest.Dial(t, client.Options{URL: address, Token: hubtest.AdminToken}))
	hubtest.WantError(t, refused, "nats://"+host+",nats://"+host+" refuses")
	stop()
	unstarted := hub.Serve(t.Context(), hub.Options{Options: ingest.Options{Dir: t.TempDir(), Logger: log, NATSURL: "nats://hub:hunter5@" + host}, Listen: "127.0.0.1:0"})
	hubtest.WantError(t, unstarted, "Authorization")
	_, unparsed := client.New(client.Options{URL: "ftp://me:hunter6@hub"})
	if all := fmt.Sprint(logged, refused, unstarted, unparsed); strings.Contains(all, "hunter") || strings.Contains(all, "swordfish") {
		t.Errorf("a password shows in %s", all)
	}
}

func TestEmbeddedNATSLogsNoTokenThatItRefuses(t *testing.T) {
	log, logged := captureLog()
	address, stop := hubtest.Start(t, func(o *hub.Options) { o.Logger = log })
	c := hubtest.Dial(t, client.Options{URL: address, Token: hubtest.AdminToken})
	url, reader := natsURL(t, c), hubtest.IssueToken(t, c, schemas.RoleReader)
	for _, secret := range []string{"hunter2", reader.Secret} {
		if _, err := nats.Connect(url, nats.Token(secret)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("got %v", err)
		}
	}
	stop()
	if text := logged.String(); strings.Count(text, "authentication error") != 2 || strings.Contains(text, "hunter2") || strings.Contains(text, reader.Secret) {
		t.Errorf("the log is %s", text)
	}
}

func TestFullLogIsReportedAndPublishingIsRetried(t *testing.T) {
	host := startExternalNATS(t, &server.Options{})
	address, _ := hubtest.Start(t, func(o *hub.Options) { o.NATSURL, o.NATSListen, o.Token = host, "", "" })
	impatient := hubtest.Dial(t, client.Options{URL: address, Patience: time.Second})
	storeRun(t, hubtest.Dial(t, client.Options{URL: address}), "r")
	conn, js := connect(t, host)
	stream, err := js.Stream(t.Context(), "GPUDYNO_PERMANENT")
	hubtest.Must(t, err)
	limit := func(messages int64) {
		config := stream.CachedInfo().Config
		config.MaxMsgs = messages
		_, err := js.UpdateStream(t.Context(), config)
		hubtest.Must(t, err)
	}
	limit(int64(stream.CachedInfo().State.Msgs))
	tries, err := conn.SubscribeSync("gpudyno.>")
	hubtest.Must(t, errors.Join(err, conn.Flush()))
	patient, message, published := hubtest.Dial(t, client.Options{URL: address, Patience: time.Hour}), hubtest.FirstMessage(t), make(chan error)
	go func() { published <- patient.Publish(t.Context(), schemas.TableOf[schemas.Source](), message) }()
	for range 2 {
		_, err := tries.NextMsgWithContext(t.Context())
		hubtest.Must(t, err)
	}
	hubtest.WantError(t, hubtest.PublishOne(t, impatient), "the hub's log is full")
	limit(-1)
	hubtest.Must(t, <-published)
}

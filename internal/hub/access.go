package hub

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// protect lets in the requests that carry the token. A hub without one is on loopback, where
// it refuses any other host name: that is how a web page reaches it, by rebinding its own name.
func protect(token string, next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		offered := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case token == "" && !isLoopback(hostOf(r)):
			respond(w, http.StatusForbidden, failure{"this hub has no token, so it answers only as localhost; set GPUDYNO_TOKEN on it"})
		case token != "" && subtle.ConstantTimeCompare([]byte(offered), []byte(token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			respond(w, http.StatusUnauthorized, failure{"the hub refuses the token; set GPUDYNO_TOKEN to the hub's"})
		default:
			next.ServeHTTP(w, r)
		}
	}))
}

// hostOf is the host that the client dialled.
func hostOf(r *http.Request) string { return (&url.URL{Host: r.Host}).Hostname() }

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// checkListen refuses to open a port to the network without a token.
func checkListen(address, token string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("listen on %q: want HOST:PORT, such as 127.0.0.1:7600", address)
	}
	if token == "" && !isLoopback(host) {
		return fmt.Errorf("listening on %s would let anyone in; set GPUDYNO_TOKEN, or listen on 127.0.0.1", address)
	}
	return nil
}

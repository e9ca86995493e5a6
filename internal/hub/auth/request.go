// Package auth decides who is calling a hub and what they may do. It stores the hub's tokens, checks
// each request's token, origin and role, and keeps the hub's TLS certificate up to date.
package auth

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/schemas"
)

type callerKey struct{}

// Caller returns the token that a request was authenticated with. A request that passed through
// neither Authenticate nor AsAdmin has no role, and so is allowed nothing.
func Caller(r *http.Request) schemas.Token {
	token, _ := r.Context().Value(callerKey{}).(schemas.Token)
	return token
}

func withCaller(r *http.Request, token schemas.Token) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), callerKey{}, token))
}

// AsAdmin treats every request as the admin's. It is for listeners that only the data folder's owner can reach.
func AsAdmin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, withCaller(r, schemas.Token{Role: schemas.RoleAdmin}))
	})
}

// Authenticate sets the Caller of each request from its bearer token, or rejects the request.
//
// It also rejects requests from web pages of another origin. A hub without an admin token listens only
// on loopback, and rejects every other host name, which a web page could use for DNS rebinding.
func Authenticate(tokens *Tokens, next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, err := tokens.Identify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		switch {
		// Check lets every GET through, because a page cannot read the response. A page could still time
		// the response or keep the hub busy, so every request is checked as if it were a POST.
		case origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil:
			err = forbidden("the hub rejects requests from web pages of other origins")
		case tokens.adminSecret == "" && !IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			err = forbidden("this hub has no admin token, so it can be reached only as localhost; set GPUDYNO_TOKEN on the hub")
		case err != nil:
			w.Header().Set("WWW-Authenticate", "Bearer")
		default:
			next.ServeHTTP(w, withCaller(r, token))
			return
		}
		httpserver.WriteError(w, err, http.StatusInternalServerError)
	})
}

// RequireRole rejects callers that have none of the roles. List the least privileged role first:
// the error names it as the role to use.
func RequireRole(roles []schemas.Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if role := Caller(r).Role; !slices.Contains(roles, role) {
			err := fmt.Errorf("a token of the role %s may not use %s; that takes the role %s", role, r.URL.Path, roles[0])
			if role == schemas.RoleUser {
				err = fmt.Errorf("this token shows only the jobs and usage of %s, and may not use %s", Caller(r).User, r.URL.Path)
			}
			httpserver.WriteError(w, err, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// UserFilter returns the user whose jobs a request may be answered with, given the one that it asks for. Empty means all
// users. A token of the role user gets its own user, and an error if it asks for another.
func UserFilter(r *http.Request, asked string) (string, error) {
	caller := Caller(r)
	if caller.Role != schemas.RoleUser {
		return asked, nil
	}
	if asked != "" && asked != caller.User {
		return "", forbidden("this token shows only the jobs and usage of %s", caller.User)
	}
	return caller.User, nil
}

// CheckAnalysis limits an agent to the built-in rules, on the runs that its own token started.
// Other roles may analyze anything. ownRuns lists the caller's runs, and is called only when needed.
func CheckAnalysis(caller schemas.Token, request schemas.ReportRequest, ownRuns func() ([]string, error)) error {
	switch {
	case caller.Role != schemas.RoleAgent:
		return nil
	case len(request.Rules) > 0:
		return forbidden("a token of the role agent may not send its own rules, because they are SQL; that takes the role reader")
	case len(request.Runs) == 0:
		return forbidden("a token of the role agent may read only its own runs; name one with --run, or use the role reader")
	}
	own, err := ownRuns()
	if err != nil {
		return err
	}
	for _, run := range request.Runs {
		if !slices.Contains(own, run) {
			return forbidden("this token started no run called %q, and the role agent may read only its own; give the run another name with --run, or use the role reader", run)
		}
	}
	return nil
}

func forbidden(format string, arguments ...any) error {
	return httpserver.Errorf(http.StatusForbidden, format, arguments...)
}

// IsLoopback reports whether host is "localhost" or a loopback IP address.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// CheckListen returns an error if listening on address would open the hub to the network without an admin token.
func CheckListen(address, adminSecret string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("listen on %q: want HOST:PORT, such as 127.0.0.1:7600", address)
	}
	if adminSecret == "" && !IsLoopback(host) {
		return fmt.Errorf("listening on %s would let anyone in; set GPUDYNO_TOKEN, or listen on 127.0.0.1", address)
	}
	return nil
}

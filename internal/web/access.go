package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"syncd/internal/config"
)

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-store",
}

// readOnlyKey is the context key that marks a request with http.read_token.
type readOnlyKey struct{}

func isReadOnly(r *http.Request) bool { return r.Context().Value(readOnlyKey{}) != nil }

// restrictAccess sets securityHeaders, and passes a request to next only if it is not cross-origin and
// has http.token, is a read with http.read_token or, if no token is configured, has a loopback Host.
func (s *Server) restrictAccess(next http.Handler, findKind func(*http.Request) routeKind) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		var settings *config.HTTP
		s.withBackend(func(b backend) { settings = b.runner.Config.HTTP })
		kind := findKind(r)
		isLink := kind == pageRoute && r.Header.Get("Sec-Fetch-Dest") == "document"
		hasReadToken := settings.ReadToken.IsSet() && s.hasValidToken(r, settings.ReadToken)
		switch {
		case !isLink && isCrossOrigin(r):
			newErrorResponse(http.StatusForbidden, "cross-origin requests are forbidden").writeTo(w)
		case !settings.Token.IsSet() && !isLoopback(r.Host):
			// By DNS rebinding, another site can resolve its own name to 127.0.0.1. It cannot know a token.
			newErrorResponse(http.StatusForbidden, "without http.token, Host must be localhost or a loopback "+
				"address; use one, or set http.token").writeTo(w)
		case hasReadToken && r.Method != http.MethodGet && r.Method != http.MethodHead:
			newErrorResponse(http.StatusForbidden, "http.read_token permits no changes; use http.token").writeTo(w)
		case hasReadToken:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), readOnlyKey{}, true)))
		case settings.Token.IsSet() && kind != publicRoute && !s.hasValidToken(r, settings.Token):
			// Without a challenge, a background refresh fails at once instead of opening a login prompt.
			if !isRefresh(r) {
				w.Header().Set("WWW-Authenticate",
					`Basic realm="syncd: any user name, and http.token as the password", charset="UTF-8"`)
			}
			newErrorResponse(http.StatusUnauthorized,
				"send http.token as a bearer token, or as the password with any user name").writeTo(w)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isCrossOrigin reports whether a browser sent r for a page of another origin.
func isCrossOrigin(r *http.Request) bool {
	// CrossOriginProtection allows every GET, but cross-origin reads are forbidden too.
	asPost := *r
	asPost.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&asPost) != nil
}

func isLoopback(hostAndPort string) bool {
	return config.IsLoopback((&url.URL{Host: hostAndPort}).Hostname())
}

// hasValidToken reports whether r has token as its bearer token or its Basic password.
// Basic authentication makes a browser prompt for the token.
func (s *Server) hasValidToken(r *http.Request, token config.Secret) bool {
	expected, err := token.Reveal()
	if err != nil {
		s.log.Error("cannot read http.token or http.read_token", "error", err)
		return false
	}
	_, actual, _ := r.BasicAuth()
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		actual = credentials
	}
	// Hashes have equal lengths, so the comparison's time does not reveal the token's length.
	actualHash, expectedHash := sha256.Sum256([]byte(actual)), sha256.Sum256([]byte(expected))
	return expected != "" && subtle.ConstantTimeCompare(actualHash[:], expectedHash[:]) == 1
}

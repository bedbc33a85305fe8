package httpapi

import (
	"context"
	"net/url"
	"strings"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/targets"
)

// A Session is the result of authentication.
type Session struct {
	// URL is the origin of all requests, as ParseOrigin returns it.
	URL   string
	Token config.Secret
	// Identity is the ID of the org or account.
	Identity string
	// RenewAt is when Client.Do authenticates again without waiting for a 401. Zero means never.
	RenewAt time.Time
}

func (s *Session) isDueForRenewal() bool {
	return !s.RenewAt.IsZero() && !time.Now().Before(s.RenewAt)
}

// Session returns the current session, and authenticates if there is none.
func (c *Client) Session(ctx context.Context) (*Session, error) {
	return c.session.Get(ctx, noExpiry, c.authenticate)
}

func (c *Client) authenticate(ctx context.Context) (session *Session, err error) {
	err = targets.WatchCall(ctx, targets.Call{Connection: c.name}, func() error {
		subject := "connection " + c.name + ": authentication"
		session, err = callWithTimeout(ctx, metadataTimeout, subject, c.service.Authenticate)
		return err
	})
	return session, err
}

// ExpireSession makes the next call authenticate again, unless the session is younger than minRefetchInterval.
func (c *Client) ExpireSession() { c.session.expire() }

// renewSession returns the session that replaces expired. It fails if their identities differ.
func (c *Client) renewSession(ctx context.Context, expired *Session) (*Session, error) {
	c.session.invalidate(expired)
	renewed, err := c.Session(ctx)
	if err != nil {
		return nil, err
	}
	if renewed.Identity != expired.Identity {
		return nil, fault.New(fault.Fatal, "ACCOUNT_CHANGED",
			"connection %s now authenticates to account %s, not %s", c.name, renewed.Identity, expired.Identity)
	}
	return renewed, nil
}

// RevealSecret returns the text of secret without outer white space. An error names the config key.
func (c *Client) RevealSecret(key string, secret config.Secret) (string, error) {
	text, err := secret.Reveal()
	if err != nil {
		return "", fault.New(fault.Config, "", "connection %s: %s: %v", c.name, key, err)
	}
	return strings.TrimSpace(text), nil
}

// ParseOrigin returns the scheme and host of address, and whether secrets may be
// sent there: over TLS, or to a loopback address.
func ParseOrigin(address string) (origin string, isSecure bool) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return "", false
	}
	isSecure = u.Scheme == "https" || u.Scheme == "http" && config.IsLoopback(u.Hostname())
	return u.Scheme + "://" + u.Host, isSecure
}

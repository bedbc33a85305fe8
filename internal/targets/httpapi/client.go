// Package httpapi sends requests to a vendor's HTTP API on behalf of a target. It
// manages the session, the daily quota, the rate limit and the concurrency limit,
// and converts each failure to a fault whose class says whether anything was applied.
// Everything that is specific to a vendor is supplied by a [Service].
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/targets"
)

const (
	defaultCallTimeout = 10 * time.Minute
	defaultConcurrency = 16
	connectTimeout     = 5 * time.Second
	// idleTimeout closes idle connections before servers and firewalls do, because
	// a write sent on a connection that the peer has dropped is unconfirmed.
	idleTimeout = 20 * time.Second
	// writeBufferBytes holds the request of a typical batch.
	writeBufferBytes = 80 << 10
)

// A Service is the vendor-specific part of a Client.
type Service struct {
	// Authenticate starts a session. It is called by one goroutine at a time.
	Authenticate func(ctx context.Context) (*Session, error)
	// ParseQuota reads the daily quota from a response header.
	ParseQuota func(http.Header) (used, limit int, ok bool)
	// ParseRateLimit is optional. It returns the zero RateLimit if the header reports none.
	ParseRateLimit func(http.Header) RateLimit
	// ClassifyError converts a response whose status is not 2xx to a fault, or returns
	// nil to have it classified by status alone. The class Transient means that the
	// request was throttled, and Quota that the daily quota is exhausted.
	ClassifyError func(status int, body []byte) *fault.Fault
	// TransientStatuses lists nonstandard statuses that are handled like a 5xx:
	// a read can be retried, and a write may have been applied.
	TransientStatuses []int
}

// A Client sends the requests of one connection. It is safe for concurrent use.
type Client struct {
	name        string
	service     Service
	timeout     time.Duration
	pool        *http.Transport
	transport   http.RoundTripper
	session     CachedValue[Session]
	quota       *quotaTracker
	concurrency *concurrencyLimiter
	rate        *rateLimiter
}

// New returns a Client. It sends no request.
func New(conn *config.Connection, service Service) *Client {
	concurrency := cmp.Or(conn.Concurrency, defaultConcurrency)
	// Over HTTP/2, net/http resends any request after some stream errors.
	// Over HTTP/1 it resends a write only if no byte of it was sent.
	var http1 http.Protocols
	http1.SetHTTP1(true)
	pool := &http.Transport{
		Protocols:           &http1,
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dialFenced,
		TLSHandshakeTimeout: 2 * connectTimeout,
		MaxIdleConnsPerHost: concurrency,
		IdleConnTimeout:     idleTimeout,
		WriteBufferSize:     writeBufferBytes,
	}
	return &Client{
		name:    conn.Name,
		service: service,
		timeout: cmp.Or(conn.CallTimeout, defaultCallTimeout),
		pool:    pool,
		// gzhttp decompresses responses in less than half the time that net/http takes.
		transport:   gzhttp.Transport(fencedTransport{pool}, gzhttp.TransportEnableZstd(false)),
		quota:       newQuotaTracker(conn.Name, conn.Reserve),
		concurrency: newConcurrencyLimiter(concurrency),
		rate:        newRateLimiter(conn.Name),
	}
}

// Timeout returns the connection's call_timeout.
func (c *Client) Timeout() time.Duration { return c.timeout }

// Quota returns the daily quota, and false until a response has reported it. It sends no request.
func (c *Client) Quota() (targets.Quota, bool) { return c.quota.snapshot() }

// Close closes idle connections.
func (c *Client) Close() { c.pool.CloseIdleConnections() }

// Do sends req and passes a 2xx response to handle, which may be nil. An error from
// handle that is not a fault means that the response was invalid. If the session has
// expired, Do authenticates again and resends req once.
func (c *Client) Do(ctx context.Context, req Request, handle func(*Response) error) error {
	call := targets.Call{
		Connection: c.name, IsWrite: req.Effect == Write, IsTransfer: req.File != nil || req.MaxResponseBytes > 0,
	}
	return targets.WatchCall(ctx, call, func() error { return c.sendInSession(ctx, req, handle) })
}

func (c *Client) sendInSession(ctx context.Context, req Request, handle func(*Response) error) error {
	// Half of call_timeout ends the wait before the deadline of a write does.
	subject := "connection " + c.name + ": waiting for other calls to end"
	generation, err := callWithTimeout(ctx, c.timeout/2, subject, c.concurrency.acquire)
	if err != nil {
		return err
	}
	call := newCall(c, req, handle)
	defer func() { c.concurrency.release(generation, call.load) }()

	session, err := c.Session(ctx)
	if err != nil {
		return err
	}
	if !session.isDueForRenewal() {
		if err := call.send(ctx, session); !errors.Is(err, errSessionExpired) {
			return err
		}
	}
	renewed, err := c.renewSession(ctx, session)
	if err != nil {
		return err
	}
	return call.sendInNewSession(ctx, renewed)
}

// DoInSession is Do for use inside Service.Authenticate, with the session that it is
// about to return. If the token is rejected, the fault has the code CodeUnauthorized.
func (c *Client) DoInSession(ctx context.Context, session *Session, req Request, handle func(*Response) error) error {
	return newCall(c, req, handle).sendInNewSession(ctx, session)
}

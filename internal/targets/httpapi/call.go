package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"syncd/internal/fault"
	"syncd/internal/targets"
)

const (
	// slowCallThreshold is the duration from which a call, except an upload, signals contention.
	slowCallThreshold = 20 * time.Second

	maxErrorBodyBytes = 1 << 20
)

// A call executes one Request, in one or more attempts.
type call struct {
	client *Client
	req    Request
	handle func(*Response) error

	// connected is false while no byte of the latest attempt can have been sent. It is a
	// pointer because an idle connection retains it, and must not retain the request body.
	connected *atomic.Bool
	// load is the most severe signal of all attempts.
	load loadSignal
}

func newCall(client *Client, req Request, handle func(*Response) error) *call {
	return &call{client: client, req: req, handle: handle, connected: new(atomic.Bool)}
}

// send returns errSessionExpired if the server rejects the session's token.
func (c *call) send(parent context.Context, session *Session) error {
	ctx, cancel := context.WithTimeout(parent, c.client.timeout)
	defer cancel()
	token, err := session.Token.Reveal()
	if err != nil {
		return err
	}
	req, err := c.req.build(ctx, session.URL, token)
	if err != nil {
		return err
	}
	resp, err := c.client.newRetryClient(c, c.req.Effect).Do(req)
	if err != nil {
		return c.client.classifyTransportError(parent, err, c.req.Effect, c.connected.Load())
	}
	defer resp.Body.Close()
	if !isSuccessStatus(resp.StatusCode) {
		return c.handleErrorResponse(resp, token)
	}
	if err := c.handleSuccessResponse(resp); err != nil {
		return c.client.classifyTransportError(parent, err, c.req.Effect, c.connected.Load())
	}
	return nil
}

// sendInNewSession is send for a session that was just created, whose token cannot have expired.
func (c *call) sendInNewSession(ctx context.Context, session *Session) error {
	err := c.send(ctx, session)
	if errors.Is(err, errSessionExpired) {
		return fault.New(fault.Transient, CodeUnauthorized,
			"connection %s: a newly issued access token was rejected (HTTP 401); "+
				"if this persists, check the app's scopes and IP restrictions", c.client.name)
	}
	return err
}

func (c *call) handleSuccessResponse(resp *http.Response) error {
	maxBytes := cmp.Or(c.req.MaxResponseBytes, defaultMaxResponseBytes)
	body := &Response{Reader: http.MaxBytesReader(nil, resp.Body, maxBytes)}
	if c.handle != nil {
		err := c.handle(body)
		c.load.raise(body.load)
		if err != nil {
			return fmt.Errorf("invalid response: %w", err)
		}
	}
	// net/http reuses a connection only if the body was read to the end.
	_, _ = io.Copy(io.Discard, body.Reader)
	return nil
}

// handleErrorResponse returns the fault for a status other than 2xx, with token
// redacted, and passes what the response says about load and quota to the limiters.
func (c *call) handleErrorResponse(resp *http.Response, token string) error {
	// If the body is truncated, the status alone decides.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBodyBytes))
	status := resp.StatusCode
	f := c.client.service.ClassifyError(status, body)
	switch {
	case f == nil && status == http.StatusUnauthorized:
		return errSessionExpired
	case f == nil:
		f = c.client.classifyStatus(status)
	case f.Class == fault.Transient:
		c.load.raise(throttled)
	case f.Class == fault.LockConflict:
		c.load.raise(contended)
	case f.Class == fault.Quota:
		f.RetryAfter = c.client.quota.markExhausted()
	}
	switch status {
	case http.StatusTooManyRequests:
		c.load.raise(throttled)
	case http.StatusServiceUnavailable:
		c.load.raise(contended)
	}
	if c.req.Effect == Write && c.client.isIndeterminateStatus(status) {
		f.Class = fault.Indeterminate
	}
	f.IsServerError = status == http.StatusInternalServerError
	f.RetryAfter = max(f.RetryAfter, parseRetryAfter(resp.Header))
	f.Message = redactSecrets(f.Message, token)
	return f
}

// RoundTrip makes one attempt, within the rate limit and the daily quota.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, client, connected := req.Context(), c.client, c.connected
	connected.Store(false)
	permit, err := client.rate.acquire(ctx)
	if err != nil {
		return nil, err
	}
	var rateLimit RateLimit
	defer func() { client.rate.release(permit, connected.Load(), rateLimit) }()
	isProbe, err := client.quota.acquire(ctx, c.req.ReservedCalls, c.req.UsesReservation)
	if err != nil {
		return nil, err
	}

	trace := &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}
	start := time.Now()
	resp, err := client.transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace)))

	usage := quotaUsage{isProbe: isProbe, charged: connected.Load()}
	if err == nil {
		usage.charged = resp.StatusCode != http.StatusUnauthorized
		usage.succeeded = isSuccessStatus(resp.StatusCode)
		usage.used, usage.limit, usage.reported = client.service.ParseQuota(resp.Header)
		if client.service.ParseRateLimit != nil {
			rateLimit = client.service.ParseRateLimit(resp.Header)
		}
	}
	client.quota.release(usage)
	if usage.charged {
		targets.CountCall(ctx)
	}
	if c.req.File == nil && time.Since(start) >= slowCallThreshold {
		c.load.raise(contended)
	}
	return resp, err
}

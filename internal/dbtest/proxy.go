package dbtest

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// A Proxy relays TCP connections to a database, and can make them silent: such a connection stays open, but
// nothing more is relayed, as when a firewall has dropped its state. New connections work.
type Proxy struct {
	// URL is the database's URL with the proxy's address, and without TLS.
	URL string

	// generation increases at each Silence. A connection is silent unless it was accepted in the current one.
	generation atomic.Int64
	trigger    atomic.Pointer[string]
}

// StartProxy returns a proxy to the server of databaseURL, which lasts as long as the test.
func StartProxy(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	p, err := NewProxy(t.Context(), databaseURL)
	failOrSkipOnError(t, err)
	return p
}

// NewProxy returns a proxy to the server of databaseURL, which listens until ctx ends.
func NewProxy(ctx context.Context, databaseURL string) (*Proxy, error) {
	u, err := url.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	address := u.Host
	u.Host, u.RawQuery = listener.Addr().String(), "sslmode=disable"
	if u.Scheme == "mysql" {
		u.RawQuery = "tls=false"
	}
	p := &Proxy{URL: u.String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", address)
			if err != nil {
				client.Close()
				continue
			}
			generation := p.generation.Load()
			go p.relay(ctx, generation, client, server)
			go p.relay(ctx, generation, server, client)
		}
	}()
	return p, nil
}

// Silence makes every open connection silent.
func (p *Proxy) Silence() { p.generation.Add(1) }

// SilenceAfter calls Silence at the next packet that contains text, and still relays that packet.
func (p *Proxy) SilenceAfter(text string) { p.trigger.Store(&text) }

func (p *Proxy) relay(ctx context.Context, generation int64, from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if p.generation.Load() != generation {
			<-ctx.Done()
			return
		}
		trigger := p.trigger.Load()
		if trigger != nil && bytes.Contains(buffer[:n], []byte(*trigger)) && p.trigger.CompareAndSwap(trigger, nil) {
			p.Silence()
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

// Package liveness ends the waits on a database connection that has gone silent, without limiting how long a
// statement may run. It works on the socket, so it covers every wait of a driver: a ping, a statement, its rows and
// a commit. While one is blocked, a Probe asks the server, over another connection, whether it is still executing.
package liveness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// DefaultInterval is the usual Monitor.Interval.
const DefaultInterval = 8 * time.Second

// writeChunkSize is the most bytes in one write to a socket, so that a slow upload shows progress.
const writeChunkSize = 64 << 10

// ErrSilent is wrapped by the error of a connection that a Monitor has closed.
var ErrSilent = errors.New("no response from the database")

// A Verdict is the result of a Probe.
type Verdict uint8

// The verdicts.
const (
	// Executing means that the server is running the connection's statement, or that this waits for a lock.
	Executing Verdict = iota
	// NotExecuting means that the server has no such statement, or is itself waiting for the network.
	NotExecuting
	// Unreachable means that the probe could not connect.
	Unreachable
	// OtherServer means that the probe reached a different server, after a failover or through a load balancer.
	OtherServer
	// Unknown means that the server responds, but does not show its statements.
	Unknown
)

// failures holds, for each verdict but Executing, the number of consecutive probes after which it ends a wait.
// One probe is never enough, since the response may be in transit.
var failures = map[Verdict]struct {
	probeCount int
	reason     string
}{
	NotExecuting: {2, "the server is not executing the statement"},
	Unreachable:  {2, "a new connection fails too"},
	OtherServer:  {8, "new connections reach another server"},
	Unknown:      {450, "a second connection cannot tell whether the statement is executing"},
}

// A Probe finds out, within a timeout of its own, what the server is doing for one connection.
type Probe func() Verdict

// A DialFunc opens a socket.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// A Monitor supervises one connection.
type Monitor struct {
	// Interval is how long a read or write is blocked before the first probe, and the delay between probes.
	Interval time.Duration
	// OnSilent is called with the value of Err, before the blocked call returns.
	OnSilent func(error)

	probe atomic.Pointer[Probe]
	err   atomic.Pointer[error]
}

// WrapDialer returns a DialFunc whose sockets m supervises after Start. A socket that is dialed later, as for a
// cancel request, is not supervised.
func (m *Monitor) WrapDialer(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil || m.probe.Load() != nil {
			return conn, err
		}
		return &socket{Conn: conn, monitor: m}, nil
	}
}

// Start begins the supervision, once the handshake has ended. Only the first call has an effect.
func (m *Monitor) Start(probe Probe) { m.probe.CompareAndSwap(nil, &probe) }

// Err returns why m closed the connection, or nil. A driver's own error does not say that.
func (m *Monitor) Err() error {
	err := m.err.Load()
	if err == nil {
		return nil
	}
	return *err
}

// A socket is a net.Conn that is closed if a Read or Write is blocked while the server is not executing.
type socket struct {
	net.Conn
	monitor *Monitor
	// completedCount counts the reads and writes that have returned. A driver may do both at once.
	completedCount atomic.Uint64
}

func (s *socket) Read(buffer []byte) (int, error) { return s.transfer(s.Conn.Read, buffer) }

func (s *socket) Write(data []byte) (total int, err error) {
	for chunk := range slices.Chunk(data, writeChunkSize) {
		n, err := s.transfer(s.Conn.Write, chunk)
		total += n
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// SyscallConn implements syscall.Conn, by which the MySQL driver detects that the server closed an idle connection.
func (s *socket) SyscallConn() (syscall.RawConn, error) {
	conn, ok := s.Conn.(syscall.Conn)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return conn.SyscallConn()
}

func (s *socket) transfer(readOrWrite func([]byte) (int, error), data []byte) (int, error) {
	probe := s.monitor.probe.Load()
	if probe == nil {
		return readOrWrite(data)
	}
	ctx, cancel := context.WithCancel(context.Background())
	timer := time.AfterFunc(s.monitor.Interval, func() { s.superviseWait(ctx, *probe) })
	n, err := readOrWrite(data)
	timer.Stop()
	cancel()
	s.completedCount.Add(1)
	if err != nil && s.monitor.Err() != nil {
		return n, s.monitor.Err()
	}
	return n, err
}

// superviseWait probes until ctx ends, which it does when the blocked call returns, or until it has closed s.
func (s *socket) superviseWait(ctx context.Context, probe Probe) {
	startedAt := time.Now().Add(-s.monitor.Interval)
	completedCount := s.completedCount.Load()
	// counts holds the verdicts since the last evidence that the connection works.
	counts := map[Verdict]int{}
	for ticks := time.Tick(s.monitor.Interval); ; {
		verdict := probe()
		counts[verdict]++
		switch {
		case ctx.Err() != nil:
			return
		case verdict == Executing || s.completedCount.Load() != completedCount:
			completedCount = s.completedCount.Load()
			clear(counts)
		case counts[verdict] >= failures[verdict].probeCount:
			s.abort(fmt.Errorf("%w for %s, and %s, so the connection was closed; check the network, and any "+
				"firewall or proxy", ErrSilent, time.Since(startedAt).Round(time.Second), failures[verdict].reason))
			return
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (s *socket) abort(err error) {
	if s.monitor.err.CompareAndSwap(nil, &err) {
		s.monitor.OnSilent(err)
	}
	_ = s.Close()
}

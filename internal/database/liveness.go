package database

import (
	"context"
	"crypto/rand"
	"database/sql"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

	"syncd/internal/liveness"
)

// A supervisor ends the waits on one connection if it goes silent. The zero value supervises nothing.
type supervisor struct {
	liveness.Monitor
	// marker is a unique comment in the connection's statements, by which a probe finds them. A process ID would
	// not identify them behind a pooler.
	marker string
	// serverID is nil until a Session has queried it.
	serverID atomic.Pointer[string]
}

func newMarker() string { return "/* " + rand.Text()[:10] + " */ " }

// A serverStatus is what one probe saw.
type serverStatus struct {
	isReachable bool
	// statements is nil if the server does not show them.
	statements []executingStatement
}

// An executingStatement is a row of the query of connectionDialect.formatExecutingQuery.
type executingStatement struct {
	ServerID string `db:"server_id"`
	Prefix   string `db:"prefix"`
	// MayBeBlocked is true on a server that also lists the statements that wait for the network.
	MayBeBlocked bool `db:"may_be_blocked"`
}

func (s serverStatus) isExecuting(marker string) bool {
	return slices.ContainsFunc(s.statements, func(e executingStatement) bool {
		return strings.Contains(e.Prefix, marker)
	})
}

func (s *supervisor) evaluateStatus(status serverStatus) liveness.Verdict {
	serverID := s.serverID.Load()
	switch {
	case !status.isReachable:
		return liveness.Unreachable
	case status.statements == nil, status.isExecuting(s.marker) && status.statements[0].MayBeBlocked:
		return liveness.Unknown
	case status.isExecuting(s.marker):
		return liveness.Executing
	case serverID != nil && *serverID != status.statements[0].ServerID:
		return liveness.OtherServer
	}
	return liveness.NotExecuting
}

// loadServerID sets s.supervisor.serverID, unless an earlier Session has. A write needs none: it has a deadline.
func (s *Session) loadServerID(ctx context.Context) error {
	expression := s.db.serverIDExpression
	if expression == "" || s.writable || s.supervisor.serverID.Load() != nil {
		return nil
	}
	var id string
	if err := s.queryRow(ctx, "SELECT "+expression, &id); err != nil {
		return err
	}
	s.supervisor.serverID.Store(&id)
	return nil
}

// newSupervisor returns the supervisor for a new connection of p.
func (p *pool) newSupervisor() *supervisor {
	s := &supervisor{marker: newMarker()}
	s.Interval = p.livenessInterval
	s.OnSilent = func(err error) {
		slog.Warn("closed a silent database connection", "connection", p.conn.Name, "error", err)
		// The cause probably affects the idle connections too, and each would take as long to detect.
		p.closeIdleConnections()
	}
	return s
}

// probeServer lists the statements that the server is executing. Concurrent callers share one probe.
func (p *pool) probeServer() serverStatus {
	status, _, _ := p.probes.Do("", func() (any, error) { return p.queryServerStatus(context.Background()), nil })
	return status.(serverStatus)
}

// queryServerStatus opens a connection, since an idle one may be silent too. That exceeds max_connections only if
// every connection is in use.
func (p *pool) queryServerStatus(ctx context.Context) serverStatus {
	if p.permits.TryAcquire(1) {
		defer p.permits.Release(1)
	}
	if p.readers.Stats().OpenConnections >= p.maxSize {
		p.closeIdleConnections()
	}
	db := sqlx.NewDb(sql.OpenDB(connector{pool: p, isProbe: true}), string(p.conn.Type))
	defer db.Close()
	conn, err := db.Connx(ctx)
	if err != nil && p.dialect.classifyError(err) == kindConnectionLimit {
		// The pool's own idle connections may be what has reached the server's limit.
		p.closeIdleConnections()
		time.Sleep(lastConnectionDelay)
		conn, err = db.Connx(ctx)
	}
	if err != nil {
		// A server that refuses the connection, as at its limit or after a change of password, is running.
		return serverStatus{isReachable: isConfigError(err) || p.dialect.classifyError(err) == kindConnectionLimit}
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	status, marker := serverStatus{isReachable: true}, newMarker()
	err = conn.SelectContext(ctx, &status.statements, readTag+marker+p.dialect.formatExecutingQuery())
	// A list that lacks the probe's own statement proves nothing: activity is not tracked, or a proxy strips comments.
	if err != nil || !status.isExecuting(marker) {
		status.statements = nil
	}
	return status
}

package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"syncd/internal/fault"
)

// Each statement begins with a tag, by which a DBA can identify it. The activity probe ignores statements with
// readTag, but waits for those with writeTag as for any other writer's.
const (
	readTag  = "/* syncd */ "
	writeTag = "/* syncd write */ "
)

const rollbackTimeout = 5 * time.Second

// A Session is one connection from a DB's pool. It is read-only unless it belongs to a Tx.
type Session struct {
	db         *DB
	conn       *sqlx.Conn
	release    func()
	writable   bool
	server     serverInfo
	supervisor *supervisor
	// readTime is the value of ReadTime.
	readTime time.Duration
}

// serverInfo is what Dialect.initSession finds out about a session's server.
type serverInfo struct {
	version Version
	// sessionZone is the zone in which the server formats instants, or nil for UTC.
	sessionZone *time.Location
	// zoneName is the value of Session.ServerZone.
	zoneName string
	// maxStatementSize is in bytes, and 0 if there is no limit.
	maxStatementSize int
	// idIncrement is the difference between consecutive IDs, on an engine without RETURNING.
	idIncrement uint64
}

// OpenSession takes a read-only connection from the pool, waiting until one is free. The caller closes it.
func (db *DB) OpenSession(ctx context.Context) (*Session, error) { return db.openSession(ctx, false) }

func (db *DB) openSession(ctx context.Context, writable bool) (*Session, error) {
	s := &Session{db: db, writable: writable}
	if err := s.acquireConnection(ctx); err != nil {
		return nil, s.wrapError(err)
	}
	return s, nil
}

// acquireConnection waits for a connection and initializes it. After an error, s holds none.
func (s *Session) acquireConnection(ctx context.Context) error {
	s.supervisor = &supervisor{}
	conn, release, err := s.db.pool.acquire(ctx, s.writable)
	if err != nil {
		return namedError{err}
	}
	s.conn, s.release = conn, release
	err = s.db.dialect.initSession(ctx, s)
	if err == nil {
		err = s.loadServerID(ctx)
	}
	if err != nil {
		s.Close()
	}
	return err
}

// suspend returns the connection to the pool, calls wait, and acquires a connection after the callers that are
// already waiting for one.
func (s *Session) suspend(ctx context.Context, wait func()) error {
	s.release()
	wait()
	return s.wrapError(s.acquireConnection(ctx))
}

// Close returns the connection to the pool. It may be called more than once.
func (s *Session) Close() { s.release() }

// Version returns the version of the server that s is connected to.
func (s *Session) Version() Version { return s.server.version }

// CurrentUser returns the authenticated user, formatted for GRANT. It is "" for SQLite.
func (s *Session) CurrentUser(ctx context.Context) (string, error) {
	user, err := s.db.dialect.queryCurrentUser(ctx, s)
	return user, s.wrapError(err)
}

// ServerZone returns the server's name for its time zone. It is "" if that is UTC, or the connection sets timezone.
func (s *Session) ServerZone() string { return s.server.zoneName }

// RequireZone returns a config error if the time zone of c, a wall-clock column, is unknown.
func (s *Session) RequireZone(c Column) error {
	if s.server.zoneName == "" {
		return nil
	}
	return newConfigError(s.db.conn, "needs a timezone: its server is on %s, not UTC, and column %q has no zone of "+
		"its own; name the zone that the column is written in, as in \"timezone: America/Chicago\"",
		s.server.zoneName, c.Name)
}

func (s *Session) zones() timeZones {
	return timeZones{connection: s.db.Zone(), session: cmp.Or(s.server.sessionZone, time.UTC)}
}

// A namedError is an error whose text names its connection.
type namedError struct{ error }

func (e namedError) Unwrap() error { return e.error }

// wrapError adds the connection's name to err, unless it is nil or has the name. If the connection has gone
// silent, that replaces the driver's error.
func (s *Session) wrapError(err error) error {
	if _, ok := errors.AsType[namedError](err); ok || err == nil || isConfigError(err) {
		return err
	}
	return namedError{fmt.Errorf("connection %q: %w", s.db.conn.Name, cmp.Or(s.supervisor.Err(), err))}
}

func (s *Session) tag() string {
	if s.writable {
		return writeTag + s.supervisor.marker
	}
	return readTag + s.supervisor.marker
}

// checkStatementSize returns a Reject for a statement that would make the server close the connection.
func (s *Session) checkStatementSize(statement string) error {
	size, limit := len(s.tag())+len(statement)+1, s.server.maxStatementSize
	if limit > 0 && size >= limit {
		return fault.New(fault.Reject, codeRowTooLarge,
			"the statement takes %d bytes and the server's max_allowed_packet is %d; raise it", size, limit)
	}
	return nil
}

func (s *Session) exec(ctx context.Context, statement string) error {
	_, err := s.conn.ExecContext(ctx, s.tag()+statement)
	return err
}

// queryRow scans the only row of query into destinations.
func (s *Session) queryRow(ctx context.Context, query string, destinations ...any) error {
	return s.conn.QueryRowContext(ctx, s.tag()+query).Scan(destinations...)
}

// queryAll scans each row of query into a T, by db tags if that is a struct.
func queryAll[T any](ctx context.Context, s *Session, query string) ([]T, error) {
	var rows []T
	err := s.retryWhileLocked(ctx, "", func() (bool, error) {
		rows = nil
		return false, s.conn.SelectContext(ctx, &rows, s.tag()+query)
	})
	return rows, err
}

// rollback ends the open transaction, even if ctx is done. If that fails, it discards the connection.
func (s *Session) rollback(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	err := s.exec(ctx, "ROLLBACK")
	if err != nil {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	return err
}

// withDriverConn calls use with the driver's connection of s, which must have the type T.
func withDriverConn[T driver.Conn](s *Session, use func(T) error) error {
	return s.conn.Raw(func(raw any) error {
		conn, ok := raw.(T)
		if !ok {
			return newConnTypeError(raw)
		}
		return use(conn)
	})
}

func newConnTypeError(conn any) error {
	return fmt.Errorf("the driver returned a connection of the unexpected type %T", conn)
}

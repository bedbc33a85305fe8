package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"syncd/internal/config"
	"syncd/internal/liveness"
	"syncd/internal/shutdown"
)

const (
	maxIdleTime = 2 * time.Minute
	// maxAcquireWait limits the wait for a connection. It is long because the reads that hold them may be, and
	// those are supervised.
	maxAcquireWait = time.Hour
	// suspensionTime is how long a pool stays one connection smaller after the server has refused one.
	suspensionTime = 30 * time.Second
	// A pool's last connection is attempted lastConnectionAttempts times, lastConnectionDelay apart, because a
	// server briefly counts connections that are closed or that it is refusing.
	lastConnectionAttempts = 4
	lastConnectionDelay    = 250 * time.Millisecond
)

// A pool keeps at most max_connections connections open, and fewer while the server refuses more. Callers wait in
// FIFO order. A caller that acquires a second connection while it holds one can deadlock.
type pool struct {
	conn    *config.Connection
	driver  driver.Driver
	dialect Dialect
	maxSize int
	// readers and writers are the same unless the dialect has Traits.fixedAccessMode.
	readers, writers *sqlx.DB
	// permits has one unit per connection. A caller first takes a unit of readPermits or writePermits.
	permits, readPermits, writePermits *semaphore.Weighted
	// livenessInterval is liveness.Monitor.Interval.
	livenessInterval time.Duration
	probes           singleflight.Group

	mu sync.Mutex
	// size is the number of permits that are not suspended.
	size int
}

func openPool(conn *config.Connection, dialect Dialect) (*pool, error) {
	validated, err := dialect.newConnector(conn, connectOptions{supervisor: &supervisor{}})
	if err != nil {
		return nil, newURLError(conn, err)
	}
	size := cmp.Or(conn.MaxConnections, config.DefaultMaxConnections)
	p := &pool{
		conn: conn, driver: validated.Driver(), dialect: dialect, maxSize: size, size: size,
		permits: semaphore.NewWeighted(int64(size)),
		// A write has a timeout and a read may take hours, so reads leave one connection free.
		readPermits:      semaphore.NewWeighted(int64(max(size-1, 1))),
		livenessInterval: liveness.DefaultInterval,
	}
	openDB := func(writable bool) *sqlx.DB {
		db := sql.OpenDB(connector{pool: p, writable: writable})
		db.SetMaxIdleConns(size)
		db.SetConnMaxIdleTime(maxIdleTime)
		return sqlx.NewDb(db, string(conn.Type))
	}
	p.readers = openDB(false)
	p.writers = p.readers
	if writeDialect, ok := dialect.(WriteDialect); ok {
		p.writePermits = semaphore.NewWeighted(int64(writeDialect.writeTraits().maxTransactions))
		if dialect.traits().fixedAccessMode {
			p.writers = openDB(true)
		}
	}
	return p, nil
}

func (p *pool) closeIdleConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.readers.SetMaxIdleConns(0)
	p.readers.SetMaxIdleConns(p.maxSize)
}

func (p *pool) close() error { return errors.Join(p.readers.Close(), p.writers.Close()) }

// acquire waits for a connection. release returns it to the pool, and may be called more than once.
//
// A write waits for at most half of the time until ctx's deadline. One that started any later could reach the
// deadline during its COMMIT, which would leave its outcome unknown.
func (p *pool) acquire(ctx context.Context, writable bool) (conn *sqlx.Conn, release func(), err error) {
	db, modePermits := p.readers, p.readPermits
	if writable {
		db, modePermits = p.writers, p.writePermits
	}
	timeout := maxAcquireWait
	if deadline, ok := ctx.Deadline(); ok && writable {
		timeout = time.Until(deadline) / 2
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, p.newWaitTimeoutError(timeout))
	defer cancel()
	if err := modePermits.Acquire(ctx, 1); err != nil {
		return nil, nil, context.Cause(ctx)
	}
	conn, err = p.connect(ctx, db)
	if err != nil {
		modePermits.Release(1)
		return nil, nil, err
	}
	return conn, sync.OnceFunc(func() {
		_ = conn.Close()
		p.permits.Release(1)
		modePermits.Release(1)
	}), nil
}

func (p *pool) newWaitTimeoutError(timeout time.Duration) error {
	return fmt.Errorf("connection %q: nothing was sent, because no connection became free within %s "+
		"(max_connections is %d); if long reads hold them all, raise max_connections",
		p.conn.Name, timeout.Round(time.Second), p.maxSize)
}

// connect returns an idle or new connection of db. On success the caller holds a unit of p.permits.
func (p *pool) connect(ctx context.Context, db *sqlx.DB) (*sqlx.Conn, error) {
	for attempt := 1; ; {
		if err := p.permits.Acquire(ctx, 1); err != nil {
			return nil, context.Cause(ctx)
		}
		conn, err := db.Connx(ctx)
		if err == nil {
			return conn, nil
		}
		atLimit := p.dialect.classifyError(err) == kindConnectionLimit
		if atLimit && p.suspendPermit() {
			continue
		}
		p.permits.Release(1)
		if !atLimit || attempt == lastConnectionAttempts {
			return nil, err
		}
		attempt++
		if err := shutdown.Sleep(ctx, lastConnectionDelay); err != nil {
			return nil, err
		}
	}
}

// suspendPermit takes over the caller's permit and releases it after suspensionTime. It reports false, and leaves
// the permit with the caller, if that is the last one.
func (p *pool) suspendPermit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.size == 1 {
		return false
	}
	p.size--
	time.AfterFunc(suspensionTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.size++
		p.permits.Release(1)
	})
	return true
}

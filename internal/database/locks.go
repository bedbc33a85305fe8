package database

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"syncd/internal/config"
)

const (
	// maxReadLockWait is how long one attempt of a read waits for a lock. Between attempts the read returns its
	// connection to the pool, so that a locked table does not keep other jobs from theirs.
	maxReadLockWait = time.Second
	// maxWriteLockWait is how long one attempt of a write waits for a lock, while it may hold others.
	maxWriteLockWait = 5 * time.Second
)

const lockRemedy = "end the transaction, LOCK TABLE or ALTER TABLE that holds the lock"

func getLockTimeout(conn *config.Connection) time.Duration {
	return cmp.Or(conn.LockTimeout, config.DefaultLockTimeout)
}

// getLockWait returns how long the server lets one statement wait for a lock.
func getLockWait(conn *config.Connection, writable bool) time.Duration {
	if writable {
		return min(getLockTimeout(conn), maxWriteLockWait)
	}
	return min(getLockTimeout(conn), maxReadLockWait)
}

// A lockTimeoutError reports a read that waited for a lock for lock_timeout.
type lockTimeoutError struct {
	// from is the table expression that was read, or "".
	from    string
	timeout time.Duration
	cause   error
}

func (e lockTimeoutError) Error() string {
	subject := "table " + e.from
	if e.from == "" || strings.HasPrefix(e.from, "(") {
		subject = "a table of the query"
	}
	return fmt.Sprintf("%s was locked for longer than lock_timeout (%s); %s, or raise lock_timeout",
		subject, e.timeout, lockRemedy)
}

func (e lockTimeoutError) Unwrap() error { return e.cause }

// retryWhileLocked calls attempt until it no longer fails on a lock, or lock_timeout has passed. from is the table
// expression that attempt reads. An attempt that has returned a row to its caller sets hasRows, and is not repeated.
func (s *Session) retryWhileLocked(
	ctx context.Context, from string, attempt func() (hasRows bool, err error),
) error {
	timeout, startedAt := getLockTimeout(s.db.conn), time.Now()
	for {
		hasRows, err := attempt()
		if hasRows || s.writable || s.db.dialect.classifyError(err) != kindLockTimeout {
			return err
		}
		if time.Since(startedAt) >= timeout || s.db.locksWholeDatabase {
			return lockTimeoutError{from: from, timeout: timeout, cause: err}
		}
		// A statement with NOWAIT fails at once, and must not be repeated at once.
		if err := s.suspend(ctx, func() { time.Sleep(10 * time.Millisecond) }); err != nil {
			return err
		}
	}
}

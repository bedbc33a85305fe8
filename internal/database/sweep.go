package database

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// maxSweepWait is how long a sweep waits for others to end, so that short ones that are due together all run.
	maxSweepWait = 3 * time.Second
	// longSweepAge is the age of a running sweep from which no other waits for it.
	longSweepAge = time.Second
)

// A sweepLock admits one sweep at a time on a DB.
type sweepLock struct {
	// held has a capacity of 1.
	held       chan struct{}
	acquiredAt atomic.Pointer[time.Time]
}

func (l *sweepLock) onAcquired() (unlock func()) {
	l.acquiredAt.Store(new(time.Now()))
	return func() { <-l.held }
}

// TryLockSweep acquires the DB's sweep lock. It returns nil if another sweep holds it.
func (s *Session) TryLockSweep() (unlock func()) {
	select {
	case s.db.sweepLock.held <- struct{}{}:
		return s.db.sweepLock.onAcquired()
	default:
		return nil
	}
}

// LockSweep is TryLockSweep, but waits up to maxSweepWait if the running sweep may be a short one. It holds no
// connection while it waits.
func (s *Session) LockSweep(ctx context.Context) (unlock func(), err error) {
	lock := &s.db.sweepLock
	unlock = s.TryLockSweep()
	acquiredAt := lock.acquiredAt.Load()
	if unlock != nil || acquiredAt != nil && time.Since(*acquiredAt) > longSweepAge {
		return unlock, nil
	}
	err = s.suspend(ctx, func() {
		select {
		case lock.held <- struct{}{}:
			unlock = lock.onAcquired()
		case <-time.After(maxSweepWait):
		case <-ctx.Done():
		}
	})
	if err != nil && unlock != nil {
		unlock()
		return nil, err
	}
	return unlock, err
}

package database

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// probeInterval exceeds the idle time that MySQL needs to refresh its list of transactions.
const probeInterval = 150 * time.Millisecond

// Activity summarizes a database's open transactions.
type Activity struct {
	// Oldest is no later than the start of any visible transaction or statement that may still write. It is zero
	// if the server's list is unreliable.
	Oldest time.Time
	// Visible is false if other users' transactions are hidden.
	Visible bool
	// Untracked is true if the server records no transactions, so that no privilege makes them visible.
	Untracked bool
}

// A probeCache keeps an Activity or a Replication for probeInterval. A stale one is safe, since its times can only
// be too early.
type probeCache[T any] struct {
	mu        sync.Mutex
	result    T
	updatedAt time.Time
}

func (c *probeCache[T]) getOrQuery(query func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.updatedAt) < probeInterval {
		return c.result, nil
	}
	result, err := query()
	if err == nil {
		c.result, c.updatedAt = result, time.Now()
	}
	return result, err
}

// QueryActivity probes the open transactions. The sessions of a DB share a recent result.
func (s *Session) QueryActivity(ctx context.Context) (Activity, error) {
	activity, err := s.db.activity.getOrQuery(func() (Activity, error) { return s.db.dialect.queryActivity(ctx, s) })
	if err != nil {
		return Activity{}, s.wrapError(fmt.Errorf("list open transactions: %w", err))
	}
	return activity, nil
}

// Now returns the database's time, in UTC.
func (s *Session) Now(ctx context.Context) (time.Time, error) {
	now, err := s.db.dialect.queryTime(ctx, s)
	return now.UTC(), s.wrapError(err)
}

// FormatActivityGrant returns the statement that lets user see other users' open transactions, or "" if there is none.
func (s *Session) FormatActivityGrant(user string) string {
	return s.db.dialect.formatActivityGrant(s.server.version, user)
}

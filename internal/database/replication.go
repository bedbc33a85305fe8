package database

import (
	"context"
	"fmt"
	"time"
)

// Replication says whether a server applies transactions that ran on another, and how far it has got.
// Session.QueryActivity cannot list such transactions while they are open.
type Replication struct {
	// IsReplica is also true for a server that looks like one.
	IsReplica bool
	// IsUndetermined is true if IsReplica may be false only for lack of MissingPrivilege.
	IsUndetermined bool
	// AppliedUntil is the primary's time of the last commit that has been applied, or zero if that is unknown.
	AppliedUntil time.Time
	// Delay is how far the server is behind by its own account, if HasDelay. A replica that has not yet noticed the
	// loss of its primary reports too little.
	Delay    time.Duration
	HasDelay bool
	// IsStopped is true if the server applies nothing, and does not say since when.
	IsStopped bool
	// MissingPrivilege is the privilege that would reveal the delay, or "".
	MissingPrivilege string
}

// QueryReplication returns the server's state of replication. The sessions of a DB share a recent result.
func (s *Session) QueryReplication(ctx context.Context) (Replication, error) {
	query := func() (Replication, error) { return s.db.dialect.queryReplication(ctx, s) }
	replication, err := s.db.replication.getOrQuery(query)
	if err != nil {
		return Replication{}, s.wrapError(fmt.Errorf("query the state of replication: %w", err))
	}
	return replication, nil
}

package daemon

import (
	"context"
	"time"

	"syncd/internal/state"
)

// A triggerStore holds one job's state.Triggers. memoryTriggerStore serves a single
// daemon, and clusterTriggerStore the daemons that share a PostgreSQL state.
type triggerStore interface {
	read(ctx context.Context) (state.Triggers, error)
	// requestRun sets Requested.
	requestRun(ctx context.Context) error
	// clearRequest clears Requested, during a run that this host has claimed.
	clearRequest(ctx context.Context) error
	// claimRun calls consume with the current triggers. If it returns true, claimRun
	// atomically stores its changes and returns the run. Otherwise it returns nil.
	claimRun(ctx context.Context, consume func(*state.Triggers) bool) (claimedRun, error)
	// changes receives when a parent has finished. It is nil if the store can only be polled.
	changes() <-chan struct{}
	// pollInterval is the longest time to wait between reads.
	pollInterval() time.Duration
}

// A claimedRun is the exclusive right to one run of a job. Its methods are those of state.RunLease.
type claimedRun interface {
	Guard(ctx context.Context) context.Context
	Release(finished bool, retryAt time.Time)
}

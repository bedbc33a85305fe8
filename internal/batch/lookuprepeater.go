package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"syncd/internal/fault"
	"syncd/internal/record"
)

const (
	// postponementDelay is the minimum time until the records of a postponed lookup are due again.
	postponementDelay = 15 * time.Second
	// The bounds of lookupBudget.timeout.
	minLookupTimeout, maxLookupTimeout = 5 * time.Second, time.Hour
	maxLookupRetryTime                 = 2 * time.Second
)

// errLookupPostponed means that a lookup hangs or fails, and that the pass is to go on without its result.
var errLookupPostponed = errors.New("lookup postponed")

// A lookupBudget limits how long the repetitions of one lookup keep new changes waiting.
type lookupBudget struct {
	// timeout is twice the duration of the last call, so that a slow lookup completes eventually.
	timeout time.Duration
	// retryAt is the earliest time of the next call.
	retryAt time.Time
}

// A lookupRepeater repeats the lookups of a recovery that began at startedAt. It postpones those that
// would delay new changes or the writes to other connections.
type lookupRepeater struct {
	config    *Config
	stages    []*stage
	outages   *Outages
	startedAt time.Time
}

// repeatLookup calls Targets.FindRecordIDs. It does not wait for a connection that other work can bypass.
func (r *lookupRepeater) repeatLookup(ctx context.Context, lookupSpec string, keys []record.Row) ([][]string, error) {
	find := func(ctx context.Context) ([][]string, error) { return r.findWithinBudget(ctx, lookupSpec, keys) }
	index := slices.IndexFunc(r.stages, func(s *stage) bool { return s.lookupOptions.Spec == lookupSpec })
	if index < 0 && slices.ContainsFunc(r.stages, func(s *stage) bool { return s.Outage != nil }) {
		return nil, errLookupPostponed // A step with an Outage has no spec.
	}
	if index < 0 || !r.stages[index].isBypassable {
		return retryWithBackoff(ctx, r.config.Drain, find)
	}
	s := r.stages[index]
	if r.outages.isDown(s) {
		return nil, errLookupPostponed
	}
	lookupCtx := ctx
	if r.outages.hasFailed(s) {
		var cancel context.CancelFunc
		lookupCtx, cancel = context.WithTimeout(ctx, silenceTimeout)
		defer cancel()
	}
	ids, err := find(lookupCtx)
	if err != nil && lookupCtx.Err() != nil && ctx.Err() == nil {
		err = newSilenceFault(s)
	}
	if fault.IsOutage(err) {
		r.outages.recordFailure(s, fault.Classify(err), r.startedAt)
		return nil, errLookupPostponed
	}
	return ids, err
}

// findWithinBudget is Targets.FindRecordIDs. With a Poller, it returns errLookupPostponed if the call
// exceeds the lookupBudget, or still fails maxLookupRetryTime after the start of the recovery.
func (r *lookupRepeater) findWithinBudget(
	ctx context.Context, lookupSpec string, keys []record.Row,
) ([][]string, error) {
	if r.config.Poller == nil {
		return r.config.Targets.FindRecordIDs(ctx, lookupSpec, keys)
	}
	budget, startedAt := r.outages.getLookupBudget(lookupSpec), time.Now()
	if budget.retryAt.After(startedAt) {
		return nil, errLookupPostponed
	}
	lookupCtx, cancel := context.WithTimeout(ctx, budget.timeout)
	defer cancel()
	ids, err := r.config.Targets.FindRecordIDs(lookupCtx, lookupSpec, keys)
	budget.timeout = min(max(2*time.Since(startedAt), minLookupTimeout), maxLookupTimeout)
	hasTimedOut := err != nil && lookupCtx.Err() != nil && ctx.Err() == nil
	if hasTimedOut || fault.IsOutage(err) && time.Since(r.startedAt) >= maxLookupRetryTime {
		budget.retryAt = time.Now().Add(max(budget.timeout, postponementDelay))
		return nil, errLookupPostponed
	}
	return ids, err
}

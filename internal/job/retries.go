package job

import (
	"cmp"
	"context"
	"slices"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/state"
)

const (
	// maxQueuedRetries bounds the rejects that are in the queue, and so the time that it takes to queue them.
	maxQueuedRetries = 20_000
	// minBulkRetries is the number of queued rejects from which they use a bulk load.
	minBulkRetries = 5000

	// A cause with at least minLargeCause rejects is probed with probeSize of them.
	minLargeCause, probeSize = 500, 200
	// After a failed probe, the next one waits as long as the oldest reject had been due, and at least minProbeDelay.
	minProbeDelay = 5 * time.Minute
	// maxProbeWait is how long a reject that is due waits for a probe of its cause to succeed.
	maxProbeWait = 48 * time.Hour
)

// A retrier queues a job's rejects in rounds. The queue is processed after each round.
type retrier struct {
	*environment
	processor *queueProcessor
	eraser    *rejectEraser
	budget    *retryBudget
	// filter selects no reject that has failed during this run.
	filter state.DueFilter
	// roundSizes has, for each large cause that this run has probed, the limit of its next round.
	roundSizes map[state.CauseID]int
	// outcomes has the large causes of the current round, and outcomesByKey their rejects.
	outcomes      map[state.CauseID]*retryOutcome
	outcomesByKey map[record.Key]*retryOutcome
}

// A retryOutcome counts the retries of one cause in one round.
type retryOutcome struct{ queuedCount, successCount, failureCount int }

func newRetrier(env *environment, processor *queueProcessor, eraser *rejectEraser) *retrier {
	return &retrier{
		environment: env, processor: processor, eraser: eraser,
		budget: &retryBudget{environment: env}, roundSizes: map[state.CauseID]int{},
	}
}

// processRounds processes the queue, and the rejects that are due and within the budget.
func (r *retrier) processRounds(ctx context.Context) error {
	r.processor.onComplete = r.observeRecord
	defer func() { r.processor.onComplete, r.processor.prefersBulk = nil, false }()
	// The queue is processed even after an error in the first round, which frees disk space.
	requeueErr := r.initializeFilter(ctx)
	for hasRecords := true; ; {
		r.outcomes, r.outcomesByKey = map[state.CauseID]*retryOutcome{}, map[record.Key]*retryOutcome{}
		r.budget.beginRound(ctx)
		requeuedCount, refreshedCount := 0, r.report.Refreshed
		if requeueErr == nil {
			requeuedCount, requeueErr = r.requeueRound(ctx)
		}
		var processErr error
		if hasRecords || requeuedCount > 0 {
			processErr = r.processor.processLoads(ctx)
		}
		// Revalidation may have queued a newer row after the last pass had read the end of the queue.
		hasRecords = r.report.Refreshed > refreshedCount
		err := cmp.Or(requeueErr, processErr, r.endRound(context.WithoutCancel(ctx)))
		if err != nil || requeuedCount == 0 && !hasRecords || r.report.LimitReached || r.options.Limit > 0 {
			return err
		}
	}
}

// initializeFilter selects the rejects that are due, and those that a later write
// of a job in `after` may have resolved.
func (r *retrier) initializeFilter(ctx context.Context) error {
	r.filter.DueBefore = time.Now()
	for _, name := range r.spec.After {
		predecessor, err := r.runner.Store.OpenJob(ctx, name, "")
		if err != nil {
			return err
		}
		summary, err := predecessor.ReadSummary(ctx)
		if err != nil {
			return err
		}
		if summary.WroteAt.After(r.filter.FailedBefore) {
			r.filter.FailedBefore = slices.MinFunc([]time.Time{summary.WroteAt, r.filter.DueBefore}, time.Time.Compare)
		}
	}
	return nil
}

// requeueRound queues the next rejects and returns their number: first those that an operator
// has requested, which have no budget, and then the others, the smallest cause first.
func (r *retrier) requeueRound(ctx context.Context) (requeuedCount int, _ error) {
	causes, err := r.state.ListRetryCauses(ctx, r.filter, minLargeCause)
	if err != nil || len(causes) == 0 {
		return 0, err
	}
	queuedCount, hasRequested, err := r.state.CountRetries(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { r.processor.prefersBulk = queuedCount+requeuedCount >= minBulkRetries }()
	if hasRequested {
		keys, err := r.state.RequeueRequested(ctx, maxQueuedRetries-queuedCount)
		if err != nil {
			return 0, err
		}
		requeuedCount = len(keys)
	}
	slices.SortStableFunc(causes, func(a, b state.RetryCause) int { return cmp.Compare(a.Count, b.Count) })
	for _, cause := range causes {
		if err := r.expireRejects(ctx, cause.CauseID); err != nil {
			return requeuedCount, err
		}
		count, err := r.requeueCause(ctx, cause, queuedCount+requeuedCount)
		requeuedCount += count
		if err != nil {
			return requeuedCount, err
		}
	}
	return requeuedCount, nil
}

// expireRejects drops the rejects of cause whose rows have been deleted for longer than the config's history.
func (r *retrier) expireRejects(ctx context.Context, cause state.CauseID) error {
	if cause.Code != ledger.CodeSourceDeleted {
		return nil
	}
	count, err := r.state.ExpireRejects(ctx, cause.Step, time.Now().Add(-r.runner.Config.History), maxQueuedRetries)
	r.eraser.isPending = r.eraser.isPending || count > 0
	return err
}

// requeueCause queues rejects of cause behind queuedCount others, and returns their number.
func (r *retrier) requeueCause(ctx context.Context, cause state.RetryCause, queuedCount int) (int, error) {
	isLarge := cause.Count >= minLargeCause || r.roundSizes[cause.CauseID] > 0
	filter, limit := r.filter, maxQueuedRetries
	if isLarge {
		filter, limit = r.planLargeCause(cause)
	}
	if cause.OldestDueAt.IsZero() || limit == 0 {
		return 0, nil
	}
	affordableCount, err := r.budget.countAffordable(ctx, isLarge)
	if err != nil {
		return 0, err
	}
	limit = min(limit, min(affordableCount, maxQueuedRetries)-queuedCount)
	keys, err := r.state.RequeueDue(ctx, cause.CauseID, filter, limit)
	if isLarge {
		outcome := &retryOutcome{queuedCount: len(keys)}
		r.outcomes[cause.CauseID] = outcome
		for _, key := range keys {
			r.outcomesByKey[key] = outcome
		}
	}
	return len(keys), err
}

// planLargeCause returns which rejects of cause this round may queue, and how many.
func (r *retrier) planLargeCause(cause state.RetryCause) (state.DueFilter, int) {
	failedAt, now := cause.ProbeFailedAt, r.filter.DueBefore
	nextProbeAt := failedAt.Add(max(failedAt.Sub(cause.OldestDueAt), minProbeDelay))
	overdue := state.DueFilter{DueBefore: now.Add(-maxProbeWait)}
	switch {
	case cause.HasQueued:
		return r.filter, 0
	case r.roundSizes[cause.CauseID] > 0:
		return r.filter, r.roundSizes[cause.CauseID]
	case cause.OldestDueAt.Before(overdue.DueBefore):
		return overdue, maxQueuedRetries
	case failedAt.IsZero() || now.After(nextProbeAt) || r.filter.FailedBefore.After(failedAt):
		return r.filter, probeSize
	}
	return r.filter, 0
}

// observeRecord counts a record that has left the queue.
func (r *retrier) observeRecord(completed *ledger.Record) {
	outcome, ok := r.outcomesByKey[completed.Key]
	if ok && completed.Failure == nil {
		outcome.successCount++
	} else if ok {
		outcome.failureCount++
	}
}

// endRound charges the budget, and decides on the next round of each large cause.
func (r *retrier) endRound(ctx context.Context) error {
	for cause, outcome := range r.outcomes {
		switch {
		case outcome.successCount > 0:
			r.roundSizes[cause] = maxQueuedRetries
		case outcome.failureCount > 0:
			delete(r.roundSizes, cause)
			if err := r.state.MarkProbeFailed(ctx, cause); err != nil {
				return err
			}
		case outcome.queuedCount > 0:
			// Revalidation has removed every reject, so a larger probe is needed.
			r.roundSizes[cause] = 4 * outcome.queuedCount
		}
	}
	return r.budget.chargeRound(ctx)
}

package batch

// This file decides what follows a failed request. Its functions have no side
// effects; responseHandler carries the decisions out.

import (
	"math/rand/v2"
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
)

const (
	// outageTimeout is how long a step may go without a successful request before the run ends.
	outageTimeout = 2 * time.Minute
	// A batch is suspected of causing its own fault after this many requests with
	// no response or an internal server error, or with another transient error.
	splitAfterUnconfirmed, splitAfterTransient = 3, 8
	// maxSpeculativeSplits is how often a batch is split while no other request succeeds.
	maxSpeculativeSplits = 2
	// minRetriesAlone is how often a single task is retried before it is rejected.
	minRetriesAlone = 3
	// maxLockConflicts is how often a write is retried after a lock conflict.
	maxLockConflicts = 6
	// maxUnconfirmedRequests is how many consecutive requests with non-idempotent
	// writes may go without a response before the run ends.
	maxUnconfirmedRequests = 4
	// A non-idempotent write is sent in a batch of 1 once its
	// ledger.Operation.ExpiredCount is sendAloneExpiredCount, and is
	// rejected at maxExpiredCount.
	sendAloneExpiredCount, maxExpiredCount = 5, 7
)

// A resultAction is what to do with one task of a request that has returned.
type resultAction uint8

const (
	// actionApplied ends the task as successful.
	actionApplied resultAction = iota
	// actionReject fails the task's record.
	actionReject
	// actionRetry sends the task again, as decideRetry says.
	actionRetry
	// actionRetryLockConflict sends the task again with no other request of its step in flight.
	actionRetryLockConflict
	// actionSplit sends the task again in a batch of half the size.
	actionSplit
	// actionDeferToRecovery defers the task, because sending it again could create a
	// duplicate. The next pass's recovery determines its outcome.
	actionDeferToRecovery
	// actionAwaitParent defers the task until its parent is written.
	actionAwaitParent
	// actionBypass defers the task until its step is available.
	actionBypass
	// actionAbortRun ends the run and leaves the task's record queued.
	actionAbortRun
)

// An attempt is what classifyResult needs to know about a task and its request.
type attempt struct {
	isWrite, isIdempotent bool
	// isBypassable is that of the stage, and isAbandoned that of the request.
	isBypassable, isAbandoned bool
	// requestFailed is true if the fault is that of the whole request, not of the task.
	requestFailed     bool
	batchSize         int
	lockConflictCount uint8
	canWaitForParent  bool
}

// classifyResult returns the action for a task that received the fault f, or nil for success.
func classifyResult(f *fault.Fault, a attempt) resultAction {
	if f == nil {
		return actionApplied
	}
	if a.isAbandoned && (a.requestFailed || f.Class != fault.Reject) || a.isBypassable && f.Class == fault.Quota {
		return actionBypass
	}
	switch f.Class {
	case fault.Fatal, fault.Config, fault.Quota:
		return actionAbortRun
	case fault.Transient:
		return actionRetry
	case fault.Indeterminate:
		if a.isWrite && !a.isIdempotent {
			return actionDeferToRecovery
		}
		return actionRetry
	case fault.LockConflict:
		if !a.isWrite {
			return actionRetry
		}
		if a.lockConflictCount < maxLockConflicts {
			return actionRetryLockConflict
		}
		return actionReject
	}
	switch {
	case a.batchSize > 1 && (f.Class == fault.SplitBatch || a.requestFailed):
		return actionSplit
	case f.Class == fault.MissingParent && a.canWaitForParent:
		return actionAwaitParent
	}
	return actionReject
}

// A stageHealth summarizes the recent requests of a step.
type stageHealth struct {
	// successCount is the number of requests in this run to which the target gave results.
	successCount int
	// failingSince is when the first retry after the last success was decided, or zero.
	failingSince time.Time
	// unconfirmedRequestCount is the number of consecutive requests that ended in actionDeferToRecovery.
	unconfirmedRequestCount int
	// hasExpiredEarly is request.canExpireEarly for the last of those.
	hasExpiredEarly bool
}

// withNewPass returns the health at the start of a pass. One failure in each pass, which
// expires early, is the search for a bad record, and does not add up to an outage.
func (h stageHealth) withNewPass() stageHealth {
	if h.unconfirmedRequestCount == 1 && h.hasExpiredEarly {
		h.unconfirmedRequestCount = 0
	}
	return h
}

// withSuccess returns the health after a request to which the target gave results.
func (h stageHealth) withSuccess() stageHealth { return stageHealth{successCount: h.successCount + 1} }

// A retryState counts the failures of a batch and of the batches that it was split from.
type retryState struct {
	failureCount int
	// retryCount is the number of retries since the last split.
	retryCount            int
	speculativeSplitCount int
	// initialSuccessCount is stageHealth.successCount when the batch was formed or split.
	initialSuccessCount int
}

func newRetryState(health stageHealth) retryState {
	return retryState{initialSuccessCount: health.successCount}
}

// A retryAction is what to do with the tasks of a request whose action is actionRetry.
type retryAction uint8

const (
	// retryAfterBackoff sends the same batch again.
	retryAfterBackoff retryAction = iota
	// retryInHalves splits the batch, to isolate a task that causes the fault.
	retryInHalves
	// rejectIsolatedTask fails the batch's only task.
	rejectIsolatedTask
	// abortOnOutage ends the run and rejects nothing.
	abortOnOutage
)

// decideRetry returns what to do with taskCount tasks that failed with cause at
// now, and the retryState of the requests that follow. A task is rejected only if
// it keeps failing alone while other requests of its step succeed; otherwise the
// failure is indistinguishable from an outage.
func decideRetry(
	state retryState, health stageHealth, cause *fault.Fault, taskCount int, now time.Time,
) (retryAction, retryState) {
	if now.Sub(health.failingSince)+cause.RetryAfter > outageTimeout {
		return abortOnOutage, state
	}
	state.failureCount++
	mayBeCrash := cause.Class == fault.Indeterminate || cause.IsServerError
	isSuspect := state.failureCount >= splitAfterTransient ||
		mayBeCrash && state.failureCount >= splitAfterUnconfirmed
	othersSucceed := health.successCount > state.initialSuccessCount
	maySpeculate := mayBeCrash && state.speculativeSplitCount < maxSpeculativeSplits

	if isSuspect && taskCount > 1 && (othersSucceed || maySpeculate) {
		if !othersSucceed {
			state.speculativeSplitCount++
		}
		state.retryCount, state.initialSuccessCount = 0, health.successCount
		return retryInHalves, state
	}
	if isSuspect && taskCount == 1 && othersSucceed && state.retryCount >= minRetriesAlone {
		return rejectIsolatedTask, state
	}
	state.retryCount++
	return retryAfterBackoff, state
}

// A resendAction is what to do with a non-idempotent write whose operation is already stored.
type resendAction uint8

const (
	// resend sends the write.
	resend resendAction = iota
	// skipInserted ends the task as successful, because the key has been inserted.
	skipInserted
	// deferUntilExpiry defers the task while the target may still apply an earlier write.
	deferUntilExpiry
	// rejectInDoubt fails the record until an operator has checked the target.
	rejectInDoubt
	// rejectNeverConfirmed fails a record whose writes never get a response.
	rejectNeverConfirmed
)

// decideResend returns the action for a non-idempotent write. mayStillApply is
// true if the operation has an unconfirmed write that has not expired.
func decideResend(stored ledger.Operation, isInsert, appends, mayStillApply bool) resendAction {
	// An insert stays Sent without an intent if the target applied it in part.
	isUndecidable := stored.State == ledger.Sent && isInsert && !mayStillApply
	switch {
	case stored.Inserted && isInsert && !appends:
		return skipInserted
	case stored.State == ledger.InDoubt || isUndecidable:
		return rejectInDoubt
	case mayStillApply:
		return deferUntilExpiry
	case stored.ExpiredCount >= maxExpiredCount:
		return rejectNeverConfirmed
	}
	return resend
}

// limitBatchSize returns the largest batch for a write with the given
// ledger.Operation.ExpiredCount: a quarter for each count after the first.
func limitBatchSize(batchSize int, expiredCount uint8) int {
	switch {
	case expiredCount >= sendAloneExpiredCount:
		return 1
	case expiredCount > 1:
		return max(1, batchSize>>(2*(expiredCount-1)))
	}
	return batchSize
}

// computeBackoff returns the delay before the retry with the given index. Its
// upper bound doubles from 250 ms to 15 s, and jitter subtracts up to half.
func computeBackoff(retryIndex int) time.Duration {
	upperBound := min(250*time.Millisecond<<min(retryIndex, 8), 15*time.Second)
	return upperBound/2 + rand.N(upperBound/2)
}

// isRetryable reports whether a request that is safe to repeat may succeed later.
func isRetryable(f *fault.Fault) bool {
	return f != nil && (f.Class == fault.Transient || f.Class == fault.Indeterminate || f.Class == fault.LockConflict)
}

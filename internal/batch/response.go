package batch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/shutdown"
)

// A responseHandler ends, defers or resends each task of a request that has returned.
type responseHandler struct {
	drain        <-chan struct{}
	work         *workList
	batcher      *batcher
	lookups      *lookupExecutor
	writes       *writeExecutor
	diffs        *diffExecutor
	intents      *intentLog
	dependencies *dependencyTracker
	outages      *Outages

	// changedWriteState is true once a write was applied or became unconfirmed,
	// either of which may let the next pass get further.
	changedWriteState bool
}

// A taskGroup is the tasks of a request that have the same resultAction, with the last one's fault.
type taskGroup struct {
	tasks []*task
	cause *fault.Fault
}

func (g *taskGroup) add(t *task, cause *fault.Fault) { g.tasks, g.cause = append(g.tasks, t), cause }

// A requestOutcome summarizes the resultActions of a request's tasks.
type requestOutcome struct {
	toRetry, toSplit, toBypass, unconfirmed taskGroup
	// resultCount is the number of tasks that the target applied or refused, and includes appliedCount.
	appliedCount, resultCount int
	// abortErr is the error of the first actionAbortRun.
	abortErr error
}

// handle processes the response of req. An error ends the run.
func (h *responseHandler) handle(req *request) error {
	s := req.stage
	h.batcher.endRequest(req)
	if s.Lookup != nil && req.err == nil {
		h.recordSuccess(s)
		if req.isStale {
			h.batcher.scheduleRequest(&request{stage: s, tasks: req.tasks, retry: newRetryState(s.health)}, 0)
		} else {
			h.lookups.applyResponse(req)
		}
		return nil
	}
	if req.isRead() {
		h.diffs.endRead(req)
		if req.err == nil {
			return nil
		}
	} else if req.isWrite() {
		h.intents.recordResponse(req)
	}
	return h.handleOutcome(req, h.handleTasks(req))
}

// handleTasks carries out the resultAction of each task of req, except those that apply to a taskGroup.
func (h *responseHandler) handleTasks(req *request) (outcome requestOutcome) {
	for i, t := range req.tasks {
		err := req.getError(i)
		cause := fault.Classify(err)
		switch classifyResult(cause, h.describeAttempt(req, t)) {
		case actionApplied:
			outcome.appliedCount++
			outcome.resultCount++
			h.changedWriteState = true
			h.writes.endApplied(t, req.results[i])
		case actionReject:
			outcome.resultCount++
			h.rejectTask(t, cause)
		case actionAwaitParent:
			outcome.resultCount++
			h.writes.deferUntilParentIsWritten(t)
		case actionDeferToRecovery:
			h.changedWriteState = true
			outcome.unconfirmed.add(t, cause)
			h.work.deferTaskUntil(t, req.intent.ExpiresAt)
		case actionRetry:
			outcome.toRetry.add(t, cause)
		case actionSplit:
			outcome.toSplit.add(t, cause)
		case actionRetryLockConflict:
			if cause.Code == record.CodePreconditionFailed {
				h.diffs.repeatRead(t)
			} else {
				h.batcher.addLockConflict(t)
			}
		case actionBypass:
			outcome.toBypass.add(t, cause)
		case actionAbortRun:
			outcome.abortErr = cmp.Or(outcome.abortErr, fmt.Errorf("%s: %w", req.stage.Name, err))
		}
	}
	return outcome
}

// handleOutcome updates the health of the step of req, and bypasses, splits or retries the groups of outcome.
func (h *responseHandler) handleOutcome(req *request, outcome requestOutcome) error {
	s := req.stage
	s.canary.addResults(outcome.appliedCount, outcome.resultCount)
	if outcome.resultCount > 0 {
		h.recordSuccess(s)
	} else if len(outcome.unconfirmed.tasks) > 0 {
		outcome.abortErr = cmp.Or(outcome.abortErr, h.enforceUnconfirmedLimit(req, outcome.unconfirmed.cause))
	}
	if len(outcome.toBypass.tasks) > 0 {
		if req.isAbandoned {
			outcome.toBypass.cause = newSilenceFault(s)
		}
		h.bypassStep(outcome.toBypass, req.sentAt)
	}
	if len(outcome.toSplit.tasks) > 0 {
		h.splitRefusedTasks(req, outcome.toSplit)
	} else if len(outcome.toRetry.tasks) == 0 {
		reduceBatchSize(req)
	}
	if len(outcome.toRetry.tasks) > 0 {
		outcome.abortErr = cmp.Or(outcome.abortErr, h.retryTasks(req, outcome.toRetry))
	}
	return outcome.abortErr
}

func (h *responseHandler) recordSuccess(s *stage) {
	s.health = s.health.withSuccess()
	h.outages.recordSuccess(s)
}

// bypassStep defers tasks whose connection has been failing since the given time, and the tasks that follow them.
func (h *responseHandler) bypassStep(failed taskGroup, since time.Time) {
	h.outages.recordFailure(failed.tasks[0].stage, failed.cause, since)
	h.work.deferUntilAvailable(failed.tasks)
}

func (h *responseHandler) describeAttempt(req *request, t *task) attempt {
	return attempt{
		isWrite:           req.isWrite(),
		isIdempotent:      t.change.Idempotent,
		requestFailed:     req.err != nil,
		isBypassable:      req.stage.isBypassable,
		isAbandoned:       req.isAbandoned,
		batchSize:         len(req.tasks),
		lockConflictCount: t.lockConflictCount,
		canWaitForParent:  h.dependencies.canWaitForParent(t),
	}
}

func (h *responseHandler) rejectTask(t *task, cause *fault.Fault) {
	if t.stage.Write != nil {
		h.writes.endRefused(t, cause)
	} else {
		h.work.endTask(t, cause)
	}
}

// enforceUnconfirmedLimit counts a request whose non-idempotent writes had no
// response, and returns the error that ends the run at maxUnconfirmedRequests. Each
// such request blocks its records until it expires, so while the count is positive
// the batcher sends one request at a time, after a delay.
// Meanwhile a bypassable step is unavailable.
func (h *responseHandler) enforceUnconfirmedLimit(req *request, cause *fault.Fault) error {
	health := &req.stage.health
	health.hasExpiredEarly = req.canExpireEarly()
	// The requests that were in flight with the first failure share its cause, and count as one.
	if health.unconfirmedRequestCount == 0 || req.wasDelayed() {
		health.unconfirmedRequestCount++
	}
	switch {
	case health.unconfirmedRequestCount >= maxUnconfirmedRequests:
		return fmt.Errorf("%s: %w", req.stage.Name, cause)
	case req.stage.isBypassable:
		h.outages.recordFailure(req.stage, cause, req.sentAt)
	}
	return nil
}

// splitRefusedTasks sends in halves the tasks that the target refused as a whole.
func (h *responseHandler) splitRefusedTasks(req *request, refused taskGroup) {
	var shared *bisection
	if refused.cause.Class == fault.SplitBatch && len(refused.tasks) == len(req.tasks) {
		shared = &bisection{pendingCount: 2}
	}
	h.sendHalves(refused.tasks, newRetryState(req.stage.health), shared)
}

// reduceBatchSize lowers the step's batch size once both halves of a batch that
// was too large have succeeded, which shows that no single row was the cause.
func reduceBatchSize(req *request) {
	size := len(req.tasks)
	if req.bisection == nil || size == 1 {
		return
	}
	req.bisection.pendingCount--
	if req.bisection.pendingCount == 0 {
		req.stage.batchSize = min(req.stage.batchSize, size+size%2)
	}
}

func (h *responseHandler) sendHalves(tasks []*task, state retryState, shared *bisection) {
	for half := range slices.Chunk(tasks, (len(tasks)+1)/2) {
		h.batcher.scheduleRequest(&request{stage: half[0].stage, tasks: half, retry: state, bisection: shared}, 0)
	}
}

// retryTasks carries out decideRetry for the tasks that failed with a retryable fault.
func (h *responseHandler) retryTasks(req *request, failed taskGroup) error {
	s, now := req.stage, time.Now()
	if shutdown.IsDraining(h.drain) {
		return shutdown.ErrDrained
	}
	if s.health.failingSince.IsZero() {
		s.health.failingSince = now
	}
	hasProbeProof := req.probeCount >= conclusiveProbeCount
	mayProbeDecide := canProbeDecide(req, failed.tasks, h.batcher.hasWork(s))
	health := s.health
	if hasProbeProof && mayProbeDecide {
		health.successCount++
	}
	othersSucceed := health.successCount > req.retry.initialSuccessCount
	action, state := decideRetry(req.retry, health, failed.cause, len(failed.tasks), now)
	if action == rejectIsolatedTask && s.probe != nil && !hasProbeProof {
		// The other requests may have succeeded just before an outage.
		action = retryAfterBackoff
		state.retryCount++
	}
	if s.isBypassable && h.shouldBypass(req, action, state, failed.cause) {
		h.bypassStep(failed, s.health.failingSince)
		return nil
	}
	switch action {
	case abortOnOutage:
		return newOutageError(s.Name, failed.cause)
	case retryInHalves:
		state.initialSuccessCount = s.health.successCount
		h.sendHalves(failed.tasks, state, nil)
	case rejectIsolatedTask:
		h.work.endTask(failed.tasks[0], failed.cause)
	case retryAfterBackoff:
		next := &request{stage: s, tasks: failed.tasks, retry: state, bisection: req.bisection}
		isIsolated := len(failed.tasks) == 1 && othersSucceed && s.probe != nil
		if state.retryCount >= minRetriesAlone-1 && (mayProbeDecide || isIsolated) {
			next.shouldProbe, next.probeCount = true, req.probeCount
		}
		delay := max(failed.cause.RetryAfter, computeBackoff(state.retryCount-1))
		h.batcher.scheduleRequest(refreshStaleImages(next, now.Add(delay)), delay)
	}
	return nil
}

// shouldBypass reports whether the tasks of a bypassable step are deferred in place of action. They are retried
// in memory only until the retries distinguish a bad record from an outage. During a known outage, only one
// request of the step is retried.
func (h *responseHandler) shouldBypass(req *request, action retryAction, state retryState, cause *fault.Fault) bool {
	if action != retryAfterBackoff {
		return action == abortOnOutage
	}
	s := req.stage
	isRedundant := state.failureCount == 1 && h.outages.hasFailed(s) && h.batcher.queues[s.index].requestCount > 0
	isOutage := s.health.successCount == state.initialSuccessCount || req.shouldProbe && req.probeCount == 0
	return isRedundant || isOutage && (state.retryCount > minRetriesAlone || cause.RetryAfter > silenceTimeout)
}

package batch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"syncd/internal/shutdown"
)

// responseCoalescingDelay is how long the scheduler waits for more responses
// while most slots are busy, so that one checkpoint serves them all.
const responseCoalescingDelay = 2 * time.Millisecond

// A scheduler is the event loop of one pass.
type scheduler struct {
	run        *run
	intake     *intake
	extender   *passExtender
	pipeline   *pipeline
	locks      *keyLocks
	work       *workList
	batcher    *batcher
	bulk       *bulkLoader
	diffs      *diffExecutor
	intents    *intentLog
	checkpoint *checkpointer
	dispatcher *dispatcher
	responses  *responseHandler
	outageGate *outageGate
	turn       *turnYielder

	// committedBulk is true if the pass began by committing a bulk load.
	committedBulk bool
	draining      bool
	// err ends the pass as soon as the requests in flight have returned.
	err error
}

// runLoop runs until no record is in memory and none can be read.
func (s *scheduler) runLoop(ctx context.Context) error {
	for {
		if !s.draining && shutdown.IsDraining(s.run.config.Drain) {
			s.draining = true
			s.intake.stop()
		}
		// Without progress in each turn, two jobs could keep discarding their lookups.
		if (s.pipeline.finishedCount > 0 || s.bulk.hasLoads()) && s.hasUnreadRecords() {
			s.turn.endPassIfDue(ctx)
		}
		s.readRecords(ctx)
		s.planWrites(ctx, 1)
		s.deferCutOffTasks()
		s.deferUnavailableTasks()
		s.buildRequests(ctx)
		hasNewWork := !s.work.isEmpty() || s.diffs.hasUnplannedTasks()
		s.pipeline.runWorkList()
		s.saveAndSend(ctx)
		if s.err == nil && !s.intake.isStopped() {
			s.extender.extendPass(ctx)
		}
		if s.err != nil && s.run.config.Poller != nil {
			s.dispatcher.cancelHangingRequests() // No change is polled until the run has ended.
		}

		switch {
		case s.err == nil && (hasNewWork || s.canRead()):
			// There is more to do at once, so do not block.
			s.handleArrivedResponses()
		case len(s.dispatcher.inFlight) > 0, s.err == nil && !s.dispatcher.isIdle():
			if s.err == nil && !s.draining {
				s.abort(s.turn.yieldIfStalled(ctx))
			}
			// Even after an error, wait for the requests in flight and save their results.
			s.waitForEvent(ctx)
		case s.err == nil && s.intake.recordCount > 0:
			// No request is pending, so the records in memory wait for each other's locks.
			s.work.breakDeadlock()
			s.pipeline.runWorkList()
		default:
			return s.finishPass(ctx)
		}
	}
}

// finishPass prepares the bulk loads, unless an error or a drain has ended the pass early.
func (s *scheduler) finishPass(ctx context.Context) error {
	if s.err != nil {
		return s.err
	}
	queued := s.pipeline.queued
	hasWorkLeft := !s.intake.isExhausted() || queued.deferredCount+queued.resendCount+s.intake.reader.skippedCount > 0
	if s.draining && (hasWorkLeft || s.outageGate.awaited != nil) {
		return shutdown.ErrDrained
	}
	return s.bulk.prepareLoads(ctx, s.run.failures.reached)
}

// abort ends the pass with its first error. A nil err has no effect.
func (s *scheduler) abort(err error) {
	if s.err == nil {
		s.err = err
	}
}

// hasUnreadRecords reports whether the queue may have more records for this pass.
// Past the failure limit those are the rows of a bulk load that it has committed.
func (s *scheduler) hasUnreadRecords() bool {
	completesBulkLoad := s.committedBulk && s.run.failures.reached && !s.draining
	hasUnread := s.intake.reader.hasBacklog() || s.intake.reader.hasPriority()
	return s.err == nil && hasUnread && (!s.intake.isStopped() || completesBulkLoad)
}

func (s *scheduler) canRead() bool {
	return s.hasUnreadRecords() && (s.intake.canReadAhead() || !s.hasBackpressure())
}

// hasBackpressure reports whether memory, a step's unsent tasks or the failure limit's sample forbid another block.
func (s *scheduler) hasBackpressure() bool {
	if !s.intake.hasCapacity() || s.batcher.hasBackpressure() || s.bulk.hasBackpressure() || s.diffs.hasBackpressure() {
		return true
	}
	isSampleFull := s.run.failures.limitBlockSize(s.run.config.BlockSize) == 0
	return isSampleFull && !slices.ContainsFunc(s.run.stages, s.dispatcher.isSilent)
}

// readRecords starts blocks until memory is full, or it is time to save or to send.
func (s *scheduler) readRecords(ctx context.Context) {
	for s.canRead() && !s.checkpoint.isFull() && !s.batcher.shouldDispatch() {
		if ctx.Err() != nil {
			s.abort(context.Cause(ctx))
			return
		}
		// Priority records, and any record while a call is silent, are read beyond the failure limit's sample.
		blockSize := s.run.config.BlockSize
		block, err := s.intake.readBlock(ctx, cmp.Or(s.run.failures.limitBlockSize(blockSize), blockSize))
		s.abort(err)
		s.pipeline.startBlock(block)
		s.planWrites(ctx, planChunkSize)
	}
}

// planWrites calls diffExecutor.planTasks until the records that it resumes bring no more tasks.
func (s *scheduler) planWrites(ctx context.Context, minCount int) {
	for s.err == nil {
		s.abort(s.diffs.planTasks(ctx, minCount))
		if s.work.isEmpty() {
			return
		}
		s.pipeline.runWorkList()
	}
}

// deferCutOffTasks defers the unsent tasks of the records that a stopped intake has cut off.
func (s *scheduler) deferCutOffTasks() {
	isCutOff := func(t *task) bool { return s.intake.isCutOff(t.record) }
	for s.intake.isStopped() || s.intake.reader.isBacklogStopped {
		tasks := s.removeTasks(isCutOff)
		if len(tasks) == 0 {
			return
		}
		for _, t := range tasks {
			s.work.deferTask(t)
		}
		s.pipeline.runWorkList() // Released locks let more tasks reach the batcher.
	}
}

// removeTasks removes and returns the matching tasks that wait for a request or a bulk load.
func (s *scheduler) removeTasks(matches func(*task) bool) []*task {
	return slices.Concat(s.batcher.removeTasks(matches), s.bulk.removeTasks(matches), s.diffs.removeTasks(matches))
}

// deferUnavailableTasks releases the records that wait for an unavailable step, so that they hold up no others.
func (s *scheduler) deferUnavailableTasks() {
	s.dispatcher.abandonSupersededRequests(s.intake.reader.isSuperseded)
	for _, st := range s.run.stages {
		isUnavailable := s.outageGate.isUnavailable(st)
		if isUnavailable || s.dispatcher.isSilent(st) {
			s.work.deferUntilAvailable(s.removeTasks(func(t *task) bool {
				return t.stage == st && (isUnavailable || s.intake.reader.isSuperseded(t))
			}))
		}
	}
}

// buildRequests moves queued tasks into bulk loads and ready requests.
func (s *scheduler) buildRequests(ctx context.Context) {
	s.dispatcher.promoteDueRequests()
	for _, st := range s.run.stages {
		if s.err == nil && s.bulk.hasWork(st) && (s.bulk.hasFullChunk(st) || !s.canRead()) {
			if st.canary.isPending() {
				sendCanaryBatch(st, s.bulk, s.batcher)
			} else {
				s.abort(s.bulk.flushTasks(ctx, st))
			}
		}
		if s.err == nil && st.sendsBatches() {
			if s.diffs.hasPriorityRead(st) {
				s.diffs.buildReads(st, s.mayReceiveTasks) // Otherwise a backlog that needs no reads takes every slot.
			}
			s.abort(s.batcher.buildRequests(ctx, st, s.mayFillBatch))
			s.diffs.buildReads(st, s.mayReceiveTasks)
		}
		if len(s.batcher.queues[st.index].ready) > st.batchSize || s.diffs.hasFullRead(st) || s.bulk.hasFullChunk(st) {
			s.outageGate.observeUnsentBatch(st)
		}
	}
}

// mayFillBatch is mayReceiveTasks for the batcher. An update is not held back once its record has been read.
func (s *scheduler) mayFillBatch(st *stage) bool {
	return (s.diffs.hasWork(st) || s.mayReceiveTasks(st)) && !s.diffs.hasReadyUpdate(st)
}

// mayReceiveTasks reports whether more tasks may reach st without one of its
// requests being sent first. Until then, a partial batch waits.
func (s *scheduler) mayReceiveTasks(st *stage) bool {
	hasWork := func(earlier *stage) bool {
		return s.batcher.hasWork(earlier) || s.bulk.hasWork(earlier) || s.diffs.hasWork(earlier)
	}
	if s.canRead() || !s.work.isEmpty() || slices.ContainsFunc(s.run.stages[:st.index], hasWork) {
		return true
	}
	// Any response may free memory or release a lock.
	return !s.dispatcher.isIdle() && (s.hasUnreadRecords() || s.locks.hasWaitersUpTo(st.index))
}

// saveAndSend saves a checkpoint with the intent of each ready write, and only
// then sends the ready requests. After an error it still saves, but sends nothing.
func (s *scheduler) saveAndSend(ctx context.Context) {
	requests := s.dispatcher.takeReady()
	for _, req := range requests {
		if s.err == nil && req.isWrite() {
			s.intents.open(req)
			s.run.dependencies.markSent(req.tasks)
		}
	}
	if err := s.checkpoint.save(ctx); err != nil {
		s.err = err // This outranks an earlier error, which would imply that the results are stored.
	}
	s.intake.reader.confirmSaved()
	if s.err != nil {
		return
	}
	for _, req := range requests {
		if !req.isRead() {
			s.run.report.Steps[req.stage.index].Batches++
		}
		s.dispatcher.send(ctx, req)
	}
}

// waitForEvent blocks until a response arrives, a delayed request or a poll may be due, or a drain is requested.
func (s *scheduler) waitForEvent(ctx context.Context) {
	var delayElapsed <-chan time.Time
	var cancelled, drain <-chan struct{}
	if s.err == nil {
		delayElapsed, cancelled = s.dispatcher.newDelayTimer(), ctx.Done()
	}
	if !s.draining {
		drain = s.run.config.Drain
	}
	select {
	case req := <-s.dispatcher.responses:
		s.handleResponse(req)
		s.coalesceResponses()
		s.handleArrivedResponses()
	case <-cancelled:
		s.abort(context.Cause(ctx))
	case <-delayElapsed:
	case <-s.run.newDueTimer():
	case <-drain:
	}
}

// coalesceResponses handles responses for up to responseCoalescingDelay, while
// over three quarters of the slots are in flight.
func (s *scheduler) coalesceResponses() {
	timeout := time.After(responseCoalescingDelay)
	for len(s.dispatcher.inFlight) > s.dispatcher.slotCount*3/4 {
		select {
		case req := <-s.dispatcher.responses:
			s.handleResponse(req)
		case <-timeout:
			return
		}
	}
}

func (s *scheduler) handleArrivedResponses() {
	for len(s.dispatcher.responses) > 0 {
		s.handleResponse(<-s.dispatcher.responses)
	}
}

func (s *scheduler) handleResponse(req *request) {
	if req.panicErr != nil {
		panic(req.panicErr) // The run ends as in a crash, with the request's intent stored.
	}
	s.abort(s.responses.handle(req))
	s.pipeline.runWorkList()
}

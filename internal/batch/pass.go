package batch

import (
	"context"
	"time"
)

// A passKind says which records a pass takes.
type passKind uint8

const (
	// A fullPass commits the prepared bulk loads, and then takes every record.
	fullPass passKind = iota
	// An interimPass runs during run.await. It takes only priority records, and uses no bulk load.
	interimPass
)

// A passResult summarizes one pass.
type passResult struct {
	queuedCounts
	// madeProgress is true if a record was completed or a write's state changed.
	madeProgress bool
	// usedBulk is true if rows were added to a bulk load.
	usedBulk bool
	// waitingForParents is true if a record was deferred until its parent is written.
	waitingForParents bool
	limitReached      bool
	// isYielding is true if the pass ended early, because another job waits for its turn.
	isYielding bool
	// awaited is an unavailable step for which records wait, or nil.
	awaited *stage
}

// queuedCounts counts the records that a pass leaves in the queue.
type queuedCounts struct {
	// deferredCount is the number of records that have steps left to run, and that wait for no unavailable step.
	deferredCount int
	// blockedCount is the number of those that wait for an unconfirmed write to expire.
	blockedCount int
	// resendCount is the number of delivered records that will be sent once more.
	resendCount int
	// resumeAt is the earliest time at which a waiting or resent record can proceed, or zero.
	resumeAt time.Time
}

// runPass reconciles the open intents, and then goes once through the queue.
func runPass(ctx context.Context, r *run, kind passKind) (passResult, error) {
	rec, err := recoverIntents(ctx, r, kind)
	if err != nil {
		return passResult{limitReached: r.failures.reached}, err
	}
	r.dependencies.beginPass()
	for _, s := range r.stages {
		if s.precedesWrite || s.followsWrite {
			s.cache = lookupCache{} // Recovery may have written to the object.
		}
	}

	s := newScheduler(r, rec)
	defer s.bulk.closeLoads()
	if kind == interimPass {
		s.intake.reader.stopBacklog()
		s.bulk.isDisabled = true
	}
	s.turn.canEndPass = kind == fullPass && r.config.Turn != nil
	if r.failures.reached {
		s.intake.stop()
	}
	err = s.runLoop(ctx)
	s.pipeline.queued.deferredCount += s.intake.reader.skippedCount
	writeGate := r.config.Gate
	hasReleased := writeGate != nil && err == nil && s.intake.isExhausted() && writeGate.EndPostponement()
	return passResult{
		queuedCounts:      s.pipeline.queued,
		madeProgress:      s.pipeline.finishedCount > 0 || s.responses.changedWriteState || hasReleased,
		usedBulk:          s.bulk.hasLoads(),
		awaited:           s.outageGate.awaited,
		waitingForParents: r.dependencies.hasWaiters,
		limitReached:      r.failures.reached,
		isYielding:        s.turn.isEndingPass,
	}, err
}

// newScheduler wires the parts of a pass.
func newScheduler(r *run, rec *recovery) *scheduler {
	config, stepCount := r.config, len(r.stages)
	s := &scheduler{run: r, checkpoint: rec.checkpoint, committedBulk: rec.committedBulk}
	s.dispatcher = newDispatcher(config.Concurrency, stepCount)
	s.outageGate = newOutageGate(r, s.dispatcher)
	reader := newQueueReader(config, &r.priority, s.outageGate, rec.staged.containsSourceKey)
	s.intake = newIntake(config, reader)
	s.extender = newPassExtender(r, s.intake, s.dispatcher)
	s.locks = newKeyLocks(stepCount)
	s.work = &workList{locks: s.locks}
	changes := &changeLog{runID: config.RunID, checkpoint: s.checkpoint}
	s.intents = &intentLog{checkpoint: s.checkpoint, unconfirmed: rec.unconfirmed, changes: changes}
	owners := OwnerReader{Queue: config.Queue, HasKeys: config.HasKeys}
	ownership := &ownershipFilter{owners: owners, checkpoint: s.checkpoint, work: s.work}
	s.batcher = &batcher{
		stages: r.stages, dispatcher: s.dispatcher, ownership: ownership, queues: make([]taskQueue, stepCount),
	}
	s.bulk = &bulkLoader{
		stages: r.stages, drain: config.Drain, intake: s.intake, work: s.work, ownership: ownership,
		checkpoint: s.checkpoint, changes: changes, progress: r.progress, report: r.report,
		pending: make([][]*task, stepCount), loads: make([]*openBulkLoad, stepCount),
		staged: rec.staged, await: r.await,
	}
	s.turn = &turnYielder{
		run: r, dispatcher: s.dispatcher, intake: s.intake, bulk: s.bulk, staleLookupAge: initialStaleLookupAge,
	}
	lookups := &lookupExecutor{
		runNumber: config.RunNumber, locks: s.locks, work: s.work, batcher: s.batcher, bulk: s.bulk,
		unconfirmed: rec.unconfirmed, rivals: &config.RivalWrites, passStartedAt: rec.startedAt,
	}
	writes := &writeExecutor{
		passStartedAt: rec.startedAt, locks: s.locks, work: s.work, batcher: s.batcher, bulk: s.bulk,
		unconfirmed: rec.unconfirmed, dependencies: r.dependencies, checkpoint: s.checkpoint, report: r.report,
	}
	s.diffs = &diffExecutor{
		stages: r.stages, work: s.work, ownership: ownership, batcher: s.batcher, writes: writes, changes: changes,
		snapshots:  &keySnapshots{queue: config.Queue, checkpoint: s.checkpoint, queuedCount: config.QueuedCount},
		checkpoint: s.checkpoint, queues: make([]diffQueue, stepCount), writeGate: config.Gate,
	}
	writes.diffs = s.diffs
	s.pipeline = &pipeline{
		stages: r.stages, variableCount: config.VariableCount, intake: s.intake, work: s.work,
		lookups: lookups, writes: writes, checkpoint: s.checkpoint, failures: r.failures, outageGate: s.outageGate,
		bypassed: &rec.bypassed, writeGate: config.Gate, report: r.report,
	}
	s.responses = &responseHandler{
		drain: config.Drain, work: s.work, batcher: s.batcher, lookups: lookups, writes: writes,
		diffs: s.diffs, intents: s.intents, dependencies: r.dependencies, outages: r.outages,
	}
	return s
}

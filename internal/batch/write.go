package batch

import (
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A writeExecutor starts the tasks of write steps, and ends them with their results.
type writeExecutor struct {
	passStartedAt time.Time
	locks         *keyLocks
	work          *workList
	batcher       *batcher
	bulk          *bulkLoader
	diffs         *diffExecutor
	unconfirmed   *unconfirmedWrites
	dependencies  *dependencyTracker
	checkpoint    *checkpointer
	report        *Report
}

// start ends t if its history has the outcome or forbids the write. Otherwise
// it builds the change, locks the target key and queues t.
func (e *writeExecutor) start(t *task) {
	r := t.record
	stored, hasStored := r.History.Get(t.write().OperationKey())
	if hasStored && stored.Version == r.Version && e.replayOutcome(t, stored) {
		return
	}
	change, err := t.stage.Write.BuildChange(&r.Record)
	if err != nil {
		e.work.endTask(t, err)
		return
	}
	t.change = change
	if t.stage.ForEach == nil {
		e.work.releaseMissLocks(r, func(miss missLock) bool {
			return miss.lookup.lastWriterIndex == t.stage.index && miss.classifyWrite(t) == ledger.NotDetectable
		})
	}
	if err := checkKeyReuse(t, stored); err != nil {
		e.work.endTask(t, err)
		return
	}
	if hasStored {
		if !change.Idempotent && e.blockUnsafeResend(t, stored) {
			return
		}
		// Use a batch if a bulk load skipped this version or the previous write is unconfirmed.
		if stored.Version == r.Version || stored.State == ledger.Sent {
			t.change.BulkEligible = false
		}
		t.expiredCount = stored.ExpiredCount
	}
	r.Filtered = false
	if t.isInsert() {
		e.enqueue(t)
		return
	}
	t.lockKey = newTargetLockKey(t.stage.writeOptions.KeySpace, change.TargetKey)
	if e.locks.acquire(t) {
		e.enqueue(t)
	}
}

// replayOutcome ends t with the outcome that an earlier pass stored for this
// version. It reports false if there is none, or if a resend is due.
func (e *writeExecutor) replayOutcome(t *task, stored ledger.Operation) bool {
	if stored.State == ledger.Refused {
		e.endRefused(t, t.record.History.TakeRefusal(stored.OperationKey))
		return true
	}
	isResendDue := !stored.ResendAt.IsZero() && !stored.ResendAt.After(e.passStartedAt)
	if stored.State != ledger.Applied || isResendDue {
		return false
	}
	t.record.Filtered, t.record.hasAppliedWrite = false, true
	t.record.scheduleResend(stored.ResendAt)
	t.result = record.Result{ID: stored.RecordID, Created: stored.Created}
	e.work.endTask(t, nil)
	return true
}

// blockUnsafeResend carries out decideResend for a non-idempotent task whose
// operation is stored. It reports false, and leaves t open, if t is safe to send.
func (e *writeExecutor) blockUnsafeResend(t *task, stored ledger.Operation) bool {
	expiresAt, mayStillApply := e.unconfirmed.findByOperation(t.record.Key, stored.OperationKey)
	action := decideResend(stored, t.isInsert(), t.stage.writeOptions.Appends, mayStillApply)
	switch action {
	case skipInserted:
		t.result = record.Result{ID: stored.RecordID}
		e.work.endTask(t, nil)
	case deferUntilExpiry:
		e.work.deferTaskUntil(t, expiresAt)
	case rejectInDoubt:
		t.record.History.MarkReported(stored.OperationKey, t.record.Version)
		e.work.endTask(t, fault.New(fault.Reject, ledger.CodeInDoubt,
			"the outcome of this insert is unknown, and no lookup can determine it; check the target, "+
				"then run `syncd rejects drop --key` if the record exists or `syncd rejects retry --key` if not"))
	case rejectNeverConfirmed:
		t.record.History.SetExpiredCount(stored.OperationKey, sendAloneExpiredCount)
		e.work.endTask(t, fault.New(fault.Reject, "NEVER_ARRIVES",
			"%d writes of this record got a server error or no response, the last ones in a batch of 1; "+
				"check the target's logs for the cause", stored.ExpiredCount))
	}
	return action != resend
}

// enqueue passes t, which holds its lock, to the diffExecutor or to queueTask. It defers t if an
// unconfirmed write, a bulk load or a parent must come first.
func (e *writeExecutor) enqueue(t *task) {
	conflict, hasConflict := e.unconfirmed.findByLockKey(t.lockKey)
	if hasConflict && !t.change.Idempotent {
		e.work.deferTaskUntil(t, conflict.expiresAt)
		return
	}
	if e.bulk.deferIfConflicting(t) {
		return
	}
	t.change.BulkEligible = t.change.BulkEligible && !hasConflict && !t.record.isPriority
	switch {
	case e.dependencies.isParentMissing(t):
		e.deferUntilParentIsWritten(t)
	case t.stage.writeOptions.Differ != nil:
		e.diffs.addTask(t)
	default:
		t.diff.Values = t.change.Values
		e.queueTask(t)
	}
}

// queueTask hands t, whose diff has Values, to the batcher or the bulk loader.
func (e *writeExecutor) queueTask(t *task) {
	mode := t.stage.bulkMode
	if mode == BulkOnly || mode != BulkNever && t.change.BulkEligible {
		e.bulk.addTask(t)
	} else {
		e.batcher.addTask(t)
	}
}

func (e *writeExecutor) deferUntilParentIsWritten(t *task) {
	e.dependencies.waitForParent(t)
	e.work.deferTask(t)
}

// endApplied ends a task whose change the target applied.
func (e *writeExecutor) endApplied(t *task, result record.Result) {
	t.record.hasAppliedWrite = true
	e.report.countWrite(&t.stage.writeOptions.WriteSpec, result)
	invalidateCachedLookups(t)
	e.endDelivered(t, result)
}

// endUnchanged ends a task that has no field to send.
func (e *writeExecutor) endUnchanged(t *task) {
	t.record.hasUnchangedWrite = true
	e.endDelivered(t, record.Result{ID: t.diff.RecordID})
}

// endDelivered ends a task whose record has its change. If another write to
// the same target key is unconfirmed, it may still overwrite this one, so the
// record stays queued and is sent again when that write expires.
func (e *writeExecutor) endDelivered(t *task, result record.Result) {
	r, write := t.record, t.write()
	r.History.MarkApplied(write, result)
	conflict, ok := e.unconfirmed.findByLockKey(t.lockKey)
	if ok && conflict.write != newWriteID(r.Key, write) {
		r.History.ScheduleResend(write.OperationKey(), conflict.expiresAt)
		if conflict.sourceKey != r.Key {
			r.History.InvalidateFields(write.OperationKey())
		}
	}
	applied, _ := r.History.Get(write.OperationKey())
	expiresAt := e.unconfirmed.undos.findExpiry(r.Key, applied)
	if !t.isInsert() && expiresAt.After(applied.ResendAt) {
		r.History.ScheduleResend(write.OperationKey(), expiresAt)
		applied.ResendAt = expiresAt
	}
	r.scheduleResend(applied.ResendAt)
	e.checkpoint.updateHistory(r)
	item := ledger.IntentItem{Key: r.Key, Version: r.Version, TargetKey: t.change.TargetKey}
	e.checkpoint.setOwner(write.Spec, &item, result.ID)
	e.dependencies.markApplied(t)
	t.result = result
	e.work.endTask(t, nil)
}

// endRefused fails a task whose change the target rejected.
func (e *writeExecutor) endRefused(t *task, cause *fault.Fault) {
	t.record.refusals = append(t.record.refusals, refusal{t.write(), cause})
	e.work.endTask(t, cause)
}

package batch

import (
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// The estimated memory, in bytes, of a record or task and of a value, without their text.
const (
	recordOverheadBytes = 1280
	valueOverheadBytes  = 48
)

func estimateRowBytes(row record.Row) int { return row.Size() + valueOverheadBytes*len(row) }

// An activeRecord is a record that a pass holds in memory.
type activeRecord struct {
	Record
	// blockNumber is the intake's number for the block that the record was started with.
	blockNumber int
	sizeBytes   int
	// isPriority is true for a new change that goes ahead of the backlog, and never into a bulk load that it can avoid.
	isPriority bool
	// sendBy orders the tasks that wait for a batch, and ends their wait for a full one. It is zero without a Poller.
	sendBy time.Time

	// stepIndex is the current step. lastWrittenIndex is the last step at which an
	// earlier pass stored a write of this version.
	stepIndex, lastWrittenIndex int
	outcomes                    stepOutcomes

	// tasks belong to the current step, and openTaskCount of them have not ended.
	tasks         []task
	openTaskCount int
	// suspended is true while the pipeline waits for the open tasks.
	suspended bool
	missLocks []missLock
	// refusals are added to the history only if the record is deferred, so that
	// the next pass does not resend what the target has rejected.
	refusals []refusal

	// mustFinish is true once the record has been sent or has failed. It then runs
	// its remaining steps even if intake has stopped.
	mustFinish bool
	// hasAppliedWrite is true if a write of this version was applied, and hasUnchangedWrite if one was unnecessary.
	hasAppliedWrite, hasUnchangedWrite bool
	// countedAsFailure is true if the failureLimit has counted the record.
	countedAsFailure bool
	// deferred is true once a task was left to a later pass. blockedUntil is the
	// earliest expiry of the unconfirmed writes that caused that, if any did.
	deferred     bool
	blockedUntil time.Time
	// awaited is the unavailable step that deferred the record, or nil.
	awaited *stage
	// resendAt is the latest ledger.Operation.ResendAt of this version, or zero.
	resendAt time.Time
}

// A refusal is a write that the target rejected.
type refusal struct {
	write ledger.Write
	cause *fault.Fault
}

// A disposition is what becomes of a record when a pass releases it.
type disposition uint8

const (
	// completed records leave the queue: delivered, filtered or rejected.
	completed disposition = iota
	// deferredToNextPass records stay queued with steps left to run.
	deferredToNextPass
	// blockedByUnconfirmedWrite records are deferred until blockedUntil.
	blockedByUnconfirmedWrite
	// awaitingResend records were delivered, and stay queued to be sent again at resendAt.
	awaitingResend
)

// stored returns the part of r that a checkpoint saves.
func (r *activeRecord) stored() *ledger.Record { return &r.Record.Record }

// canProceed reports whether r is neither deferred nor held.
func (r *activeRecord) canProceed() bool { return !r.deferred && r.HeldFields == nil }

func (r *activeRecord) isOverdue() bool { return !r.sendBy.IsZero() && time.Now().After(r.sendBy) }

func (r *activeRecord) disposition() disposition {
	switch {
	case !r.blockedUntil.IsZero():
		return blockedByUnconfirmedWrite
	case r.deferred:
		return deferredToNextPass
	case !r.resendAt.IsZero() && r.Failure == nil:
		return awaitingResend
	}
	return completed
}

func (r *activeRecord) scheduleResend(resendAt time.Time) {
	if resendAt.After(r.resendAt) {
		r.resendAt = resendAt
	}
}

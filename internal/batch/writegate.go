package batch

import (
	"slices"

	"syncd/internal/fault"
	"syncd/internal/ledger"
)

// A WriteGate decides which writes need an operator's approval. It is used by the goroutine that uses the Queue.
type WriteGate interface {
	// ReviewWrite is called before the intent of each write that has a Differ.
	ReviewWrite(PendingWrite) Decision
	// MayLackHistory reports whether a restored state may have lost earlier writes of r by the step with review.
	MayLackHistory(r *ledger.Record, review ledger.Review) bool
	// IsPostponed reports whether ReviewWrite would postpone r again, so that a pass need not start it.
	IsPostponed(r *ledger.Record) bool
	// EndPostponement is called after a pass has read the whole queue. It reports whether any
	// postponed record can now proceed.
	EndPostponement() bool
}

// A PendingWrite is a write that is about to be sent.
type PendingWrite struct {
	Record *ledger.Record
	// IsPriority is true for a record that goes ahead of the backlog.
	IsPriority bool
	// Object is the name of the target's object.
	Object string
	Edits  []ledger.Edit
	Review ledger.Review
	// MayRevertEdits is that of the Diff.
	MayRevertEdits bool
	// IsUnguardedInsert is true for an insert that no lookup would have found, had it been applied before.
	IsUnguardedInsert bool
}

// A Decision is the result of WriteGate.ReviewWrite. The zero value sends the write.
type Decision struct {
	// IsPostponed leaves the record in the queue.
	IsPostponed bool
	// HoldCode, if set, rejects the record with Message and ledger.Record.HeldFields. No further step takes it.
	HoldCode, Message string
	HeldFields        []string
}

// admitTask reports whether gate, which may be nil, lets t be sent. If not, it ends t.
func admitTask(gate WriteGate, t *task, work *workList) bool {
	if gate == nil {
		return true
	}
	r, write := t.record, t.write()
	operation, _ := r.History.Get(write.OperationKey())
	isGuard := func(miss missLock) bool { return miss.classifyWrite(t) == ledger.AlwaysFound }
	decision := gate.ReviewWrite(PendingWrite{
		Record: r.stored(), IsPriority: r.isPriority, Object: t.stage.objectName, Edits: t.diff.Edits,
		Review: operation.Review, MayRevertEdits: t.diff.MayRevertEdits,
		IsUnguardedInsert: t.isInsert() && !slices.ContainsFunc(r.missLocks, isGuard),
	})
	switch {
	case decision.IsPostponed:
		work.deferTask(t)
	case decision.HoldCode != "":
		r.History.MarkHeld(write)
		r.Failure = &fault.Failure{Step: t.stage.Name, Code: decision.HoldCode, Message: decision.Message}
		r.HeldFields = decision.HeldFields
		work.endTask(t, nil)
	default:
		return true
	}
	return false
}

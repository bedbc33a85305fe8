package ledger

import (
	"iter"
	"slices"
	"time"

	"syncd/internal/codec"
	"syncd/internal/fault"
	"syncd/internal/record"
)

// A History is the lookups and writes made for one source key, at most one
// Operation for each OperationKey. It outlives row versions, runs and edits of
// the job. Only its methods change an operation. The zero value is empty.
type History struct {
	operations []Operation
}

// A Write identifies one write of one row version within a History.
type Write struct {
	Spec    *WriteSpec
	Item    ItemID
	Version uint64
	// Fields has the record's key and the fields that are sent. It is zero for a step without field state.
	Fields FieldState
	// IsUpdate is true if the write expects its record to exist, and so may omit fields.
	IsUpdate bool
}

// OperationKey returns the key of the Operation that records w.
func (w Write) OperationKey() OperationKey { return OperationKey{w.Spec.Step, w.Item} }

// Len returns the number of operations.
func (h History) Len() int { return len(h.operations) }

// All yields a copy of each operation, in the order of their first use.
func (h History) All() iter.Seq[Operation] { return slices.Values(h.operations) }

// Contains reports whether any operation satisfies predicate.
func (h History) Contains(predicate func(Operation) bool) bool {
	return slices.ContainsFunc(h.operations, predicate)
}

// Get returns a copy of the operation with the given key.
func (h History) Get(key OperationKey) (Operation, bool) {
	operation := h.find(key)
	if operation == nil {
		return Operation{}, false
	}
	return *operation, true
}

// Clone returns a copy that later transitions of h do not change.
func (h History) Clone() History { return History{slices.Clone(h.operations)} }

// IsFollowedByWrite reports whether a write to the object of lookup was, or may
// have been, applied after it. Repeating such a lookup could find the record's
// own write and change which steps accept the record.
func (h History) IsFollowedByWrite(lookup Operation) bool {
	return lookup.followedByWrite || h.Contains(func(o Operation) bool {
		return o.IsUnconfirmed() && o.Object == lookup.Object && o.Version >= lookup.Version
	})
}

// A Lookup is the result of one lookup by one row version.
type Lookup struct {
	OperationKey
	Object  ObjectID
	Version uint64
	Run     uint64
	Matches []record.Row
}

// RecordLookup stores the result of a lookup, replacing an earlier one.
func (h *History) RecordLookup(l Lookup) {
	*h.findOrAdd(l.OperationKey) = Operation{
		OperationKey: l.OperationKey, State: LookupDone,
		Object: l.Object, Version: l.Version, Run: l.Run, Matches: l.Matches,
	}
}

// ForgetInheritedMisses removes each lookup that led a version before the given one to create a record, unless
// the given version has repeated that write. It reports whether there was any.
func (h *History) ForgetInheritedMisses(version uint64) bool {
	before := h.Clone()
	h.operations = slices.DeleteFunc(h.operations, func(lookup Operation) bool {
		return lookup.State == LookupDone && len(lookup.Matches) == 0 && before.Contains(func(o Operation) bool {
			return o.Inserted && o.Object == lookup.Object && lookup.Version <= o.Version && o.Version < version
		})
	})
	return h.Len() < before.Len()
}

// A Savepoint is what RevertSent needs to undo one MarkSent.
type Savepoint struct {
	state   OperationState
	version uint64
}

// MarkSent records that w is about to be sent. The history must be stored
// before it is.
func (h *History) MarkSent(w Write) Savepoint {
	operation := h.findOrAdd(w.OperationKey())
	previous := Savepoint{operation.State, operation.Version}
	operation.State, operation.Object, operation.Version = Sent, w.Spec.Object, w.Version
	return previous
}

// RevertSent undoes MarkSent for a write that the target certainly did not
// apply. It reports false, and changes nothing, if the operation is not Sent.
func (h *History) RevertSent(key OperationKey, previous Savepoint) bool {
	operation := h.findSent(key)
	if operation != nil {
		operation.State, operation.Version = previous.state, previous.version
	}
	return operation != nil
}

// MarkApplied records that the target applied w, whatever the operation's state.
func (h *History) MarkApplied(w Write, result record.Result) {
	for i := range h.operations {
		other := &h.operations[i]
		if other.Object != w.Spec.Object {
			continue
		}
		if other.State == LookupDone {
			other.followedByWrite = other.Version == w.Version || h.IsFollowedByWrite(*other)
		} else if w.Spec.Deletes && (other.RecordID == result.ID || result.ID == "") {
			other.Inserted = false // A deleted record may be inserted again.
		}
	}
	operation := h.applyFields(w, result)
	*operation = Operation{
		OperationKey: w.OperationKey(), State: Applied, Object: w.Spec.Object, Version: w.Version,
		RecordID: result.ID, Created: result.Created, Deleted: w.Spec.Deletes,
		Inserted: (operation.Inserted || result.Created) && !w.Spec.Appends, Fields: operation.Fields,
	}
	if result.Created && w.IsUpdate {
		// The record was deleted after it was read, so the write has created it with only the changed fields.
		operation.IsResend, operation.ResendAt = true, resendImmediately
	}
}

// ScheduleResend sets Operation.ResendAt for a write that has just been marked Applied.
func (h *History) ScheduleResend(key OperationKey, resendAt time.Time) {
	h.findOrAdd(key).ResendAt = resendAt
}

// MarkRefused records that the target rejected w, so that the next pass does not
// send it again. It reports false, and changes nothing, if the operation is
// Sent: that write was applied in part, or an earlier one still may be.
func (h *History) MarkRefused(w Write, refusal *fault.Fault) bool {
	operation := h.findOrAdd(w.OperationKey())
	if operation.State == Sent {
		return false
	}
	operation.State, operation.Object, operation.Version = Refused, w.Spec.Object, w.Version
	operation.Refusal = refusal
	return true
}

// TakeRefusal returns the error of a Refused operation and makes it NotApplied,
// so that a retry of the reject sends the write. In any other state it returns nil.
func (h *History) TakeRefusal(key OperationKey) *fault.Fault {
	operation := h.find(key)
	if operation == nil || operation.State != Refused {
		return nil
	}
	refusal := operation.Refusal
	operation.State, operation.Refusal = NotApplied, nil
	return refusal
}

// RecordBulkResult records the result of a write in a bulk load: Applied,
// Refused for a fault.Reject, and NotApplied for any other error.
//
// A bulk load's results are read again after a crash, when the target may have
// purged them. An error therefore never replaces Applied for the same version.
func (h *History) RecordBulkResult(w Write, result record.Result) {
	if result.Err == nil {
		h.MarkApplied(w, result)
		return
	}
	operation := h.findOrAdd(w.OperationKey())
	if operation.State == Applied && operation.Version == w.Version {
		return
	}
	operation.State, operation.Object, operation.Version = NotApplied, w.Spec.Object, w.Version
	if fault.Is(result.Err, fault.Reject) {
		operation.State, operation.Refusal = Refused, fault.Classify(result.Err)
	}
	if MayBeAppliedInBulk(result.Err) {
		h.MarkFieldsUnconfirmed(w, "")
	}
}

// MayBeAppliedInBulk reports whether a row of a bulk load may have been applied although its result is err.
// A row without a result has a fault.Transient, also if the target has purged the results.
func MayBeAppliedInBulk(err error) bool {
	return fault.Is(err, fault.Transient) || fault.Is(err, fault.Indeterminate)
}

// MarkExpired makes a Sent operation NotApplied: it had no response, no lookup
// found it, and the target can no longer apply it.
func (h *History) MarkExpired(key OperationKey, idempotent bool) {
	operation := h.findSent(key)
	if operation == nil {
		return
	}
	operation.State = NotApplied
	if !idempotent {
		operation.ExpiredCount++
	}
}

// SetExpiredCount sets Operation.ExpiredCount, to give a retry a new budget.
func (h *History) SetExpiredCount(key OperationKey, count uint8) {
	h.findOrAdd(key).ExpiredCount = count
}

// MarkInDoubt makes a Sent operation InDoubt.
func (h *History) MarkInDoubt(key OperationKey) {
	operation := h.findSent(key)
	if operation != nil {
		operation.State = InDoubt
	}
}

// MarkReported records that the given row version is rejected because of an operation in doubt.
func (h *History) MarkReported(key OperationKey, version uint64) { h.findOrAdd(key).Version = version }

// ResolveInDoubt records an operator's decision on the InDoubt operations that were reported last.
func (h *History) ResolveInDoubt(wasApplied bool) {
	var reportedVersion uint64
	for _, operation := range h.operations {
		if operation.State == InDoubt {
			reportedVersion = max(reportedVersion, operation.Version)
		}
	}
	for i := range h.operations {
		operation := &h.operations[i]
		if operation.State != InDoubt || operation.Version != reportedVersion {
			continue
		}
		operation.State = NotApplied
		if wasApplied {
			operation.State, operation.Inserted = Applied, true
		}
	}
}

// forgetRefusedVersions makes the writes that a target refused count as never tried,
// so that a bulk load may retry them.
func (h *History) forgetRefusedVersions() {
	for i := range h.operations {
		operation := &h.operations[i]
		if operation.State == NotApplied && operation.ExpiredCount == 0 {
			operation.Version = 0
		}
	}
}

// Compact removes the operations that are obsolete once the row version has
// left the queue. It keeps inserts, unconfirmed writes, applied writes and field state,
// except updates of for_each items that the version no longer lists.
func (h *History) Compact(version uint64) {
	h.operations = slices.DeleteFunc(h.operations, func(o Operation) bool {
		isCurrentWrite := (o.State == Applied || !o.Fields.IsZero()) && (o.Item == 0 || o.Version == version)
		return !o.Inserted && !o.IsUnconfirmed() && !isCurrentWrite
	})
	for i := range h.operations {
		h.operations[i].IsResend, h.operations[i].Review = false, Review{}
	}
}

// find returns the operation with the given key, or nil. The pointer is valid until one is added.
func (h History) find(key OperationKey) *Operation {
	for i := range h.operations {
		if h.operations[i].OperationKey == key {
			return &h.operations[i]
		}
	}
	return nil
}

// findSent is find for an operation in the state Sent.
func (h History) findSent(key OperationKey) *Operation {
	operation := h.find(key)
	if operation == nil || operation.State != Sent {
		return nil
	}
	return operation
}

// findOrAdd is find, but adds a NotApplied operation if there is none.
func (h *History) findOrAdd(key OperationKey) *Operation {
	operation := h.find(key)
	if operation != nil {
		return operation
	}
	h.operations = append(h.operations, Operation{OperationKey: key})
	return &h.operations[len(h.operations)-1]
}

func (h *History) encode(out *codec.Encoder) {
	out.PutCount(len(h.operations))
	for i := range h.operations {
		h.operations[i].encode(out)
	}
}

func decodeHistory(in *codec.Decoder) History {
	operations := make([]Operation, in.Count())
	for i := range operations {
		operations[i].decode(in)
	}
	return History{operations}
}

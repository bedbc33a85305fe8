package ledger

import "slices"

// A Repair is a write by `verify --repair` of a row version that was delivered before.
type Repair struct {
	Write
	// Recreates is true if the target record no longer exists. MissingRecordID
	// is then the ID that it had, if the history has one.
	Recreates       bool
	MissingRecordID string
}

// BeginRepair makes the operation of r NotApplied, so that the scheduler sends
// it again. If r recreates a record, it also removes the operations on the
// missing record, except those of keptSteps, which are repaired in their turn.
func (h *History) BeginRepair(r Repair, keptSteps []StepID) {
	if r.Recreates && r.MissingRecordID != "" {
		h.operations = slices.DeleteFunc(h.operations, func(o Operation) bool {
			return o.Object == r.Spec.Object && o.RecordID == r.MissingRecordID && !slices.Contains(keptSteps, o.Step)
		})
	}
	operation := h.findOrAdd(r.OperationKey())
	operation.State, operation.Object, operation.Version = NotApplied, r.Spec.Object, r.Version
	if r.Recreates {
		operation.RecordID, operation.Created, operation.Inserted = "", false, false
	}
}

// EndRepair reports whether the write of r was applied. After an update, the
// operation again describes the job's own write, for which Created was
// wasCreated. After a recreation, every operation on the missing record refers
// to the new one.
func (h *History) EndRepair(r Repair, wasCreated bool) (applied bool) {
	operation := h.findOrAdd(r.OperationKey())
	applied = operation.State == Applied
	switch {
	case !r.Recreates && (applied || operation.State == NotApplied):
		operation.State, operation.Created = Applied, wasCreated
	case applied && r.MissingRecordID != "":
		for i := range h.operations {
			other := &h.operations[i]
			if other.Object == operation.Object && other.RecordID == r.MissingRecordID {
				other.RecordID = operation.RecordID
			}
		}
	}
	return applied
}

package ledger

// This file has what an undo stores. The field state of a restored field keeps the hash of the source's value, so
// that the next run does not send it again. A second hash, the field's marker, identifies the restored value.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// UndoStepPrefix begins the ChangeOrigin.StepName of an undo. The ID of the run that is undone follows it.
const UndoStepPrefix = "undo of "

// UndoneRun returns the ID of the run that the changes undo, or "".
func (o *ChangeOrigin) UndoneRun() string {
	if id, ok := strings.CutPrefix(o.StepName, UndoStepPrefix); ok {
		return id
	}
	return ""
}

// A RecordReference identifies the operations that write one target record.
type RecordReference struct {
	Object ObjectID
	// RecordID may be empty. Writer is the operation that made a logged change.
	RecordID string
	Writer   OperationKey
}

func (r RecordReference) isWrittenBy(o Operation) bool {
	if o.RecordID == "" || r.RecordID == "" {
		return o.Object == r.Object && o.OperationKey == r.Writer
	}
	return o.Object == r.Object && o.RecordID == r.RecordID
}

// A RestoredField is a field whose value an undo replaces.
type RestoredField struct {
	Field FieldID
	// Restored is the hash of the value that the undo writes.
	Restored ValueHash
	// Unconfirmed, unless it is UnknownValue, is the hash of the source's value, whose write had no response.
	Unconfirmed ValueHash
}

// MarkRestored stores the marker of each of fields. An unconfirmed value then counts as delivered.
func (h *History) MarkRestored(reference RecordReference, fields []RestoredField) {
	for i, operation := range h.operations {
		if !reference.isWrittenBy(operation) {
			continue
		}
		for _, f := range fields {
			delivered, ok := operation.Fields.Get(f.Field)
			if !ok {
				continue
			}
			if delivered == UnknownValue {
				delivered = f.Unconfirmed
			}
			hashes := []FieldHash{{f.Field, delivered}, newMarker(f.Field, delivered, f.Restored)}
			h.operations[i].Fields = h.operations[i].Fields.merge(hashes[:1], true).merge(hashes[1:], true)
		}
	}
}

// ListDelivered returns the hash that MarkRestored leaves for each of fields.
func (h History) ListDelivered(reference RecordReference, fields []RestoredField) []FieldHash {
	var delivered FieldState
	for _, f := range fields {
		hash := FieldHash{f.Field, f.Unconfirmed}
		for _, operation := range h.operations {
			if reference.isWrittenBy(operation) {
				stored, _ := operation.Fields.Get(f.Field)
				hash.Value = cmp.Or(stored, hash.Value)
			}
		}
		delivered = delivered.merge([]FieldHash{hash}, true)
	}
	return delivered.Hashes
}

// InvalidateRedelivered follows an unconfirmed write w of an undo, whose Fields are a result of ListDelivered. It
// makes unknown the fields that have been given another value since, because w may have overwritten that.
func (h *History) InvalidateRedelivered(w Write) {
	for i := range h.operations {
		operation := &h.operations[i]
		if operation.Object == w.Spec.Object && operation.Item == w.Item {
			operation.Fields = operation.Fields.invalidate(w.Fields.Hashes, false)
		}
	}
}

// MayBeOverwrittenByUndo reports whether w, as for InvalidateRedelivered, would revert what o has delivered since.
func (o *Operation) MayBeOverwrittenByUndo(w Write) bool {
	isRedelivered := func(hash FieldHash) bool {
		stored, ok := o.Fields.Get(hash.Field)
		return ok && stored != hash.Value
	}
	isSameRecord := o.Object == w.Spec.Object && o.Item == w.Item
	return isSameRecord && (w.Spec.Deletes || slices.ContainsFunc(w.Fields.Hashes, isRedelivered))
}

// HasDiverged reports whether actual is the hash of neither the last delivered nor the restored value of field.
// It is false if no hash of a target's value is stored.
func (h History) HasDiverged(reference RecordReference, field FieldID, actual ValueHash) bool {
	return h.Contains(func(o Operation) bool {
		delivered, _ := o.Fields.Get(field)
		isKnown := reference.isWrittenBy(o) && delivered != UnknownValue && !delivered.IsSourceHash()
		return isKnown && delivered != actual && !o.Fields.IsRestored(field, actual)
	})
}

// IsRestored reports whether actual is the hash of the value that an undo gave field after its last delivery.
func (s FieldState) IsRestored(field FieldID, actual ValueHash) bool {
	delivered, _ := s.Get(field)
	return slices.Contains(s.Hashes, newMarker(field, delivered, actual))
}

// newMarker hashes delivered too, so that the next delivery of field invalidates the marker. It is stored format.
func newMarker(field FieldID, delivered, restored ValueHash) FieldHash {
	return FieldHash{^field, HashTargetValue(fmt.Sprintf("%d %d", delivered, restored))}
}

// RemoveRecord removes the operations on a record that an undo has deleted, so that the row's next version
// creates another.
func (h *History) RemoveRecord(reference RecordReference) {
	h.operations = slices.DeleteFunc(h.operations, reference.isWrittenBy)
}

package ledger

// This file has the transitions of Operation.Fields. Several operations of a History may write one
// record, such as the step that inserts it and the step that updates it. Each transition applies to all of them.

import (
	"cmp"
	"slices"
	"time"

	"syncd/internal/record"
)

// A Baseline is what a History knows about the record of a write. The zero value is that of a new record.
type Baseline struct {
	// Step has written the record.
	Step     StepID
	Fields   FieldState
	RecordID string
	// HasRecord is true if the record was written or read, and the job has not deleted it since.
	HasRecord bool
	// MayBeMissing and IsResend are those of the Operation.
	MayBeMissing, IsResend bool
	// IsAdopted is true for a result of FindAdoptedBaseline.
	IsAdopted bool
	// IsUnfinished is true if a write created the record with only some of its fields.
	IsUnfinished bool
	Review       Review
}

// FindBaseline returns the baseline of w. w.Fields.Key and recordID identify its record, and either may be zero.
func (h History) FindBaseline(w Write, recordID string) Baseline {
	operation := h.findWriter(w, recordID)
	if operation == nil {
		return Baseline{}
	}
	mayBeMissing := operation.MayBeMissing || operation.Fields.IsZero() && h.isDeletedAfter(operation)
	return Baseline{
		Step: operation.Step, Fields: operation.Fields, RecordID: operation.RecordID, Review: operation.Review,
		HasRecord: !mayBeMissing, MayBeMissing: mayBeMissing, IsResend: operation.IsResend,
		IsUnfinished: operation.IsResend && operation.ResendAt.Equal(resendImmediately),
	}
}

// FindAdoptedBaseline is for a step that creates the records which its job does not adopt. It returns the
// baseline of a record that an earlier version adopted, unless own, the result of FindBaseline, takes precedence.
func (h History) FindAdoptedBaseline(w Write, own Baseline) Baseline {
	stored, _ := h.Get(w.OperationKey())
	if stored.Inserted || own.HasRecord && w.Fields.Key != 0 || own.MayBeMissing || w.Item != 0 {
		return own
	}
	for _, other := range h.operations {
		if other.Object == w.Spec.Object && other.Item == 0 && other.Version < w.Version && other.RecordID != "" {
			adopted := h.FindBaseline(Write{Spec: w.Spec}, other.RecordID)
			adopted.Fields.Key, adopted.IsAdopted = 0, true
			return adopted
		}
	}
	return own
}

// findWriter returns an operation that has written the record of w, preferably that of w, or nil.
func (h History) findWriter(w Write, recordID string) *Operation {
	own := h.find(w.OperationKey())
	if own != nil && (own.writesRecord(w, recordID) || own.mayWriteRecord(recordID)) {
		return own
	}
	index := slices.IndexFunc(h.operations, func(other Operation) bool { return other.writesRecord(w, recordID) })
	if index < 0 {
		return nil
	}
	return &h.operations[index]
}

// writesRecord reports whether o is a write to the record that w.Fields.Key or recordID identifies.
func (o *Operation) writesRecord(w Write, recordID string) bool {
	hasKey := w.Fields.Key != 0 && o.Fields.Key == w.Fields.Key
	return o.Object == w.Spec.Object && !o.Deleted && (hasKey || recordID != "" && o.RecordID == recordID)
}

// mayWriteRecord reports whether o has written a record whose key it does not store, and whose ID may be recordID.
func (o *Operation) mayWriteRecord(recordID string) bool {
	return o.Fields.Key == 0 && o.HasRecord() && (recordID == "" || o.RecordID == "")
}

// isDeletedAfter reports whether a later delete may have removed the record of an operation without field state.
func (h History) isDeletedAfter(o *Operation) bool {
	return h.Contains(func(other Operation) bool {
		isSameRecord := other.Object == o.Object && (other.RecordID == o.RecordID || other.RecordID == "")
		return other.Deleted && isSameRecord && other.Version >= o.Version
	})
}

// ObserveFields records that the record of w exists, and that the fields in hashes need no write. It reports
// whether the history has changed.
func (h *History) ObserveFields(w Write, recordID string, hashes []FieldHash) bool {
	previous, _ := h.Get(w.OperationKey())
	operation := h.adoptRecord(w, recordID)
	operation.RecordID, operation.MayBeMissing = cmp.Or(recordID, operation.RecordID), false
	h.updateFields(w, operation.RecordID, hashes, FieldState.merge)
	return !slices.Equal(operation.Fields.Hashes, previous.Fields.Hashes)
}

// MarkFieldsUnconfirmed records that the target may have applied w, or may still do so. recordID may be empty.
func (h *History) MarkFieldsUnconfirmed(w Write, recordID string) {
	switch {
	case w.Spec.Deletes:
		h.markMayBeMissing(w, recordID)
		return
	case w.Fields.Key == 0:
		return
	}
	own, _ := h.Get(w.OperationKey())
	isSuperseded := own.State == Applied && own.Version >= w.Version
	if !isSuperseded {
		operation := h.adoptRecord(w, recordID)
		operation.MayBeMissing = operation.MayBeMissing || !w.IsUpdate
	}
	h.updateFields(w, recordID, w.Fields.Hashes, FieldState.invalidate)
}

// InvalidateFields makes all fields of an operation unknown, because another row may overwrite its record.
func (h *History) InvalidateFields(key OperationKey) {
	operation := h.findOrAdd(key)
	hashes := slices.Clone(operation.Fields.Hashes)
	for i := range hashes {
		hashes[i].Value = UnknownValue
	}
	operation.Fields.Hashes = hashes
}

// resendImmediately is an Operation.ResendAt that is always due.
var resendImmediately = time.UnixMilli(1)

// applyFields is the part of MarkApplied that concerns field state. It returns the operation of w.
func (h *History) applyFields(w Write, result record.Result) *Operation {
	switch {
	case w.Spec.Deletes:
		h.markMayBeMissing(w, result.ID)
	case w.Fields.IsZero():
		return h.findOrAdd(w.OperationKey())
	case result.Created:
		previous := h.findOrAdd(w.OperationKey())
		previous.Fields.Key = w.Fields.Key
		for i := range h.operations {
			other := &h.operations[i]
			if other == previous || other.writesRecord(w, "") {
				other.Fields.Hashes, other.MayBeMissing = w.Fields.Hashes, false
			}
		}
	default:
		h.adoptRecord(w, result.ID)
		h.updateFields(w, result.ID, w.Fields.Hashes, FieldState.merge)
	}
	return h.findOrAdd(w.OperationKey())
}

// adoptRecord gives the operation of w the baseline of its record, and returns it.
func (h *History) adoptRecord(w Write, recordID string) *Operation {
	baseline := h.FindBaseline(w, recordID)
	operation := h.findOrAdd(w.OperationKey())
	operation.Object, operation.Fields = w.Spec.Object, FieldState{w.Fields.Key, baseline.Fields.Hashes}
	return operation
}

// updateFields calls update for each operation that writes the record of w. Only that of w gains fields.
func (h *History) updateFields(
	w Write, recordID string, hashes []FieldHash, update func(FieldState, []FieldHash, bool) FieldState,
) {
	for i := range h.operations {
		operation := &h.operations[i]
		if len(hashes) > 0 && operation.writesRecord(w, recordID) {
			operation.Fields = update(operation.Fields, hashes, operation.OperationKey == w.OperationKey())
		}
	}
}

// markMayBeMissing marks the writes whose record the delete w may have removed. recordID may be empty.
func (h *History) markMayBeMissing(w Write, recordID string) {
	for i := range h.operations {
		other := &h.operations[i]
		isOtherWrite := other.State != LookupDone && other.OperationKey != w.OperationKey()
		if isOtherWrite && other.Object == w.Spec.Object && (other.RecordID == recordID || recordID == "") {
			other.MayBeMissing = true
		}
	}
}

// RequestResend sets IsResend for each write.
func (h *History) RequestResend() {
	for i := range h.operations {
		h.operations[i].IsResend = h.operations[i].State != LookupDone
	}
}

// StepFields are the sorted hashes of the values that one step computes for a row.
type StepFields struct {
	Step   StepID
	Hashes []FieldHash
}

// BackfillFields gives field state to the writes without for_each that version has applied, and that have none.
func (h *History) BackfillFields(version uint64, steps []StepFields) {
	for _, step := range steps {
		operation := h.find(OperationKey{Step: step.Step})
		if operation != nil && operation.State == Applied && operation.Version == version && operation.Fields.IsZero() {
			operation.Fields.Hashes, operation.Review.RowDigest = step.Hashes, noDigest
		}
	}
}

// RetainDigest sets the Review.RowDigest of each write for which BackfillFields would store field state.
func (e *Entry) RetainDigest() {
	e.updateOperations(func(o *Operation) {
		if e.HasRowDigest() && o.State == Applied && o.Version == e.version && o.Item == 0 && o.Fields.IsZero() {
			o.Review.RowDigest = e.digest
		}
	})
}

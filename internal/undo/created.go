package undo

// The log has no values of a created record, so this file detects an edit by the field state of the record's row,
// and by the user who last changed the record.

import (
	"context"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// listEditIndicators returns the fields of object that can show that a record of w.group has been edited.
func (w *write) listEditIndicators(ctx context.Context, object *targets.Object) (names []string, err error) {
	isDelivered := map[ledger.FieldID]bool{}
	for entry, err := range w.reversal.state.ReadAllEntries(ctx) {
		if err != nil {
			// A fault.Config would be reported for each record.
			return nil, fault.New(fault.Fatal, "", "read the field state: %s", err)
		}
		history := entry.History()
		for operation := range history.All() {
			for _, hash := range operation.Fields.Hashes {
				isDelivered[hash.Field] = isDelivered[hash.Field] || operation.Object == w.group.object
			}
		}
	}
	for _, f := range object.Fields {
		if isDelivered[ledger.NewFieldID(f.Name)] || f == object.CreatedBy || f == object.ModifiedBy {
			names = append(names, f.Name)
		}
	}
	return names, nil
}

// compareCreatedRecord decides whether to delete a record that the run created. current is nil if it does not exist.
func (w *write) compareCreatedRecord(o *outcome, current record.Row) {
	switch {
	case current == nil:
		if o.subject.IsUnconfirmed && w.mayStillBeApplied() {
			o.addRecordFinding(CodeUnconfirmed, "%s", w.describeUnconfirmedWrite())
		}
	case len(o.laterRuns) > 0:
		o.addRecordFinding(CodeEdited, "run %s has changed the record since", o.laterRuns[0])
	case w.describeEdit(o, current) != "":
		const remedy = "to discard that, delete the record in the target"
		o.addRecordFinding(CodeEdited, "%s; %s", w.describeEdit(o, current), remedy)
	default:
		o.needsWrite = true
		if w.reversal.options.DryRun {
			o.addRecordFinding("", "would be deleted")
		}
	}
}

// describeEdit returns the sign that the record with the values current has been edited, or "".
func (w *write) describeEdit(o *outcome, current record.Row) string {
	if o.hasRevertedEdit {
		return "the record has an edit that a later run overwrote and an undo restored"
	}
	for index, f := range w.spec.Fields {
		actual := w.HashValue(index, current[index])
		isRead := actual != ledger.UnknownValue
		if isRead && o.history.HasDiverged(w.newReference(o), ledger.NewFieldID(f.Name), actual) {
			return f.Name + " no longer has the value that the job gave it"
		}
	}
	object := w.spec.Object
	if object.CreatedBy == nil || object.ModifiedBy == nil {
		return ""
	}
	creator, modifier := w.findFieldIndex(object.CreatedBy.Name), w.findFieldIndex(object.ModifiedBy.Name)
	if creator < 0 || modifier < 0 || current[creator] == current[modifier] {
		return ""
	}
	return "user " + current[modifier].Text + " has changed the record since"
}

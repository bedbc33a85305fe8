package undo

import (
	"slices"
	"strings"
	"time"

	"syncd/internal/audit"
	"syncd/internal/batch"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// Diff implements batch.Differ.
func (w *write) Diff(c batch.Comparison) (batch.Diff, error) {
	o, row := w.outcomes[c.Record.Key], c.Change.Values
	if c.Image == nil {
		query := &batch.ImageQuery{KeyValues: w.spec.KeyValues(row)}
		for _, f := range o.fields {
			if index := w.findFieldIndex(f.name); index >= 0 {
				query.FieldIndexes = append(query.FieldIndexes, index)
			}
		}
		for index := len(w.spec.Key); w.group.isCreated && index < len(w.spec.Fields); index++ {
			query.FieldIndexes = append(query.FieldIndexes, index)
		}
		return batch.Diff{Query: query}, nil
	}
	o.needsWrite, o.findings = false, nil // The record may have been compared with an earlier image.
	// HubSpot answers for a merged record with the survivor, whose values the run did not write.
	records := slices.DeleteFunc(c.Image.Records, func(existing batch.ExistingRecord) bool {
		return o.subject.RecordID != "" && !strings.EqualFold(existing.ID, o.subject.RecordID)
	})
	edit := ledger.Edit{Action: ledger.Update, RecordID: o.subject.RecordID, KeyValues: o.subject.KeyValues}
	values := slices.Clone(row)
	switch {
	case len(records) > 1:
		return batch.Diff{}, fault.New(fault.Reject, CodeAmbiguous, "%d records have the key", len(records))
	case w.group.isCreated && len(records) == 0:
		w.compareCreatedRecord(o, nil)
	case w.group.isCreated:
		edit.Action = ledger.Delete
		w.compareCreatedRecord(o, records[0].Values)
	case len(records) == 1:
		edit.Fields = w.compareFields(o, records[0].Values, values)
	case !w.isReadBack:
		o.addRecordFinding(CodeMissing, "the record has been deleted or merged since")
	}
	if !o.needsWrite || w.reversal.options.DryRun {
		return batch.Diff{IsSkipped: true}, nil
	}
	diff := batch.Diff{Values: values, Edits: []ledger.Edit{edit}, HasRecord: true, RecordID: edit.RecordID}
	if _, ok := w.writer.(targets.ConditionalWriter); ok {
		diff.Precondition = (&batch.BeforeImage{Records: records}).BuildPrecondition()
	}
	return diff, nil
}

// findFieldIndex returns the index in spec.Fields of the logged field name, or -1.
func (w *write) findFieldIndex(name string) int {
	if w.fieldErrors[name] != nil {
		return -1
	}
	return slices.IndexFunc(w.spec.Fields, func(f *targets.Field) bool { return strings.EqualFold(f.Name, name) })
}

// compareFields sets the elements of values that are to be restored, given the record's current ones,
// and returns those changes.
func (w *write) compareFields(o *outcome, current, values record.Row) (changes []ledger.FieldChange) {
	if o.hasUnloggedUpdate && !w.isReadBack {
		o.addRecordFinding(CodeOldUnknown, "another client created the record just before the run wrote it")
	}
	var restored []ledger.RestoredField
	for _, f := range o.fields {
		index := w.findFieldIndex(f.name)
		if index < 0 {
			if !w.isReadBack {
				o.addRecordFinding(CodeNotWritable, "%s: %s", f.name, fault.Classify(w.fieldErrors[f.name]).Message)
			}
			continue
		}
		old := f.findOldValue(func(a, b record.Value) bool { return w.IsEqual(index, a, b) })
		code, message := w.findObstacle(f, index, old, current[index])
		isDue := code == "" && !w.IsEqual(index, old, current[index])
		switch {
		case w.isReadBack && isDue:
			code, message = CodeNotStored, "the target accepted the old value, and did not store it"
		case w.isReadBack:
			continue
		case isDue:
			o.needsWrite, values[index] = true, convertOldValue(w.spec.Fields[index], old)
			changes = append(changes, ledger.FieldChange{Field: f.name, Old: current[index], New: values[index]})
			if w.reversal.options.DryRun {
				message = "would be restored"
			}
		}
		if message != "" {
			finding := o.addRecordFinding(code, "%s", message)
			finding.Field, finding.Old, finding.Current = f.name, audit.FormatNullable(old), audit.FormatNullable(current[index])
		}
		if code == "" || code == CodeUnconfirmed {
			restored = append(restored, w.describeRestoredField(f, index, old))
		}
	}
	o.restored = restored
	if len(restored) > 0 {
		reference := w.newReference(o)
		apply := func(history *ledger.History) { history.MarkRestored(reference, restored) }
		w.historyUpdates = append(w.historyUpdates, historyUpdate{o.subject.Key, apply})
	}
	return changes
}

// findObstacle returns why the field at index cannot be given old. code is "" if it can, or already has that value.
func (w *write) findObstacle(f *fieldHistory, index int, old, current record.Value) (code, message string) {
	isRestored := w.IsEqual(index, old, current)
	switch {
	case isRestored && f.isUnconfirmed && w.mayStillBeApplied():
		return CodeUnconfirmed, w.describeUnconfirmedWrite()
	case isRestored:
		return "", ""
	case old.Kind == record.Absent || old.IsOversized() || current.Kind == record.Absent:
		return CodeOldUnknown, "the field cannot be read"
	case f.laterRun != "":
		return CodeEdited, "run " + f.laterRun + " has changed it since"
	}
	// An unconfirmed write may have left the value that preceded it, which the run may have written too.
	last := f.changes[len(f.changes)-1]
	if w.IsEqual(index, last.New, current) || f.isUnconfirmed && w.IsEqual(index, last.Old, current) {
		return "", ""
	}
	return CodeEdited, "it has been edited since the run wrote " + audit.FormatValue(audit.FormatNullable(last.New))
}

func (w *write) mayStillBeApplied() bool { return time.Now().Before(w.reversal.unconfirmedUntil) }

func (w *write) describeUnconfirmedWrite() string {
	return "the run's write had no response and may still be applied; undo again after " +
		w.reversal.unconfirmedUntil.Add(time.Second).Format(time.TimeOnly)
}

// convertOldValue returns a value that was read in the form that a writer takes. It applies none of the limits
// of f, since the target has stored the value.
func convertOldValue(f *targets.Field, old record.Value) record.Value {
	if f.Type != targets.Timestamp {
		return old
	}
	converted, err := (&targets.Field{Type: f.Type, Zone: f.Zone}).Convert(old)
	if err != nil {
		return old
	}
	return converted
}

func (w *write) describeRestoredField(f *fieldHistory, index int, old record.Value) ledger.RestoredField {
	restored := ledger.RestoredField{Field: ledger.NewFieldID(f.name), Restored: w.HashValue(index, old)}
	if f.isUnconfirmed && f.laterRun == "" && w.reversal.undone.Undoes == "" {
		restored.Unconfirmed = w.HashValue(index, f.changes[len(f.changes)-1].New)
	}
	return restored
}

func (w *write) newReference(o *outcome) ledger.RecordReference {
	return ledger.RecordReference{
		Object: w.group.object, RecordID: o.subject.RecordID, Writer: ledger.OperationKey{Step: o.step, Item: o.subject.Item},
	}
}

// addRemoval removes a created record from its row's history at the next checkpoint, if it no longer exists.
func (w *write) addRemoval(o *outcome) {
	if len(o.findings) > 0 || o.isDeletedByRun || len(o.laterRuns) > 0 {
		return
	}
	reference := w.newReference(o)
	apply := func(history *ledger.History) { history.RemoveRecord(reference) }
	w.historyUpdates = append(w.historyUpdates, historyUpdate{o.subject.Key, apply})
}

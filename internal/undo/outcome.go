package undo

import (
	"fmt"
	"slices"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/redact"
)

// An outcome is what the log has for one target record, and what the undo makes of it.
type outcome struct {
	object string
	// subject is the undone run's last change of the record, and step made it.
	subject ledger.LoggedChange
	step    ledger.StepID
	fields  []*fieldHistory
	// hasUnloggedUpdate is true if a write that expected to create the record has updated it.
	isDeletedByRun, hasUnloggedUpdate bool
	// laterRuns have changed the record since, and have not been undone. None is an undo.
	laterRuns []string
	// hasRevertedEdit is true if a later run has overwritten an edit, which undoing that run has restored.
	hasRevertedEdit bool

	// history is that of the subject's source key before the undo.
	history ledger.History

	needsWrite bool
	restored   []ledger.RestoredField
	findings   []*Finding
}

// A fieldHistory is what the log has for one field of a record.
type fieldHistory struct {
	name string
	// changes are those of the undone run, oldest first. There is at least one.
	changes       []ledger.FieldChange
	isUnconfirmed bool
	// laterRun is the run that changed the field last, unless that is the undone run or an undo.
	laterRun string
}

// newOutcome decodes indexedRecord.changes.
func newOutcome(changes record.Row, undoneRunID, object string) (*outcome, error) {
	o := &outcome{object: object}
	for _, data := range changes {
		block, err := ledger.DecodeChangeBlock(data.Text)
		if err != nil {
			return nil, err
		}
		if block.Run == undoneRunID {
			o.addUndoneChange(block.Step, block.Changes[0])
			continue
		}
		// An undo may have put the undone run's value back, so after one the current value decides.
		laterRun := ""
		o.hasRevertedEdit = o.hasRevertedEdit || block.Changes[0].RevertsEdit
		if block.UndoneRun() == "" {
			laterRun, o.laterRuns = block.Run, append(o.laterRuns, block.Run)
		}
		o.laterRuns = slices.DeleteFunc(o.laterRuns, func(id string) bool { return id == block.UndoneRun() })
		for _, changed := range block.Changes[0].Fields {
			if f := o.findField(changed.Field); f != nil {
				f.laterRun = laterRun
			}
		}
	}
	return o, nil
}

func (o *outcome) addUndoneChange(step ledger.StepID, change ledger.LoggedChange) {
	o.subject, o.step = change, step
	o.isDeletedByRun = o.isDeletedByRun || change.Action == ledger.Delete
	o.hasUnloggedUpdate = o.hasUnloggedUpdate || change.Action == ledger.Update && len(change.Fields) == 0
	for _, changed := range change.Fields {
		f := o.findField(changed.Field)
		if f == nil {
			f = &fieldHistory{name: changed.Field}
			o.fields = append(o.fields, f)
		}
		f.changes, f.isUnconfirmed = append(f.changes, changed), change.IsUnconfirmed
	}
}

func (o *outcome) findField(name string) *fieldHistory {
	index := slices.IndexFunc(o.fields, func(f *fieldHistory) bool { return f.name == name })
	if index < 0 {
		return nil
	}
	return o.fields[index]
}

// findOldValue returns the last value of the field that the undone run did not write itself.
func (f *fieldHistory) findOldValue(isEqual func(a, b record.Value) bool) record.Value {
	old := f.changes[len(f.changes)-1].Old
	for _, earlier := range slices.Backward(f.changes[:len(f.changes)-1]) {
		if !isEqual(earlier.New, old) {
			break
		}
		old = earlier.Old
	}
	return old
}

// addRecordFinding adds and returns a finding without a field. code is "" for a write of a dry run.
func (o *outcome) addRecordFinding(code, format string, args ...any) *Finding {
	finding := &Finding{
		Key: o.subject.Key.String(), Object: o.object, ID: o.subject.RecordID,
		Code: code, Message: redact.String(fmt.Sprintf(format, args...)),
	}
	o.findings = append(o.findings, finding)
	return finding
}

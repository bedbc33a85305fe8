package commit

import (
	"context"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// OnMissing returns the step's policy for a record that was deleted in the target.
func (s *Step) OnMissing() config.MissingPolicy { return s.compiled.spec.OnMissing }

// ListDeliveredFields returns the indexes of the values in row that the source has not changed since the job last
// delivered them, so that a run would not write them. recordID may be empty.
func (w *Write) ListDeliveredFields(r *batch.Record, item ledger.ItemID, row record.Row, recordID string) []int {
	targetKey := targets.CanonicalizeKey(w.write.Fields, row, w.write.Key)
	write := ledger.Write{Spec: &w.options.WriteSpec, Item: item}
	write.Fields.Key = ledger.HashTargetKey(w.options.KeySpace, targetKey)
	c := newComparison(w.differ, batch.Comparison{
		Record: r, Change: &batch.Change{Values: row}, Baseline: r.History.FindBaseline(write, recordID),
	})
	var indexes []int
	for _, f := range c.tracked {
		if !c.hasChanged(f) {
			indexes = append(indexes, f.index)
		}
	}
	return indexes
}

// DiffFields returns the Diff that writes the values of row at indexes to existing, whatever the field state is.
// If the object has IDs, the Diff is for UpdateByID.
func (s *Step) DiffFields(row record.Row, existing batch.ExistingRecord, indexes []int) batch.Diff {
	c := &comparison{differ: s.differ, row: row, Image: &batch.BeforeImage{Records: []batch.ExistingRecord{existing}}}
	diff := batch.Diff{HasRecord: true, RecordID: existing.ID, Values: make(record.Row, len(row))}
	diff.Values.FillAbsent()
	if s.write.Object.ID != nil {
		diff.RedirectID = existing.ID
	} else {
		for _, index := range s.write.Key {
			diff.Values[index] = row[index]
		}
	}
	var sent []trackedField
	for _, index := range indexes {
		diff.Values[index], sent = row[index], append(sent, trackedField{field: &s.fields[index], index: index})
	}
	for _, f := range c.tracked {
		if slices.Contains(indexes, f.index) {
			diff.Sent = append(diff.Sent, c.hashField(f, row))
		}
	}
	diff.Edits = c.describeEdits(ledger.Update, sent)
	return diff
}

// UpdateByID is batch.Differ.SendByID for a repair. It also serves a step that only inserts.
func (s *Step) UpdateByID(ctx context.Context, recordIDs []string, rows []record.Row) ([]record.Result, error) {
	sender := &recordReader{target: s.target, write: s.write, idField: s.write.Object.ID}
	sender.write.IsRepair = true
	return sender.SendByID(ctx, recordIDs, rows)
}

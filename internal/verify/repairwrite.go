package verify

import (
	"context"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A repairWrite is a commit's batch.Write and batch.Differ with changes that are computed in
// advance, because the records of a repairQueue have no row.
type repairWrite struct {
	*commit.Write
	batch.Differ
	items   map[record.Key][]record.Value
	changes map[changeKey]repairChange
}

type changeKey struct {
	key      record.Key
	itemText string
}

type repairChange struct {
	batch.Change
	// diff is nil unless the record exists and only some fields are written.
	diff *batch.Diff
}

func newRepairWrite(s *commitStage) *repairWrite {
	return &repairWrite{
		Write: s.step, Differ: s.options.Differ,
		items: map[record.Key][]record.Value{}, changes: map[changeKey]repairChange{},
	}
}

// addChange computes and stores the change that repairs c.
func (w *repairWrite) addChange(s *commitStage, c *comparison) error {
	change, err := computeRepairChange(s, c)
	if err != nil {
		return err
	}
	key, item := c.row.Key, c.item
	w.changes[changeKey{key, item.Value.Text}] = change
	// An item's ID depends on its Occurrence, so the equal items before it must be listed too.
	otherItems := slices.DeleteFunc(w.items[key], func(other record.Value) bool {
		return other.Text == item.Value.Text
	})
	w.items[key] = append(otherItems, slices.Repeat([]record.Value{item.Value}, item.Occurrence)...)
	return nil
}

// computeRepairChange returns the step's own change or, if fields differ, one whose before-image is c.actual.
func computeRepairChange(s *commitStage, c *comparison) (repairChange, error) {
	if c.finding.State != Differs {
		change, err := s.step.BuildChange(c.bindRecord())
		return repairChange{Change: change}, err
	}
	existing := batch.ExistingRecord{ID: c.finding.ID}
	for _, field := range c.finding.Fields {
		existing.Values = append(existing.Values, field.Actual)
	}
	change := batch.Change{Values: c.expected, TargetKey: existing.ID, Idempotent: true}
	if len(s.write.Key) > 0 && !s.write.IsKeyedByID() {
		change.TargetKey = targets.CanonicalizeKey(s.write.Fields, c.expected, s.write.Key)
	}
	return repairChange{change, new(s.step.DiffFields(c.expected, existing, c.finding.listRepairableFields()))}, nil
}

// listItems is the batch.Step.ForEach of the repair.
func (w *repairWrite) listItems(r *batch.Record) ([]record.Value, error) { return w.items[r.Key], nil }

// Options implements batch.Write.
func (w *repairWrite) Options() batch.WriteOptions {
	options := w.Write.Options()
	options.BulkMode, options.Differ = batch.BulkNever, w
	return options
}

// BuildChange implements batch.Write.
func (w *repairWrite) BuildChange(r *batch.Record) (batch.Change, error) {
	return w.changes[changeKey{r.Key, r.Item.Text}].Change, nil
}

// ApplyResult implements batch.Write. It does nothing: the Inspector sets the step's variables.
func (*repairWrite) ApplyResult(*batch.Record, record.Result) error { return nil }

// Diff implements batch.Differ. Without a precomputed Diff it sends every field that the step may write.
func (w *repairWrite) Diff(c batch.Comparison) (batch.Diff, error) {
	diff := w.changes[changeKey{c.Record.Key, c.Record.Item.Text}].diff
	if diff != nil {
		return *diff, nil
	}
	c.Baseline.IsResend = true
	return w.Differ.Diff(c)
}

// CanListKeys implements batch.Differ.
func (*repairWrite) CanListKeys() bool { return false }

// ReadBatchSize implements batch.Differ. The Differ of an insert has none.
func (*repairWrite) ReadBatchSize() int { return maxChunkRows }

// SendByID implements batch.Differ.
func (w *repairWrite) SendByID(ctx context.Context, recordIDs []string, rows []record.Row) ([]record.Result, error) {
	return w.UpdateByID(ctx, recordIDs, rows)
}

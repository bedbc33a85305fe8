package commit

import (
	"cmp"
	"context"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A differ implements batch.Differ for a Step.
type differ struct {
	step *Step
	// commits are all the commit steps of the job. NewWrites sets them.
	commits []*Step
	// recordReader is nil for an insert and a delete.
	*recordReader
	// tracked are the fields that have field state, sorted by ID. They exclude the key.
	tracked []trackedField
	normalizer
	onMissing   config.MissingPolicy
	canListKeys bool
}

var _ batch.Differ = (*differ)(nil)

// A trackedField is a field with its index in a row, and its ID in the field state.
type trackedField struct {
	*field
	index int
	id    ledger.FieldID
}

func newDiffer(ctx context.Context, s *Step) (*differ, error) {
	d := &differ{step: s, normalizer: newNormalizer(s.target), onMissing: s.compiled.spec.OnMissing}
	// A step that protects the target's values always reads them.
	d.canListKeys = s.target.Capabilities().ListKeys != nil && s.write.Operation == targets.Upsert &&
		!s.write.IsKeyedByID() && !s.hasConditionalFields()
	isLog := s.write.Operation == targets.Insert && s.compiled.options.Appends
	for i := range s.fields {
		if !slices.Contains(s.write.Key, i) && !isLog {
			d.tracked = append(d.tracked, trackedField{&s.fields[i], i, s.fields[i].fieldID()})
		}
	}
	slices.SortFunc(d.tracked, func(a, b trackedField) int { return cmp.Compare(a.id, b.id) })
	if s.write.Operation == targets.Insert || s.write.Operation == targets.Delete {
		return d, nil
	}
	mustBeReadable := func(index int) bool { return s.fields[index].rule == config.IfEmpty }
	var err error
	d.recordReader, err = newRecordReader(ctx, s.target, s.write, mustBeReadable)
	return d, err
}

// Origin implements batch.Differ.
func (d *differ) Origin() ledger.ChangeOrigin {
	s := d.step
	origin := ledger.ChangeOrigin{Step: s.compiled.stepID, Connection: s.Connection().Name, Object: s.write.Object.Name}
	for _, f := range s.write.KeyFields() {
		origin.KeyFields = append(origin.KeyFields, f.Name)
	}
	return origin
}

// CanListKeys implements batch.Differ.
func (d *differ) CanListKeys() bool { return d.canListKeys }

// ListKeys implements batch.Differ.
func (d *differ) ListKeys(ctx context.Context) (targetKeys []string, isComplete bool, err error) {
	s := d.step
	values, isComplete, err := s.target.Capabilities().ListKeys(ctx, s.write.Object, s.keyField())
	for _, value := range values {
		targetKeys = append(targetKeys, s.keyField().Canonicalize(value))
	}
	return targetKeys, isComplete, err
}

// Diff implements batch.Differ.
func (d *differ) Diff(input batch.Comparison) (batch.Diff, error) {
	row := input.Change.Values
	switch {
	case d.step.write.Operation == targets.Delete:
		edit := ledger.Edit{Action: ledger.Delete, KeyValues: d.step.write.KeyValues(row)}
		return batch.Diff{Values: row, Edits: []ledger.Edit{edit}}, nil
	case input.Change.TargetKey == "" && !input.Baseline.IsAdopted:
		return d.describeCreate(row), nil
	}
	c := newComparison(d, input)
	switch {
	case c.Image == nil:
		return c.compareWithBaseline(), nil
	case len(c.Image.Records) == 0 || c.isClaimedByOtherKey():
		return c.resolveMissingRecord()
	}
	survivorKey := c.findSurvivorKey()
	switch {
	case survivorKey != "" && c.SurvivorOwner == nil:
		return batch.Diff{SurvivorKey: survivorKey}, nil
	case survivorKey != "" && c.SurvivorOwner.SourceKey != "":
		return c.resolveClaimedSurvivor()
	}
	return c.compareWithImage()
}

// describeCreate returns the Diff that sends every field of row.
func (d *differ) describeCreate(row record.Row) batch.Diff {
	edit := ledger.Edit{Action: ledger.Create, KeyValues: d.step.write.KeyValues(row)}
	diff := batch.Diff{Values: row, Edits: []ledger.Edit{edit}, Sent: make([]ledger.FieldHash, 0, len(d.tracked))}
	for _, f := range d.tracked {
		diff.Sent = append(diff.Sent, d.hashField(f, row))
	}
	return diff
}

// jobDeletesRecords reports whether a step of the job deletes from the step's object.
func (d *differ) jobDeletesRecords() bool {
	return slices.ContainsFunc(d.commits, func(other *Step) bool {
		return other.compiled.objectID == d.step.compiled.objectID && other.write.Operation == targets.Delete
	})
}

package verify

import (
	"context"
	"slices"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// recordIDIndex is the index of the ID in the rows of a recordReader that canReadByID.
const recordIDIndex = 0

// A recordReader reads back the records of one write. The zero value cannot read any.
type recordReader struct {
	write targets.Write
	// byKey is nil if the write has no key, and byID if the object has no ID.
	byKey, byID targets.Finder
	// valueIndexes has, for each of write.Fields, its index in a row that was read, or -1 if it is not readable.
	valueIndexes []int
	// findSurvivors is that of the target's Capabilities.
	findSurvivors func(ctx context.Context, object *targets.Object, ids []string) ([]string, error)
}

func newRecordReader(
	ctx context.Context, target targets.Target, write targets.Write, concurrency int,
) (*recordReader, error) {
	keyFields := write.KeyFields()
	var idFields []*targets.Field
	if write.Object.ID != nil {
		idFields = []*targets.Field{write.Object.ID}
	}
	r := &recordReader{write: write, findSurvivors: target.Capabilities().FindSurvivors}
	if len(keyFields) == 0 && len(idFields) == 0 {
		return r, nil
	}
	newFinder := func(match, selected []*targets.Field) (targets.Finder, error) {
		finder, err := target.NewFinder(ctx, targets.Lookup{Object: write.Object, Match: match, Select: selected})
		return parallelFinder{finder, concurrency}, err
	}

	match := keyFields
	if len(match) == 0 {
		match = idFields
	}
	selected := slices.Clone(idFields)
	for _, field := range write.Fields {
		if !slices.Contains(selected, field) {
			// The target refuses to create a finder for a field that cannot be read.
			_, err := newFinder(match, []*targets.Field{field})
			if err == nil {
				selected = append(selected, field)
			} else if !fault.Is(err, fault.Config) {
				return nil, err
			}
		}
		r.valueIndexes = append(r.valueIndexes, slices.Index(selected, field))
	}

	var err error
	if len(idFields) > 0 {
		r.byID, err = newFinder(idFields, selected)
	}
	if err == nil && len(keyFields) > 0 {
		r.byKey, err = newFinder(keyFields, selected)
	}
	return r, err
}

func (r *recordReader) canRead() bool     { return r.byKey != nil || r.byID != nil }
func (r *recordReader) canReadByID() bool { return r.byID != nil }

// getValue returns the value of write.Fields[fieldIndex] in a row that was read, or Absent if it is not readable.
func (r *recordReader) getValue(row record.Row, fieldIndex int) record.Value {
	index := r.valueIndexes[fieldIndex]
	if index < 0 {
		return absentValue
	}
	return row[index]
}

// readActual sets the actual records of each comparison. If the key finds none,
// it uses the ledger's ID, because the key may have been edited in the target.
func (r *recordReader) readActual(ctx context.Context, comparisons []*comparison) error {
	for _, c := range comparisons {
		c.actual = nil
	}
	if r.byKey != nil {
		if err := findActual(ctx, r.byKey, r.write.KeyFields(), comparisons, r.buildKey); err != nil {
			return err
		}
	}
	for _, c := range comparisons {
		c.foundByKey = len(c.actual) > 0
	}
	if r.byID == nil {
		return nil
	}
	if err := findActual(ctx, r.byID, []*targets.Field{r.write.Object.ID}, comparisons, r.buildIDKey); err != nil {
		return err
	}
	return r.followMerges(ctx, comparisons)
}

// followMerges gives a comparison whose record was merged the surviving record, if that has no key. As in a run,
// the first of several rows takes it.
func (r *recordReader) followMerges(ctx context.Context, comparisons []*comparison) error {
	missing := slices.DeleteFunc(slices.Clone(comparisons), func(c *comparison) bool {
		return len(c.actual) > 0 || c.expected == nil || r.buildIDKey(c) == nil
	})
	canFollow := r.findSurvivors != nil && r.byKey != nil && r.write.Operation != targets.Delete
	if len(missing) == 0 || !canFollow || !r.write.KeyFields()[0].Updateable {
		return nil
	}
	ids := make([]string, len(missing))
	for i, c := range missing {
		ids[i] = c.ledgerID
	}
	survivorIDs, err := r.findSurvivors(ctx, r.write.Object, ids)
	if err != nil {
		return err
	}
	keys, isTaken := map[*comparison]record.Row{}, map[string]bool{}
	for i, id := range survivorIDs {
		if id != ids[i] && !isTaken[id] {
			keys[missing[i]], isTaken[id] = record.Row{record.TextValue(id)}, true
		}
	}
	getKey := func(c *comparison) record.Row { return keys[c] }
	err = findActual(ctx, r.byID, []*targets.Field{r.write.Object.ID}, missing, getKey)
	for _, c := range missing {
		c.actual = slices.DeleteFunc(c.actual, func(row record.Row) bool {
			return !targets.IsBlank(r.getValue(row, r.write.Key[0]))
		})
	}
	return err
}

// buildKey returns the values for byKey, or nil. If the key is the record ID, the ledger's takes precedence.
func (r *recordReader) buildKey(c *comparison) record.Row {
	if c.expected == nil || r.write.IsKeyedByID() && c.ledgerID != "" {
		return nil
	}
	return r.write.KeyValues(c.expected)
}

// buildIDKey returns the values for byID, or nil.
func (r *recordReader) buildIDKey(c *comparison) record.Row {
	if c.foundByKey || c.ledgerID == "" {
		return nil
	}
	id, err := r.write.Object.ID.Convert(record.TextValue(c.ledgerID))
	if err != nil {
		return nil // No record has a malformed ID.
	}
	return record.Row{id}
}

// findActual sets the actual records of the comparisons for which buildKey does not return nil.
func findActual(
	ctx context.Context, finder targets.Finder, match []*targets.Field,
	comparisons []*comparison, buildKey func(*comparison) record.Row,
) error {
	keys := make([]record.Row, len(comparisons))
	for i, c := range comparisons {
		keys[i] = buildKey(c)
	}
	matchesByKey, err := targets.FindAll(ctx, finder, match, keys)
	for i, matches := range matchesByKey {
		if keys[i] != nil {
			comparisons[i].actual = matches
		}
	}
	return err
}

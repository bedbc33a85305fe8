package commit

import (
	"slices"

	"syncd/internal/batch"
	"syncd/internal/compile"
	"syncd/internal/expression"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// setOwnership sets the options that decide between rows which address one record. steps are all of the job's commits.
func (s *Step) setOwnership(options *batch.WriteOptions, steps []*Step) {
	isPaired := func(adopter, creator *Step) bool {
		return adopter.compiled.objectID == creator.compiled.objectID && adopter.adoptsRecords() &&
			creator.createsUnadoptedRecords(adopter)
	}
	adopts := slices.ContainsFunc(steps, func(creator *Step) bool { return isPaired(s, creator) })
	creates := slices.ContainsFunc(steps, func(adopter *Step) bool { return isPaired(adopter, s) })
	options.ExclusiveOwner = adopts || creates && s.insertsWithoutKey()
	options.ClaimsRecord = creates && !options.ExclusiveOwner
	if len(s.write.Key) == 0 {
		return
	}
	options.KeyMayCollide = !s.compiled.keyCoversSourceKey()
	options.KeyIsInexact = !options.KeyMayCollide && !options.ExclusiveOwner && !s.compiled.hasIntegerSourceKey()
	options.IsKeyCollision = s.isKeyCollision
}

// insertsWithoutKey reports whether the step can create a record that no key identifies.
func (s *Step) insertsWithoutKey() bool {
	return s.write.Operation == targets.Insert || s.write.Operation == targets.Upsert && s.write.IsKeyedByID()
}

// adoptsRecords reports whether the step updates records by an ID that the job has looked up.
func (s *Step) adoptsRecords() bool {
	if !s.write.IsKeyedByID() || s.write.Operation == targets.Delete {
		return false
	}
	// An ID that is a source column, and that can be set on a new record, is an ordinary key.
	_, isColumn := s.fields[s.write.Key[0]].columnSlot()
	return !isColumn || !s.keyField().Createable
}

// createsUnadoptedRecords reports whether s creates the record of a row for which adopter, a step with the same
// object, has none. Such a job pairs rows with records one to one. Any other upsert is independent of adopter,
// which may update the record's parent, or the same record a second time.
func (s *Step) createsUnadoptedRecords(adopter *Step) bool {
	if s.insertsWithoutKey() {
		return true
	}
	if s.write.Operation != targets.Upsert {
		return false
	}
	adopterSetsKey := findFieldIndex(adopter.compiled.spec, s.keyField().Name) >= 0
	return s.compiled.options.AcceptReadsVariables || adopterSetsKey
}

// keyCoversSourceKey reports whether the target key contains every column of the source's key unchanged.
func (c *Compiled) keyCoversSourceKey() bool {
	for keySlot := range c.compiler.KeyColumnCount() {
		copiesColumn := func(index int) bool {
			slot, ok := c.fields[index].columnSlot()
			return ok && slot == keySlot && !c.fields[index].spec.Truncate
		}
		if !slices.ContainsFunc(c.keyIndexes, copiesColumn) {
			return false
		}
	}
	return true
}

func (c *Compiled) hasIntegerSourceKey() bool {
	keyColumns := c.compiler.Scope.Columns()[:c.compiler.KeyColumnCount()]
	return !slices.ContainsFunc(keyColumns, func(column record.Column) bool { return column.Kind != record.Int })
}

// isKeyCollision implements batch.WriteOptions.IsKeyCollision. It computes the key of r again, with otherKey in
// place of its source key. If the mapping yields the same values, it sends both rows to one record deliberately.
func (s *Step) isKeyCollision(r *batch.Record, otherKey record.Key) bool {
	other := *r
	other.Row = slices.Clone(r.Row)
	copy(other.Row[:s.compiled.compiler.KeyColumnCount()], otherKey.ToRow(s.compiled.compiler.Scope.Columns()))
	mapped, targetKey := s.computeKey(compile.NewEnv(r))
	otherMapped, otherTargetKey := s.computeKey(compile.NewEnv(&other))
	return targetKey == otherTargetKey && mapped != otherMapped
}

// computeKey returns the key as the mapping yields it, and as batch.Change.TargetKey. After an error both are empty.
func (s *Step) computeKey(env *expression.Env) (mapped record.Key, targetKey string) {
	var sourceValues, values record.Row
	for _, index := range s.write.Key {
		sourceValue, err := s.fields[index].computeSourceValue(env)
		if err != nil {
			return "", ""
		}
		value, err := s.fields[index].convertValue(sourceValue)
		if err != nil {
			return "", ""
		}
		sourceValues, values = append(sourceValues, sourceValue), append(values, value)
	}
	return sourceValues.Key(), targets.CanonicalizeMatchKey(s.write.KeyFields(), values)
}

// InferOwners returns the owners that the step's writes in the history of entry imply. It omits the owner of a
// target key that the source key alone does not determine.
func (w *Write) InferOwners(entry *ledger.Entry) []ledger.Owner {
	var owners []ledger.Owner
	for operation := range entry.History().All() {
		// A before-image gives an operation a RecordID, even if its write then fails.
		mayBeOnlyRead := operation.State != ledger.Applied && !operation.Inserted && !operation.Fields.IsZero()
		if operation.Step != w.options.Step || !operation.HasRecord() || mayBeOnlyRead {
			continue
		}
		item := ledger.IntentItem{Key: entry.Key(), Version: operation.Version}
		if w.options.KeyIsInexact && operation.Item == 0 {
			row := w.InferKeyRow(entry.Key())
			if row != nil {
				item.TargetKey = targets.CanonicalizeKey(w.write.Fields, row, w.write.Key)
			}
		}
		owners = w.options.AppendOwners(owners, &item, operation.RecordID)
	}
	return owners
}

// InferKeyRow returns a row of the write with only the key fields, for the source row with key. It is nil if they
// depend on more than key.
func (s *Step) InferKeyRow(key record.Key) record.Row {
	env := &expression.Env{Row: key.ToRow(s.compiled.compiler.Scope.Columns())}
	row := make(record.Row, len(s.fields))
	for _, index := range s.write.Key {
		f := &s.fields[index]
		if s.DependsOnRow(index) || f.value != nil && !f.value.IsRowOnly() {
			return nil
		}
		var err error
		if row[index], err = f.computeValue(env); err != nil {
			return nil
		}
	}
	return row
}

// DependsOnRow reports whether the field at index has a value of the row other than its key.
func (s *Step) DependsOnRow(index int) bool {
	value := s.fields[index].value
	isOtherColumn := func(slot int) bool { return slot >= s.compiled.compiler.KeyColumnCount() }
	return value != nil && slices.ContainsFunc(value.Columns(), isOtherColumn)
}

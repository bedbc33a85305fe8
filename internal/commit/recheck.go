package commit

import (
	"slices"

	"syncd/internal/batch"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// GetFieldDependency returns the steps that compute the value of the field at index.
func (c *Compiled) GetFieldDependency(compiler *compile.Compiler, index int) compile.Dependency {
	return compiler.GetDependency(c.fields[index].value)
}

// HasOutdatedField reports whether r now gives one of the fields at indexes another value than operation has
// delivered, and a run would write it. A value that cannot be computed, or that has no field state, is not outdated.
func (s *Step) HasOutdatedField(r *batch.Record, operation ledger.Operation, indexes []int) bool {
	if s.differ == nil {
		return false
	}
	return slices.ContainsFunc(s.differ.tracked, func(f trackedField) bool {
		earlier, ok := operation.Fields.Get(f.id)
		// Without a key, the field state may be that of a backfill, which knows no looked-up value.
		isKnown := ok && !earlier.IsSourceHash() && (earlier != ledger.UnknownValue || operation.Fields.Key != 0)
		if !isKnown || !slices.Contains(indexes, f.index) || f.rule != config.OnChange && f.rule != config.Always {
			return false
		}
		value, err := s.ComputeValue(r, f.index)
		return err == nil && value.Kind != record.Absent && s.differ.hashValue(f.target, value) != earlier
	})
}

// ComputeTargetKey returns the batch.Change.TargetKey of r, whose record has recordID, or "" if it has none.
func (s *Step) ComputeTargetKey(r *batch.Record, recordID string) string {
	if s.write.IsKeyedByID() {
		return s.keyField().Canonicalize(record.TextValue(recordID))
	}
	row := make(record.Row, len(s.fields))
	for _, index := range s.write.Key {
		row[index], _ = s.ComputeValue(r, index) // After an error the value is NULL, which is no key.
	}
	return targets.CanonicalizeKey(s.write.Fields, row, s.write.Key)
}

package commit

import (
	"slices"

	"syncd/internal/config"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// Rule returns when the field at index may be written to an existing record. It is never config.Unset.
func (s *Step) Rule(index int) config.WriteRule { return s.fields[index].rule }

// IsProtected reports whether the Rule of the field at index forbids overwriting
// existing, the field's value in an existing record.
func (s *Step) IsProtected(index int, existing record.Value) bool {
	rule := s.Rule(index)
	return rule == config.OnCreate || rule == config.IfEmpty && !targets.IsBlank(existing)
}

// hasConditionalFields reports whether a field must not be written to every existing record.
func (s *Step) hasConditionalFields() bool {
	isConditional := func(f field) bool {
		isImmutable := f.rule == config.OnChange && !f.target.Updateable
		return f.rule == config.OnCreate || f.rule == config.IfEmpty || isImmutable
	}
	return s.write.Operation != targets.Insert && slices.ContainsFunc(s.fields, isConditional)
}

// needsFreshImages reports whether the step protects values in the target. It then uses no bulk
// load, since a record may be edited between the preparation and the commit of one.
func (s *Step) needsFreshImages() bool {
	return s.hasConditionalFields() || s.compiled.spec.OnConflict != config.OverwriteConflict
}

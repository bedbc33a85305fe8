package verify

import (
	"fmt"
	"slices"
	"strings"

	"syncd/internal/config"
	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/targets"
)

var absentValue = record.Value{Kind: record.Absent}

// A Policy says what counts as a difference, and so what a repair writes.
type Policy struct {
	// IsStrict makes a difference of every edit and deletion in the target.
	IsStrict bool
	// FieldNames, if not empty, are the only fields to compare.
	FieldNames []string
}

// getMissingPolicy returns what to do about a record that was delivered and no longer exists.
func (s *commitStage) getMissingPolicy() config.MissingPolicy {
	if s.policy.IsStrict {
		return config.RecreateMissing
	}
	return s.step.OnMissing()
}

// classify returns the Finding for a comparison whose actual records have been read.
func (s *commitStage) classify(c *comparison) *Finding {
	f := &Finding{
		Key: c.row.Key.String(), Step: s.name, Object: redact.String(s.write.Object.Name), ID: c.ledgerID,
		Unsent: !c.row.isCompleted && c.ledgerID == "", stage: s,
	}
	if len(c.actual) == 1 && s.reader.canReadByID() {
		f.ID = c.actual[0][recordIDIndex].Text
	}
	switch {
	case len(c.actual) > 1:
		f.State = Ambiguous
		f.Reason = fmt.Sprintf("%d records have the key; merge them, and make the field unique", len(c.actual))
	case c.conflict != nil:
		f.State, f.Reason = Claimed, c.conflict.Error()
	case s.options.Deletes && len(c.actual) == 0:
		f.State = Deleted
	case s.options.Deletes:
		f.State = Undeleted
	case len(c.actual) == 0 && s.mayExistWithUnknownID(c):
		f.State, f.Reason = Unchecked, "its insert had no response, so its ID is not known"
	case len(c.actual) == 0 && !f.Unsent && s.getMissingPolicy() == config.SkipMissing:
		f.State = Removed
	case len(c.actual) == 0:
		f.State = Missing
	case s.mayDescribeAnotherRow(c):
		f.State, f.Fields = Outdated, s.compareFields(c)
		f.Reason = "the step inserts a row only once, and this one has since changed or been replaced; correct the " +
			"record or, if the key was reused, create another with `syncd resend JOB --key KEY --reinsert`"
	case c.existenceOnlyReason != "":
		f.State, f.Reason, f.Fields = Exists, c.existenceOnlyReason, s.compareFields(c)
	default:
		f.State, f.Fields = Agrees, s.compareFields(c)
		if slices.ContainsFunc(f.Fields, func(field Field) bool { return field.Differs }) {
			f.State = s.classifyDifferingFields(c, f)
		}
	}
	return f
}

// classifyDifferingFields marks the fields of f that were edited in the target, and returns its State.
func (s *commitStage) classifyDifferingFields(c *comparison, f *Finding) State {
	for _, index := range s.step.ListDeliveredFields(c.bindRecord(), c.item.ID, c.expected, f.ID) {
		field := &f.Fields[index]
		isTransformed := s.write.Fields[index].IsTransformed
		if field.Differs && isTransformed && !targets.IsBlank(field.Actual) && !targets.IsBlank(field.Expected) {
			field.Differs, field.Exemption = false, "the target masks or rewrites it"
		}
		field.IsEdited = field.Differs
		field.isTolerated = !s.policy.IsStrict && s.step.Rule(index) != config.Always
	}
	switch {
	case slices.ContainsFunc(f.Fields, Field.isDifference):
		return Differs
	case slices.ContainsFunc(f.Fields, func(field Field) bool { return field.IsEdited }):
		return Edited
	}
	return Agrees
}

// mayDescribeAnotherRow reports whether the one actual record was inserted for an earlier version of the row, and
// either a lookup no longer finds it, or at least half of the values that depend on the row differ.
func (s *commitStage) mayDescribeAnotherRow(c *comparison) bool {
	if !c.isEarlierInsert || c.expected == nil || c.row.staleReason != "" {
		return false
	}
	comparedCount, differCount := 0, 0
	for i, field := range s.write.Fields {
		actual := s.reader.getValue(c.actual[0], i)
		isBlank := targets.IsBlank(actual) && targets.IsBlank(c.expected[i])
		if !s.step.DependsOnRow(i) || isBlank || c.expected[i].Kind == record.Absent || actual.Kind == record.Absent {
			continue
		}
		comparedCount++
		if !isEquivalent(field, false, c.expected[i], actual) {
			differCount++
		}
	}
	return differCount > 0 && (2*differCount >= comparedCount || slices.Contains(c.row.missedObjects, s.options.Object))
}

// mayExistWithUnknownID reports whether the task may have inserted a record that neither an ID nor a key can find.
func (s *commitStage) mayExistWithUnknownID(c *comparison) bool {
	needsID := len(s.write.Key) == 0 || s.write.IsKeyedByID()
	mayBeInserted := c.operation != nil && (c.operation.IsUnconfirmed() || c.operation.Inserted)
	return needsID && mayBeInserted && c.ledgerID == ""
}

// compareFields returns a Field for each field of the write. c must have one actual record.
func (s *commitStage) compareFields(c *comparison) []Field {
	fields := make([]Field, len(s.write.Fields))
	for i, field := range s.write.Fields {
		f := Field{Name: field.Name, Expected: absentValue, Actual: s.reader.getValue(c.actual[0], i)}
		if c.expected != nil && field != s.write.Object.ID {
			f.Expected = c.expected[i]
		}
		f.Exemption = s.findExemption(c, i, f.Actual)
		isKey := slices.Contains(s.write.Key, i)
		isMatchedKey := isKey && c.foundByKey
		if f.Exemption == "" && c.existenceOnlyReason == "" && f.Expected.Kind != record.Absent && !isMatchedKey {
			f.Differs = !isEquivalent(field, isKey, f.Expected, f.Actual)
		}
		fields[i] = f
	}
	return fields
}

// findExemption returns why the field at index is not compared, or "" if it is.
func (s *commitStage) findExemption(c *comparison, index int, actual record.Value) string {
	isProtected := s.step.IsProtected(index, actual)
	hasName := func(name string) bool { return strings.EqualFold(name, s.write.Fields[index].Name) }
	switch {
	case len(s.policy.FieldNames) > 0 && !slices.ContainsFunc(s.policy.FieldNames, hasName):
		return "not selected"
	case actual.Kind == record.Absent:
		return "cannot be read back"
	case isProtected && s.step.Rule(index) == config.OnCreate:
		return "on_create"
	case isProtected:
		return "if_empty"
	case s.step.ReadsClock(index):
		return "depends on the clock"
	case slices.Contains(c.overwrittenFields, s.write.Fields[index].Name):
		return "a later step writes it"
	}
	return ""
}

// isEquivalent reports whether field can hold actual after expected was written to it.
func isEquivalent(field *targets.Field, isKey bool, expected, actual record.Value) bool {
	switch {
	case field.Type == targets.Bool && expected.IsNull():
		return actual.Text != "true" // A checkbox stores NULL as false.
	case field.Type == targets.Number && field.NormalizeForStorage != nil &&
		field.NormalizeForStorage(expected.Text) == field.Canonicalize(actual):
		return true // The target may return fewer digits than it was sent.
	case field.Type != targets.Text || isKey || field.Parent != "":
		// The target has its own format for these values, and its own letter case for keys and references.
		return field.Canonicalize(expected) == field.Canonicalize(actual)
	case field.NormalizeForStorage != nil:
		return field.NormalizeForStorage(expected.Text) == field.NormalizeForStorage(actual.Text)
	}
	return expected.Text == actual.Text
}

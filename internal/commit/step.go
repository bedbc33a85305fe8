package commit

import (
	"context"
	"slices"
	"strings"

	"syncd/internal/batch"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A Step is a commit step that is valid for its target.
type Step struct {
	compiled *Compiled
	target   targets.Target
	write    targets.Write
	fields   []field
	writer   targets.Writer
	// differ is nil for a target that takes only whole rows.
	differ *differ
	// lockedParentIndex is the index of the first field that locks a parent record, or -1.
	lockedParentIndex int
	// selfReferenceIndex is the index of a field that refers to another record of
	// this step by its key, or -1.
	selfReferenceIndex int
}

func (c *Compiled) newStep(
	ctx context.Context, target targets.Target, write targets.Write, fields []field,
) (*Step, error) {
	writer, err := target.NewWriter(ctx, write)
	if err != nil {
		return nil, err
	}
	s := &Step{compiled: c, target: target, write: write, fields: fields, writer: writer}
	s.lockedParentIndex = slices.IndexFunc(write.Fields, func(f *targets.Field) bool { return f.LocksParent })
	s.selfReferenceIndex = slices.IndexFunc(write.Fields, func(f *targets.Field) bool {
		return len(write.Key) == 1 && f.Parent == write.Object.Name && strings.HasSuffix(f.Name, "."+s.keyField().Name)
	})
	if !writer.Properties().BulkOnly {
		s.differ, err = newDiffer(ctx, s)
	}
	return s, err
}

// Connection returns the connection that the step writes to.
func (s *Step) Connection() *config.Connection { return s.compiled.Connection() }

// TargetWrite describes the rows that the step sends.
func (s *Step) TargetWrite() targets.Write { return s.write }

// ReadsClock reports whether the value of the field at index depends on when it is computed.
func (s *Step) ReadsClock(index int) bool {
	value := s.fields[index].value
	return value != nil && value.ReadsClock()
}

// ComputeValue returns the value that r gives the field at index.
func (s *Step) ComputeValue(r *batch.Record, index int) (record.Value, error) {
	return s.fields[index].computeValue(compile.NewEnv(r))
}

// EstimateCalls returns the approximate number of API calls for sending
// batchCount batches, and bulkRowCount rows in bulk loads.
func (s *Step) EstimateCalls(batchCount, bulkRowCount int) int {
	properties := s.writer.Properties()
	callCount := batchCount * properties.CallsPerBatch
	if bulkRowCount > 0 {
		callCount += properties.Bulk.EstimateCalls(bulkRowCount)
	}
	return callCount
}

// buildChange returns the Change for r, except for its BulkEligible.
func (s *Step) buildChange(r *batch.Record) (batch.Change, error) {
	env := compile.NewEnv(r)
	row := make(record.Row, len(s.fields))
	for i := range s.fields {
		value, err := s.fields[i].computeValue(env)
		if err != nil {
			return batch.Change{}, err
		}
		row[i] = value
	}
	s.write.OmitOtherVariants(row)

	change := batch.Change{Values: row, TargetKey: targets.CanonicalizeKey(s.write.Fields, row, s.write.Key)}
	if change.TargetKey != "" {
		// Concurrent upserts by a key that is not unique can each create a record.
		change.Idempotent = s.write.Operation != targets.Upsert || len(s.write.Key) > 1 || s.keyField().Unique
	} else if !s.insertsWithoutKey() {
		return change, fault.New(fault.Reject, batch.CodeMissingKey,
			"%s: the key is empty; give every row one, or filter such rows out with accept", s.keyField().Name)
	}
	if s.lockedParentIndex >= 0 {
		change.ParentKey = row[s.lockedParentIndex].Text
	}
	if s.selfReferenceIndex >= 0 {
		change.DependsOnKey = s.keyField().Canonicalize(row[s.selfReferenceIndex])
	}
	return change, nil
}

// buildWriteSpec returns the step's WriteSpec, except for what setOwnership sets.
func (s *Step) buildWriteSpec() ledger.WriteSpec {
	c, properties := s.compiled, s.writer.Properties()
	return ledger.WriteSpec{
		Step:     c.stepID,
		Object:   c.objectID,
		KeySpace: c.keySpace,
		Timeout:  properties.Timeout,
		Deletes:  s.write.Operation == targets.Delete,
		Appends:  c.options.Appends || properties.BulkOnly,
	}
}

// buildKeyLookupSpec returns the batch.WriteOptions.KeyLookupSpec of the step.
func (s *Step) buildKeyLookupSpec() string {
	spec := targets.LookupSpec{ConnectionID: s.compiled.connectionID, Object: s.compiled.spec.Object.Value}
	for _, key := range s.compiled.spec.Key {
		spec.Fields = append(spec.Fields, strings.ToLower(key.Value))
	}
	return spec.Encode()
}

// keyField returns the first field of the key.
func (s *Step) keyField() *targets.Field { return s.write.Fields[s.write.Key[0]] }

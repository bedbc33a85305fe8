package commit

import (
	"context"

	"syncd/internal/batch"
	"syncd/internal/compile"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A Workload describes the work of one run.
type Workload struct {
	// RecordCount is the number of queued records.
	RecordCount int
	// PrefersBulk is true if API calls matter more than speed, as for many retries.
	PrefersBulk bool
	// ScratchDirectory holds the run's temporary files.
	ScratchDirectory string
}

// A Write is a Step with the options for one run.
type Write struct {
	*Step
	options          batch.WriteOptions
	bulk             targets.BulkWriter
	scratchDirectory string
	// fieldIndexesByLookup caches findLookupFields.
	fieldIndexesByLookup map[string][]int
}

var _ batch.Write = (*Write)(nil)

// NewWrites returns a Write for each of steps, which are all the commit steps of a job.
func NewWrites(steps []*Step, workload Workload) []*Write {
	writes := make([]*Write, len(steps))
	for i, s := range steps {
		properties := s.writer.Properties()
		options := batch.WriteOptions{WriteSpec: s.buildWriteSpec(), BatchSize: properties.BatchSize}
		if s.compiled.spec.Size > 0 {
			options.BatchSize = min(options.BatchSize, s.compiled.spec.Size)
		}
		options.Probe = properties.Probe
		options.BulkMode = selectBulkMode(s, workload)
		options.AllowsBulk = selectBulkMode(s, Workload{PrefersBulk: true}) != batch.BulkNever
		s.setOwnership(&options, steps)
		if s.differ != nil {
			s.differ.commits = steps
			options.Differ, options.KeyLookupSpec = s.differ, s.buildKeyLookupSpec()
		}
		writes[i] = &Write{
			Step:                 s,
			options:              options,
			bulk:                 properties.Bulk,
			scratchDirectory:     workload.ScratchDirectory,
			fieldIndexesByLookup: map[string][]int{},
		}
	}
	return writes
}

func selectBulkMode(s *Step, workload Workload) batch.BulkMode {
	spec, properties := s.compiled.spec, s.writer.Properties()
	switch {
	case properties.Bulk == nil, s.needsFreshImages() && !properties.BulkOnly:
		return batch.BulkNever
	case properties.BulkOnly:
		return batch.BulkOnly
	case spec.Streaming:
		return batch.BulkPreferred
	case spec.Size > 0:
		return batch.BulkNever
	}
	quota, isQuotaKnown := s.target.Capabilities().KnownQuota()
	batchesExceedQuota := isQuotaKnown && workload.RecordCount/properties.BatchSize > quota.Remaining()
	if workload.RecordCount > batch.BulkThreshold || workload.PrefersBulk || batchesExceedQuota {
		return batch.BulkIfLarge
	}
	return batch.BulkNever
}

// Options implements batch.Write.
func (w *Write) Options() batch.WriteOptions { return w.options }

// BuildChange implements batch.Write.
func (w *Write) BuildChange(r *batch.Record) (batch.Change, error) {
	change, err := w.buildChange(r)
	change.BulkEligible = err == nil && w.options.AllowsBulk && w.bulk.SupportsRow(change.Values)
	return change, err
}

// IsBulkEligible reports whether the run's workload sends row in a bulk load.
func (w *Write) IsBulkEligible(row record.Row) bool {
	return w.options.BulkMode != batch.BulkNever && w.bulk.SupportsRow(row)
}

// BuildQueryKey implements batch.Write.
func (w *Write) BuildQueryKey(lookupSpec string, row record.Row) (string, bool) {
	indexes, ok := w.fieldIndexesByLookup[lookupSpec]
	if !ok {
		indexes = w.findLookupFields(targets.ParseLookupSpec(lookupSpec))
		w.fieldIndexesByLookup[lookupSpec] = indexes
	}
	return targets.CanonicalizeKey(w.write.Fields, row, indexes), indexes != nil
}

// findLookupFields returns the indexes of the fields that lookup matches, or nil if the step lacks one.
func (w *Write) findLookupFields(lookup targets.LookupSpec) []int {
	var indexes []int
	for _, name := range lookup.Fields {
		index := findFieldIndex(w.compiled.spec, name)
		if index < 0 {
			return nil
		}
		indexes = append(indexes, index)
	}
	return indexes
}

// Send implements batch.Write.
func (w *Write) Send(ctx context.Context, rows []record.Row) ([]record.Result, error) {
	return w.writer.Write(ctx, rows)
}

// SendIfUnchanged implements batch.ConditionalWrite. Only a targets.ConditionalWriter causes preconditions.
func (w *Write) SendIfUnchanged(
	ctx context.Context, rows []record.Row, preconditions []record.Precondition,
) ([]record.Result, error) {
	return w.writer.(targets.ConditionalWriter).WriteIfUnchanged(ctx, rows, preconditions)
}

// BeginBulkLoad implements batch.Write.
func (w *Write) BeginBulkLoad(ctx context.Context) (batch.BulkLoad, error) {
	load, err := w.bulk.BeginLoad(ctx, w.scratchDirectory)
	if err != nil {
		return nil, err
	}
	return bulkLoad{load, w.compiled.connectionID}, nil
}

// ApplyResult implements batch.Write.
func (w *Write) ApplyResult(r *batch.Record, result record.Result) error {
	if len(w.compiled.assignments) == 0 {
		return nil
	}
	env := compile.NewEnv(r)
	env.ResultID, env.ResultCreated = result.ID, result.Created
	return w.compiled.assignments.Apply(env)
}

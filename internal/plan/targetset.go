package plan

import (
	"context"
	"iter"

	"syncd/internal/commit"
	"syncd/internal/enrich"
	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A TargetSet holds a job's targets by connection ID. It implements batch.Targets.
type TargetSet map[string]targets.Target

// FindRecordIDs implements batch.Targets.
func (s TargetSet) FindRecordIDs(ctx context.Context, lookupSpec string, keys []record.Row) ([][]string, error) {
	lookup := targets.ParseLookupSpec(lookupSpec)
	target, ok := s[lookup.ConnectionID]
	if !ok {
		return nil, fault.New(fault.Reject, "", "the job no longer uses %s", lookup.ConnectionID)
	}
	ids, err := enrich.FindRecordIDs(ctx, target, lookup, keys)
	if fault.Is(err, fault.Config) {
		// The object or a field is gone, which no edit of the config can correct.
		return nil, fault.New(fault.Reject, "", "%v", err)
	}
	return ids, err
}

// CommitBulk implements batch.Targets.
func (s TargetSet) CommitBulk(ctx context.Context, commitToken []byte) (iter.Seq[record.Result], error) {
	return commit.ApplyBulkLoad(ctx, s, commitToken)
}

// AbortBulk aborts a prepared bulk load, if its target can and it has not been committed.
func (s TargetSet) AbortBulk(ctx context.Context, commitToken []byte) error {
	return commit.AbortBulkLoad(ctx, s, commitToken)
}

package job

import (
	"context"
	"errors"
	"slices"
	"strings"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

// NewKeyChecker returns the batch.KeyChecker of source, or nil if it cannot read a key again.
func NewKeyChecker(source poll.Source) batch.KeyChecker {
	reader, ok := source.(poll.RowReader)
	if !ok {
		return nil
	}
	return func(ctx context.Context, keys []record.Key) ([]bool, error) {
		isPresent := make([]bool, len(keys))
		err := reader.ReadKeys(ctx, poll.Request{Columns: source.Metadata().Key}, keys, func(match poll.Match) error {
			isPresent[match.KeyIndex] = isPresent[match.KeyIndex] || match.Row.Key() == keys[match.KeyIndex]
			return nil
		})
		if errors.Is(err, poll.ErrRowsHidden) {
			return slices.Repeat([]bool{true}, len(keys)), nil
		}
		return isPresent, err
	}
}

// IndexOwners completes the owners of the records that p's steps have written; see state.Job.IndexOwners.
// p's schemas must be resolved.
func IndexOwners(ctx context.Context, p *plan.Plan, st *state.Job) error {
	var writes []*commit.Write
	var sharedScopes []ledger.OwnerScope
	var omittedSteps strings.Builder
	for _, step := range p.BuildSteps(commit.Workload{}) {
		if step.Outage != nil {
			omittedSteps.WriteString(" " + step.Name)
		}
		write, ok := step.Write.(*commit.Write)
		if !ok || step.OnDelete {
			continue
		}
		options := write.Options()
		if options.KeyIsInexact || options.TracksRecordOwners() {
			writes = append(writes, write)
		}
		if options.ClaimsRecord && options.KeyMayCollide {
			sharedScopes = append(sharedScopes, options.RecordIndex().Scope)
		}
	}
	if len(writes) == 0 {
		return st.IndexOwners(ctx, nil, nil, omittedSteps.String())
	}
	return st.IndexOwners(ctx, func(entry *ledger.Entry) []ledger.Owner {
		var owners []ledger.Owner
		for _, write := range writes {
			owners = append(owners, write.InferOwners(entry)...)
		}
		return owners
	}, sharedScopes, omittedSteps.String())
}

package job

import (
	"context"
	"errors"
	"slices"
	"time"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/enrich"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/record"
)

const (
	// recheckChunkSize is the number of rows that are read and looked up together.
	recheckChunkSize = 2000
	// A recheck is followed by none for recheckDelayFactor times its time in databases, up to maxRecheckInterval.
	// That is also the interval of the lookups that cost API calls.
	recheckDelayFactor, maxRecheckInterval = 1000, 24 * time.Hour
)

// A rechecker repeats the lookups of delivered rows, and queues the rows whose looked-up values differ from
// their field state.
type rechecker struct {
	*environment
	source  poll.RowReader
	hasKeys batch.KeyChecker
	// maxVersion excludes the rows that the run has loaded, whose lookups are current.
	maxVersion uint64

	selection plan.Recheck
	steps     []batch.Step
	// caches is keyed by the index of a lookup step.
	caches           map[int]*enrich.Cache
	databaseDuration time.Duration
	queuedCount      int
}

// recheckIfDue returns the number of rows that it has queued.
func (r *rechecker) recheckIfDue(ctx context.Context) (int, error) {
	if r.plan.SelectRecheck(true).StepIndexes == nil {
		return 0, nil
	}
	times, err := r.state.ReadRecheckTimes(ctx)
	now := time.Now()
	if err != nil || !r.options.Sweep && now.Before(times.DueAt) {
		return 0, err
	}
	allowsAPI := r.options.Sweep || !now.Before(times.APIDueAt)
	if allowsAPI {
		times.APIDueAt = now.Add(maxRecheckInterval)
	}
	r.selection = r.plan.SelectRecheck(allowsAPI)
	if r.selection.StepIndexes != nil {
		if err := r.checkDeliveredRows(ctx); err != nil {
			return 0, err
		}
	}
	times.DueAt = now.Add(min(recheckDelayFactor*r.databaseDuration, maxRecheckInterval))
	return r.queuedCount, r.state.SaveRecheckTimes(ctx, times)
}

func (r *rechecker) checkDeliveredRows(ctx context.Context) error {
	var entries []ledger.Entry
	var keys []record.Key
	for entry, err := range r.state.ReadAllEntries(ctx) {
		if err != nil {
			return err
		}
		if entry.Status() != ledger.Delivered || entry.Version() > r.maxVersion || isMissing(entry) {
			continue
		}
		entries, keys = append(entries, entry.Clone()), append(keys, cloneKey(entry.Key()))
		if len(keys) == recheckChunkSize {
			if err := r.checkChunk(ctx, entries, keys); err != nil {
				return err
			}
			entries, keys = nil, nil
		}
	}
	return r.checkChunk(ctx, entries, keys)
}

func (r *rechecker) checkChunk(ctx context.Context, entries []ledger.Entry, keys []record.Key) error {
	records, err := r.readUnchangedRows(ctx, entries, keys)
	if err != nil || len(records) == 0 {
		return err
	}
	if r.steps == nil {
		if err := r.plan.ResolveSchemas(ctx); err != nil {
			return err
		}
		r.steps, r.caches = r.plan.BuildSteps(commit.Workload{}), map[int]*enrich.Cache{}
	}
	var outdated []record.Row
	for _, index := range r.selection.StepIndexes {
		var removed []*batch.Record
		if r.steps[index].Write == nil {
			removed, err = r.evaluateStep(ctx, index, records)
		} else {
			removed, err = r.selectOutdatedRecords(ctx, index, records)
			for _, candidate := range removed {
				outdated = append(outdated, candidate.Row)
			}
		}
		if err != nil {
			return err
		}
		records = slices.DeleteFunc(records, func(other *batch.Record) bool { return slices.Contains(removed, other) })
	}
	if len(outdated) == 0 {
		return nil
	}
	r.queuedCount += len(outdated)
	return loadRows(ctx, r.plan, r.state, poll.Replay, outdated)
}

// readUnchangedRows returns a record for each of entries whose row is still the one that was delivered.
func (r *rechecker) readUnchangedRows(
	ctx context.Context, entries []ledger.Entry, keys []record.Key,
) ([]*batch.Record, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	records, startedAt := make([]*batch.Record, len(keys)), time.Now()
	err := r.source.ReadKeys(ctx, poll.Request{Columns: r.plan.Columns.Names()}, keys, func(match poll.Match) error {
		r.options.Progress.Read.Add(1)
		entry := &entries[match.KeyIndex]
		if !match.ExcludedByWhere && entry.MatchesRow(r.plan.HashRow(match.Row)) {
			records[match.KeyIndex] = &batch.Record{
				Key: keys[match.KeyIndex], Version: entry.Version(), Row: match.Row, History: entry.History(),
				Vars:         make(record.Row, r.plan.VariableCount()),
				VarOmissions: make([]record.Omission, r.plan.VariableCount()),
			}
		}
		return nil
	})
	r.databaseDuration += time.Since(startedAt)
	if err != nil && !errors.Is(err, poll.ErrRowsHidden) {
		return nil, err
	}
	return slices.DeleteFunc(records, func(candidate *batch.Record) bool { return candidate == nil }), nil
}

// evaluateStep sets the variables of a set or enrich step, and returns the records for which it fails.
// Those stay as they were delivered.
func (r *rechecker) evaluateStep(
	ctx context.Context, index int, records []*batch.Record,
) (failed []*batch.Record, err error) {
	step := &r.steps[index]
	var accepted []*batch.Record
	for _, candidate := range records {
		isAccepted := true
		var err error
		if step.Accept != nil {
			isAccepted, err = step.Accept(candidate)
		}
		if err == nil && isAccepted && step.Apply != nil {
			err = step.Apply(candidate)
		}
		if err != nil {
			failed = append(failed, candidate)
		} else if isAccepted {
			accepted = append(accepted, candidate)
		}
	}
	if step.Lookup == nil {
		return failed, nil
	}
	if r.caches[index] == nil {
		r.caches[index] = enrich.NewCache(step.Lookup.(*enrich.Step))
	}
	startedAt := time.Now()
	errs, err := r.caches[index].Apply(ctx, accepted)
	if r.spec.Steps[index].Enrich.From.Type.IsDatabase() {
		r.databaseDuration += time.Since(startedAt)
	}
	for i := range errs {
		if errs[i] != nil {
			failed = append(failed, accepted[i])
		}
	}
	return failed, err
}

// selectOutdatedRecords returns the records with a field that the commit step would now write. It omits
// a record whose target record another row has written since, because that row's values must stay.
func (r *rechecker) selectOutdatedRecords(
	ctx context.Context, index int, records []*batch.Record,
) ([]*batch.Record, error) {
	step := &r.steps[index]
	write := step.Write.(*commit.Write)
	options := write.Options()
	var outdated []*batch.Record
	var claims []ledger.Owner
	for _, candidate := range records {
		items, _ := step.ListItems(candidate) // After an error there is no item to compare.
		for _, item := range items {
			operation, _ := candidate.History.Get(ledger.OperationKey{Step: options.Step, Item: item.ID})
			candidate.Item = item.Value
			isCurrent := operation.Version == candidate.Version
			if isCurrent && write.HasOutdatedField(candidate, operation, r.selection.FieldIndexes[index]) {
				targetKey := write.ComputeTargetKey(candidate, operation.RecordID)
				claims = append(claims, ledger.Owner{SourceKey: candidate.Key, TargetKey: targetKey})
				outdated = append(outdated, candidate)
				break
			}
		}
	}
	if len(outdated) == 0 || !options.TracksKeyOwners() {
		return outdated, nil
	}
	reader := batch.OwnerReader{Queue: r.state.Queue(nil), HasKeys: r.hasKeys}
	owners, err := reader.ReadOtherOwners(ctx, options.KeyIndex(), claims)
	var owned []*batch.Record
	for i, owner := range owners {
		if owner.SourceKey == "" {
			owned = append(owned, outdated[i])
		}
	}
	return owned, err
}

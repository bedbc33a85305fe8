package batch

import (
	"context"
	"slices"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// An ownershipFilter decides, just before a write, between source rows that
// address the same target record.
type ownershipFilter struct {
	owners     OwnerReader
	checkpoint *checkpointer
	work       *workList
}

// filterTasks returns the tasks of write step s that may be sent, and ends the others.
func (f *ownershipFilter) filterTasks(ctx context.Context, s *stage, tasks []*task) ([]*task, error) {
	if s.writeOptions.ExclusiveOwner {
		owners, err := f.readOwners(ctx, s.writeOptions.RecordIndex(), tasks)
		if err == nil {
			err = f.owners.ClearStaleOwners(ctx, owners)
		}
		if err != nil {
			return nil, err
		}
		tasks = f.endOwnedTasks(tasks, owners, NewClaimedFault)
	}
	for _, writer := range s.keyOwnerWriters {
		var err error
		if tasks, err = f.filterByKeyOwner(ctx, s, writer, tasks); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

// filterByKeyOwner is filterTasks for the rows for which writer has written the tasks' target keys.
func (f *ownershipFilter) filterByKeyOwner(ctx context.Context, s, writer *stage, tasks []*task) ([]*task, error) {
	owners, err := f.readOwners(ctx, writer.writeOptions.KeyIndex(), tasks)
	if err != nil {
		return nil, err
	}
	if s.OnDelete && s != writer {
		// A record that another live row wrote last is neither deleted nor marked as deleted.
		err := f.owners.ClearStaleOwners(ctx, owners)
		return f.endOwnedTasks(tasks, owners, func(ledger.Owner) error { return nil }), err
	}

	colliding := make([]ledger.Owner, len(tasks))
	for i, t := range tasks {
		t.record.Item = t.item.Value
		if owners[i].SourceKey != "" && !s.OnDelete && s.writeOptions.CollidesWith(&t.record.Record, owners[i]) {
			colliding[i], owners[i] = owners[i], ledger.Owner{}
		}
	}
	departedKeys, err := f.owners.ClearDepartedOwners(ctx, colliding)
	if err != nil {
		return nil, err
	}
	pending := &f.checkpoint.pending
	pending.DisplacedKeys = append(pending.DisplacedKeys, departedKeys...)
	var allowed []*task
	for i, t := range tasks {
		switch {
		case colliding[i].SourceKey != "":
			if t.aliasKey != "" {
				// The row's tombstone will have this target key, and must find the owner without a read.
				alias := colliding[i]
				alias.TargetKey, alias.IsImplicit = t.aliasKey, false
				f.checkpoint.pending.Owners = append(f.checkpoint.pending.Owners, alias)
			}
			t.record.History.DisownRecord(t.write().OperationKey())
			f.work.endTask(t, NewCollisionFault(colliding[i]))
		case s == writer && owners[i].Version > t.record.Version:
			// A newer row has written the record. The history shows that this row shares it, so no delete removes it.
			t.result = record.Result{ID: owners[i].RecordID}
			t.record.History.MarkApplied(t.write(), t.result)
			f.work.endTask(t, nil)
		default:
			// If the row's record was deleted, another row's unconfirmed write may have replaced it, and left no owner.
			mayBeReplaced := t.record.History.FindBaseline(t.write(), "").MayBeMissing
			t.isShared = t.isShared || s == writer && (owners[i].SourceKey != "" || mayBeReplaced)
			allowed = append(allowed, t)
		}
	}
	return allowed, nil
}

// readOwners returns, for each task, the other row that owns its target key, or the zero Owner. It saves the
// checkpoint if the stored owners or their ledger entries are not current.
func (f *ownershipFilter) readOwners(
	ctx context.Context, index ledger.OwnerIndex, tasks []*task,
) ([]ledger.Owner, error) {
	claims := make([]ledger.Owner, len(tasks))
	for i, t := range tasks {
		claims[i] = ledger.Owner{TargetKey: t.change.TargetKey, SourceKey: t.record.Key}
	}
	owners, err := f.owners.ReadOtherOwners(ctx, index, claims)
	if err != nil {
		return nil, err
	}
	_, ownerKeys := listOwners(owners)
	if !f.checkpoint.changesOwners(claims) && !f.checkpoint.changesEntries(ownerKeys) {
		return owners, nil
	}
	if err := f.checkpoint.save(ctx); err != nil {
		return nil, err
	}
	return f.owners.ReadOtherOwners(ctx, index, claims)
}

// endOwnedTasks ends each task that has an owner with the result of newError, and returns the others.
func (f *ownershipFilter) endOwnedTasks(
	tasks []*task, owners []ledger.Owner, newError func(ledger.Owner) error,
) []*task {
	var allowed []*task
	for i, t := range tasks {
		if owners[i].SourceKey == "" {
			allowed = append(allowed, t)
		} else {
			f.work.endTask(t, newError(owners[i]))
		}
	}
	return allowed
}

// listKeyOwnerWriters returns the stages whose owners of target keys restrict the writes of s.
func listKeyOwnerWriters(s *stage, writes []*stage) []*stage {
	return slices.DeleteFunc(slices.Clone(writes), func(writer *stage) bool {
		options := &writer.writeOptions
		sharesRecords := options.KeySpace == s.writeOptions.KeySpace && !writer.OnDelete && !options.Deletes
		return !options.TracksKeyOwners() || writer != s && !sharesRecords
	})
}

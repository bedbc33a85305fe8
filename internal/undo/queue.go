package undo

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"syncd/internal/batch"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A queue yields the records of one group from the index, and stores intents and changes in the job's state.
// A source row may have several target records, so the key of a queued record is its ID in the index.
type queue struct {
	batch.Queue
	reversal *reversal
	write    *write
}

// isReadOnly reports whether the scheduler sends no write.
func (q *queue) isReadOnly() bool { return q.reversal.options.DryRun || q.write.isReadBack }

// ReadBlocks implements batch.Queue. The ID of a block is that of its last record.
func (q *queue) ReadBlocks(ctx context.Context, blocks ledger.BlockRange) iter.Seq2[[]*ledger.Record, error] {
	status := statusPending
	if q.write.isReadBack {
		status = statusWritten
	}
	return func(yield func([]*ledger.Record, error) bool) {
		for firstID := blocks.First; ; {
			block, err := q.reversal.index.readBlock(q.write.group, status, firstID)
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(block) == 0 {
				return
			}
			lastID := block[len(block)-1].id
			records := make([]*ledger.Record, len(block))
			for i, r := range block {
				records[i] = &ledger.Record{Key: formatQueueKey(r.id), Version: r.id, Block: lastID, Row: r.changes}
			}
			if err := q.readHistories(ctx, records); err != nil {
				yield(nil, err)
				return
			}
			if !yield(records, nil) {
				return
			}
			firstID = lastID + 1
		}
	}
}

// readHistories adds the history of each record's source key to write.histories.
func (q *queue) readHistories(ctx context.Context, records []*ledger.Record) error {
	keys := make([]record.Key, len(records))
	for i, r := range records {
		o, err := newOutcome(r.Row, q.reversal.undone.Run, "")
		if err != nil {
			return err
		}
		keys[i] = o.subject.Key
	}
	entries, err := q.ReadEntries(ctx, keys)
	for i := range entries {
		q.write.histories[records[i].Key] = entries[i].History()
	}
	return err
}

// formatQueueKey has a prefix, so that the key is none of the source keys in the job's open intents.
func formatQueueKey(id uint64) record.Key {
	return record.NewKey(ledger.UndoStepPrefix, strconv.FormatUint(id, 10))
}

// ReadIntents implements batch.Queue. Without an intent, the scheduler reconciles none.
func (q *queue) ReadIntents(ctx context.Context) iter.Seq2[ledger.Intent, error] {
	if q.isReadOnly() {
		return func(func(ledger.Intent, error) bool) {}
	}
	return q.Queue.ReadIntents(ctx)
}

// SaveCheckpoint implements batch.Queue. The histories are stored first, because a restored value without its
// marker would be taken for a conflict, whereas a marker without its value has no effect.
func (q *queue) SaveCheckpoint(ctx context.Context, checkpoint *ledger.Checkpoint) error {
	for _, r := range checkpoint.Completed {
		if q.write.group.isCreated && r.Failure == nil {
			q.write.addRemoval(q.write.outcomes[r.Key])
		}
	}
	updates := q.write.historyUpdates
	q.write.historyUpdates = nil
	if !q.isReadOnly() {
		keys := make([]record.Key, len(updates))
		for i, update := range updates {
			keys[i] = update.key
		}
		err := q.UpdateHistories(ctx, keys, func(i int, history *ledger.History) { updates[i].apply(history) })
		if err != nil {
			return err
		}
		if err := q.Queue.SaveCheckpoint(ctx, q.translateCheckpoint(checkpoint)); err != nil {
			return err
		}
	}
	for _, r := range checkpoint.Completed {
		if err := q.completeRecord(r); err != nil {
			return err
		}
	}
	return nil
}

// translateCheckpoint returns the intents and changes of checkpoint, with source keys in those of this run.
func (q *queue) translateCheckpoint(checkpoint *ledger.Checkpoint) *ledger.Checkpoint {
	stored := &ledger.Checkpoint{
		ClosedIntentIDs: checkpoint.ClosedIntentIDs, Changes: checkpoint.Changes, Owners: checkpoint.Owners,
	}
	for _, block := range stored.Changes {
		for i := range block.Changes {
			change := &block.Changes[i]
			if o, ok := q.write.outcomes[change.Key]; ok && block.Run == q.reversal.report.Run {
				change.Key, change.Item = o.subject.Key, o.subject.Item
			}
		}
	}
	for _, intent := range checkpoint.OpenedIntents {
		if open, ok := intent.(*ledger.BatchIntent); ok && open.Spec.KeySpace == queueKeySpace {
			intent = q.translateIntent(*open)
		}
		stored.OpenedIntents = append(stored.OpenedIntents, intent)
	}
	return stored
}

// translateIntent returns intent as any run can reconcile it. Its target keys conflict with none, and
// its field state is that for ledger.History.InvalidateRedelivered.
func (q *queue) translateIntent(intent ledger.BatchIntent) *ledger.BatchIntent {
	intent.Spec.KeySpace, intent.Items = 0, slices.Clone(intent.Items)
	intent.Spec.Deletes = q.write.group.isCreated
	for i := range intent.Items {
		item := &intent.Items[i]
		o := q.write.outcomes[item.Key]
		item.Key, item.Item = o.subject.Key, o.subject.Item
		item.Fields = ledger.FieldState{Hashes: o.history.ListDelivered(q.write.newReference(o), o.restored)}
	}
	return &intent
}

// completeRecord counts r, and reports its findings.
func (q *queue) completeRecord(r *ledger.Record) error {
	o, ok := q.write.outcomes[r.Key]
	if !ok {
		return fmt.Errorf("record %s of the temporary index: %s", r.Key, r.Failure.Message)
	}
	delete(q.write.outcomes, r.Key)
	if r.Failure != nil {
		o.addRecordFinding(r.Failure.Code, "%s", r.Failure.Message)
	}
	report, status := q.reversal.report, statusDone
	isWritten := o.needsWrite && r.Failure == nil
	switch {
	case q.write.isReadBack:
	case isWritten && q.write.group.isCreated:
		report.Deleted++
	case isWritten:
		report.Updated++
		status = statusWritten
	case len(o.findings) == 0:
		report.Unchanged++
	}
	if !q.write.isReadBack {
		report.Read++
	}
	if err := q.reversal.index.setStatus(r.Version, status); err != nil {
		return err
	}
	return q.reversal.addFindings(o.findings)
}

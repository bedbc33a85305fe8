package state

import (
	"context"
	"iter"
	"slices"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A Queue is a job's state as the scheduler uses it; it implements batch.Queue.
// The caller holds the job's lock.
//
// Blocks are immutable. The ledger says which of a block's records are still
// queued, and the block is deleted when none is.
type Queue struct {
	*Job
	columns record.Schema
	// queuedCounts is the number of queued records in each block that ReadBlocks has yielded.
	queuedCounts map[uint64]int
}

// Queue returns the job's queue. Its records' rows have the given columns.
func (j *Job) Queue(columns record.Schema) *Queue {
	return &Queue{Job: j, columns: columns, queuedCounts: map[uint64]int{}}
}

// ReadBlocks yields the queued records of each block in blocks, in load order.
func (q *Queue) ReadBlocks(ctx context.Context, blocks ledger.BlockRange) iter.Seq2[[]*ledger.Record, error] {
	return func(yield func([]*ledger.Record, error) bool) {
		for unread := blocks; ; {
			id, records, err := q.readBlock(ctx, unread)
			if err != nil {
				yield(nil, err)
				return
			}
			if id == 0 || len(records) > 0 && !yield(records, nil) {
				return
			}
			unread.First = id + 1
		}
	}
}

// readBlock returns the ID and the queued records of the first of blocks,
// and deletes the block if it has none. The ID is 0 if there is no such block.
func (q *Queue) readBlock(
	ctx context.Context, blocks ledger.BlockRange,
) (id uint64, records []*ledger.Record, err error) {
	err = q.read(ctx, func(t *tx) (err error) {
		var b block
		if id, b, err = t.readBlockFrom(blocks.First); err != nil || id > blocks.Last {
			return err
		}
		records, err = q.decodeQueuedRecords(t, id, b)
		return err
	})
	if err != nil || !blocks.Contains(id) {
		return 0, nil, err
	}
	if len(records) == 0 {
		return id, nil, q.write(ctx, func(t *tx) error { return t.deleteByID("blocks", []uint64{id}) })
	}
	q.queuedCounts[id] = len(records)
	return id, records, nil
}

// decodeQueuedRecords returns the records of a block that are still queued, each with its history.
func (q *Queue) decodeQueuedRecords(t *tx, blockID uint64, b block) ([]*ledger.Record, error) {
	columnIndexes := b.mapColumns(q.columns)
	records := make([]*ledger.Record, len(b.records))
	err := t.visitQueuedRecords(blockID, b, func(i int, entry *ledger.Entry) {
		r := b.records[i].decode(columnIndexes, len(q.columns))
		r.Block, r.History = blockID, entry.History()
		r.IsKeyReused, r.MayHaveInserts = entry.IsKeyReused(), entry.MayHaveInserts()
		if !entry.IsOutdated() && !entry.IsResendRequested() {
			r.QueuedAt = b.queuedAt
		}
		records[i] = r
	})
	return slices.DeleteFunc(records, func(r *ledger.Record) bool { return r == nil }), err
}

// SaveCheckpoint stores a checkpoint in one transaction.
func (q *Queue) SaveCheckpoint(ctx context.Context, checkpoint *ledger.Checkpoint) error {
	return q.write(ctx, func(t *tx) error {
		if err := t.saveIntents(checkpoint.OpenedIntents, checkpoint.ClosedIntentIDs); err != nil {
			return err
		}
		if err := t.saveChanges(checkpoint.Changes); err != nil {
			return err
		}
		if err := t.saveKeySnapshots(checkpoint.KeySnapshots); err != nil {
			return err
		}
		if err := t.saveOwners(checkpoint.Owners, checkpoint.DisplacedKeys); err != nil {
			return err
		}
		dequeued, err := t.saveRecords(checkpoint.Completed, checkpoint.Updated)
		if err != nil {
			return err
		}
		return q.dequeue(t, dequeued)
	})
}

// saveRecords stores the outcome of the completed records and the history of the updated ones.
// It returns the completed records whose keys have left the queue. That excludes a record
// that has been replaced or discarded since it was read.
func (t *tx) saveRecords(completed, updated []*ledger.Record) (dequeued []*ledger.Record, _ error) {
	records, now := slices.Concat(completed, updated), time.Now()
	keys := make([]record.Key, len(records))
	for i, r := range records {
		keys[i] = r.Key
	}
	var resolvedRejects []record.Key
	var failed []*ledger.Record
	err := t.visitEntries(keys, func(i int, entry *ledger.Entry) {
		r := records[i]
		if i >= len(completed) {
			entry.SetHistory(&r.History)
			return
		}
		if !entry.IsQueuedAs(r.Version, r.Block) {
			if r.Failure == nil {
				r.History.Compact(r.Version)
			}
			entry.SetHistory(&r.History)
			return
		}
		dequeued = append(dequeued, r)
		if r.Failure != nil {
			failed = append(failed, r)
		} else if entry.HasReject() {
			resolvedRejects = append(resolvedRejects, r.Key)
		}
		entry.Complete(r, now)
	})
	if err != nil {
		return nil, err
	}
	if err := t.deleteRejects(resolvedRejects); err != nil {
		return nil, err
	}
	return dequeued, t.saveRejects(failed, now)
}

// dequeue updates the queue's length, and deletes the blocks that have no queued record left.
func (q *Queue) dequeue(t *tx, completed []*ledger.Record) error {
	if len(completed) == 0 {
		return nil
	}
	var emptyBlockIDs []uint64
	for _, r := range completed {
		q.queuedCounts[r.Block]--
		if q.queuedCounts[r.Block] == 0 {
			delete(q.queuedCounts, r.Block)
			emptyBlockIDs = append(emptyBlockIDs, r.Block)
		}
	}
	if err := t.deleteByID("blocks", emptyBlockIDs); err != nil {
		return err
	}
	return t.exec(`UPDATE jobs SET queued = queued - ? WHERE id = ?`, len(completed), t.job)
}

// deleteByID deletes blocks or intents, with one statement for each range of consecutive IDs.
func (t *tx) deleteByID(table string, ids []uint64) error {
	ids = slices.Sorted(slices.Values(ids))
	for len(ids) > 0 {
		count := 1
		for count < len(ids) && ids[count] == ids[count-1]+1 {
			count++
		}
		err := t.exec(`DELETE FROM `+table+` WHERE job = ? AND id BETWEEN ? AND ?`, t.job, ids[0], ids[count-1])
		if err != nil {
			return err
		}
		ids = ids[count:]
	}
	return nil
}

// ReadOldestQueuedAt returns when the oldest change in the queue was queued, or the zero time if there is none.
// The index blocks_changes skips the retries of rejects, and the blocks of state format 1, which have no time.
func (j *Job) ReadOldestQueuedAt(ctx context.Context) (queuedAt time.Time, _ error) {
	err := j.read(ctx, func(t *tx) error {
		for minID := uint64(1); queuedAt.IsZero(); {
			id, b, err := t.readFirstBlock(`id >= ? AND queued_at > 0`, minID)
			if err != nil || id == 0 {
				return err
			}
			if err := t.visitQueuedRecords(id, b, func(int, *ledger.Entry) { queuedAt = b.queuedAt }); err != nil {
				return err
			}
			minID = id + 1
		}
		return nil
	})
	return queuedAt, err
}

// ReadQueueSize returns Summary.QueuedCount, and a version that no queued record exceeds.
func (j *Job) ReadQueueSize(ctx context.Context) (queuedCount int, lastVersion uint64, err error) {
	err = j.read(ctx, func(t *tx) error {
		row, err := t.readJobRow()
		queuedCount, lastVersion = row.QueuedCount, row.LastVersion
		return err
	})
	return queuedCount, lastVersion, err
}

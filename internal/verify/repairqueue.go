package verify

import (
	"context"
	"iter"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A repairQueue stores intents and histories in the job's queue, but yields only
// the keys that are being repaired, and never changes their ledger status.
type repairQueue struct {
	batch.Queue
	keys []record.Key
	// failures has an entry for each completed key, which is nil if it was written.
	failures map[record.Key]*fault.Failure
}

func newRepairQueue(jobQueue batch.Queue, keys []record.Key) *repairQueue {
	return &repairQueue{Queue: jobQueue, keys: keys, failures: map[record.Key]*fault.Failure{}}
}

// ReadBlocks yields one block, with a record that has no row for each key that is not completed.
func (q *repairQueue) ReadBlocks(ctx context.Context, blocks ledger.BlockRange) iter.Seq2[[]*ledger.Record, error] {
	return func(yield func([]*ledger.Record, error) bool) {
		const blockID = 1
		if !blocks.Contains(blockID) {
			return
		}
		entries, err := q.ReadEntries(ctx, q.keys)
		var records []*ledger.Record
		for _, e := range entries {
			if _, ok := q.failures[e.Key()]; !ok {
				records = append(records, &ledger.Record{
					Key: e.Key(), Version: e.Version(), Block: blockID, History: e.History(),
				})
			}
		}
		yield(records, err)
	}
}

// SaveCheckpoint stores the completed records as updated ones, which changes only their histories.
func (q *repairQueue) SaveCheckpoint(ctx context.Context, checkpoint *ledger.Checkpoint) error {
	for _, r := range checkpoint.Completed {
		q.failures[r.Key] = r.Failure
	}
	stored := *checkpoint
	stored.Updated, stored.Completed = slices.Concat(checkpoint.Updated, checkpoint.Completed), nil
	return q.Queue.SaveCheckpoint(ctx, &stored)
}

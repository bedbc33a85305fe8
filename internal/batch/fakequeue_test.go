package batch

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A fakeQueue is a Queue in memory. Histories and intents are stored encoded, so
// a change that is not saved is lost, as it is with package state.
type fakeQueue struct {
	// mutex guards intents and entries, which tests read from Send.
	mutex sync.Mutex
	// blocks has the block with the ID n at the index n-1.
	blocks      [][]ledger.Record
	lastVersion uint64
	entries     map[record.Key]*ledger.Entry
	intents     map[uint64]string
	owners      map[ownerKey]ledger.Owner
	failures    map[string]string // failure code by source key
	// beforeSave, if set, can fail a checkpoint.
	beforeSave func(*ledger.Checkpoint) error
}

type ownerKey struct {
	scope     ledger.OwnerScope
	targetKey string
}

func newFakeQueue() *fakeQueue {
	return &fakeQueue{
		entries: map[record.Key]*ledger.Entry{}, intents: map[uint64]string{},
		owners: map[ownerKey]ledger.Owner{}, failures: map[string]string{},
	}
}

// addRecord queues r as the next version.
func (q *fakeQueue) addRecord(r ledger.Record) {
	if len(q.blocks) == 0 || len(q.blocks[len(q.blocks)-1]) == 1000 {
		q.blocks = append(q.blocks, nil)
	}
	q.lastVersion++
	r.Version, r.Block = q.lastVersion, uint64(len(q.blocks))
	q.blocks[r.Block-1] = append(q.blocks[r.Block-1], r)
	if q.entries[r.Key] == nil {
		q.entries[r.Key] = &ledger.Entry{}
	}
	digest := ledger.NewDigest(r.Version << 1)
	if r.Tombstone {
		digest = ledger.TombstoneDigest
	}
	q.entries[r.Key].Observe(ledger.Observation{Digest: digest})
	q.entries[r.Key].MarkQueued(r.Version)
}

func (q *fakeQueue) countQueued() (count int) {
	for _, entry := range q.entries {
		if entry.Status() == ledger.Queued {
			count++
		}
	}
	return count
}

func (q *fakeQueue) ReadBlocks(_ context.Context, blocks ledger.BlockRange) iter.Seq2[[]*ledger.Record, error] {
	return func(yield func([]*ledger.Record, error) bool) {
		for index, stored := range q.blocks {
			if !blocks.Contains(uint64(index + 1)) {
				continue
			}
			var block []*ledger.Record
			for _, r := range stored {
				entry := q.entries[r.Key]
				if entry.IsQueuedAs(r.Version, 0) {
					r.History = entry.History()
					block = append(block, &r)
				}
			}
			if !yield(block, nil) {
				return
			}
		}
	}
}

func (q *fakeQueue) SaveCheckpoint(_ context.Context, checkpoint *ledger.Checkpoint) error {
	if q.beforeSave != nil {
		if err := q.beforeSave(checkpoint); err != nil {
			return err
		}
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, intent := range checkpoint.OpenedIntents {
		q.intents[intent.IntentID()] = string(ledger.EncodeIntent(intent))
	}
	for _, id := range checkpoint.ClosedIntentIDs {
		delete(q.intents, id)
	}
	for _, owner := range checkpoint.Owners {
		q.owners[ownerKey{owner.Scope, owner.TargetKey}] = owner
	}
	for _, r := range checkpoint.Updated {
		q.entries[r.Key].SetHistory(&r.History)
	}
	for _, r := range checkpoint.Completed {
		if q.entries[r.Key].Version() != r.Version {
			r.History.Compact(r.Version)
			q.entries[r.Key].SetHistory(&r.History)
			continue
		}
		q.entries[r.Key].Complete(r, time.Now())
		if r.Failure != nil {
			q.failures[string(r.Key)] = r.Failure.Code
		}
	}
	return nil
}

func (q *fakeQueue) ReadIntents(context.Context) iter.Seq2[ledger.Intent, error] {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	intents := maps.Clone(q.intents)
	return func(yield func(ledger.Intent, error) bool) {
		for _, id := range slices.Sorted(maps.Keys(intents)) {
			if !yield(ledger.DecodeIntent(id, intents[id])) {
				return
			}
		}
	}
}

func (q *fakeQueue) ReadEntries(_ context.Context, keys []record.Key) (entries []ledger.Entry, _ error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, key := range keys {
		entries = append(entries, *cmp.Or(q.entries[key], &ledger.Entry{}))
	}
	return entries, nil
}

func (q *fakeQueue) UpdateHistories(_ context.Context, keys []record.Key, update func(int, *ledger.History)) error {
	for i, key := range keys {
		history := q.entries[key].History()
		update(i, &history)
		q.entries[key].SetHistory(&history)
	}
	return nil
}

func (q *fakeQueue) ReadOwners(_ context.Context, scope ledger.OwnerScope, keys []string) ([]ledger.Owner, error) {
	owners := make([]ledger.Owner, len(keys))
	for i, key := range keys {
		owners[i] = q.owners[ownerKey{scope, key}]
	}
	return owners, nil
}

func (*fakeQueue) ReadKeySnapshot(context.Context, ledger.KeySpace) (*ledger.KeySnapshot, error) {
	return nil, nil
}

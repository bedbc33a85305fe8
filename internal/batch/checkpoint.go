package batch

import (
	"context"
	"maps"
	"slices"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// maxUnsavedBytes bounds the released records that wait in memory for a checkpoint.
const maxUnsavedBytes = maxBufferedBytes / 4

// A checkpointer collects a pass's changes to the state, and saves them in one
// transaction: the results that have arrived with the intents of the next requests.
type checkpointer struct {
	queue    Queue
	progress *Progress

	pending ledger.Checkpoint
	// updated is the set that becomes pending.Updated.
	updated      map[*ledger.Record]struct{}
	unsavedBytes int
	lastIntentID uint64
	// err is the error of a failed save. It fails all later ones, which would
	// build on changes that were not stored.
	err error
}

func newCheckpointer(queue Queue, progress *Progress) *checkpointer {
	return &checkpointer{queue: queue, progress: progress, updated: map[*ledger.Record]struct{}{}}
}

// reserveIntentID keeps newIntentID from returning the ID of a stored intent.
func (c *checkpointer) reserveIntentID(id uint64) { c.lastIntentID = max(c.lastIntentID, id) }

func (c *checkpointer) newIntentID() uint64 {
	c.lastIntentID++
	return c.lastIntentID
}

// putIntent stores intent at the next save, replacing any with the same ID.
func (c *checkpointer) putIntent(intent ledger.Intent) {
	c.pending.OpenedIntents = append(c.pending.OpenedIntents, intent)
}

func (c *checkpointer) deleteIntent(id uint64) {
	c.pending.ClosedIntentIDs = append(c.pending.ClosedIntentIDs, id)
}

// updateHistory saves the history that r has at the next save.
func (c *checkpointer) updateHistory(r *activeRecord) { c.updated[r.stored()] = struct{}{} }

// releaseRecord accounts for a record that the next save may keep in memory.
func (c *checkpointer) releaseRecord(r *activeRecord) { c.unsavedBytes += r.sizeBytes }

// completeRecord removes r from the queue at the next save.
func (c *checkpointer) completeRecord(r *activeRecord) {
	delete(c.updated, r.stored())
	c.pending.Completed = append(c.pending.Completed, r.stored())
}

// setOwner records that item was applied to the record with the given ID, if spec tracks owners.
func (c *checkpointer) setOwner(spec *ledger.WriteSpec, item *ledger.IntentItem, recordID string) {
	c.pending.Owners = spec.AppendOwners(c.pending.Owners, item, recordID)
}

// logChanges appends block to the change log at the next save. It joins consecutive blocks of one run and step.
func (c *checkpointer) logChanges(block *ledger.ChangeBlock) {
	if len(block.Changes) == 0 {
		return
	}
	blocks := c.pending.Changes
	if len(blocks) > 0 {
		last := blocks[len(blocks)-1]
		if last.Run == block.Run && last.Step == block.Step && block.Time.Sub(last.Time).Abs() < time.Second {
			last.Changes = append(last.Changes, block.Changes...)
			return
		}
	}
	c.pending.Changes = append(c.pending.Changes, block)
}

func (c *checkpointer) putKeySnapshot(snapshot *ledger.KeySnapshot) {
	c.pending.KeySnapshots = append(c.pending.KeySnapshots, snapshot)
}

// changesOwners reports whether the next save sets the owner of the TargetKey of any claim.
func (c *checkpointer) changesOwners(claims []ledger.Owner) bool {
	isClaimed := make(map[string]bool, len(claims))
	for _, claim := range claims {
		isClaimed[claim.TargetKey] = true
	}
	return slices.ContainsFunc(c.pending.Owners, func(owner ledger.Owner) bool { return isClaimed[owner.TargetKey] })
}

// changesEntries reports whether the next save changes the ledger entry of any of keys.
func (c *checkpointer) changesEntries(keys []record.Key) bool {
	isListed := make(map[record.Key]bool, len(keys))
	for _, key := range keys {
		isListed[key] = true
	}
	for r := range c.updated {
		if isListed[r.Key] {
			return true
		}
	}
	return slices.ContainsFunc(c.pending.Completed, func(r *ledger.Record) bool { return isListed[r.Key] }) ||
		slices.ContainsFunc(c.pending.DisplacedKeys, func(key record.Key) bool { return isListed[key] })
}

func (c *checkpointer) isFull() bool { return c.unsavedBytes >= maxUnsavedBytes }

// save stores the pending changes. It does so even if ctx is cancelled, because
// results that have arrived should not be lost.
func (c *checkpointer) save(ctx context.Context) error {
	checkpoint := c.pending
	checkpoint.Updated = slices.Collect(maps.Keys(c.updated))
	c.pending, c.unsavedBytes = ledger.Checkpoint{}, 0
	clear(c.updated)
	if c.err != nil || checkpoint.IsEmpty() {
		return c.err
	}
	c.err = c.queue.SaveCheckpoint(context.WithoutCancel(ctx), &checkpoint)
	if c.err == nil {
		c.progress.CompletedCount.Add(int64(len(checkpoint.Completed)))
	}
	return c.err
}

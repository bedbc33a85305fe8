package batch

import (
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A task is the work of one step for one item of one record.
type task struct {
	record *activeRecord
	stage  *stage
	item   Item
	// lockKey is the value being looked up or the target key being written. It is zero for an insert.
	lockKey   lockKey
	holdsLock bool
	// err is the error with which the task ended.
	err error

	// For a lookup:
	query   ledger.Query
	matches []record.Row

	// For a write:
	// aliasKey is the former change.TargetKey, if a read has shown that the record has another.
	aliasKey  string
	change    Change
	diff      Diff
	result    record.Result
	savepoint ledger.Savepoint
	// isShared is Comparison.IsShared.
	isShared bool
	// isNewBySnapshot is true if a key snapshot, not a before-image, has shown that the record does not exist.
	isNewBySnapshot bool
	// imageQuery is that of the latest before-image, which was read at imageReadAt. isRefreshed is true if
	// it was read for a retry.
	imageQuery  *ImageQuery
	imageReadAt time.Time
	isRefreshed bool
	// survivorOwner is Comparison.SurvivorOwner.
	survivorOwner *ledger.Owner
	// wasUnconfirmed is true once the target may have applied an attempt that failed.
	wasUnconfirmed bool
	// expiredCount is the operation's ledger.Operation.ExpiredCount.
	expiredCount      uint8
	lockConflictCount uint8
}

// write identifies a write task in its record's history.
func (t *task) write() ledger.Write {
	options := &t.stage.writeOptions
	write := ledger.Write{Spec: &options.WriteSpec, Item: t.item.ID, Version: t.record.Version}
	if options.Differ != nil && !options.Deletes {
		write.Fields.Key = ledger.HashTargetKey(options.KeySpace, t.change.TargetKey)
		write.Fields.Hashes, write.IsUpdate = t.diff.Sent, t.diff.HasRecord
	}
	return write
}

// isInsert reports whether no key identifies the record that a write task writes.
func (t *task) isInsert() bool { return t.change.TargetKey == "" }

// isCreate reports whether t expects to create its record.
func (t *task) isCreate() bool {
	return len(t.diff.Edits) > 0 && t.diff.Edits[0].Action == ledger.Create
}

// followsMiss reports whether the write of t is conditional, and a lookup has not found its record.
func (t *task) followsMiss() bool { return t.stage.Accept != nil && len(t.newIntentItem().Misses) > 0 }

// isForUnwrittenRow reports whether t is an on_delete write to an object in which the job keeps its rows' records,
// for a row that was filtered or rejected and so has none. If t finds no record, it has nothing to do.
func (t *task) isForUnwrittenRow() bool {
	return t.stage.writesRowObject && !t.record.History.Contains(func(o ledger.Operation) bool {
		return o.Object == t.stage.writeOptions.Object && (o.HasRecord() || o.IsUnconfirmed())
	})
}

// discardImage makes t, which has been sent, repeat its read.
func (t *task) discardImage() {
	t.diff, t.isRefreshed = Diff{Query: t.imageQuery}, true
	t.wasUnconfirmed, t.change.BulkEligible = false, false
}

// newIntentItem returns what an intent stores for a write task.
func (t *task) newIntentItem() ledger.IntentItem {
	write := t.write()
	item := ledger.IntentItem{
		Key: t.record.Key, Version: t.record.Version, Item: t.item.ID,
		TargetKey: t.change.TargetKey, Idempotent: t.change.Idempotent,
		Fields: write.Fields, IsUpdate: write.IsUpdate, Edits: t.diff.Edits,
	}
	for _, miss := range t.record.missLocks {
		visibility := miss.classifyWrite(t)
		if visibility != ledger.NotDetectable {
			item.Misses = append(item.Misses, ledger.Miss{
				LookupSpec: miss.lookup.lookupOptions.Spec, Query: miss.query, Visibility: visibility,
			})
		}
	}
	return item
}

// earliest returns the earlier of two times, of which a may be zero for none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

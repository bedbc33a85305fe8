package batch

import (
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// unconfirmedWrites indexes the writes that had no response and that the target
// may still apply, so that tasks which conflict with them wait or are resent.
type unconfirmedWrites struct {
	// byLockKey has the target keys of the writes, and the lookup values that they may satisfy.
	byLockKey map[lockKey]unconfirmedWrite
	// expiryByOperation has the non-idempotent writes.
	expiryByOperation map[operationID]time.Time
	undos             undoWrites
}

// An unconfirmedWrite summarizes the unconfirmed writes that share a lockKey.
type unconfirmedWrite struct {
	// expiresAt is when the target can no longer apply any of them.
	expiresAt time.Time
	// sourceKey and write are each zero if the writes differ in it.
	sourceKey record.Key
	write     writeID
}

// An operationID identifies an operation within the job.
type operationID struct {
	sourceKey record.Key
	operation ledger.OperationKey
}

// A writeID identifies the write of one row version within the job.
type writeID struct {
	operationID
	version uint64
}

func newWriteID(sourceKey record.Key, write ledger.Write) writeID {
	return writeID{operationID{sourceKey, write.OperationKey()}, write.Version}
}

func newUnconfirmedWrites() *unconfirmedWrites {
	return &unconfirmedWrites{
		byLockKey:         map[lockKey]unconfirmedWrite{},
		expiryByOperation: map[operationID]time.Time{},
		undos:             undoWrites{},
	}
}

func (u *unconfirmedWrites) add(intent *ledger.BatchIntent, item *ledger.IntentItem) {
	write := newWriteID(item.Key, item.Write(&intent.Spec))
	added := unconfirmedWrite{expiresAt: intent.ExpiresAt, sourceKey: item.Key, write: write}
	if !item.IsInsert() {
		u.merge(newTargetLockKey(intent.Spec.KeySpace, item.TargetKey), added)
	}
	for _, miss := range item.Misses {
		u.merge(newQueryLockKey(miss.LookupSpec, miss.Query), added)
	}
	if !item.Idempotent && intent.ExpiresAt.After(u.expiryByOperation[write.operationID]) {
		u.expiryByOperation[write.operationID] = intent.ExpiresAt
	}
}

func (u *unconfirmedWrites) merge(key lockKey, added unconfirmedWrite) {
	if existing, ok := u.byLockKey[key]; ok {
		if existing.expiresAt.After(added.expiresAt) {
			added.expiresAt = existing.expiresAt
		}
		if existing.sourceKey != added.sourceKey {
			added.sourceKey = ""
		}
		if existing.write != added.write {
			added.write = writeID{}
		}
	}
	u.byLockKey[key] = added
}

func (u *unconfirmedWrites) findByLockKey(key lockKey) (unconfirmedWrite, bool) {
	write, ok := u.byLockKey[key]
	return write, ok
}

// findByOperation returns when the unconfirmed non-idempotent write of an operation expires.
func (u *unconfirmedWrites) findByOperation(sourceKey record.Key, key ledger.OperationKey) (time.Time, bool) {
	expiresAt, ok := u.expiryByOperation[operationID{sourceKey, key}]
	return expiresAt, ok
}

package batch

import (
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// undoWrites indexes the unconfirmed writes of undos by source key, since an undo knows no target keys.
type undoWrites map[record.Key][]undoWrite

type undoWrite struct {
	ledger.Write
	expiresAt time.Time
}

func (u undoWrites) add(sourceKey record.Key, write ledger.Write, expiresAt time.Time) {
	u[sourceKey] = append(u[sourceKey], undoWrite{write, expiresAt})
}

// findExpiry returns when the writes that may overwrite what operation has delivered for sourceKey expire,
// or the zero time if there is none.
func (u undoWrites) findExpiry(sourceKey record.Key, operation ledger.Operation) (expiresAt time.Time) {
	for _, write := range u[sourceKey] {
		if write.expiresAt.After(expiresAt) && operation.MayBeOverwrittenByUndo(write.Write) {
			expiresAt = write.expiresAt
		}
	}
	return expiresAt
}

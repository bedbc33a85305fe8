package batch

import (
	"syncd/internal/fault"
	"syncd/internal/ledger"
)

// checkKeyReuse returns the reject of a write task that would create a record, although a former row with the same key
// has created one. Otherwise an insert would be skipped, and an upsert that follows a miss would overwrite that record.
// stored is the task's operation, if any. An insert is rejected even without one, because the operator's
// decision assumes that every inserted record is the former row's.
func checkKeyReuse(t *task, stored ledger.Operation) error {
	if !t.record.IsKeyReused || t.stage.writeOptions.Appends {
		return nil
	}
	retryEffect := "inserts another record"
	if t.isInsert() {
		for operation := range t.record.History.All() {
			if operation.Inserted && !stored.Inserted {
				stored = operation
			}
		}
	} else {
		if !t.followsMiss() {
			return nil
		}
		retryEffect = "creates another record, once you have cleared or changed that record's key in the target"
	}
	if !stored.Inserted {
		return nil
	}
	recordName := "a record"
	if stored.RecordID != "" {
		recordName = "record " + stored.RecordID
	}
	return fault.New(fault.Reject, ledger.CodeKeyReused,
		"key %s had a different row when %s was created for it; if this is another entity, "+
			"`syncd rejects retry --key` %s; if it is the same, run `syncd rejects drop --key`",
		t.record.Key, recordName, retryEffect)
}

// checkFormerRecord returns the reject of a retried upsert whose key still belongs to the record of a former
// row. recordID is that of the record with the key, or "".
func checkFormerRecord(t *task, recordID string) error {
	stored, _ := t.record.History.Get(t.write().OperationKey())
	mayBeOwnRecord := stored.IsUnconfirmed() || !stored.Fields.IsZero()
	if recordID == "" || !stored.MustCreate || mayBeOwnRecord || !t.followsMiss() {
		return nil
	}
	return fault.New(fault.Reject, ledger.CodeKeyReused,
		"record %s, which was created for a former row with key %s, still has that key; clear or change it in the "+
			"target, then run `syncd rejects retry --key`", recordID, t.record.Key)
}

package ledger_test

import (
	"testing"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

func TestLateUndoInvalidatesOnlyRedeliveredFields(t *testing.T) {
	const phone, city ledger.FieldID = 1, 2
	wrong, corrected := ledger.HashTargetValue("wrong"), ledger.HashTargetValue("corrected")
	spec := &ledger.WriteSpec{Step: 1, Object: 1}
	var history ledger.History
	deliver := func(version uint64, hashes ...ledger.FieldHash) {
		fields := ledger.FieldState{Key: 1, Hashes: hashes}
		history.MarkApplied(ledger.Write{Spec: spec, Version: version, Fields: fields}, record.Result{ID: "id"})
	}
	deliver(1, ledger.FieldHash{Field: phone, Value: wrong}, ledger.FieldHash{Field: city, Value: wrong})
	reference := ledger.RecordReference{Object: spec.Object, RecordID: "id"}
	undo := ledger.Write{Spec: spec}
	undo.Fields.Hashes = history.ListDelivered(reference, []ledger.RestoredField{{Field: city}, {Field: phone}})
	deliver(2, ledger.FieldHash{Field: phone, Value: corrected})

	history.InvalidateRedelivered(undo)
	operation, _ := history.Get(ledger.OperationKey{Step: spec.Step})
	for field, expected := range map[ledger.FieldID]ledger.ValueHash{phone: ledger.UnknownValue, city: wrong} {
		if actual, _ := operation.Fields.Get(field); actual != expected {
			t.Errorf("field %d has the hash %d, expected %d", field, actual, expected)
		}
	}
}

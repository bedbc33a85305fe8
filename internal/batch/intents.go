package batch

import (
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
)

// earlyExpiryDelay is how long after its response a request expires if request.canExpireEarly is true.
const earlyExpiryDelay = 2 * time.Second

// An intentLog is the write-ahead log of batch writes. It opens an intent before
// a request is sent, and closes it when the response decides every row.
type intentLog struct {
	checkpoint  *checkpointer
	unconfirmed *unconfirmedWrites
	changes     *changeLog
}

// open adds the intent of a write request to the next checkpoint, which must be
// saved before the request is sent. It sets the request's deadline.
func (l *intentLog) open(req *request) {
	spec := req.stage.writeOptions.WriteSpec
	items := make([]ledger.IntentItem, len(req.tasks))
	for i, t := range req.tasks {
		items[i] = t.newIntentItem()
		t.record.mustFinish = true
		// An idempotent write that no lookup led to can simply be sent again after a crash.
		if !t.change.Idempotent || req.stage.followsLookup {
			t.savepoint = t.record.History.MarkSent(t.write())
			l.checkpoint.updateHistory(t.record)
		}
	}
	req.deadline = time.Now().Add(spec.Timeout)
	req.intent = ledger.NewBatchIntent(l.checkpoint.newIntentID(), spec, items, req.deadline)
	req.intent.Origin = l.changes.newOrigin(req.stage)
	l.checkpoint.putIntent(req.intent)
}

// recordResponse updates the intent of a write request that has returned. It deletes
// the intent, unless the outcome of some rows is unknown: those stay in it, for
// recovery to reconcile.
func (l *intentLog) recordResponse(req *request) {
	l.changes.addResponse(req)
	var unconfirmedItems []ledger.IntentItem
	for i, t := range req.tasks {
		err := req.getError(i)
		if fault.Is(err, fault.Indeterminate) {
			unconfirmedItems = append(unconfirmedItems, req.intent.Items[i])
		}
		// A row that was applied in part stays Sent too.
		if err != nil && req.mayBeApplied(i) {
			t.record.History.MarkFieldsUnconfirmed(t.write(), t.diff.RecordID)
			l.checkpoint.updateHistory(t.record)
		} else if err != nil {
			l.revertSent(t)
		}
	}
	if len(unconfirmedItems) == 0 {
		l.checkpoint.deleteIntent(req.intent.ID)
		return
	}
	req.intent.Items = unconfirmedItems
	req.intent.TightenExpiry(time.Now())
	if req.canExpireEarly() {
		req.intent.ExpiresAt = earliest(req.intent.ExpiresAt, time.Now().Add(earlyExpiryDelay))
	}
	l.checkpoint.putIntent(req.intent)
	for i := range unconfirmedItems {
		l.unconfirmed.add(req.intent, &unconfirmedItems[i])
	}
}

// revertSent undoes what open did to the history of a task that the target did not apply.
func (l *intentLog) revertSent(t *task) {
	wasSent := t.record.History.RevertSent(t.write().OperationKey(), t.savepoint)
	if wasSent {
		l.checkpoint.updateHistory(t.record)
	}
}

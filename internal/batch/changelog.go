package batch

import (
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A changeLog moves edits from intents to the job's change log. The checkpoint that stores an
// outcome does so, so each edit is stored before it is sent, and is logged once.
type changeLog struct {
	runID      string
	checkpoint *checkpointer
}

// newOrigin returns the origin of what step s is about to send. It is zero for a step without a Differ.
func (l *changeLog) newOrigin(s *stage) ledger.ChangeOrigin {
	if s.writeOptions.Differ == nil {
		return ledger.ChangeOrigin{}
	}
	origin := s.writeOptions.Differ.Origin()
	origin.Run, origin.Time, origin.StepName = l.runID, time.Now(), s.Name
	return origin
}

func newChangeBlock(origin ledger.ChangeOrigin, capacity int) *ledger.ChangeBlock {
	return &ledger.ChangeBlock{ChangeOrigin: origin, Changes: make([]ledger.LoggedChange, 0, capacity)}
}

// addConflicts logs the changes that on_conflict has discarded for t.
func (l *changeLog) addConflicts(t *task) {
	for _, edit := range t.diff.Conflicts {
		change := ledger.LoggedChange{Key: t.record.Key, Item: t.item.ID, Edit: edit}
		l.checkpoint.logChanges(&ledger.ChangeBlock{
			ChangeOrigin: l.newOrigin(t.stage), Changes: []ledger.LoggedChange{change},
		})
	}
}

// addResponse logs the edits of a write request that has returned, except those that the target refused.
func (l *changeLog) addResponse(req *request) {
	block := newChangeBlock(req.intent.Origin, len(req.tasks))
	for i, t := range req.tasks {
		item, err := &req.intent.Items[i], req.getError(i)
		switch {
		case err == nil:
			result := req.results[i]
			// The attempt that had no response has created the record.
			result.Created = result.Created || t.wasUnconfirmed && t.isCreate()
			if t.isNewBySnapshot && !result.Created {
				invalidateKeySnapshot(t.stage, l.checkpoint)
			}
			block.AddApplied(item, result)
		case req.mayBeApplied(i) && !t.wasUnconfirmed:
			t.wasUnconfirmed = true
			block.AddUnconfirmed(item)
		}
		item.Edits = nil
	}
	l.checkpoint.logChanges(block)
}

// logBulkResults logs the edits of part, except those that the target refused.
func logBulkResults(checkpoint *checkpointer, part *ledger.BulkPart, results []record.Result) {
	block := newChangeBlock(part.Origin, len(part.Items))
	for i := range part.Items {
		if results[i].Err == nil {
			block.AddApplied(&part.Items[i], results[i])
		} else if ledger.MayBeAppliedInBulk(results[i].Err) {
			block.AddUnconfirmed(&part.Items[i])
		}
	}
	if removeEdits(part.Items) {
		checkpoint.putIntent(part)
	}
	checkpoint.logChanges(block)
}

// logOpenIntent logs as unconfirmed the edits that intent still has, because its process has ended.
func logOpenIntent(checkpoint *checkpointer, intent *ledger.BatchIntent) {
	block := newChangeBlock(intent.Origin, 0)
	for i := range intent.Items {
		block.AddUnconfirmed(&intent.Items[i])
	}
	if removeEdits(intent.Items) {
		checkpoint.putIntent(intent)
	}
	checkpoint.logChanges(block)
}

// logFoundInsert logs the record that a lookup has found for an unconfirmed insert.
func logFoundInsert(checkpoint *checkpointer, intent *ledger.BatchIntent, item *ledger.IntentItem, recordID string) {
	if intent.Origin.Object == "" {
		return
	}
	change := ledger.LoggedChange{Key: item.Key, Item: item.Item, Action: ledger.Create, RecordID: recordID}
	checkpoint.logChanges(&ledger.ChangeBlock{ChangeOrigin: intent.Origin, Changes: []ledger.LoggedChange{change}})
}

// removeEdits reports whether any item had edits.
func removeEdits(items []ledger.IntentItem) (hadEdits bool) {
	for i := range items {
		hadEdits = hadEdits || len(items[i].Edits) > 0
		items[i].Edits = nil
	}
	return hadEdits
}

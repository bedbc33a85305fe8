package state

import (
	"fmt"
	"testing"

	"syncd/internal/ledger"
)

func TestIntentThatOneCheckpointOpensAndClosesIsNotStored(t *testing.T) {
	job := openJob(t, t.TempDir())
	for _, checkpoint := range []*ledger.Checkpoint{
		{OpenedIntents: []ledger.Intent{&ledger.BatchIntent{ID: 1}}},
		{
			OpenedIntents:   []ledger.Intent{&ledger.BatchIntent{ID: 2}, &ledger.BatchIntent{ID: 3}},
			ClosedIntentIDs: []uint64{1, 2},
		},
	} {
		requireNoError(t, job.Queue(nil).SaveCheckpoint(t.Context(), checkpoint))
	}
	var ids []uint64
	for intent, err := range job.ReadIntents(t.Context()) {
		requireNoError(t, err)
		ids = append(ids, intent.IntentID())
	}
	requireEqual(t, "intent IDs", fmt.Sprint(ids), "[3]")
}

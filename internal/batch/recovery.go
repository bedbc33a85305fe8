package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A recovery begins a pass by reconciling the open intents with the target. It
// does not distinguish a crash from a request with no response: both leave an
// open intent.
type recovery struct {
	config      *Config
	repeater    lookupRepeater
	startedAt   time.Time
	checkpoint  *checkpointer
	unconfirmed *unconfirmedWrites
	report      *Report
	// staged and bypassed have the rows of the bulk loads that are pending during an interimPass.
	staged   stagedKeys
	bypassed bypassedLoads
	// committedBulk is true if a bulk load was committed.
	committedBulk bool
}

// Recover reconciles the open intents of queue, as each pass of Run does first.
// It reads no queued record. Intents whose outcome is still unknown stay open.
func Recover(ctx context.Context, queue Queue, targets Targets) error {
	_, err := recoverIntents(ctx, newRun(&Config{Queue: queue, Targets: targets}, &Report{}), fullPass)
	return err
}

// recoverIntents reconciles the unconfirmed batches. For a fullPass it first commits the prepared bulk loads.
func recoverIntents(ctx context.Context, r *run, kind passKind) (rec *recovery, err error) {
	rec = &recovery{
		config: r.config, report: r.report, checkpoint: newCheckpointer(r.config.Queue, r.progress),
		unconfirmed: newUnconfirmedWrites(), staged: stagedKeys{},
	}
	if kind == fullPass {
		if rec.committedBulk, err = commitBulkLoads(ctx, r); err != nil {
			return nil, err
		}
	}
	rec.startedAt = time.Now()
	rec.repeater = lookupRepeater{config: r.config, stages: r.stages, outages: r.outages, startedAt: rec.startedAt}
	var batches []*ledger.BatchIntent
	for intent, err := range r.config.Queue.ReadIntents(ctx) {
		if err != nil {
			return nil, err
		}
		rec.checkpoint.reserveIntentID(intent.IntentID())
		switch intent := intent.(type) {
		case *ledger.BatchIntent:
			batches = append(batches, intent)
		case *ledger.BulkPart:
			if kind == interimPass {
				isBypassed := rec.bypassed.addPart(r.stages, intent)
				rec.staged.addPart(intent, !isBypassed)
			}
		}
	}
	return rec, rec.reconcileBatches(ctx, batches)
}

// A recoveryItem is one row of an open batch intent, with what is known of its outcome.
type recoveryItem struct {
	*ledger.IntentItem
	intent *ledger.BatchIntent
	// expired is true if the target can no longer apply the write.
	expired bool
	// decidesOperation is true if the operation is Sent and this is its latest intent.
	decidesOperation bool
	// appliedIDs are the records that the key's confirmed writes account for.
	appliedIDs map[string]bool

	// miss is the lookup that was repeated, and matchedIDs are the records it found for this item.
	miss       *ledger.Miss
	matchedIDs []string
	// visibility is that of the write to the repeated lookup, or ledger.NotDetectable if there is none.
	visibility ledger.Visibility
}

// A recoveryAction is the transition for an operation that is Sent.
type recoveryAction uint8

const (
	keepSent recoveryAction = iota
	markApplied
	markExpired
	markInDoubt
)

// decideRecovery returns the transition for a write that had no response. The record
// acts on the new state when the pass reaches it; see replayOutcome and decideResend.
func decideRecovery(isInsert, wasFound, expired bool, visibility ledger.Visibility) recoveryAction {
	switch {
	case wasFound && isInsert:
		return markApplied
	case wasFound:
		// A keyed write is sent again. While it is Sent, lookupExecutor.isReusable keeps
		// the lookup's empty result, so the same steps accept the record.
		return keepSent
	case isInsert && visibility == ledger.NotDetectable:
		// A plain insert, one of other values than were looked up, or one whose lookup is gone.
		return markInDoubt
	case !expired:
		return keepSent
	case isInsert && visibility == ledger.MaybeFound:
		return markInDoubt
	}
	return markExpired
}

// reconcileBatches resolves the operations that can be resolved, adds the writes
// that may still be applied to r.unconfirmed, and closes the expired intents.
func (r *recovery) reconcileBatches(ctx context.Context, intents []*ledger.BatchIntent) error {
	var items []*recoveryItem
	var keys []record.Key
	for _, intent := range intents {
		logOpenIntent(r.checkpoint, intent)
		if !intent.Tightened {
			intent.TightenExpiry(r.startedAt)
			r.checkpoint.putIntent(intent)
		}
		expired := !intent.ExpiresAt.After(r.startedAt)
		for i := range intent.Items {
			items = append(items, &recoveryItem{IntentItem: &intent.Items[i], intent: intent, expired: expired})
			keys = append(keys, intent.Items[i].Key)
		}
	}
	entries, err := r.config.Queue.ReadEntries(ctx, keys)
	if err != nil {
		return err
	}
	selectDecidingItems(items, entries)
	if err := r.repeatLookups(ctx, items); err != nil {
		return fmt.Errorf("look up unconfirmed writes: %w", err)
	}
	for _, intent := range intents {
		if !intent.ExpiresAt.After(r.startedAt) {
			r.checkpoint.deleteIntent(intent.ID)
		}
	}
	err = r.config.Queue.UpdateHistories(ctx, keys, func(i int, history *ledger.History) {
		r.reconcileItem(items[i], history)
	})
	if err != nil {
		return err
	}
	return r.checkpoint.save(ctx)
}

// selectDecidingItems sets decidesOperation and appliedIDs. If several intents
// cover one operation, only the newest determines its state.
func selectDecidingItems(items []*recoveryItem, entries []ledger.Entry) {
	type keyState struct {
		history    ledger.History
		appliedIDs map[string]bool
	}
	states := map[record.Key]*keyState{}
	decided := map[operationID]bool{}
	for i, item := range slices.Backward(items) {
		state := states[item.Key]
		if state == nil {
			state = &keyState{history: entries[i].History()}
			state.appliedIDs = collectAppliedIDs(&state.history)
			states[item.Key] = state
		}
		id := operationID{item.Key, item.Write(&item.intent.Spec).OperationKey()}
		operation, _ := state.history.Get(id.operation)
		item.decidesOperation = operation.State == ledger.Sent && !decided[id]
		item.appliedIDs, decided[id] = state.appliedIDs, true
	}
}

func collectAppliedIDs(history *ledger.History) map[string]bool {
	ids := map[string]bool{}
	for operation := range history.All() {
		if operation.State == ledger.Applied && operation.RecordID != "" {
			ids[operation.RecordID] = true
		}
	}
	return ids
}

// repeatLookups repeats, for each Sent write, the missed lookup that is most
// certain to find it. It does so for inserts in every pass, and for keyed writes
// only after their intent has expired, because until then a resend confirms them.
func (r *recovery) repeatLookups(ctx context.Context, items []*recoveryItem) error {
	itemsBySpec := map[string][]*recoveryItem{}
	for _, item := range items {
		if item.decidesOperation && len(item.Misses) > 0 && (item.IsInsert() || item.expired) {
			item.miss = new(slices.MaxFunc(item.Misses, func(a, b ledger.Miss) int {
				return cmp.Compare(a.Visibility, b.Visibility)
			}))
			itemsBySpec[item.miss.LookupSpec] = append(itemsBySpec[item.miss.LookupSpec], item)
		}
	}
	for lookupSpec, repeated := range itemsBySpec {
		keys := make([]record.Row, len(repeated))
		for i, item := range repeated {
			keys[i] = item.miss.Query.Values
		}
		ids, err := r.repeater.repeatLookup(ctx, lookupSpec, keys)
		if errors.Is(err, errLookupPostponed) {
			postponeItems(items, repeated)
			continue
		}
		if isNoLongerPossible(err) {
			continue // The items stay ledger.NotDetectable.
		}
		if err != nil {
			return err
		}
		for i, item := range repeated {
			item.matchedIDs, item.visibility = ids[i], item.miss.Visibility
		}
		assignMatchedIDs(repeated)
	}
	return nil
}

// postponeItems leaves the operations of the intents of postponed as they are, and keeps
// those intents open. The stored expiry of an intent that has been tightened does not change.
func postponeItems(items, postponed []*recoveryItem) {
	isPostponed := map[*ledger.BatchIntent]bool{}
	for _, item := range postponed {
		isPostponed[item.intent] = true
	}
	dueAt := time.Now().Add(postponementDelay)
	for _, item := range items {
		if isPostponed[item.intent] {
			item.expired, item.decidesOperation = false, false
			if item.intent.ExpiresAt.Before(dueAt) {
				item.intent.ExpiresAt = dueAt
			}
		}
	}
}

// assignMatchedIDs divides the matches among the inserts of one record that have
// the same query, such as the lines of an order: each match proves one insert.
// If only some were applied, the lookup cannot tell which.
func assignMatchedIDs(items []*recoveryItem) {
	type groupKey struct {
		sourceKey record.Key
		queryKey  string
	}
	groups := map[groupKey][]*recoveryItem{}
	for _, item := range items {
		if item.IsInsert() {
			key := groupKey{item.Key, item.miss.Query.Key}
			groups[key] = append(groups[key], item)
		}
	}
	for _, inserts := range groups {
		isAccountedFor := func(id string) bool { return inserts[0].appliedIDs[id] }
		newIDs := slices.DeleteFunc(slices.Clone(inserts[0].matchedIDs), isAccountedFor)
		for i, item := range inserts {
			item.matchedIDs = nil
			if len(newIDs) >= len(inserts) {
				item.matchedIDs = newIDs[i : i+1]
			} else if len(newIDs) > 0 {
				item.visibility = ledger.MaybeFound
			}
		}
	}
}

// reconcileItem applies decideRecovery to the history of item's key.
func (r *recovery) reconcileItem(item *recoveryItem, history *ledger.History) {
	write := item.Write(&item.intent.Spec)
	action := keepSent
	if item.decidesOperation {
		action = decideRecovery(item.IsInsert(), len(item.matchedIDs) > 0, item.expired, item.visibility)
	}
	switch action {
	case markApplied:
		result := record.Result{ID: item.matchedIDs[0], Created: true}
		history.MarkApplied(write, result)
		r.checkpoint.setOwner(write.Spec, item.IntentItem, result.ID)
		r.report.countWrite(write.Spec, result)
		logFoundInsert(r.checkpoint, item.intent, item.IntentItem, result.ID)
	case markExpired:
		history.MarkExpired(write.OperationKey(), item.Idempotent)
	case markInDoubt:
		history.MarkInDoubt(write.OperationKey())
	}
	history.MarkFieldsUnconfirmed(write, "")
	if item.intent.Origin.UndoneRun() != "" {
		history.InvalidateRedelivered(write)
		if !item.expired {
			r.unconfirmed.undos.add(item.Key, write, item.intent.ExpiresAt)
		}
	}
	// A keyed write may still be applied after a resend was; an applied insert cannot be applied again.
	operation, _ := history.Get(write.OperationKey())
	isAppliedInsert := item.IsInsert() && operation.State == ledger.Applied
	if !item.expired && !isAppliedInsert {
		r.unconfirmed.add(item.intent, item.IntentItem)
	}
}

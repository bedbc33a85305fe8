package state

import (
	"context"
	"testing"

	"syncd/internal/ledger"
)

func TestTurnWaitsForARunningRival(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx := t.Context()
		first := openJob(t, location)
		second, err := openJob(t, location).store.OpenJob(ctx, "second", "")
		requireNoError(t, err)
		lock, err := first.Lock(ctx)
		requireNoError(t, err)
		firstTurn, err := first.TakeTurn(ctx, map[string]ledger.ObjectID{"a": 1, "b": 2})
		requireNoError(t, err)

		unrelated, err := second.TakeTurn(ctx, map[string]ledger.ObjectID{"c": 3})
		requireNoError(t, err)
		unrelated.Release(ctx)
		waiting, err := second.takeTicket(ctx, map[string]ledger.ObjectID{"b": 4})
		requireNoError(t, err)
		requireGranted(ctx, t, waiting, false)
		requireGranted(ctx, t, firstTurn, true)

		// A job that returns at once queues behind the one that has waited.
		firstTurn.Release(ctx)
		requireGranted(ctx, t, waiting, true)
		secondLock, err := second.Lock(ctx)
		requireNoError(t, err)
		firstTurn, err = first.takeTicket(ctx, map[string]ledger.ObjectID{"b": 2})
		requireNoError(t, err)
		hasWaiter, err := waiting.HasWaiter(ctx)
		requireNoError(t, err)
		if !hasWaiter {
			t.Error("HasWaiter is false while the first job waits")
		}
		requireGranted(ctx, t, firstTurn, false)

		// A turn that was never released, as after a crash, ends with its job's lock.
		secondLock.Release()
		requireGranted(ctx, t, firstTurn, true)
		if len(firstTurn.Rivals) != 1 || firstTurn.Rivals[0].Object != 4 || firstTurn.Rivals[0].OwnObject != 2 {
			t.Errorf("Rivals is %v, expected the object 4 of the second job", firstTurn.Rivals)
		}
		lock.Release()
	})
}

func requireGranted(ctx context.Context, t *testing.T, turn *Turn, expected bool) {
	t.Helper()
	isGranted, err := turn.checkIsGranted(ctx)
	requireNoError(t, err)
	if isGranted != expected {
		t.Fatalf("the turn of %s is granted: %t, expected %t", turn.job.name, isGranted, expected)
	}
}

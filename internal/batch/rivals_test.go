package batch

import (
	"context"
	"testing"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A fakeTurn is contested from contestedAt until it is yielded.
type fakeTurn struct {
	contestedAt time.Time
	onYield     func()
}

func (t *fakeTurn) ShouldYield(context.Context) bool {
	return t.onYield != nil && time.Now().After(t.contestedAt)
}

func (t *fakeTurn) Yield(context.Context) error {
	t.onYield()
	t.onYield = nil
	return nil
}

func TestBacklogYieldsItsTurn(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		const rowCount = 20_000
		f.useGuardedInsert()
		f.addRows(rowCount)
		appliedCount := 0
		f.config.Turn = &fakeTurn{time.Now().Add(10 * latency), func() {
			appliedCount = len(f.target.applied)
			f.target.idsByName["19999"] = []string{"created by the other job"}
		}}
		f.run(nil)
		if appliedCount == 0 || appliedCount > rowCount/2 {
			t.Errorf("the run yielded after %d of %d rows, expected in the first half", appliedCount, rowCount)
		}
		assertEqual(t, "inserted rows", len(f.target.applied), rowCount-1)
		f.assertFinished(nil)
	})
}

func TestMissWaitsForAnotherJobsBulkLoad(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.useGuardedInsert()
		f.target.idsByName["found"] = []string{"id"}
		f.addRow("1", "found", "")
		f.addRow("2", "staged", "")
		f.addRow("3", "new", "")
		item := ledger.IntentItem{Misses: []ledger.Miss{{LookupSpec: "name", Query: ledger.Query{Key: "staged"}}}}
		intents := func(yield func(ledger.Intent, error) bool) {
			yield(&ledger.BulkPart{Spec: ledger.WriteSpec{Object: 7}, Items: []ledger.IntentItem{item}}, nil)
		}
		assertEqual(t, "error of Add", f.config.RivalWrites.Add(intents, 7, 1), nil)
		assertEqual(t, "BlockedCount", f.run(nil).BlockedCount, 1)
		assertEqual(t, "inserted rows", f.target.applied, []string{"3"})

		f.config.RivalWrites = RivalWrites{}
		f.run(nil)
		assertEqual(t, "inserted rows", f.target.applied, []string{"3", "2"})
	})
}

func TestPendingBulkLoadYieldsItsTurn(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.useGuardedInsert()
		f.write.options.BulkMode, f.config.Targets = BulkPreferred, &queuedBulkTarget{fakeTarget: f.target}
		f.addRows(10)
		contestedAt, delay := time.Now().Add(time.Minute), bulkDelay
		f.config.Turn = &fakeTurn{contestedAt, func() { delay = time.Since(contestedAt) }}
		f.run(nil)
		f.assertFinished(nil)
		if delay > time.Second {
			t.Errorf("the run yielded after %v, expected within 1s", delay)
		}
	})
}

func TestWriteWithNoResponseYieldsItsTurn(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.useGuardedInsert()
		f.delayWrites(func(rows []record.Row) time.Duration {
			if containsKey(rows, "0") {
				return writeTimeout - time.Second
			}
			return 100 * time.Millisecond
		})
		f.addRows(20_000)
		f.addAtPoll(10, func() { f.addRow("new", "new", "") })
		contestedAt, delay := time.Now().Add(time.Second), writeTimeout
		f.config.Turn = &fakeTurn{contestedAt, func() { delay = time.Since(contestedAt) }}
		f.run(nil)
		f.assertFinished(nil)
		if delay > maxDeliveryDelay {
			t.Errorf("the run yielded after %v, expected within %v", delay, maxDeliveryDelay)
		}
		f.assertAppliedBetween("new/new", 0, 30*time.Second)
		assertEqual(t, "inserted rows", len(f.target.applied), 20_001)
	})
}

// A lateLookup returns each result a minute after it was computed.
type lateLookup struct{ fakeLookup }

func (l *lateLookup) Find(ctx context.Context, keys []record.Row) ([][]record.Row, error) {
	defer time.Sleep(time.Minute)
	return l.fakeLookup.Find(ctx, keys)
}

func TestLookupThatSpansAnotherJobsTurnIsRepeated(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.useGuardedInsert()
		f.config.Steps[0].Lookup = &lateLookup{fakeLookup{f.target}}
		f.addRow("1", "name", "")
		f.config.Turn = &fakeTurn{time.Now(), func() {
			f.target.mutex.Lock()
			defer f.target.mutex.Unlock()
			f.target.idsByName["name"] = []string{"created by the other job"}
		}}
		f.run(nil)
		f.assertFinished(nil)
		assertEqual(t, "lookups, inserted rows", []int{len(f.target.lookedUp), len(f.target.applied)}, []int{2, 0})
	})
}

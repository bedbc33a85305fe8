package batch

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/shutdown"
)

func TestRecordsAreSentInFullBatchesWithinTheConcurrency(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.config.Concurrency, f.config.BlockSize, f.config.Progress = 3, 5, &Progress{}
		f.config.Steps[0].Accept = func(r *Record) (bool, error) { return r.Key != "0", nil }
		f.target.idsByName["1"] = []string{"existing"}
		f.addRows(44)
		report := f.run(nil)
		f.assertFinished(nil)
		assertEqual(t, "report", *report, Report{
			Successful: 44, Filtered: 1, Created: 42, Updated: 1,
			Steps: []StepReport{{Name: "write", Accepted: 43, Skipped: 1, Batches: 6}},
		})
		assertEqual(t, "batch sizes", slices.Sorted(slices.Values(f.target.listBatchSizes())), []int{3, 8, 8, 8, 8, 8})
		assertEqual(t, "requests in flight", f.target.maxInFlight, 3)
		assertEqual(t, "CompletedCount", f.config.Progress.CompletedCount.Load(), 44)
	})
}

func TestIntentIsSavedBeforeTheWriteIsSent(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.write.inserts = true
		f.addRows(10)
		var stored [][]string
		f.target.beforeSend = func(int, []string) error {
			for intent, err := range f.queue.ReadIntents(t.Context()) {
				if err != nil {
					return err
				}
				var keys []string
				for _, item := range intent.(*ledger.BatchIntent).Items {
					entries, _ := f.queue.ReadEntries(t.Context(), []record.Key{item.Key})
					operation, _ := entries[0].History().Get(ledger.OperationKey{Step: 1})
					assertEqual(t, "stored state", operation.State, ledger.Sent)
					keys = append(keys, string(item.Key))
				}
				stored = append(stored, keys)
			}
			return nil
		}
		f.run(nil)
		f.assertFinished(nil)
		assertEqual(t, "batch sizes", f.target.listBatchSizes(), []int{8, 2})
		assertEqual(t, "keys of the open intents", stored, f.target.batches)
	})
}

func TestNothingIsSentIfTheIntentCannotBeSaved(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.addRows(3)
		f.queue.beforeSave = func(*ledger.Checkpoint) error { return errInjected }
		f.run(errInjected)
		assertEqual(t, "requests", len(f.target.batches), 0)
		assertEqual(t, "queued records", f.queue.countQueued(), 3)
	})
}

func TestFailedRecordGoesToTheStepsThatSelectFailures(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		keysByPolicy := map[Policy][]record.Key{}
		for _, policy := range []Policy{NoFailures, OnlyFailures, All} {
			f.config.Steps = append(f.config.Steps, Step{Policy: policy, Apply: func(r *Record) error {
				keysByPolicy[policy] = append(keysByPolicy[policy], r.Key)
				return nil
			}})
		}
		f.target.checkRow = failRows(errRejected, "1")
		f.addRows(2)
		report := f.run(nil)
		assertEqual(t, "keys", keysByPolicy,
			map[Policy][]record.Key{NoFailures: {"0"}, OnlyFailures: {"1"}, All: {"0", "1"}})
		assertEqual(t, "failure", report.Causes[0].Failure,
			fault.Failure{Step: "write", Code: "INVALID", Message: "invalid value"})
	})
}

func TestFailureLimit(t *testing.T) {
	tests := map[string]struct {
		maxFailed     int
		retry         bool
		expectedLimit bool
		expectedQueue int
	}{
		"exceeded: the block is finished": {maxFailed: 1, expectedLimit: true, expectedQueue: 32},
		"met but not exceeded":            {maxFailed: 2},
		"retries do not count":            {maxFailed: 0, retry: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				f.config.MaxFailed, f.config.BlockSize = test.maxFailed, 16
				f.target.checkRow = failRows(errRejected, "1", "2")
				f.addRows(48)
				f.queue.blocks[0][1].Retry, f.queue.blocks[0][2].Retry = test.retry, test.retry
				report := f.run(nil)
				assertEqual(t, "LimitReached", report.LimitReached, test.expectedLimit)
				assertEqual(t, "Failed", report.Failed, 2)
				assertEqual(t, "queued records", f.queue.countQueued(), test.expectedQueue)
			})
		})
	}
}

func TestDrainFinishesOnlyTheRecordsThatWereSent(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		drain := make(chan struct{})
		f.config.Drain = drain
		f.config.Steps = append(f.config.Steps, Step{Name: "second", Write: f.newWrite(2)})
		f.target.beforeSend = func(requestNumber int, _ []string) error {
			if requestNumber == 1 {
				close(drain)
			}
			return nil
		}
		f.addRows(20)
		assertEqual(t, "Successful", f.run(shutdown.ErrDrained).Successful, 8)
		assertEqual(t, "batch sizes", f.target.listBatchSizes(), []int{8, 8})
		assertEqual(t, "keys of the second step", f.target.batches[1], f.target.batches[0])

		f.config.Drain = nil
		assertEqual(t, "Successful in the next run", f.run(nil).Successful, 12)
		f.assertFinished(nil)
	})
}

func TestLongChainOnOneKeyKeepsTheOrderAndAFlatStack(t *testing.T) {
	const recordCount = 100_000
	runWithFixture(t, func(t *testing.T, f *fixture) {
		completedCount, outOfOrderCount, maxDepth := 0, 0, 0
		callers := make([]uintptr, 100)
		f.config.Steps = []Step{{Lookup: &fakeLookup{f.target}}, {Apply: func(r *Record) error {
			completedCount++
			if r.Version != uint64(completedCount) {
				outOfOrderCount++
			}
			if completedCount%1000 == 0 {
				maxDepth = max(maxDepth, runtime.Callers(0, callers))
			}
			return nil
		}}}
		for i := range recordCount {
			f.addRow(strconv.Itoa(i), "same", "")
		}
		assertEqual(t, "Successful", f.run(nil).Successful, recordCount)
		assertEqual(t, "records out of order", outOfOrderCount, 0)
		assertEqual(t, "values looked up", f.target.lookedUp, []string{"same"})
		if maxDepth > 30 {
			t.Errorf("stack depth = %d, expected at most 30", maxDepth)
		}
	})
}

func TestLongChainOfWritesToOneKeyIsSentInOrder(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		keys := make([]string, 100_000)
		for i := range keys {
			keys[i] = strconv.Itoa(i)
			f.addRow(keys[i], "same", "")
		}
		f.config.Concurrency = 4
		f.run(nil)
		f.assertFinished(nil)
		assertEqual(t, "rows were applied in order", slices.Equal(f.target.applied, keys), true)
		assertEqual(t, "requests", len(f.target.batches), len(keys))
		assertEqual(t, "requests in flight", f.target.maxInFlight, 1)
	})
}

func TestRecordsInMemoryAreBounded(t *testing.T) {
	tests := map[string]struct{ rowBytes, rowCount, expectedPeak int }{
		"bytes":               {10 << 10, 1200, maxBufferedBytes / (10<<10 + recordOverheadBytes + 8*valueOverheadBytes)},
		"count of large rows": {32 << 10, 1000, largeRowRecordCount},
		"bytes of large rows": {1 << 20, 100, maxBufferedBytesLargeRows >> 20},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				// The rows have one target key, so they wait for its lock and exert no backpressure.
				activeCount, peak := 0, 0
				countActive := func(delta int) Step {
					return Step{Apply: func(*Record) error {
						activeCount += delta
						peak = max(peak, activeCount)
						return nil
					}}
				}
				f.config.Steps, f.config.BlockSize = []Step{countActive(1), f.config.Steps[0], countActive(-1)}, 1
				padding := record.TextValue(strings.Repeat("x", test.rowBytes))
				var keys []string
				for i := range test.rowCount {
					r := newRecord(strconv.Itoa(i), "same", "")
					r.Row, keys = append(r.Row, padding), append(keys, string(r.Key))
					f.queue.addRecord(r)
				}
				f.run(nil)
				assertEqual(t, "order of the writes", f.target.applied, keys)
				if peak < test.expectedPeak || peak > test.expectedPeak*21/20 {
					t.Errorf("%d records were in memory, expected %d to 5%% more", peak, test.expectedPeak)
				}
			})
		})
	}
}

func TestCancellationEndsTheRunDuringABackoff(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.target.beforeSend = failFirst(1, &fault.Fault{Class: fault.Transient, RetryAfter: time.Minute})
		f.addRows(1)
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errInjected)
		defer cancel()
		startedAt := time.Now()
		assertEqual(t, "Run returned the cause", errors.Is(Run(ctx, &f.config, &Report{}), errInjected), true)
		assertEqual(t, "duration", time.Since(startedAt), time.Second)
	})
}

func TestForEachIsLimited(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		f.config.Steps = []Step{{
			ForEach: func(r *Record) ([]record.Value, error) { return make([]record.Value, 4999+r.Version), nil },
			Apply:   func(*Record) error { return nil },
		}}
		f.addRows(2)
		f.run(nil)
		f.assertFinished(map[string]string{"1": "TOO_MANY_ITEMS"})
	})
}

func TestRefusalOfADeferredRecordIsNotResentAndCountsOnce(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		errorFile := f.newWrite(2)
		errorFile.options.BulkMode = BulkOnly
		f.config.Steps = append(f.config.Steps, Step{Policy: OnlyFailures, Write: errorFile})
		f.config.MaxFailed, f.target.beforeSend = 1, failFirst(1, errRejected)
		f.addRows(1)
		assertEqual(t, "LimitReached", f.run(nil).LimitReached, false)
		f.assertFinished(map[string]string{"0": "INVALID"})
		assertEqual(t, "requests", len(f.target.batches), 1)
		assertEqual(t, "load sizes", f.target.listCommittedLoadSizes(), []int{1})
	})
}

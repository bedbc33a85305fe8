package batch

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

const maxDeliveryDelay = 10 * time.Second

var errServer = &fault.Fault{Class: fault.Indeterminate, Code: "HTTP_500", IsServerError: true}

// A secondWrite writes to a target of its own, which fails with outage until upAt. A nil outage hangs.
type secondWrite struct {
	*fakeWrite
	outage       error
	upAt         time.Time
	failureCount atomic.Int64
}

func (w *secondWrite) Send(ctx context.Context, rows []record.Row) ([]record.Result, error) {
	if time.Now().After(w.upAt) {
		return w.fakeWrite.Send(ctx, rows)
	}
	w.failureCount.Add(1)
	if w.outage != nil {
		return nil, w.outage
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(w.upAt)):
	}
	return nil, errNoResponse
}

func (f *fixture) addSecondTarget(outage error, duration time.Duration) *secondWrite {
	second := &secondWrite{fakeWrite: f.newWrite(2), outage: outage, upAt: time.Now().Add(duration)}
	second.target = &fakeTarget{idsByName: map[string][]string{}}
	second.options.Object, second.options.KeySpace, second.options.BatchSize = 2, 2, 100
	f.config.Steps[0].Connection, f.config.Outages = "first", &Outages{}
	f.config.Steps = append(f.config.Steps, Step{Name: "second", Connection: "second", Write: second})
	return second
}

// A countingQueue counts the records that are read.
type countingQueue struct {
	Queue
	readCount int
}

func (q *countingQueue) ReadBlocks(ctx context.Context, blocks ledger.BlockRange) iter.Seq2[[]*ledger.Record, error] {
	return func(yield func([]*ledger.Record, error) bool) {
		for records, err := range q.Queue.ReadBlocks(ctx, blocks) {
			q.readCount += len(records)
			if !yield(records, err) {
				return
			}
		}
	}
}

func TestChangesReachTheFirstTargetWhileTheSecondIsDown(t *testing.T) {
	const backlogCount, changeCount = 3000, 15
	errQuota := &fault.Fault{Class: fault.Quota, RetryAfter: 30 * time.Second}
	outages := map[string]error{"refusing": errTransient, "503": errNoResponse, "quota": errQuota, "hanging": nil}
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			runWithPoller(t, func(t *testing.T, f pollingFixture) {
				startedAt := time.Now()
				second := f.addSecondTarget(outage, 50*time.Second)
				f.addRows(backlogCount)
				changedAfter := map[string]time.Duration{}
				changeRows := func(int) {
					number := len(changedAfter)
					if number < changeCount {
						// Every third change is a new version of a row that waits for the second target.
						key, name := strconv.Itoa(number%3*(backlogCount+number)), "change"+strconv.Itoa(number)
						f.addRow(key, name, "")
						changedAfter[key+"/"+name] = time.Since(startedAt)
					}
				}
				f.poller.onPoll = changeRows
				for f.queue.countQueued() > 0 && time.Since(startedAt) < time.Hour {
					if err := Run(t.Context(), &f.config, &Report{}); err != nil && !errors.Is(err, errQuota) {
						t.Fatal(err)
					}
					time.Sleep(pollInterval)
					f.config.PriorityBlocks, _ = f.poller.Poll(t.Context())
				}
				assertEqual(t, "queued and rejected", f.queue.countQueued()+len(f.queue.failures), 0)
				for change, after := range changedAfter {
					appliedAfter, ok := f.appliedAfter[change]
					if !ok || appliedAfter-after > maxDeliveryDelay-pollInterval {
						t.Errorf("%s was queued at %s and applied at %s", change, after, appliedAfter)
					}
				}
				assertEqual(t, "writes of the newest version", len(second.target.idsByName["change12"]), 1)
				// Each attempt may split one batch twice, and retry its quarters.
				if second.failureCount.Load() > 300 {
					t.Errorf("%d requests failed", second.failureCount.Load())
				}
			})
		})
	}
}

func TestRunGivesUpOnTheSecondTargetAndTheNextReadsNoWaitingRecord(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		const rowCount = 3000
		startedAt, queue := time.Now(), &countingQueue{Queue: f.queue}
		f.config.Queue, f.write.options.BatchSize = queue, 100
		f.addSecondTarget(errTransient, time.Hour)
		f.addRows(rowCount)
		assertEqual(t, "Failed", f.run(errTransient).Failed, 0)
		assertEqual(t, "rows in the first target", len(f.target.applied), rowCount)
		if time.Since(startedAt).Round(time.Minute) != outageTimeout {
			t.Errorf("the run gave up after %s", time.Since(startedAt))
		}
		queue.readCount = 0
		f.run(errTransient)
		assertEqual(t, "records read", queue.readCount, 0)

		time.Sleep(time.Hour)
		f.run(nil)
		f.assertFinished(nil)
		assertEqual(t, "rows in the first target", len(f.target.applied), rowCount)
	})
}

func TestOutageThatEndsWithoutAWriteDoesNotShortenTheNext(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		second := f.addSecondTarget(errTransient, time.Hour)
		f.addRows(1)
		f.run(errTransient)

		time.Sleep(2 * time.Hour)
		f.config.Steps[1].Accept = func(*Record) (bool, error) { return false, nil }
		f.run(nil)
		assertEqual(t, "queued and applied", []int{f.queue.countQueued(), len(second.target.applied)}, []int{0, 0})

		f.config.Steps[1].Accept, second.upAt = nil, time.Now().Add(outageTimeout/4)
		f.addRow("new", "new", "")
		f.run(nil)
		assertEqual(t, "queued and applied", []int{f.queue.countQueued(), len(second.target.applied)}, []int{0, 1})
	})
}

func TestUnresolvedStepDefersItsRecords(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.config.Steps = append(f.config.Steps, Step{Name: "second", Connection: "second", Outage: errTransient})
		f.addRows(20)
		f.run(errTransient)
		assertEqual(t, "applied and queued", []int{len(f.target.applied), f.queue.countQueued()}, []int{20, 20})
	})
}

func TestProbeTellsABadRecordFromAnOutage(t *testing.T) {
	tests := map[string]struct {
		rowCount         int
		areRetries       bool
		probeErr         error
		expectedFailures int
	}{
		"only record":                   {rowCount: 1, expectedFailures: 1},
		"retried rejects":               {rowCount: 3, areRetries: true, expectedFailures: 3},
		"outage":                        {rowCount: 1, probeErr: errServer},
		"outage during a retry":         {rowCount: 1, areRetries: true, probeErr: errServer},
		"outage that the probe escapes": {rowCount: 3},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				f.write.options.Probe = func(context.Context) error { return test.probeErr }
				f.target.beforeSend = failFirst(1000, errServer)
				for i := range test.rowCount {
					r := newRecord(strconv.Itoa(i), strconv.Itoa(i), "")
					r.Retry = test.areRetries
					f.queue.addRecord(r)
				}
				if test.expectedFailures == 0 {
					assertEqual(t, "Failed", f.run(errServer).Failed, 0)
					return
				}
				startedAt := time.Now()
				assertEqual(t, "Failed", f.run(nil).Failed, test.expectedFailures)
				if time.Since(startedAt) > maxDeliveryDelay {
					t.Errorf("the run took %s", time.Since(startedAt))
				}
			})
		})
	}
}

func TestBadRecordOfTheSecondTargetIsRejected(t *testing.T) {
	for _, rowCount := range []int{1, 150} {
		runWithFixture(t, func(t *testing.T, f *fixture) {
			second := f.addSecondTarget(nil, -time.Second)
			second.options.Probe = func(context.Context) error { return errRejected }
			second.target.beforeSend = failIfContains("0", errServer)
			f.addRows(rowCount)
			f.run(nil)
			assertEqual(t, "failures", f.queue.failures, map[string]string{"0": errServer.Code})
			assertEqual(t, "applied rows", len(second.target.applied), rowCount-1)
		})
	}
}

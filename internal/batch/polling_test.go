package batch

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

const pollInterval = 2 * time.Second

// A fakePoller is due every pollInterval, and gives priority to the rows that onPoll adds.
type fakePoller struct {
	queue *fakeQueue
	// onPoll is called with the number of each poll, from 1.
	onPoll        func(pollNumber int)
	pollCount     int
	polledAt      time.Time
	hasUnreadRows bool
	// backlogCount, if positive, is what Poll returns in place of a priority range.
	backlogCount int
}

func (p *fakePoller) IsDue() bool         { return time.Since(p.polledAt) >= pollInterval }
func (p *fakePoller) HasUnreadRows() bool { return p.hasUnreadRows }

func (p *fakePoller) Poll(context.Context) (priority []ledger.BlockRange, backlogCount int) {
	p.pollCount++
	p.polledAt = time.Now()
	p.queue.blocks = append(p.queue.blocks, nil)
	first := uint64(len(p.queue.blocks))
	p.onPoll(p.pollCount)
	if len(p.queue.blocks[first-1]) == 0 || p.backlogCount > 0 {
		return nil, p.backlogCount
	}
	return []ledger.BlockRange{{First: first, Last: uint64(len(p.queue.blocks))}}, 0
}

// A delayedWrite adds to the latency of a fakeWrite.
type delayedWrite struct {
	*fakeWrite
	getDelay func(rows []record.Row) time.Duration
}

func (w delayedWrite) Send(ctx context.Context, rows []record.Row) ([]record.Result, error) {
	select {
	case <-time.After(w.getDelay(rows)):
		return w.fakeWrite.Send(ctx, rows)
	case <-ctx.Done():
		return nil, errNoResponse
	}
}

// A queuedBulkTarget keeps each bulk load waiting for bulkDelay.
type queuedBulkTarget struct {
	*fakeTarget
	commitCount int
}

const bulkDelay = 10 * time.Minute

func (q *queuedBulkTarget) CommitBulk(ctx context.Context, commitToken []byte) (iter.Seq[record.Result], error) {
	q.commitCount++
	time.Sleep(bulkDelay)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.fakeTarget.CommitBulk(ctx, commitToken)
}

// A pollingFixture records when the target applies each row.
type pollingFixture struct {
	*fixture
	poller *fakePoller
	// appliedAfter is the time from the start to the last write of each "key/name".
	appliedAfter map[string]time.Duration
}

func runWithPoller(t *testing.T, test func(*testing.T, pollingFixture)) {
	runWithFixture(t, func(t *testing.T, base *fixture) {
		startedAt := time.Now()
		f := pollingFixture{
			base, &fakePoller{queue: base.queue, polledAt: startedAt, onPoll: func(int) {}}, map[string]time.Duration{},
		}
		f.config.Poller, f.config.Concurrency, f.write.options.BatchSize = f.poller, 4, 100
		f.target.checkRow = func(row record.Row) error {
			f.appliedAfter[row[keyColumn].Text+"/"+row[nameColumn].Text] = time.Since(startedAt)
			return nil
		}
		test(t, f)
	})
}

// delayWrites applies getDelay to the job's last step.
func (f pollingFixture) delayWrites(getDelay func([]record.Row) time.Duration) {
	f.config.Steps[len(f.config.Steps)-1].Write = delayedWrite{f.write, getDelay}
}

func (f pollingFixture) delayAllWrites(delay time.Duration) {
	f.delayWrites(func([]record.Row) time.Duration { return delay })
}

// addAtPoll calls add at the poll with the given number.
func (f pollingFixture) addAtPoll(number int, add func()) {
	previous := f.poller.onPoll
	f.poller.onPoll = func(pollNumber int) {
		previous(pollNumber)
		if pollNumber == number {
			add()
		}
	}
}

func (f pollingFixture) assertAppliedBetween(row string, earliest, latest time.Duration) {
	f.t.Helper()
	actual, ok := f.appliedAfter[row]
	if !ok || actual < earliest || actual > latest {
		f.t.Errorf("row %s was applied after %v (%t), expected %v to %v", row, actual, ok, earliest, latest)
	}
}

func containsKey(rows []record.Row, key string) bool {
	return slices.ContainsFunc(rows, func(row record.Row) bool { return row[keyColumn].Text == key })
}

func TestNewChangeGoesAheadOfTheBacklog(t *testing.T) {
	for _, isGuarded := range []bool{false, true} {
		runWithPoller(t, func(t *testing.T, f pollingFixture) {
			if isGuarded {
				f.useGuardedInsert()
			}
			f.delayAllWrites(time.Second)
			f.addRows(6000)
			f.addAtPoll(5, func() { f.addRow("new", "new", "") })
			f.run(nil)
			f.assertFinished(nil)
			f.assertAppliedBetween("new/new", 10*time.Second, 13*time.Second)
			f.assertAppliedBetween("5999/5999", 14*time.Second, 20*time.Second)
			assertEqual(t, "requests", len(f.target.batches), 61)
		})
	}
}

func TestNewChangesDoNotStarveTheBacklog(t *testing.T) {
	runWithPoller(t, func(_ *testing.T, f pollingFixture) {
		f.delayAllWrites(time.Second)
		f.addRows(4000)
		// For a minute, the changes alone are more than the target can take.
		f.poller.onPoll = func(pollNumber int) {
			for i := 0; i < 900 && pollNumber <= 30; i++ {
				key := fmt.Sprint("new", pollNumber, "-", i)
				f.addRow(key, key, "")
			}
		}
		f.run(nil)
		f.assertFinished(nil)
		f.assertAppliedBetween("3999/3999", 0, 45*time.Second)
	})
}

func TestNewerVersionFollowsTheOneInFlight(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.delayWrites(func(rows []record.Row) time.Duration {
			if rows[0][nameColumn].Text == "0" {
				return 9 * time.Second
			}
			return time.Second
		})
		f.addRows(6000)
		f.addAtPoll(1, func() { f.addRow("0", "second", "") })
		f.addAtPoll(2, func() { f.addRow("0", "third", "") })
		f.addAtPoll(2, func() { f.addRow("5999", "second", "") })
		f.run(nil)
		f.assertFinished(nil)
		f.assertAppliedBetween("0/0", 9*time.Second, 10*time.Second)
		f.assertAppliedBetween("0/third", 10*time.Second, 14*time.Second)
		f.assertAppliedBetween("5999/second", 4*time.Second, 7*time.Second)
		assertEqual(t, "applied rows", len(f.target.applied), 6001)
	})
}

func TestRequestWithNoResponseDelaysNoOtherRow(t *testing.T) {
	runWithPoller(t, func(_ *testing.T, f pollingFixture) {
		hasHung := false
		f.delayWrites(func(rows []record.Row) time.Duration {
			if containsKey(rows, "0") && !hasHung {
				hasHung = true
				return time.Hour
			}
			if containsKey(rows, "old") {
				return 3 * time.Second
			}
			return 0
		})
		f.addRow("old", "old", "")
		f.addAtPoll(1, func() { f.addRow("0", "0", "") })
		f.addAtPoll(2, func() { f.addRow("a", "a", "") })
		f.addAtPoll(20, func() { f.addRow("b", "b", "") })
		f.run(nil)
		f.assertAppliedBetween("a/a", 0, 7*time.Second)
		f.assertAppliedBetween("b/b", 40*time.Second, 45*time.Second)
		f.assertAppliedBetween("0/0", writeTimeout, 2*writeTimeout)
	})
}

func TestRequestWithNoResponseDoesNotBlockALockRetry(t *testing.T) {
	// The first attempt of row "locked" has a lock conflict. One request with hungKey gets no response.
	for name, hungKey := range map[string]string{"the retry hangs": "locked", "another request hangs": "other"} {
		t.Run(name, func(t *testing.T) {
			runWithPoller(t, func(_ *testing.T, f pollingFixture) {
				isLocked, hasHung, applyRow := true, false, f.target.checkRow
				f.target.checkRow = func(row record.Row) error {
					if row[keyColumn].Text == "locked" && isLocked {
						isLocked = false
						return errLocked
					}
					return applyRow(row)
				}
				f.delayWrites(func(rows []record.Row) time.Duration {
					if containsKey(rows, hungKey) && !hasHung && (hungKey == "other" || !isLocked) {
						hasHung = true
						return time.Hour
					}
					return 0
				})
				laterKey := map[string]string{"locked": "other", "other": "locked"}[hungKey]
				f.addRow(hungKey, hungKey, "")
				f.addAtPoll(1, func() { f.addRow(laterKey, laterKey, "") })
				f.run(nil)
				f.assertAppliedBetween(laterKey+"/"+laterKey, 0, maxLockRetryWait+5*time.Second)
			})
		})
	}
}

func TestConsecutiveRequestsWithNoResponseDelayNoOtherRow(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		// Each hang begins just before the previous one ends, so all are in one pass.
		const hangCount, pollsPerHang = 8, 22
		var mutex sync.Mutex
		hasHung := map[string]bool{}
		f.delayWrites(func(rows []record.Row) time.Duration {
			mutex.Lock()
			defer mutex.Unlock()
			key := rows[0][keyColumn].Text
			if key == "new" || hasHung[key] {
				return 0
			}
			hasHung[key] = true
			return time.Hour
		})
		f.addRows(1)
		for i := 1; i < hangCount; i++ {
			f.addAtPoll(i*pollsPerHang, func() { f.addRow(strconv.Itoa(i), strconv.Itoa(i), "") })
		}
		var longestGap time.Duration
		addRows, polledAt := f.poller.onPoll, time.Now()
		f.poller.onPoll = func(pollNumber int) {
			longestGap, polledAt = max(longestGap, time.Since(polledAt)), time.Now()
			addRows(pollNumber)
		}
		f.addAtPoll(hangCount*pollsPerHang-10, func() { f.addRow("new", "new", "") })
		f.run(nil)
		f.assertAppliedBetween("new/new", 0, hangCount*writeTimeout)
		if longestGap > minHangAge+pollInterval {
			t.Errorf("the run did not poll for %v", longestGap)
		}
	})
}

func TestRequestWithNoResponseDoesNotPostponeTheEndOfAFailedRun(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.delayWrites(func(rows []record.Row) time.Duration {
			if containsKey(rows, "0") {
				return time.Hour
			}
			return 0
		})
		f.target.beforeSend = failFirst(1, errInjected)
		f.addRows(101)
		startedAt := time.Now()
		f.run(errInjected)
		assertEqual(t, "duration", time.Since(startedAt).Round(time.Second), minHangAge)
	})
}

func TestRunWithSlowInsertsEndsAlthoughChangesNeverStop(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.write.inserts = true
		f.delayAllWrites(45 * time.Second)
		f.addRows(1000)
		f.poller.onPoll = func(pollNumber int) {
			if pollNumber > 500 {
				t.Fatal("the run did not end")
			}
			f.addRow("new"+strconv.Itoa(pollNumber), "new", "")
		}
		f.run(nil)
		f.assertFinished(nil)
		assertEqual(t, "applied rows", len(f.target.applied), 1000+f.poller.pollCount)
	})
}

func TestOnlyTheKeysOfAPendingBulkLoadWait(t *testing.T) {
	for _, isRestarted := range []bool{false, true} {
		runWithPoller(t, func(t *testing.T, f pollingFixture) {
			f.useGuardedInsert()
			f.write.inserts, f.write.options.BulkMode = false, BulkPreferred
			f.addRows(10)
			if isRestarted {
				f.target.commitErr = errInjected
				f.run(errInjected)
				f.target.commitErr = nil
			}
			target := &queuedBulkTarget{fakeTarget: f.target}
			f.config.Targets = target
			f.addAtPoll(3, func() {
				f.addRow("child", "child", "parent")
				f.addRow("parent", "parent", "")
				f.addRow("1", "renamed", "")
				f.addRow("duplicate", "2", "")
			})
			f.run(nil)
			f.assertFinished(nil)
			f.assertAppliedBetween("child/child", 6*time.Second, 8*time.Second)
			f.assertAppliedBetween("1/renamed", bulkDelay, bulkDelay+time.Second)
			assertEqual(t, "rows applied before the load", f.target.applied[:2], []string{"parent", "child"})
			assertEqual(t, "the duplicate was written", slices.Contains(f.target.applied, "duplicate"), false)
			assertEqual(t, "loads and commits", []int{len(f.target.loads), target.commitCount}, []int{1, 1})
		})
	}
}

func TestPendingBulkLoadOfTheSecondTargetDelaysNoWriteToTheFirst(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		second := f.addSecondTarget(nil, -time.Second)
		second.options.BulkMode, f.config.Targets = BulkPreferred, &queuedBulkTarget{fakeTarget: second.target}
		var names []string
		second.target.checkRow = func(row record.Row) error {
			names = append(names, row[nameColumn].Text)
			return nil
		}
		f.addRow("1", "old", "")
		f.addAtPoll(3, func() { f.addRow("1", "new", "") })
		f.run(nil)
		f.assertFinished(nil)
		f.assertAppliedBetween("1/new", 6*time.Second, 8*time.Second)
		assertEqual(t, "writes to the first target", f.target.applied, []string{"1", "1"})
		assertEqual(t, "writes to the second target", names, []string{"old", "new"})
	})
}

func TestLargePollDuringASmallRunUsesABulkLoad(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.delayAllWrites(3 * time.Second)
		f.write.options.AllowsBulk, f.poller.backlogCount = true, BulkThreshold+1
		f.addRow("old", "old", "")
		f.addAtPoll(1, func() { f.addRows(minBulkRows) })
		f.run(nil)
		f.assertFinished(nil)
		assertEqual(t, "requests and loads", []int{len(f.target.batches), len(f.target.loads)}, []int{1, 1})
	})
}

func TestNewChildWaitsForItsParentInTheBacklog(t *testing.T) {
	runWithPoller(t, func(_ *testing.T, f pollingFixture) {
		f.delayAllWrites(time.Second)
		f.addRows(6000)
		f.addAtPoll(1, func() { f.addRow("child", "child", "3000") })
		f.run(nil)
		f.assertFinished(nil)
		f.assertAppliedBetween("child/child", 7*time.Second, 12*time.Second)
	})
}

func TestChildStaysQueuedWhileTheSourceHasUnreadRows(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.poller.hasUnreadRows = true
		f.addRow("child", "child", "parent")
		f.run(nil)
		assertEqual(t, "queued records and rejects", []int{f.queue.countQueued(), len(f.queue.failures)}, []int{1, 0})
	})
}

func TestFileKeepsTheLoadOrder(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.write.inserts, f.write.options.BulkMode, f.write.options.Appends = true, BulkOnly, true
		f.addRows(2)
		f.addAtPoll(1, func() { f.addRow("new", "new", "") })
		f.config.PriorityBlocks, _ = f.poller.Poll(t.Context())
		f.run(nil)
		assertEqual(t, "rows", f.target.applied, []string{"0", "1", "new"})
	})
}

func TestPriorityRowIsAppendedToAFileOnce(t *testing.T) {
	runWithPoller(t, func(t *testing.T, f pollingFixture) {
		f.delayAllWrites(time.Second)
		file := &fakeWrite{target: f.target, inserts: true, options: f.newWrite(2).options}
		file.options.BulkMode, file.options.Appends = BulkOnly, true
		f.config.Steps = append(f.config.Steps, Step{Name: "file", Write: file})
		f.addRows(4000)
		f.addAtPoll(1, func() { f.addRow("new", "new", "") })
		f.run(nil)
		f.assertFinished(nil)
		assertEqual(t, "rows in the file", len(f.target.loads[0].rows), 4001)
		assertEqual(t, "files", len(f.target.loads), 1)
	})
}

package batch

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/record"
)

var errEnded = &fault.Fault{Class: fault.Indeterminate, Code: "HTTP_500", IsServerError: true, HasEnded: true}

func probeSuccessfully(context.Context) error { return nil }

func TestInsertThatCausesAServerErrorIsIsolatedInOneRun(t *testing.T) {
	for _, test := range []struct{ rowCount, badIndex int }{{1, 0}, {200, 0}, {200, 199}, {1000, 333}} {
		runWithFixture(t, func(t *testing.T, f *fixture) {
			badKey := strconv.Itoa(test.badIndex)
			f.useGuardedInsert()
			f.config.Concurrency, f.write.options.BatchSize, f.write.options.Probe = 4, 200, probeSuccessfully
			f.target.beforeSend = failIfContains(badKey, errEnded)
			f.addRows(test.rowCount)
			startedAt := time.Now()
			f.run(nil)
			f.assertFinished(map[string]string{badKey: "NEVER_ARRIVES"})
			assertEqual(t, "applied rows", len(f.target.applied), test.rowCount-1)
			if time.Since(startedAt) > 30*time.Second {
				t.Errorf("%+v: the run took %s, expected at most 30s", test, time.Since(startedAt))
			}
		})
	}
}

func TestInsertThatIsAppliedBeforeAServerErrorIsNotRepeated(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.useGuardedInsert()
		f.target.afterSend = failFirst(1, errEnded)
		f.addRows(2)
		f.run(nil)
		assertEqual(t, "queued records", f.queue.countQueued(), 0)
		assertEqual(t, "applied rows", f.target.applied, []string{"0", "1"})
	})
}

func TestServerErrorsOfAnOutageRejectNoInsert(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.useGuardedInsert()
		f.write.options.Probe = func(context.Context) error { return errEnded }
		f.target.beforeSend = failFirst(1000, errEnded)
		f.addRows(1)
		report := f.run(nil)
		assertEqual(t, "Failed, BlockedCount", []int{report.Failed, report.BlockedCount}, []int{0, 1})
	})
}

func TestCorrectedRowIsNotResentAfterAServerError(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.write.options.Probe, f.target.beforeSend = probeSuccessfully, failFirst(1000, errEnded)
		f.addRows(1)
		assertEqual(t, "Failed", f.run(nil).Failed, 1)
		time.Sleep(earlyExpiryDelay)
		f.target.beforeSend = nil
		f.addRows(1)
		report := f.run(nil)
		assertEqual(t, "Successful, ResendCount", []int{report.Successful, report.ResendCount}, []int{1, 0})
	})
}

// A failingLookup fails each request that has the value "bad".
type failingLookup struct{ fakeLookup }

func (l *failingLookup) Find(ctx context.Context, keys []record.Row) ([][]record.Row, error) {
	if slices.ContainsFunc(keys, func(key record.Row) bool { return key[0].Text == "bad" }) {
		return nil, errServer
	}
	return l.fakeLookup.Find(ctx, keys)
}

func TestRecordWhoseLookupCausesAServerErrorIsRejected(t *testing.T) {
	for probeErr, expectedCount := range map[error]int{nil: 1, errServer: 0} {
		runWithFixture(t, func(t *testing.T, f *fixture) {
			f.useGuardedInsert()
			f.config.Steps[0].Lookup = &failingLookup{fakeLookup{f.target}}
			f.write.options.Probe = func(context.Context) error { return probeErr }
			f.addRow("1", "bad", "")
			assertEqual(t, "Failed", f.run(probeErr).Failed, expectedCount)
		})
	}
}

// A slowLookupTarget delays each FindRecordIDs, and then fails it with err if that is set.
type slowLookupTarget struct {
	*fakeTarget
	delay time.Duration
	err   error
}

func (s slowLookupTarget) FindRecordIDs(ctx context.Context, spec string, keys []record.Row) ([][]string, error) {
	select {
	case <-time.After(s.delay):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.err != nil {
		return nil, s.err
	}
	return s.fakeTarget.FindRecordIDs(ctx, spec, keys)
}

func TestLookupOfAnUnconfirmedInsertDelaysNoOtherRow(t *testing.T) {
	for _, target := range []slowLookupTarget{{delay: time.Minute}, {err: errServer}} {
		runWithPoller(t, func(t *testing.T, f pollingFixture) {
			target.fakeTarget = f.target
			f.useGuardedInsert()
			f.config.Targets, f.config.Outages, f.target.afterSend = target, &Outages{}, failFirst(1, errNoResponse)
			f.addRow("unconfirmed", "a", "")
			assertEqual(t, "BlockedCount", f.run(nil).BlockedCount, 1)
			f.addRow("new", "b", "")
			f.run(nil)
			f.assertAppliedBetween("new/b", 0, 10*time.Second)

			// The timeout grows until it fits the slow lookup.
			target.err = nil
			f.config.Targets = target
			for range 10 {
				time.Sleep(time.Minute)
				f.run(nil)
			}
			f.assertFinished(nil)
			assertEqual(t, "applied rows", f.target.applied, []string{"unconfirmed", "new"})
		})
	}
}

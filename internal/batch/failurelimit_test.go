package batch

import (
	"strconv"
	"testing"

	"syncd/internal/record"
)

// failEvery returns a checkRow that rejects each row whose key is a multiple of interval and below end.
func failEvery(interval, end int) func(record.Row) error {
	return func(row record.Row) error {
		key, _ := strconv.Atoi(row[keyColumn].Text)
		if key%interval == 0 && key < end {
			return errRejected
		}
		return nil
	}
}

func TestAutomaticFailureLimit(t *testing.T) {
	const rowCount = 6000
	tests := map[string]struct {
		mode               BulkMode
		failureInterval    int
		failsBeforeWrite   bool
		expectedBatchCount int
	}{
		"1% in batches":        {mode: BulkNever, failureInterval: 100, expectedBatchCount: 30},
		"50% in batches":       {mode: BulkNever, failureInterval: 2, expectedBatchCount: 30},
		"1% in bulk":           {mode: BulkIfLarge, failureInterval: 100, expectedBatchCount: 1},
		"33% before the write": {mode: BulkIfLarge, failureInterval: 3, failsBeforeWrite: true, expectedBatchCount: 1},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				f.useAutomaticFailureLimit(test.mode, rowCount)
				checkRow := failEvery(test.failureInterval, rowCount)
				f.target.checkRow = checkRow
				if test.failsBeforeWrite {
					f.config.Steps[0].Accept = func(r *Record) (bool, error) { return true, checkRow(r.Row) }
				}
				report := f.run(nil)
				assertEqual(t, "LimitReached", report.LimitReached, false)
				assertEqual(t, "Successful", report.Successful, rowCount-rowCount/test.failureInterval)
				assertEqual(t, "batches", len(f.target.batches), test.expectedBatchCount)
			})
		})
	}
}

func TestSampleIsFullWhateverTheBlockSize(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.config.BlockSize = 73
		f.useAutomaticFailureLimit(BulkNever, 2*maxSampleSize)
		f.run(nil)
		assertEqual(t, "batches", len(f.target.batches), 2*maxSampleSize/200)
	})
}

func TestAutomaticFailureLimitStopsEarlyAndLaterRunsContinue(t *testing.T) {
	const rowCount, badCount = 6000, 3500
	for _, mode := range []BulkMode{BulkNever, BulkIfLarge, BulkPreferred} {
		runWithFixture(t, func(t *testing.T, f *fixture) {
			f.useAutomaticFailureLimit(mode, rowCount)
			f.target.checkRow = failEvery(1, badCount)
			report := f.run(nil)
			if !report.LimitReached || report.Failed > maxSampleSize || len(f.target.loads) > 0 {
				t.Fatalf("mode %d: LimitReached=%t after %d failures and %d bulk loads",
					mode, report.LimitReached, report.Failed, len(f.target.loads))
			}
			for range 4 {
				f.run(nil)
			}
			assertEqual(t, "applied rows", len(f.target.applied), rowCount-badCount)
		})
	}
}

func (f *fixture) useAutomaticFailureLimit(mode BulkMode, rowCount int) {
	f.config.MaxFailed, f.config.Concurrency, f.config.QueuedCount = MaxFailedAuto, 16, rowCount
	f.write.options.BulkMode, f.write.options.BatchSize = mode, 200
	f.addRows(rowCount)
}

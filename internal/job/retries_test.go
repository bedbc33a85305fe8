package job_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/job"
)

// loadRejects loads rowCount rows, all of which the target rejects with one cause.
func (f *fixture) loadRejects(rowCount int) *filteredTable {
	f.Helper()
	table := f.useFilteredTable()
	f.addRows(rowCount)
	f.rejectAllRows()
	f.expectEqual("rejects", f.runJob().Rejects, rowCount)
	table.missesChanges = true
	return table
}

func TestLargeCauseIsProbedBeforeTheRestFollow(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.loadRejects(600)
		f.expectRun("failed_records retried=200 failed=200 rejects=600")
		f.target.clearFaults()
		f.expectRun("ok rejects=600")
		time.Sleep(5 * time.Minute)
		f.expectRun("ok retried=600 successful=600 created=600")
	})
}

func TestFailedProbesDoNotStarveACurableReject(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.loadRejects(1000)
		f.target.onRow = func(row fields) error {
			if row["Ext"] == "1000" {
				return nil
			}
			return fault.New(fault.Reject, "RULE", "invalid")
		}
		f.expectRun("failed_records retried=200 failed=200 rejects=1000")
		time.Sleep(48 * time.Hour)
		f.runJob()
		f.expectValues("A", "Ext", "1000")
	})
}

func TestRetriesStayWithinTheirShareOfTheDailyQuota(t *testing.T) {
	t.Parallel()
	withFixture(t, strings.Replace(upsertValue, "key:", "size: 10, key:", 1), func(f *fixture) {
		f.target.dailyLimit = 400
		f.loadRejects(300)
		callCount := 0
		for range 23 {
			callCount += int(f.runJob().APICalls)
			time.Sleep(time.Hour)
		}
		f.expectEqual("calls", callCount, 400*5/100)

		f.table.put(row{id: "new", val: "v"})
		f.target.clearFaults()
		f.expectReport(f.runJobWith(job.Options{Sweep: true}), "ok loaded=1 successful=1 created=1 rejects=300")
		time.Sleep(2 * time.Hour)
		f.expectRun("ok retried=200 successful=200 created=200 rejects=100")
		_, err := job.RetryRejects(f.Context(), f.openState(), job.RejectSelector{})
		f.requireNoError(err)
		f.expectRun("ok retried=100 successful=100 created=100")
	})
}

func TestManyRetriesUseBulkLoadsAndFewSourceReads(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		const rowCount = 5000
		table := f.loadRejects(rowCount)
		f.target.bulkCapacity = rowCount
		// The second attempt shows that a refusal by a bulk load does not force batches.
		for attempt := range 2 {
			table.readSizes = nil
			_, err := job.RetryRejects(f.Context(), f.openState(), job.RejectSelector{})
			f.requireNoError(err)
			f.expectEqual("retried in attempt "+strconv.Itoa(attempt), f.runJob().Retried, rowCount)
			f.expectEqual("bulk loads and batches", []int{len(f.target.bulkLoads), len(f.target.batchSizes)},
				[]int{attempt + 1, 0})
			f.expectEqual("keys of each read", table.readSizes, []int{4000, 1000})
		}
	})
}

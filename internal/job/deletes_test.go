package job_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/record"
)

const (
	upsertWithDeletes = `
steps:
  - commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Val: val}}
on_delete:
  steps:
    - commit: {to: crm, object: A, operation: delete, key: Ext, fields: {Ext: id}}`
	deleteDelay = 15 * time.Minute
)

// A watermarkTable is a keyCheckingTable that returns rows only when a sweep is requested.
type watermarkTable struct{ keyCheckingTable }

func (t watermarkTable) Load(ctx context.Context, request poll.Request, sink poll.Sink) error {
	if request.Cursor != nil && !request.Sweep {
		return nil
	}
	return t.keyCheckingTable.Load(ctx, request, sink)
}

// withDeliveredRows is withFixture for a job with on_delete that has delivered 100 rows.
func withDeliveredRows(t *testing.T, test func(*fixture)) {
	t.Parallel()
	withFixture(t, upsertWithDeletes, func(f *fixture) {
		f.source = watermarkTable{keyCheckingTable{f.table}}
		f.addRows(100)
		f.expectRun("ok loaded=100 successful=100 created=100")
		test(f)
	})
}

func (f *fixture) sweepTable() *job.Report { return f.runJobWith(job.Options{Sweep: true}) }

func TestReloadDeletesNothing(t *testing.T) {
	withDeliveredRows(t, func(f *fixture) {
		rows := f.table.rows
		// Each sweep meets a reload, and only the checks between them find the rows.
		for range 3 {
			f.table.rows = rows[:92]
			report := f.sweepTable()
			f.expectEqual("pending deletes", report.PendingDeletes, 8)
			f.table.rows = rows
			time.Sleep(time.Until(report.DeletesDueAt))
			f.expectEqual("pending deletes", f.expectRun("ok").PendingDeletes, 0)
			time.Sleep(deleteDelay)
		}
		f.expectEqual("record count", len(f.target.objects["A"]), 100)
	})
}

func TestMissingRowIsDeletedAfterTheDelay(t *testing.T) {
	withDeliveredRows(t, func(f *fixture) {
		f.table.rows = f.table.rows[1:]
		first := f.sweepTable()
		report, runCount := first, 0
		for ; !report.DeletesDueAt.IsZero(); runCount++ {
			time.Sleep(time.Until(report.DeletesDueAt))
			report = f.runJob()
		}
		f.expectReport(report, "ok loaded=1 successful=1 deleted=1")
		f.expectEqual("elapsed time", report.Started.Sub(first.Started).Truncate(time.Minute), deleteDelay)
		f.expectEqual("run count", runCount, 7)
	})
}

func TestDeletesAreCountedOver24Hours(t *testing.T) {
	withDeliveredRows(t, func(f *fixture) {
		for range 10 {
			f.table.rows = f.table.rows[8:]
			f.sweepTable()
			time.Sleep(deleteDelay)
			f.runJob()
		}
		f.expectEqual("record count", len(f.target.objects["A"]), 92)
		f.expectEqual("message", f.expectRun("failed_records").Message,
			"72 of 92 rows have left the source and on_delete.max allows 10 in 24 hours, of which 8 are used, "+
				"so nothing was deleted; restore the rows, or run `syncd approve job`")

		// Approved deletes do not count, and the others count for a day.
		f.requireNoError(f.openState().Approve(f.Context(), time.Now()))
		f.expectRun("ok loaded=72 successful=72 deleted=72")
		f.table.rows = f.table.rows[2:]
		f.expectReport(f.sweepTable(), "failed_records")
		time.Sleep(25 * time.Hour)
		f.expectRun("ok loaded=2 successful=2 deleted=2")
	})
}

func TestDeleteSurvivesAnOutage(t *testing.T) {
	withDeliveredRows(t, func(f *fixture) {
		f.table.rows = f.table.rows[1:]
		f.table.rows[0].val = "changed"
		f.target.onWrite = func([]fields) (writeFault, error) {
			return noFault, fault.New(fault.Quota, "", "no API calls are left")
		}
		f.expectReport(f.sweepTable(), "stopped loaded=1 queued=1")
		f.target.clearFaults()
		f.expectEqual("pending deletes", f.expectRun("ok successful=1 updated=1").PendingDeletes, 1)
		time.Sleep(deleteDelay)
		f.expectRun("ok loaded=1 successful=1 deleted=1")
	})
}

func TestSharedRecordIsDeletedWithItsLastRow(t *testing.T) {
	t.Parallel()
	const jobYAML = `
steps:
  - accept: val == "shared"
    commit: {to: crm, object: A, key: Ext, fields: {Ext: {const: x}}}
on_delete:
  steps:
    - accept: id in ["00000", "50001"]
      commit: {to: crm, object: A, operation: delete, key: Ext, fields: {Ext: {const: x}}}`
	withFixture(t, jobYAML, func(f *fixture) {
		f.source = keyCheckingTable{f.table}
		// The two rows are in different chunks of missing keys.
		for id := range 50_002 {
			f.table.rows = append(f.table.rows, row{id: fmt.Sprintf("%05d", id)})
		}
		f.table.rows[0].val, f.table.rows[50_001].val = "shared", "shared"
		f.runJob()
		f.expectValues("A", "Ext", "x")
		f.table.rows = slices.Delete(f.table.rows, 0, 1)
		f.runJobWith(job.Options{AllowDeletes: true})
		f.expectValues("A", "Ext", "x")
		f.table.rows = nil
		f.runJobWith(job.Options{AllowDeletes: true})
		f.expectValues("A", "Ext")
	})
}

// A slowKeyTable has the rows of full, but loads only those of its fakeTable. Reading keys takes a second.
type slowKeyTable struct {
	keyCheckingTable
	full     *fakeTable
	keyCount *int
}

func (t slowKeyTable) ReadKeys(
	ctx context.Context, request poll.Request, keys []record.Key, visit func(poll.Match) error,
) error {
	time.Sleep(time.Second)
	*t.keyCount += len(keys)
	return keyCheckingTable{t.full}.ReadKeys(ctx, request, keys, visit)
}

func TestExcludedRowsAreNotCheckedAtEachSweep(t *testing.T) {
	withDeliveredRows(t, func(f *fixture) {
		full, keyCount := *f.table, 0
		f.source = slowKeyTable{keyCheckingTable{f.table}, &full, &keyCount}
		f.table.rows = f.table.rows[50:]
		f.runJobWith(job.Options{})
		f.expectEqual("keys read", keyCount, 50)

		// Of the two deleted rows, one was excluded.
		f.table.rows, full.rows = f.table.rows[:49], full.rows[1:99]
		f.expectEqual("pending deletes", f.runJobWith(job.Options{}).PendingDeletes, 1)
		f.expectEqual("keys read", keyCount, 51)
		time.Sleep(1000 * time.Second)
		report := f.runJobWith(job.Options{})
		f.expectEqual("pending deletes", report.PendingDeletes, 1)
		f.expectEqual("record count", len(f.target.objects["A"]), 99)
	})
}

func TestApprovalDuringACheckIsNotLost(t *testing.T) {
	withDeliveredRows(t, func(f *fixture) {
		f.table.rows = f.table.rows[50:]
		f.expectReport(f.sweepTable(), "failed_records")
		st := f.openState()
		check, err := st.ReadDeleteCheck(f.Context())
		f.requireNoError(err)
		f.requireNoError(st.Approve(f.Context(), time.Now()))
		f.requireNoError(st.SaveDeleteCheck(f.Context(), check))
		f.expectRun("ok loaded=50 successful=50 deleted=50")
	})
}

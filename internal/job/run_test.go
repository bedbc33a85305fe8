package job_test

import (
	"slices"
	"strings"
	"testing"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/ledger"
)

const upsertWithDelete = upsert + `
on_delete:
  max: 2
  delay: 0s
  steps:
    - commit: {to: crm, object: A, operation: delete, key: Ext, fields: {Ext: id}}`

func TestOnDeleteWithoutRowReaderIsAConfigError(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertWithDelete, func(f *fixture) {
		f.addRows(1)
		report := f.expectRun("error")
		if !report.IsMisconfigured() || !strings.Contains(report.Message, "on_delete") {
			f.Fatalf("expected a config error about on_delete; actual %v", report.Err)
		}
	})
}

func TestDeletesAboveMaxNeedAllowDeletes(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertWithDelete, func(f *fixture) {
		f.source = keyCheckingTable{f.table}
		f.addRows(6)
		f.expectRun("ok loaded=6 successful=6 created=6")
		f.table.rows = f.table.rows[2:]
		f.expectRun("ok loaded=2 successful=2 deleted=2")
		f.table.rows = f.table.rows[3:]
		f.expectRun("failed_records")
		f.expectValues("A", "Ext", "3", "4", "5", "6")
		f.expectReport(f.runJobWith(job.Options{AllowDeletes: true}), "ok loaded=3 successful=3 deleted=3")
		f.expectValues("A", "Ext", "6")
	})
}

func TestLimitLeavesRecordsQueuedAndPostponesDeletes(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertWithDelete, func(f *fixture) {
		f.source = keyCheckingTable{f.table}
		f.addRows(5)
		f.expectReport(f.runJobWith(job.Options{Limit: 2}), "ok loaded=5 successful=2 created=2 queued=3")
		f.table.rows = f.table.rows[1:]
		f.expectReport(f.runJobWith(job.Options{Limit: 2}), "ok successful=2 created=2 queued=1")
		f.expectValues("A", "Ext", "1", "2", "3", "4")
		f.expectRun("ok loaded=1 successful=2 created=1 deleted=1")
	})
}

func TestPausedRunIsNotRecorded(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.addRows(1)
		f.requireNoError(f.openState().SetPaused(f.Context(), true))
		report := f.expectRun("stopped")
		f.expectEqual("Paused and Err", []any{report.Paused, report.Err}, []any{true, nil})
		history, err := f.openState().ListRuns(f.Context(), 1)
		f.requireNoError(err)
		f.expectEqual("runs in the history", len(history), 0)
	})
}

func TestJobIsSkippedAfterOneThatDidNotFinish(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		first := f.runner.Config.Jobs[0]
		second := *first
		second.Name, second.After = "second", []string{first.Name}
		f.requireNoError(f.openState().SetPaused(f.Context(), true))
		f.addRows(1)
		newOptions := func(*config.Job) job.Options { return job.Options{} }
		sequence := job.Sequence{Runner: f.runner, Jobs: []*config.Job{first, &second}, NewOptions: newOptions}
		reports := slices.Collect(sequence.Run(f.Context()))
		f.expectReport(reports[1], "stopped")
		f.expectEqual("message", reports[1].Message, "not run: it comes after job, which did not finish")
	})
}

func TestInsertsInDoubtAreChangedOnlyIfSelected(t *testing.T) {
	t.Parallel()
	withFixture(t, "\nmax_failed_records: -1"+unguardedInsert, func(f *fixture) {
		f.table.put(row{id: "1"})
		f.target.injectFaults(requestDropped)
		f.runJob()
		f.table.put(row{id: "2", val: "bad"})
		f.target.onRow = refuseBadValue
		f.runJob()
		dropRejects := func(selector job.RejectSelector) job.RejectCounts {
			counts, err := job.DropRejects(f.Context(), f.openState(), selector)
			f.requireNoError(err)
			return counts
		}
		f.expectEqual("by default", dropRejects(job.RejectSelector{}), job.RejectCounts{Changed: 1, LeftInDoubt: 1})
		f.expectEqual("by default again", dropRejects(job.RejectSelector{}), job.RejectCounts{LeftInDoubt: 1})
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"1": ledger.CodeInDoubt})
		f.expectEqual("in doubt", dropRejects(job.RejectSelector{InDoubt: true}), job.RejectCounts{Changed: 1})
	})
}

func TestQueuedRetriesAreReportedAsNotDropped(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.addRows(2)
		f.rejectAllRows()
		f.runJob()
		st := f.openState()
		_, err := st.ScheduleRetryNow(f.Context())
		f.requireNoError(err)
		queuedKeys, err := st.RequeueRequested(f.Context(), 1)
		f.requireNoError(err)

		counts, err := job.DropRejects(f.Context(), st, job.RejectSelector{Keys: queuedKeys})
		f.requireNoError(err)
		f.expectEqual("by key", counts, job.RejectCounts{LeftQueued: 1})
		counts, err = job.DropRejects(f.Context(), st, job.RejectSelector{})
		f.requireNoError(err)
		f.expectEqual("all", counts, job.RejectCounts{Changed: 1, LeftQueued: 1})
	})
}

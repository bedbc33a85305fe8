package job_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/job"
)

// setValues sets val in the rows with the indexes from first up to end.
func (f *fixture) setValues(first, end int, value string) {
	for i := first; i < end; i++ {
		f.table.rows[i].val = value
	}
}

// expectHeldRun runs the job, and compares its status and counts with expected.
func (f *fixture) expectHeldRun(expected string) {
	f.Helper()
	r := f.runJob()
	f.expectEqual("run ("+r.Message+")", fmt.Sprintf("%s created=%d updated=%d held=%d failed=%d queued=%d rejects=%d",
		r.Status, r.Created, r.Updated, r.Held, r.Failed, r.Queued, r.Rejects), expected)
}

func (f *fixture) listHolds() []job.Hold {
	holds, err := job.ListHolds(f.Context(), f.openState(), "job")
	f.requireNoError(err)
	return holds
}

func (f *fixture) approveHolds() {
	f.requireNoError(job.ApproveHolds(f.Context(), f.openState(), "job", time.Now()))
}

func (f *fixture) expectValueCount(value string, expected int) {
	f.Helper()
	values := slices.DeleteFunc(f.target.listValues("A", "Val"), func(v string) bool { return v != value })
	f.expectEqual("records with Val "+value, len(values), expected)
}

func TestMassClearIsHeldWholeUntilApproved(t *testing.T) {
	forEachTransport(t, func(f *fixture) {
		f.source = keyCheckingTable{f.table}
		f.addRows(130)
		f.runJob()
		f.setValues(0, 120, "")
		f.setValues(120, 130, "new")
		f.expectHeldRun("failed_records created=0 updated=10 held=120 failed=0 queued=0 rejects=120")
		f.expectValueCount("v", 120)
		hold := f.listHolds()[0]
		f.expectEqual("fields", hold.Fields, []job.HeldField{{Name: "A.Val", RecordCount: 120}})
		f.expectEqual("sample", hold.Samples[0].Change, `Val "v" -> NULL`)

		counts, err := job.RetryRejects(f.Context(), f.openState(), job.RejectSelector{})
		f.requireNoError(err)
		f.expectEqual("retry", counts, job.RejectCounts{LeftHeld: 120})
		time.Sleep(72 * time.Hour)
		f.expectHeldRun("failed_records created=0 updated=0 held=0 failed=0 queued=0 rejects=120")
		f.expectEqual("reads", f.target.lookupSizes, []int(nil))

		// Of the runs that only repeat the hold, the history keeps the last.
		time.Sleep(time.Minute)
		f.runJob()
		runs, listErr := f.openState().ListRuns(f.Context(), 10)
		snapshot, readErr := f.openState().ReadSnapshot(f.Context())
		f.requireNoError(errors.Join(listErr, readErr))
		f.expectEqual("runs", len(runs), 3)
		f.expectEqual("held count", snapshot.HeldCount, 120)
		f.expectEqual("has a time of a reject", !snapshot.NewestRejectAt.IsZero(), false)

		// Of the approved rows, one is then corrected and one changes in another column.
		f.approveHolds()
		f.table.rows[0].val, f.table.rows[1].name = "v", "renamed"
		f.expectHeldRun("failed_records created=0 updated=118 held=1 failed=0 queued=0 rejects=1")
		f.expectValueCount("v", 2)

		// The approved records have not used up the limit.
		f.setValues(120, 125, "")
		f.expectHeldRun("failed_records created=0 updated=5 held=0 failed=0 queued=0 rejects=1")
	})
}

func TestHoldSurvivesEditsAndEndsWithItsCause(t *testing.T) {
	const errorStep = "\n  - {policy: only_failures, commit: {to: crm, object: B, key: Ext, fields: {Ext: id}}}"
	correctJob := "\nmax_failed_records: 0\nmax_cleared: 2" + newUpsertJob("") + errorStep
	wrongJob := strings.Replace(correctJob, "Val: val", "Val: parent", 1)
	withFixture(t, correctJob, func(f *fixture) {
		f.addRows(5)
		f.runJob()
		f.setJobConfig(wrongJob)
		f.expectHeldRun("failed_records created=0 updated=0 held=5 failed=0 queued=0 rejects=5")
		f.setJobConfig(strings.Replace(wrongJob, "Name: name", "Name: upper(name)", 1))
		f.expectHeldRun("failed_records created=0 updated=0 held=5 failed=0 queued=0 rejects=5")
		f.setJobConfig(correctJob)
		f.expectHeldRun("ok created=0 updated=0 held=0 failed=0 queued=0 rejects=0")

		f.setValues(0, 5, "")
		f.runJob()
		f.setValues(0, 4, "v")
		f.expectHeldRun("failed_records created=0 updated=0 held=0 failed=0 queued=0 rejects=1")
		f.setValues(0, 5, "v")
		f.expectHeldRun("ok created=0 updated=0 held=0 failed=0 queued=0 rejects=0")
		f.expectEqual("holds", f.listHolds(), []job.Hold{})
	})
}

func TestClearsCountFor24Hours(t *testing.T) {
	withFixture(t, "\nmax_cleared: 4"+newUpsertJob(""), func(f *fixture) {
		f.addRows(12)
		f.runJob()
		f.setValues(0, 12, "new")
		f.setValues(0, 2, "")
		f.expectHeldRun("ok created=0 updated=12 held=0 failed=0 queued=0 rejects=0")
		f.setValues(2, 4, "")
		f.expectHeldRun("ok created=0 updated=2 held=0 failed=0 queued=0 rejects=0")
		f.setValues(4, 5, "")
		f.expectHeldRun("failed_records created=0 updated=0 held=1 failed=0 queued=0 rejects=1")
		time.Sleep(26 * time.Hour)
		f.setValues(5, 7, "")
		f.expectHeldRun("failed_records created=0 updated=2 held=0 failed=0 queued=0 rejects=1")
	})
}

func TestLimitIsShareOfJobsRecords(t *testing.T) {
	for clearedCount, expectedCount := range map[int]int{110: 110, 111: 0} {
		withFixture(t, "\nmax_cleared: 50%"+newUpsertJob(""), func(f *fixture) {
			f.addRows(220)
			f.runJob()
			f.setValues(0, clearedCount, "")
			f.expectEqual("updated", f.runJob().Updated, expectedCount)
		})
	}
}

func TestMaxUpdatedHoldsUpdatesButNotCreates(t *testing.T) {
	withFixture(t, "\nmax_updated: 2"+newUpsertJob(""), func(f *fixture) {
		f.addRows(3)
		f.expectHeldRun("ok created=3 updated=0 held=0 failed=0 queued=0 rejects=0")
		f.setValues(0, 3, "new")
		f.table.put(row{id: "4", name: "n4", val: "v"})
		f.expectHeldRun("failed_records created=1 updated=0 held=3 failed=0 queued=0 rejects=3")

		// An approval of what was listed earlier releases nothing.
		f.requireNoError(job.ApproveHolds(f.Context(), f.openState(), "job", time.Now().Add(-time.Minute)))
		f.expectHeldRun("failed_records created=0 updated=0 held=0 failed=0 queued=0 rejects=3")
		f.approveHolds()
		f.expectHeldRun("ok created=0 updated=3 held=0 failed=0 queued=0 rejects=0")
	})
}

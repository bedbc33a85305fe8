package job_test

import (
	"testing"

	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/state"
)

// backUpState returns a function that makes the job continue with the state as it is now.
func (f *fixture) backUpState() (restore func()) {
	backup, err := state.Open(f.Context(), f.TempDir())
	f.requireNoError(err)
	f.Cleanup(func() { f.requireNoError(backup.Close()) })
	f.requireNoError(state.BackUp(f.Context(), f.runner.Store, backup))
	return func() { f.runner.Store = backup }
}

func TestRestoreWithoutWatermarkHoldsUnexplainedDifferences(t *testing.T) {
	forEachTransport(t, func(f *fixture) {
		f.addRows(5)
		f.runJob()
		restore := f.backUpState()
		f.setValues(0, 2, "later")
		f.runJob()
		f.setValues(0, 1, "v")
		f.setValues(2, 3, "new")
		f.editRecord(3, "Val", "edited")
		restore()
		f.expectHeldRun("failed_records created=0 updated=1 held=2 failed=0 queued=0 rejects=2")
		f.expectEqual("codes", f.readRejectCodes(),
			map[string]string{"1": ledger.CodeOverwritesHeld, "4": ledger.CodeOverwritesHeld})

		keys, err := f.openState().ParseKeys(f.Context(), "4")
		f.requireNoError(err)
		_, err = job.DropRejects(f.Context(), f.openState(), job.RejectSelector{Keys: keys})
		f.requireNoError(err)
		f.approveHolds()
		f.table.rows[3].name = "renamed"
		f.expectHeldRun("ok created=0 updated=2 held=0 failed=0 queued=0 rejects=0")
		f.expectValues("A", "Val", "edited", "later", "new", "v", "v")
	})
}

func TestRestoreHoldsOnlyUnguardedInserts(t *testing.T) {
	const jobYAML = `
steps:
  - commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Val: val}}
  - enrich: {from: crm, object: B, match: {Name: name}, set: {exists: len(found) > 0}}
  - {accept: not exists, commit: {to: crm, object: B, operation: insert, fields: {Name: name}}}
  - {commit: {to: crm, object: C, operation: insert, fields: {Name: name}}}`
	withFixture(t, jobYAML, func(f *fixture) {
		f.addRows(2)
		f.runJob()
		restore := f.backUpState()
		f.table.put(row{id: "3", name: "n3", val: "v"})
		restore()
		f.expectHeldRun("failed_records created=2 updated=0 held=1 failed=0 queued=0 rejects=1")
		f.expectValues("B", "Name", "n1", "n2", "n3")

		// The hold outlasts a change of the row, and so does its approval.
		f.setValues(2, 3, "second")
		f.expectHeldRun("failed_records created=0 updated=1 held=1 failed=0 queued=0 rejects=1")
		f.approveHolds()
		f.setValues(2, 3, "third")
		f.expectHeldRun("ok created=1 updated=1 held=0 failed=0 queued=0 rejects=0")
		f.expectValues("C", "Name", "n1", "n2", "n3")
	})
}

func TestRestoreFindsAFieldClearedInARowThatTheBackupLacks(t *testing.T) {
	forEachTransport(t, func(f *fixture) {
		f.addRows(1)
		f.runJob()
		restore := f.backUpState()
		f.table.put(row{id: "2", name: "n2", val: "later"})
		f.runJob()
		f.table.put(row{id: "2", name: "n2"})
		restore()
		f.expectHeldRun("failed_records created=0 updated=0 held=1 failed=0 queued=0 rejects=1")
		f.approveHolds()
		f.expectHeldRun("ok created=0 updated=1 held=0 failed=0 queued=0 rejects=0")
		f.expectValues("A", "Val", "", "v")
	})
}

func TestRestoreRevokesAnApprovalInTheBackup(t *testing.T) {
	withFixture(t, unguardedInsert, func(f *fixture) {
		f.addRows(1)
		f.runJob()
		f.backUpState()()
		f.table.put(row{id: "2", val: "new"})
		f.expectHeldRun("failed_records created=0 updated=0 held=1 failed=0 queued=0 rejects=1")
		f.approveHolds()
		restore := f.backUpState()
		f.expectHeldRun("ok created=1 updated=0 held=0 failed=0 queued=0 rejects=0")
		restore()
		f.expectHeldRun("failed_records created=0 updated=0 held=1 failed=0 queued=0 rejects=1")
		f.expectValues("A", "Val", "new", "v")
	})
}

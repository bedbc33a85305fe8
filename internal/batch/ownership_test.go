package batch

import (
	"fmt"
	"testing"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

func (f *fixture) addTombstone(key, name string) {
	r := newRecord(key, name, "")
	r.Tombstone = true
	f.queue.addRecord(r)
}

func TestOlderRowDoesNotOverwriteANewerOne(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.write.options.KeyMayCollide = true
		f.target.checkRow = failRows(errRejected, "older")
		f.addRow("older", "name", "")
		f.addRow("newer", "name", "")
		f.run(nil)

		f.target.checkRow = nil
		f.queue.entries["older"].Requeue(0)
		assertEqual(t, "Successful", f.run(nil).Successful, 1)
		f.addRow("newest", "name", "")
		f.run(nil)
		assertEqual(t, "applied rows", f.target.applied, []string{"newer", "newest"})
	})
}

func TestExclusiveOwnerKeepsItsRecordUntilItIsDeleted(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.write.options.ExclusiveOwner = true
		f.target.idsByName["id"] = []string{"id"}
		f.addRow("first", "id", "")
		f.addRow("second", "id", "")
		f.run(nil)
		f.assertFinished(map[string]string{"second": "ALREADY_CLAIMED"})

		f.addTombstone("first", "id")
		f.addRow("second", "id", "")
		f.run(nil)
		assertEqual(t, "applied rows", f.target.applied, []string{"first", "second"})
	})
}

func TestRecordThatAnotherLiveRowWroteIsNotDeleted(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		deletion := f.newWrite(2)
		f.write.options.KeyMayCollide, deletion.options.Deletes = true, true
		f.config.Steps = append(f.config.Steps, Step{Name: "delete", OnDelete: true, Write: deletion})
		f.addRow("first", "name", "")
		f.addRow("second", "name", "")
		f.run(nil)

		f.addTombstone("first", "name")
		assertEqual(t, "Deleted while the owner exists", f.run(nil).Deleted, 0)
		f.addTombstone("second", "name")
		assertEqual(t, "Deleted with the owner", f.run(nil).Deleted, 1)
		f.assertFinished(nil)
	})
}

func TestImplicitOwnersThatDoNotExistCauseNoCheckpoints(t *testing.T) {
	countCheckpoints := func(keyIsInexact bool) (count int) {
		runWithFixture(t, func(_ *testing.T, f *fixture) {
			f.write.options.KeyIsInexact, f.config.Concurrency = keyIsInexact, 1
			f.queue.beforeSave = func(*ledger.Checkpoint) error {
				count++
				return nil
			}
			for i := range 1000 {
				f.addRow(fmt.Sprint("KEY", i), fmt.Sprint("key", i), "")
			}
			f.run(nil)
			f.assertFinished(nil)
		})
		return count
	}
	assertEqual(t, "checkpoints", countCheckpoints(true), countCheckpoints(false))
}

func TestCheckpointReportsTheEntriesThatItChanges(t *testing.T) {
	newActiveRecord := func(key record.Key) *activeRecord { return &activeRecord{Key: key} }
	c := newCheckpointer(nil, nil)
	c.updateHistory(newActiveRecord("updated"))
	c.completeRecord(newActiveRecord("completed"))
	c.pending.DisplacedKeys = []record.Key{"displaced"}
	for _, key := range []record.Key{"updated", "completed", "displaced"} {
		assertEqual(t, string(key), c.changesEntries([]record.Key{"other", key}), true)
	}
	assertEqual(t, "other", c.changesEntries([]record.Key{"other"}), false)
}

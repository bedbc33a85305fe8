package job_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// newUpsertJob returns a job that upserts Name and Val. options are further members of its commit, each with a comma.
func newUpsertJob(options string) string {
	return "\nsteps:\n  - commit: {to: crm, object: A, key: Ext, " + options +
		" fields: {Ext: id, Name: name, Val: val}}"
}

// forEachTransport runs test on a job with batches, and on one with bulk loads.
func forEachTransport(t *testing.T, test func(*fixture)) {
	for name, options := range map[string]string{"batch": "", "bulk": "size: streaming,"} {
		t.Run(name, func(t *testing.T) { withFixture(t, newUpsertJob(options), test) })
	}
}

// editRecord sets a field of the record of A at index, as a user of the target would.
func (f *fixture) editRecord(index int, field, value string) {
	f.target.objects["A"][index][field] = value
}

// expectChanges compares expected with the selected entries of the change log.
func (f *fixture) expectChanges(filter state.ChangeFilter, expected ...string) {
	f.Helper()
	var actual []string
	for block, err := range f.openState().ReadChanges(f.Context(), filter) {
		f.requireNoError(err)
		for _, change := range block.Changes {
			line := fmt.Sprint(change.Key, " ", change.Action, " ", change.RecordID)
			for _, field := range change.Fields {
				line += fmt.Sprintf(" %s:%s>%s", field.Field, field.Old, field.New)
			}
			if change.IsUnconfirmed {
				line += " unconfirmed"
			}
			actual = append(actual, line)
		}
	}
	f.expectEqual("changes", actual, expected)
}

func TestOnlyChangedFieldsAreWrittenAndLogged(t *testing.T) {
	forEachTransport(t, func(f *fixture) {
		f.runner.Config.History = 48 * time.Hour
		f.addRows(3)
		f.runJob()
		f.editRecord(0, "Name", "edited")
		f.editRecord(0, "Val", "overwritten")
		f.table.put(row{id: "1", name: "n1", val: "new"})
		f.table.put(row{id: "2", name: "n2", val: "refused"})
		f.target.onRow = func(r fields) error {
			if r["Val"] == "refused" {
				return fault.New(fault.Reject, "REFUSED", "a rule refused it")
			}
			return nil
		}
		report := f.expectRun("failed_records loaded=2 successful=1 failed=1 updated=1 rejects=1")
		f.expectValues("A", "Name", "edited", "n2", "n3")
		f.expectChanges(state.ChangeFilter{Run: report.Run}, "1 update A0 Val:overwritten>new")
		f.expectChanges(state.ChangeFilter{Key: record.NewKey("1")}, "1 create A0", "1 update A0 Val:overwritten>new")

		time.Sleep(49 * time.Hour)
		f.runJob()
		f.expectChanges(state.ChangeFilter{})
	})
}

func TestRevertedValueReplacesUnconfirmedWrite(t *testing.T) {
	for name, injected := range map[string]writeFault{"applied": responseDropped, "applied late": requestDelayed} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, newUpsertJob(""), func(f *fixture) {
				f.addRows(1)
				f.runJob()
				f.editRecord(0, "Name", "edited")
				f.table.put(row{id: "1", name: "n1", val: "B"})
				isSent := false
				f.target.onWrite = func([]fields) (writeFault, error) {
					if isSent {
						return noFault, errCrashed
					}
					isSent = true
					return injected, nil
				}
				report := f.runJob()
				f.expectChanges(state.ChangeFilter{Run: report.Run}, "1 update A0 Val:v>B unconfirmed")
				f.table.put(row{id: "1", name: "n1", val: "v"})
				f.runUntilIdle()
				f.expectValues("A", "Val", "v")
				f.expectValues("A", "Name", "edited")
			})
		})
	}
}

func TestRevertedValueIsDeliveredAfterCrashAtEveryWrite(t *testing.T) {
	forEachTransport(t, func(f *fixture) {
		f.runner.Config.History = 1000 * time.Hour
		injector := f.installCrashInjector()
		for writeCount, hasCrashed := 0, true; hasCrashed; writeCount++ {
			f.requireNoError(f.openState().Reset(f.Context()))
			clear(f.target.objects)
			f.table.put(row{id: "1", name: "n1", val: "A"})
			f.runJob()
			f.editRecord(0, "Name", "edited")
			f.editRecord(0, "Val", "typed")
			f.table.put(row{id: "1", name: "n1", val: "B"})
			hasCrashed = f.runUntilCrash(injector, writeCount)
			wasWritten := f.target.listValues("A", "Val")[0] == "B"
			if wasWritten && !slices.Contains(f.listOverwrittenValues(), "typed") {
				f.Fatalf("after a crash at write %d, the change log lacks the overwritten value", writeCount)
			}
			f.table.put(row{id: "1", name: "n1", val: "A"})
			f.runJob()
			if wasWritten {
				f.expectValues("A", "Val", "A")
				f.expectEqual("overwritten values", f.listOverwrittenValues(), []string{"typed", "B"})
			}
			f.expectValues("A", "Name", "edited")
		}
	})
}

func (f *fixture) listOverwrittenValues() (values []string) {
	for block, err := range f.openState().ReadChanges(f.Context(), state.ChangeFilter{}) {
		f.requireNoError(err)
		for _, change := range block.Changes {
			for _, field := range change.Fields {
				values = append(values, field.Old.Text)
			}
		}
	}
	return values
}

func TestNewestOfSeveralRowsWinsWhole(t *testing.T) {
	const sharedKey = "\nsteps:\n" +
		"  - commit: {to: crm, object: A, key: Ext, fields: {Ext: name, Val: val, Note: parent}}"
	withFixture(t, sharedKey, func(f *fixture) {
		f.table.put(row{id: "1", name: "n", val: "first"})
		f.table.put(row{id: "2", name: "n", val: "second", parent: "note"})
		f.runJob()
		f.table.put(row{id: "1", name: "n", val: "third"})
		f.runJob()
		f.expectValues("A", "Val", "third")
		f.expectValues("A", "Note", "")
	})
}

func TestWriteRules(t *testing.T) {
	const rules = `
steps:
  - commit:
      to: crm
      object: A
      key: Ext
      fields:
        Ext: id
        Val: val
        Name: {value: name, write: always}
        Note: {value: name, write: if_empty}
        Loose: {value: name, write: on_create}`
	withFixture(t, rules, func(f *fixture) {
		f.addRows(2)
		f.runJob()
		for _, field := range []string{"Name", "Note", "Loose"} {
			f.editRecord(0, field, "edited")
			f.editRecord(1, field, "")
		}
		f.table.rows[0].val, f.table.rows[1].val = "new", "new"
		f.expectRun("ok loaded=2 successful=2 updated=2")
		f.expectValues("A", "Name", "n1", "n2")
		f.expectValues("A", "Note", "edited", "n2")
		f.expectValues("A", "Loose", "", "edited")
		f.expectEqual("reads", f.target.lookupSizes, []int{2})
	})
}

func TestOnConflict(t *testing.T) {
	for policy, expected := range map[string]struct{ value, name, change, code string }{
		"overwrite": {value: "source", name: "renamed", change: "1 update A0 Name:n1>renamed Val:target>source"},
		"keep": {value: "target", name: "renamed",
			change: "1 keep A0 Val:target>source\n1 update A0 Name:n1>renamed"},
		"reject": {value: "target", name: "n1", code: "CONFLICT"},
	} {
		withFixture(t, newUpsertJob("on_conflict: "+policy+","), func(f *fixture) {
			f.addRows(1)
			f.runJob()
			f.editRecord(0, "Val", "target")
			f.table.put(row{id: "1", name: "renamed", val: "source"})
			report := f.runJob()
			f.expectValues("A", "Val", expected.value)
			f.expectValues("A", "Name", expected.name)
			f.expectEqual(policy+": reject", f.readRejectCodes()["1"], expected.code)
			isLineFeed := func(r rune) bool { return r == '\n' }
			var changes []string
			changes = slices.AppendSeq(changes, strings.FieldsFuncSeq(expected.change, isLineFeed))
			f.expectChanges(state.ChangeFilter{Run: report.Run}, changes...)
		})
	}
}

func TestOnMissing(t *testing.T) {
	for options, expected := range map[string]struct {
		names []string
		code  string
	}{
		"":                      {code: "TARGET_DELETED"},
		"on_missing: skip,":     {},
		"on_missing: recreate,": {names: []string{"n1"}},
	} {
		withFixture(t, newUpsertJob(options), func(f *fixture) {
			f.addRows(1)
			f.runJob()
			clear(f.target.objects)
			for _, val := range []string{"second", "third"} {
				f.table.put(row{id: "1", name: "n1", val: val})
				f.runJob()
				f.expectValues("A", "Name", expected.names...)
				f.expectEqual(options+" reject", f.readRejectCodes()["1"], expected.code)
			}
			_, err := job.ResendKeys(f.Context(), f.openState(), []string{"1"}, false)
			f.requireNoError(err)
			f.runJob()
			f.expectValues("A", "Name", "n1")
		})
	}
}

func TestRecordDeletedAfterItsReadGetsEveryField(t *testing.T) {
	forEachTransport(t, func(f *fixture) {
		f.addRows(1)
		f.runJob()
		f.table.put(row{id: "1", name: "n1", val: "new"})
		f.target.onRow = func(r fields) error {
			if r["Name"] == "" {
				clear(f.target.objects)
			}
			return nil
		}
		f.runJob()
		f.expectValues("A", "Name", "n1")
	})
}

func TestUpdateStepUsesFieldStateOfInsertStep(t *testing.T) {
	const adopt = `
steps:
  - enrich: {from: crm, object: A, match: {Ext: id}, set: {found_id: "found[0]?.Id"}}
  - accept: found_id != nil
    commit: {to: crm, object: A, operation: update, key: Id, fields: {Id: found_id, Name: name, Val: val}}
  - accept: found_id == nil
    commit: {to: crm, object: A, operation: insert, fields: {Ext: id, Name: name, Val: val}}`
	withFixture(t, adopt, func(f *fixture) {
		f.addRows(1)
		f.expectRun("ok loaded=1 successful=1 created=1")
		f.editRecord(0, "Name", "edited")
		f.table.put(row{id: "1", name: "n1"})
		f.expectRun("ok loaded=1 successful=1 updated=1")
		f.expectValues("A", "Name", "edited")
		f.expectValues("A", "Val", "")

		// A record that was adopted, and then deleted in the target, is not inserted.
		f.target.objects["A"] = []fields{{"Id": "adopted", "Ext": "2"}}
		f.table.put(row{id: "2", name: "n2"})
		f.expectRun("ok loaded=1 successful=1 updated=1")
		clear(f.target.objects)
		f.table.put(row{id: "2", name: "renamed"})
		f.runJob()
		f.expectValues("A", "Name")
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"2": "TARGET_DELETED"})
	})
}

// A listingTarget is a fakeTarget that can list its keys.
type listingTarget struct {
	*fakeTarget
	listCount *int
}

func (t listingTarget) Capabilities() targets.Capabilities {
	listKeys := func(_ context.Context, object *targets.Object, key *targets.Field) (keys record.Row, _ bool, _ error) {
		*t.listCount++
		for _, text := range t.listValues(object.Name, key.Name) {
			keys = append(keys, record.TextValue(text))
		}
		return keys, true, nil
	}
	return targets.Capabilities{ListKeys: listKeys}
}

// listingConnections is a fixture whose target is a listingTarget.
type listingConnections struct {
	*fixture
	listCount int
}

func (c *listingConnections) OpenTarget(*config.Connection) (targets.Target, error) {
	return listingTarget{c.target, &c.listCount}, nil
}

func TestFirstLoadInSeveralRunsReadsOnlyListedKeys(t *testing.T) {
	withFixture(t, newUpsertJob(""), func(f *fixture) {
		connections := &listingConnections{fixture: f}
		f.runner.Connections = connections
		f.target.objects["A"] = []fields{{"Id": "old", "Ext": "25", "Name": "n25", "Val": "typed"}}
		f.addRows(30)
		var readSizes []int
		for range 3 {
			f.runJobWith(job.Options{Limit: 10})
			readSizes = append(readSizes, f.target.lookupSizes...)
		}
		f.expectEqual("listings", connections.listCount, 1)
		f.expectEqual("reads", readSizes, []int{1})
		f.expectChanges(state.ChangeFilter{Key: record.NewKey("25")}, "25 update old Val:typed>v")

		// The list does not apply to a row that is loaded later.
		f.target.objects["A"] = append(f.target.objects["A"],
			fields{"Id": "late", "Ext": "31", "Name": "n", "Val": "typed"})
		f.table.put(row{id: "31", name: "n", val: "v"})
		f.runJob()
		f.expectChanges(state.ChangeFilter{Key: record.NewKey("31")}, "31 update late Val:typed>v")
	})
}

func TestLookupByKeyReplacesTheReadOfANewRecord(t *testing.T) {
	const lookUpAndUpsert = `
steps:
  - enrich: {from: crm, object: A, match: {Ext: id}}
  - commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Val: val}}`
	withFixture(t, lookUpAndUpsert, func(f *fixture) {
		f.runner.Connections = &listingConnections{fixture: f}
		f.addRows(3)
		f.expectRun("ok loaded=3 successful=3 created=3")
		f.expectEqual("lookups and reads", f.target.lookupSizes, []int{3})
	})
}

func TestLateRetryReadsItsRecordsAgain(t *testing.T) {
	withFixture(t, newUpsertJob(""), func(f *fixture) {
		f.addRows(1)
		f.runJob()
		f.table.put(row{id: "1", name: "n1", val: "new"})
		f.target.onWrite = func([]fields) (writeFault, error) {
			if len(f.target.batchSizes) > 1 {
				return noFault, nil
			}
			f.editRecord(0, "Val", "edited meanwhile")
			return noFault, &fault.Fault{Class: fault.Transient, RetryAfter: time.Minute}
		}
		report := f.expectRun("ok loaded=1 successful=1 updated=1")
		f.expectChanges(state.ChangeFilter{Run: report.Run}, "1 update A0 Val:edited meanwhile>new")
	})
}

func TestRecordThatAlwaysFailsIsIsolatedAcrossRefreshes(t *testing.T) {
	withFixture(t, newUpsertJob("size: 2,"), func(f *fixture) {
		f.addRows(4)
		f.runJob()
		for i := range f.table.rows {
			f.table.rows[i].val = "new"
		}
		f.target.onWrite = func(rows []fields) (writeFault, error) {
			if slices.ContainsFunc(rows, func(r fields) bool { return r["Ext"] == "1" }) {
				return transientFault, nil
			}
			return noFault, nil
		}
		f.expectRun("failed_records loaded=4 successful=3 failed=1 updated=3 rejects=1")
	})
}

func TestAdoptionOfEqualRecordsWritesNothing(t *testing.T) {
	forEachTransport(t, func(f *fixture) {
		f.addRows(12)
		f.runJob()
		f.requireNoError(f.openState().Reset(f.Context()))
		report := f.expectRun("ok loaded=12 successful=12")
		f.expectEqual("unchanged", report.Unchanged, 12)
		f.expectEqual("reads", slices.Sorted(slices.Values(f.target.lookupSizes)), []int{2, 5, 5})
		f.expectChanges(state.ChangeFilter{})
	})
}

// removeFieldState leaves the job's state as the upgrade from a release without field state does.
func (f *fixture) removeFieldState() {
	st := f.openState()
	var keys []record.Key
	for _, r := range f.table.rows {
		keys = append(keys, record.NewKey(r.id))
	}
	f.requireNoError(st.UpdateHistories(f.Context(), keys, func(_ int, history *ledger.History) {
		operations := history.Clone()
		*history = ledger.History{}
		for o := range operations.All() {
			write := ledger.Write{Spec: &ledger.WriteSpec{Step: o.Step, Object: o.Object}, Version: o.Version}
			history.MarkApplied(write, record.Result{ID: o.RecordID, Created: o.Created})
		}
	}))
	f.requireNoError(st.SetBackfillPhase(f.Context(), state.BackfillUpgraded))
}

func TestFieldStateIsBackfilledWithoutCalls(t *testing.T) {
	withFixture(t, newUpsertJob(""), func(f *fixture) {
		f.addRows(3)
		f.runJob()
		f.removeFieldState()
		for i := range 3 {
			f.editRecord(i, "Name", "edited")
		}

		// A row that changes before it is backfilled is reconstructed from its record.
		f.table.rows[0].val = ""
		report := f.expectRun("ok loaded=1 successful=1 updated=1")
		f.expectEqual("reads", f.target.lookupSizes, []int{1})
		f.expectChanges(state.ChangeFilter{Run: report.Run}, "1 update A0 Val:v>")
		f.runUntilIdle()
		phase, err := f.openState().ReadBackfillPhase(f.Context())
		f.requireNoError(err)
		f.expectEqual("phase", phase, state.BackfillDone)

		f.table.rows[1].val, f.table.rows[2].val = "new", ""
		report = f.expectRun("ok loaded=2 successful=2 updated=2")
		f.expectChanges(state.ChangeFilter{Run: report.Run}, "2 update A1 Val:v>new", "3 update A2 Val:v>")
	})
}

func TestUpgradeOverwritesEditsOnlyIfTheEarlierRowIsUnknown(t *testing.T) {
	const steps = `
steps:
  - enrich: {from: crm, object: A, match: {Ext: id}}
  - accept: exists
    commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Name: upper(name), Val: val}}
  - accept: "!exists"
    commit: {to: crm, object: A, operation: insert, fields: {Ext: id, Name: upper(name), Val: val}}`
	withFixture(t, steps, func(f *fixture) {
		f.addRows(3)
		f.runJob()
		f.removeFieldState()
		f.editRecord(0, "Val", "edited")
		f.editRecord(1, "Name", "edited")
		f.editRecord(2, "Name", "edited")
		f.editRecord(2, "Val", "edited")
		f.table.rows[0].name, f.table.rows[1].val, f.table.rows[2].val = "new", "new", "new"

		report := f.expectRun("ok loaded=3 successful=3 updated=3")
		f.expectChanges(state.ChangeFilter{Run: report.Run},
			"1 update A0 Name:N1>NEW", "2 update A1 Val:v>new", "3 update A2 Name:edited>N3 Val:edited>new")
	})
}

// A pollOnlyTable is a table with a watermark and no changes: only a requested sweep reads its rows.
type pollOnlyTable struct{ keyCheckingTable }

func (t pollOnlyTable) Load(ctx context.Context, request poll.Request, sink poll.Sink) error {
	if !request.Sweep {
		return nil
	}
	return t.fakeTable.Load(ctx, request, sink)
}

func TestFirstRunAfterUpgradeBackfillsUnpolledRows(t *testing.T) {
	withFixture(t, strings.Replace(newUpsertJob(""), ", Val: val", "", 1), func(f *fixture) {
		f.addRows(1)
		f.runJob()
		f.removeFieldState()
		f.editRecord(0, "Name", "edited")
		f.source = pollOnlyTable{keyCheckingTable{f.table}}
		f.expectRun("ok")

		f.setJobConfig(newUpsertJob(""))
		report := f.expectRun("ok loaded=1 successful=1 updated=1")
		f.expectChanges(state.ChangeFilter{Run: report.Run}, "1 update A0 Val:>v")
	})
}

package job_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/verify"
)

var bulkUpsert = strings.Replace(upsert, "key:", "size: streaming, key:", 1)

// formatLedger describes the ledger, except for what depends on the order of the writes.
func (f *fixture) formatLedger() (text string) {
	for e, err := range f.openState().ReadAllEntries(f.Context()) {
		f.requireNoError(err)
		text += fmt.Sprintln(e.Key(), e.Status(), e.Version())
		byItem := func(a, b ledger.Operation) int { return cmp.Compare(a.Item, b.Item) }
		for _, n := range slices.SortedStableFunc(e.History().All(), byItem) {
			if n.State != ledger.NotApplied {
				text += fmt.Sprintln(" ", n.State, n.Step, n.Item, n.Version, n.RecordID != "", n.Created, n.Inserted)
			}
		}
	}
	return text
}

func TestBulkLoadsAndBatchesGiveEqualLedgers(t *testing.T) {
	t.Parallel()
	const commit = "commit: {to: crm, object: A, key: Ext, size: SIZE, fields: {Ext: id, Name: name, Val: val}"
	for name, steps := range map[string]string{
		"alone":          "\n  - " + commit + "}",
		"after a filter": "\n  - {accept: id == '2', log: id}\n  - accept: id != '3'\n    " + commit + "}",
		"after a lookup": lookUpName + "\n  - accept: '!exists'\n    " + commit + "}",
		"after a write": "\n  - commit: {to: crm, object: B, operation: insert, fields: {Note: id}}\n  - " +
			commit + "}",
		"after a failure":  "\n  - {accept: id == '2', fail: id}\n  - policy: all\n    " + commit + "}",
		"before a step":    "\n  - " + commit + "}\n  - {accept: id == '2', fail: id}",
		"before a handler": "\n  - " + commit + "}\n  - {policy: only_failures, log: id}",
		"with a set":       "\n  - " + commit + ", set: {n: 'id == \"2\" ? date(result.id) : nil'}}",
		"for each item": "\n  - for_each: split(val, ',')\n" +
			"    commit: {to: crm, object: A, key: Ext, size: SIZE, fields: {Ext: id + item, Val: item}}",
	} {
		t.Run(name, func(t *testing.T) {
			histories := map[string]string{}
			for _, size := range []string{"3", "streaming"} {
				jobYAML := "\nmax_failed_records: -1\nsteps:" + strings.Replace(steps, "SIZE", size, 1)
				withFixture(t, jobYAML, func(f *fixture) {
					recordRun := func() {
						r := f.runJob()
						r.Causes = nil // They come in the order of the responses.
						for i := range r.Steps {
							r.Steps[i].Batches = 0
						}
						histories[size] += fmt.Sprintln(r.Status, r.Report, r.Queued, f.readRejectCodes())
						histories[size] += f.formatLedger()
					}
					f.addRows(7)
					f.table.rows[4].val, f.table.rows[5].val, f.target.onRow = "bad", "v,w", refuseBadValue
					recordRun()
					f.table.rows[0].val, f.target.onRow = "new", func(fields) error { return nil }
					recordRun()
					f.expectEqual("used bulk loads", len(f.target.bulkLoads) > 0, size == "streaming")
				})
			}
			if histories["3"] != histories["streaming"] {
				t.Errorf("in batches:\n%s\nin bulk loads:\n%s", histories["3"], histories["streaming"])
			}
		})
	}
}

// runWithoutClosingIntents runs the job with a trigger that executes RAISE(action) on deleting an intent.
func (f *fixture) runWithoutClosingIntents(action string) *job.Report {
	f.execInSQLiteState("CREATE TRIGGER keep_intents BEFORE DELETE ON intents BEGIN SELECT RAISE(" + action + "); END")
	defer f.execInSQLiteState("DROP TRIGGER keep_intents")
	return f.runJob()
}

// leaveBulkLoadOpen completes the records of a bulk load and leaves its intents
// open, as a crash of release 0.1.0 could.
func (f *fixture) leaveBulkLoadOpen() {
	f.addRows(2)
	r := f.runWithoutClosingIntents("IGNORE")
	summary, err := f.openState().ReadSummary(f.Context())
	f.requireNoError(err)
	f.expectEqual("queued records and open intents", []int{r.Queued, summary.IntentCount}, []int{0, 2})
}

func TestRepairIsNotCompletedByAnOpenBulkLoad(t *testing.T) {
	t.Parallel()
	// A repair needs the job's columns in order, and the table gives all of its own.
	withFixture(t, strings.Replace(bulkUpsert, "Val:", "Name: name, Val:", 1), func(f *fixture) {
		f.leaveBulkLoadOpen()
		f.target.objects["A"][0]["Val"] = "drift"
		options := verify.Options{
			Repair: true, IsStrict: true, Progress: &job.Progress{},
			OnDifference: func(*verify.Finding) error { return nil },
		}
		_, err := verify.Run(f.Context(), f.runner, f.runner.Config.Jobs[0], options)
		f.requireNoError(err)
		f.expectValues("A", "Val", "v", "v")
	})
}

func TestCompletedRecordsKeepTheirIDsWhenBulkResultsExpire(t *testing.T) {
	t.Parallel()
	withFixture(t, bulkUpsert, func(f *fixture) {
		f.leaveBulkLoadOpen()
		before := f.formatLedger()
		f.target.bulkLoads[0].results = f.target.bulkLoads[0].results[:0]
		f.expectRun("ok")
		f.expectEqual("ledger", f.formatLedger(), before)
	})
}

func TestEarlierBulkLoadDoesNotCompleteANewerVersion(t *testing.T) {
	t.Parallel()
	withFixture(t, bulkUpsert, func(f *fixture) {
		f.addRows(2)
		f.runWithoutClosingIntents("ABORT, 'crash'")
		f.table.rows[0].val = "new"
		f.expectRun("ok loaded=1 successful=2 created=2 updated=1")
		f.expectValues("A", "Val", "new", "v")
	})
}

func TestBulkLoadDoesNotCompleteARecordThatMustBeResent(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert+`
  - commit: {to: crm, object: B, key: Ext, size: streaming, fields: {Ext: id, Val: val}}`, func(f *fixture) {
		f.table.put(row{id: "1", val: "old"})
		f.target.injectFaults(requestDelayed)
		f.runJob()
		f.table.put(row{id: "1", val: "new"})
		f.expectRun("stopped loaded=1 updated=2 queued=1")
		time.Sleep(callTimeout)
		f.runUntilIdle()
		f.expectValues("A", "Val", "new")
	})
}

func TestSetSeesTheRowAndResultOfABulkLoad(t *testing.T) {
	t.Parallel()
	const set = `set: {day: 'id == "2" ? date(result.id) : nil'}, `
	withFixture(t, strings.Replace(bulkUpsert, "key:", set+"key:", 1), func(f *fixture) {
		f.addRows(2)
		f.expectRun("failed_records loaded=2 successful=1 failed=1 created=2 rejects=1")
	})
}

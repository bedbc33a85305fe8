package job_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/record"
)

const upsertValue = `
max_failed_records: -1
steps:
  - commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Val: val}}`

// excludedParent is the parent of the rows that a filteredTable's where excludes.
const excludedParent = "excluded"

// A filteredTable is a poll.RowReader whose loads can miss changes, as if its watermark had not moved.
type filteredTable struct {
	keyCheckingTable
	// missesChanges makes a load read nothing, unless a sweep is requested.
	missesChanges bool
	// loadDuration is how long a load lasts after it has saved its rows.
	loadDuration time.Duration
	// readErr is the result of ReadKeys. Only poll.ErrRowsHidden lets it visit rows.
	readErr error
	// readSizes has the number of keys of each call of ReadKeys.
	readSizes []int
}

func (f *fixture) useFilteredTable() *filteredTable {
	table := &filteredTable{keyCheckingTable: keyCheckingTable{f.table}}
	f.source = table
	return table
}

func (t *filteredTable) Load(_ context.Context, request poll.Request, sink poll.Sink) error {
	if t.missesChanges && !request.Sweep {
		return nil
	}
	if err := sink.Begin(poll.Sweep, selectColumns(t.Metadata().Columns, t.Metadata().Columns, request)); err != nil {
		return err
	}
	for _, r := range t.rows {
		if r.parent == excludedParent {
			continue
		}
		if err := sink.Add(selectColumns(r.toValues(), t.Metadata().Columns, request)); err != nil {
			return err
		}
	}
	sink.CompleteSweep()
	defer time.Sleep(t.loadDuration)
	return sink.Save(poll.Cursor("{}"))
}

func selectColumns[S ~[]E, E any](values S, columns record.Schema, request poll.Request) S {
	var selected S
	for _, name := range request.Columns {
		selected = append(selected, values[columns.Index(name)])
	}
	return selected
}

func (t *filteredTable) ReadKeys(
	ctx context.Context, request poll.Request, keys []record.Key, visit func(poll.Match) error,
) error {
	t.readSizes = append(t.readSizes, len(keys))
	if t.readErr != nil && !errors.Is(t.readErr, poll.ErrRowsHidden) {
		return t.readErr
	}
	isExcluded := map[record.Key]bool{}
	for _, r := range t.rows {
		isExcluded[record.NewKey(r.id)] = r.parent == excludedParent
	}
	err := t.keyCheckingTable.ReadKeys(ctx, request, keys, func(match poll.Match) error {
		match.ExcludedByWhere = isExcluded[keys[match.KeyIndex]]
		return visit(match)
	})
	return errors.Join(err, t.readErr)
}

// rejectAllRows makes the target reject every row, with a message that quotes it.
func (f *fixture) rejectAllRows() {
	f.target.onRow = func(row fields) error { return fault.New(fault.Reject, "RULE", "%s is invalid", row["Val"]) }
}

// queueWithoutSending runs the job against a target that fails every write.
func (f *fixture) queueWithoutSending() {
	f.Helper()
	f.target.onWrite = func([]fields) (writeFault, error) { return noFault, errCrashed }
	if report := f.runJob(); report.Queued == 0 {
		f.Fatalf("nothing is queued: %s", report)
	}
	f.target.clearFaults()
}

// isInStateFiles reports whether a file in the state directory contains text.
func (f *fixture) isInStateFiles(text string) bool {
	paths, err := filepath.Glob(filepath.Join(f.stateLocation, "state.db*"))
	f.requireNoError(err)
	return slices.ContainsFunc(paths, func(path string) bool {
		data, err := os.ReadFile(path)
		f.requireNoError(err)
		return bytes.Contains(data, []byte(text))
	})
}

func TestRejectsThatLeaveTheSourceAreNotSent(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.useFilteredTable()
		f.addRows(50)
		f.rejectAllRows()
		f.expectRun("failed_records loaded=50 failed=50 rejects=50")

		erased := slices.Clone(f.table.rows[25:])
		f.table.rows = f.table.rows[:25]
		for i := range f.table.rows {
			f.table.rows[i].parent = excludedParent
		}
		f.target.clearFaults()
		f.expectRun("ok excluded=25 withheld=25 rejects=25")
		f.expectEqual("code", f.readRejectCodes()["26"], "SOURCE_DELETED")
		counts, err := job.RetryRejects(f.Context(), f.openState(), job.RejectSelector{})
		f.requireNoError(err)
		f.expectEqual("counts", counts, job.RejectCounts{LeftMissing: 25})
		f.runUntilIdle()
		f.expectValues("A", "Ext")

		byKey := job.RejectSelector{Keys: []record.Key{record.NewKey("50")}}
		_, err = job.RetryRejects(f.Context(), f.openState(), byKey)
		f.requireNoError(err)
		f.table.rows[0].parent = ""
		f.table.put(erased[0])
		f.expectRun("ok loaded=2 retried=1 successful=3 created=3 rejects=23")
		f.expectValues("A", "Ext", "1", "26", "50")

		time.Sleep(f.runner.Config.History)
		f.expectRun("ok")
	})
}

func TestStaleRecordsAreSentAsTheSourceHasThem(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		table := f.useFilteredTable()
		f.addRows(4)
		f.queueWithoutSending()
		table.missesChanges = true
		f.table.rows = []row{{id: "1", val: "v"}, {id: "2", val: "new"}, {id: "3", val: "v", parent: excludedParent}}
		time.Sleep(f.runner.Config.Jobs[0].Poll.Overlap)

		table.readErr = errors.New("connection refused")
		f.expectRun("error queued=4")
		table.readErr = nil
		f.expectRun("ok successful=3 created=3 refreshed=1 excluded=1")
		f.expectValues("A", "Ext", "1", "2", "4")
		f.expectValues("A", "Val", "new", "v", "v")
	})
}

func TestRejectCorrectedWithoutItsWatermarkIsRetriedAsCorrected(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		table := f.useFilteredTable()
		f.addRows(2)
		f.rejectAllRows()
		f.expectRun("failed_records loaded=2 failed=2 rejects=2")
		f.target.clearFaults()
		table.missesChanges, table.readErr = true, poll.ErrRowsHidden
		f.table.rows = []row{{id: "1", val: "corrected"}}
		f.expectRun("ok successful=1 created=1 refreshed=1 withheld=1 rejects=1")
		f.expectValues("A", "Val", "corrected")
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"2": "SOURCE_HIDDEN"})
	})
}

func TestEditKeepsPurgedRows(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.useFilteredTable()
		f.addRows(900)
		f.queueWithoutSending()
		f.table.rows = f.table.rows[:1]
		f.setJobConfig(strings.Replace(upsertValue, "Val: val", "Val: name", 1))
		report := f.expectRun("failed_records loaded=1 successful=1 failed=899 created=1 rejects=899")
		if !strings.Contains(report.Causes[0].Message, `column "name"`) {
			f.Errorf("the cause does not name the column: %v", report.Causes)
		}
		f.setJobConfig(strings.Replace(upsertValue, "Val: val", "Val: upper(val)", 1))
		f.expectRun("ok loaded=1 retried=899 successful=900 created=899 updated=1")
		f.expectValues("A", "Val", slices.Repeat([]string{"V"}, 900)...)
	})
}

func TestEditKeepsTheAttemptsOfAnUnaffectedReject(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.useFilteredTable()
		f.table.rows = []row{{id: "1", val: "V"}, {id: "2", val: "v"}}
		f.rejectAllRows()
		f.runJob()
		f.runJob()
		f.setJobConfig(strings.Replace(upsertValue, "Val: val", "Val: upper(val)", 1))
		f.expectRun("failed_records loaded=1 retried=1 failed=2 rejects=2")
		var attemptCounts []int
		for reject, err := range f.openState().ReadRejects(f.Context()) {
			f.requireNoError(err)
			attemptCounts = append(attemptCounts, reject.Attempts)
		}
		f.expectEqual("attempts", attemptCounts, []int{3, 1})
	})
}

func TestEditRereadsARejectWhoseDigestItDoesNotChange(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.useFilteredTable()
		f.table.rows = []row{{id: "1", name: "same", val: "same"}}
		f.rejectAllRows()
		f.runJob()
		f.target.clearFaults()
		f.setJobConfig(strings.Replace(upsertValue, "Val: val", "Val: name", 1))
		f.runJob()
		f.expectValues("A", "Val", "same")
	})
}

const upsertValueWithDelete = upsertValue + `
on_delete:
  max: 100%
  delay: 0s
  steps:
    - commit: {to: crm, object: A, operation: delete, key: Ext, fields: {Ext: id}}`

func TestQueuedTombstoneWhoseRowIsBackIsNotSent(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValueWithDelete, func(f *fixture) {
		table := f.useFilteredTable()
		f.addRows(4)
		f.runJob()
		f.table.rows = f.table.rows[3:]
		f.queueWithoutSending()
		table.missesChanges = true
		f.table.put(row{id: "1", val: "back"})
		f.table.put(row{id: "2", val: "v", parent: excludedParent})
		f.runJob()
		f.expectValues("A", "Ext", "1", "2", "4")
		f.expectValues("A", "Val", "back", "v", "v")
	})
}

func TestRecordOfAnErasedRejectIsDeleted(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValueWithDelete, func(f *fixture) {
		table := f.useFilteredTable()
		f.addRows(2)
		f.runJob()
		f.table.put(row{id: "1", val: "invalid"})
		f.rejectAllRows()
		f.runJob()
		f.target.clearFaults()
		f.table.rows, table.missesChanges = f.table.rows[:1], true
		f.expectRun("ok withheld=1 rejects=1")
		table.missesChanges = false
		f.expectRun("ok loaded=1 successful=1 deleted=1")
		f.expectValues("A", "Ext", "2")
	})
}

func TestUnconfirmedInsertOfAnExcludedRowIsNotRepeated(t *testing.T) {
	t.Parallel()
	const insertIfNew = `
steps:
  - enrich: {from: crm, object: A, match: {Name: name}, set: {exists: len(found) > 0}}
  - accept: "!exists"
    commit: {to: crm, object: A, operation: insert, fields: {Name: name}}`
	withFixture(t, insertIfNew, func(f *fixture) {
		f.useFilteredTable()
		f.addRows(1)
		f.target.injectFaults(requestDelayed)
		f.expectRun("stopped loaded=1 queued=1")
		f.table.rows[0].parent = excludedParent
		time.Sleep(f.runner.Config.Jobs[0].Poll.Overlap)
		f.expectRun("ok excluded=1")
		// Under another name, only the history can prevent a second insert.
		f.table.put(row{id: "1", name: "renamed"})
		f.runUntilIdle()
		f.expectValues("A", "Name", "n1")
	})
}

func TestUncommittedBulkLoadIsRevalidated(t *testing.T) {
	t.Parallel()
	withFixture(t, bulkUpsert, func(f *fixture) {
		f.useFilteredTable()
		f.addRows(2)
		f.target.crashesBeforeCommit = true
		f.expectEqual("queued", f.runJob().Queued, 2)
		f.target.crashesBeforeCommit = false
		f.table.rows[0].parent = excludedParent
		time.Sleep(f.runner.Config.Jobs[0].Poll.Overlap)
		f.runUntilIdle()
		f.expectValues("A", "Ext", "2")
	})
}

func TestDiscardedRejectIsErasedFromTheStateFiles(t *testing.T) {
	t.Parallel()
	const secret = "Zq7xW9pLm2Kv8RtY"
	discards := map[string]func(*fixture){
		"dropped": func(f *fixture) {
			_, err := job.DropRejects(f.Context(), f.openState(), job.RejectSelector{})
			f.requireNoError(err)
		},
		"reset": func(f *fixture) { f.requireNoError(f.openState().Reset(f.Context())) },
		"excluded": func(f *fixture) {
			f.table.rows[0].parent = excludedParent
			f.runJob()
		},
		"expired": func(f *fixture) {
			f.table.rows = f.table.rows[1:]
			f.runJob()
			time.Sleep(f.runner.Config.History)
			f.runJob()
		},
	}
	for name, discard := range discards {
		t.Run(name, func(t *testing.T) {
			withFixture(t, upsertValue, func(f *fixture) {
				f.useFilteredTable()
				f.table.rows = []row{{id: "1", val: secret}, {id: "2", val: "v"}}
				f.rejectAllRows()
				// Row 2 stays queued, and so does the block that has both rows.
				report := f.runJobWith(job.Options{Limit: 1})
				f.expectReport(report, "failed_records loaded=2 failed=1 queued=1 rejects=1")
				f.expectEqual("stored before", f.isInStateFiles(secret), true)
				discard(f)
				f.expectEqual("stored after", f.isInStateFiles(secret), false)
			})
		})
	}
}

func TestFreshRowsAreNotReadAgainEvenWithoutOverlap(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		table := f.useFilteredTable()
		table.loadDuration = time.Second
		f.runner.Config.Jobs[0].Poll.Overlap = 0
		f.addRows(2)
		f.expectRun("ok loaded=2 successful=2 created=2")
		f.expectEqual("reads by key", len(table.readSizes), 0)
	})
}

func TestReplacedRecordSendsOnlyItsChangedFields(t *testing.T) {
	t.Parallel()
	upsertTwoFields := strings.Replace(upsertValue, "Val: val", "Val: val, Name: name", 1)
	replacements := map[string]func(*fixture){
		"after an edit": func(f *fixture) {
			f.queueWithoutSending()
			f.setJobConfig(strings.Replace(upsertTwoFields, "Val: val", "Val: lower(val)", 1))
		},
		"after the row has returned": func(f *fixture) {
			f.rejectAllRows()
			f.runJob()
			rows := f.table.rows
			f.table.rows = nil
			f.expectRun("ok withheld=1 rejects=1")
			f.table.rows = rows
			f.target.clearFaults()
		},
	}
	for name, replace := range replacements {
		t.Run(name, func(t *testing.T) {
			withFixture(t, upsertTwoFields, func(f *fixture) {
				f.useFilteredTable()
				f.addRows(1)
				f.runJob()
				f.target.objects["A"][0]["Name"] = "corrected"
				f.table.rows[0].val = "new"
				replace(f)
				f.runUntilIdle()
				f.expectValues("A", "Val", "new")
				f.expectValues("A", "Name", "corrected")
			})
		})
	}
}

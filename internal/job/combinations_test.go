package job_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/record"
)

// formatInsertJob returns a job with one insert into B for each label, which is its name and its Note.
func formatInsertJob(labels ...string) string {
	text := "\nsteps:"
	for _, label := range labels {
		text += fmt.Sprintf("\n  - {name: %s, commit: {to: crm, object: B, operation: insert, "+
			"fields: {Name: name, Val: val, Note: {const: %[1]s}}}}", label)
	}
	return text
}

func (f *fixture) retryReject(id string) {
	_, err := job.RetryRejects(f.Context(), f.openState(), job.RejectSelector{Keys: []record.Key{record.NewKey(id)}})
	f.requireNoError(err)
}

func TestVersionAfterAnUnconfirmedInsertUpdatesItsRecord(t *testing.T) {
	t.Parallel()
	withFixture(t, "\nsteps:"+fmt.Sprintf(adoptByName, "val"), func(f *fixture) {
		f.addRows(1)
		f.target.injectFaults(requestDelayed)
		f.expectRun("stopped loaded=1 queued=1")
		f.table.rows[0].val = "new"
		time.Sleep(callTimeout)
		f.expectRun("ok loaded=1 successful=1 created=1 updated=1")
		f.expectValues("A", "Val", "new")
	})
}

func TestSupersededRowKeepsItsSharedRecord(t *testing.T) {
	t.Parallel()
	withFixture(t, "\nsteps:"+fmt.Sprintf(formatUpsertJob("3", "lower(id)"), "val"), func(f *fixture) {
		f.useFilteredTable()
		f.table.put(row{id: "a", val: "older"})
		f.rejectAllRows()
		f.runJob()
		f.runJob()
		f.target.clearFaults()
		f.table.put(row{id: "A", val: "newer"})
		f.runUntilIdle()
		f.expectValues("A", "Val", "newer")
		f.table.rows = f.table.rows[:1]
		f.runUntilIdle()
		f.expectValues("A", "Ext", "a")
	})
}

func TestReusedKeyIsRejectedBeforeANewStepInserts(t *testing.T) {
	t.Parallel()
	withFixture(t, formatInsertJob("old"), func(f *fixture) {
		f.addRows(1)
		f.runJob()
		f.table.put(row{id: "1", name: "other", val: "other"})
		f.setJobConfig(formatInsertJob("added", "old"))
		f.expectRun("failed_records loaded=1 failed=1 rejects=1")
		f.retryReject("1")
		f.runJob()
		f.expectValues("B", "Name", "n1", "other", "other")
	})
}

func TestDecisionAppliesOnlyToTheReportedInsert(t *testing.T) {
	t.Parallel()
	withFixture(t, formatInsertJob("first", "second"), func(f *fixture) {
		f.addRows(1)
		f.target.injectFaults(requestDropped, requestDropped)
		f.runJob()
		f.setJobConfig(formatInsertJob("second", "first"))
		f.table.rows[0].val = "new"
		f.runJob()
		f.setJobConfig(formatInsertJob("first", "second"))
		f.table.rows[0].val = "newer"
		f.runJob()
		time.Sleep(callTimeout)
		f.retryReject("1")
		f.runJob()
		f.expectValues("B", "Note", "first")
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"1": "IN_DOUBT"})
	})
}

func TestEditGivesNoRecordToARowThatOnlyReadIt(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.target.objects["A"] = []fields{{"Id": "old", "Ext": "a"}}
		f.target.onRow = refuseBadValue
		f.table.put(row{id: "A", val: "bad"})
		f.runJob()
		f.runJob()
		f.table.put(row{id: "a", val: "owner"})
		f.runJob()
		f.table.put(row{id: "A", val: "rival"})
		f.setJobConfig(strings.Replace(upsertValue, "Val: val", "Val: trim(val)", 1))
		f.runJob()
		f.expectValues("A", "Val", "owner")
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"A": "KEY_COLLISION"})
	})
}

func TestEditDoesNotResendTheRecordOfADisplacedRow(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValue, func(f *fixture) {
		f.useFilteredTable()
		former, owner := row{id: "a", val: "1"}, row{id: "A", val: "2"}
		for _, rows := range [][]row{{former}, {owner}, {owner, former}} {
			f.table.rows = rows
			f.runJob()
		}
		f.editRecord(0, "Val", "edited")
		f.setJobConfig(strings.Replace(upsertValue, "Val: val", "Val: trim(val)", 1))
		f.runJob()
		f.runJob()
		f.expectValues("A", "Val", "edited")
	})
}

func TestRestoreReportsARecordThatTheJobHasDeletedSince(t *testing.T) {
	t.Parallel()
	withFixture(t, upsertValueWithDelete, func(f *fixture) {
		f.useFilteredTable()
		f.addRows(2)
		f.runJob()
		restore, rows := f.backUpState(), f.table.rows
		f.table.rows = rows[:1]
		f.runJob()
		f.table.rows = rows
		restore()
		f.runJob()
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"2": "TARGET_DELETED"})
	})
}

func TestRestoreHoldsAnInsertThatARejectDidNotReach(t *testing.T) {
	t.Parallel()
	withFixture(t, formatInsertJob("first", "second"), func(f *fixture) {
		f.runJob()
		restore := f.backUpState()
		f.addRows(1)
		f.runJob()
		restore()
		f.runJob()
		_, err := job.DropRejects(f.Context(), f.openState(), job.RejectSelector{Code: "INSERTS_HELD"})
		f.requireNoError(err)
		f.table.rows[0].val = "new"
		f.runJob()
		f.expectValues("B", "Note", "first", "second")
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"1": "INSERTS_HELD"})
	})
}

func TestReturnedRowIsWrittenWholeToARecordThatAnotherRowHasCreated(t *testing.T) {
	t.Parallel()
	withFixture(t, "\nsteps:"+fmt.Sprintf(formatUpsertJob("3", "lower(id)"), "val"), func(f *fixture) {
		f.useFilteredTable()
		f.table.put(row{id: "a", name: "own", val: "v"})
		f.runJob()
		f.table.rows = nil
		f.runUntilIdle()
		// The write of another row has created this record, and a crash has lost its result.
		f.target.objects["A"] = []fields{{"Id": "new", "Ext": "a", "Name": "other", "Val": "other"}}
		f.table.put(row{id: "a", name: "own", val: "new"})
		f.runJob()
		f.expectValues("A", "Name", "own")
	})
}

func TestKeyThatIsReusedDuringItsInsertIsRejected(t *testing.T) {
	t.Parallel()
	withFixture(t, formatInsertJob("first"), func(f *fixture) {
		f.target.nextLatency = func() time.Duration { return time.Minute }
		load := func(number int, request poll.Request, sink poll.Sink) error {
			time.Sleep(time.Second)
			f.table.put(row{id: "1", name: fmt.Sprint("entity", number), val: fmt.Sprint(number)})
			return f.table.Load(f.Context(), request, sink)
		}
		f.source = &scriptedSource{fakeTable: f.table, load: load}
		f.runJobWith(job.Options{Due: newDueSignal()})
		f.expectValues("B", "Name", "entity1")
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"1": "KEY_REUSED"})
	})
}

package job_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/job"
)

const unguardedInsert = "\nsteps:\n  - commit: {to: crm, object: A, operation: insert, fields: {Note: id, Val: val}}"

func hasBadValue(rows []fields) bool {
	return slices.ContainsFunc(rows, func(r fields) bool { return r["Val"] == "bad" })
}

func TestFaultCausedByOneRecordRejectsOnlyThatRecord(t *testing.T) {
	t.Parallel()
	for _, class := range []fault.Class{fault.Reject, fault.SplitBatch, fault.Indeterminate, fault.Transient} {
		withFixture(t, upsert, func(f *fixture) {
			f.addRows(300)
			f.table.rows[77].val = "bad"
			f.target.onWrite = func(rows []fields) (writeFault, error) {
				if hasBadValue(rows) {
					return noFault, fault.New(class, "STUCK", "the request failed")
				}
				return noFault, nil
			}
			f.expectRun("failed_records loaded=300 successful=299 failed=1 created=299 rejects=1")
			if len(f.target.batchSizes) > 35 {
				f.Fatalf("class %d took %d requests", class, len(f.target.batchSizes))
			}
		})
	}
}

func TestBatchesShrinkToASizeThatPasses(t *testing.T) {
	t.Parallel()
	withFixture(t, "\nmax_concurrency: 1"+upsert, func(f *fixture) {
		f.addRows(2000)
		f.target.onWrite = func(rows []fields) (writeFault, error) {
			if len(rows) > 60 {
				return noFault, fault.New(fault.SplitBatch, "CPU", "too much work")
			}
			return noFault, nil
		}
		f.expectRun("ok loaded=2000 successful=2000 created=2000")
		f.expectEqual("request count", len(f.target.batchSizes), 2000/50+3)
	})
}

func TestLockedRecordsAreRetriedAloneByParent(t *testing.T) {
	t.Parallel()
	withFixture(t, `
steps:
  - commit: {to: crm, object: A, key: Ext, size: 4, fields: {Ext: id, Parent.Ext: parent}}`, func(f *fixture) {
		f.target.objects["A"] = []fields{{"Ext": "p"}, {"Ext": "q"}}
		f.addRows(8)
		for i := range f.table.rows {
			f.table.rows[i].parent = []string{"p", "q"}[i%2]
		}
		var parents []string
		f.target.onRow = func(r fields) error {
			if len(f.target.batchSizes) <= 2 {
				return fault.New(fault.LockConflict, "LOCKED", "a row is locked")
			}
			parents = append(parents, r["Parent.Ext"])
			if f.target.inFlightCount > 0 {
				f.Errorf("%d other requests are in flight during a retry", f.target.inFlightCount)
			}
			return nil
		}
		f.expectRun("ok loaded=8 successful=8 created=8")
		f.expectEqual("order", strings.Join(parents, ""), "ppppqqqq")
	})
}

func TestOutageEndsTheRunAndRejectsNothing(t *testing.T) {
	t.Parallel()
	for steps, injected := range map[string]writeFault{upsert: requestDropped, unguardedInsert: transientFault} {
		withFixture(t, "\nmax_concurrency: 2"+steps, func(f *fixture) {
			f.addRows(1000)
			f.target.injectFaults(slices.Repeat([]writeFault{injected}, 10_000)...)
			r := f.expectRun("error loaded=1000 queued=1000")
			if r.ElapsedMS < 120_000 || r.ElapsedMS > 150_000 || len(f.target.batchSizes) > 150 {
				f.Fatalf("the run ended after %d ms and %d requests", r.ElapsedMS, len(f.target.batchSizes))
			}
			f.target.injectFaults()
			f.expectRun("ok successful=1000 created=1000")
		})
	}
}

func TestJobLevelFaultRejectsNothing(t *testing.T) {
	t.Parallel()
	statusByClass := map[fault.Class]string{fault.Config: "error", fault.Fatal: "error", fault.Quota: "stopped"}
	for class, status := range statusByClass {
		withFixture(t, upsert, func(f *fixture) {
			f.addRows(500)
			f.target.onRow = func(fields) error { return fault.New(class, "NO", "not now") }
			f.expectRun(status + " loaded=500 queued=500")
		})
	}
}

func TestNewerVersionIsSentAgainAfterALateWrite(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.table.put(row{id: "1", val: "old"})
		f.target.injectFaults(requestDelayed)
		f.expectRun("ok loaded=1 successful=1 created=1")
		f.table.put(row{id: "1", val: "new"})
		f.expectRun("stopped loaded=1 updated=1 queued=1")
		f.expectRun("stopped queued=1")
		time.Sleep(callTimeout)
		f.expectValues("A", "Val", "old")
		f.expectRun("ok successful=1 updated=1")
		f.expectValues("A", "Val", "new")
	})
}

func TestLookupResolvesAnUnconfirmedInsert(t *testing.T) {
	t.Parallel()
	const guarded = "\nsteps:" + lookUpName + `
  - accept: "!exists"
    commit: {to: crm, object: A, operation: insert, fields: {Name: name, Val: val}}`
	withFixture(t, guarded, func(f *fixture) {
		f.addRows(3)
		f.target.injectFaults(responseDropped)
		f.expectRun("ok loaded=3 successful=3 created=3")
		f.expectEqual("batches", f.target.batchSizes, []int{3})
	})
	for _, injected := range []writeFault{requestDropped, requestDelayed} {
		withFixture(t, guarded, func(f *fixture) {
			f.addRows(3)
			f.target.injectFaults(injected)
			f.expectRun("stopped loaded=3 queued=3")
			f.table.put(row{id: "4", name: "N1"})
			f.table.put(row{id: "5", name: "other"})
			f.expectRun("stopped loaded=2 successful=1 created=1 queued=4")
			time.Sleep(callTimeout)
			f.expectRun("ok successful=4 filtered=1 created=3")
			f.expectValues("A", "Name", "n1", "n2", "n3", "other")
		})
	}
	t.Run("an insert that is always dropped is isolated", func(t *testing.T) {
		withFixture(t, guarded, func(f *fixture) {
			f.addRows(20)
			f.table.rows[9].val = "bad"
			f.target.onWrite = func(rows []fields) (writeFault, error) {
				if hasBadValue(rows) {
					return requestDropped, nil
				}
				return noFault, nil
			}
			for range 8 {
				f.runJob()
				time.Sleep(callTimeout)
			}
			f.expectEqual("records", len(f.target.objects["A"]), 19)
			f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"10": "NEVER_ARRIVES"})
		})
	})
}

func TestOperatorResolvesAnUnguardedInsert(t *testing.T) {
	t.Parallel()
	withFixture(t, unguardedInsert, func(f *fixture) {
		f.addRows(2)
		f.target.injectFaults(requestDropped)
		f.expectRun("failed_records loaded=2 failed=2 rejects=2")
		time.Sleep(48 * time.Hour)
		f.expectRun("ok rejects=2")

		keys, err := f.openState().ParseKeys(f.Context(), "1", "2")
		f.requireNoError(err)
		_, err = job.RetryRejects(f.Context(), f.openState(), job.RejectSelector{Keys: keys[:1]})
		f.requireNoError(err)
		_, err = job.DropRejects(f.Context(), f.openState(), job.RejectSelector{Keys: keys[1:]})
		f.requireNoError(err)
		f.table.rows[1].val = "changed"
		f.expectRun("ok loaded=1 retried=1 successful=2 filtered=1 created=1")
		f.expectValues("A", "Note", "1")
	})
}

func TestDrainLetsStartedRecordsFinish(t *testing.T) {
	t.Parallel()
	withFixture(t, `
max_concurrency: 1
steps:
  - commit: {to: crm, object: A, key: Ext, size: 10, fields: {Ext: id}}
  - commit: {to: crm, object: B, key: Ext, size: 10, fields: {Ext: id}}`, func(f *fixture) {
		f.addRows(100)
		drain := make(chan struct{})
		time.AfterFunc(450*time.Millisecond, func() { close(drain) }) // during the write that follows two reads
		r := f.runner.Run(f.Context(), f.runner.Config.Jobs[0], job.Options{Drain: drain})
		f.expectReport(r, "stopped loaded=100 successful=10 created=20 queued=90")
		f.expectRun("ok successful=90 created=180")
	})
}

func TestBulkLoadSkipsUnsupportedRows(t *testing.T) {
	t.Parallel()
	withFixture(t, "\nmax_failed_records: -1"+bulkUpsert, func(f *fixture) {
		f.addRows(10)
		f.table.rows[1].val, f.table.rows[2].val, f.target.onRow = "#N/A", "bad", refuseBadValue
		f.expectRun("failed_records loaded=10 successful=9 failed=1 created=9 rejects=1")
		f.expectEqual("bulk load count", len(f.target.bulkLoads), 2)
		// The #N/A row goes in one batch, and the row after the last full load in another.
		f.expectEqual("batch sizes", f.target.batchSizes, []int{1, 1})
	})
}

func TestOneMatchedItemDoesNotConfirmAnother(t *testing.T) {
	t.Parallel()
	const lines = "\nmax_concurrency: 1\nsteps:" + lookUpName + `
  - accept: "!exists"
    for_each: split(val, ",")
    commit: {to: crm, object: A, operation: insert, size: 2, fields: {Name: name, Val: item}}`
	for _, c := range []struct {
		faults          []writeFault
		expectedValues  []string
		expectedRejects map[string]string
	}{
		{[]writeFault{noFault, requestDropped}, []string{"a", "b", "c", "d"}, map[string]string{}},
		{[]writeFault{noFault, requestDelayed}, []string{"a", "b", "c", "d"}, map[string]string{}},
		{[]writeFault{responseDropped, requestDelayed}, []string{"a", "b", "c", "d"}, map[string]string{}},
		{[]writeFault{responseDropped, requestDropped}, []string{"a", "b"}, map[string]string{"1": "IN_DOUBT"}},
	} {
		withFixture(t, lines, func(f *fixture) {
			f.table.put(row{id: "1", name: "order", val: "a,b,c,d"})
			f.target.injectFaults(c.faults...)
			f.runJob()
			f.runUntilIdle()
			f.expectValues("A", "Val", c.expectedValues...)
			f.expectEqual("rejects", f.readRejectCodes(), c.expectedRejects)
		})
	}
}

func TestLaterStepIsSentAgainAfterALateWrite(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert+`
  - commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Val: {const: done}}}`, func(f *fixture) {
		f.addRows(1)
		f.target.injectFaults(requestDelayed)
		f.expectRun("stopped loaded=1 created=1 updated=1 queued=1")
		f.runUntilIdle()
		f.expectValues("A", "Val", "done")
	})
}

func TestRejectedWriteIsNotResentAfterABulkLoad(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert+`
  - policy: only_failures
    commit: {to: crm, object: Errors, key: Ext, size: streaming, fields: {Ext: id, Note: error.code}}
`, func(f *fixture) {
		f.table.put(row{id: "1", val: "bad"})
		f.target.onRow = refuseBadValue
		f.expectRun("failed_records loaded=1 failed=1 created=1 rejects=1")
		f.expectEqual("batches", f.target.batchSizes, []int{1})
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"1": "REFUSED"})
		f.target.clearFaults()
		f.expectRun("ok retried=1 successful=1 created=1")
	})
}

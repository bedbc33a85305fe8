package job_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/batch"
	"syncd/internal/fault"
	"syncd/internal/job"
)

const upsert = `
steps:
  - commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Val: val}}`

func refuseBadValue(r fields) error {
	if r["Val"] == "bad" {
		return fault.New(fault.Reject, "REFUSED", "a rule refused it")
	}
	return nil
}

func TestPolicies(t *testing.T) {
	t.Parallel()
	withFixture(t, `
max_failed_records: -1
steps:
  - {name: A, accept: number(id) < 3, fail: '"too low"'}
  - {name: B, policy: ONLY_FAILURES, log: '"B" + id + " " + error.step + " " + error.message'}
  - {name: C, log: '"C" + id'}
  - {name: D, policy: all, log: '"D" + id'}`, func(f *fixture) {
		f.addRows(5)
		r := f.expectRun("failed_records loaded=5 successful=3 filtered=3 failed=2 rejects=2")
		f.expectEqual("steps", r.Steps, []batch.StepReport{
			{Name: "A", Accepted: 2, Skipped: 3, Failed: 2}, {Name: "B", Accepted: 2, Skipped: 3},
			{Name: "C", Accepted: 3, Skipped: 2}, {Name: "D", Accepted: 5},
		})
		for message, expected := range map[string]bool{
			"B1 A too low": true, "B2 A too low": true, "B3": false, "C2": false, "C3": true, "C5": true, "D1": true,
		} {
			f.expectEqual("logged "+message, strings.Contains(f.log.String(), message), expected)
		}
	})
}

func TestFailureLimit(t *testing.T) {
	t.Parallel()
	for limit, expected := range map[int]string{
		0:  "stopped loaded=100 successful=9 filtered=9 failed=1 queued=90 rejects=1",
		2:  "stopped loaded=100 successful=27 filtered=27 failed=3 queued=70 rejects=3",
		10: "failed_records loaded=100 successful=90 filtered=90 failed=10 rejects=10",
		-1: "failed_records loaded=100 successful=90 filtered=90 failed=10 rejects=10",
	} {
		withFixture(t, fmt.Sprintf(`
max_failed_records: %d
block_size: 10
steps:
  - {accept: id endsWith "5", fail: id}`, limit), func(f *fixture) {
			f.addRows(100)
			r := f.expectRun(expected)
			namesSetting := strings.Contains(r.Message, "max_failed_records")
			f.expectEqual("the message names the setting", namesSetting, r.Status == job.Stopped)
		})
	}
}

func TestRejectsBlockNoLaterRun(t *testing.T) {
	t.Parallel()
	jobYAML := "\nmax_failed_records: 0\nblock_size: 10\nmax_concurrency: 1" +
		strings.Replace(upsert, "key:", "size: 10, key:", 1)
	withFixture(t, jobYAML, func(f *fixture) {
		f.addRows(50)
		f.table.rows[3].val, f.target.onRow = "bad", refuseBadValue
		f.expectRun("stopped loaded=50 successful=9 failed=1 created=9 queued=40 rejects=1")
		f.expectRun("failed_records retried=1 successful=40 failed=1 created=40 rejects=1")
	})
}

func TestBatchesFillAcrossBlocks(t *testing.T) {
	t.Parallel()
	withFixture(t, `
steps:
  - accept: id endsWith "0"
    commit: {to: crm, object: A, operation: insert, size: 2000, fields: {Note: id}}`, func(f *fixture) {
		f.addRows(4500)
		f.expectRun("ok loaded=4500 successful=4500 filtered=4050 created=450")
		slices.Sort(f.target.batchSizes)
		f.expectEqual("batches", f.target.batchSizes, []int{50, 200, 200})
	})
}

func TestStepsHaveNoBarrier(t *testing.T) {
	t.Parallel()
	withFixture(t, `
max_concurrency: 4
steps:
  - commit: {to: crm, object: A, key: Ext, size: 1, fields: {Ext: id}, set: {made: result.id}}
  - commit: {to: crm, object: B, key: Ext, size: 1, fields: {Ext: id, Note: made}}`, func(f *fixture) {
		f.addRows(6)
		// The two reads of A each take a latency for the request and one for the response.
		latencies := []time.Duration{time.Second, time.Second, time.Second, time.Second, time.Minute}
		f.target.nextLatency = func() (d time.Duration) {
			d, latencies = latencies[0], append(latencies[1:], time.Second)
			return d
		}
		countInB := 0
		f.target.onRow = func(r fields) error {
			if r["Note"] == "" && len(f.target.objects["A"]) == 5 {
				countInB = len(f.target.objects["B"])
			}
			return nil
		}
		f.expectRun("ok loaded=6 successful=6 created=12")
		f.expectEqual("records in B before the slow request to A was applied", countInB, 5)
		f.expectValues("B", "Note", f.target.listValues("A", "Id")...)
	})
}

func TestEachValueIsLookedUpOnce(t *testing.T) {
	t.Parallel()
	withFixture(t, `
max_failed_records: -1
steps:
  - enrich: {from: crm, object: B, match: {Name: parent}, expect: one, set: {owner: "found[0].Id"}}
  - commit: {to: crm, object: A, operation: insert, fields: {Note: owner}}`, func(f *fixture) {
		f.target.objects["B"] = []fields{
			{"Id": "b1", "Name": "One"}, {"Id": "b2", "Name": "two"}, {"Id": "b3", "Name": "TWO"},
		}
		f.addRows(1000)
		for i := range f.table.rows {
			f.table.rows[i].parent = "ONE"
		}
		f.table.rows[7].parent, f.table.rows[8].parent, f.table.rows[9].parent = "two", "three", ""
		f.expectRun("failed_records loaded=1000 successful=997 failed=3 created=997 rejects=3")
		f.expectEqual("lookups", f.target.lookupSizes, []int{3})
		f.expectEqual("rejects", f.readRejectCodes(),
			map[string]string{"10": "NO_MATCH", "8": "AMBIGUOUS_MATCH", "9": "NO_MATCH"})
	})
}

func TestRejectBacksOffAndIsNeverRetriedOverANewerVersion(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.target.onRow = refuseBadValue
		f.table.put(row{id: "1", val: "good"})
		f.expectRun("ok loaded=1 successful=1 created=1")
		f.table.put(row{id: "1", val: "bad"})
		f.expectRun("failed_records loaded=1 failed=1 rejects=1")
		f.expectRun("failed_records retried=1 failed=1 rejects=1")
		f.expectRun("ok rejects=1")
		time.Sleep(5 * time.Minute)
		f.expectRun("failed_records retried=1 failed=1 rejects=1")
		time.Sleep(5 * time.Minute)
		f.expectRun("ok rejects=1")

		f.target.clearFaults()
		f.table.put(row{id: "1", val: "good"})
		f.expectRun("ok loaded=1 successful=1")
		time.Sleep(48 * time.Hour)
		f.expectRun("ok")
		f.expectValues("A", "Val", "good")
	})
}

func TestEditSendsOnlyWhatItChanges(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.addRows(300)
		f.table.rows[5].val, f.table.rows[6].val, f.target.onRow = "V", "bad", refuseBadValue
		f.expectRun("failed_records loaded=300 successful=299 failed=1 created=299 rejects=1")
		for i := range f.table.rows {
			f.table.rows[i].name = "touched"
		}
		const editedFields = `{Val: 'val == "bad" ? "corrected" : lower(val)', Ext: id}`
		f.setJobConfig(strings.Replace(upsert, "{Ext: id, Val: val}", editedFields, 1))
		f.expectRun("ok loaded=2 successful=2 created=1 updated=1")
	})
}

func TestChangedRowIsNotInsertedAgain(t *testing.T) {
	t.Parallel()
	withFixture(t, `
steps:
  - commit: {to: crm, object: A, operation: insert, fields: {Val: val}}`, func(f *fixture) {
		f.addRows(1)
		f.expectRun("ok loaded=1 successful=1 created=1")
		f.table.rows[0].val = "changed"
		f.expectRun("ok loaded=1 successful=1 filtered=1")
	})
}

func TestInvalidKeysAreRejectsUntilCorrected(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.table.allowsDuplicateKeys = true
		f.table.rows = []row{
			{id: "1", val: "a"}, {id: "2", val: "same"}, {id: "1", val: "b"}, {id: "2", val: "same"}, {val: "no key"},
		}
		f.expectRun("failed_records loaded=4 successful=1 failed=2 created=1 rejects=2")
		f.expectValues("A", "Ext", "2")
		f.table.rows = f.table.rows[1:4]
		f.expectRun("ok loaded=1 successful=1 created=1")
	})
}

func TestOversizedRowIsAReject(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.addRows(2)
		f.table.rows[0].val = strings.Repeat("x", 5<<20)
		f.expectRun("failed_records loaded=2 successful=1 failed=1 created=1 rejects=1")
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"1": "ROW_TOO_LARGE"})
	})
}

func TestIncompleteReadIsAnError(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.addRows(3)
		f.table.loadErr = errors.New("connection reset")
		f.expectRun("error")
		f.table.loadErr = nil
		f.expectRun("ok loaded=3 successful=3 created=3")
	})
}

func TestItemsOfOneRecordShareABatch(t *testing.T) {
	t.Parallel()
	withFixture(t, `
steps:
  - for_each: split(val, ",")
    commit: {to: crm, object: A, operation: insert, fields: {Val: item}}`, func(f *fixture) {
		f.table.put(row{id: "1", val: "a,b,a"})
		f.table.put(row{id: "2"})
		f.expectRun("ok loaded=2 successful=2 filtered=1 created=3")
		f.expectEqual("batches", f.target.batchSizes, []int{3})
		f.table.put(row{id: "1", val: "c,a,b,a"})
		f.expectRun("ok loaded=1 successful=1 created=1")
	})
}

func TestRecordsThatWaitForEachOtherBothFinish(t *testing.T) {
	t.Parallel()
	withFixture(t, `
steps:
  - enrich: {from: crm, object: A, match: {Name: name}, set: {a: len(found) > 0}}
  - enrich: {from: crm, object: A, match: {Name: val}, set: {b: len(found) > 0}}
  - accept: "!a && !b"
    commit: {to: crm, object: A, operation: insert, fields: {Name: name}}`, func(f *fixture) {
		f.table.rows = []row{{id: "1", name: "x", val: "y"}, {id: "2", name: "y", val: "x"}}
		f.expectRun("ok loaded=2 successful=2 filtered=1 created=1")
	})
}

func TestSelfReferencesCompleteInOneRun(t *testing.T) {
	t.Parallel()
	withFixture(t, `
steps:
  - commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Parent.Ext: parent}}`, func(f *fixture) {
		f.addRows(30)
		for i := range 28 {
			f.table.rows[i].parent = fmt.Sprint(i + 2)
		}
		f.table.rows[29].parent = "nobody"
		f.expectRun("failed_records loaded=30 successful=29 failed=1 created=29 rejects=1")
		sent := 0
		for _, n := range f.target.batchSizes {
			sent += n
		}
		if sent > 3*30+1 {
			f.Fatalf("%d records were sent, in %v", sent, f.target.batchSizes)
		}
	})
}

func TestATargetRecordHasOneOwner(t *testing.T) {
	t.Parallel()
	withFixture(t, `
max_failed_records: -1
steps:
  - enrich: {from: crm, object: A, match: {Name: name}, expect: at_most_one, set: {match: "found[0].Id"}}
  - accept: match != nil
    commit: {to: crm, object: A, operation: update, key: Id, fields: {Id: match, Val: val}}
  - accept: match == nil
    commit: {to: crm, object: A, operation: insert, fields: {Name: name, Val: val}}`, func(f *fixture) {
		f.target.objects["A"] = []fields{{"Id": "typed", "Name": "Acme"}}
		f.table.rows = []row{
			{"1", "acme", "1", ""}, {"2", "ACME", "2", ""}, {"3", "Bolt", "3", ""}, {"4", "bolt", "4", ""},
		}
		f.expectRun("failed_records loaded=4 successful=2 failed=2 created=1 updated=1 rejects=2")
		f.expectEqual("rejects", f.readRejectCodes(), map[string]string{"2": "ALREADY_CLAIMED", "4": "ALREADY_CLAIMED"})
		f.table.put(row{"3", "Bolt", "5", ""})
		f.expectRun("failed_records loaded=1 retried=2 successful=1 failed=2 updated=1 rejects=2")
		f.expectValues("A", "Val", "1", "5")
	})
}

func TestRejectIsNotRetriedOverAnotherRowsNewerValue(t *testing.T) {
	t.Parallel()
	for _, size := range []string{"", "size: streaming, "} {
		withFixture(t, `
steps:
  - commit: {to: crm, object: A, key: Ext, `+size+`fields: {Ext: name, Val: val}}`, func(f *fixture) {
			f.table.put(row{id: "1", name: "shared", val: "bad"})
			f.target.onRow = refuseBadValue
			f.expectRun("failed_records loaded=1 failed=1 rejects=1")
			f.table.put(row{id: "2", name: "SHARED", val: "newer"})
			f.target.clearFaults()
			f.expectRun("ok loaded=1 retried=1 successful=2 created=1")
			f.expectValues("A", "Val", "newer")
		})
	}
}

func TestShortenedRowIsNoLongerAReject(t *testing.T) {
	t.Parallel()
	withFixture(t, strings.Replace(upsert, "Val: val", "Val: 'val[:3]'", 1), func(f *fixture) {
		f.table.put(row{id: "1", val: strings.Repeat("x", 5<<20)})
		f.expectRun("failed_records loaded=1 failed=1 rejects=1")
		f.table.put(row{id: "1", val: "xxxx"})
		f.expectRun("ok loaded=1 successful=1 created=1")
	})
}

func TestKeyWithTwoRowsFailsOnce(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert+`
  - policy: only_failures
    commit: {to: crm, object: Errors, operation: insert, fields: {Note: error.code}}`, func(f *fixture) {
		f.table.allowsDuplicateKeys = true
		f.table.rows = []row{{id: "1", val: "a"}, {id: "1", val: "a"}, {id: "1", val: "b"}, {id: "1", val: "c"}}
		f.expectRun("failed_records loaded=2 failed=1 created=1 rejects=1")
		f.expectEqual("unchanged", f.expectRun("ok rejects=1").Unchanged, 4)
		f.table.rows = f.table.rows[:2]
		f.expectEqual("read", f.expectRun("ok loaded=1 successful=1 created=1").Read, 2)
		f.expectRun("ok")
	})
}

package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	salesforce "syncd/internal/targets/salesforce/mock"
)

var undoRecordCount = flag.Int("undo-records", 1000, "the number of records in TestUndoSurvivesKills")

// newUndoFixture returns an org to which recordCount rows have been delivered. The job's next run overwrites Phone.
func newUndoFixture(t *testing.T, recordCount int) *daemonFixture {
	const config = `
connections:
  db: {url: "sqlite:source.db"}
  crm: {type: salesforce, url: "${SF_URL}", client_id: syncd, client_secret: secret}
jobs:
  accounts:
    max_concurrency: %d
    poll: {from: db, table: t}
    steps:
      - commit: {to: crm, object: Account, key: Legacy_Id__c, fields: {Legacy_Id__c: id, Name: name, Phone: %s}}
`
	f := newDaemonFixture(t, salesforce.Options{})
	db := sqlx.MustOpen("sqlite", filepath.Join(f.directory, "source.db"))
	defer db.Close()
	db.MustExec(`CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, phone TEXT)`)
	db.MustExec(`WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < ?)
		INSERT INTO t SELECT id, 'name' || id, iif(id % 3 = 0, NULL, 'phone' || id) FROM n`, recordCount)
	// A kill must leave some requests unsent.
	concurrency := min(max(recordCount/1000, 1), 10)
	f.writeFile("syncd.yaml", fmt.Sprintf(config, concurrency, "phone"))
	f.expectExitCode(exitOK, "--once")
	f.writeFile("syncd.yaml", fmt.Sprintf(config, concurrency, "name"))
	return f
}

// killAtRequest runs a command, and kills it when its request with the given kind and number arrives. The
// request then has the given fault, or is applied if that is "".
func (f *daemonFixture) killAtRequest(kind salesforce.Kind, number int, fault salesforce.Fault, args ...string) {
	f.Helper()
	cmd, started := f.newCommand(args...), make(chan struct{})
	var requestCount atomic.Int64
	f.requireNoError(f.org.SetFaults(salesforce.Faults{OnRequest: func(r salesforce.Request) salesforce.Fault {
		if r.Kind != kind || requestCount.Add(1) != int64(number) {
			return ""
		}
		<-started
		_ = cmd.Process.Kill()
		return fault
	}}))
	f.requireNoError(cmd.Start())
	close(started)
	_ = cmd.Wait()
	if cmd.ProcessState.Exited() {
		f.Fatalf("%v exited before %s request %d", args, kind, number)
	}
	f.org.Wait()
	f.requireNoError(f.org.SetFaults(salesforce.Faults{}))
}

func (f *daemonFixture) readLatestRunID() string {
	return strings.Fields(f.expectExitCode(exitOK, "runs"))[0]
}

// expectOriginalPhones requires the Phone of each record to be the source's, or "edited" if isEdited has its ID.
func (f *daemonFixture) expectOriginalPhones(isEdited map[string]bool) {
	f.Helper()
	for account := range f.org.All("Account") {
		expected := "phone" + account["Legacy_Id__c"]
		id, _ := strconv.Atoi(account["Legacy_Id__c"])
		if isEdited[account["Id"]] {
			expected = "edited"
		} else if id%3 == 0 {
			expected = ""
		}
		if account["Phone"] != expected {
			f.Fatalf("account %d has Phone %q, expected %q", id, account["Phone"], expected)
		}
	}
}

func TestUndoSurvivesKills(t *testing.T) {
	const editedCount, batchSize = 100, 200
	recordCount := *undoRecordCount
	f := newUndoFixture(t, recordCount)
	f.expectMatches(f.expectExitCode(exitOK, "--once"), fmt.Sprintf(" %d updated", recordCount))
	runID, isEdited := f.readLatestRunID(), map[string]bool{}
	for i := range editedCount {
		id := f.org.Find("Account", "Legacy_Id__c", strconv.Itoa(1+i*recordCount/editedCount))[0]["Id"]
		f.requireNoError(f.org.Update("Account", id, salesforce.Record{"Phone": "edited"}))
		isEdited[id] = true
	}

	startedAt := time.Now()
	callsBefore, _ := f.org.APIUsage()
	killedWrite := max(recordCount/batchSize/3, 2)
	f.killAtRequest("write", killedWrite, "", "undo", runID, "--yes")
	f.killAtRequest("write", killedWrite, "drop_before", "undo", runID, "--yes")
	output := f.expectExitCode(exitFailed, "undo", runID, "--yes")
	callsAfter, _ := f.org.APIUsage()
	_, summary, _ := strings.Cut(output, "accounts: undo")
	t.Logf("three undos took %v and %d API calls; the last:\n%s",
		time.Since(startedAt), callsAfter-callsBefore, summary)

	f.expectOriginalPhones(isEdited)
	for id := range isEdited {
		f.expectMatches(output, id+`: Phone is "edited", .*EDITED`)
	}
	f.expectMatches(output, fmt.Sprintf(" %d not restored", editedCount))
	f.expectMatches(f.expectExitCode(exitOK, "runs"), `(?s)(unfinished: [^\n]*undo of `+runID+`.*){2}`)
	changeCount := strings.Count(f.expectExitCode(exitOK, "changes", "accounts", "--json"), `"step":"undo of `)
	if changeCount != recordCount-editedCount {
		t.Errorf("the undos have logged %d changes, expected %d", changeCount, recordCount-editedCount)
	}
	f.expectMatches(f.expectExitCode(exitOK, "--once", "--sweep"), "0 created, 0 updated")
}

func TestUndoOfKilledRun(t *testing.T) {
	f := newUndoFixture(t, 400)
	f.killAtRequest("write", 2, "", "--once")
	f.expectMatches(f.expectExitCode(exitOK, "runs"), `^\S+  accounts  unfinished: 0 created, 400 updated`)
	f.expectMatches(f.expectExitCode(exitOK, "undo", f.readLatestRunID(), "--yes"), "400 restored", "200 records queued")
	f.expectOriginalPhones(nil)

	// The rows of the unconfirmed request are still queued, with the wrong mapping.
	f.expectExitCode(exitOK, "--once")
	f.expectOriginalPhones(nil)
}

func TestUndoReportsWriteThatMayStillBeApplied(t *testing.T) {
	f := newUndoFixture(t, 1)
	f.killAtRequest("write", 1, "drop_before", "--once")
	f.expectMatches(f.expectExitCode(exitFailed, "undo", f.readLatestRunID(), "--yes"), "UNCONFIRMED: .* undo again after")
}

func TestUndoCompletesBulkLoadOfKilledRun(t *testing.T) {
	f := newUndoFixture(t, 10)
	config, err := os.ReadFile(filepath.Join(f.directory, "syncd.yaml"))
	f.requireNoError(err)
	f.writeFile("syncd.yaml", strings.Replace(string(config), "to: crm,", "to: crm, size: streaming,", 1))
	f.killAtRequest("bulk_close", 1, "drop_before", "--once")
	f.expectMatches(f.expectExitCode(exitOK, "undo", f.readLatestRunID(), "--yes"), " 10 restored")
	f.expectExitCode(exitOK, "--once")
	f.expectOriginalPhones(nil)
}

func TestWriteAfterKilledUndoStaysQueuedForAnotherComparison(t *testing.T) {
	f := newUndoFixture(t, 1)
	f.expectExitCode(exitOK, "--once")
	f.killAtRequest("write", 1, "drop_before", "undo", f.readLatestRunID(), "--yes")
	config, err := os.ReadFile(filepath.Join(f.directory, "syncd.yaml"))
	f.requireNoError(err)
	f.writeFile("syncd.yaml", strings.Replace(string(config), "Phone: name", "Phone: id", 1))
	output, _ := f.newCommand("--once", "--json").Output()
	f.expectMatches(string(output), `"updated":1,`, `"queued":1,`)
}

func TestUndoSurvivesLostResponse(t *testing.T) {
	f := newUndoFixture(t, 3)
	f.expectExitCode(exitOK, "--once")
	var writeCount atomic.Int64
	f.requireNoError(f.org.SetFaults(salesforce.Faults{OnRequest: func(r salesforce.Request) salesforce.Fault {
		if r.Kind == "write" && writeCount.Add(1) == 1 {
			return salesforce.DropAfter
		}
		return ""
	}}))
	f.expectMatches(f.expectExitCode(exitOK, "undo", f.readLatestRunID(), "--yes"), " 3 restored")
	f.expectMatches(f.expectExitCode(exitOK, "changes", "accounts", "--key", "1"),
		`"phone1" -> "name1"\n.*"name1" -> "phone1"\n\z`)
	f.expectExitCode(exitOK, "--once", "--sweep")
	f.expectOriginalPhones(nil)
}

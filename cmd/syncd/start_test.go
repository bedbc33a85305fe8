package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	salesforce "syncd/internal/targets/salesforce/mock"
)

const threeJobConfig = `
connections:
  db: {url: "${DB_URL}"}
  crm: {type: salesforce, url: "${SF_URL}", client_id: syncd, client_secret: secret}
jobs:
  yearly:
    schedule: "@yearly"
    poll: {from: db, table: t}
    steps: [log: name]
  audit:
    after: yearly
    poll: {from: db, table: t}
    steps: [log: id]
  manual:
    poll: {from: db, table: t}
    on_complete: {webhook: "${WEBHOOK}"}
    steps:
      - commit: {to: crm, object: Account, key: Legacy_Id__c, fields: {Legacy_Id__c: id, Name: name}}
`

var invalidThreeJobConfig = strings.NewReplacer(
	"log: name", "log: nome", "log: id", "log: di", "Name: name", "Name: nome",
).Replace(threeJobConfig)

// newThreeJobFixture also returns the bodies that are posted to its webhook.
func newThreeJobFixture(t *testing.T) (*daemonFixture, *transcript) {
	f, posted := newDaemonFixture(t, salesforce.Options{}), &transcript{}
	db := dbtest.New(t, config.SQLite)
	db.MustExec(`CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'Acme')`)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted.add(string(body))
	}))
	t.Cleanup(hook.Close)
	f.env = append(f.env, "DB_URL="+db.URL, "WEBHOOK="+hook.URL)
	f.writeFile("syncd.yaml", threeJobConfig)
	return f, posted
}

// forEachStateBackend runs a test with the state in a directory, and on PostgreSQL.
func forEachStateBackend(t *testing.T, test func(f *daemonFixture, exists func() bool)) {
	t.Run("directory", func(t *testing.T) {
		f, _ := newThreeJobFixture(t)
		test(f, func() bool {
			_, err := os.Stat(filepath.Join(f.directory, "syncd-state"))
			return err == nil
		})
	})
	t.Run("postgres", func(t *testing.T) {
		f, _ := newThreeJobFixture(t)
		db := dbtest.New(t, config.Postgres)
		f.writeFile("syncd.yaml", "state: "+db.URLWithPassword()+threeJobConfig)
		test(f, func() (exists bool) {
			f.requireNoError(db.Get(&exists, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'syncd')`))
			return exists
		})
	})
}

func TestCheckAndDryRunCreateNoState(t *testing.T) {
	forEachStateBackend(t, func(f *daemonFixture, exists func() bool) {
		f.expectExitCode(0, "check")
		f.expectMatches(f.expectExitCode(0, "--once", "--dry-run"),
			`manual: dry run: 1 read, 0 unchanged; would create 1,`)
		if exists() {
			f.Fatal("there is a state before any run")
		}
		f.expectExitCode(0, "--once")
		if !exists() {
			f.Fatal("there is no state after a run")
		}
		f.expectMatches(f.expectExitCode(0, "--once", "--dry-run"), `manual: dry run: 1 read, 1 unchanged;`)
	})
}

func TestStatusGivesNextRunsWhileADaemonRuns(t *testing.T) {
	forEachStateBackend(t, func(f *daemonFixture, _ func() bool) {
		expectNextRuns := func() {
			f.expectMatches(f.expectExitCode(0, "status"),
				`next run +\d{4}-01-01 00:00:00 `, `next run +after yearly\n`, `next run +on request;`)
			f.expectMatches(f.expectExitCode(0, "status", "--json", "--job", "yearly"),
				`"daemon":true,"next_run":"\d{4}-01-01T`)
		}
		f.startDaemon()
		expectNextRuns()
		text, err := os.ReadFile(filepath.Join(f.directory, "syncd.yaml"))
		f.requireNoError(err)
		f.reloadConfig(string(text))
		expectNextRuns()

		f.requireNoError(f.process.Process.Kill())
		_ = f.process.Wait()
		f.waitUntil("status to miss the daemon", func() bool {
			return strings.Count(f.expectExitCode(0, "status"), "no daemon is running") == 3
		})
	})
}

func TestConfigErrorUnderOnceReachesTheWebhook(t *testing.T) {
	f, posted := newThreeJobFixture(t)
	f.writeFile("syncd.yaml", invalidThreeJobConfig)
	f.expectExitCode(2, "--once", "--dry-run")
	if posted.String() != "" {
		t.Errorf("a dry run posted %s", posted)
	}
	f.expectExitCode(2, "--once")
	f.expectExitCode(2, "--once")
	f.expectMatches(posted.String(), `\A\{"text":"manual is failing.*nome.*\n\z`)

	f.writeFile("syncd.yaml", threeJobConfig)
	f.expectExitCode(0, "--once")
	f.expectMatches(posted.String(), `manual has recovered`)
}

func TestARefusedStartReachesTheWebhookAndMakesNoJobDue(t *testing.T) {
	f, posted := newThreeJobFixture(t)
	f.writeFile("syncd.yaml", invalidThreeJobConfig)
	f.expectExitCode(2)
	f.expectMatches(posted.String(), `\A\{"text":"manual is failing.*the daemon did not start: .*nome.*\n\z`)

	// A daemon that starts runs each job whose last run failed.
	f.writeFile("syncd.yaml", threeJobConfig)
	status := f.expectExitCode(0, "status")
	if strings.Count(status, "no run has ended yet") != 3 {
		t.Errorf("the start counts as a run:\n%s", status)
	}
}

func TestBrokenJobStopsNeitherAStartNorAReload(t *testing.T) {
	f, _ := newThreeJobFixture(t)
	brokenConfig := strings.Replace(threeJobConfig, "log: name", "log: nome", 1) + "    schedule: '@every 1s'\n"
	f.writeFile("syncd.yaml", brokenConfig)
	f.startDaemon()
	f.waitUntil("the broken job's run", func() bool { return strings.Contains(f.readLog(), "status=error") })
	f.expectMatches(f.expectExitCode(0, "status", "--json", "--job", "yearly"), `"health":"failing"`, `nome`)

	f.reloadConfig("# The errors move by one line.\n" + brokenConfig)
	f.expectMatches(f.readLog(), `msg="config reloaded"`)
	f.reloadConfig(strings.Replace(brokenConfig, "log: id", "log: di", 1))
	f.expectMatches(f.readLog(), `msg="config not reloaded[^\n]*\\"di\\"`)
	f.waitUntil("the other job's write", func() bool { return f.org.Count("Account") == 1 })
	f.stopDaemon()
}

func TestTheDaemonStartsAndWarnsWhileTheDatabaseIsDown(t *testing.T) {
	f, posted := newThreeJobFixture(t)
	f.env = append(f.env, "DB_URL=mysql://sync@/erp?socket="+filepath.Join(f.directory, "none"))
	f.startDaemon()
	f.stopDaemon()
	f.expectMatches(f.readLog(), `level=WARN msg="job cannot run now.*job=yearly error=.*db`, `msg=ready`)
	if posted.String() != "" {
		t.Errorf("posted %s before any run", posted)
	}
}

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
)

const (
	// longCallTimeout leaves time for a new row to overtake a call with no response.
	longCallTimeout = 45 * time.Second

	blockedJobs = `jobs:
  accounts:
    schedule: '@every 2s'
    max_cleared: 'off'
    poll: {from: legacy, table: accounts, watermark: updated_at, overlap: %v, sweep: 'off'}
    steps:` + upsert + hubspotUpsert + `
  locked:
    schedule: '@every 2s'
    poll: {from: legacy, table: locked_contacts, watermark: id}
    steps:` + contactUpsert + `
  broken:
    schedule: '@every 2s'
    poll: {from: legacy, table: broken_contacts, watermark: id}
    steps:` + contactUpsert + `
`
	contactUpsert = `
      - commit: {to: salesforce, object: Contact, key: Legacy_Id__c, fields: {Legacy_Id__c: id, LastName: name}}`
)

// problemTexts has, for each job, a text that its problems must contain during the faults.
// A wait for a lock does not name its table until lock_timeout, but it delays the job before then.
var problemTexts = map[string]string{"accounts": "hubspot", "locked": "", "broken": "broken_contacts"}

// A blockingTest accumulates faults that could stall the job accounts. After each, a new
// row must reach Salesforce while all the faults last.
type blockingTest struct {
	*testing.T
	*fixture
	org                       *salesforceOrg
	firstTarget, secondTarget *outageTarget
	sourceProxy               *dbtest.Proxy
	daemons                   []*daemon
	random                    *rand.Rand
	lastRowID                 int
}

func TestBlockingFaults(t *testing.T) {
	roundCount, load := 1, intensity{rowCount: 8000, changeRate: 100, minimums: counts{changes: 10_000}}
	switch os.Getenv("SYNCD_SOAK") {
	case "":
		t.Skip("detecting these faults takes minutes; set SYNCD_SOAK=short")
	case "full":
		roundCount, load.rowCount = 2, 20_000
	}
	t.Parallel()
	var running sync.WaitGroup
	for name, hostCount := range map[string]int{"one-host": 1, "three-hosts": 3} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) { newBlockingTest(t, hostCount).run(roundCount, load) })
		})
	}
	running.Wait()
}

// newBlockingTest gives one host a MySQL source and a SQLite state, and several hosts PostgreSQL for both.
func newBlockingTest(t *testing.T, hostCount int) *blockingTest {
	seed, engine := readSeed(t), config.MySQL
	if hostCount > 1 {
		engine = config.Postgres
	}
	server, state := dbtest.StartPrivate(t, engine, dbtest.Options{}), t.TempDir()+"/state"
	if hostCount > 1 {
		state = server.New(t).URLWithPassword()
	}
	b := &blockingTest{T: t, fixture: &fixture{counters: &counters{}}, random: newRand(seed, "fill")}
	b.table = newTable(t, server.New(t), scenario{}, b.counters)
	b.execute(`CREATE TABLE locked_contacts (id INT PRIMARY KEY, name VARCHAR(80));
		CREATE TABLE broken_contacts (id INT PRIMARY KEY, name VARCHAR(80))`)
	b.sourceProxy = dbtest.StartProxy(t, b.table.db.URL)
	b.org = newSalesforce(t, seed).(*salesforceOrg)
	b.firstTarget, b.secondTarget = &outageTarget{target: b.org}, &outageTarget{target: newHubSpot(t, seed)}
	b.firstTarget.restore()
	b.secondTarget.restore()
	b.targets = []target{b.firstTarget, b.secondTarget}
	for range hostCount {
		d := newDaemon(t, b.counters)
		connections := d.renderConnections(t, state, b.sourceProxy.URL, b.targets, longCallTimeout)
		d.writeConfig(t, connections+fmt.Sprintf(blockedJobs, overlap))
		b.daemons = append(b.daemons, d)
	}
	return b
}

func (b *blockingTest) run(roundCount int, load intensity) {
	b.table.populate(b.T, load.rowCount, b.random)
	for _, target := range b.targets {
		target.enableFaults(b.T)
	}
	ctx, cancel := context.WithCancel(b.Context())
	var writerGroup sync.WaitGroup
	defer writerGroup.Wait()
	defer cancel()
	writerGroup.Go(func() { b.table.runWriters(ctx, load, readSeed(b.T)) })
	b.runBackfill(load.rowCount)
	var crashingIDs []string
	for round := range roundCount {
		crashingIDs = append(crashingIDs, b.runRound(round))
	}
	cancel()
	writerGroup.Wait()
	for _, target := range b.targets {
		target.disableFaults(b.T)
	}

	d := b.daemons[0]
	d.waitForHealth(b.T, map[string][]string{"accounts": {"REJECTS"}})
	d.verifyRejects(b.T, crashingIDs)
	b.execute(buildUpdate(b.random, newNote(b.random), buildIDCondition(crashingIDs)))
	b.waitForConvergence(b.T, recordPerRow, recordPerRow)
	d.waitForHealth(b.T, nil)
	for _, d := range b.daemons {
		if err := d.stop(syscall.SIGTERM); err != nil {
			b.Errorf("a daemon failed after SIGTERM: %v", err)
		}
	}
	b.Log(b.counters.snapshot())
	b.verifyTargets(b.T, recordPerRow)
}

// runBackfill starts the daemons against a slow target. A new row must overtake the rowCount initial ones.
func (b *blockingTest) runBackfill(rowCount int) {
	b.firstTarget.isSlow.Store(true)
	defer b.firstTarget.isSlow.Store(false)
	for _, d := range b.daemons {
		d.start(b.T)
	}
	b.waitForCondition("the backfill to begin", func() bool { return b.org.Count("Account") > 0 })
	b.verifyDelivery("a backlog")
	if b.org.Count("Account") >= rowCount {
		b.Errorf("a new row arrived only after %d others", rowCount)
	}
}

// runRound injects and then ends every other fault. It returns the id of the row that always gets a 500.
func (b *blockingTest) runRound(round int) (crashingID string) {
	unlockTable := b.lockTable("locked_contacts")
	b.execute("ALTER TABLE broken_contacts RENAME TO renamed_contacts")
	b.verifyDelivery("a locked and a missing table")
	b.secondTarget.isDown.Store(true)
	b.verifyDelivery("an outage of the second target")
	crashingID = b.insertRow(crashingNote)
	b.verifyDelivery("a record that always gets a 500")
	b.firstTarget.ignoresNextWrite.Store(true)
	b.waitForCondition("a write to ignore", b.firstTarget.isIgnoringWrite.Load)
	b.verifyDelivery("a call with no response")
	if !b.firstTarget.isIgnoringWrite.Load() {
		b.Error("a new row waited until the call with no response had timed out")
	}
	b.sourceProxy.Silence()
	b.verifyDelivery("silent database connections")
	b.daemons[0].waitForStatus(b.T, "every job to report its fault", func(s jobStatus) bool {
		return s.Health != "healthy" && strings.Contains(fmt.Sprint(s.Problems), problemTexts[s.Name])
	})

	killed := b.daemons[round%len(b.daemons)]
	_ = killed.stop(syscall.SIGKILL)
	b.counters.add(kills, 1)
	killed.start(b.T)
	unlockTable()
	b.secondTarget.restore()
	b.execute(fmt.Sprintf(`ALTER TABLE renamed_contacts RENAME TO broken_contacts;
		INSERT INTO locked_contacts VALUES (%d, 'Locked'); INSERT INTO broken_contacts VALUES (%d, 'Broken')`,
		2*round+1, 2*round+2))
	b.waitForCondition("the other jobs to recover", func() bool { return b.org.Count("Contact") == 2*round+2 })
	return crashingID
}

// verifyDelivery inserts a row, and waits until Salesforce has it.
func (b *blockingTest) verifyDelivery(faultName string) {
	b.Helper()
	id := b.insertRow(newNote(b.random))
	b.waitForCondition("a new row despite "+faultName, func() bool {
		return len(b.org.Find("Account", "Legacy_Id__c", id)) > 0
	})
}

func (b *blockingTest) waitForCondition(description string, isMet func() bool) {
	b.Helper()
	waitUntil(b.T, description, func() error {
		if !isMet() {
			return errors.New("timeout")
		}
		return nil
	})
}

// insertRow inserts a row with a negative id, which no writer updates.
func (b *blockingTest) insertRow(note string) (id string) {
	b.lastRowID--
	id = fmt.Sprint(b.lastRowID)
	b.execute(fmt.Sprintf("INSERT INTO accounts (id, name, note, origin) VALUES (%s, 'Row %[1]s', '%s', -1)", id, note))
	return id
}

// lockTable blocks all reads of a table until unlock is called.
func (b *blockingTest) lockTable(name string) (unlock func()) {
	lock, release := "LOCK TABLES "+name+" WRITE", "UNLOCK TABLES"
	if b.table.db.Type == config.Postgres {
		lock, release = "BEGIN; LOCK TABLE "+name, "ROLLBACK"
	}
	conn, err := b.table.db.Conn(b.Context())
	if err == nil {
		_, err = conn.ExecContext(b.Context(), lock)
	}
	if err != nil {
		b.Fatal(err)
	}
	unlock = sync.OnceFunc(func() {
		_, err := conn.ExecContext(context.Background(), release)
		if err := errors.Join(err, conn.Close()); err != nil {
			b.Error(err)
		}
	})
	b.Cleanup(unlock)
	return unlock
}

func (b *blockingTest) execute(statements string) {
	b.Helper()
	if _, err := b.table.db.Exec(statements); err != nil {
		b.Fatal(err)
	}
}

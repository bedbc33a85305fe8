package soak

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
)

const (
	// rowMarker is the prefix of every note. The proxies count it to find rows in the traffic.
	rowMarker = "note~"
	// rolledBackNote is written only by transactions that roll back.
	rolledBackNote = rowMarker + "rolled back"
	// Salesforce rejects a record with invalidNote, and an outageTarget responds 500 to any with crashingNote.
	invalidNote, crashingNote = rowMarker + "invalid", rowMarker + "crashing"
	// renameSuffix is what a rename appends to a name.
	renameSuffix = "+"

	writerCount = 4
	// hotDuration is short because only a row's last change is verified: the more rows
	// receive their last change during the faults, the more losses the test can detect.
	hotDuration = 500 * time.Millisecond
)

// A table is the source table accounts, and the simulated application that writes it.
type table struct {
	db                         *dbtest.Database
	counters                   *counters
	allowsRenames, hasOperator bool
	// editCount is the number of edits of the mapping, which determines the Site of each row.
	editCount int
	// The short transactions pause while writing is locked, and the server is not restarted while availability is.
	writing      sync.RWMutex
	availability sync.Mutex

	// An origin numbers an INSERT statement, and is stored in the rows that it inserts.
	rowCount, nameCount, originCount atomic.Int64
	// hotOrigin selects the rows that all writers keep updating; hotSince is when it was set, in Unix nanoseconds.
	hotOrigin, hotSince atomic.Int64
	// recentOrigins select rows that may be updated while their first version is in flight.
	recentOrigins [24]atomic.Int64
	lastError     atomic.Value
}

func newTable(t *testing.T, db *dbtest.Database, s scenario, counters *counters) *table {
	id, timestampType := "BIGINT AUTO_INCREMENT", "DATETIME"
	if db.Type == config.Postgres {
		id, timestampType = "BIGSERIAL", "TIMESTAMPTZ"
	}
	digits := 6
	if s.hasWholeSeconds {
		digits = 0
	}
	_, err := db.Exec(fmt.Sprintf(`
		CREATE TABLE accounts (
			id %s PRIMARY KEY, name VARCHAR(80) NOT NULL, city VARCHAR(40), note VARCHAR(80) NOT NULL,
			revision INT NOT NULL DEFAULT 1, active INT NOT NULL DEFAULT 1, origin BIGINT NOT NULL,
			updated_at %s(%d) NOT NULL DEFAULT CURRENT_TIMESTAMP(%[3]d));
		CREATE INDEX by_origin ON accounts (origin);
		CREATE INDEX by_stamp ON accounts (updated_at)`, id, timestampType, digits))
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxIdleConns(writerCount + 1)
	return &table{db: db, counters: counters, allowsRenames: s.allowsRenames, hasOperator: s.hasOperator}
}

// listAccounts returns the rows that the job selects.
func (tb *table) listAccounts(t *testing.T) []account {
	t.Helper()
	var rows []account
	const query = "SELECT id, name, COALESCE(city, '') AS city, note, revision FROM accounts WHERE active = 1"
	if err := tb.db.Select(&rows, query); err != nil {
		t.Fatal(err)
	}
	if tb.hasOperator {
		for i, row := range rows {
			rows[i].Site = computeSite(row.ID, tb.editCount)
		}
	}
	return rows
}

// populate inserts rowCount rows with unique names.
func (tb *table) populate(t *testing.T, rowCount int, random *rand.Rand) {
	for ; rowCount > 0; rowCount -= 1000 {
		statement := tb.buildInsert(random, tb.originCount.Add(1), min(rowCount, 1000), newNote(random), tb.newName)
		if _, err := tb.db.Exec(statement); err != nil {
			t.Fatal(err)
		}
	}
}

// runWriters changes rows until ctx ends. Once the minimum of changes is reached it quarters
// the rate; otherwise, on a loaded machine, the backlog would grow faster than syncd can send.
func (tb *table) runWriters(ctx context.Context, load intensity, seed uint64) {
	var writerGroup sync.WaitGroup
	for i := range writerCount {
		writerGroup.Go(func() {
			random, due := newRand(seed, fmt.Sprint("writer", i)), time.Now()
			for sleepUnlessDone(ctx, time.Until(due)) {
				tb.writing.RLock()
				changeCount, rate := tb.runShortTransaction(random), load.changeRate
				tb.writing.RUnlock()
				// A pause is not made up for.
				due = slices.MaxFunc([]time.Time{due, time.Now().Add(-time.Second)}, time.Time.Compare)
				if tb.counters.snapshot()[changes] > load.minimums[changes] {
					rate /= 4
				}
				due = due.Add(time.Second * time.Duration(writerCount*max(changeCount, 5)) / time.Duration(rate))
			}
		})
	}
	// The pauses let the watermark advance to just before the next long transaction.
	random := newRand(seed, "slow writer")
	for sleepUnlessDone(ctx, randomDuration(random, overlap, 3*overlap)) {
		tb.runLongTransaction(random)
	}
	writerGroup.Wait()
}

// runShortTransaction runs one random insert, update or rollback, and returns the number of committed changes.
func (tb *table) runShortTransaction(random *rand.Rand) (changeCount int) {
	if tb.hasOperator && random.IntN(4) == 0 {
		return tb.removeOrInvalidateRows(random)
	}
	percentile := random.IntN(100)
	switch {
	case percentile < 40:
		origin := tb.originCount.Add(1)
		statement := tb.buildInsert(random, origin, 1+random.IntN(30), newNote(random), tb.pickNewOrRecentName)
		changeCount = tb.runTransaction(0, commit, statement)
		tb.recentOrigins[origin%int64(len(tb.recentOrigins))].Store(origin)
		now := time.Now().UnixNano()
		if changeCount > 0 && now-tb.hotSince.Load() > int64(hotDuration) {
			tb.hotSince.Store(now)
			tb.hotOrigin.Store(origin)
		}
		return changeCount
	case percentile < 58:
		origin := tb.recentOrigins[random.IntN(len(tb.recentOrigins))].Load()
		statement := buildUpdate(random, newNote(random), fmt.Sprint("origin = ", origin))
		if tb.allowsRenames {
			statement = strings.Replace(statement, "SET ", "SET name = CONCAT(name, '"+renameSuffix+"'), ", 1)
		}
		return tb.runTransaction(0, commit, statement)
	case percentile < 72:
		condition := fmt.Sprint("origin = ", tb.hotOrigin.Load())
		return tb.runTransaction(0, commit, buildUpdate(random, newNote(random), condition))
	case percentile < 88:
		condition := tb.buildRandomIDCondition(random, 1+random.IntN(30))
		return tb.runTransaction(0, commit, buildUpdate(random, newNote(random), condition))
	case percentile < 92:
		return tb.runTransaction(randomDuration(random, 0, overlap), commit,
			tb.buildInsert(random, tb.originCount.Add(1), 5, newNote(random), tb.newName))
	default:
		return tb.runTransaction(randomDuration(random, 0, overlap/5), rollBack,
			tb.buildInsert(random, tb.originCount.Add(1), 3, rolledBackNote, tb.newName),
			buildUpdate(random, rolledBackNote, tb.buildRandomIDCondition(random, 3)))
	}
}

// removeOrInvalidateRows deletes or excludes some rows, or gives them invalidNote. Half of
// the time they are recent rows, which may be queued or in flight.
func (tb *table) removeOrInvalidateRows(random *rand.Rand) (changeCount int) {
	condition := tb.buildRandomIDCondition(random, 5)
	if random.IntN(2) == 0 {
		origin := tb.recentOrigins[random.IntN(len(tb.recentOrigins))].Load()
		condition = fmt.Sprintf("origin = %d AND id %% 3 = %d", origin, random.IntN(3))
	}
	// An excluded row is never deleted, because its queued record could then be sent.
	condition += " AND active = 1"
	switch random.IntN(3) {
	case 0:
		changeCount = tb.runTransaction(0, commit, "DELETE FROM accounts WHERE "+condition)
		tb.counters.add(deletedRows, changeCount)
	case 1:
		changeCount = tb.runTransaction(0, commit, buildActivation(false, condition))
		tb.counters.add(excludedRows, changeCount)
	default:
		changeCount = tb.runTransaction(0, commit, buildUpdate(random, invalidNote, condition))
	}
	return changeCount
}

// runLongTransaction commits rows long after newer ones have been polled. Their names
// are unique, or a row with the same name would hide their loss.
func (tb *table) runLongTransaction(random *rand.Rand) {
	newUniqueName := func(random *rand.Rand) string { return fmt.Sprintf("Slow %x", random.Uint64()) }
	statements := []string{
		tb.buildInsert(random, tb.originCount.Add(1), 10, newNote(random), newUniqueName),
		buildUpdate(random, newNote(random), tb.buildRandomIDCondition(random, 3)),
	}
	if tb.runTransaction(randomDuration(random, 7*overlap, 11*overlap), commit, statements...) > 0 {
		tb.counters.add(longTransactions, 1)
	}
}

type transactionEnd bool

const commit, rollBack transactionEnd = true, false

// runTransaction executes statements, keeps the transaction open for holdTime, and returns the number
// of changes known to be committed. Deadlocks and restarts are expected, so an error is only stored.
func (tb *table) runTransaction(holdTime time.Duration, end transactionEnd, statements ...string) int {
	recordError := func(err error) int {
		tb.lastError.Store(err.Error())
		return 0
	}
	tx, err := tb.db.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return recordError(err)
	}
	defer func() { _ = tx.Rollback() }()
	changeCount := 0
	for _, statement := range statements {
		result, err := tx.Exec(statement)
		if err != nil {
			return recordError(err)
		}
		n, _ := result.RowsAffected()
		changeCount += int(n)
	}
	time.Sleep(holdTime)
	if end == rollBack {
		tb.counters.add(rollbacks, 1)
		return 0
	}
	if err := tx.Commit(); err != nil {
		return recordError(err)
	}
	tb.counters.add(changes, changeCount)
	return changeCount
}

func (tb *table) buildInsert(
	random *rand.Rand, origin int64, rowCount int, note string, pickName func(*rand.Rand) string,
) string {
	tb.rowCount.Add(int64(rowCount))
	values := make([]string, rowCount)
	for i := range values {
		values[i] = fmt.Sprintf("('%s', %s, '%s', %d)", pickName(random), pickCity(random), note, origin)
	}
	return "INSERT INTO accounts (name, city, note, origin) VALUES " + strings.Join(values, ", ")
}

func buildUpdate(random *rand.Rand, note, where string) string {
	return fmt.Sprintf("UPDATE accounts SET revision = revision + 1, city = %s, note = '%s', "+
		"updated_at = CURRENT_TIMESTAMP(6) WHERE %s", pickCity(random), note, where)
}

// buildActivation returns a statement that makes rows enter or leave the job's where.
func buildActivation(isActive bool, where string) string {
	active := 0
	if isActive {
		active = 1
	}
	return fmt.Sprintf("UPDATE accounts SET active = %d, updated_at = CURRENT_TIMESTAMP(6) WHERE %s", active, where)
}

func (tb *table) buildRandomIDCondition(random *rand.Rand, rowCount int) string {
	ids := make([]string, rowCount)
	for i := range ids {
		ids[i] = fmt.Sprint(1 + random.Int64N(tb.rowCount.Load()))
	}
	return buildIDCondition(ids)
}

// buildIDCondition is valid SQL even if ids is empty.
func buildIDCondition(ids []string) string {
	return "id IN (" + cmp.Or(strings.Join(ids, ", "), "NULL") + ")"
}

func (tb *table) newName(*rand.Rand) string { return formatName(tb.nameCount.Add(1)) }

// pickNewOrRecentName repeats, two times in five, a name so recent that its first
// row may be in the same batch, in flight, or in doubt.
func (tb *table) pickNewOrRecentName(random *rand.Rand) string {
	if random.IntN(5) < 3 {
		return tb.newName(random)
	}
	window := []int64{5, 100, 1000}[random.IntN(3)]
	repeated := formatName(max(1, tb.nameCount.Load()-random.Int64N(window)))
	return []string{repeated, strings.ToUpper(repeated), strings.ToLower(repeated)}[random.IntN(3)]
}

func formatName(n int64) string { return fmt.Sprint("Müller & Sons ", n) }

func newNote(random *rand.Rand) string { return fmt.Sprintf("%s%x", rowMarker, random.Uint32()) }

// pickCity clears the city so often that the jobs need max_cleared: off.
func pickCity(random *rand.Rand) string {
	return []string{"NULL", "'Oslo'", "'São Paulo'", "'L''Aquila'", `'Paris, "TX"'`}[random.IntN(5)]
}

package database_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/database"
	"syncd/internal/dbtest"
	"syncd/internal/fault"
	"syncd/internal/liveness"
	"syncd/internal/record"
)

const livenessInterval = 150 * time.Millisecond

var constantColumn = []database.Column{database.NewConditionColumn(database.AlwaysTrue)}

func openSupervised(t *testing.T, location string, keys ...string) *database.DB {
	db := must(database.Open(parseConnection(t, location, keys...)))
	db.SetLivenessInterval(livenessInterval)
	t.Cleanup(func() { db.Close() })
	return db
}

// countRows reads every row of from in a new session.
func countRows(t *testing.T, db *database.DB, from string) (rowCount int, err error) {
	session, err := db.OpenSession(t.Context())
	if err != nil {
		return 0, err
	}
	defer session.Close()
	err = session.Read(t.Context(), constantColumn, database.Select{From: from}, func(record.Row) error {
		rowCount++
		return nil
	})
	return rowCount, err
}

func expectSilent(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, liveness.ErrSilent) || strings.Count(err.Error(), `connection "db"`) != 1 {
		t.Errorf("actual %v, expected ErrSilent with the connection's name", err)
	}
}

// runOnEachRoute runs test on MySQL, on PostgreSQL and, if withPooler is true, through PgBouncer. Each has a table t
// of one row. The subtests mostly wait, so they run at once whatever the value of -parallel.
func runOnEachRoute(t *testing.T, withPooler bool, test func(*testing.T, *dbtest.Database)) {
	t.Parallel()
	var subtests sync.WaitGroup
	defer subtests.Wait()
	start := func(name string, create func(*testing.T) *dbtest.Database) {
		subtests.Go(func() {
			t.Run(name, func(t *testing.T) {
				admin := create(t)
				admin.MustExec("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
				test(t, admin)
			})
		})
	}
	for _, engine := range serverTypes {
		start(string(engine), func(t *testing.T) *dbtest.Database { return dbtest.New(t, engine) })
	}
	if withPooler {
		start("pgbouncer", func(t *testing.T) *dbtest.Database {
			return dbtest.StartPrivate(t, config.Postgres, dbtest.Options{PgBouncer: true}).New(t)
		})
	}
}

func TestOnlySilentConnectionsAreClosed(t *testing.T) {
	runOnEachRoute(t, true, func(t *testing.T, admin *dbtest.Database) {
		proxy := dbtest.StartProxy(t, admin.ReaderURL)
		db := openSupervised(t, proxy.URL)
		first, second := must(db.OpenSession(t.Context())), must(db.OpenSession(t.Context()))
		first.Close()
		second.Close()
		proxy.Silence()
		_, err := countRows(t, db, "t")
		expectSilent(t, err)
		must(countRows(t, db, "t")) // The other idle connection has been discarded.

		// With max_connections: 1, the probe needs a connection beyond the limit.
		db = openSupervised(t, proxy.URL, "max_connections: 1")
		sleep, series := "SLEEP", "information_schema.collations a, information_schema.collations b"
		if admin.Type == config.Postgres {
			sleep, series = "pg_sleep", "generate_series(1, 50000) n"
		}
		must(countRows(t, db, db.FormatSubquery(fmt.Sprintf("SELECT %s(0.6) AS n FROM t LIMIT 1", sleep))))

		if admin.Version.Before(dbtest.PostgreSQL, 10, 0) {
			return // It does not show a wait for the network, so the rest would take an hour.
		}

		// The server blocks on sending rows, and still lists the statement.
		session := must(db.OpenSession(t.Context()))
		defer session.Close()
		query := database.Select{From: db.FormatSubquery("SELECT REPEAT('x', 5000) AS wide FROM " + series)}
		columns := must(session.Describe(t.Context(), query))
		proxy.SilenceAfter("xxxxxxxx")
		expectSilent(t, session.Read(t.Context(), columns, query, func(record.Row) error { return nil }))
	})
}

func TestProbeFreesAConnectionAtTheServersLimit(t *testing.T) {
	runOnEachRoute(t, false, func(t *testing.T, admin *dbtest.Database) {
		proxy := dbtest.StartProxy(t, createLimitedUser(admin, 2))
		db := openSupervised(t, proxy.URL)
		silent := must(db.OpenSession(t.Context()))
		defer silent.Close()
		proxy.Silence()
		must(countRows(t, db, "t")) // This leaves an idle connection.
		_, err := silent.Now(t.Context())
		expectSilent(t, err)
		if err != nil && !strings.Contains(err.Error(), "the server is not executing") {
			t.Errorf("actual %v, expected the verdict NotExecuting", err)
		}
	})
}

func TestSilentWriteIsIndeterminateOnlyAtCommit(t *testing.T) {
	runOnEachRoute(t, false, func(t *testing.T, admin *dbtest.Database) {
		proxy := dbtest.StartProxy(t, admin.URL)
		db := openSupervised(t, proxy.URL)
		session := must(db.OpenSession(t.Context()))
		table := must(session.DescribeTable(t.Context(), "t"))
		session.Close()
		for trigger, class := range map[string]fault.Class{
			"INSERT": fault.Transient, "*/ COMMIT": fault.Indeterminate,
		} {
			err := db.RunTransaction(t.Context(), table, func(tx *database.Tx) error {
				proxy.SilenceAfter(trigger)
				_, _, err := tx.Insert(t.Context(), table.Columns, []record.Row{{record.IntValue(1)}}, nil)
				return err
			})
			if !fault.Is(err, class) || !strings.Contains(err.Error(), `connection "db": no response`) {
				t.Errorf("silence after %s gave %v, expected the class %d", trigger, err, class)
			}
		}
	})
}

func TestLockedTableDelaysNoOtherRead(t *testing.T) {
	runOnEachRoute(t, false, func(t *testing.T, admin *dbtest.Database) {
		admin.MustExec("CREATE TABLE other (n INT)")
		lock, unlock := "LOCK TABLES t WRITE", "UNLOCK TABLES"
		if admin.Type == config.Postgres {
			lock, unlock = "BEGIN; LOCK TABLE t", "ROLLBACK"
		}
		holder := must(admin.Conn(t.Context()))
		defer holder.Close()
		must(holder.ExecContext(t.Context(), lock))

		db := openSupervised(t, admin.ReaderURL, "max_connections: 1")
		session := must(db.OpenSession(t.Context()))
		result := make(chan error)
		go func() {
			defer session.Close()
			_, err := session.Describe(t.Context(), database.Select{From: "t"})
			result <- err
		}()
		_, err := countRows(t, openSupervised(t, admin.ReaderURL, "lock_timeout: 1s"), "t")
		const expected = `connection "db": table t was locked for longer than lock_timeout (1s); end the`
		if !fault.Is(db.ClassifyError(err), fault.LockConflict) || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("actual %v, expected %s", err, expected)
		}

		must(countRows(t, db, "other"))
		must(holder.ExecContext(t.Context(), unlock))
		if err := <-result; err != nil {
			t.Errorf("the read that waited for the lock failed: %v", err)
		}
	})
}

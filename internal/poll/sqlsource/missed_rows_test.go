package sqlsource_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/poll"
)

// Each test here reproduces one way in which pollers lose rows. Those that hold a
// transaction open are not parallel, as a whole MySQL server sees it.

var servers = []config.ConnectionType{config.MySQL, config.Postgres}

func TestTiesSurviveARestart(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.expectChanged("1", "2", "3")
		f.execSQL("INSERT INTO t SELECT n + 10, 'tie', '2021-01-01 10:00:00' FROM " + formatSeries(500))
		f.onAdd = func(n int) error {
			if n == 250 {
				return errSinkFull
			}
			return nil
		}
		if err := f.loadOnce(f.Context()); err == nil || f.saveCount > 0 {
			f.Fatalf("an unfinished read gave %v and saved %d times", err, f.saveCount)
		}
		f.onAdd = nil
		f.requireNoError(f.loadOnce(f.Context()))
		if len(f.known) != 503 {
			f.Errorf("%d rows arrived", len(f.known))
		}
	})
}

func TestLaterWriteInTheSameTick(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, day DATE)", "INSERT INTO t VALUES (1, CURRENT_DATE)")
		f.spec.Watermark = newTexts("day")
		f.expectChanged("1")
		time.Sleep(200 * time.Millisecond)
		f.expectChanged()
		f.execSQL("INSERT INTO t VALUES (2, CURRENT_DATE)")
		f.expectChanged("2")
	})
}

func TestLateCommit(t *testing.T) {
	runScenario := func(f *fixture, column string) {
		f.createTable(threeOldRows)
		f.spec.Watermark = newTexts(column)
		f.expectChanged("1", "2", "3")
		slow := f.beginTransaction("INSERT INTO t VALUES (4, 'slow', NOW())")
		f.execSQL("INSERT INTO t VALUES (5, 'quick', NOW())")
		f.expectChanged("5")
		f.pollAfterTick()
		f.requireNoError(slow.Commit())
		f.expectChanged("4")
	}
	for _, column := range []string{"at", "id"} {
		t.Run(column, func(t *testing.T) {
			forEachEngine(t, func(f *fixture) {
				// For a query, the list of open transactions is the only evidence.
				f.spec.Table, f.spec.Query, f.spec.Key = config.Text{}, newText("SELECT * FROM t", 3), newTexts("id")
				runScenario(f, column)
			}, servers...)
		})
	}
	t.Run("select only", func(t *testing.T) {
		forEachEngine(t, func(f *fixture) {
			f.connect(func(c *config.Connection) { c.URL = f.admin.ReaderURL })
			f.spec.Sweep = time.Hour // Without sweeps, MySQL would count as a replica.
			runScenario(f, "at")
			f.pollUntilCommitted()
		}, config.MySQL)
	})
}

func TestTransactionOpenAtFirstLoad(t *testing.T) {
	forEachEngine(t, func(f *fixture) {
		f.connect(func(c *config.Connection) { c.URL = f.admin.ReaderURL })
		f.createTable(threeOldRows)
		slow := f.beginTransaction("INSERT INTO t VALUES (4, 'slow', '2020-01-02 12:00:00')")
		f.expectChanged("1", "2", "3")
		f.requireNoError(slow.Commit())
		f.expectChanged("4")
	}, config.MySQL)
}

// A statement gets its NOW() when it begins, but is listed as a transaction only
// once it reaches the table.
func TestTimestampOlderThanItsTransaction(t *testing.T) {
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.execSQL("CREATE TABLE gate (id INT)", "INSERT INTO gate VALUES (4)")
		f.expectChanged("1", "2", "3")
		holder, err := f.admin.Connx(f.Context())
		f.requireNoError(err)
		defer holder.Close()
		_, err = holder.ExecContext(f.Context(), "LOCK TABLES gate WRITE")
		f.requireNoError(err)
		slow, inserted := f.beginTransaction("DO 0"), make(chan error)
		go func() {
			_, err := slow.Exec("INSERT INTO t SELECT id, 'slow', NOW() FROM gate")
			inserted <- err
		}()
		for waiting := 0; waiting == 0; {
			f.requireNoError(f.admin.Get(&waiting,
				"SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'INSERT%'"))
		}
		f.execSQL("INSERT INTO t VALUES (5, 'quick', NOW())")
		f.expectChanged("5")
		f.pollAfterTick()

		time.Sleep(time.Second)
		_, err = holder.ExecContext(f.Context(), "UNLOCK TABLES")
		f.requireNoError(err)
		f.requireNoError(<-inserted)
		f.expectChanged()
		f.requireNoError(slow.Commit())
		f.expectChanged("4")
	}, config.MySQL)
}

func TestStaleTransactionListDelaysTheWatermark(t *testing.T) {
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.expectChanged("1", "2", "3")
		ctx, stop := context.WithCancel(f.Context())
		var monitors sync.WaitGroup
		for range 2 {
			monitors.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
					_, _ = f.admin.Exec("SELECT COUNT(*) FROM information_schema.innodb_trx")
				}
			})
		}
		defer monitors.Wait()
		defer stop()
		time.Sleep(200 * time.Millisecond)
		// This transaction has written nothing yet, so only the list can show it.
		slow := f.beginTransaction("SELECT NOW() INTO @began FROM t LIMIT 1")
		f.execSQL("INSERT INTO t VALUES (5, 'quick', NOW())")
		f.expectChanged("5")
		f.pollAfterTick()
		_, err := slow.Exec("INSERT INTO t VALUES (4, 'slow', @began)")
		f.requireNoError(err)
		f.requireNoError(slow.Commit())
		stop()
		f.expectChanged("4")
	}, config.MySQL)
}

func TestIdleTransactionDelaysTheWatermarkForOneSweepAtMost(t *testing.T) {
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.spec.Sweep = time.Second
		f.beginTransaction("INSERT INTO t VALUES (4, 'forgotten', '2020-01-02 12:00:00')")
		f.expectChanged("1", "2", "3")
		f.pollUntilCommitted()
	}, servers...)
}

func TestFutureTimestampDoesNotAdvanceTheWatermark(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows + ", (4, 'typo', '2099-01-01 10:00:00')")
		f.expectChanged("1", "2", "3", "4")
		f.pollUntilCommitted()
		f.execSQL("INSERT INTO t VALUES (5, 'e', NOW())")
		f.expectChanged("5")
	})
}

func TestNullTimestampsAreReread(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.expectChanged("1", "2", "3")
		f.pollUntilCommitted()
		f.execSQL("INSERT INTO t VALUES (4, 'd', NULL)")
		f.expectChanged("4")
		f.execSQL("UPDATE t SET name = 'x' WHERE id = 4")
		f.expectChanged("4")
	})
}

func TestZeroTimestampsAreReread(t *testing.T) {
	t.Parallel()
	for _, columnType := range []string{"DATE", "DATETIME", "TIMESTAMP"} {
		t.Run(columnType, func(t *testing.T) {
			forEachEngine(t, func(f *fixture) {
				f.connectInZone("America/Chicago")
				f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, at "+columnType+" NULL, KEY (at))",
					"INSERT INTO t VALUES (1, '2020-01-01')")
				f.spec.Watermark = newTexts("at")
				f.expectChanged("1")
				f.pollUntilCommitted()
				f.execSQL("INSERT IGNORE INTO t VALUES (2, '0000-00-00')")
				f.expectChanged("2")
				f.expectReadCount(1)
			}, config.MySQL)
		})
	}
}

func TestWatermarkIsNotRounded(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP(6) NULL)",
			"INSERT INTO t VALUES (1, '2020-01-01 10:00:00.999998')")
		f.spec.Watermark = newTexts("at")
		f.expectChanged("1")
		f.pollUntilCommitted()
		f.execSQL("INSERT INTO t VALUES (2, '2020-01-01 10:00:00.999999')")
		f.expectChanged("2")
		f.expectReadCount(1)
	}, servers...)
}

// New York's clocks showed 01:50, then 01:10 twenty minutes later. The rule for
// zone-less columns, which needs the clock itself to go back, is tested in package watermark.
func TestRepeatedHour(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		columnType := map[config.ConnectionType]string{
			config.MySQL: "TIMESTAMP NULL", config.Postgres: "TIMESTAMPTZ",
		}[f.admin.Type]
		f.connectInZone("America/New_York")
		f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, at "+columnType+")",
			"INSERT INTO t VALUES (1, '2024-11-03 05:50:00')")
		f.spec.Watermark = newTexts("at")
		f.expectChanged("1")
		f.pollUntilCommitted()
		f.execSQL("INSERT INTO t VALUES (2, '2024-11-03 06:10:00')")
		f.expectChanged("2")
		actual := f.known["1"] + " " + f.known["2"]
		if actual != "1,2024-11-03T01:50:00-04:00 2,2024-11-03T01:10:00-05:00" {
			f.Errorf("read %s", actual)
		}
	}, servers...)
}

func TestKeysAreComparedOnlyByTheServer(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		// The collation puts these letters in another order than their bytes.
		f.execSQL("CREATE TABLE t (id VARCHAR(12) CHARACTER SET latin1 COLLATE latin1_german1_ci PRIMARY KEY)",
			"INSERT INTO t SELECT CONCAT(ELT(n % 4 + 1, 'a', 'B', 'Ü', 'v'), n) FROM "+formatSeries(70_000))
		f.requireNoError(f.loadOnce(f.Context()))
		f.expectReadCount(70_000)
		if len(f.known) != 70_000 || f.saveCount != 2 {
			f.Errorf("%d distinct rows in %d ranges", len(f.known), f.saveCount)
		}
	}, config.MySQL)
}

func TestSweepFindsWhatNoTimestampShows(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.expectChanged("1", "2", "3")
		f.pollUntilCommitted()
		f.execSQL("INSERT INTO t VALUES (4, 'backdated', '2019-01-01 10:00:00')",
			"UPDATE t SET name = 'x' WHERE id = 2", "DELETE FROM t WHERE id = 1")
		f.expectChanged()
		f.spec.Sweep = time.Millisecond
		f.expectChanged("2", "4")
		f.expectScopes(poll.Sweep)
		f.expectReadCount(3)
	})
}

func TestRestoredBackup(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.spec.Watermark = newTexts("id")
		f.expectChanged("1", "2", "3")
		f.pollUntilCommitted()
		f.execSQL("DELETE FROM t WHERE id > 1", "INSERT INTO t VALUES (2, 'reused', NOW())")
		f.expectChanged("2")
		f.expectScopes(poll.Sweep)
	})
}

func TestServerOutsideUTC(t *testing.T) {
	t.Parallel()
	for _, engine := range servers {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			server := dbtest.StartPrivate(t, engine, dbtest.Options{Zone: "America/Los_Angeles"})
			f := newFixture(t, server.New(t))
			f.createTable(threeOldRows)
			f.expectProblem(2, "needs a timezone")
			f.spec.Watermark = newTexts("id")
			f.expectProblem(2, `column "at"`)
			f.columns = []string{"id", "name"}
			f.expectChanged("1", "2", "3")

			f.connectInZone("America/Los_Angeles")
			f.spec.Table, f.spec.Key, f.spec.Watermark = config.Text{}, newTexts("id"), newTexts("at")
			f.spec.Query = newText(f.translateSQL("SELECT * FROM t WHERE at <= NOW()"), 3)
			f.expectChanged()
			slow := f.beginTransaction("INSERT INTO t VALUES (4, 'slow', NOW())")
			f.execSQL("INSERT INTO t VALUES (5, 'quick', NOW())")
			f.expectChanged("5")
			f.pollAfterTick()
			f.requireNoError(slow.Commit())
			f.expectChanged("4")
			// An open transaction must not be taken for hours older than it is.
			time.Sleep(time.Second)
			f.beginTransaction("INSERT INTO t VALUES (6, 'recent', NOW())")
			f.pollUntilCommitted()

			crashDuringRead(f, server)
		})
	}
}

// crashDuringRead checks that an interrupted read is an error, and that polling then resumes.
func crashDuringRead(f *fixture, server *dbtest.Server) {
	const rows = 2000
	f.spec.Watermark, f.columns = nil, nil
	f.spec.Query = newText(fmt.Sprintf("SELECT n AS id, REPEAT('x', 20000) AS name FROM %s", formatSeries(rows)), 3)
	f.onAdd = func(int) error {
		server.Kill()
		return nil
	}
	if err := f.loadOnce(f.Context()); err == nil || f.swept || f.saveCount > 0 {
		f.Fatalf("an interrupted read gave %v after %d rows, swept %t, saved %d times",
			err, len(f.rows), f.swept, f.saveCount)
	}
	err := f.loadOnce(f.Context())
	prefix := `connection "legacy": cannot reach the database at ` + server.Addr
	if err == nil || !strings.HasPrefix(err.Error(), prefix) || strings.Contains(err.Error(), "\n") {
		f.Errorf("with the server down: %v", err)
	}
	f.onAdd = nil
	f.requireNoError(server.Restart())
	f.requireNoError(f.loadOnce(f.Context()))
	f.expectReadCount(rows)
	f.spec.Query = newText("SELECT id FROM t", 3)
	f.requireNoError(f.loadOnce(f.Context()))
	f.expectReadCount(5)
}

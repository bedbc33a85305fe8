package sqlsource_test

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/poll"
	"syncd/internal/record"
)

const threeOldRows = "(1, 'a', '2020-01-01 10:00:00'), (2, 'b', '2020-01-02 10:00:00'), (3, 'c', '2020-01-03 10:00:00')"

// formatSeries returns a subquery for the numbers n from 0 up to count.
func formatSeries(count int) string {
	const digits = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	var terms, tables []string
	for magnitude := 1; magnitude < count; magnitude *= 10 {
		terms = append(terms, fmt.Sprintf("p%d.d * %[1]d", magnitude))
		tables = append(tables, fmt.Sprintf("%s p%d", digits, magnitude))
	}
	sum := strings.Join(terms, " + ")
	return fmt.Sprintf("(SELECT %s AS n FROM %s WHERE %[1]s < %[3]d) s", sum, strings.Join(tables, ", "), count)
}

func TestFirstLoadThenIdlePolls(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.columns = []string{"id", "name"}
		metadata := f.openSource().Metadata()
		if !slices.Equal(metadata.Key, []string{"id"}) || !metadata.Unique {
			f.Errorf("metadata is %+v", metadata)
		}
		f.expectChanged("1", "2", "3")
		f.expectScopes(poll.Sweep)
		actual := formatRow(f.rows[0])
		if actual != "1,a" || !f.swept {
			f.Errorf("first row is %q, swept %t", actual, f.swept)
		}
		f.pollUntilCommitted()
		before := f.cursor
		f.expectChanged()
		f.expectReadCount(0)
		f.expectScopes(poll.Changes)
		if f.saveCount != 1 || !bytes.Equal(before, f.cursor) {
			f.Errorf("an idle poll saved %d times: %s became %s", f.saveCount, before, f.cursor)
		}
		var decoded struct {
			Swept time.Time `json:"swept"`
		}
		if err := json.Unmarshal(f.cursor, &decoded); err != nil {
			f.Fatal(err)
		}
		watermark, swept := poll.DescribeCursor(f.cursor), decoded.Swept
		if watermark != "2020-01-03 10:00:00" || time.Since(swept) > time.Minute {
			f.Errorf("described as %q, %v", watermark, swept)
		}
		f.execSQL("UPDATE t SET name = 'x', at = NOW() WHERE id = 1")
		f.expectChanged("1")
		f.expectReadCount(1)
	})
}

func TestPollsAfterAFirstLoadDoNotRereadTheTable(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable("")
		f.execSQL("INSERT INTO t SELECT n, 'a', '2020-01-01 10:00:00' FROM " + formatSeries(3000))
		f.spec.Overlap = time.Hour
		for column, reread := range map[string]int{"at": 0, "id": 1000} {
			f.spec.Watermark = newTexts(column)
			f.requireNoError(f.loadOnce(f.Context()))
			f.expectReadCount(3000)
			f.expectChanged()
			f.expectReadCount(reread)
		}
	})
}

func TestAnyOfSeveralWatermarks(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows + ", (4, 'd', NULL)")
		f.spec.Watermark = newTexts("id", "at")
		f.expectChanged("1", "2", "3", "4")
		f.pollUntilCommitted()
		f.execSQL("INSERT INTO t VALUES (5, 'e', NULL)", "UPDATE t SET at = NOW() WHERE id = 1")
		f.expectChanged("1", "5")
		f.expectReadCount(2)
	})
}

func TestNoWatermarkSweepsEveryRun(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		f.spec.Watermark = nil
		f.expectChanged("1", "2", "3")
		f.execSQL("UPDATE t SET name = 'x' WHERE id = 2")
		f.expectChanged("2")
		f.expectScopes(poll.Sweep)
	})
}

func TestUsersSQLIsUsedVerbatim(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows + ", (4, 'why? :x; -- $1', '2020-01-04 10:00:00')")
		for _, where := range []string{
			"name = 'why? :x; -- $1' OR id = 1", "id IN (1, 4);", "id IN (1, 4) -- isn't it?", "t.id IN (1, 4) /* ; */ ; -- done\n",
		} {
			clear(f.known)
			f.spec.Where = newText(where, 4)
			f.expectChanged("1", "4")
			f.expectChanged()
		}
		clear(f.known)
		f.spec.Table, f.spec.Where, f.spec.Key = config.Text{}, config.Text{}, newTexts("PARITY")
		f.spec.Query = newText("-- by parity?\nSELECT id % 2 AS parity, COUNT(*) AS n, MAX(at) AS at FROM t "+
			"GROUP BY id % 2 ORDER BY 1; -- end", 3)
		f.expectChanged("0", "1")
		f.execSQL("INSERT INTO t VALUES (5, 'e', NOW())")
		f.expectChanged("1")
		f.expectScopes(poll.Changes)
	})
}

func TestQueryIsSweptByKeyUnlessItHasAnOrder(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.execSQL("CREATE TABLE t (id NUMERIC)", "INSERT INTO t VALUES (10), (9), (200)")
		f.spec.Table, f.spec.Key = config.Text{}, newTexts("id")
		for query, expected := range map[string][]string{
			"SELECT id FROM t":                   {"9", "10", "200"},
			"SELECT id FROM t order\nby id DESC": {"200", "10", "9"},
		} {
			clear(f.known)
			f.spec.Query = newText(query, 3)
			f.requireNoError(f.loadOnce(f.Context()))
			if !slices.Equal(f.changed, expected) {
				f.Errorf("%q gave %v, expected %v", query, f.changed, expected)
			}
		}
	}, config.Postgres)
}

func TestViewsAndQuotedNames(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		q := f.db.Quote
		f.execSQL(fmt.Sprintf("CREATE TABLE %s (%s INT PRIMARY KEY, %s DATE)",
			q("Order Lines"), q("key"), q("Last `\"Edit")),
			"INSERT INTO "+q("Order Lines")+" VALUES (1, '2020-01-01')", "CREATE VIEW v AS SELECT * FROM "+q("Order Lines"))
		schema := f.admin.Name
		if f.admin.Type == config.Postgres {
			schema = "public"
		}
		f.spec.Watermark = newTexts("Last `\"Edit")
		for _, table := range []string{"Order Lines", schema + ".Order Lines", schema + `."Order Lines"`} {
			clear(f.known)
			f.spec.Table, f.cursor = newText(table, 3), nil
			f.expectChanged("1")
		}
		f.spec.Table = newText("v", 3)
		f.expectProblem(1, "needs a key")
		f.spec.Key = newTexts("key")
		f.expectChanged()
		f.expectReadCount(1)
	})
}

func TestConfigErrorsAreProblems(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		valid := f.spec
		query := func(sql string) func(*config.Poll) {
			return func(p *config.Poll) { p.Table, p.Query, p.Key = config.Text{}, newText(sql, 3), newTexts("id") }
		}
		for _, c := range []struct {
			edit     func(*config.Poll)
			line     int
			expected string
		}{
			{func(p *config.Poll) { p.Table = newText("tt", 3) }, 3, `did you mean "t"?`},
			{func(p *config.Poll) { p.Where = newText("namee = 'a'", 4) }, 4, `did you mean "name"?`},
			{func(p *config.Poll) { p.Where = newText("id = ?", 4) }, 4, "where: "},
			{func(p *config.Poll) { p.Key = newTexts("idd") }, 5, `did you mean "id"?`},
			{func(p *config.Poll) { p.Watermark = newTexts("att") }, 5, `did you mean "at"?`},
			{func(p *config.Poll) { p.Watermark = newTexts("name") }, 5, "not times or integers"},
			{func(p *config.Poll) { p.Start = newText("01/02/2020", 6) }, 6, "write 2024-01-31"},
			{query("SELECT * FROM missing"), 3, "missing"},
			{query("SELECT * FROM t; DELETE FROM t"), 3, "one SELECT"},
			{query("DELETE FROM t"), 3, "one SELECT"},
		} {
			f.spec = valid
			c.edit(&f.spec)
			f.expectProblem(c.line, c.expected)
		}
		f.spec = valid
		f.expectChanged("1", "2", "3")
	})
}

func TestStartAtAValue(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows + ", (4, 'd', NULL)")
		f.spec.Start = newText("2020-01-02 10:00:00", 6)
		f.expectChanged("2", "3")
		f.sweep = true
		f.execSQL("INSERT INTO t VALUES (5, 'e', NULL)")
		f.expectChanged("5")
		f.sweep = false
		f.execSQL("UPDATE t SET name = 'x' WHERE id = 4")
		f.expectChanged("4")
		f.spec.Start = newText("2020-01-01", 6)
		f.expectChanged("1")
	})
}

func TestStartNow(t *testing.T) {
	t.Parallel()
	for _, column := range []string{"at", "id", "id+at"} {
		t.Run(column, func(t *testing.T) {
			forEachEngine(t, func(f *fixture) {
				f.createTable(threeOldRows + ", (4, 'd', NOW()), (5, 'e', NULL)")
				f.spec.Watermark, f.spec.Start = newTexts(strings.Split(column, "+")...), newText("now", 6)
				f.expectChanged()
				f.execSQL("INSERT INTO t VALUES (6, 'f', NOW())")
				// An edit starts over, but from the same start.
				f.spec.Where = newText("id > 0", 4)
				f.expectChanged("6")
				f.expectScopes(poll.Sweep)
			})
		})
	}
}

func TestSweepResumesByKeyRange(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		const rows = 60_000
		// Keys come in threes, so a range of 50,000 would end among equal ones.
		f.execSQL("CREATE TABLE t (region VARCHAR(9), part INT, id INT, at DATETIME)",
			`INSERT INTO t SELECT CASE WHEN n < 30000 THEN 'a' ELSE 'o''é' END, n - n % 3, n, '2020-01-01 10:00:00' FROM `+formatSeries(rows),
			"INSERT INTO t VALUES (NULL, 1, -1, '2020-01-01 10:00:00'), ('a', NULL, -2, '2020-01-01 10:00:00')",
			"CREATE INDEX t_key ON t (region, part)")
		f.spec.Key, f.spec.Watermark, f.spec.Overlap = newTexts("part", "region"), newTexts("at"), time.Hour
		f.columns = []string{"part", "region", "id"}
		if f.openSource().Metadata().Unique {
			f.Error("the key is taken to be unique")
		}
		f.onAdd = func(int) error {
			if f.saveCount > 0 {
				return errSinkFull
			}
			return nil
		}
		if err := f.loadOnce(f.Context()); !errors.Is(err, errSinkFull) || f.swept {
			f.Fatalf("actual %v, swept %t", err, f.swept)
		}
		f.expectReadCount(50_001)
		first := f.rows

		f.onAdd = nil
		f.execSQL("INSERT INTO t VALUES ('a', 1, -3, NOW())")
		f.requireNoError(f.loadOnce(f.Context()))
		f.expectScopes(poll.Changes, poll.SweepResume)
		ids := map[string]bool{}
		for _, row := range slices.Concat(first, f.rows) {
			ids[row[2].Text] = true
		}
		if len(ids) != rows+3 || len(first)+len(f.rows) != rows+3 || !f.swept {
			f.Errorf("read %d distinct rows in %d and %d, swept %t", len(ids), len(first), len(f.rows), f.swept)
		}
		f.expectChanged()
		f.expectScopes(poll.Changes)
	})
}

func TestLookingUpRows(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows + ", (4, 'it''s', '2020-01-04 10:00:00')")
		f.spec.Key, f.spec.Where, f.spec.Start = newTexts("id", "name",
			"at"), newText("id <> 3", 4), newText("2020-01-02", 6)
		source, request := f.openSource(), poll.Request{Columns: []string{"id"}}
		keys := []record.Key{
			record.NewKey("1", "a", "2020-01-01T10:00:00Z"), record.NewKey("2", "b", "2020-01-02T10:00:00Z"),
			record.NewKey("3", "c", "2020-01-03T10:00:00Z"), record.NewKey("4", "it's", "2020-01-04T10:00:00Z"),
		}
		absent := slices.Repeat([]record.Key{record.NewKey("1 OR 1", `\' OR ''='`, "2020-01-01T10:00:00Z")}, 1500)

		present, err := findKeys(f.Context(), source, slices.Concat(absent, keys)...)
		f.requireNoError(err)
		if slices.Contains(present[:len(absent)], true) || slices.Contains(present[len(absent):], false) {
			f.Errorf("present: %v", present)
		}
		for i, expected := range [][2]bool{{false, true}, {false, false}, {true, false}} {
			matches, err := poll.CollectMatches(f.Context(), source, request, keys...)
			f.requireNoError(err)
			found := matches[i]
			if len(found) != 1 || [2]bool{found[0].ExcludedByWhere, found[0].ExcludedByStart} != expected ||
				formatRow(found[0].Row) != keys[i].Parts()[0] {
				f.Errorf("%s is explained as %+v", keys[i], found)
			}
		}
		var ids []string
		collect := func(row record.Row) error {
			ids = append(ids, formatRow(row))
			return nil
		}
		f.requireNoError(source.ReadSince(f.Context(), request, "2020-01-03", collect))
		if !slices.Equal(ids, []string{"4"}) {
			f.Errorf("read %q", ids)
		}
		if err := source.ReadSince(f.Context(), request, "yesterday", collect); !errors.Is(err, poll.ErrInvalidSince) {
			f.Errorf("actual %v", err)
		}
	})
}

func TestSuggestedIndexRemovesTheWarning(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, version INT)")
		f.spec.Watermark = newTexts("version")
		diagnosis, err := f.openSource().Diagnose(f.Context())
		f.requireNoError(err)
		// Parallel tests can keep the server's list of transactions stale, which earns a later warning.
		if len(diagnosis.Warnings) == 0 || !strings.Contains(diagnosis.Warnings[0], "no index") ||
			diagnosis.Zone != "UTC" || diagnosis.SeesTransactions == (f.admin.Type == config.SQLite) {
			f.Fatalf("diagnosis is %+v", diagnosis)
		}
		_, statement, _ := strings.Cut(diagnosis.Warnings[0], "run: ")
		f.execSQL(statement)
		f.connect(func(c *config.Connection) { c.URL = f.admin.ReaderURL })
		diagnosis, err = f.openSource().Diagnose(f.Context())
		f.requireNoError(err)
		warnings := strings.Join(diagnosis.Warnings, "\n")
		advisesGrant := strings.Contains(warnings, "cannot see open transactions")
		if diagnosis.SeesTransactions || strings.Contains(warnings, "INDEX") ||
			advisesGrant == (f.admin.Type == config.SQLite) {
			f.Errorf("diagnosis to a plain reader is %+v", diagnosis)
		}
	})
}

func TestSQLiteTimestampFormats(t *testing.T) {
	t.Parallel()
	f := newFixture(t, dbtest.New(t, config.SQLite))
	f.connectInZone("Europe/Berlin")
	f.execSQL("CREATE TABLE t (id INTEGER PRIMARY KEY, at TEXT)", "INSERT INTO t VALUES (1, '2020-01-01T12:00:00')")
	f.spec.Watermark = newTexts("at")
	f.expectChanged("1")
	f.pollUntilCommitted()
	f.execSQL(`INSERT INTO t VALUES (2, '2020-01-01 12:00:01'), (3, '2020-01-01T11:00:01Z'),
		(4, '2020-01-01 06:00:01.5-05:00'),
		(5, unixepoch('2020-01-01 11:00:01')), (6, 'Jan 1'), (7, ''), (8, '2020-01-01T11:59:00'), (9,
			'2020-01-01T10:59:00Z')`)
	f.expectChanged("2", "3", "4", "5", "6", "7")
}

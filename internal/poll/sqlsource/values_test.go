package sqlsource_test

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/poll"
	"syncd/internal/record"
)

// expectRows loads the source, and compares the text of its rows with expected.
func (f *fixture) expectRows(expected ...string) {
	f.Helper()
	f.requireNoError(f.loadOnce(f.Context()))
	var actual []string
	for _, row := range f.rows {
		actual = append(actual, formatRow(row))
	}
	slices.Sort(actual)
	if !slices.Equal(actual, expected) {
		f.Errorf("read %q, expected %q", actual, expected)
	}
}

func TestArraysOfUserTypesAreLists(t *testing.T) {
	t.Parallel()
	f := newFixture(t, dbtest.New(t, config.Postgres))
	f.execSQL(`CREATE TYPE color AS ENUM ('red', 'green'); CREATE DOMAIN label AS text;
		CREATE DOMAIN colors AS color[]; CREATE DOMAIN palette AS colors; CREATE DOMAIN labels AS text[]`)
	types := []string{"color[]", "colors", "palette", "labels"}
	if !f.admin.Version.Before(dbtest.PostgreSQL, 11, 0) {
		types = append(types, "label[]")
	}
	var hasCitext bool
	f.requireNoError(f.admin.Get(&hasCitext,
		"SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'citext')"))
	if hasCitext {
		f.execSQL("CREATE EXTENSION citext")
		types = append(types, "citext[]")
	}
	for _, columnType := range types {
		f.execSQL("DROP TABLE IF EXISTS t", "CREATE TABLE t (id INT PRIMARY KEY, list "+columnType+", scalar color)",
			"INSERT INTO t VALUES (1, '{red,green}', 'red')")
		f.expectRows(`1,["red","green"],red`)
		row := f.rows[0]
		if row[1].Kind != record.JSON || row[2].Kind != record.Text {
			t.Errorf("%s has kind %s and color has %s; expected json and text", columnType, row[1].Kind, row[2].Kind)
		}
	}
}

func TestQueryMaySelectAStringLiteral(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.useQuery("SELECT 1 AS id, 'erp' AS origin, NULL AS note")
		f.expectRows("1,erp,")
	})
}

func TestDocumentedLatin1Repair(t *testing.T) {
	t.Parallel()
	f := newFixture(t, dbtest.New(t, config.MySQL))
	page, err := os.ReadFile("../../../docs/sources.md")
	f.requireNoError(err)
	match := regexp.MustCompile("(?s)in a latin1 column.*?```sql\n(.*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatal("docs/sources.md has no SQL for a latin1 column")
	}
	f.execSQL("CREATE TABLE accounts (id INT PRIMARY KEY, name VARCHAR(40) CHARACTER SET latin1)")
	stored := []string{"Mühle", "M\xfchle", "caf\xe9", "€ 🙂 Á", "\x80 5?", "plain", ""}
	for i, bytes := range stored {
		f.execSQL(fmt.Sprintf("INSERT INTO accounts VALUES (%d, X'%x')", i, bytes))
	}
	f.useQuery(string(match[1]))
	f.expectRows("0,Mühle", "1,Mühle", "2,café", "3,€ 🙂 Á", "4,€ 5?", "5,plain", "6,")
}

// TestOversizedValueIsNotFetched is not parallel, as it measures the process's allocations.
func TestOversizedValueIsNotFetched(t *testing.T) {
	const size = 15 << 20 // below MariaDB's default max_allowed_packet
	repeated := fmt.Sprintf("repeat('x', %d)", size)
	columns := map[config.ConnectionType]map[string]string{
		config.MySQL: {"LONGTEXT": repeated, "LONGBLOB": repeated, "JSON": "JSON_ARRAY(" + repeated + ")"},
		config.Postgres: {
			"text": repeated, "bytea": repeated + "::bytea", "jsonb": "to_jsonb(" + repeated + ")",
			"text[]": "ARRAY[" + repeated + "]",
		},
		config.SQLite: {"TEXT": fmt.Sprintf("hex(zeroblob(%d))", size/2), "BLOB": fmt.Sprintf("zeroblob(%d)", size)},
	}
	for _, engine := range dbtest.Engines {
		for columnType, value := range columns[engine] {
			t.Run(string(engine)+"/"+columnType, func(t *testing.T) {
				f := newFixture(t, dbtest.New(t, engine))
				if f.admin.Version.Before(dbtest.MySQL, 8, 0) {
					f.execSQL("SET GLOBAL max_allowed_packet = 16777216")
					f.admin.SetMaxIdleConns(0)
				}
				f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, body "+columnType+")",
					"INSERT INTO t VALUES (1, "+value+"), (2, NULL)")
				f.spec.Watermark, f.spec.Overlap = newTexts("id"), time.Hour

				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				f.expectChanged("1", "2")
				swept := f.rows[0]
				f.expectChanged()
				found, err := poll.CollectMatches(t.Context(), f.openSource(),
					poll.Request{Columns: []string{"id", "body"}}, record.NewKey("1"))
				f.requireNoError(err)
				runtime.ReadMemStats(&after)

				for _, row := range []record.Row{swept, f.rows[0], found[0][0].Row} {
					if !row[1].IsOversized() || row.Size() < size {
						t.Errorf("body has kind %s in a row of %d bytes; expected oversized and %d",
							row[1].Kind, row.Size(), size)
					}
				}
				allocated := after.TotalAlloc - before.TotalAlloc
				if allocated > size/2 {
					t.Errorf("the reads allocated %d bytes for a value of %d", allocated, size)
				}
			})
		}
	}
}

func TestValueAtTheSizeLimitIsFetched(t *testing.T) {
	t.Parallel()
	const size = record.MaxRowSize - 1024
	forEachEngine(t, func(f *fixture) {
		columnType, value := "TEXT", fmt.Sprintf("repeat('0', %d)", size)
		switch f.admin.Type {
		case config.MySQL: // Its stored size is twice that in UTF-8.
			columnType = "LONGTEXT CHARACTER SET utf16"
		case config.SQLite:
			value = fmt.Sprintf("hex(zeroblob(%d))", size/2)
		}
		f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, body "+columnType+")", "INSERT INTO t VALUES (1, "+value+")")
		f.expectChanged("1")
		body := f.rows[0][1]
		if body != record.TextValue(strings.Repeat("0", size)) {
			f.Errorf("body has kind %s and %d bytes; expected text and %d", body.Kind, len(body.Text), size)
		}
	})
}

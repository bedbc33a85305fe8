package database

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/record"
)

var updateGolden = flag.Bool("update", false, "rewrite testdata/*.sql")

// goldenColumns are the columns of the table in each golden file: an integer key, a text, bytes, a zoneless time
// and an instant. Declared is the type name that the driver reports.
var goldenColumns = map[config.ConnectionType][]Definition{
	config.MySQL: {
		{ColumnName: "id", Declared: "INT"},
		{ColumnName: "name", Declared: "VARCHAR", CastTarget: "latin1", Collation: "latin1_swedish_ci"},
		{ColumnName: "photo", Declared: "BLOB"},
		{ColumnName: "due", Declared: "DATETIME", Scale: 3},
		{ColumnName: "seen", Declared: "TIMESTAMP", Scale: 3, Nullable: true},
	},
	config.Postgres: {
		{ColumnName: "id", Declared: "INT4", CastTarget: "integer"},
		{ColumnName: "name", Declared: "VARCHAR", CastTarget: "character varying"},
		{ColumnName: "photo", Declared: "BYTEA", CastTarget: "bytea"},
		{ColumnName: "due", Declared: "TIMESTAMP", Scale: 3, CastTarget: "timestamp without time zone"},
		{ColumnName: "seen", Declared: "TIMESTAMPTZ", Scale: 3, CastTarget: "timestamp with time zone"},
	},
	config.SQLite: {
		{ColumnName: "id", Declared: "INTEGER"},
		{ColumnName: "name", Declared: "TEXT"},
		{ColumnName: "photo", Declared: "BLOB"},
		{ColumnName: "due", Declared: "DATETIME", Scale: 9},
		{ColumnName: "seen", Declared: "TIMESTAMP", Scale: 9},
	},
}

// A goldenFixture collects the SQL that a session without a connection formats.
type goldenFixture struct {
	t       *testing.T
	session *Session
	table   *Table
	output  strings.Builder
}

func newGoldenFixture(t *testing.T, engine config.ConnectionType) *goldenFixture {
	dialect := dialects[engine]
	conn := &config.Connection{Type: engine, Timezone: time.FixedZone("", -5*60*60)}
	db := &DB{Traits: dialect.traits(), conn: conn, dialect: dialect}
	table := &Table{Name: "crm.Order Lines", Quoted: db.QuoteTable("crm.[Order Lines]")}
	for _, definition := range goldenColumns[engine] {
		column := db.newColumn(definition.ColumnName, definition.Declared)
		table.Columns = append(table.Columns, &TableColumn{Column: column, Definition: definition})
	}
	table.setKeys([]Index{{Columns: []string{"id"}, Primary: true, declaredUnique: true}})
	if engine == config.MySQL {
		table.autoUpdated = []string{db.Quote("seen")}
	}
	session := &Session{db: db, supervisor: &supervisor{},
		server: serverInfo{sessionZone: time.FixedZone("", -4*60*60)}}
	return &goldenFixture{t: t, session: session, table: table}
}

func (f *goldenFixture) addSQL(title string, statements ...string) {
	sql := strings.ReplaceAll(strings.Join(statements, "\n"), oversizedPrefix, "OVERSIZED")
	fmt.Fprintf(&f.output, "-- %s\n%s\n\n", title, sql)
}

func (f *goldenFixture) addReads() {
	s, db, from := f.session, f.session.db, f.table.Quoted
	var columns []Column
	for _, c := range f.table.Columns {
		columns = append(columns, c.Column)
	}
	id, name, photo, due, seen := columns[0], columns[1], columns[2], columns[3], columns[4]
	noon := time.Date(2024, 7, 1, 12, 0, 0, 500_000_000, time.UTC)
	key, keyNames := record.Row{record.IntValue(7), record.TextValue("a")}, []string{id.Quoted, name.Quoted}

	f.addSQL("all rows", db.dialect.formatSelect(formatSelectList(columns), Select{From: from}))
	subquery := db.FormatSubquery("SELECT ';' AS a FROM t; -- comment")
	f.addSQL("describe a query", db.dialect.formatSelect("*", Select{From: subquery, Limit: limitZero}))
	f.addSQL("end of a key range", db.dialect.formatSelect("1", Select{
		From: from, Where: db.FormatTupleComparison(columns[:2], ">", key), OrderBy: keyNames, Limit: 1, Offset: 49,
	}))
	f.addSQL("highest values", db.dialect.formatSelect("1", Select{
		From: from, OrderBy: []string{s.FormatTimeSortKey(due), id.Quoted}, Descending: true, Limit: 10,
	}))
	f.addSQL("inclusive key bound", db.FormatTupleComparison(columns[:2], "<=", key))
	f.addSQL("time comparisons", s.FormatTimeComparison(due, ">", noon), s.FormatTimeComparison(seen, ">", noon))
	f.addSQL("null times", s.FormatNullTime(due), s.FormatNullTime(seen))
	f.addSQL("key equality", s.FormatEquals(id, "7"), s.FormatEquals(id, "x"), s.FormatEquals(name, `it's \`),
		s.FormatEquals(photo, "00ff"), s.FormatEquals(due, "2024-07-01T12:00:00Z"))
	f.addSQL("identifier with quotes", db.Quote("a`b\"c"))
}

func (f *goldenFixture) addWrites(dialect WriteDialect) {
	builder, columns := f.session.newStatementBuilder(dialect, f.table), f.table.Columns
	instant := record.Value{Kind: record.Timestamp, Text: "2024-07-01T12:00:00.25Z"}
	rows := []record.Row{
		{record.IntValue(1), record.TextValue(`é'\`), {Kind: record.Bytes, Text: "\x00\xff"}, instant, instant},
		{record.IntValue(2), {}, {}, {}, {}},
	}
	buildJoin := func(columns []*TableColumn, rows ...record.Row) keyJoin {
		joins, err := builder.buildJoins(columns, 1, rows)
		if err != nil || len(joins) != 1 {
			f.t.Fatalf("actual %d joins and error %v, expected one join", len(joins), err)
		}
		return joins[0]
	}
	tuples, err := builder.formatTuples(columns, rows)
	if err != nil {
		f.t.Fatal(err)
	}
	f.addSQL("insert", builder.buildInsert(columns, tuples))
	f.addSQL("insert defaults", builder.buildInsert(nil, []string{""}))
	update, pending := builder.buildUpdate(buildJoin(columns[:4], rows...), columns[:4], true)
	f.addSQL("update that preserves timestamps", update)
	f.addSQL("rows pending update", dialect.formatSelect("1", pending))
	byID := buildJoin(columns[:1], rows...)
	f.addSQL("delete", dialect.formatDelete(byID))
	f.addSQL("lookup by a unique key", dialect.formatSelect("1", builder.buildMatch(byID)))
	byName := buildJoin(columns[1:2], record.Row{record.TextValue("a")})
	f.addSQL("lookup by another column", dialect.formatSelect("1", builder.buildMatch(byName)))
	f.addSQL("validate keys", builder.buildCastCheck(byName))
}

func TestDialectsMatchConfigSchemes(t *testing.T) {
	actual, expected := slices.Sorted(maps.Keys(dialects)), config.ListDatabaseTypes()
	if !slices.Equal(actual, expected) {
		t.Errorf("dialects has the types %v, expected those of config's schemes, %v", actual, expected)
	}
}

func TestGoldenSQL(t *testing.T) {
	for engine := range dialects {
		t.Run(string(engine), func(t *testing.T) {
			f := newGoldenFixture(t, engine)
			f.addReads()
			if dialect, ok := dialects[engine].(WriteDialect); ok {
				f.addWrites(dialect)
			}
			actual := strings.TrimSuffix(f.output.String(), "\n")
			path := filepath.Join("testdata", string(engine)+".sql")
			if *updateGolden {
				if err := os.WriteFile(path, []byte(actual), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			expected, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if actual != string(expected) {
				t.Errorf("the SQL differs from %s; -update rewrites it. Actual:\n%s", path, actual)
			}
		})
	}
}

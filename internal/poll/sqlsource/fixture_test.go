package sqlsource_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"syncd/internal/config"
	"syncd/internal/database"
	"syncd/internal/dbtest"
	"syncd/internal/poll"
	"syncd/internal/poll/sqlsource"
	"syncd/internal/record"
)

var errSinkFull = errors.New("sink is full")

// A recordingSink is a Sink that records what one load did, and which rows were new to it.
type recordingSink struct {
	keyLength int
	known     map[string]string
	cursor    poll.Cursor
	// onAdd, if set, is called with the number of rows read so far.
	onAdd func(n int) error

	scopes    []poll.Scope
	rows      []record.Row
	changed   []string
	missed    []int64
	swept     bool
	saveCount int
}

func formatRow(row record.Row) string {
	parts := make([]string, len(row))
	for i, v := range row {
		parts[i] = v.String()
	}
	return strings.Join(parts, ",")
}

func (l *recordingSink) Begin(scope poll.Scope, _ record.Schema) error {
	l.scopes = append(l.scopes, scope)
	return nil
}

func (l *recordingSink) Add(row record.Row) error {
	if l.onAdd != nil {
		if err := l.onAdd(len(l.rows)); err != nil {
			return err
		}
	}
	l.rows = append(l.rows, slices.Clone(row))
	key, text := formatRow(row[:l.keyLength]), formatRow(row)
	if l.known[key] != text {
		l.known[key] = text
		l.changed = append(l.changed, key)
	}
	return nil
}

func (l *recordingSink) Skip(row record.Row) error {
	l.known[formatRow(row[:l.keyLength])] = formatRow(row)
	return nil
}

func (l *recordingSink) CompleteSweep() { l.swept = true }

func (l *recordingSink) Save(cursor poll.Cursor) error {
	l.cursor = cursor
	l.saveCount++
	return nil
}

// A fixture is a database and a job that polls its table t, with no overlap and no sweep.
type fixture struct {
	*testing.T
	recordingSink
	admin *dbtest.Database
	db    *database.DB
	spec  config.Poll
	// columns is what the job uses; nil is all of them.
	columns []string
	sweep   bool
}

// forEachEngine runs a test on the given engines, or on all.
func forEachEngine(t *testing.T, test func(*fixture), engines ...config.ConnectionType) {
	if engines == nil {
		engines = dbtest.Engines
	}
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, dbtest.New(t, engine)))
		})
	}
}

func newFixture(t *testing.T, admin *dbtest.Database) *fixture {
	f := &fixture{T: t, admin: admin, known: map[string]string{}, spec: config.Poll{Pos: newPos(1), Table: newText("t",
		3)}}
	f.connect(func(*config.Connection) {})
	return f
}

func newPos(n int) config.Pos { return config.Pos{File: "syncd.yaml", Line: n} }

func newText(value string, n int) config.Text { return config.Text{Value: value, Pos: newPos(n)} }

func newTexts(values ...string) []config.Text {
	texts := make([]config.Text, len(values))
	for i, value := range values {
		texts[i] = newText(value, 5)
	}
	return texts
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) connect(edit func(*config.Connection)) {
	conn := f.admin.Connection()
	edit(conn)
	db, err := database.Open(conn)
	f.requireNoError(err)
	f.Cleanup(func() { db.Close() })
	f.db = db
}

func (f *fixture) connectInZone(name string) {
	zone, err := time.LoadLocation(name)
	f.requireNoError(err)
	f.connect(func(c *config.Connection) { c.Timezone = zone })
}

// translateSQL translates a statement that is written for MySQL.
func (f *fixture) translateSQL(statement string) string {
	switch f.admin.Type {
	case config.Postgres:
		replacer := strings.NewReplacer("DATETIME", "TIMESTAMP(0)", "NOW()", "date_trunc('second', now())")
		return replacer.Replace(statement)
	case config.SQLite:
		return strings.ReplaceAll(statement, "NOW()", "CURRENT_TIMESTAMP")
	}
	return statement
}

func (f *fixture) execSQL(statements ...string) {
	f.Helper()
	for _, statement := range statements {
		_, err := f.admin.Exec(f.translateSQL(statement))
		f.requireNoError(err)
	}
}

// beginTransaction runs a statement in a transaction that stays open.
func (f *fixture) beginTransaction(statement string) *sqlx.Tx {
	f.Helper()
	tx, err := f.admin.Beginx()
	f.requireNoError(err)
	f.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(f.translateSQL(statement))
	f.requireNoError(err)
	return tx
}

// createTable creates t(id, name, at), polled by the indexed column at.
func (f *fixture) createTable(rows string) {
	f.Helper()
	f.execSQL("CREATE TABLE t (id INT NOT NULL PRIMARY KEY, name VARCHAR(40), at DATETIME)",
		"CREATE INDEX t_at ON t (at)")
	if rows != "" {
		f.execSQL("INSERT INTO t VALUES " + rows)
	}
	f.spec.Watermark = newTexts("at")
}

func (f *fixture) openSource() *sqlsource.Source {
	f.Helper()
	source, err := sqlsource.Open(f.Context(), f.db, &f.spec)
	f.requireNoError(err)
	return source
}

func (f *fixture) loadOnce(ctx context.Context) error {
	source, err := sqlsource.Open(ctx, f.db, &f.spec)
	if err != nil {
		return err
	}
	defer source.Close()
	request := poll.Request{Cursor: f.cursor, Columns: f.columns, Sweep: f.sweep, Misses: &f.recordingSink}
	if request.Columns == nil {
		request.Columns = source.Metadata().Columns.Names()
	}
	f.recordingSink = recordingSink{keyLength: len(source.Metadata().Key), known: f.known, cursor: f.cursor,
		onAdd: f.onAdd}
	return source.Load(ctx, request, &f.recordingSink)
}

// expectChanged polls once, and expects the rows with just these keys to be new or changed.
func (f *fixture) expectChanged(keys ...string) {
	f.Helper()
	f.requireNoError(f.loadOnce(f.Context()))
	slices.Sort(f.changed)
	if !slices.Equal(f.changed, keys) {
		f.Fatalf("delivered %q, expected %q; cursor %s", f.changed, keys, f.cursor)
	}
}

// pollUntilCommitted polls until every candidate is committed.
func (f *fixture) pollUntilCommitted() {
	f.Helper()
	deadline := time.Now().Add(20 * time.Second)
	for strings.Contains(string(f.cursor), "candidates") {
		if time.Now().After(deadline) {
			f.Fatalf("the watermark was not committed: %s", f.cursor)
		}
		time.Sleep(100 * time.Millisecond)
		f.expectChanged()
	}
}

// pollAfterTick polls after the current tick has ended, when only a transaction can delay a candidate.
func (f *fixture) pollAfterTick() {
	f.Helper()
	time.Sleep(1200 * time.Millisecond)
	f.expectChanged()
}

func (f *fixture) expectReadCount(n int) {
	f.Helper()
	if len(f.rows) != n {
		f.Fatalf("read %d rows, expected %d; cursor %s", len(f.rows), n, f.cursor)
	}
}

func (f *fixture) expectScopes(scopes ...poll.Scope) {
	f.Helper()
	if !slices.Equal(f.scopes, scopes) {
		f.Fatalf("scopes are %v, expected %v", f.scopes, scopes)
	}
}

// expectProblem expects a load to fail before any read, with one problem.
func (f *fixture) expectProblem(atLine int, fragment string) {
	f.Helper()
	f.scopes = nil
	err := f.loadOnce(f.Context())
	problems, _ := errors.AsType[config.Problems](err)
	if len(problems) != 1 || problems[0].Pos.Line != atLine || !strings.Contains(problems[0].Message, fragment) ||
		f.scopes != nil {
		f.Errorf("actual %v, expected one problem at line %d with %q", err, atLine, fragment)
	}
	f.Log(err)
}

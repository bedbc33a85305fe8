package state

import (
	"reflect"
	"slices"
	"testing"
)

func TestCopyCoversEveryTable(t *testing.T) {
	var tables []string
	db := openJob(t, t.TempDir()).store.db
	requireNoError(t, db.Select(&tables, `SELECT name FROM sqlite_schema WHERE type = 'table'`))
	known := append([]string{"jobs", "secrets", "goose_db_version", "sqlite_sequence"}, jobTables...)
	for _, table := range tables {
		if !slices.Contains(known, table) {
			t.Errorf("Copy would omit the table %s", table)
		}
	}
}

func TestBackendsHaveTheSameColumns(t *testing.T) {
	sqliteStore, postgresStore := openJob(t, t.TempDir()).store, openJob(t, newPostgresLocation(t)).store
	for _, table := range append([]string{"jobs", "secrets"}, jobTables...) {
		var expected, actual []string
		requireNoError(t, sqliteStore.db.Select(&expected, `SELECT name FROM pragma_table_info(?) ORDER BY cid`, table))
		requireNoError(t, postgresStore.db.Select(&actual, `SELECT attname FROM pg_attribute
			WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, table))
		if !slices.Equal(actual, expected) {
			t.Errorf("%s has the columns %q in PostgreSQL and %q in SQLite", table, actual, expected)
		}
	}
}

func TestCopy(t *testing.T) {
	for name, newDestination := range locationFactories {
		t.Run("to "+name, func(t *testing.T) {
			forEachBackend(t, func(t *testing.T, source string) { testCopy(t, source, newDestination) })
		})
	}
}

func testCopy(t *testing.T, source string, newDestination func(testing.TB) string) {
	ctx := t.Context()
	from := openJob(t, source)
	requireNoError(t, from.ApplyDefinition(ctx, "definition", "id", false))
	requireNoError(t, loadRows(ctx, from, 1000, "text"))
	other, err := from.store.OpenJob(ctx, "other", "")
	requireNoError(t, err)
	requireNoError(t, loadRows(ctx, other, 5, "other"))
	requireNoError(t, from.store.UpdateToken(ctx, "token", func(string) (string, error) { return "secret", nil }))
	expected, err := readQueuedRecords(ctx, from)
	requireNoError(t, err)
	expectedSummary, err := from.ReadSummary(ctx)
	requireNoError(t, err)

	for _, names := range [][]string{{"job", "absent"}, nil} {
		to := openJob(t, newDestination(t)).store
		// With another job present, the copy gets a different ID.
		_, err := to.OpenJob(ctx, "existing", "")
		requireNoError(t, err)
		requireNoError(t, Copy(ctx, from.store, to, names...))

		copied, err := to.OpenJob(ctx, "job", "")
		requireNoError(t, err)
		actual, err := readQueuedRecords(ctx, copied)
		requireNoError(t, err)
		summary, err := copied.ReadSummary(ctx)
		requireNoError(t, err)
		hasSameRecords := len(actual) == 1000 && reflect.DeepEqual(actual, expected)
		if !hasSameRecords || !reflect.DeepEqual(summary, expectedSummary) {
			t.Errorf("copying %q gave %d records and %+v, expected %+v", names, len(actual), summary, expectedSummary)
		}
		var secretCount, otherJobCount int
		requireNoError(t, to.db.Get(&secretCount, `SELECT count(*) FROM secrets`))
		requireNoError(t, to.db.Get(&otherJobCount, `SELECT count(*) FROM jobs WHERE name = 'other'`))
		expectedCount := toInteger(names == nil)
		if secretCount != expectedCount || otherJobCount != expectedCount {
			t.Errorf("copying %q gave %d secrets and %d other jobs", names, secretCount, otherJobCount)
		}
		requireErrorContains(t, Copy(ctx, from.store, to, names...), "already has state")
		_, err = to.OpenJob(ctx, "added", "")
		requireNoError(t, err)
	}
}

package job_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
)

// A crashInjector kills the process under test at a chosen write to its state.
// Triggers count each row that is written to crashTables. Once the count passes
// the limit, every write fails and the target accepts no request.
type crashInjector interface {
	// setWriteLimit allows writeCount more writes, and ends any crash.
	setWriteLimit(writeCount int64)
	hasCrashed() bool
}

const noWriteLimit = math.MaxInt32

// crashTables omits the leases of a PostgreSQL state, so a crashed run
// releases its lease and the next need not wait in real time for it to expire.
var crashTables = []string{
	"jobs", "pages", "blocks", "intents", "rejects", "changes", "key_snapshots", "counters", "problems",
}

// installCrashInjector adds the triggers to the fixture's state.
func (f *fixture) installCrashInjector() crashInjector {
	var injector crashInjector
	if strings.HasPrefix(f.stateLocation, "postgres://") {
		injector = newPostgresCrashInjector(f)
	} else {
		injector = newSQLiteCrashInjector(f)
	}
	injector.setWriteLimit(noWriteLimit)
	f.target.hasCrashed = injector.hasCrashed
	return injector
}

// runUntilCrash runs the job and kills it after writeCount writes. It reports whether the run attempted more.
func (f *fixture) runUntilCrash(injector crashInjector, writeCount int) bool {
	injector.setWriteLimit(int64(writeCount))
	f.runJob()
	defer injector.setWriteLimit(noWriteLimit)
	return injector.hasCrashed()
}

// execInSQLiteState executes statements on the fixture's SQLite state.
func (f *fixture) execInSQLiteState(statements string) {
	f.Helper()
	db, err := sql.Open("sqlite", filepath.Join(f.stateLocation, "state.db"))
	f.requireNoError(err)
	defer db.Close()
	_, err = db.Exec(statements)
	f.requireNoError(err)
}

// A sqliteCrashInjector counts in memory, where a rollback cannot undo the count.
type sqliteCrashInjector struct{ writesLeft atomic.Int64 }

// sqliteCrashInjectors maps each state's location to its injector, because the
// driver has one set of SQL functions for the whole process.
var sqliteCrashInjectors sync.Map

func init() {
	countWrite := func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		injector, _ := sqliteCrashInjectors.Load(args[0])
		if injector.(*sqliteCrashInjector).writesLeft.Add(-1) < 0 {
			return nil, errors.New("crash")
		}
		return nil, nil
	}
	sqlite.MustRegisterScalarFunction("count_write", 1, countWrite)
}

func newSQLiteCrashInjector(f *fixture) *sqliteCrashInjector {
	injector := &sqliteCrashInjector{}
	sqliteCrashInjectors.Store(f.stateLocation, injector)
	var triggers strings.Builder
	for _, table := range crashTables {
		for _, event := range []string{"INSERT", "UPDATE", "DELETE"} {
			fmt.Fprintf(&triggers, "CREATE TRIGGER %s_%s AFTER %[2]s ON %[1]s BEGIN SELECT count_write('%[3]s'); END;",
				table, event, strings.ReplaceAll(f.stateLocation, "'", "''"))
		}
	}
	f.execInSQLiteState("BEGIN;" + triggers.String() + "COMMIT")
	return injector
}

func (i *sqliteCrashInjector) setWriteLimit(writeCount int64) { i.writesLeft.Store(writeCount) }
func (i *sqliteCrashInjector) hasCrashed() bool               { return i.writesLeft.Load() < 0 }

// A postgresCrashInjector counts in a sequence, which a rollback does not restore.
type postgresCrashInjector struct {
	fixture *fixture
	db      *sql.DB
}

func newPostgresCrashInjector(f *fixture) postgresCrashInjector {
	db, err := sql.Open("pgx", f.stateLocation)
	f.requireNoError(err)
	f.Cleanup(func() { db.Close() })
	var statements strings.Builder
	fmt.Fprintf(&statements, `CREATE SEQUENCE writes_left INCREMENT -1 MAXVALUE %d;
		CREATE FUNCTION count_write() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN IF nextval('writes_left') < 0 THEN RAISE 'crash'; END IF; RETURN NULL; END $$;`, noWriteLimit)
	for _, table := range crashTables {
		fmt.Fprintf(&statements, `CREATE TRIGGER count_write AFTER INSERT OR UPDATE OR DELETE ON %s
			FOR EACH ROW EXECUTE PROCEDURE count_write();`, table)
	}
	_, err = db.Exec(statements.String())
	f.requireNoError(err)
	return postgresCrashInjector{f, db}
}

func (i postgresCrashInjector) setWriteLimit(writeCount int64) {
	_, err := i.db.Exec(`SELECT setval('writes_left', $1)`, writeCount)
	i.fixture.requireNoError(err)
}

func (i postgresCrashInjector) hasCrashed() bool {
	var hasCrashed bool
	if err := i.db.QueryRow(`SELECT last_value < 0 FROM writes_left`).Scan(&hasCrashed); err != nil {
		i.fixture.Error(err) // The caller may be a request's goroutine, which must not call Fatal.
	}
	return hasCrashed
}

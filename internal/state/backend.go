package state

import (
	"context"
	"database/sql"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
)

// A backend is what SQLite and PostgreSQL both provide, each in its own way. The
// statements on jobs' tables are common to both; what only PostgreSQL provides is
// in Cluster.
type backend interface {
	locker
	locator
	// location identifies the store in messages. It contains no credentials.
	location() string
	dialect() dialect
	// createSchema creates the file or schema for the tables, unless it exists.
	createSchema(ctx context.Context, db *sqlx.DB) error
	// disableIdleTimeout lets t wait between statements for any time.
	disableIdleTimeout(t *tx) error
	createScratchDirectory(jobID int64) (string, error)
	// checkDiskSpace returns ErrDiskLow if no more rows should be queued.
	checkDiskSpace() error
	// suggestRemedy returns what the operator can do about err, or "".
	suggestRemedy(err error) string
	close() error
}

// A locker provides the locks between processes. No lock outlives its process.
// Lock names must not change, because processes of different versions share them.
type locker interface {
	// lock waits for the exclusive lock with the given name.
	lock(ctx context.Context, name string) (unlock func(), err error)
	// lockJob waits for the right to run j.
	lockJob(ctx context.Context, j *Job) (*Lock, error)
	// isJobLocked reports whether any process has the right to run j.
	isJobLocked(ctx context.Context, j *Job) (bool, error)
	// lockForWrite makes t the only write to its job, or to the list of jobs if t.job is 0.
	lockForWrite(t *tx) error
	registerDaemon(ctx context.Context) (unregister func(), err error)
	isDaemonRunning(ctx context.Context) (bool, error)
}

// A dialect is the constants of a backend.
type dialect struct {
	gooseDialect        goose.Dialect
	migrationsDirectory string
	// hasVersionTableQuery selects whether the table goose_db_version exists.
	hasVersionTableQuery string
	// truncateLogQuery empties the write-ahead log. It is "" if a client cannot.
	truncateLogQuery string
	// snapshotIsolation is the level at which all of a transaction's reads see one snapshot.
	snapshotIsolation sql.IsolationLevel
	// responseTimeout limits the wait for each statement. Zero means no limit.
	responseTimeout time.Duration
}

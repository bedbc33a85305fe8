package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"syncd/internal/codec"
)

const (
	databaseFileName = "state.db"
	// minFreeDiskBytes is the space that a load leaves free, so that its rows can be completed.
	minFreeDiskBytes     = 64 << 20
	fileLockPollInterval = 50 * time.Millisecond
)

// ErrDiskLow ends a load early. The rows that it has queued can still be processed.
var ErrDiskLow = errors.New("the disk is nearly full")

// A sqliteBackend is a directory with a SQLite database and lock files.
type sqliteBackend struct{ directory string }

func (b sqliteBackend) location() string { return b.directory }

func (sqliteBackend) dialect() dialect {
	return dialect{
		gooseDialect:         goose.DialectSQLite3,
		migrationsDirectory:  "migrations/sqlite",
		hasVersionTableQuery: `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'goose_db_version'`,
		truncateLogQuery:     `PRAGMA wal_checkpoint(TRUNCATE)`,
	}
}

func (b sqliteBackend) joinPath(name string) string { return filepath.Join(b.directory, name) }

func (b sqliteBackend) openDatabase() (*sqlx.DB, error) {
	if err := os.MkdirAll(b.directory, 0o700); err != nil {
		return nil, err
	}
	// The driver sets _journal_mode after the pragmas, and a new file's page_size must be set before it.
	options := url.Values{"_txlock": {"immediate"}, "_journal_mode": {"WAL"}, "_pragma": {
		"busy_timeout(30000)", "page_size(16384)", "cache_size(64)", "synchronous(FULL)",
		"journal_size_limit(33554432)", "wal_autocheckpoint(250)", "secure_delete(ON)",
	}}
	dsn := url.URL{Scheme: "file", Path: b.joinPath(databaseFileName), RawQuery: options.Encode(), OmitHost: true}
	db, err := sqlx.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	// SQLite allows one writer, and each further connection would have its own page cache.
	db.SetMaxOpenConns(1)
	return db, nil
}

// createSchema creates the database file with mode 0600, which SQLite copies to its
// other files. It must not open an existing file: closing any descriptor of the
// file would release SQLite's POSIX locks on it.
func (b sqliteBackend) createSchema(context.Context, *sqlx.DB) error {
	return createFile(b.joinPath(databaseFileName))
}

func (sqliteBackend) disableIdleTimeout(*tx) error { return nil }
func (sqliteBackend) close() error                 { return nil }

// lockForWrite does nothing: a write transaction locks the whole database when it begins.
func (sqliteBackend) lockForWrite(*tx) error { return nil }

// newFileLock returns the lock with the given name, not yet acquired.
func (b sqliteBackend) newFileLock(name string) (*flock.Flock, error) {
	path := b.joinPath(name + ".lock")
	return flock.New(path, flock.SetPermissions(0o600)), createFile(path)
}

func (b sqliteBackend) lock(ctx context.Context, name string) (unlock func(), err error) {
	fileLock, err := b.newFileLock(name)
	if err != nil {
		return nil, err
	}
	if _, err := fileLock.TryLockContext(ctx, fileLockPollInterval); err != nil {
		return nil, err
	}
	return func() { _ = fileLock.Close() }, nil
}

func (b sqliteBackend) lockJob(ctx context.Context, j *Job) (*Lock, error) {
	unlock, err := b.lock(ctx, formatJobLockName(j))
	if err != nil {
		return nil, err
	}
	return &Lock{release: unlock}, nil
}

func formatJobLockName(j *Job) string { return fmt.Sprintf("job-%d", j.id) }

func (b sqliteBackend) isJobLocked(_ context.Context, j *Job) (bool, error) {
	fileLock, err := b.newFileLock(formatJobLockName(j))
	if err != nil {
		return false, err
	}
	defer fileLock.Close()
	acquired, err := fileLock.TryRLock()
	return !acquired, err
}

func (b sqliteBackend) createScratchDirectory(jobID int64) (string, error) {
	directory := b.joinPath(fmt.Sprintf("job-%d.scratch", jobID))
	if err := os.RemoveAll(directory); err != nil {
		return "", err
	}
	return directory, createDirectory(directory)
}

func (b sqliteBackend) checkDiskSpace() error {
	var disk unix.Statfs_t
	if err := unix.Statfs(b.directory, &disk); err != nil {
		return err
	}
	freeBytes := disk.Bavail * uint64(disk.Bsize)
	if freeBytes < minFreeDiskBytes {
		return fmt.Errorf("%w (%d MB free, minimum %d MB); nothing is lost: free some space and run again",
			ErrDiskLow, freeBytes>>20, minFreeDiskBytes>>20)
	}
	return nil
}

func (sqliteBackend) suggestRemedy(err error) string {
	code := 0
	if sqliteErr, ok := errors.AsType[*sqlite.Error](err); ok {
		code = sqliteErr.Code() & 0xff // The primary result code.
	}
	switch {
	case code == sqlite3.SQLITE_FULL:
		return "nothing is lost: free some disk space and run again"
	case code == sqlite3.SQLITE_BUSY:
		return "nothing is lost: close the program that has state.db open and run again"
	case code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB || errors.Is(err, codec.ErrCorrupt):
		return "restore the directory from a backup, or move it away to send every row again"
	case code == sqlite3.SQLITE_READONLY || errors.Is(err, fs.ErrPermission):
		return "run syncd as the directory's owner"
	}
	return ""
}

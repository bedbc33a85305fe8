// Package state stores each job's source cursor, ledger, queue, intents, rejects
// and runs: in a directory, with SQLite, or in a PostgreSQL database that several
// hosts share. It is storage only. Package ledger defines the transitions of a
// record, and package daemon decides when a job is due.
//
// Every change is one transaction, so commands may work beside a running job.
package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
)

// A Store is the state of all of a config's jobs.
type Store struct {
	backend backend
	db      *sqlx.DB
	// cluster is nil for a backend that only one host can use.
	cluster *Cluster
	// formatVersion is the version of the newest migration in this binary.
	formatVersion int64
	// statements maps SQL text to its *sqlx.Stmt.
	statements sync.Map
	// daemonCount is the number of calls of RegisterDaemon that are in effect.
	daemonCount atomic.Int32
}

// Open opens the state in a directory or at a postgres:// URL. It creates or
// migrates the tables if necessary.
func Open(ctx context.Context, location string) (*Store, error) {
	s, err := newStore(location)
	if err != nil {
		return nil, err
	}
	if err := s.migrate(ctx); err != nil {
		_ = s.Close()
		return nil, s.wrapError(err)
	}
	return s, nil
}

// OpenExisting opens a state that is only to be read. Unlike Open, it neither
// creates nor migrates the tables: it returns nil if there are none, and a
// temporary copy if their format is an older one.
func OpenExisting(ctx context.Context, location string) (*Store, error) {
	if IsAbsent(location) {
		return nil, nil
	}
	s, err := newStore(location)
	if err != nil {
		return nil, err
	}
	storedVersion, err := s.readStoredVersion(ctx)
	if err != nil || storedVersion == 0 {
		return nil, errors.Join(s.wrapError(err), s.Close())
	}
	if storedVersion == s.formatVersion {
		return s, nil
	}
	defer s.Close()
	migrated, err := s.openMigratedCopy(ctx, storedVersion)
	return migrated, s.wrapError(err)
}

// IsAbsent reports whether location is a directory path that holds no state yet.
func IsAbsent(location string) bool {
	_, err := os.Stat(filepath.Join(location, databaseFileName))
	return errors.Is(err, fs.ErrNotExist) && !isURL(location)
}

func isURL(location string) bool { return strings.Contains(location, "://") }

// newStore selects the backend for location. It opens no connection.
func newStore(location string) (*Store, error) {
	if isURL(location) {
		postgres, err := newPostgresBackend(location)
		if err != nil {
			return nil, err
		}
		return &Store{backend: postgres, db: postgres.newPool(workPoolSize), cluster: &Cluster{postgres}}, nil
	}
	sqlite := sqliteBackend{directory: location}
	db, err := sqlite.openDatabase()
	s := &Store{backend: sqlite, db: db}
	if err != nil {
		return nil, s.wrapError(err)
	}
	return s, nil
}

// String returns the store's location, without credentials.
func (s *Store) String() string { return s.backend.location() }

// Ping returns once the store can begin a transaction, or ctx has ended.
func (s *Store) Ping(ctx context.Context) error { return s.wrapError(s.db.PingContext(ctx)) }

// Close closes the store.
func (s *Store) Close() error { return errors.Join(s.db.Close(), s.backend.close()) }

// A storeError is an error that already names the store's location.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

// wrapError adds the store's location to err, and the remedy if one is known. It
// returns nil, or an error that is already wrapped, unchanged.
func (s *Store) wrapError(err error) error {
	if _, ok := errors.AsType[storeError](err); ok || err == nil {
		return err
	}
	remedy := s.backend.suggestRemedy(err)
	if remedy != "" {
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	return storeError{fmt.Errorf("state in %s: %w", s, err)}
}

// UpdateToken implements targets.TokenStore. It calls renew with the stored token,
// or "", under a lock that all processes share, and stores the result.
func (s *Store) UpdateToken(ctx context.Context, name string, renew func(stored string) (string, error)) error {
	unlock, err := s.backend.lock(ctx, "secrets")
	if err != nil {
		return s.wrapError(err)
	}
	defer unlock()
	var stored string
	err = s.read(ctx, func(t *tx) error {
		if err := t.get(&stored, `SELECT value FROM secrets WHERE name = ?`, name); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	renewed, err := renew(stored)
	if err != nil || renewed == stored {
		return err
	}
	// The old token may be revoked by now, so the new one is saved even if ctx has ended.
	// The WHERE clause keeps a host that froze and lost the lock from overwriting a newer token.
	return s.write(context.WithoutCancel(ctx), func(t *tx) error {
		return t.exec(`INSERT INTO secrets (name, value) VALUES (?, ?)
			ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE secrets.value = ?`, name, renewed, stored)
	})
}

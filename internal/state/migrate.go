package state

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// loadMigrations returns the backend's migrations, and sets s.formatVersion.
func (s *Store) loadMigrations() (*goose.Provider, error) {
	dialect := s.backend.dialect()
	files, err := fs.Sub(migrations, dialect.migrationsDirectory)
	if err != nil {
		return nil, err
	}
	provider, err := goose.NewProvider(dialect.gooseDialect, s.db.DB, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return nil, err
	}
	sources := provider.ListSources()
	s.formatVersion = sources[len(sources)-1].Version
	return provider, nil
}

// migrate creates the tables, or upgrades them to s.formatVersion.
func (s *Store) migrate(ctx context.Context) error {
	unlock, err := s.backend.lock(ctx, "migrate")
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.backend.createSchema(ctx, s.db); err != nil {
		return err
	}
	provider, err := s.loadMigrations()
	if err != nil {
		return err
	}
	storedVersion, _, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if storedVersion >= s.formatVersion {
		return s.checkFormatVersion(storedVersion)
	}
	_, err = provider.Up(ctx)
	return err
}

// readStoredVersion returns the format of the tables, or 0 if there are none. Unlike
// the goose provider, it creates no version table.
func (s *Store) readStoredVersion(ctx context.Context) (storedVersion int64, err error) {
	if _, err := s.loadMigrations(); err != nil {
		return 0, err
	}
	err = s.read(ctx, func(t *tx) error {
		var hasTables bool
		if err := t.get(&hasTables, s.backend.dialect().hasVersionTableQuery); err != nil || !hasTables {
			return err
		}
		return t.get(&storedVersion, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`)
	})
	return storedVersion, cmp.Or(err, s.checkFormatVersion(storedVersion))
}

// A temporaryBackend is a copy of another store, in a directory that close deletes.
type temporaryBackend struct {
	sqliteBackend
	originalLocation string
}

func (b temporaryBackend) location() string { return b.originalLocation }
func (b temporaryBackend) close() error     { return os.RemoveAll(b.directory) }

// openMigratedCopy returns a temporary copy, in the current format, of s, whose format is storedVersion.
func (s *Store) openMigratedCopy(ctx context.Context, storedVersion int64) (*Store, error) {
	directory, err := os.MkdirTemp("", "syncd-state-")
	if err != nil {
		return nil, err
	}
	backend := temporaryBackend{sqliteBackend{directory: directory}, s.String()}
	db, err := backend.openDatabase()
	if err != nil {
		return nil, errors.Join(err, backend.close())
	}
	migrated := &Store{backend: backend, db: db}
	if err := migrated.migrateFrom(ctx, s, storedVersion); err != nil {
		return nil, errors.Join(err, migrated.Close())
	}
	return migrated, nil
}

// migrateFrom fills the empty SQLite store s with the jobs of source, whose format is sourceVersion.
func (s *Store) migrateFrom(ctx context.Context, source *Store, sourceVersion int64) error {
	provider, err := s.loadMigrations()
	if err != nil {
		return err
	}
	if _, err := provider.UpTo(ctx, sourceVersion); err != nil {
		return err
	}
	err = runCopier(ctx, source, s, func(c copier) error {
		var tables []string
		err := c.destination.list(&tables, `SELECT name FROM sqlite_schema
			WHERE type = 'table' AND name NOT IN ('goose_db_version', 'sqlite_sequence', 'secrets')`)
		for _, table := range tables {
			if err := c.copyRows(ctx, table, idMapping{}); err != nil {
				return err
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// checkFormatVersion refuses tables that a newer binary has migrated.
func (s *Store) checkFormatVersion(storedVersion int64) error {
	if storedVersion > s.formatVersion {
		return fmt.Errorf("its format is version %d and this syncd supports up to version %d; upgrade syncd",
			storedVersion, s.formatVersion)
	}
	return nil
}

package state

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// jobTables lists the tables that have a column job.
var jobTables = []string{
	"pages", "blocks", "intents", "rejects", "runs", "inbox",
	"problems", "counters", "failed_probes", "changes", "key_snapshots", "turns",
}

// ErrNotEmpty refuses to copy a whole store into one that has been used.
var ErrNotEmpty = errors.New("it already has state; copy to a new directory, or to an empty database or schema")

// Copy copies a snapshot of the named jobs to destination, in one transaction. It skips
// names that have no state, and fails if one of the jobs has run in destination. Of the
// other jobs it copies only the definitions, by which a dry run detects a rename.
// A copied job counts as restored only if its original does.
//
// With no names it copies every job and the secrets, and destination must be empty.
func Copy(ctx context.Context, source, destination *Store, names ...string) error {
	return runCopier(ctx, source, destination, func(c copier) error { return c.copyStore(ctx, names) })
}

// BackUp is Copy of the whole store, after which destination counts as restored.
func BackUp(ctx context.Context, source, destination *Store) error {
	return runCopier(ctx, source, destination, func(c copier) error {
		if err := c.copyStore(ctx, nil); err != nil {
			return err
		}
		return c.destination.markAsBackup()
	})
}

// ErrInUse refuses to move a store that a daemon is using.
var ErrInUse = errors.New("a daemon is using the state; stop it before the move, or copy without --move")

// Move is Copy of the whole store, after which source counts as restored.
func Move(ctx context.Context, source, destination *Store) error {
	isInUse, err := source.IsDaemonRunning(ctx)
	if err != nil {
		return err
	}
	if isInUse {
		return ErrInUse
	}
	if err := Copy(ctx, source, destination); err != nil {
		return err
	}
	return source.write(ctx, (*tx).markAsBackup)
}

// runCopier calls work with a snapshot of source and a transaction of destination.
func runCopier(ctx context.Context, source, destination *Store, work func(copier) error) error {
	return destination.write(ctx, func(to *tx) error {
		return source.read(ctx, func(from *tx) error {
			// This transaction waits for the writes to destination, and locks no row that a run needs.
			if err := source.backend.disableIdleTimeout(from); err != nil {
				return err
			}
			return work(copier{from, to})
		})
	})
}

// IsEmpty reports whether the store has no job that has run, no push and no secret.
func (s *Store) IsEmpty(ctx context.Context) (isEmpty bool, err error) {
	err = s.read(ctx, func(t *tx) error {
		isEmpty, err = t.isEmpty()
		return err
	})
	return isEmpty, err
}

func (t *tx) isEmpty() (isEmpty bool, err error) {
	err = t.get(&isEmpty, `SELECT NOT EXISTS (SELECT 1 FROM jobs WHERE definition <> '' OR last_push > 0)
		AND NOT EXISTS (SELECT 1 FROM secrets)`)
	return isEmpty, err
}

// A copier is the two transactions of a Copy.
type copier struct{ source, destination *tx }

func (c copier) copyStore(ctx context.Context, names []string) error {
	if len(names) == 0 {
		if ok, err := c.destination.isEmpty(); err != nil || !ok {
			return cmp.Or(err, ErrNotEmpty)
		}
	}
	var allNames []string
	if err := c.source.list(&allNames, `SELECT name FROM jobs ORDER BY id`); err != nil {
		return err
	}
	for _, name := range allNames {
		var err error
		if len(names) == 0 || slices.Contains(names, name) {
			err = c.copyJob(ctx, name)
		} else {
			err = c.copyDefinition(name)
		}
		if err != nil {
			return fmt.Errorf("copy job %q: %w", name, err)
		}
	}
	if len(names) > 0 {
		return nil
	}
	return c.copyRows(ctx, "secrets", idMapping{})
}

func (c copier) copyDefinition(name string) error {
	var row jobRow
	err := c.source.get(&row, `SELECT definition, registry FROM jobs WHERE name = ?`, name)
	if err != nil || row.Definition == "" {
		return err
	}
	return c.destination.exec(`INSERT INTO jobs (id, name, definition, registry)
		VALUES ((SELECT coalesce(max(id), 0) + 1 FROM jobs), ?, ?, ?) ON CONFLICT (name) DO NOTHING`,
		name, row.Definition, row.Registry)
}

func (c copier) copyJob(ctx context.Context, name string) error {
	var sourceID, destinationID int64
	if err := c.source.get(&sourceID, `SELECT id FROM jobs WHERE name = ?`, name); err != nil {
		return err
	}
	// Reading a job's status creates its row, which may be replaced if the job has never run.
	if err := c.destination.exec(`DELETE FROM jobs WHERE name = ? AND definition = ''`, name); err != nil {
		return err
	}
	err := c.destination.get(&destinationID, `SELECT id FROM jobs WHERE name = ?`, name)
	if !errors.Is(err, sql.ErrNoRows) {
		return cmp.Or(err, errors.New("it already has state there; reset it there, or copy to an empty store"))
	}
	if err := c.destination.get(&destinationID, `SELECT coalesce(max(id), 0) + 1 FROM jobs`); err != nil {
		return err
	}
	if err := c.copyRows(ctx, "jobs", idMapping{"id", sourceID, destinationID}); err != nil {
		return err
	}
	for _, table := range jobTables {
		if err := c.destination.exec(`DELETE FROM `+table+` WHERE job = ?`, destinationID); err != nil {
			return err
		}
		if err := c.copyRows(ctx, table, idMapping{"job", sourceID, destinationID}); err != nil {
			return err
		}
	}
	return c.copyLineage(sourceID, destinationID)
}

// An idMapping selects the rows whose column is sourceID, and gives their copies
// destinationID. The zero value selects all rows and changes nothing.
type idMapping struct {
	column                  string
	sourceID, destinationID int64
}

func (c copier) copyRows(ctx context.Context, table string, mapping idMapping) error {
	query, args := `SELECT * FROM `+table, []any(nil)
	if mapping.column != "" {
		query, args = query+` WHERE `+mapping.column+` = ?`, []any{mapping.sourceID}
	}
	rows, err := c.source.sql.QueryxContext(c.source.ctx, c.source.sql.Rebind(query), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	insert := fmt.Sprintf(`INSERT INTO %s (%s) VALUES (?)`, table, strings.Join(columns, ", "))
	idIndex := slices.Index(columns, mapping.column)
	var pending [][]any
	pendingBytes := 0
	for rows.Next() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c.source.resetTimeout()
		values, err := rows.SliceScan()
		if err != nil {
			return err
		}
		if idIndex >= 0 {
			values[idIndex] = mapping.destinationID
		}
		for _, value := range values {
			blob, _ := value.([]byte)
			pendingBytes += len(blob)
		}
		pending = append(pending, values)
		if len(pending) == maxListLength || pendingBytes >= maxChunkBytes/4 {
			if err := c.destination.insertRows(insert, pending); err != nil {
				return err
			}
			pending, pendingBytes = nil, 0
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return c.destination.insertRows(insert, pending)
}

package state

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"syncd/internal/ledger"
)

// A Job is one job's part of the state.
type Job struct {
	store *Store
	id    int64
	name  string
}

// OpenJob returns the named job's state. A job that has never run takes over the
// state of formerName, if that is not "" and has any, or else starts empty.
func (s *Store) OpenJob(ctx context.Context, name, formerName string) (*Job, error) {
	j := &Job{store: s, name: name}
	// Reading a job's status creates its row, so only a definition shows that it has run.
	err := s.read(ctx, func(t *tx) error {
		return t.get(&j.id, `SELECT id FROM jobs WHERE name = ? AND (definition <> '' OR ? = '')`, name, formerName)
	})
	if !errors.Is(err, sql.ErrNoRows) {
		return j, err
	}
	return j, s.write(ctx, func(t *tx) error {
		if err := t.renameJob(formerName, name); err != nil {
			return err
		}
		err := t.exec(`INSERT INTO jobs (id, name) VALUES ((SELECT coalesce(max(id), 0) + 1 FROM jobs), ?)
			ON CONFLICT (name) DO NOTHING`, name)
		if err != nil {
			return err
		}
		return t.get(&j.id, `SELECT id FROM jobs WHERE name = ?`, name)
	})
}

// renameJob gives the state of oldName, if there is any, to newName, unless that has run.
func (t *tx) renameJob(oldName, newName string) error {
	var replaced []struct {
		ID       int64 `db:"id"`
		LastPush int64 `db:"last_push"`
	}
	err := t.list(&replaced, `DELETE FROM jobs WHERE name = ? AND definition = ''
		AND EXISTS (SELECT 1 FROM jobs WHERE name = ?) RETURNING id, last_push`, newName, oldName)
	if err != nil {
		return err
	}
	var id int64
	err = t.get(&id, `UPDATE jobs SET name = ? WHERE name = ?
		AND NOT EXISTS (SELECT 1 FROM jobs WHERE name = ?) RETURNING id`, newName, oldName, newName)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	// The replaced row may have pushes and refused runs, and its ID will be reused.
	for _, row := range replaced {
		err := errors.Join(
			t.exec(`UPDATE inbox SET job = ?, number = number + (SELECT last_push FROM jobs WHERE id = ?)
				WHERE job = ?`, id, id, row.ID),
			t.exec(`UPDATE jobs SET last_push = last_push + ? WHERE id = ?`, row.LastPush, id),
			t.deleteJobRows(row.ID))
		if err != nil {
			return err
		}
	}
	if t.store.cluster == nil {
		return nil
	}
	return t.store.cluster.markNameSuperseded(t, oldName)
}

func (j *Job) read(ctx context.Context, work func(*tx) error) error {
	return j.store.runTransaction(ctx, j.id, true, work)
}

func (j *Job) write(ctx context.Context, work func(*tx) error) error {
	return j.store.runTransaction(ctx, j.id, false, work)
}

// A Summary is a job's stored settings and counts.
type Summary struct {
	// Definition and KeyColumns are the last arguments of ApplyDefinition.
	Definition, KeyColumns string
	Cursor                 []byte
	// QueuedCount is the number of incomplete records, including rejects that are being retried.
	QueuedCount int
	RejectCount int
	// IntentCount is the number of writes whose outcome is unknown.
	IntentCount int
	Paused      bool
	// WroteAt is when a run last changed a target.
	WroteAt time.Time
	// Registry and Source are the last arguments of SaveRegistry and BindSource.
	Registry ledger.Registry
	Source   SourceBinding
	// keyRules are the last rules of IndexSpellings, formatted.
	keyRules string
}

// A jobRow is a row of the table jobs. The SQLite migration documents the columns.
type jobRow struct {
	Definition      string `db:"definition"`
	KeyColumns      string `db:"key_columns"`
	Bindings        string `db:"bindings"`
	Registry        string `db:"registry"`
	Source          string `db:"source"`
	KeyRules        string `db:"key_rules"`
	HasSpellings    int    `db:"has_spellings"`
	Cursor          []byte `db:"position"`
	LastVersion     uint64 `db:"last_version"`
	LastRead        uint64 `db:"last_read"`
	SweptRead       uint64 `db:"swept_read"`
	SweepRead       uint64 `db:"sweep_read"`
	SweepsRequested int64  `db:"sweeps_wanted"`
	SweepsBegun     int64  `db:"sweeps_begun"`
	QueuedCount     int    `db:"queued"`
	Paused          int    `db:"paused"`
	IsRestoring     int    `db:"is_restoring"`
	WroteAt         millis `db:"wrote_at"`
}

func (t *tx) readJobRow() (row jobRow, err error) {
	err = t.get(&row, `SELECT definition, key_columns, bindings, position, last_version, last_read,
		sweep_read, swept_read, sweeps_wanted, sweeps_begun, queued, paused, is_restoring, wrote_at,
		registry, source, key_rules, has_spellings FROM jobs WHERE id = ?`, t.job)
	return row, err
}

// ReadSummary returns the job's summary, from one snapshot.
func (j *Job) ReadSummary(ctx context.Context) (summary Summary, err error) {
	err = j.read(ctx, func(t *tx) error {
		row, err := t.readJobRow()
		if err != nil {
			return err
		}
		summary = Summary{
			Definition: row.Definition, KeyColumns: row.KeyColumns, Cursor: row.Cursor, QueuedCount: row.QueuedCount,
			Paused: row.Paused != 0, WroteAt: row.WroteAt.time(),
		}
		return errors.Join(
			row.decodeIdentity(&summary),
			t.get(&summary.RejectCount, `SELECT count(*) FROM rejects WHERE job = ?`, t.job),
			t.get(&summary.IntentCount, `SELECT count(*) FROM intents WHERE job = ?`, t.job))
	})
	return summary, err
}

// RequestSweep makes the next run read every row.
func (j *Job) RequestSweep(ctx context.Context) error { return j.write(ctx, (*tx).requestSweep) }

// requestSweep makes the next run sweep. It skips a job that has never run, because
// ReadBindings takes sweeps_wanted > 0 without a definition to mean a reset.
func (t *tx) requestSweep() error {
	return t.exec(`UPDATE jobs SET sweeps_wanted = sweeps_wanted + 1 WHERE id = ? AND definition <> ''`, t.job)
}

// ApplyDefinition stores the job's new definition, and makes the rejects due. Unless readOnce is true,
// it requests a sweep, which replaces each queued row and each changed reject that the source still has.
func (j *Job) ApplyDefinition(ctx context.Context, definition, keyColumns string, readOnce bool) error {
	return j.write(ctx, func(t *tx) error {
		err := t.exec(`UPDATE jobs SET definition = ?, key_columns = ? WHERE id = ?`, definition, keyColumns, t.job)
		if err != nil {
			return err
		}
		if err := t.makeRejectsDue(); err != nil {
			return err
		}
		if readOnce {
			return t.requestHoldReview()
		}
		if err := t.visitAllEntries((*ledger.Entry).ExpireDigest); err != nil {
			return err
		}
		return t.requestSweep()
	})
}

// SetPaused stores whether the job's runs are to be skipped.
func (j *Job) SetPaused(ctx context.Context, paused bool) error {
	return j.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE jobs SET paused = ? WHERE id = ?`, toInteger(paused), t.job)
	})
}

// IsPaused returns the last argument of SetPaused. Unlike ReadSummary, it counts no rows.
func (j *Job) IsPaused(ctx context.Context) (bool, error) {
	var paused int
	err := j.read(ctx, func(t *tx) error { return t.get(&paused, `SELECT paused FROM jobs WHERE id = ?`, t.job) })
	return paused != 0, err
}

// resetStatement restores the defaults of a job's row. It keeps the operator's and the daemon's
// settings, and the counters that must never decrease.
const resetStatement = `UPDATE jobs SET sweeps_wanted = sweeps_wanted + 1,
		definition = '', key_columns = '', bindings = '{}', position = NULL, queued = 0, wrote_at = 0,
		registry = '{}', source = '{}', key_rules = '', has_spellings = 0, indexed_definition = '', backfill_phase = 0,
		location_id = '', is_restoring = 0, restored_version = 0,
		swept_read = 0, checked_read = 0, deletes_due_at = 0, excluded_due_at = 0, missing_count = 0,
		missing_samples = NULL,
		recheck_due_at = 0, api_recheck_due_at = 0, polled_at = 0, progress_at = 0, approved_at = 0
	WHERE id = ?`

// Reset deletes all of the job's state except its inbox. The caller holds the job's lock.
func (j *Job) Reset(ctx context.Context) error {
	err := j.write(ctx, func(t *tx) error {
		if err := t.deleteJobRows(t.job); err != nil {
			return err
		}
		return t.exec(resetStatement, t.job)
	})
	if err != nil {
		return err
	}
	return j.store.truncateLog(ctx)
}

// deleteJobRows deletes a job's rows from all of jobTables except the inbox.
func (t *tx) deleteJobRows(jobID int64) error {
	for _, table := range jobTables {
		if table == "inbox" {
			continue
		}
		if err := t.exec(`DELETE FROM `+table+` WHERE job = ?`, jobID); err != nil {
			return err
		}
	}
	return nil
}

// CreateScratchDirectory returns a directory for the run's temporary files. The caller holds the job's lock.
func (j *Job) CreateScratchDirectory() (string, error) {
	directory, err := j.store.backend.createScratchDirectory(j.id)
	return directory, j.store.wrapError(err)
}

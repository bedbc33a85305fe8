package state

import (
	"context"
	"errors"
	"iter"
	"math"
	"time"
)

// A Run is the stored result of one run of a job.
type Run struct {
	ID        string
	StartedAt time.Time
	// OK is true if the run finished with nothing left queued.
	OK bool
	// Idle is true if the run found nothing to do. Of consecutive idle runs, only the last is kept.
	Idle bool
	// Wrote is true if the run changed a target. It sets Summary.WroteAt, and ListRuns does not return it.
	Wrote bool
	// IsMaintenance is true for an undo or a repair, which neither loads the source's changes nor
	// counts as the job's last run. ListRuns does not return the field.
	IsMaintenance bool
	// Report is JSON.
	Report []byte
}

// RecordRun stores run, and deletes the runs that started more than retention before
// it, except the latest that was OK.
func (j *Job) RecordRun(ctx context.Context, run Run, retention time.Duration) error {
	return j.write(ctx, func(t *tx) error {
		if err := t.deleteRunsReplacedBy(run, retention); err != nil {
			return err
		}
		err := errors.Join(t.deleteChangesBefore(run.StartedAt.Add(-retention)), t.deleteObsoleteKeySnapshots())
		if err != nil {
			return err
		}
		if !run.IsMaintenance {
			err = t.exec(`UPDATE jobs SET polled_at = 0, progress_at = 0 WHERE id = ? AND progress_at > 0`, t.job)
		}
		if err != nil {
			return err
		}
		err = t.exec(`INSERT INTO runs (job, started_at, id, idle, ok, is_maintenance, report)
			VALUES (?, ?, ?, ?, ?, ?, ?)`, t.job, toMillis(run.StartedAt), run.ID,
			toInteger(run.Idle), toInteger(run.OK), toInteger(run.IsMaintenance), string(run.Report))
		if err != nil || !run.Wrote {
			return err
		}
		return t.exec(`UPDATE jobs SET wrote_at = ? WHERE id = ?`, toMillis(time.Now()), t.job)
	})
}

// deleteRunsReplacedBy deletes the previous run if it and next are idle, and the runs that have expired.
func (t *tx) deleteRunsReplacedBy(next Run, retention time.Duration) error {
	if next.Idle {
		err := t.exec(`DELETE FROM runs WHERE job = ? AND idle = 1
			AND started_at = (SELECT max(started_at) FROM runs WHERE job = ?)`, t.job, t.job)
		if err != nil {
			return err
		}
	}
	return t.exec(`DELETE FROM runs WHERE job = ? AND started_at < ? AND (? = 1 OR started_at <>
		(SELECT coalesce(max(started_at), 0) FROM runs WHERE job = ? AND ok = 1))`,
		t.job, toMillis(next.StartedAt.Add(-retention)), toInteger(next.OK), t.job)
}

// ListRuns returns up to limit of the job's runs, newest first.
func (j *Job) ListRuns(ctx context.Context, limit int) ([]Run, error) {
	return j.selectRuns(ctx, `ORDER BY started_at DESC LIMIT ?`, limit)
}

// ListRunsBefore returns up to limit runs that precede (startedAt, id) in the order of start time and ID, newest first.
func (j *Job) ListRunsBefore(ctx context.Context, startedAt time.Time, id string, limit int) ([]Run, error) {
	return j.selectRuns(ctx, `AND (started_at, id) < (?, ?) ORDER BY started_at DESC, id DESC LIMIT ?`,
		toMillis(startedAt), id, limit)
}

// FindRun returns the run with the given ID, or nil.
func (j *Job) FindRun(ctx context.Context, id string) (*Run, error) {
	return j.selectRun(ctx, `AND id = ?`, id)
}

// FindLastRun returns the latest run without IsMaintenance, or nil.
func (j *Job) FindLastRun(ctx context.Context) (*Run, error) {
	return j.selectRun(ctx, `AND is_maintenance = 0 ORDER BY started_at DESC LIMIT 1`)
}

// selectRun returns the first result of selectRuns, or nil.
func (j *Job) selectRun(ctx context.Context, clauses string, args ...any) (*Run, error) {
	runs, err := j.selectRuns(ctx, clauses, args...)
	if len(runs) == 0 {
		return nil, err
	}
	return &runs[0], err
}

// ReadRuns yields the runs that started at or after since, newest first. No transaction is open while it yields.
func (j *Job) ReadRuns(ctx context.Context, since time.Time) iter.Seq2[Run, error] {
	const clauses = `AND started_at >= ? AND (started_at, id) < (?, ?) ORDER BY started_at DESC, id DESC LIMIT 200`
	return func(yield func(Run, error) bool) {
		lastStart, lastID := millis(math.MaxInt64), ""
		for {
			runs, err := j.selectRuns(ctx, clauses, toMillis(since), lastStart, lastID)
			if err != nil {
				yield(Run{}, err)
			}
			if err != nil || len(runs) == 0 {
				return
			}
			for _, run := range runs {
				if !yield(run, nil) {
					return
				}
				lastStart, lastID = toMillis(run.StartedAt), run.ID
			}
		}
	}
}

// selectRuns returns the job's runs that clauses, the end of a SELECT statement with the given args, select.
func (j *Job) selectRuns(ctx context.Context, clauses string, args ...any) ([]Run, error) {
	var rows []struct {
		ID        string `db:"id"`
		StartedAt millis `db:"started_at"`
		Idle      int    `db:"idle"`
		OK        int    `db:"ok"`
		Report    []byte `db:"report"`
	}
	err := j.read(ctx, func(t *tx) error {
		return t.list(&rows, `SELECT id, started_at, idle, ok, report FROM runs WHERE job = ? `+clauses,
			append([]any{t.job}, args...)...)
	})
	runs := make([]Run, len(rows))
	for i, row := range rows {
		runs[i] = Run{
			ID: row.ID, StartedAt: row.StartedAt.time(), OK: row.OK != 0, Idle: row.Idle != 0, Report: row.Report,
		}
	}
	return runs, err
}

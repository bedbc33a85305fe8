package state

import (
	"context"
	"errors"
	"time"
)

// A Snapshot is the part of a job's state from which its status and health are computed. A zero time is unset.
type Snapshot struct {
	Paused   bool
	Cursor   []byte
	Problems []Problem
	// LastReport is the Run.Report of FindLastRun, or nil.
	LastReport []byte
	// LastSuccessAt is the start of the latest run that was OK.
	LastSuccessAt time.Time
	// PolledAt and ProgressAt are the last arguments of SetProgress.
	PolledAt, ProgressAt time.Time
	// DaemonStartedAt is the last argument of SetDaemonStartTime.
	DaemonStartedAt time.Time

	QueuedCount, OpenPushCount int
	// OldestQueuedAt is the result of ReadOldestQueuedAt.
	OldestQueuedAt time.Time
	// HeldCount and InDoubtCount are the parts of RejectCount that are held records and inserts in doubt.
	RejectCount, HeldCount, InDoubtCount int
	// These are times of first failures, which a retry does not change. They exclude held records.
	OldestRejectAt, NewestRejectAt, OldestInDoubtAt time.Time

	// Notification is the last text that SwapNotification stored, or "".
	Notification string
}

// unheldCondition selects the rejects of the job j that are not held records.
const unheldCondition = `job = j.id AND first_at > 0 AND held_fields = ''`

// snapshotQuery repeats the conditions of the partial indexes rejects_first and rejects_in_doubt,
// so that only the counts depend on the number of rejects.
const snapshotQuery = `SELECT paused, position, queued, announced,
		polled_at, progress_at, daemon_started_at,
		(SELECT report FROM runs WHERE job = j.id AND is_maintenance = 0
			ORDER BY started_at DESC LIMIT 1) AS last_report,
		coalesce((SELECT max(started_at) FROM runs WHERE job = j.id AND ok = 1), 0) AS last_success_at,
		(SELECT count(*) FROM problems WHERE job = j.id) AS problems,
		(SELECT count(*) FROM inbox WHERE job = j.id AND done = 0) AS open_pushes,
		(SELECT count(*) FROM rejects WHERE job = j.id) AS rejects,
		(SELECT count(*) FROM rejects WHERE ` + unheldCondition + `) AS unheld,
		(SELECT count(*) FROM rejects WHERE job = j.id AND code = 'IN_DOUBT') AS in_doubt,
		coalesce((SELECT min(first_at) FROM rejects WHERE ` + unheldCondition + `), 0) AS oldest_reject_at,
		coalesce((SELECT max(first_at) FROM rejects WHERE ` + unheldCondition + `), 0) AS newest_reject_at,
		coalesce((SELECT min(last_at) FROM rejects WHERE job = j.id AND code = 'IN_DOUBT'), 0) AS oldest_in_doubt_at
	FROM jobs j WHERE id = ?`

type snapshotRow struct {
	Paused          int    `db:"paused"`
	Cursor          []byte `db:"position"`
	QueuedCount     int    `db:"queued"`
	Notification    string `db:"announced"`
	PolledAt        millis `db:"polled_at"`
	ProgressAt      millis `db:"progress_at"`
	DaemonStartedAt millis `db:"daemon_started_at"`
	LastReport      []byte `db:"last_report"`
	LastSuccessAt   millis `db:"last_success_at"`
	ProblemCount    int    `db:"problems"`
	OpenPushCount   int    `db:"open_pushes"`
	RejectCount     int    `db:"rejects"`
	UnheldCount     int    `db:"unheld"`
	InDoubtCount    int    `db:"in_doubt"`
	OldestRejectAt  millis `db:"oldest_reject_at"`
	NewestRejectAt  millis `db:"newest_reject_at"`
	OldestInDoubtAt millis `db:"oldest_in_doubt_at"`
}

// ReadSnapshot returns the job's Snapshot. That takes one statement if it has no problem and an empty queue.
func (j *Job) ReadSnapshot(ctx context.Context) (Snapshot, error) {
	var row snapshotRow
	if err := j.read(ctx, func(t *tx) error { return t.get(&row, snapshotQuery, t.job) }); err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{
		Paused: row.Paused != 0, Cursor: row.Cursor, Notification: row.Notification,
		LastReport: row.LastReport, LastSuccessAt: row.LastSuccessAt.time(),
		PolledAt: row.PolledAt.time(), ProgressAt: row.ProgressAt.time(),
		DaemonStartedAt: row.DaemonStartedAt.time(),
		QueuedCount:     row.QueuedCount, OpenPushCount: row.OpenPushCount,
		RejectCount: row.RejectCount, HeldCount: row.RejectCount - row.UnheldCount,
		InDoubtCount: row.InDoubtCount, OldestInDoubtAt: row.OldestInDoubtAt.time(),
		OldestRejectAt: row.OldestRejectAt.time(), NewestRejectAt: row.NewestRejectAt.time(),
	}
	var problemsErr, queueErr error
	if row.ProblemCount > 0 {
		s.Problems, problemsErr = j.ListProblems(ctx)
	}
	if row.QueuedCount > 0 {
		s.OldestQueuedAt, queueErr = j.ReadOldestQueuedAt(ctx)
	}
	return s, errors.Join(problemsErr, queueErr)
}

// SetProgress stores when the run in progress last began a poll, and last made progress. RecordRun clears both.
func (j *Job) SetProgress(ctx context.Context, polledAt, progressAt time.Time) error {
	return j.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE jobs SET polled_at = ?, progress_at = ? WHERE id = ?`,
			toMillis(polledAt), toMillis(progressAt), t.job)
	})
}

// SetDaemonStartTime stores when a daemon began to schedule the job. The zero time means that none is expected to.
func (j *Job) SetDaemonStartTime(ctx context.Context, startedAt time.Time) error {
	return j.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE jobs SET daemon_started_at = ? WHERE id = ? AND daemon_started_at <> ?`,
			toMillis(startedAt), t.job, toMillis(startedAt))
	})
}

// SwapNotification replaces what the job's webhook was last told with next, if that is still previous.
func (j *Job) SwapNotification(ctx context.Context, previous, next string) (isSwapped bool, err error) {
	var ids []int64
	err = j.write(ctx, func(t *tx) error {
		return t.list(&ids, `UPDATE jobs SET announced = ? WHERE id = ? AND announced = ? RETURNING id`,
			next, t.job, previous)
	})
	return err == nil && len(ids) > 0, err
}

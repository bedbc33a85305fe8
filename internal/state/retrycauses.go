package state

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"

	"syncd/internal/record"
)

// causeCondition selects the rejects of a job, a step and a code. No step is empty, but
// PostgreSQL uses the partial indexes only if the query has their condition.
const causeCondition = `job = ? AND step = ? AND step <> '' AND code = ?`

// A CauseID identifies the rejects that failed in one step with one code.
type CauseID struct {
	Step string `db:"step"`
	Code string `db:"code"`
}

// A DueFilter selects the rejects with an automatic retry that were due before
// DueBefore, or whose last failure was before FailedBefore.
type DueFilter struct{ DueBefore, FailedBefore time.Time }

// dueCondition follows causeCondition. Its first bound lets the index skip the rejects that are not due.
const dueCondition = ` AND due_at > 1 AND due_at < ? AND (due_at < ? OR last_at < ?)`

// listArguments returns the arguments of causeCondition and dueCondition.
func (f DueFilter) listArguments(t *tx, cause CauseID) []any {
	bound := toMillis(f.DueBefore)
	if !f.FailedBefore.IsZero() {
		bound = math.MaxInt64
	}
	return []any{t.job, cause.Step, cause.Code, bound, toMillis(f.DueBefore), toMillis(f.FailedBefore)}
}

// A RetryCause is what decides on the retries of the rejects of one cause.
type RetryCause struct {
	CauseID
	// Count is the number of rejects, up to the maxCount of ListRetryCauses.
	Count int
	// HasQueued is true if one of them is in the queue.
	HasQueued bool
	// OldestDueAt is the earliest due time of those that the filter selects, or zero if it selects none.
	OldestDueAt time.Time
	// ProbeFailedAt is the time of the last MarkProbeFailed, or zero.
	ProbeFailedAt time.Time
}

// ListRetryCauses returns every cause. It counts at most maxCount rejects of each.
func (j *Job) ListRetryCauses(ctx context.Context, filter DueFilter, maxCount int) (causes []RetryCause, err error) {
	err = j.read(ctx, func(t *tx) error {
		var id CauseID
		for {
			// Two queries, because SQLite would scan the previous cause's rejects for one comparison of tuples.
			err := t.get(&id, `SELECT step, code FROM rejects WHERE job = ? AND step = ? AND step <> '' AND code > ?
				ORDER BY code LIMIT 1`, t.job, id.Step, id.Code)
			if errors.Is(err, sql.ErrNoRows) {
				err = t.get(&id, `SELECT step, code FROM rejects WHERE job = ? AND step > ? AND step <> ''
					ORDER BY step, code LIMIT 1`, t.job, id.Step)
			}
			if errors.Is(err, sql.ErrNoRows) {
				return nil
			}
			if err != nil {
				return err
			}
			cause, err := t.readRetryCause(id, filter, maxCount)
			if err != nil {
				return err
			}
			causes = append(causes, cause)
		}
	})
	return causes, err
}

func (t *tx) readRetryCause(id CauseID, filter DueFilter, maxCount int) (RetryCause, error) {
	cause := RetryCause{CauseID: id}
	var oldestDueAt, probeFailedAt millis
	err := errors.Join(
		t.get(&cause.Count, `SELECT count(*) FROM (SELECT 1 FROM rejects WHERE `+causeCondition+` LIMIT ?) AS r`,
			t.job, id.Step, id.Code, maxCount),
		t.get(&cause.HasQueued, `SELECT EXISTS (SELECT 1 FROM rejects WHERE `+causeCondition+` AND due_at = 0)`,
			t.job, id.Step, id.Code),
		t.get(&oldestDueAt, `SELECT coalesce((SELECT due_at FROM rejects WHERE `+causeCondition+dueCondition+`
			ORDER BY due_at LIMIT 1), 0)`, filter.listArguments(t, id)...),
		t.get(&probeFailedAt, `SELECT coalesce(max(failed_at), 0) FROM failed_probes WHERE `+causeCondition,
			t.job, id.Step, id.Code))
	cause.OldestDueAt, cause.ProbeFailedAt = oldestDueAt.time(), probeFailedAt.time()
	return cause, err
}

// MarkProbeFailed records that rejects of cause were retried, and that all have just failed again.
func (j *Job) MarkProbeFailed(ctx context.Context, cause CauseID) error {
	return j.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO failed_probes (job, step, code, failed_at) VALUES (?, ?, ?, ?)
			ON CONFLICT (job, step, code) DO UPDATE SET failed_at = excluded.failed_at`,
			t.job, cause.Step, cause.Code, toMillis(time.Now()))
	})
}

// RequeueDue queues up to limit rejects of cause that filter selects, the earliest due
// first, and returns their keys. The caller holds the job's lock.
func (j *Job) RequeueDue(ctx context.Context, cause CauseID, filter DueFilter, limit int) ([]record.Key, error) {
	return j.requeuePages(ctx, limit, func(t *tx, count int) (rows []rejectRow, err error) {
		err = t.list(&rows, `SELECT key, data FROM rejects WHERE `+causeCondition+dueCondition+`
			ORDER BY due_at LIMIT ?`, append(filter.listArguments(t, cause), count)...)
		return rows, err
	})
}

// RequeueRequested is RequeueDue for the rejects whose retry an operator has requested.
func (j *Job) RequeueRequested(ctx context.Context, limit int) ([]record.Key, error) {
	return j.requeuePages(ctx, limit, func(t *tx, count int) (rows []rejectRow, err error) {
		err = t.list(&rows, `SELECT key, data FROM rejects WHERE job = ? AND due_at = 1 LIMIT ?`, t.job, count)
		return rows, err
	})
}

// CountRetries returns the number of rejects that are in the queue, and whether an operator
// has requested the retry of another.
func (j *Job) CountRetries(ctx context.Context) (queuedCount int, hasRequested bool, err error) {
	err = j.read(ctx, func(t *tx) error {
		return errors.Join(
			t.get(&queuedCount, `SELECT count(*) FROM rejects WHERE job = ? AND due_at = 0`, t.job),
			t.get(&hasRequested, `SELECT EXISTS (SELECT 1 FROM rejects WHERE job = ? AND due_at = 1)`, t.job))
	})
	return queuedCount, hasRequested, err
}

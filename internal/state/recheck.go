package state

import (
	"context"
	"time"
)

// RecheckTimes are the earliest times of a job's next recheck of lookups. Either may be zero.
type RecheckTimes struct {
	// DueAt applies to any recheck, and APIDueAt to the lookups that cost API calls.
	DueAt, APIDueAt time.Time
}

// ReadRecheckTimes returns what SaveRecheckTimes has stored.
func (j *Job) ReadRecheckTimes(ctx context.Context) (RecheckTimes, error) {
	var row struct {
		DueAt    millis `db:"recheck_due_at"`
		APIDueAt millis `db:"api_recheck_due_at"`
	}
	err := j.read(ctx, func(t *tx) error {
		return t.get(&row, `SELECT recheck_due_at, api_recheck_due_at FROM jobs WHERE id = ?`, t.job)
	})
	return RecheckTimes{row.DueAt.time(), row.APIDueAt.time()}, err
}

// SaveRecheckTimes stores times. The caller holds the job's lock.
func (j *Job) SaveRecheckTimes(ctx context.Context, times RecheckTimes) error {
	return j.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE jobs SET recheck_due_at = ?, api_recheck_due_at = ? WHERE id = ?`,
			toMillis(times.DueAt), toMillis(times.APIDueAt), t.job)
	})
}

package state

import (
	"context"
	"time"
)

// counterHours is the number of hours, before the current one, for which an amount counts.
const counterHours = 24

func getCurrentHour() int64 { return time.Now().Unix() / 3600 }

// AddToCounter adds amount to the named counter, and deletes the job's amounts that have expired.
func (j *Job) AddToCounter(ctx context.Context, name string, amount int) error {
	hour := getCurrentHour()
	return j.write(ctx, func(t *tx) error {
		if err := t.exec(`DELETE FROM counters WHERE job = ? AND hour < ?`, t.job, hour-counterHours); err != nil {
			return err
		}
		return t.exec(`INSERT INTO counters (job, name, hour, amount) VALUES (?, ?, ?, ?)
		ON CONFLICT (job, name, hour) DO UPDATE SET amount = counters.amount + excluded.amount`,
			t.job, name, hour, amount)
	})
}

// ReadCounter returns the sum of the amounts that were added to the named counter in the last 24 hours.
// An amount counts for up to an hour longer.
func (j *Job) ReadCounter(ctx context.Context, name string) (sum int, err error) {
	err = j.read(ctx, func(t *tx) error {
		return t.get(&sum, `SELECT coalesce(sum(amount), 0) FROM counters WHERE job = ? AND name = ? AND hour >= ?`,
			t.job, name, getCurrentHour()-counterHours)
	})
	return sum, err
}

// ReadSharedCounter is Job.ReadCounter, summed over all jobs.
func (s *Store) ReadSharedCounter(ctx context.Context, name string) (sum int, err error) {
	err = s.read(ctx, func(t *tx) error {
		return t.get(&sum, `SELECT coalesce(sum(amount), 0) FROM counters WHERE name = ? AND hour >= ?`,
			name, getCurrentHour()-counterHours)
	})
	return sum, err
}

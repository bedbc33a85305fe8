package state

import (
	"context"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// DiscardRecords removes the given keys from the queue and the rejects. The next
// read of such a key queues its row. The caller holds the job's lock.
func (j *Job) DiscardRecords(ctx context.Context, keys []record.Key) error {
	if len(keys) == 0 {
		return nil
	}
	return j.write(ctx, func(t *tx) error {
		dequeuedCount := 0
		err := t.visitEntries(keys, func(_ int, entry *ledger.Entry) {
			if entry.Status() == ledger.Queued {
				dequeuedCount++
			}
			entry.Invalidate()
		})
		if err != nil {
			return err
		}
		if err := t.deleteRejects(keys); err != nil {
			return err
		}
		return t.exec(`UPDATE jobs SET queued = queued - ? WHERE id = ?`, dequeuedCount, t.job)
	})
}

// WithholdRetries makes requeued rejects, whose rows the source did not return, rejects with code and
// no automatic retry. It returns their number. The caller holds the job's lock.
//
// Two kinds stay queued: one for which ledger.IsSourceMissing already held, because an operator has
// requested its retry, and one with ledger.CodeMissingColumn, because no step has failed it.
func (j *Job) WithholdRetries(ctx context.Context, keys []record.Key, code, reason string) (count int, err error) {
	if len(keys) == 0 {
		return 0, nil
	}
	err = j.write(ctx, func(t *tx) error {
		rows, err := listByKey[rejectRow](t, selectRejectCodes, keys)
		if err != nil {
			return err
		}
		var withheld []record.Key
		for _, row := range rows {
			if !ledger.IsSourceMissing(row.Code) && row.Code != ledger.CodeMissingColumn {
				withheld = append(withheld, row.Key)
			}
		}
		if err := t.visitEntries(withheld, func(_ int, entry *ledger.Entry) { entry.Withhold() }); err != nil {
			return err
		}
		err = t.execForKeys(`UPDATE rejects SET message = CAST(? AS TEXT) || code || ': ' || message,
			code = ?, last_at = ?, due_at = NULL WHERE job = ? AND key IN (?)`,
			withheld, reason+"; it had failed with ", code, toMillis(time.Now()))
		if err != nil {
			return err
		}
		count = len(withheld)
		return t.exec(`UPDATE jobs SET queued = queued - ? WHERE id = ?`, count, t.job)
	})
	return count, err
}

// ExpireRejects drops the rejects of a step that have had ledger.CodeSourceDeleted since
// before deletedBefore, at most limit of them, and returns their number.
func (j *Job) ExpireRejects(ctx context.Context, step string, deletedBefore time.Time, limit int) (int, error) {
	var keys []record.Key
	err := j.read(ctx, func(t *tx) error {
		return t.list(&keys, `SELECT key FROM rejects WHERE `+causeCondition+` AND due_at IS NULL AND last_at < ?
			LIMIT ?`, t.job, step, ledger.CodeSourceDeleted, toMillis(deletedBefore), limit)
	})
	if err != nil || len(keys) == 0 {
		return 0, err
	}
	return j.DropRejects(ctx, keys...)
}

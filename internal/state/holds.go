package state

import (
	"context"
	"strings"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

const (
	// heldCondition selects a job's held records with one code. It repeats the condition of the index rejects_held.
	// Without the cast, SQLite compiles the statement at each execution, in case the index rejects_in_doubt applies.
	heldCondition = `job = ? AND code = CAST(? AS TEXT) AND held_fields <> '' AND due_at IS NULL`
	// heldFieldSeparator joins ledger.Record.HeldFields in the column held_fields.
	heldFieldSeparator = "\n"
)

// IsHold reports whether the problem describes work that waits for Approve.
func (p Problem) IsHold() bool { return strings.HasSuffix(p.Code, "_HELD") }

// HeldCounts counts the records that wait for approval with one of ledger.HoldCodes.
type HeldCounts struct {
	RecordCount int
	// ByField counts them by each of their ledger.Record.HeldFields.
	ByField map[string]int
}

// CountHeld counts the records that are held with code.
func (j *Job) CountHeld(ctx context.Context, code string) (HeldCounts, error) {
	var rows []struct {
		Fields string `db:"held_fields"`
		Count  int    `db:"n"`
	}
	err := j.read(ctx, func(t *tx) error {
		return t.list(&rows, `SELECT held_fields, count(*) AS n FROM rejects WHERE `+heldCondition+`
			GROUP BY held_fields`, t.job, code)
	})
	counts := HeldCounts{ByField: map[string]int{}}
	for _, row := range rows {
		counts.RecordCount += row.Count
		for field := range strings.SplitSeq(row.Fields, heldFieldSeparator) {
			counts.ByField[field] += row.Count
		}
	}
	return counts, err
}

// ListHeldKeys returns the keys of up to limit records that are held with code.
func (j *Job) ListHeldKeys(ctx context.Context, code string, limit int) (keys []record.Key, err error) {
	err = j.read(ctx, func(t *tx) error {
		return t.list(&keys, `SELECT key FROM rejects WHERE `+heldCondition+` ORDER BY held_fields, key LIMIT ?`,
			t.job, code, limit)
	})
	return keys, err
}

// Approve releases the work that was held no later than heldBy. The next run does it.
func (j *Job) Approve(ctx context.Context, heldBy time.Time) error {
	for _, code := range ledger.HoldCodes {
		if err := j.approveRecords(ctx, code, heldBy); err != nil {
			return err
		}
	}
	return j.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE jobs SET approved_at = ?, deletes_due_at = CASE WHEN missing_count > 0 THEN 1 ELSE 0 END
			WHERE id = ?`, toMillis(heldBy), t.job)
	})
}

// approveRecords requests the retry of the records that were held with code no later than heldBy.
func (j *Job) approveRecords(ctx context.Context, code string, heldBy time.Time) error {
	for {
		var keys []record.Key
		err := j.write(ctx, func(t *tx) error {
			err := t.list(&keys, `SELECT key FROM rejects WHERE `+heldCondition+` AND last_at <= ?
				ORDER BY held_fields, key LIMIT ?`, t.job, code, toMillis(heldBy), rejectPageSize)
			if err != nil {
				return err
			}
			if err := t.visitEntries(keys, func(_ int, entry *ledger.Entry) { entry.Approve() }); err != nil {
				return err
			}
			return t.execForKeys(`UPDATE rejects SET due_at = 1 WHERE job = ? AND key IN (?)`, keys)
		})
		if err != nil || len(keys) < rejectPageSize {
			return err
		}
	}
}

// requestHoldReview makes the next run take the held records through the steps again, without approving them.
func (t *tx) requestHoldReview() error {
	return t.exec(`UPDATE rejects SET due_at = 1 WHERE job = ? AND held_fields <> '' AND due_at IS NULL`, t.job)
}

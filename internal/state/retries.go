package state

import (
	"context"
	"errors"
	"slices"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// requeuePages queues up to limit rejects, from pages of at most count rows that listPage selects, and
// returns their keys. It sets their due_at to 0, which listPage must exclude.
func (j *Job) requeuePages(
	ctx context.Context, limit int, listPage func(t *tx, count int) ([]rejectRow, error),
) ([]record.Key, error) {
	var keys []record.Key
	for len(keys) < limit {
		var page []record.Key
		count := min(limit-len(keys), rejectPageSize)
		err := j.write(ctx, func(t *tx) error {
			rows, err := listPage(t, count)
			if err != nil || len(rows) == 0 {
				return err
			}
			for i := range rows {
				page = append(page, rows[i].Key)
			}
			return t.requeueRows(page, rows)
		})
		if err != nil {
			return keys, err
		}
		keys = append(keys, page...)
		if len(page) < count {
			break
		}
	}
	return keys, nil
}

// requeueRows queues the rejects that are not already queued. keys parallels rows.
func (t *tx) requeueRows(keys []record.Key, rows []rejectRow) error {
	job, err := t.readJobRow()
	if err != nil {
		return err
	}
	if err := t.execForKeys(`UPDATE rejects SET due_at = 0 WHERE job = ? AND key IN (?)`, keys); err != nil {
		return err
	}
	var requeued []*rejectRow
	err = t.visitEntries(keys, func(i int, entry *ledger.Entry) {
		if entry.Requeue(job.LastVersion + 1) {
			requeued = append(requeued, &rows[i])
		}
	})
	if err != nil {
		return err
	}
	// Consecutive rejects with the same columns share blocks.
	var blocks []block
	for _, row := range requeued {
		b, err := decodeBlock(row.Data)
		if err != nil {
			return err
		}
		b.records[0].retry = true
		last := len(blocks) - 1
		if last >= 0 && slices.Equal(blocks[last].columns, b.columns) {
			blocks[last].records = append(blocks[last].records, b.records...)
		} else {
			blocks = append(blocks, b)
		}
	}
	for _, b := range blocks {
		if err := t.insertBlocks(b.columns, slices.Values(b.records), job.newBlockID); err != nil {
			return err
		}
	}
	return t.exec(`UPDATE jobs SET last_version = ?, queued = queued + ? WHERE id = ?`,
		job.LastVersion, len(requeued), t.job)
}

// ScheduleRetryNow makes the rejects due at the next run, and returns their number. Unlike
// RetryRejects it skips those with ManualRetryOnly, so it never repeats an insert in doubt.
func (j *Job) ScheduleRetryNow(ctx context.Context) (dueCount int, err error) {
	err = j.write(ctx, func(t *tx) error {
		if err := t.exec(`UPDATE rejects SET due_at = 1 WHERE job = ? AND due_at > 1`, t.job); err != nil {
			return err
		}
		return t.get(&dueCount, `SELECT count(*) FROM rejects WHERE job = ? AND due_at IS NOT NULL`, t.job)
	})
	return dueCount, err
}

// makeRejectsDue makes the rejects with an automatic retry due, within the budget, and deletes the failed probes.
func (t *tx) makeRejectsDue() error {
	return errors.Join(
		t.exec(`UPDATE rejects SET due_at = last_at WHERE job = ? AND due_at > ?`, t.job, toMillis(time.Now())),
		t.exec(`DELETE FROM failed_probes WHERE job = ?`, t.job))
}

// RetryRejects makes the rejects with the given keys, or else all, due at the next run,
// and returns their number. An insert in doubt is resolved as not applied.
func (j *Job) RetryRejects(ctx context.Context, keys ...record.Key) (int, error) {
	return j.resolveRejects(ctx, keys, (*ledger.Entry).AllowRetry, func(t *tx, keys []record.Key) error {
		return t.execForKeys(`UPDATE rejects SET due_at = 1 WHERE job = ? AND key IN (?)`, keys)
	})
}

// DropRejects deletes the rejects with the given keys, or else all, and returns their number.
// Their rows are not sent until they change. An insert in doubt is resolved as applied.
func (j *Job) DropRejects(ctx context.Context, keys ...record.Key) (int, error) {
	return j.resolveRejects(ctx, keys, (*ledger.Entry).Drop, (*tx).deleteRejects)
}

// resolveRejects applies an operator's decision: transition to each reject's entry, then
// updateRows to the keys for which it returned true. It returns false for a reject
// that has been requeued, which a run may be processing.
func (j *Job) resolveRejects(
	ctx context.Context, keys []record.Key,
	transition func(entry *ledger.Entry, code string) bool, updateRows func(*tx, []record.Key) error,
) (resolvedCount int, _ error) {
	for page, err := range j.pageRejectKeys(ctx, keys) {
		if err != nil {
			return resolvedCount, err
		}
		var resolvedKeys []record.Key
		err = j.write(ctx, func(t *tx) error {
			rejects, err := listByKey[rejectRow](t, selectRejectCodes, page)
			if err != nil {
				return err
			}
			rejectKeys := make([]record.Key, len(rejects))
			for i, reject := range rejects {
				rejectKeys[i] = reject.Key
			}
			err = t.visitEntries(rejectKeys, func(i int, entry *ledger.Entry) {
				if transition(entry, rejects[i].Code) {
					resolvedKeys = append(resolvedKeys, entry.Key())
				}
			})
			if err != nil {
				return err
			}
			return updateRows(t, resolvedKeys)
		})
		if err != nil {
			return resolvedCount, err
		}
		resolvedCount += len(resolvedKeys)
	}
	return resolvedCount, nil
}

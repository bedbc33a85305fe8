package state

import (
	"cmp"
	"context"
	"database/sql"
	"iter"
	"slices"
	"strings"
	"time"

	"syncd/internal/codec"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// rejectPageSize is the number of rejects that one transaction reads.
const rejectPageSize = 500

// A Reject is a record that failed.
type Reject struct {
	Key record.Key
	fault.Failure
	Attempts        int
	FirstAt, LastAt time.Time
	// ManualRetryOnly is true if only an operator can make the record due.
	// Otherwise the first run after DueAt retries it.
	ManualRetryOnly bool
	DueAt           time.Time
	// Columns and Row are the row as it was read.
	Columns []string
	Row     record.Row
}

// A rejectRow is a row of the table rejects. A due_at of 0 means that the reject is in the queue,
// 1 that an operator has requested its retry, and NULL that only an operator can.
type rejectRow struct {
	Key      record.Key    `db:"key"`
	Step     string        `db:"step"`
	Code     string        `db:"code"`
	Message  string        `db:"message"`
	Attempts int           `db:"attempts"`
	FirstAt  millis        `db:"first_at"`
	LastAt   millis        `db:"last_at"`
	DueAt    sql.NullInt64 `db:"due_at"`
	Data     []byte        `db:"data"`
}

const rejectColumns = `key, step, code, message, attempts, first_at, last_at, due_at, data`

// selectRejectCodes is for listByKey. Without attempts, SQLite would scan the covering index rejects_cause.
const selectRejectCodes = `SELECT key, code, attempts FROM rejects WHERE job = ? AND key IN (?)`

func (row *rejectRow) decode() (*Reject, error) {
	reject := &Reject{
		Key: row.Key, Step: row.Step, Code: row.Code, Message: row.Message,
		Attempts: row.Attempts, FirstAt: row.FirstAt.time(), LastAt: row.LastAt.time(),
		ManualRetryOnly: !row.DueAt.Valid, DueAt: millis(row.DueAt.Int64).time(),
	}
	if row.Data == nil {
		return reject, nil
	}
	b, err := decodeBlock(row.Data)
	if err != nil {
		return nil, err
	}
	reject.Columns, reject.Row = b.columns, codec.NewDecoder(b.records[0].encodedRow).Row()
	return reject, nil
}

// saveRejects stores failed records as rejects, with the rows from their blocks.
func (t *tx) saveRejects(failed []*ledger.Record, now time.Time) error {
	slices.SortFunc(failed, func(a, b *ledger.Record) int { return cmp.Compare(a.Block, b.Block) })
	attemptCounts, err := t.readAttemptCounts(failed)
	if err != nil {
		return err
	}
	var blockID uint64
	var b block
	rows := make([][]any, len(failed))
	for i, r := range failed {
		if r.Block != blockID {
			if blockID, b, err = t.readBlockFrom(r.Block); err != nil {
				return err
			}
		}
		index := slices.IndexFunc(b.records, func(stored storedRecord) bool { return stored.version == r.Version })
		if index < 0 {
			return codec.ErrCorrupt
		}
		data := block{columns: b.columns, records: b.records[index : index+1]}.encode()
		attemptCount := attemptCounts[r.Key] + 1
		dueAt := sql.NullInt64{
			Int64: now.Add(computeRetryDelay(attemptCount)).UnixMilli(),
			Valid: !ledger.IsManualRetryOnly(r.Failure),
		}
		rows[i] = []any{
			t.job, toBlob(string(r.Key)), r.Failure.Step, r.Failure.Code, sanitizeText(r.Failure.Message),
			attemptCount, now.UnixMilli(), now.UnixMilli(), dueAt, data,
			strings.Join(r.HeldFields, heldFieldSeparator),
		}
	}
	return t.insertRows(`INSERT INTO rejects (job, `+rejectColumns+`, held_fields) VALUES (?)
		ON CONFLICT (job, key) DO UPDATE SET step = excluded.step, code = excluded.code, message = excluded.message,
			attempts = excluded.attempts, last_at = excluded.last_at, due_at = excluded.due_at,
			held_fields = excluded.held_fields`, rows)
}

// readAttemptCounts returns the number of earlier failures of each record that was a retry.
func (t *tx) readAttemptCounts(failed []*ledger.Record) (map[record.Key]int, error) {
	var retriedKeys []record.Key
	for _, r := range failed {
		if r.Retry {
			retriedKeys = append(retriedKeys, r.Key)
		}
	}
	rows, err := listByKey[rejectRow](t, `SELECT key, attempts FROM rejects WHERE job = ? AND key IN (?)`, retriedKeys)
	attemptCounts := make(map[record.Key]int, len(rows))
	for _, row := range rows {
		attemptCounts[row.Key] = row.Attempts
	}
	return attemptCounts, err
}

// computeRetryDelay returns the delay after attemptCount failures: 0 after the first,
// then 5 minutes, multiplied by 4 for each further failure up to 24 hours.
func computeRetryDelay(attemptCount int) time.Duration {
	if attemptCount <= 1 {
		return 0
	}
	return min(5*time.Minute<<(2*min(attemptCount-2, 5)), 24*time.Hour)
}

// sanitizeText truncates text, and removes the NUL bytes and invalid UTF-8 that a TEXT column refuses.
func sanitizeText(text string) string {
	const maxBytes = 2000
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxBytes)], "\x00", ""), "\uFFFD")
}

func (t *tx) deleteRejects(keys []record.Key) error {
	return t.execForKeys(`DELETE FROM rejects WHERE job = ? AND key IN (?)`, keys)
}

// ReadRejects yields, in key order, the rejects with the given keys, or all if there are no keys.
func (j *Job) ReadRejects(ctx context.Context, keys ...record.Key) iter.Seq2[*Reject, error] {
	const query = `SELECT ` + rejectColumns + ` FROM rejects WHERE job = ? AND key IN (?)`
	return func(yield func(*Reject, error) bool) {
		for page, err := range j.pageRejectKeys(ctx, keys) {
			var rows []rejectRow
			if err == nil {
				err = j.read(ctx, func(t *tx) (err error) {
					rows, err = listByKey[rejectRow](t, query, page)
					return err
				})
			}
			if err != nil {
				yield(nil, err)
				return
			}
			slices.SortFunc(rows, func(a, b rejectRow) int { return cmp.Compare(a.Key, b.Key) })
			for i := range rows {
				reject, err := rows[i].decode()
				if !yield(reject, j.store.wrapError(err)) {
					return
				}
			}
		}
	}
}

// FindReject returns the reject of key, or nil.
func (j *Job) FindReject(ctx context.Context, key record.Key) (*Reject, error) {
	for reject, err := range j.ReadRejects(ctx, key) {
		return reject, err
	}
	return nil, nil
}

// pageRejectKeys yields sorted pages of the distinct keys, or of the keys of all rejects if there are none.
func (j *Job) pageRejectKeys(ctx context.Context, keys []record.Key) iter.Seq2[[]record.Key, error] {
	return func(yield func([]record.Key, error) bool) {
		if len(keys) > 0 {
			for page := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(keys))), rejectPageSize) {
				if !yield(page, nil) {
					return
				}
			}
			return
		}
		for afterKey := record.Key(""); ; {
			var page []record.Key
			err := j.read(ctx, func(t *tx) error {
				return t.list(&page, `SELECT key FROM rejects WHERE job = ? AND key > ? ORDER BY key LIMIT ?`,
					t.job, toBlob(string(afterKey)), rejectPageSize)
			})
			if err != nil {
				yield(nil, err)
				return
			}
			if len(page) == 0 || !yield(page, nil) {
				return
			}
			afterKey = page[len(page)-1]
		}
	}
}

// A RejectCause is the rejects that failed in one step with one code.
type RejectCause struct {
	Step  string `db:"step"`
	Code  string `db:"code"`
	Count int    `db:"n"`
	// Samples are the first rejects in key order.
	Samples []*Reject `db:"-"`
}

// ListRejectCauses returns up to limit causes by descending Count, each with up to
// sampleCount samples. It reads the index rejects_cause, and no rows but the samples.
func (j *Job) ListRejectCauses(ctx context.Context, limit, sampleCount int) (causes []RejectCause, err error) {
	err = j.read(ctx, func(t *tx) error {
		// No step is empty, but PostgreSQL uses the partial index only if the query has its condition.
		err := t.list(&causes, `SELECT step, code, count(*) AS n FROM rejects WHERE job = ? AND step <> ''
			GROUP BY step, code ORDER BY n DESC, step, code LIMIT ?`, t.job, limit)
		if err != nil {
			return err
		}
		for i := range causes {
			if err := t.readSamples(&causes[i], sampleCount); err != nil {
				return err
			}
		}
		return nil
	})
	return causes, err
}

func (t *tx) readSamples(cause *RejectCause, sampleCount int) error {
	var rows []rejectRow
	err := t.list(&rows, `SELECT `+rejectColumns+` FROM rejects
		WHERE `+causeCondition+` ORDER BY key LIMIT ?`,
		t.job, cause.Step, cause.Code, sampleCount)
	if err != nil {
		return err
	}
	for _, row := range rows {
		reject, err := row.decode()
		if err != nil {
			return err
		}
		cause.Samples = append(cause.Samples, reject)
	}
	return nil
}

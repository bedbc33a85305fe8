package state

import (
	"context"
	"time"

	"syncd/internal/codec"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A DeleteCheck is the progress of a job in finding its deleted keys. The keys themselves have a
// ledger.Entry.MissingSince.
type DeleteCheck struct {
	// SweptRead is the number of the read that began the latest complete sweep, or 0. Only a Loader sets it.
	SweptRead uint64
	// CheckedRead is the SweptRead whose missing keys have been marked.
	CheckedRead uint64
	// DueAt is when to check the missing keys again, or the zero time if only a sweep can change their outcome.
	DueAt time.Time
	// ExcludedDueAt is when a sweep next checks the keys that an earlier one has missed, but the source still had.
	ExcludedDueAt time.Time
	// MissingCount is the number of missing keys that wait for on_delete.delay or for approval.
	MissingCount int
	// SampleKeys are a few of those keys, if they are held.
	SampleKeys []record.Key
	// ApprovedAt is the last argument of Approve, or the zero time.
	ApprovedAt time.Time
}

// ReadDeleteCheck returns what SaveDeleteCheck has stored, with the current SweptRead and ApprovedAt.
func (j *Job) ReadDeleteCheck(ctx context.Context) (DeleteCheck, error) {
	var row struct {
		SweptRead     uint64 `db:"swept_read"`
		CheckedRead   uint64 `db:"checked_read"`
		DueAt         millis `db:"deletes_due_at"`
		ExcludedDueAt millis `db:"excluded_due_at"`
		MissingCount  int    `db:"missing_count"`
		SampleKeys    []byte `db:"missing_samples"`
		ApprovedAt    millis `db:"approved_at"`
	}
	err := j.read(ctx, func(t *tx) error {
		return t.get(&row, `SELECT swept_read, checked_read, deletes_due_at, excluded_due_at, missing_count,
			missing_samples, approved_at FROM jobs WHERE id = ?`, t.job)
	})
	var sampleKeys []record.Key
	for in := codec.NewDecoder(string(row.SampleKeys)); in.Rest() != ""; {
		sampleKeys = append(sampleKeys, record.Key(in.Text()))
	}
	return DeleteCheck{
		SweptRead: row.SweptRead, CheckedRead: row.CheckedRead, MissingCount: row.MissingCount, SampleKeys: sampleKeys,
		DueAt: row.DueAt.time(), ExcludedDueAt: row.ExcludedDueAt.time(), ApprovedAt: row.ApprovedAt.time(),
	}, err
}

// SaveDeleteCheck stores check, except for its SweptRead and ApprovedAt. After a later approval than
// that, the next check is due at once. The caller holds the job's lock.
func (j *Job) SaveDeleteCheck(ctx context.Context, check DeleteCheck) error {
	var sampleKeys codec.Encoder
	for _, key := range check.SampleKeys {
		sampleKeys.PutString(string(key))
	}
	return j.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE jobs SET checked_read = ?, excluded_due_at = ?, missing_count = ?, missing_samples = ?,
			deletes_due_at = CASE WHEN approved_at > ? THEN 1 ELSE CAST(? AS BIGINT) END WHERE id = ?`,
			check.CheckedRead, toMillis(check.ExcludedDueAt), check.MissingCount, []byte(sampleKeys),
			toMillis(check.ApprovedAt), toMillis(check.DueAt), t.job)
	})
}

// MarkMissingKeys records, for each key, whether the source had it at now. The caller holds the job's lock.
func (j *Job) MarkMissingKeys(ctx context.Context, keys []record.Key, isPresent []bool, now time.Time) error {
	return j.write(ctx, func(t *tx) error {
		return t.visitEntries(keys, func(i int, entry *ledger.Entry) {
			if isPresent[i] {
				entry.MarkPresent()
			} else {
				entry.MarkMissing(now)
			}
		})
	})
}

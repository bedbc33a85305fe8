package state

import (
	"context"
	"iter"
	"strings"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// visitEntries calls visit with the ledger entry of each key, in key order, and
// stores the entries that it changes. A repeated key sees the earlier change.
func (t *tx) visitEntries(keys []record.Key, visit func(index int, entry *ledger.Entry)) error {
	getKey := func(index int) string { return string(keys[index]) }
	var entry ledger.Entry
	return pageStore{t}.visit(len(keys), getKey, func(index int, value string) (string, error) {
		stored, err := ledger.DecodeEntry(keys[index], value)
		if err != nil {
			return "", err
		}
		entry = stored
		visit(index, &entry)
		if entry == stored {
			return value, nil
		}
		return entry.Encode(), nil
	})
}

// scanEntries returns the entries of several pages, as pageStore.scanPages does.
func (t *tx) scanEntries(afterKey string) (entries []ledger.Entry, nextKey string, err error) {
	nextKey, err = pageStore{t}.scanPages(afterKey, func(key, value string) error {
		if key >= ownerKeyPrefix {
			return nil
		}
		entry, err := ledger.DecodeEntry(record.Key(key), value)
		entries = append(entries, entry)
		return err
	})
	if nextKey >= ownerKeyPrefix {
		nextKey = maxPageKey
	}
	return entries, nextKey, err
}

// visitAllEntries is visitEntries for every key in the ledger.
func (t *tx) visitAllEntries(visit func(*ledger.Entry)) error {
	for afterKey := ""; afterKey != maxPageKey; {
		entries, nextKey, err := t.scanEntries(afterKey)
		if err != nil {
			return err
		}
		keys := make([]record.Key, len(entries))
		for i := range entries {
			keys[i] = entries[i].Key()
		}
		if err := t.visitEntries(keys, func(_ int, entry *ledger.Entry) { visit(entry) }); err != nil {
			return err
		}
		afterKey = nextKey
	}
	return nil
}

// ReadEntries returns the ledger entry of each key.
func (j *Job) ReadEntries(ctx context.Context, keys []record.Key) ([]ledger.Entry, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	entries := make([]ledger.Entry, len(keys))
	err := j.read(ctx, func(t *tx) error {
		return t.visitEntries(keys, func(i int, entry *ledger.Entry) { entries[i] = entry.Clone() })
	})
	return entries, err
}

// ReadAllEntries yields the whole ledger in key order, with one transaction for each scanEntries.
func (j *Job) ReadAllEntries(ctx context.Context) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		for afterKey := ""; afterKey != maxPageKey; {
			var entries []ledger.Entry
			err := j.read(ctx, func(t *tx) (err error) {
				entries, afterKey, err = t.scanEntries(afterKey)
				return err
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range entries {
				if !yield(&entries[i], nil) {
					return
				}
			}
		}
	}
}

// UpdateHistories calls update with the history of each key, and stores the
// results in one transaction. The caller holds the job's lock.
func (j *Job) UpdateHistories(
	ctx context.Context, keys []record.Key, update func(index int, history *ledger.History),
) error {
	if len(keys) == 0 {
		return nil
	}
	return j.write(ctx, func(t *tx) error {
		return t.visitEntries(keys, func(i int, entry *ledger.Entry) {
			history := entry.History()
			update(i, &history)
			entry.SetHistory(&history)
		})
	})
}

// Resend makes the next run read and send the rows with the given keys. It
// returns how many of the keys are in the ledger.
func (j *Job) Resend(ctx context.Context, keys []record.Key) (knownCount int, err error) {
	err = j.write(ctx, func(t *tx) error {
		err := t.visitEntries(keys, func(_ int, entry *ledger.Entry) {
			if entry.RequestResend() {
				knownCount++
			}
		})
		if err != nil {
			return err
		}
		return t.requestSweep()
	})
	return knownCount, err
}

// ResendAll is Resend for every key that is neither deleted nor from before the job's start.
func (j *Job) ResendAll(ctx context.Context) (knownCount int, err error) {
	err = j.write(ctx, func(t *tx) error {
		err := t.visitAllEntries(func(entry *ledger.Entry) {
			if entry.Status() != ledger.Skipped && !entry.IsTombstone() && entry.RequestResend() {
				knownCount++
			}
		})
		if err != nil {
			return err
		}
		return t.requestSweep()
	})
	return knownCount, err
}

// ForgetInserts calls ledger.Entry.ForgetInserts for each of keys that is in the ledger.
func (j *Job) ForgetInserts(ctx context.Context, keys []record.Key) error {
	return j.write(ctx, func(t *tx) error {
		return t.visitEntries(keys, func(_ int, entry *ledger.Entry) { entry.ForgetInserts() })
	})
}

// LastVersion returns the highest version so far. Rows that are loaded later have higher ones.
func (j *Job) LastVersion(ctx context.Context) (version uint64, err error) {
	err = j.read(ctx, func(t *tx) error {
		row, err := t.readJobRow()
		version = row.LastVersion
		return err
	})
	return version, err
}

// ParseKeys parses keys in the form of Key.String. Commas separate parts only if
// the job's key has several columns.
func (j *Job) ParseKeys(ctx context.Context, texts ...string) ([]record.Key, error) {
	summary, err := j.ReadSummary(ctx)
	return summary.ParseKeys(texts...), err
}

// ParseKeys is Job.ParseKeys for the key columns of s.
func (s Summary) ParseKeys(texts ...string) []record.Key {
	keys := make([]record.Key, len(texts))
	for i, text := range texts {
		partCount := strings.Count(s.KeyColumns, ",") + 1
		if strings.Contains(","+text, ",?,") {
			partCount++ // The surrogate for a NULL key ends with a hash of the row.
		}
		keys[i] = record.NewKey(strings.SplitN(text, ",", partCount)...)
	}
	return keys
}

package state

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A transaction reads minChangeBatch blocks, or up to maxChangeBatch after blocks of at most smallChangeBytes.
const minChangeBatch, maxChangeBatch, smallChangeBytes = 4, 64, 4 << 10

// A ChangeFilter selects entries of the change log. The zero value selects all.
type ChangeFilter struct {
	Run string
	// FirstKey and LastKey, if set, are the lowest and the highest source key.
	FirstKey, LastKey record.Key
	// Key, if set, replaces FirstKey and LastKey.
	Key record.Key
	// AfterID, if set, selects only the blocks with a higher ChangeBlock.ID.
	AfterID uint64
}

// A ChangeBlock is a stored part of the change log.
type ChangeBlock struct {
	// ID increases in the order in which the outcomes became known. It is 0 for the changes of an open intent.
	ID uint64
	*ledger.ChangeBlock
}

// ReadChanges yields the blocks that have selected changes, with only those changes, oldest first. The writes
// that are in flight, or were when their process ended, come last and are unconfirmed. No transaction is
// open while it yields, so the caller may write.
func (j *Job) ReadChanges(ctx context.Context, filter ChangeFilter) iter.Seq2[ChangeBlock, error] {
	if filter.Key != "" {
		filter.FirstKey, filter.LastKey = filter.Key, filter.Key
	}
	return func(yield func(ChangeBlock, error) bool) {
		logged, open := j.readLoggedChanges(ctx, filter), j.readOpenChanges(ctx)
		for _, blocks := range []iter.Seq2[ChangeBlock, error]{logged, open} {
			for block, err := range blocks {
				if err != nil {
					yield(ChangeBlock{}, err)
					return
				}
				if filter.apply(block.ChangeBlock) && !yield(block, nil) {
					return
				}
			}
		}
	}
}

// apply removes the changes that f does not select, and reports whether any remains.
func (f ChangeFilter) apply(block *ledger.ChangeBlock) bool {
	block.Changes = slices.DeleteFunc(block.Changes, func(change ledger.LoggedChange) bool {
		return f.Run != "" && block.Run != f.Run || change.Key < f.FirstKey || f.LastKey != "" && change.Key > f.LastKey
	})
	return len(block.Changes) > 0
}

func (j *Job) readLoggedChanges(ctx context.Context, filter ChangeFilter) iter.Seq2[ChangeBlock, error] {
	condition, args := "", []any(nil)
	if filter.Run != "" {
		condition, args = ` AND run = ?`, append(args, filter.Run)
	}
	if filter.LastKey != "" {
		condition += ` AND last_key >= ? AND first_key <= ?`
		args = append(args, toBlob(string(filter.FirstKey)), toBlob(string(filter.LastKey)))
	}
	if filter.Key != "" {
		mask := computeKeyMask(filter.Key)
		condition, args = condition+` AND key_mask & ? = ?`, append(args, mask, mask)
	}
	query := `SELECT id, data FROM changes WHERE job = ? AND id > ?` + condition + ` ORDER BY id LIMIT ?`
	return func(yield func(ChangeBlock, error) bool) {
		for afterID, limit := filter.AfterID, minChangeBatch; ; {
			var rows []blobRow
			err := j.read(ctx, func(t *tx) error {
				return t.list(&rows, query, slices.Concat([]any{t.job, afterID}, args, []any{limit})...)
			})
			if err != nil {
				yield(ChangeBlock{}, err)
			}
			if err != nil || len(rows) == 0 {
				return
			}
			for _, row := range rows {
				block, err := decodeChangeBlock(row.Data)
				if !yield(ChangeBlock{row.ID, block}, j.store.wrapError(err)) {
					return
				}
				afterID = row.ID
			}
			limit = min(2*limit, maxChangeBatch)
			if slices.ContainsFunc(rows, func(row blobRow) bool { return len(row.Data) > smallChangeBytes }) {
				limit = minChangeBatch
			}
		}
	}
}

// ListUnreportedRuns returns the runs that have changes and no report, newest first. Such a run is in progress, or
// its process has ended. It has only an ID and, as StartedAt, the time of its first change.
func (j *Job) ListUnreportedRuns(ctx context.Context) ([]Run, error) {
	var rows []struct {
		ID     string `db:"run"`
		SentAt millis `db:"sent_at"`
	}
	err := j.read(ctx, func(t *tx) error {
		return t.list(&rows, `SELECT run, min(sent_at) AS sent_at FROM changes WHERE job = ? AND run IN
			(SELECT run FROM changes WHERE job = ? AND run <> '' EXCEPT SELECT id FROM runs WHERE job = ?)
			GROUP BY run`, t.job, t.job, t.job)
	})
	if err != nil {
		return nil, err
	}
	var runs []Run
	for _, row := range rows {
		runs = append(runs, Run{ID: row.ID, StartedAt: row.SentAt.time()})
	}
	for block, err := range j.readOpenChanges(ctx) {
		if err != nil {
			return nil, err
		}
		isListed := slices.ContainsFunc(runs, func(run Run) bool { return run.ID == block.Run })
		if len(block.Changes) == 0 || block.Run == "" || isListed {
			continue
		}
		reported, err := j.FindRun(ctx, block.Run)
		if err != nil {
			return nil, err
		}
		if reported == nil {
			runs = append(runs, Run{ID: block.Run, StartedAt: block.Time})
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return b.StartedAt.Compare(a.StartedAt) })
	return runs, nil
}

func decodeChangeBlock(stored []byte) (*ledger.ChangeBlock, error) {
	data, err := decompressBlob(stored)
	if err != nil {
		return nil, err
	}
	return ledger.DecodeChangeBlock(data)
}

// readOpenChanges yields the edits that intents still hold, except those of a bulk load that was never prepared.
func (j *Job) readOpenChanges(ctx context.Context) iter.Seq2[ChangeBlock, error] {
	return func(yield func(ChangeBlock, error) bool) {
		isPrepared := map[uint64]bool{}
		for intent, err := range j.ReadIntents(ctx) {
			block := &ledger.ChangeBlock{}
			var items []ledger.IntentItem
			switch intent := intent.(type) {
			case *ledger.BulkIntent:
				isPrepared[intent.ID] = true
			case *ledger.BatchIntent:
				block.ChangeOrigin, items = intent.Origin, intent.Items
			case *ledger.BulkPart:
				if isPrepared[intent.BulkID] {
					block.ChangeOrigin, items = intent.Origin, intent.Items
				}
			}
			for i := range items {
				block.AddUnconfirmed(&items[i])
			}
			if !yield(ChangeBlock{ChangeBlock: block}, err) {
				return
			}
		}
	}
}

// saveChanges appends blocks, none of which is empty, to the change log.
func (t *tx) saveChanges(blocks []*ledger.ChangeBlock) error {
	const insert = `INSERT INTO changes (job, id, run, sent_at, first_key, last_key, key_mask, data)
		VALUES (?, (SELECT coalesce(max(id), 0) + 1 FROM changes WHERE job = ?), ?, ?, ?, ?, ?, ?)`
	compareKeys := func(a, b ledger.LoggedChange) int { return cmp.Compare(a.Key, b.Key) }
	for _, block := range blocks {
		first, last := slices.MinFunc(block.Changes, compareKeys), slices.MaxFunc(block.Changes, compareKeys)
		var keyMask int64
		for i := range block.Changes {
			keyMask |= computeKeyMask(block.Changes[i].Key)
		}
		err := t.exec(insert, t.job, t.job, block.Run, toMillis(block.Time),
			toBlob(string(first.Key)), toBlob(string(last.Key)), keyMask, compressBlob(block.Encode()))
		if err != nil {
			return err
		}
	}
	return nil
}

// computeKeyMask returns the two bits of key in the column key_mask, a 64-bit Bloom filter. It excludes the small
// blocks of incremental runs, whose key ranges are wide. The hash is part of the state's format.
func computeKeyMask(key record.Key) int64 {
	hash := xxh3.HashString(string(key))
	return 1<<(hash%64) | 1<<(hash/64%64)
}

// deleteChangesBefore deletes the changes that were sent before expiry.
func (t *tx) deleteChangesBefore(expiry time.Time) error {
	return t.exec(`DELETE FROM changes WHERE job = ? AND sent_at < ?`, t.job, toMillis(expiry))
}

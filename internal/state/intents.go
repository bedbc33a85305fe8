package state

import (
	"context"
	"iter"
	"slices"

	"syncd/internal/codec"
	"syncd/internal/ledger"
)

// A blobRow is a row of the table blocks or intents.
type blobRow struct {
	ID   uint64 `db:"id"`
	Data []byte `db:"data"`
}

// ReadIntents yields the open intents by ascending ID. No transaction is open
// while it yields, so the caller may write.
func (j *Job) ReadIntents(ctx context.Context) iter.Seq2[ledger.Intent, error] {
	const query = `SELECT id, data FROM intents WHERE job = ? AND id > ? ORDER BY id LIMIT 4`
	return func(yield func(ledger.Intent, error) bool) {
		for afterID := uint64(0); ; {
			var rows []blobRow
			if err := j.read(ctx, func(t *tx) error { return t.list(&rows, query, t.job, afterID) }); err != nil {
				yield(nil, err)
				return
			}
			if len(rows) == 0 {
				return
			}
			for _, row := range rows {
				intent, err := decodeIntent(row)
				if !yield(intent, j.store.wrapError(err)) {
					return
				}
				afterID = row.ID
			}
		}
	}
}

func decodeIntent(row blobRow) (ledger.Intent, error) {
	data, err := codec.VerifyChecksum(row.Data)
	if err != nil {
		return nil, err
	}
	return ledger.DecodeIntent(row.ID, string(data))
}

// saveIntents deletes the intents with closedIDs, and stores the other opened ones. It deletes first, so
// that SQLite reuses the freed pages, which it would otherwise write with zeros.
func (t *tx) saveIntents(opened []ledger.Intent, closedIDs []uint64) error {
	if err := t.deleteByID("intents", closedIDs); err != nil {
		return err
	}
	const upsert = `INSERT INTO intents (job, id, data) VALUES (?, ?, ?)
		ON CONFLICT (job, id) DO UPDATE SET data = excluded.data`
	for _, intent := range opened {
		if slices.Contains(closedIDs, intent.IntentID()) {
			continue
		}
		data := codec.AppendChecksum(ledger.EncodeIntent(intent))
		if err := t.exec(upsert, t.job, intent.IntentID(), data); err != nil {
			return err
		}
	}
	return nil
}

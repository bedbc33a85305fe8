package state

import (
	"context"
	"database/sql"
	"errors"

	"syncd/internal/codec"
	"syncd/internal/ledger"
)

// ReadKeySnapshot returns the snapshot of space, or nil if there is none.
func (j *Job) ReadKeySnapshot(ctx context.Context, space ledger.KeySpace) (snapshot *ledger.KeySnapshot, err error) {
	err = j.read(ctx, func(t *tx) error {
		var row blobRow
		err := t.get(&row, `SELECT last_version AS id, data FROM key_snapshots WHERE job = ? AND key_space = ?`,
			t.job, int64(space))
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		data, err := codec.VerifyChecksum(row.Data)
		if err != nil {
			return err
		}
		snapshot = &ledger.KeySnapshot{KeySpace: space, LastVersion: row.ID}
		return snapshot.Decode(string(data))
	})
	return snapshot, err
}

// saveKeySnapshots stores snapshots, each in place of any other of its key space.
func (t *tx) saveKeySnapshots(snapshots []*ledger.KeySnapshot) error {
	const upsert = `INSERT INTO key_snapshots (job, key_space, last_version, data)
		VALUES (?, ?, (SELECT last_version FROM jobs WHERE id = ?), ?)
		ON CONFLICT (job, key_space) DO UPDATE SET last_version = excluded.last_version, data = excluded.data`
	for _, snapshot := range snapshots {
		err := t.exec(upsert, t.job, int64(snapshot.KeySpace), t.job, codec.AppendChecksum(snapshot.Encode()))
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteObsoleteKeySnapshots deletes the job's snapshots if its queue is empty.
func (t *tx) deleteObsoleteKeySnapshots() error {
	return t.exec(`DELETE FROM key_snapshots WHERE job = ? AND (SELECT queued FROM jobs WHERE id = ?) = 0`,
		t.job, t.job)
}

package state

import (
	"context"
	"errors"
	"slices"

	"syncd/internal/ledger"
)

// EraseDiscardedRows removes from the queue's blocks the rows that have left the queue, and
// then from the state's files whatever has been deleted. It may run beside a run of the job.
func (j *Job) EraseDiscardedRows(ctx context.Context) error {
	for minID := uint64(1); ; {
		var id uint64
		err := j.write(ctx, func(t *tx) (err error) {
			var b block
			if id, b, err = t.readBlockFrom(minID); err != nil || id == 0 {
				return err
			}
			return t.compactBlock(id, b)
		})
		if err != nil {
			return err
		}
		if id == 0 {
			return j.store.truncateLog(ctx)
		}
		minID = id + 1
	}
}

// compactBlock stores b with only the records that are still queued.
func (t *tx) compactBlock(id uint64, b block) error {
	storedCount, isQueued := len(b.records), map[uint64]bool{}
	err := t.visitQueuedRecords(id, b, func(i int, _ *ledger.Entry) { isQueued[b.records[i].version] = true })
	b.records = slices.DeleteFunc(b.records, func(r storedRecord) bool { return !isQueued[r.version] })
	switch {
	case err != nil || len(b.records) == storedCount:
		return err
	case len(b.records) == 0:
		return t.deleteByID("blocks", []uint64{id})
	}
	return t.exec(`UPDATE blocks SET data = ? WHERE job = ? AND id = ?`, b.encode(), t.job, id)
}

// ErrLogInUse means that deleted data is still in SQLite's write-ahead log.
var ErrLogInUse = errors.New("another program is reading state.db, so state.db-wal still holds deleted rows; " +
	"close that program and run `PRAGMA wal_checkpoint(TRUNCATE)` on the file")

// truncateLog empties the write-ahead log, which holds earlier copies of pages, if the backend can.
func (s *Store) truncateLog(ctx context.Context) error {
	query := s.backend.dialect().truncateLogQuery
	if query == "" {
		return nil
	}
	var isBusy bool
	var pageCount, copiedCount int
	err := s.db.QueryRowContext(ctx, query).Scan(&isBusy, &pageCount, &copiedCount)
	if err == nil && isBusy {
		err = ErrLogInUse
	}
	return s.wrapError(err)
}

// UpdateReports calls update with each stored report that contains substring, which has no wildcard
// of SQL's LIKE. It stores the result unless that is nil. update may use the state.
func (j *Job) UpdateReports(ctx context.Context, substring string, update func([]byte) ([]byte, error)) error {
	for afterMillis := millis(0); ; {
		var rows []struct {
			StartedAt millis `db:"started_at"`
			ID        string `db:"id"`
			Report    []byte `db:"report"`
		}
		err := j.read(ctx, func(t *tx) error {
			return t.list(&rows, `SELECT started_at, id, report FROM runs WHERE job = ? AND started_at > ?
				AND report LIKE ? ORDER BY started_at LIMIT ?`, t.job, afterMillis, "%"+substring+"%", rejectPageSize)
		})
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			report, err := update(row.Report)
			if err == nil && report != nil {
				err = j.write(ctx, func(t *tx) error {
					return t.exec(`UPDATE runs SET report = ? WHERE job = ? AND started_at = ? AND id = ?`,
						string(report), t.job, row.StartedAt, row.ID)
				})
			}
			if err != nil {
				return err
			}
			afterMillis = row.StartedAt
		}
	}
}

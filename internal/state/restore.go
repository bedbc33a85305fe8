package state

import (
	"context"
	"errors"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// backupLocationID is the jobs.location_id of a copy whose original may have gone on running. No backend returns it.
const backupLocationID = "backup"

// A Restoration is a job's progress in reconciling a state that was restored from a backup.
type Restoration struct {
	// IsDetected is true if the state is a copy for which BeginRestoration has not been called.
	IsDetected bool
	// IsPending is true from BeginRestoration until EndRestoration.
	IsPending bool
	// LastVersion is the highest version in the latest backup that was restored, or 0.
	LastVersion uint64
}

// A lineage compares what a job's row says about its storage with what the backend says.
type lineage struct {
	StoredLocationID string `db:"location_id"`
	StoredGeneration int64  `db:"generation"`
	IsRestoring      int    `db:"is_restoring"`
	RestoredVersion  uint64 `db:"restored_version"`

	locationID string
	generation int64
}

func (t *tx) readLineage(jobID int64) (l lineage, err error) {
	err = t.get(&l, `SELECT location_id, generation, is_restoring, restored_version FROM jobs WHERE id = ?`, jobID)
	if err != nil {
		return l, err
	}
	if l.locationID, err = t.store.backend.readLocationID(t); err != nil {
		return l, err
	}
	l.generation, err = t.store.backend.readGeneration(jobID)
	return l, err
}

// isCopy is false for a job that has no stored location: it is new, or has been reset, moved or upgraded.
func (l lineage) isCopy() bool {
	return l.StoredLocationID != "" && (l.StoredLocationID != l.locationID || l.StoredGeneration < l.generation)
}

// bind stores the backend's values in the job's row.
func (l lineage) bind(t *tx) error {
	return t.exec(`UPDATE jobs SET location_id = ?, generation = ? WHERE id = ?`,
		l.locationID, max(l.StoredGeneration, l.generation), t.job)
}

// CheckRestoration returns the job's Restoration, and binds a job that has no stored location
// to this one. The caller holds the job's lock.
func (j *Job) CheckRestoration(ctx context.Context) (Restoration, error) {
	var l lineage
	err := j.read(ctx, func(t *tx) (err error) {
		l, err = t.readLineage(t.job)
		return err
	})
	if err == nil && l.StoredLocationID == "" {
		err = j.write(ctx, l.bind)
	}
	return Restoration{IsDetected: l.isCopy(), IsPending: l.IsRestoring != 0, LastVersion: l.RestoredVersion}, err
}

// AdvanceGeneration makes every earlier copy of the state's files detectable, even if it is
// written over them. The caller holds the job's lock.
func (j *Job) AdvanceGeneration(ctx context.Context) error {
	var generation int64
	err := j.write(ctx, func(t *tx) error {
		// A copy that is not yet detected must not catch up with the backend's generation.
		l, err := t.readLineage(t.job)
		if err != nil || l.isCopy() {
			return err
		}
		generation = max(l.StoredGeneration, l.generation) + 1
		return t.exec(`UPDATE jobs SET generation = ? WHERE id = ?`, generation, t.job)
	})
	if err != nil || generation == 0 {
		return err
	}
	// This is second, so that a crash cannot leave the backend ahead of the row.
	return j.store.wrapError(j.store.backend.writeGeneration(j.id, generation))
}

// MarkSuspect calls ledger.Entry.MarkSuspect for each key. The caller holds the job's lock.
func (j *Job) MarkSuspect(ctx context.Context, keys []record.Key, mayRevert bool) error {
	return j.write(ctx, func(t *tx) error {
		return t.visitEntries(keys, func(_ int, entry *ledger.Entry) { entry.MarkSuspect(mayRevert) })
	})
}

// MarkAllSuspect is MarkSuspect for every key, without mayRevert.
func (j *Job) MarkAllSuspect(ctx context.Context) error {
	return j.write(ctx, func(t *tx) error {
		return t.visitAllEntries(func(entry *ledger.Entry) { entry.MarkSuspect(false) })
	})
}

// BeginRestoration binds a detected copy to its location, and requests a sweep. Until EndRestoration, a load
// queues the suspect keys. It discards the key snapshots, which may lack records, and the approvals, which may
// have been used. The caller holds the job's lock.
func (j *Job) BeginRestoration(ctx context.Context) error {
	return j.write(ctx, func(t *tx) error {
		l, err := t.readLineage(t.job)
		if err != nil {
			return err
		}
		return errors.Join(
			l.bind(t), t.requestSweep(), t.visitAllEntries((*ledger.Entry).RevokeApprovals),
			t.exec(`DELETE FROM key_snapshots WHERE job = ?`, t.job),
			t.exec(`UPDATE jobs SET is_restoring = 1, restored_version = last_version WHERE id = ?`, t.job))
	})
}

// EndRestoration ends a pending Restoration if the queue is empty. The caller holds the job's lock.
func (j *Job) EndRestoration(ctx context.Context) error {
	return j.write(ctx, func(t *tx) error {
		var queuedCount int
		if err := t.get(&queuedCount, `SELECT queued FROM jobs WHERE id = ?`, t.job); err != nil || queuedCount > 0 {
			return err
		}
		if err := t.visitAllEntries((*ledger.Entry).MarkUnreconciled); err != nil {
			return err
		}
		return t.exec(`UPDATE jobs SET is_restoring = 0 WHERE id = ?`, t.job)
	})
}

// markAsBackup makes each job that has run treat the store as restored at its next run.
func (t *tx) markAsBackup() error {
	return t.exec(`UPDATE jobs SET location_id = ? WHERE definition <> ''`, backupLocationID)
}

// copyLineage makes the copy of a job count as restored only if its original does.
func (c copier) copyLineage(sourceID, destinationID int64) error {
	l, err := c.source.readLineage(sourceID)
	if err != nil {
		return err
	}
	locationID := ""
	if l.isCopy() {
		locationID = backupLocationID
	}
	return c.destination.exec(`UPDATE jobs SET location_id = ? WHERE id = ?`, locationID, destinationID)
}

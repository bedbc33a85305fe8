package state

import (
	"context"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A BackfillPhase is how far a job that ran before state format 2 is with filling in its field state.
type BackfillPhase int

// The phases. The numbers are stored format.
const (
	BackfillDone BackfillPhase = iota
	// BackfillSweeping lasts from the request for a sweep until a sweep is complete.
	BackfillSweeping
	// BackfillUpgraded lasts until the first load after the upgrade has ended.
	BackfillUpgraded
)

// A DeliveredRow is a source row with the field state that delivering it leaves.
type DeliveredRow struct {
	Key     record.Key
	RowHash uint64
	Fields  []ledger.StepFields
}

// ReadBackfillPhase returns the job's phase.
func (j *Job) ReadBackfillPhase(ctx context.Context) (phase BackfillPhase, err error) {
	err = j.read(ctx, func(t *tx) error { return t.get(&phase, `SELECT backfill_phase FROM jobs WHERE id = ?`, t.job) })
	return phase, err
}

// SetBackfillPhase stores phase. BackfillSweeping also requests a sweep.
func (j *Job) SetBackfillPhase(ctx context.Context, phase BackfillPhase) error {
	return j.write(ctx, func(t *tx) error {
		err := t.exec(`UPDATE jobs SET backfill_phase = ? WHERE id = ?`, int(phase), t.job)
		if err != nil || phase != BackfillSweeping {
			return err
		}
		return t.requestSweep()
	})
}

// RetainDigests calls ledger.Entry.RetainDigest for every key. The caller holds the job's lock.
func (j *Job) RetainDigests(ctx context.Context) error {
	return j.write(ctx, func(t *tx) error { return t.visitAllEntries((*ledger.Entry).RetainDigest) })
}

// BackfillFields stores the field state of those rows that were delivered as they are, and have none.
// The caller holds the job's lock.
func (j *Job) BackfillFields(ctx context.Context, rows []DeliveredRow) error {
	if len(rows) == 0 {
		return nil
	}
	keys := make([]record.Key, len(rows))
	for i := range rows {
		keys[i] = rows[i].Key
	}
	return j.write(ctx, func(t *tx) error {
		return t.visitEntries(keys, func(i int, entry *ledger.Entry) {
			if entry.MatchesRow(rows[i].RowHash) {
				history := entry.History()
				history.BackfillFields(entry.Version(), rows[i].Fields)
				entry.SetHistory(&history)
			}
		})
	})
}

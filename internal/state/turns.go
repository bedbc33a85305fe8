package state

import (
	"context"

	"syncd/internal/ledger"
)

// A Turn is a job's exclusive right to look up and create the records of some objects.
//
// A job takes one ticket for all of its objects, and waits for the lower tickets that share one. Turns are therefore
// granted in order, and cannot deadlock. A ticket counts only while its job's lock is held, so it ends with a crash,
// and the lease fences a host that has lost it.
type Turn struct {
	job    *Job
	ticket int64
	// Rivals are the other jobs that have ever taken a turn on one of the objects.
	Rivals []Rival
}

// A Rival is another job that looks up and creates the records of an object.
type Rival struct {
	*Job
	// Object is the object's ID in the rival, and OwnObject its ID in the job that has the Turn.
	Object, OwnObject ledger.ObjectID
}

// A rivalRow is another job's row of the table turns.
type rivalRow struct {
	JobID     int64           `db:"job"`
	JobName   string          `db:"name"`
	Object    ledger.ObjectID `db:"object"`
	OwnObject ledger.ObjectID `db:"own_object"`
	Ticket    int64           `db:"ticket"`
	IsOpen    bool            `db:"is_open"`
}

// TakeTurn waits for the job's Turn on objects, whose keys are equal in all jobs for one object of one target.
// The caller holds the job's lock, and calls Release.
func (j *Job) TakeTurn(ctx context.Context, objects map[string]ledger.ObjectID) (*Turn, error) {
	turn, err := j.takeTicket(ctx, objects)
	if err != nil {
		return nil, err
	}
	if err := pollUntil(ctx, func() (bool, error) { return turn.checkIsGranted(ctx) }); err != nil {
		turn.Release(ctx)
		return nil, err
	}
	return turn, nil
}

// takeTicket returns a Turn that may not yet be granted.
func (j *Job) takeTicket(ctx context.Context, objects map[string]ledger.ObjectID) (*Turn, error) {
	turn := &Turn{job: j}
	err := j.store.write(ctx, func(t *tx) error {
		if err := t.get(&turn.ticket, `SELECT coalesce(max(ticket), 0) + 1 FROM turns`); err != nil {
			return err
		}
		if err := t.exec(`DELETE FROM turns WHERE job = ?`, j.id); err != nil {
			return err
		}
		for target, object := range objects {
			err := t.exec(`INSERT INTO turns (job, target, object, ticket, is_released) VALUES (?, ?, ?, ?, 0)`,
				j.id, toBlob(target), int64(object), turn.ticket)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return turn, err
}

// checkIsGranted reports whether no rival is running with a lower ticket.
func (t *Turn) checkIsGranted(ctx context.Context) (bool, error) {
	isBehind, err := t.hasRunningRival(ctx, func(ticket int64) bool { return ticket < t.ticket })
	return !isBehind && err == nil, err
}

// HasWaiter reports whether another job waits for the turn to end.
func (t *Turn) HasWaiter(ctx context.Context) (bool, error) {
	return t.hasRunningRival(ctx, func(ticket int64) bool { return ticket > t.ticket })
}

// hasRunningRival sets t.Rivals, and reports whether one is running with an open ticket that isSelected selects.
func (t *Turn) hasRunningRival(ctx context.Context, isSelected func(ticket int64) bool) (bool, error) {
	const query = `SELECT rival.job, jobs.name, rival.object, own.object AS own_object,
			rival.ticket, rival.is_released = 0 AS is_open
		FROM turns own JOIN turns rival ON rival.target = own.target AND rival.job <> own.job
		JOIN jobs ON jobs.id = rival.job WHERE own.job = ?`
	store := t.job.store
	var rows []rivalRow
	if err := t.job.read(ctx, func(tx *tx) error { return tx.list(&rows, query, tx.job) }); err != nil {
		return false, err
	}
	t.Rivals = nil
	for _, row := range rows {
		rival := &Job{store: store, id: row.JobID, name: row.JobName}
		t.Rivals = append(t.Rivals, Rival{rival, row.Object, row.OwnObject})
		if !row.IsOpen || !isSelected(row.Ticket) {
			continue
		}
		isRunning, err := store.backend.isJobLocked(ctx, rival)
		if isRunning || err != nil {
			return isRunning, store.wrapError(err)
		}
	}
	return false, nil
}

// Release ends the turn. If that cannot be stored, the turn ends with the job's lock.
func (t *Turn) Release(ctx context.Context) {
	_ = t.job.write(context.WithoutCancel(ctx), func(tx *tx) error {
		return tx.exec(`UPDATE turns SET is_released = 1 WHERE job = ? AND ticket = ?`, tx.job, t.ticket)
	})
}

package state

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// A Cluster is the capability of a store that several hosts share. It keeps each
// job's Triggers in its lease row, and grants each run to one host.
type Cluster struct{ backend *postgresBackend }

// Cluster returns nil if only one host can use the store.
func (s *Store) Cluster() *Cluster { return s.cluster }

// Triggers is the data from which a daemon decides whether a job is due. Times are by
// the clock of whatever stores them, so that all hosts agree. A zero time is unset.
type Triggers struct {
	// Now is when the triggers were read.
	Now time.Time
	// ClockOffset is this host's clock minus that of Now.
	ClockOffset time.Duration

	// Holder is the "host:pid" that has had the job's lease since HeldSince, or "".
	Holder    string
	HeldSince time.Time
	// Abandoned is true if the last lease expired without being released.
	Abandoned bool

	// Requested is true if a run was requested, or records were pushed, since the last claim.
	Requested bool
	// TickedAt is the time from which the job's schedule counts.
	TickedAt time.Time
	// RetryAt is when to resume the work that the last run left.
	RetryAt time.Time
	// ParentFinishedAt holds, by name, when each job in `after` last finished a run.
	ParentFinishedAt map[string]time.Time
	// FollowedAt is the latest time of ParentFinishedAt that has triggered a run.
	FollowedAt time.Time
}

// ReadTriggers returns the triggers of j, with the finish times of the named parents.
func (*Cluster) ReadTriggers(ctx context.Context, j *Job, parentNames []string) (Triggers, error) {
	var triggers Triggers
	read := func(t *tx) error {
		row, err := t.readLeaseRow()
		if err != nil {
			return err
		}
		triggers, err = t.buildTriggers(row, parentNames)
		return err
	}
	if err := j.read(ctx, read); !errors.Is(err, sql.ErrNoRows) {
		return triggers, err
	}
	if err := j.write(ctx, (*tx).createLeaseRow); err != nil {
		return Triggers{}, err
	}
	err := j.read(ctx, read)
	return triggers, err
}

// buildTriggers converts a row that has just been read, and reads the parents' finish times.
func (t *tx) buildTriggers(row leaseRow, parentNames []string) (Triggers, error) {
	triggers := Triggers{
		Now: row.Now.time(), ClockOffset: time.Since(row.Now.time()),
		Abandoned: row.isAbandoned(), Requested: row.Requested,
		TickedAt: row.TickedAt.time(), RetryAt: row.RetryAt.time(), FollowedAt: row.FollowedAt.time(),
	}
	if row.isHeld() {
		triggers.Holder, triggers.HeldSince = row.Holder, row.TakenAt.time()
	}
	if len(parentNames) == 0 {
		return triggers, nil
	}
	var parents []struct {
		Name       string `db:"name"`
		FinishedAt millis `db:"finished_at"`
	}
	err := t.list(&parents, `SELECT name, finished_at FROM leases JOIN jobs ON id = job WHERE name = ANY (?)`,
		parentNames)
	triggers.ParentFinishedAt = make(map[string]time.Time, len(parents))
	for _, parent := range parents {
		triggers.ParentFinishedAt[parent.Name] = parent.FinishedAt.time()
	}
	return triggers, err
}

// RequestRun sets Requested in the triggers of j.
func (*Cluster) RequestRun(ctx context.Context, j *Job) error {
	return j.write(ctx, func(t *tx) error {
		if err := t.createLeaseRow(); err != nil {
			return err
		}
		return t.exec(`UPDATE leases SET asked = true WHERE job = ?`, t.job)
	})
}

// ClearRequest clears Requested in the triggers of j. The caller holds the job's lease.
func (*Cluster) ClearRequest(ctx context.Context, j *Job) error {
	return j.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE leases SET asked = false, seen_push = (SELECT last_push FROM jobs WHERE id = job)
			WHERE job = ?`, t.job)
	})
}

// ClaimRun calls consume with the triggers of j, unless its lease is held. If consume
// returns true, ClaimRun stores the Requested, TickedAt, RetryAt and FollowedAt that it
// has set and acquires the lease, all in one transaction. Otherwise it returns nil.
func (c *Cluster) ClaimRun(
	ctx context.Context, j *Job, parentNames []string, consume func(*Triggers) bool,
) (*RunLease, error) {
	l, err := c.backend.tryAcquireLease(ctx, j, func(t *tx, row leaseRow) (bool, error) {
		triggers, err := t.buildTriggers(row, parentNames)
		if err != nil || !consume(&triggers) {
			return false, err
		}
		return true, t.exec(`UPDATE leases SET asked = ?, ticked_at = ?, again_at = ?, followed_at = ?,
				seen_push = (SELECT last_push FROM jobs WHERE id = job) WHERE job = ?`,
			triggers.Requested, toMillis(triggers.TickedAt), toMillis(triggers.RetryAt),
			toMillis(triggers.FollowedAt), t.job)
	})
	if l == nil {
		return nil, err
	}
	return &RunLease{Lock{lease: l}}, nil
}

// A RunLease is the job's lock, held for a run that this host has claimed.
type RunLease struct{ lock Lock }

// Guard is [Lock.Guard].
func (r *RunLease) Guard(ctx context.Context) context.Context { return r.lock.Guard(ctx) }

// Release ends the lease and sets the job's RetryAt; retryAt is by this host's clock, or
// zero. If finished is true, other jobs see the present time in ParentFinishedAt.
func (r *RunLease) Release(finished bool, retryAt time.Time) {
	r.lock.lease.releaseAfterRun(finished, retryAt)
}

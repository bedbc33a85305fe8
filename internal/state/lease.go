package state

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// leaseDuration is how long after the last renewal another host may acquire the lease.
	leaseDuration      = 15 * time.Second
	leaseRenewInterval = 2 * time.Second
	// leaseUseLimit is how long after the last renewal the holder stops, by its own clock.
	// The margin ensures that it has sent its last request before the next holder begins.
	leaseUseLimit = leaseDuration - 2*time.Second
)

// A lease is a job's lock on PostgreSQL. Each lease on a job has a higher epoch than the last.
type lease struct {
	lockPool *sqlx.DB
	job      *Job
	epoch    int64
	// renewedAt is a time before the latest successful renewal was sent.
	renewedAt atomic.Pointer[time.Time]
	// ctx ends when the lease is lost or released.
	ctx          context.Context
	cancel       context.CancelCauseFunc
	stopRenewing func()
}

// A leaseRow is a job's row in the table leases. Its times are by the server's clock.
type leaseRow struct {
	Now     millis `db:"now"`
	Holder  string `db:"holder"`
	TakenAt millis `db:"taken_at"`
	// ExpiresAt is 0 once the lease has been released.
	ExpiresAt millis `db:"expires_at"`
	// Requested is also true if records were pushed since the last claim.
	Requested  bool   `db:"asked"`
	TickedAt   millis `db:"ticked_at"`
	RetryAt    millis `db:"again_at"`
	FollowedAt millis `db:"followed_at"`
	// FormatVersion is that of the tables, which another host may have migrated.
	FormatVersion int64 `db:"format"`
}

func (r *leaseRow) isHeld() bool      { return r.ExpiresAt > r.Now }
func (r *leaseRow) isAbandoned() bool { return r.ExpiresAt > 0 && !r.isHeld() }

// createLeaseRow inserts the job's row unless it exists. Its ticked_at is the start of the last run, or else now.
func (t *tx) createLeaseRow() error {
	return t.exec(`INSERT INTO leases (job, ticked_at)
		SELECT ?, least(now_ms(), (SELECT max(started_at) FROM runs WHERE job = ?))
		ON CONFLICT DO NOTHING`, t.job, t.job)
}

func (t *tx) readLeaseRow() (row leaseRow, err error) {
	err = t.get(&row, `SELECT now_ms() AS now, holder, taken_at, expires_at, asked OR last_push > seen_push AS asked,
			ticked_at, again_at, followed_at, (SELECT max(version_id) FROM goose_db_version) AS format
		FROM leases JOIN jobs ON id = job WHERE job = ?`, t.job)
	return row, err
}

// lockLeaseRow creates, locks and reads the job's row. The row lock blocks a late renewal by the previous holder.
func (t *tx) lockLeaseRow() (leaseRow, error) {
	if err := t.createLeaseRow(); err != nil {
		return leaseRow{}, err
	}
	if err := t.exec(`SELECT FROM leases WHERE job = ? FOR UPDATE`, t.job); err != nil {
		return leaseRow{}, err
	}
	return t.readLeaseRow()
}

func (b *postgresBackend) lockJob(ctx context.Context, j *Job) (*Lock, error) {
	// The caller may be a command that runs nothing, so an abandoned run is kept as a request.
	keepAbandonedRun := func(t *tx, row leaseRow) (bool, error) {
		return true, t.exec(`UPDATE leases SET asked = asked OR ? WHERE job = ?`, row.isAbandoned(), t.job)
	}
	var l *lease
	err := pollUntil(ctx, func() (_ bool, err error) {
		l, err = b.tryAcquireLease(ctx, j, keepAbandonedRun)
		return l != nil, err
	})
	if err != nil {
		return nil, err
	}
	return &Lock{lease: l, release: l.release}, nil
}

func (*postgresBackend) isJobLocked(ctx context.Context, j *Job) (isLocked bool, err error) {
	err = j.read(ctx, func(t *tx) error {
		return t.get(&isLocked, `SELECT EXISTS (SELECT FROM leases WHERE job = ? AND expires_at > now_ms())`, t.job)
	})
	return isLocked, err
}

// tryAcquireLease returns the job's lease, or nil if it is held or confirm returns
// false. confirm is called in the acquiring transaction, with the row locked.
func (b *postgresBackend) tryAcquireLease(
	ctx context.Context, j *Job, confirm func(*tx, leaseRow) (bool, error),
) (*lease, error) {
	l := &lease{lockPool: b.lockPool, job: j}
	err := j.write(ctx, func(t *tx) error {
		l.renewedAt.Store(new(time.Now()))
		row, err := t.lockLeaseRow()
		if err != nil || row.isHeld() {
			return err
		}
		if err := j.store.checkFormatVersion(row.FormatVersion); err != nil {
			return err
		}
		if ok, err := confirm(t, row); err != nil || !ok {
			return err
		}
		return t.get(&l.epoch, `WITH job AS (UPDATE jobs SET epoch = epoch + 1 WHERE id = ? RETURNING id, epoch)
			UPDATE leases SET epoch = job.epoch, holder = ?, taken_at = now_ms(), expires_at = now_ms() + ?
			FROM job WHERE leases.job = job.id RETURNING job.epoch`,
			t.job, formatHolderName(), leaseDuration.Milliseconds())
	})
	if err != nil || l.epoch == 0 {
		return nil, err
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.stopRenewing = startPeriodicTask(leaseRenewInterval, l.renew)
	return l, nil
}

// formatHolderName returns "host:pid". It is for display only, so the host may be empty.
func formatHolderName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}

// checkHeld returns an error unless it is certain that no other host has the lease.
func (l *lease) checkHeld() error {
	// The monotonic clock may stop while a machine is suspended, and the wall clock
	// may be set back, so the age is the greater by either.
	renewedAt := *l.renewedAt.Load()
	if max(time.Since(renewedAt), time.Since(renewedAt.Round(0))) > leaseUseLimit {
		l.cancel(ErrLockLost)
	}
	return context.Cause(l.ctx)
}

// renew extends the lease. It ignores an error: checkHeld fails once no renewal has succeeded for leaseUseLimit.
func (l *lease) renew() {
	if l.checkHeld() != nil {
		return
	}
	sentAt := time.Now()
	isHeld, err := l.updateRow(l.ctx, `UPDATE leases SET expires_at = now_ms() + $3
		WHERE job = $1 AND epoch = $2 AND expires_at > 0`, leaseDuration.Milliseconds())
	if isHeld {
		l.renewedAt.Store(&sentAt)
	} else if err == nil {
		l.cancel(ErrLockLost)
	}
}

// release ends the lease. If the update fails, the lease expires and the job counts as abandoned.
func (l *lease) release() {
	l.stop()
	_, _ = l.updateRow(context.Background(),
		`UPDATE leases SET expires_at = 0 WHERE job = $1 AND epoch = $2 AND expires_at > 0`)
}

// releaseAfterRun is release that also stores the arguments of RunLease.Release.
func (l *lease) releaseAfterRun(finished bool, retryAt time.Time) {
	l.stop()
	_, _ = l.updateRow(context.Background(), `UPDATE leases SET expires_at = 0,
			finished_at = CASE WHEN $3 THEN now_ms() ELSE finished_at END,
			again_at = CASE WHEN $4 THEN 0 ELSE now_ms() + $5 END
		WHERE job = $1 AND epoch = $2 AND expires_at > 0`,
		finished, retryAt.IsZero(), max(0, time.Until(retryAt)).Milliseconds())
}

// stop cancels the work under the lease, and its renewals.
func (l *lease) stop() {
	l.cancel(context.Canceled)
	l.stopRenewing()
}

// updateRow executes statement with the job's ID as $1, the epoch as $2 and args from $3, and
// reports whether it matched. It uses no transaction, so a host that freezes leaves no row locked.
func (l *lease) updateRow(ctx context.Context, statement string, args ...any) (matched bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	result, err := l.lockPool.ExecContext(ctx, statement, append([]any{l.job.id, l.epoch}, args...)...)
	if err != nil {
		return false, err
	}
	rowCount, err := result.RowsAffected()
	return rowCount > 0, err
}

// leaseKey is the context key of the *lease that guards a context.
type leaseKey struct{}

// findLease returns the lease that guards ctx if it is on the given job, or else nil.
func findLease(ctx context.Context, store *Store, jobID int64) *lease {
	if l, ok := ctx.Value(leaseKey{}).(*lease); ok && l.job.store == store && l.job.id == jobID {
		return l
	}
	return nil
}

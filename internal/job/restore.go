package job

import (
	"context"
	"errors"
	"time"

	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

// watermarkMargin is how far a watermark may be behind the clock: it may be a date, or in another time zone.
const watermarkMargin = 26 * time.Hour

// A restorer detects a state that was restored from a backup, and marks the rows to compare with the targets.
type restorer struct {
	*environment
	source poll.Source
	// status is set by begin.
	status state.Restoration
}

// begin sets status, and starts a restoration if the state is a backup or a copy.
func (r *restorer) begin(ctx context.Context) (err error) {
	r.status, err = r.state.CheckRestoration(ctx)
	if err != nil || !r.status.IsDetected {
		return err
	}
	if err := r.markSuspectRows(ctx); err != nil {
		return err
	}
	if err := r.state.BeginRestoration(ctx); err != nil {
		return err
	}
	r.report.Restored = true
	r.runner.Log.Warn("the state is a restored backup or a copy; reconciling it with the targets", "job", r.spec.Name)
	r.status, err = r.state.CheckRestoration(ctx)
	return err
}

// markSuspectRows marks the rows whose records the job may have updated after the backup. A row whose watermark
// is later than the backup's last successful run, and that is nevertheless unchanged, has been changed back.
func (r *restorer) markSuspectRows(ctx context.Context) error {
	if !r.plan.Overwrites() {
		return nil
	}
	snapshot, err := r.state.ReadSnapshot(ctx)
	if err != nil {
		return err
	}
	if snapshot.LastSuccessAt.IsZero() {
		return r.state.MarkAllSuspect(ctx)
	}
	markRows := func(since time.Time, mayRevert bool) error {
		return visitKeysSince(ctx, r.source, r.state, since.UTC().Format(time.RFC3339), func(keys []record.Key) error {
			return r.state.MarkSuspect(ctx, keys, mayRevert)
		})
	}
	err = markRows(snapshot.LastSuccessAt.Add(-watermarkMargin), false)
	if errors.Is(err, poll.ErrInvalidSince) {
		return r.state.MarkAllSuspect(ctx)
	}
	if err != nil {
		return err
	}
	return markRows(snapshot.LastSuccessAt, true)
}

package job

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"syncd/internal/config"
	"syncd/internal/shutdown"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// ParseRunStart returns the start of the run with the given ID, in whole seconds, or the zero time if id is malformed.
func ParseRunStart(id string) time.Time {
	text, _, _ := strings.Cut(id, "-")
	startedAt, _ := time.Parse(runIDTimeLayout, text)
	return startedAt
}

// An Undo is a run that reverts another. It opens no source, and runs even if the job is paused.
type Undo struct {
	Spec  *config.Job
	State *state.Job
	// RunID identifies the run to revert.
	RunID string
	// IsDryRun is true if Work changes nothing. The undo then takes no lock, and is not stored.
	IsDryRun bool
	// Drain, once closed, ends the wait for the job's lock.
	Drain <-chan struct{}
	// Work reverts the run, and adds its counts to the report.
	Work func(context.Context, *Report) error
}

// RunUndo waits for the job's lock, calls u.Work, and adds the report to the job's history. It changes neither
// the job's problems nor its lag. It returns an error only if it could not take the lock; any other is the report's.
func (r *Runner) RunUndo(ctx context.Context, u Undo) error {
	if !u.IsDryRun {
		waitCtx, stop := shutdown.WithDrain(ctx, u.Drain)
		defer stop()
		lock, err := u.State.Lock(waitCtx)
		if err != nil {
			return err
		}
		defer lock.Release()
		ctx = lock.Guard(ctx)
	}
	report := newReport(u.Spec.Name, time.Now())
	report.Undoes = u.RunID
	var callCount atomic.Int64
	workErr := u.Work(targets.WithCallCounter(ctx, &callCount), report)

	ctx = context.WithoutCancel(ctx)
	report.APICalls = callCount.Load()
	report.completeMaintenanceRun(ctx, u.Spec, u.State, workErr)
	if !u.IsDryRun {
		r.saveMaintenanceRun(ctx, u.Spec, u.State, report)
	}
	return nil
}

package daemon

import (
	"context"
	"time"

	"syncd/internal/state"
)

// startWatch returns the job.Options.Due of a run whose claim left triggers. The caller calls stop after the run.
//
// A trigger during the run also causes one more run, which does what a poll does
// not, such as retrying rejects. stop therefore restores the requests that were taken.
func (w *worker) startWatch(
	ctx context.Context, store triggerStore, triggers state.Triggers,
) (_ <-chan struct{}, stop func()) {
	watchCtx, cancel := context.WithCancel(ctx)
	due, tookRequest := make(chan struct{}, 1), make(chan bool)
	go func() { tookRequest <- w.watchTriggers(watchCtx, store, triggers, due) }()
	return due, func() {
		cancel()
		if <-tookRequest {
			w.requestRun()
			_ = w.storePendingRequest(ctx, store) // After an error it stays pending.
		}
	}
}

// watchTriggers signals due whenever the job becomes due, until ctx ends. It leaves the ticks and the
// parents' finishes in store. It takes each request, to notice the next, and reports whether it took any.
func (w *worker) watchTriggers(
	ctx context.Context, store triggerStore, triggers state.Triggers, due chan<- struct{},
) (tookRequest bool) {
	var readErr error
	for {
		sleepDuration := store.pollInterval()
		nextRun := buildActivity(w.spec, triggers).NextRun
		if readErr == nil && !nextRun.IsZero() {
			sleepDuration = min(sleepDuration, time.Until(nextRun))
		}
		isRequested := false
		select {
		case <-w.requests:
			isRequested = true
		case <-store.changes():
		case <-time.After(sleepDuration):
		case <-ctx.Done():
			return tookRequest
		}
		// The run reports a state that stays unavailable.
		var stored state.Triggers
		if stored, readErr = store.read(ctx); readErr == nil {
			triggers.Now, triggers.ClockOffset = stored.Now, stored.ClockOffset
			triggers.ParentFinishedAt = stored.ParentFinishedAt
			if stored.Requested {
				isRequested, readErr = true, store.clearRequest(ctx)
			}
		}
		tookRequest = tookRequest || isRequested
		if isRequested || isDue(w.spec, triggers) {
			triggers = consumeTriggers(w.spec, triggers)
			sendSignal(due)
		}
	}
}
